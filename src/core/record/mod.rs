//! The one fold of a journal. The drivers, the gate, `show`, `undo` and `verify` all read it, so
//! they cannot disagree on what is proven, who changed a file, or what may land.
//!
//! [`RunRecord::apply`] hands each entry to the parts, a file each. `required` says which checks
//! must pass, `checklist` holds them against the results, and `standing` gives the answer.

mod brief;
mod budget;
mod challenge;
mod checklist;
mod checks;
mod consent;
mod conversations;
mod finding_text;
mod findings;
mod fold;
mod limits;
mod memos;
mod named;
mod notices;
mod proof;
mod pull;
mod required;
mod review;
mod roster;
mod spend;
mod standing;
mod stretch;
mod task;
mod transcript;
mod tree;
mod turn;
mod turn_fold;
mod workplace;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::brief::Brief;
use self::budget::Budget;
pub(crate) use self::budget::CALLS_PER_WORKER;
use self::challenge::ChallengeLog;
pub(crate) use self::checklist::{
    CheckState, Checklist, NO_CHECKS, OMITTED, Required, TOO_MANY_CHECKS, Tally, Wording, pass_note,
};
use self::checks::CheckLog;
pub(crate) use self::checks::{CheckRun, deciding};
use self::consent::Consent;
pub(crate) use self::conversations::{AgentReply, Conversations};
use self::findings::Findings;
use self::limits::Limits;
pub(crate) use self::limits::WayRound;
use self::memos::Memos;
pub(crate) use self::memos::{Held, Memo};
pub(crate) use self::named::{NAMED_LIMIT, named_scripts};
use self::notices::Notices;
use self::proof::ProofLog;
use self::pull::PullLog;
pub(crate) use self::pull::Watch;
use self::required::PlannedChecks;
use self::review::ReviewLog;
use self::roster::Roster;
use self::spend::Spend;
pub(crate) use self::spend::Used;
pub(crate) use self::standing::{Due, Gap, Hold, LACKS_PROOF, Standing};
pub(crate) use self::stretch::Stretch;
use self::transcript::Transcript;
pub(crate) use self::tree::TreeLog;
use self::turn::Turns;
pub(crate) use self::turn::{Fact, Finished, Happened, Response, Turn};
use crate::protocol::{
    Allow, Card, Effect, Ending, Entry, Event, FileLine, FlagKind, Glance, Id, Limit, Outcome,
    Probe, Reply, Request, SandboxTerms, Setup, Signal, Waiver, Work,
};

/// All that is known of a run, as of its latest entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunRecord {
    pub(crate) brief: Brief,
    pub(crate) tree: TreeLog,
    pub(crate) checks: CheckLog,
    pub(crate) proof: ProofLog,
    pub(crate) challenge: ChallengeLog,
    pub(crate) sandbox: SandboxTerms,
    pub(crate) spend: Spend,
    pub(crate) roster: Roster,
    pub(crate) limits: Limits,
    pub(crate) conversations: Conversations,
    pub(crate) transcript: Transcript,
    pub(crate) findings: Findings,
    pub(crate) review: ReviewLog,
    pub(crate) consent: Consent,
    pub(crate) pull: PullLog,
    pub(crate) notices: Notices,
    pub(crate) memos: Memos,
    /// Only the step loop has iterations, and a budget of them.
    pub(crate) turns: Turns,
    pub(crate) budget: Budget,
    /// Only a workflow has these.
    planned: Option<PlannedChecks>,
    /// The effects that have begun and not ended.
    pub(crate) running: BTreeMap<Id, Begun>,
    pub(crate) card: Option<(Id, Card)>,
    /// The reply to the last card.
    pub(crate) answered: Option<(Id, Reply)>,
    /// What the word that is being carried out calls for, once that is settled.
    pub(crate) errand: Option<Vec<Effect>>,
    pub(crate) worktree: Option<PathBuf>,
    /// The first signal that the run got. Like `ending`, it lasts until a resume.
    pub(crate) signal: Option<Signal>,
    pub(crate) ending: Option<Ending>,
    last_id: u32,
}

/// An effect that is running.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Begun {
    pub(crate) request: Request,
    /// On the run's clock.
    pub(crate) ms: u64,
    at: jiff::Timestamp,
}

