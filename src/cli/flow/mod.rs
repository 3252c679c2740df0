//! `flow` and `deliver`.
//!
//! A file is loaded with its seats filled ([`catalog`]), becomes a [`team::Team`] with the flags that
//! hold for every ticket, resolves one input into a `Setup`, and is then run ([`command`]).

mod args;
mod backlog;
mod catalog;
mod command;
mod demo;
mod input_files;
mod judge;
mod seat_overrides;
mod stand_ins;
mod task;
mod team;

pub(super) use args::message;
pub(super) use args::{DeliverArgs, FlowArgs, FlowRunFlags};
pub(super) use command::{deliver, run};
pub(super) use demo::rehearsal;
pub(super) use seat_overrides::SeatOverrides;
pub(super) use task::in_a_worktree;
pub(super) use task::to_answer_reviews;
