//! Runs checks on copies of the tree: the required ones, the four combinations of old and new, a
//! challenger's tests, and probes.
//!
//! Every way in takes [`Inputs`], reads the [`Change`] from them, and runs what it needs on
//! [`Copies`]. [`prove()`] is the main one, and shows the stages of a proof in order.

mod archive;
mod builds;
mod challenge;
mod change;
mod check;
mod clean_copy;
mod combinations;
mod copies;
mod hollow;
mod ignored_files;
mod inputs;
mod memory;
mod old_failures;
mod overlay;
mod probe;
mod prove;
mod required;
mod results;
mod test_copy;
mod withheld;

pub(crate) use challenge::{Challenger, ask};
pub(super) use change::Change;
pub(crate) use change::test_texts;
pub(crate) use check::{Checked, Site, run_check, run_with_a_report};
pub(super) use copies::Copies;
pub(crate) use inputs::Inputs;
pub(crate) use memory::{Memory, Where};
pub(crate) use old_failures::find_old_failures;
pub(crate) use probe::probe;
pub(super) use probe::probe_on;
pub(crate) use prove::prove;
pub(super) use prove::prove_on;
pub(super) use required::run_required;
pub(crate) use results::gather_the_base;