impl RunRecord {
    /// Makes the record of a run to which nothing has happened yet.
    pub(crate) fn new(setup: &Setup) -> Self {
        let (turns, budget) = match &setup.work {
            Work::Step(step) => (Turns::new(step), Budget::new(step.max_iterations)),
            Work::Flow(_) => (Turns::default(), Budget::default()),
        };
        Self {
            brief: Brief::new(setup),
            tree: TreeLog::new(setup),
            checks: CheckLog::new(setup),
            proof: ProofLog::new(setup),
            challenge: ChallengeLog::new(setup),
            sandbox: setup.sandbox.clone(),
            spend: Spend::new(&setup.work),
            roster: Roster::new(setup),
            limits: Limits::default(),
            conversations: Conversations::new(setup),
            transcript: Transcript::new(setup),
            findings: Findings::default(),
            review: ReviewLog::default(),
            consent: Consent::new(setup),
            pull: PullLog::new(&setup.work),
            notices: Notices::default(),
            memos: Memos::new(setup),
            turns,
            budget,
            planned: setup.work.flow().map(|flow| PlannedChecks::new(&flow.workflow.steps)),
            running: BTreeMap::new(),
            card: None,
            answered: None,
            errand: None,
            worktree: None,
            signal: None,
            ending: None,
            last_id: 0,
        }
    }

    /// Folds a whole journal into its record.
    pub(crate) fn of(setup: &Setup, entries: &[Entry]) -> Self {
        let mut record = Self::new(setup);
        for entry in entries {
            record.apply(entry);
        }
        record
    }

    /// Returns the limit of an engine that still has a seat, if the run has no way round it.
    pub(crate) fn limit_in_the_way(&self) -> Option<&Limit> {
        self.limits.in_force().find(|limit| {
            self.roster.seats.values().any(|profile| {
                profile.engine.name() == limit.engine && self.limits.way_round(profile).is_none()
            })
        })
    }

    /// Returns the run's result in the few figures that a row of the inbox has room for.
    pub(crate) fn glance(&self) -> Glance {
        Glance {
            verdict: self.standing().verdict(),
            added: self.tree.task_changes().added,
            removed: self.tree.task_changes().removed,
            cost_usd: self.spend.total().usage.cost_usd,
            unpriced_tokens: self.spend.unpriced_tokens(),
            changed_nothing: self.tree.is_untouched(),
        }
    }

    /// Returns what probing showed of the current tree.
    pub(crate) fn probe(&self) -> Option<&Probe> {
        self.proof.probe(self.checks.generation)
    }

    /// Returns this run's waivers, and those of the run whose change it has taken over.
    pub(crate) fn all_waivers(&self) -> Vec<Waiver> {
        [&self.checks.waivers[..], &self.pull.inherited_waivers].concat()
    }

    /// Returns how many more times the step loop's model may call a seat.
    pub(crate) fn calls_left(&self, seat: &str) -> u32 {
        self.budget.calls_allowed(seat).saturating_sub(self.spend.calls(seat))
    }

    /// Returns the lines that comments and findings are about, which a survey must follow.
    pub(crate) fn remarked_lines(&self) -> Vec<FileLine> {
        let findings =
            self.findings.outstanding().into_iter().filter_map(|finding| finding.place());
        self.review.commented_lines().chain(findings).collect()
    }

    /// Whether the person's drop is the last thing that changed the work.
    pub(crate) fn was_last_changed_by_a_drop(&self) -> bool {
        self.tree.attempts.last().is_some_and(|attempt| attempt.is_a_drop)
    }

    /// Returns the id for the next card or effect.
    pub(crate) fn next_id(&self) -> Id {
        Id(self.last_id + 1)
    }

    /// Returns the requests of the effects that are running.
    pub(crate) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.running.values().map(|begun| &begun.request)
    }

    /// Whether no effect is running and no card is open.
    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty() && self.card.is_none()
    }

    /// Returns the events that a new process must record first, to close whatever was open when the
    /// last one died.
    pub(crate) fn closing_events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some((id, _)) = &self.card {
            events.push(Event::Answered(*id, Reply::Withdrawn));
        }
        for id in self.running.keys() {
            events.push(Event::Ended(*id, Outcome::Interrupted));
        }
        events
    }

    /// Whether one of the standing approvals in `allowed` covers `effect`. That for checks covers
    /// them only as they stood at the start, or as a person gave them.
    pub(crate) fn has_standing_approval(&self, allowed: &[Allow], effect: &Effect) -> bool {
        if !effect.allowed_by().is_some_and(|allow| allowed.contains(&allow)) {
            return false;
        }
        match effect {
            Effect::Check(check) => {
                let is_redefined =
                    self.tree.flags.iter().any(|flag| flag.kind == FlagKind::DefinitionChanged);
                !is_redefined && self.checks.is_trusted(check)
            }
            Effect::Prove(request) => {
                request.checks.iter().all(|check| self.checks.is_trusted(check))
            }
            _ => true,
        }
    }
}
