//! Starting a workflow.
//!
//! A [`Source`] is a workflow's text, found by its name or path. With its seats filled and the options
//! that hold for every ticket, it is a [`Team`]. [`new_run`] resolves one input of a team into a run's
//! set-up. [`start`] does all three, and a backlog resolves each of its tickets with one team.
//! [`OneBuilder`] does the same for a typed task, and [`SeatChanges`] changes the team of a resumed run.

mod catalog;
mod inputs;
mod judge;
mod new_run;
mod notes;
mod one_builder;
mod seat_changes;
mod stand_ins;
mod team;

pub(crate) use catalog::{Source, names};
pub(crate) use judge::JudgeOption;
pub(super) use new_run::require_a_free_branch;
pub(crate) use new_run::start;
pub(super) use one_builder::OneBuilder;
pub(crate) use seat_changes::SeatChanges;
pub(super) use team::Team;
pub(crate) use team::TeamOptions;
