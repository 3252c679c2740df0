//! What the panes hold: rows of safe text, and a place in them.
//!
//! Each pane is a [`Pager`] of [`row::Row`]s. [`fill_chat`] and [`section_rows`] make the rows of a
//! transcript and of a card, [`Diffs`] holds the diffs, and [`Outputs`] holds live output.

mod chat;
mod diff;
mod diff_rows;
mod diffs;
mod markdown;
mod outputs;
mod pager;
mod row;
mod sections;

pub(super) use chat::fill_chat;
pub(super) use diff::{DiffPage, DiffPosition, Widening};
pub(super) use diffs::Diffs;
pub(super) use outputs::{Output, Outputs};
pub(super) use pager::{Jump, Move, Pager};
pub(super) use row::Landmark;
pub(super) use sections::{page, section_rows};
