//! What the panes hold: rows of safe text, and a place in them.

mod chat;
mod diff;
mod diff_rows;
mod diffs;
mod markdown;
mod pager;
mod row;
mod seats;
mod sections;

pub(super) use chat::fill_chat;
pub(super) use diff::{DiffPage, Widening};
pub(super) use diffs::Diffs;
pub(super) use pager::{Jump, Move, Pager};
pub(super) use row::Landmark;
pub(super) use seats::{Seat, Seats};
pub(super) use sections::{page, section_rows};
