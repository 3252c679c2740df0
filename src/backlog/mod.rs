//! Many tickets: a run for each, a few at a time.
//!
//! The [`scheduler`] says which ticket starts next, and does no I/O. [`dispatch`] obeys it, and gives
//! each ticket's [`delivery`] a thread.

mod delivery;
mod dispatch;
mod filing;
mod history;
mod order;
mod page;
mod scheduler;
mod shard;
mod table;
mod tracker;

pub(crate) use delivery::Backlog;
pub(crate) use filing::DONE;
pub(crate) use order::{Order, Written};
pub(crate) use page::Tickets;
pub(crate) use scheduler::{Policy, TICKETS_LIMIT};
pub(crate) use shard::Shard;
pub(crate) use tracker::Tracker;
