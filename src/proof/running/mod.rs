//! Running the tests in the four combinations of old and new, on copies. `judging` reasons about
//! what they show.

mod change;
mod check;
mod combinations;
mod lab;
mod labs;
mod memory;
mod probe;
mod required;
mod written;

use std::time::SystemTime;

pub(crate) use self::change::Change;
pub(crate) use self::check::{Checked, run_check};
pub(crate) use self::labs::Labs;
pub(crate) use self::memory::{Memory, Where};
use crate::job::Job;
use crate::protocol::{Command, Flag, ProofRequest, Span};
use crate::worktree::Copier;

/// What is to be proven, and with what.
pub(crate) struct Prover<'a> {
    pub(crate) copier: Copier<'a>,
    pub(crate) span: &'a Span,
    pub(crate) request: &'a ProofRequest,
    pub(crate) flags: &'a [Flag],
    /// When each call to an agent that could write began and ended.
    pub(crate) calls: &'a [[SystemTime; 2]],
    pub(crate) memory: Memory,
    pub(crate) job: &'a Job,
    /// Hears of each command before it runs, and of where.
    pub(crate) announce: &'a dyn Fn(&Command, &str),
}
