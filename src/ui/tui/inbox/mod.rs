//! The inbox on the full screen.
//!
//! [`run_inbox`] is the way in. As for a run's screen, keys change a [`state`], [`draw`] paints it,
//! and only [`session`] does I/O.

mod draw;
mod session;
mod state;

pub(crate) use session::run_inbox;
