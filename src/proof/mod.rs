//! A base, a change and checks in; a verdict out.
//!
//! This folder owns the question whether a change is proven. It knows no run: its inputs are plain
//! paths, snapshots and checks. `docs/proof.md` gives the rules.
//!
//! There are five ways in:
//!
//! - [`run_check`] runs one check, and [`Memory::remember`] keeps what it showed. If it is red,
//!   [`find_old_failures`] asks the base, whose results [`gather_the_base`] can get ahead of time.
//! - [`prove`] gives the verdict on a change whose required checks have passed, and [`probe`] finds
//!   the hunks that no test needs. Both take [`Inputs`].
//! - [`challenge`] has a second agent write tests against the change, for [`prove`] to run.
//! - [`Standalone`] does all of that for a working tree, as `dev-agent prove` needs.
//! - [`flags()`] reads a diff for signs of weakened checks, and runs nothing.
//!
//! Inside, `reading` looks at the text of the change, `running` runs checks on copies of the tree,
//! and `judging` turns the results into a verdict. Neither `reading` nor `judging` does I/O.

mod flags;
mod judging;
mod locate;
mod reading;
mod running;
mod standalone;
#[cfg(test)]
mod tests;

pub(crate) use flags::flags;
pub(crate) use locate::locate;
pub(crate) use running::{
    Challenger, Checked, Inputs, Memory, Site, Where, ask as challenge, find_old_failures,
    gather_the_base, probe, prove, run_check, run_with_a_report, test_texts,
};
pub(crate) use standalone::{Before, Proved, Standalone};
