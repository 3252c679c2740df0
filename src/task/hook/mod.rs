//! Proof inside an agent's own session: the agent calls us when a prompt is sent, and when it stops.
//!
//! [`note_the_tree`] and [`prove_the_turn`] answer those two calls, each with a [`Reply`]. To set that
//! up, a [`Registration`] edits an agent's settings, and [`ProjectChecks`] records what a hook may run.

mod approval;
mod registration;
mod reply;
mod turn;

use std::time::Duration;

pub(crate) use approval::{Approval, ProjectChecks, withdraw};
pub(crate) use registration::{HookedAgent, Level, Registration};
pub(crate) use reply::Reply;
pub(crate) use turn::{AgentCall, note_the_tree, prove_the_turn};

/// How long an agent is told to wait for a hook.
const TIME_LIMIT: Duration = Duration::from_mins(15);
