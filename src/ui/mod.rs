//! The front ends. Each draws a `View` and sends back what a person said; none holds a rule.
//!
//! [`open()`] starts the one that suits a run: the full screen ([`tui`]) or plain text ([`plain`]),
//! perhaps with a [`page`] beside it. Several runs share a terminal through a [`TerminalMux`], and
//! [`run_inbox`] and [`Site`] list many runs.
//!
//! Each runs on a thread of its own, so neither the runner nor an effect ever waits for a terminal
//! or a browser. The full screen and the plain text get their messages through a [`ui_channel`].

mod feed;
mod fit;
mod open;
mod page;
mod plain;
mod print;
mod progress;
mod terminal_mux;
mod tui;
mod ui_channel;
mod unsent_comments;
mod wording;

pub(crate) use open::{FrontEnds, can_use_full_screen, open};
pub(crate) use page::{Front, Site};
pub(crate) use plain::card_text;
pub(crate) use print::{columns, next_commands, print_sections, wrapped, wrapped_text};
pub(crate) use terminal_mux::{TerminalMux, Turn};
pub(crate) use tui::run_inbox;
pub(crate) use ui_channel::is_at_a_terminal;
