//! The front ends. Each draws a `View` and sends back what a person said; none holds a rule.
//!
//! Each runs on a thread of its own, the terminal's two behind a [`link`], so that neither the
//! runner nor an effect ever waits for a terminal or a browser.

mod board;
mod desk;
mod feed;
mod fit;
mod link;
mod open;
mod page;
mod plain;
mod print;
mod tui;
mod wording;

pub(crate) use desk::{Desk, Turn};
pub(crate) use open::{FrontEnds, open};
pub(crate) use print::print_sections;
