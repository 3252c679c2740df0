//! The full screen.
//!
//! Bytes become events in [`decode`], events change a [`state::State`] in [`keys`], and [`draw`]
//! paints that state. None of them does I/O or reads a clock: [`session`] does, and only
//! [`terminal`] changes the terminal's modes.

mod content;
mod decode;
mod draw;
mod editor;
mod help;
mod inbox;
mod keys;
mod layout;
mod prompt;
mod review;
mod session;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

pub(crate) use inbox::run_inbox;
pub(super) use session::run;
pub(super) use terminal::give_back_on_fatal_signals;
