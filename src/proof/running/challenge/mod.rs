//! A challenge: a second agent writes tests against the change, and we run them.
//!
//! [`ask`] gives the agent a copy and takes its new files of tests. [`try_out`] runs those on the
//! old and the new code, as a part of each later proof. Nothing that the agent says is believed.

mod asking;
mod missing_name;
mod trials;

pub(crate) use asking::{Challenger, ask};
pub(super) use trials::try_out;
