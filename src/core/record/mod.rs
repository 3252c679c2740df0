//! The one fold of a journal. The drivers, the gate, `show`, `undo` and `verify` all read it, so they
//! cannot disagree on what is proven, who changed a file, or what may land.

mod checks;
mod consent;
mod conversations;
mod findings;
mod limits;
mod notices;
mod proof;
mod pull;
mod review;
mod roster;
mod spend;
mod tree;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use self::checks::*;
pub(crate) use self::consent::*;
pub(crate) use self::conversations::*;
pub(crate) use self::findings::*;
pub(crate) use self::limits::*;
pub(crate) use self::notices::*;
pub(crate) use self::proof::*;
pub(crate) use self::pull::*;
pub(crate) use self::review::*;
pub(crate) use self::roster::*;
pub(crate) use self::spend::*;
pub(crate) use self::tree::*;
use crate::protocol::*;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunRecord {
    pub(crate) tree: TreeLog,
    pub(crate) checks: CheckLog,
    pub(crate) proof: ProofLog,
    pub(crate) spend: Spend,
    pub(crate) roster: Roster,
    pub(crate) limits: Limits,
    pub(crate) conversations: Conversations,
    pub(crate) findings: Findings,
    pub(crate) review: ReviewLog,
    pub(crate) consent: Consent,
    pub(crate) pull: PullLog,
    pub(crate) notices: Notices,
    /// The effects that have begun and not ended.
    pub(crate) running: BTreeMap<Id, Begun>,
    pub(crate) card: Option<(Id, Card)>,
    /// The reply to the last card.
    pub(crate) answered: Option<(Id, Reply)>,
    pub(crate) worktree: Option<PathBuf>,
    /// This and the next last until a resume.
    pub(crate) signal: Option<Signal>,
    pub(crate) ending: Option<Ending>,
    last_id: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Begun {
    pub(crate) request: Request,
    /// On the run's clock.
    pub(crate) ms: u64,
    at: jiff::Timestamp,
}

impl RunRecord {
    pub(crate) fn new(setup: &Setup) -> Self {
        Self {
            tree: TreeLog::new(&setup.work),
            checks: CheckLog::new(setup),
            proof: ProofLog::new(setup),
            spend: Spend::new(&setup.work),
            roster: Roster::new(setup),
            limits: Limits::default(),
            conversations: Conversations::new(setup),
            findings: Findings::default(),
            review: ReviewLog::default(),
            consent: Consent::new(setup),
            pull: PullLog::new(&setup.work),
            notices: Notices::default(),
            running: BTreeMap::new(),
            card: None,
            answered: None,
            worktree: None,
            signal: None,
            ending: None,
            last_id: 0,
        }
    }

    pub(crate) fn of(setup: &Setup, entries: &[Entry]) -> Self {
        let mut record = Self::new(setup);
        entries.iter().for_each(|entry| record.apply(entry));
        record
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Started(setup) => self.limits.set_out(&setup.limits, entry.at),
            Event::Resumed(resumption) => {
                if self.signal.is_some() {
                    self.proof.forget_what_was_cancelled();
                }
                self.proof.mode = resumption.flow.proving.unwrap_or(self.proof.mode);
                (self.signal, self.ending) = (None, None);
                self.tree.was_left_alone();
                self.limits.set_out(&resumption.limits, entry.at);
                self.spend.resumed(&resumption.flow);
                self.consent.resumed(resumption);
                self.pull.resumed(&resumption.flow);
                self.roster.resumed(resumption);
                self.conversations.images.extend(resumption.images.iter().cloned());
                resumption.flow.note.iter().for_each(|note| self.told(note));
            }
            Event::Decided(decision) => {
                self.checks.decided(decision);
                self.notices.decided(decision);
                match decision {
                    Decision::Flow(decision) => {
                        self.findings.decided(decision);
                        self.consent.decided(decision);
                        self.pull.decided(decision, self.conversations.replies.len());
                    }
                    Decision::Recast(seating) => self.roster.recast(seating),
                    Decision::CallAgain(slot) => self.spend.give_back(slot),
                    Decision::FellBack(seat) => {
                        self.notices.fell_back(self.roster.seats.get(seat));
                        self.roster.recast(&self.roster.fallback_of(seat));
                    }
                    _ => {}
                }
            }
            Event::Told(note) => self.told(note),
            Event::Asked(id, card) => (self.last_id, self.card) = (id.0, Some((*id, card.clone()))),
            Event::Answered(id, reply) => {
                if let Some((_, card)) = self.card.take() {
                    self.tree.answered(&card, reply);
                    self.consent.answered(&card, reply, &self.tree);
                    self.pull.answered(&card, reply);
                }
                self.checks.answered(reply);
                self.notices.answered(reply);
                if let Reply::Said(said) = reply {
                    self.review.answered(
                        said,
                        self.tree.so_far.as_ref(),
                        self.conversations.replies.len(),
                    );
                    if said.word != Word::Stop {
                        self.conversations.close_the_question();
                    }
                }
                self.answered = Some((*id, reply.clone()));
            }
            Event::Began(id, request) => {
                // A model can think for long, and nothing of ours edits meanwhile.
                if matches!(request.effect, Effect::Evaluate(_)) && self.running.is_empty() {
                    self.tree.look_away();
                }
                self.tree.began(&request.effect);
                self.checks.began(&request.effect);
                self.spend.began(request);
                self.review.began(&request.effect);
                self.last_id = id.0;
                self.running
                    .insert(*id, Begun { request: request.clone(), ms: entry.ms, at: entry.at });
            }
            Event::Ended(id, outcome) => {
                if let Some(Begun { request, at, .. }) = self.running.remove(id) {
                    self.limits.ended(&request.effect, outcome, entry.at);
                    self.ended(&request, outcome, entry.ms);
                    self.proof.ended(&request.effect, outcome, &self.checks, [at, entry.at]);
                }
            }
            Event::Signalled(signal) => self.signal = self.signal.or(Some(*signal)),
            Event::Closed(ending) => self.ending = Some(ending.clone()),
        }
        self.limits.time_passed(entry.at);
    }

    fn told(&mut self, note: &str) {
        self.conversations.close_the_question();
        self.review.noted(note, self.conversations.replies.len());
    }

    fn ended(&mut self, request: &Request, outcome: &Outcome, ms: u64) {
        self.review.ended(request, outcome, self.tree.attempts.last());
        self.tree.ended(request, outcome);
        self.pull.ended(&request.effect, outcome);
        self.checks.ended(request, outcome, &self.tree);
        self.notices.ended(request, outcome, self.worktree.as_ref());
        match (&request.effect, outcome) {
            (Effect::Work(call), _) => {
                let Some(seat) = &request.seat else { return };
                let place = request.slot.as_ref().map_or(Place::Turn, |slot| slot.place);
                let report = outcome.worker_report();
                let usage = self.conversations.called((seat, place), call, &report, ms);
                self.spend.called(seat, request.slot.as_ref(), usage, &report);
            }
            (_, Outcome::Evaluated(evaluation)) => self.spend.evaluated(evaluation),
            (_, Outcome::Surveyed(_)) => {
                let latest = self.tree.stretches.last();
                latest.iter().for_each(|stretch| self.conversations.surveyed(&stretch.span));
            }
            (_, Outcome::Opened(folder)) => self.worktree = Some(folder.clone()),
            (Effect::Fingerprint(span), Outcome::Fingerprinted(files)) => {
                self.consent.hashed(span, files)
            }
            _ => {}
        }
    }

    /// The limit of an engine that still has a seat, and that the run has no way round.
    pub(crate) fn limit_in_the_way(&self) -> Option<&Limit> {
        let stuck = || self.roster.seats.values().filter(|it| self.limits.way_round(it).is_none());
        self.limits.in_force().find(|limit| stuck().any(|it| it.engine.name() == limit.engine))
    }

    pub(crate) fn glance(&self) -> Glance {
        Glance {
            verdict: self.evidence().map(|evidence| evidence.verdict),
            added: self.tree.whole_run.added,
            removed: self.tree.whole_run.removed,
            cost_usd: self.spend.total().usage.cost_usd,
        }
    }

    pub(crate) fn next_id(&self) -> Id {
        Id(self.last_id + 1)
    }

    pub(crate) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.running.values().map(|begun| &begun.request)
    }

    /// Whether no effect is running and no card is open.
    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty() && self.card.is_none()
    }

    /// What a new process must record first: whatever was open when the last one died is over.
    pub(crate) fn loose_ends(&self) -> Vec<Event> {
        let card = self.card.iter().map(|(id, _)| Event::Answered(*id, Reply::Withdrawn));
        card.chain(self.running.keys().map(|id| Event::Ended(*id, Outcome::Interrupted))).collect()
    }

    /// Whether one of the standing approvals in `allowed` covers `effect`. That for checks covers
    /// them only as they stood at the start, or as a person gave them.
    pub(crate) fn stands_approved(&self, allowed: &[Allow], effect: &Effect) -> bool {
        let redefined = self.tree.flags.iter().any(|it| it.kind == FlagKind::DefinitionChanged);
        effect.allowed_by().is_some_and(|allow| allowed.contains(&allow))
            && match effect {
                Effect::Check(check) => !redefined && self.checks.is_vouched_for(check),
                Effect::Prove(request) => {
                    request.checks.iter().all(|it| self.checks.is_vouched_for(it))
                }
                _ => true,
            }
    }

    /// The one rule for whether the current tree may land.
    pub(crate) fn may_land(&self) -> Result<(), Hold> {
        let lacks_a_yes =
            self.pull.terms.is_some() && self.pull.accepted.is_none() && self.consent.is_attended();
        if self.consent.covers(&self.tree) && !lacks_a_yes {
            return Ok(());
        }
        match self.consent.attendance {
            Attendance::Person | Attendance::Preset { approved: false, .. } => Err(Hold::NoYes),
            Attendance::Unattended | Attendance::Preset { .. } => match self.objections() {
                objections if objections.is_empty() => Ok(()),
                objections => Err(Hold::Objections(objections)),
            },
        }
    }

    /// Whether the tree is the very one that the run which this one takes over from passed with.
    pub(crate) fn is_vouched_for(&self) -> bool {
        self.tree.id().is_some_and(|tree| Some(tree.in_git()) == self.pull.vouched_for)
    }

    /// What may not land with no person looking.
    pub(crate) fn objections(&self) -> Vec<String> {
        if self.is_vouched_for() {
            return Vec::new();
        }
        let flags =
            self.doubts().into_iter().chain(self.lacks_proof().then(|| super::LACKS_PROOF.into()));
        let blockers = self.findings.outstanding().into_iter().filter(|it| it.is_blocker());
        let protected = self.tree.unwatched_protected();
        let protected =
            protected.iter().map(|path| format!("{path} is protected, and has changed"));
        flags.chain(blockers.map(Finding::line)).chain(protected).collect()
    }
}

/// Why a tree may not land.
#[derive(Debug, PartialEq)]
pub(crate) enum Hold {
    NoYes,
    Objections(Vec<String>),
}
