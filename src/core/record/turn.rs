//! What the record keeps of the step loop's iterations. The model's state, the trace and the
//! timeline are all projections of these.

use std::sync::Arc;

use super::checks::CheckRun;
use crate::protocol::{
    Action, Allow, Authority, Candidate, Cause, Changes, Effect, EvaluationFailure, FaultKind,
    Intent, Judged, Outcome, PolicyChoice, Said, Span, StepSetup, Word, WorkerFault,
};

/// Every iteration so far, and what each has brought to light.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Turns {
    /// The iterations that are over, oldest first.
    pub(crate) past: Vec<Turn>,
    pub(crate) current: Turn,
    /// Oldest first. It only ever grows.
    pub(crate) facts: Vec<Fact>,
    /// Why the last call did not succeed.
    pub(crate) fault: Option<WorkerFault>,
    /// The result that says most about the latest tree to be checked.
    pub(crate) decisive_result: Option<CheckRun>,
    /// The task is a question, so a rejection ends the run.
    pub(crate) is_read_only: bool,
    /// The worker may change nothing yet, since no person has approved its plan.
    pub(crate) is_planning: bool,
}

/// One iteration, from the evaluation to its results.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Turn {
    /// From 1.
    pub(crate) number: u32,
    /// How many surveys had been taken when it began.
    pub(crate) since: usize,
    pub(crate) evaluation: Option<Judged>,
    pub(crate) policy: Option<PolicyChoice>,
    /// Why the model gave no usable answer.
    pub(crate) failure: Option<EvaluationFailure>,
    pub(crate) intent: Option<Intent>,
    /// The last is the one on the card.
    pub(crate) considered: Vec<Candidate>,
    pub(crate) responses: Vec<Response>,
    /// Set once an effect of the candidate has begun.
    pub(crate) began_on: Option<Authority>,
    pub(crate) results: Vec<Arc<Finished>>,
    /// What its worker changed.
    pub(crate) edits: Option<Changes>,
    /// What its worker changed, or its undo.
    pub(crate) change: Option<Span>,
    /// The reason, which may be empty.
    pub(crate) rejection: Option<String>,
    /// The answer to `ASK_USER`.
    pub(crate) answer: String,
    pub(crate) amendment: Option<Amendment>,
    /// The instruction that `edit` replaced. A rejection brings it back.
    pub(super) instruction_before: Option<String>,
    /// How many notes `revise` added. A rejection takes them back.
    pub(super) notes: usize,
}

/// What became of one proposal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Response {
    Said(Said),
    /// A standing approval stood in for a person.
    Standing(Allow),
    /// The rules rejected it on the person's behalf, for this reason.
    Overruled(String),
}

impl Response {
    /// Whether a person chose another action, and one that is not `finish`.
    fn is_an_alternative(&self) -> bool {
        let Self::Said(said) = self else { return false };
        said.word.action().is_some_and(|action| action != Action::Finish)
    }
}

/// What a word did that changed the run's terms, or dropped a part of its change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Amendment {
    pub(crate) word: Word,
    pub(crate) detail: String,
}

/// An effect that an iteration proposed, and what came of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finished {
    pub(crate) action: Action,
    pub(crate) label: String,
    pub(crate) effect: Effect,
    pub(crate) outcome: Outcome,
    pub(crate) took_ms: u64,
    /// For a check, which try on this tree it was.
    pub(crate) tries: u32,
    /// For an undo, whether it took back a worker's attempt, and not a drop.
    pub(crate) undid_an_attempt: bool,
    /// The instruction that it was tried on. `generation` and `decisive_result` are of that time
    /// too.
    pub(crate) instruction: String,
    pub(crate) generation: u32,
    pub(crate) decisive_result: Option<CheckRun>,
}

/// Something that happened in the iteration `turn`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fact {
    pub(crate) turn: u32,
    pub(crate) happened: Happened,
}

