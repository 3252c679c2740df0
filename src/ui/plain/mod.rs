//! Static text and one answer a line, for a pipe, a log or a screen reader.

mod diff;
mod lines;
mod session;
mod transcript;

pub(super) use session::run;
pub(crate) use transcript::card_text;
