//! A conclusion that the rules drew. It is journalled, so that a later release with other rules
//! still replays the run as it happened.

use serde::{Deserialize, Serialize};

use super::{Check, Effect, FlowDecision, Grant, Part, Seating, Slot, StepDecision, Waiver, Word};

/// A conclusion of the rules, or a change of terms that a person asked for.
///
/// Each variant is stored under its own name alone, so this enum, [`StepDecision`] and
/// [`FlowDecision`] must not share a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Waived(Waiver),
    /// A person asked for one more check.
    Added(Check),
    /// A person let this repository's checks do this.
    Allowed(Grant),
    /// A person had the step loop go on in the checkout itself.
    WentInPlace,
    /// A person said that tests which fail on the base too do not count.
    KnownFailures,
    /// A person said that these tests of a challenger's misread the task.
    Dismissed(Vec<String>),
    /// A person changed who works, or what a worker may run.
    Recast(Seating),
    /// A person dropped this, or commented on it.
    ActedOn(Part),
    /// A person gave the waiting comment at this position another text. An empty one deletes it.
    Recommented(usize, String),
    /// A person let builders write again what was dropped from this file.
    Lifted(String),
    /// The word that answered the last card calls for these effects.
    Planned(Vec<Effect>),
    /// What this word of a person asked for has been run.
    CarriedOut(Word),
    /// What the person said cannot be done, so the card is shown again with this.
    Refused(String),
    /// The call in this slot met a limit that the run can get round, so it is made again.
    CallAgain(Slot),
    /// This seat's engine is at a limit, so its fallback works from now on.
    FellBack(String),
    #[serde(untagged)]
    Step(StepDecision),
    #[serde(untagged)]
    Flow(FlowDecision),
}

impl From<StepDecision> for Decision {
    fn from(decision: StepDecision) -> Self {
        Self::Step(decision)
    }
}

impl From<FlowDecision> for Decision {
    fn from(decision: FlowDecision) -> Self {
        Self::Flow(decision)
    }
}
