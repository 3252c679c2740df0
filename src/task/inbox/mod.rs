//! Every task of every repository. There is no daemon: this reads journals, asks live runs through
//! their sockets, and starts or resumes one by running `dev-agent` with `--detach`.
//!
//! A [`Scanner`] gives an [`Entry`] for each run, which is all that a plain list needs, and [`task_ids`]
//! groups them. An [`Inbox`] is that list for a front end, with the things that a person can do to a task.

mod all_runs;
mod places;
mod rows;
mod scan;
mod tasks;
mod tickets;

pub(crate) use all_runs::Inbox;
pub(crate) use scan::{Entry, Scanner, State};
pub(crate) use tasks::task_ids;
