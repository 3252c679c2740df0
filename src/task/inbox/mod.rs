//! Every run of every repository. There is no daemon: this reads journals, asks live runs through
//! their sockets, and starts or resumes one by running `dev-agent` with `--detach`.
//!
//! A [`Scanner`] gives an [`Entry`] for each run, which is all that a plain list needs. An [`Inbox`]
//! is that list for a front end, with the things that a person can do to a run.

mod all_runs;
mod rows;
mod scan;

pub(crate) use all_runs::Inbox;
pub(super) use scan::status;
pub(crate) use scan::{Entry, Scanner, State};
