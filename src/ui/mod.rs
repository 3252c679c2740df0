//! The front ends. Each draws a `View` and sends back what a person said; neither holds a rule.
//!
//! Both run on a thread of their own, behind a [`link`], so that neither the runner nor an effect
//! ever waits for a terminal.

mod feed;
mod link;
mod open;
mod plain;
mod print;
mod tui;
mod wording;

pub(crate) use open::open;
pub(crate) use print::print_sections;
