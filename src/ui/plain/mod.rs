//! Static text and one answer a line, for a pipe, a log or a screen reader.
//!
//! [`run`] is the front end's thread. It prints what [`transcript`] finds new in each view, and
//! reads answers through [`lines`]. [`card_text`] gives one card's text with no thread.

mod diff;
mod lines;
mod session;
mod transcript;

pub(super) use session::run;
pub(crate) use transcript::card_text;
