//! `deliver FOLDER` and `deliver --next`: a run for each ticket, a few at a time.

mod args;
mod delivery;
mod folder;
mod history;
mod schedule;
mod table;
mod tracker;

pub(super) use args::BacklogFlags;
pub(super) use schedule::deliver;
