//! Everything that a driver can have done, on whose authority, and what came of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    BothTrees, CHALLENGER, Cause, ChallengeAnswer, Check, Command, CommandReport, Destination,
    Evaluation, EvaluationFailure, Evidence, Exchange, Exit, FaultKind, Fingerprint, Id, Install,
    Issue, IssueRef, LandRequest, Landing, Limit, Obstacle, Opened, Part, Pointer, Probe,
    ProofRequest, PullEffect, PullOutcome, Query, Slot, Snapshot, Span, Survey, SurveyRequest,
    UndoReport, WorkerCall, WorkerFault, WorkerReport, is_default,
};

/// Something that a driver cannot do itself, and asks the runner for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    /// Takes a snapshot, and says what changed.
    Survey(SurveyRequest),
    Evaluate(Query),
    Search {
        terms: Vec<String>,
    },
    Read {
        path: String,
    },
    ReadIssue {
        issue: IssueRef,
        with_token: bool,
    },
    /// One of our fixed, read-only git commands.
    Diagnose(Command),
    Check(Check),
    /// Runs a check on a copy of an earlier tree.
    Baseline {
        check: Check,
        on: Snapshot,
    },
    /// Runs the tests in the combinations of old and new, on copies.
    Prove(ProofRequest),
    /// Runs them without one hunk at a time, on a copy.
    Probe(ProofRequest),
    Install(Install),
    Work(Box<WorkerCall>),
    /// Has an agent write tests against the change, in a copy. Its prompt is followed by the diff.
    Challenge(Box<WorkerCall>),
    /// Takes back what changed over `spans`, last first. Any `only` globs narrow it.
    Undo {
        spans: Vec<Span>,
        only: Vec<String>,
    },
    /// Takes back what `spans` did to one file, or to one hunk of it.
    Drop {
        part: Pointer,
        spans: Vec<Span>,
    },
    /// Finds the code that a comment is about.
    Quote(Pointer),
    /// Makes the run's worktree, or finds it made. A workflow also proves that it can commit there.
    OpenWorktree,
    Exchange(Box<Exchange>),
    /// Lists every path that changed, both ends of a rename included.
    Fingerprint(Span),
    /// Writes a file for a person to read, at this relative path in the run's folder.
    Keep {
        name: String,
        text: String,
    },
    /// Copies the changed files that match `globs` into the run's folder, as artefacts.
    Collect {
        span: Span,
        globs: Vec<String>,
    },
    /// Asks the user's hooks whether they would take this message for a commit.
    TryMessage {
        message: String,
        to: Destination,
        branch: Option<String>,
    },
    Land(LandRequest),
    /// Sleeps until a usage limit has reset.
    Wait(Limit),
    /// Moves a worktree that holds no change from `base` to its branch's newest commit.
    CatchUp {
        base: String,
    },
    Pull(Box<PullEffect>),
}

impl Effect {
    /// Whether it changes nothing of the person's, and so needs no approval.
    pub(crate) fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::Survey(_)
                | Self::Evaluate(_)
                | Self::Fingerprint(_)
                | Self::Keep { .. }
                | Self::Quote(_)
                | Self::Wait(_)
        )
    }

    /// Whether it removes a part of the change, which no plan allows by itself.
    pub(crate) fn takes_work_back(&self) -> bool {
        matches!(self, Self::Undo { .. } | Self::Drop { .. })
    }

    /// Returns what the screen calls it, as a step that a person approved or asked for.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Search { .. } => "search".into(),
            Self::Read { .. } => "read".into(),
            Self::ReadIssue { .. } => "issue".into(),
            Self::Check(check) => check.name.clone(),
            Self::Baseline { check, .. } => format!("baseline {}", check.name),
            Self::Install(_) => "install".into(),
            Self::Probe(_) => "probe".into(),
            Self::Challenge(_) => "challenge".into(),
            Self::Work(call) => call.profile.engine.name().into(),
            Self::Undo { .. } => "undo".into(),
            _ => "git".into(),
        }
    }

    /// Whether it only waits: for a usage limit to reset, or for news of a pull request.
    pub(crate) fn is_a_wait(&self) -> bool {
        match self {
            Self::Pull(effect) => matches!(**effect, PullEffect::Watch(_)),
            effect => matches!(effect, Self::Wait(_)),
        }
    }

    /// Returns the standing approval that can cover it.
    pub(crate) fn allowed_by(&self) -> Option<Allow> {
        match self {
            Self::Search { .. } | Self::Read { .. } | Self::Diagnose(_) => Some(Allow::Reads),
            Self::Check(_) | Self::Prove(_) => Some(Allow::Checks),
            _ => None,
        }
    }

    /// Returns the cause to record for what changes in the tree while it runs, if it may change
    /// any.
    pub(crate) fn changes_tree(&self) -> Option<Cause> {
        match self {
            Self::Work(_) => Some(Cause::Worker),
            Self::Check(_) | Self::TryMessage { .. } => Some(Cause::Check),
            Self::Install(_) => Some(Cause::Install),
            Self::Undo { .. } | Self::Drop { .. } => Some(Cause::Undo),
            _ => None,
        }
    }

    /// Returns its deadline, if it runs one command or one agent.
    pub(crate) fn timeout_ms(&self) -> Option<u64> {
        match self {
            Self::Check(check) | Self::Baseline { check, .. } => Some(check.command.timeout_ms),
            Self::Install(install) => Some(install.command.timeout_ms),
            Self::Work(call) | Self::Challenge(call) => Some(call.profile.timeout_ms),
            _ => None,
        }
    }
}