/// The kinds of thing that a decision model is told of.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Happened {
    Finished(Arc<Finished>),
    /// The tree has moved. `modified` is all that differs from the last commit.
    Changed {
        cause: Cause,
        changes: Changes,
        modified: Vec<String>,
    },
    /// A worker's change to these protected paths was undone.
    PutBack(Vec<String>),
    /// A person threw away an attempt that could not be handed back.
    Discarded,
    Said(String),
    /// A rejection took back so many of the last things that were said.
    TookBack(usize),
    Rejected {
        action: Action,
        reason: String,
    },
    Amended(Amendment),
    NotEvaluated,
    /// The run was resumed after a call that ended with this fault.
    ResumedAfter(FaultKind),
    /// The iteration is over. The model may not repeat its results at the positions `ruled_out`.
    Settled {
        ruled_out: Vec<usize>,
    },
}

impl Turns {
    pub(super) fn new(setup: &StepSetup) -> Self {
        Self {
            current: Turn { number: 1, ..Turn::default() },
            is_read_only: setup.read_only,
            is_planning: setup.plans_first,
            ..Self::default()
        }
    }

    /// Returns the iteration with this number, if it has begun.
    pub(crate) fn numbered(&self, number: u32) -> Option<&Turn> {
        if number == self.current.number {
            return Some(&self.current);
        }
        self.past.get(number.checked_sub(1)? as usize)
    }

    /// Whether the last call was turned down by its service, and so is worth making again.
    pub(crate) fn was_refused(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.kind.is_a_refusal())
    }

    /// Adds a fact to the current iteration.
    pub(super) fn note(&mut self, happened: Happened) {
        self.facts.push(Fact { turn: self.current.number, happened });
    }
}

impl Turn {
    /// Returns the step that is on the card.
    pub(crate) fn candidate(&self) -> Option<&Candidate> {
        self.considered.last()
    }

    /// Returns the action that is on the card.
    pub(crate) fn action(&self) -> Option<Action> {
        self.candidate().map(|candidate| candidate.action)
    }

    /// Returns the effects that are on the card.
    pub(crate) fn effects(&self) -> &[Effect] {
        match self.candidate() {
            Some(candidate) => &candidate.effects,
            None => &[],
        }
    }

    /// Returns the seat that it proposes to call.
    pub(crate) fn seat(&self) -> Option<&'static str> {
        Some(self.action()?.agent()?.name())
    }

    /// Whether its card is there because a person said `word`.
    pub(crate) fn is_for(&self, word: Word) -> bool {
        matches!(&self.intent, Some(Intent::Word(said)) if said.word == word)
    }

    /// Counts how often a person has chosen another action than the one proposed, `finish` apart.
    pub(crate) fn alternatives(&self) -> usize {
        self.responses.iter().filter(|response| response.is_an_alternative()).count()
    }

    /// Returns what the policy proposed before a person asked for this card. Declining the card
    /// goes back there.
    pub(crate) fn proposal_behind_a_word(&self) -> Option<Action> {
        if !matches!(self.intent, Some(Intent::Revise | Intent::Word(_))) {
            return None;
        }
        self.policy.as_ref().map(|policy| policy.selected)
    }

    /// Whether its call never reached a model.
    pub(crate) fn reached_no_model(&self) -> bool {
        let last_call =
            self.results.iter().rfind(|result| matches!(result.effect, Effect::Work(_)));
        last_call.is_some_and(|call| !call.outcome.worker_report().reached_model)
    }

    /// Whether it came to nothing for a cause outside the code and the model: the worker never
    /// reached a model, or no check gave a result.
    pub(crate) fn was_void(&self) -> bool {
        let has_no_result =
            !self.results.is_empty() && self.results.iter().all(|result| result.has_no_result());
        self.reached_no_model() || has_no_result
    }
}

impl Finished {
    /// Whether it is a check that was not set up, was cut short, or had files change under it.
    pub(crate) fn has_no_result(&self) -> bool {
        match (&self.effect, &self.outcome) {
            (Effect::Check(_), Outcome::Ran(report)) => report.verdict().is_none(),
            (_, outcome) => self.action == Action::RunTests && outcome.was_cut_short(),
        }
    }

    /// Whether it is a check that had files change under it.
    pub(crate) fn was_disturbed(&self) -> bool {
        matches!(&self.outcome, Outcome::Ran(report) if !report.changed_meanwhile.is_empty())
    }
}
