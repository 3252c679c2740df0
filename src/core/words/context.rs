//! What a shared word is given, and what it gives back.

use crate::core::record::RunRecord;
use crate::protocol::{Effect, Section, Span};

/// What a card is about, which decides the words that it offers and those that it puts in sight.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    /// A workflow's plan, before anything has run.
    Plan,
    /// One step, or a question in the middle of the work.
    Step,
    /// The run cannot go on by itself.
    Stuck,
    /// A command that the sandbox has stopped.
    Refusal,
    /// The finished work.
    Review,
    /// An earlier run's change, which is proposed as it stands or not at all.
    Proposal,
}

/// All that decides whether a card offers a word.
pub(super) struct Context<'a> {
    pub(super) record: &'a RunRecord,
    pub(super) occasion: Occasion,
    /// Whether the card offers `revise`.
    pub(super) can_revise: bool,
}

impl Context<'_> {
    /// Whether the run cannot go on by itself.
    pub(super) fn is_stuck(&self) -> bool {
        self.occasion == Occasion::Stuck
    }

    /// Whether some check could not run for a cause outside the code.
    pub(super) fn has_a_setup_fault(&self) -> bool {
        !self.record.checks.setup_faults.is_empty()
    }
}

/// What a word asks to have run, and the words for the card that shows it first.
#[derive(Default)]
pub(crate) struct Errand {
    pub(crate) effects: Vec<Effect>,
    /// Its name in plain output, such as `UNDO`.
    pub(crate) title: &'static str,
    pub(crate) headline: &'static str,
    pub(crate) sections: Vec<Section>,
    /// The change that the person should see first.
    pub(crate) diff: Option<Span>,
}
