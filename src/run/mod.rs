//! The one runner, and where runs are kept. It journals what a driver wants, lets it through the
//! gate, carries it out, and journals what came of it. It knows no driver's rules.
//!
//! To run something, make a [`RunFolder`] in the [`Store`], give it to an [`Executor`], and open a
//! [`Runner`] on that. To look at a saved run, read its [`journal`]. To reach one that is live in
//! another process, use a [`Remote`].

mod approvals;
mod challenge;
mod commands;
mod drops;
mod environment;
mod exchange;
mod executor;
mod faults;
mod folder;
mod gate;
pub(crate) mod images;
pub(crate) mod journal;
mod landing;
mod links;
mod lock;
mod moved;
mod past;
mod proving;
mod pull;
mod review;
mod runner;
mod sandbox;
mod secrets;
mod signals;
mod socket;
mod store;
mod survey;
mod trace_file;
mod workdir;

pub(crate) use approvals::HookApproval;
pub(crate) use environment::{child_environment, child_environment_with};
pub(crate) use executor::Executor;
pub(crate) use folder::{RunFolder, Undone};
#[cfg(test)]
pub(crate) use gate::Gate;
pub(crate) use landing::{remove_leftover, remove_worktree, require_all_landed};
pub(crate) use lock::{Claim, top_level};
pub(crate) use pull::remotes;
pub(crate) use review::SavedTrees;
pub(crate) use runner::{Opening, Runner};
pub(crate) use secrets::Secrets;
pub(crate) use signals::forward_signals;
pub(crate) use socket::{Remote, Summary};
pub(crate) use store::{Beside, Store};
pub(crate) use survey::inspect;
pub(crate) use trace_file::TraceFile;
