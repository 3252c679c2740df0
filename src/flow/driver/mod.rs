//! A workflow as a state machine. The driver makes no judgements: agents, commands, a judge and a
//! person supply results, and it routes on them.
//!
//! The state is a [`FlowDriver`]: the record, and where each step stands. Only `apply` changes it.
//! The rules start at `schedule`. Each part of a run (the opening, a step, a supervisor's visit, the
//! landing) is straight-line code over a [`Scope`](crate::core::Scope), which runs from the top
//! whenever anything happens and ends in a [`FlowDecision`].
//!
//! A step's `send_back` is also called its *edge*, since it is an edge of the workflow's graph.

mod account;
mod adopting;
mod agent;
mod apply;
mod approval;
mod commands;
mod edits;
mod ending;
mod failures;
mod findings;
mod following;
mod judge;
mod judge_query;
mod landing;
mod message;
mod moves;
mod opening;
mod outline;
mod panel;
mod plan;
mod prompt;
mod publishing;
mod pull_move;
mod pull_report;
mod pull_state;
mod refresh;
mod report;
mod resuming;
mod returns;
mod schedule;
mod seat;
mod skips;
mod state;
mod steps;
mod supervision;
mod supervisor;
mod view;
mod voting;

pub(crate) use self::message::run_line;
pub(crate) use self::report::FlowReport;
pub(crate) use self::state::FlowDriver;
use crate::core::{Driver, Next, Pending};
use crate::protocol::{Entry, FlowDecision};
use crate::view::View;

impl Driver for FlowDriver {
    fn apply(&mut self, entry: &Entry) {
        apply::take_in(self, entry);
    }

    fn view(&self) -> View {
        view::draw(self)
    }

    fn next(&self) -> Next {
        match schedule::choose(self) {
            Ok(decision) => Next::record(decision),
            Err(Pending::Halted(halt)) => Next::record(FlowDecision::Halted(*halt)),
            Err(Pending::Next(next)) => *next,
        }
    }
}
