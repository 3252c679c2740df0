//! The contract between the runner and the rules.

use serde_json::Value;

use crate::protocol::{Card, Decision, Ending, Entry, Request};
use crate::view::View;

/// A state machine with no I/O, clock or threads. Its state is a function of the journal.
pub(crate) trait Driver: Send {
    /// Takes in what happened. It accepts every entry, and consults no rule.
    fn apply(&mut self, entry: &Entry);

    /// Applies the rules, to say what should happen now. A replay never calls this.
    fn next(&self) -> Next;

    /// Returns what a front end should draw.
    fn view(&self) -> View;

    /// Takes the trace lines that `apply` has completed since the last call.
    fn take_trace(&mut self) -> Vec<Value> {
        Vec::new()
    }
}

/// What a driver wants done. The runner journals each of these but `Wait`, applies the entry, and
/// asks again.
#[derive(Debug)]
pub(crate) enum Next {
    Record(Decision),
    /// Start an effect, beside any that are running.
    Do(Request),
    Ask(Card),
    /// Nothing to do until an effect ends or a card is answered.
    Wait,
    End(Ending),
}

impl Next {
    /// Asks for a decision of either driver to be journalled.
    pub(crate) fn record(decision: impl Into<Decision>) -> Self {
        Self::Record(decision.into())
    }
}