/// An effect that a driver wants, with its authority and the slot for its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    /// What the screen and `show` call it.
    pub(crate) label: String,
    pub(crate) effect: Effect,
    pub(crate) authority: Authority,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) slot: Option<Slot>,
    /// The seat whose call it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) seat: Option<String>,
}

impl Request {
    pub(crate) fn new(label: impl Into<String>, effect: Effect, authority: Authority) -> Self {
        Self { label: label.into(), effect, authority, slot: None, seat: None }
    }

    /// Returns the seat that the cost is counted under, if it calls an agent.
    pub(crate) fn paying_seat(&self) -> Option<&str> {
        match (&self.seat, &self.effect) {
            (Some(seat), _) => Some(seat),
            (None, Effect::Challenge(_)) => Some(CHALLENGER),
            (None, _) => None,
        }
    }

    /// Whether the step loop lists it among its steps. The others only serve a step.
    pub(crate) fn is_a_step_of_its_own(&self) -> bool {
        let only_serves = self.effect.only_looks()
            || matches!(self.effect, Effect::Prove(_) | Effect::Drop { .. });
        !only_serves && !matches!(self.authority, Authority::Protect | Authority::Worktree)
    }
}

/// Why an effect may run. The gate checks the claim against the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Authority {
    /// It only looks, or asks the decision model.
    Observe,
    /// A person approved the card that showed it.
    Card(Id),
    Standing(Allow),
    /// It takes back changes to the paths that `protect` names, and nothing else.
    Protect,
    /// It makes the step loop's worktree, or keeps it and the checkout alike.
    Worktree,
    /// It is part of a workflow's plan, which a person approved or ran without being asked.
    Plan,
}

/// A standing approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Allow {
    Reads,
    Checks,
}

/// What came of an [`Effect`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Surveyed(Box<Survey>),
    Evaluated(Evaluation),
    NotEvaluated(EvaluationFailure),
    /// The hits of a search, best first.
    Found(Vec<Hit>),
    /// The hits among the files that a search had reached at its time limit.
    FoundSoFar(Vec<Hit>),
    /// The start of the file.
    Read(String),
    Issue(Issue),
    Ran(CommandReport),
    Proved(Box<Evidence>),
    Probed(Probe),
    Worked(WorkerReport),
    Challenged(Box<ChallengeAnswer>),
    Undone(UndoReport),
    Located(Part),
    Opened(Box<Opened>),
    Exchanged(BothTrees),
    /// An exchange changed nothing, for this reason.
    Obstructed(Obstacle),
    Fingerprinted(Vec<Fingerprint>),
    /// The files that were written to the run's folder.
    Kept(Vec<PathBuf>),
    Landed(Landing),
    Pull(PullOutcome),
    /// It is over, and there is nothing to tell.
    Done,
    /// The effect could not be carried out: the cause, and what to do.
    Failed(String),
    Cancelled,
    /// `dev-agent` died while the effect ran.
    Interrupted,
}

impl Outcome {
    /// Whether the effect was cancelled or interrupted before its end.
    pub(crate) fn was_cut_short(&self) -> bool {
        match self {
            Self::Ran(CommandReport { exit, .. }) | Self::Worked(WorkerReport { exit, .. }) => {
                *exit == Exit::Cancelled
            }
            Self::Challenged(answer) => answer.report.exit == Exit::Cancelled,
            Self::Proved(evidence) => evidence.cancelled,
            outcome => matches!(outcome, Self::Cancelled | Self::Interrupted),
        }
    }

    /// Reads the outcome of an agent's call as a report, even if the call gave none.
    pub(crate) fn worker_report(&self) -> WorkerReport {
        let (exit, kind, message) = match self {
            Self::Worked(report) => return report.clone(),
            Self::Challenged(answer) => return answer.report.clone(),
            Self::Failed(why) => (Exit::NotStarted(why.clone()), FaultKind::Failed, why.as_str()),
            // A call that was lost may have done anything.
            _ => (
                Exit::Cancelled,
                FaultKind::Cancelled,
                "The agent was interrupted, so its edits may be partial.",
            ),
        };
        WorkerReport::of_fault(exit, WorkerFault { kind, message: message.to_owned() })
    }
}

/// A file that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hit {
    pub(crate) path: String,
    /// The best matching line, as `NUMBER: TEXT`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) line: Option<String>,
}

impl std::fmt::Display for Hit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.path, self.line.as_deref().unwrap_or_default())
    }
}
