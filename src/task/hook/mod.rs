//! Proof inside an agent's own session: the agent calls us when a prompt is sent, and when it stops.
//!
//! `registration` edits the agents' settings, `approval` says what a hook may run, `turn` answers the
//! agents' calls, and `reply` decides who is told what.

mod approval;
mod registration;
mod reply;
mod turn;

pub(crate) use approval::{Approval, ProjectChecks, withdraw};
pub(crate) use registration::{HookedAgent, Level, Registration};
pub(crate) use reply::Reply;
pub(crate) use turn::{AgentCall, note_the_tree, prove_the_turn};

/// How long an agent is told to wait for a hook.
const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(15 * 60);
