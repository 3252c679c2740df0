//! The contract between the runner and the rules.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Card, Ending, Entry, Request};

/// A state machine with no I/O, clock or threads. Its state is a function of the journal.
pub(crate) trait Driver {
    /// A conclusion that the rules drew. It is journalled, so that a later release with other
    /// rules still replays the run as it happened.
    type Decision: Serialize + DeserializeOwned;

    /// Takes in what happened. Total, and consults no rule.
    fn apply(&mut self, entry: &Entry<Self::Decision>);

    /// The rules. A replay never calls this.
    fn next(&self) -> Next<Self::Decision>;

    /// The trace lines that `apply` has completed since the last call.
    fn take_trace(&mut self) -> Vec<Value> {
        Vec::new()
    }
}

/// The runner journals each of these but `Wait`, applies the entry, and asks again.
#[derive(Debug)]
pub(crate) enum Next<D> {
    Record(D),
    /// Start an effect, beside any that are running.
    Do(Request),
    Ask(Card),
    /// Nothing to do until an effect ends or a card is answered.
    Wait,
    End(Ending),
}
