//! Many tickets: a run for each, a few at a time.
//!
//! Enter through [`OpenBacklog`], which reads the tickets' [`order`] and then delivers them. The
//! [`scheduler`] says which ticket starts next, and does no I/O. [`dispatch`] acts on that, and gives each
//! ticket's [`delivery`] a thread. Its record lets another process [go on](OpenBacklog::going_on) with it.

mod delivery;
mod dispatch;
mod filing;
mod folder;
mod history;
mod open;
mod order;
mod page;
mod scheduler;
mod shard;
mod table;
mod tracker;

pub(crate) use open::{BacklogOptions, OpenBacklog, after_the_run};
pub(crate) use shard::Shard;
