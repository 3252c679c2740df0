//! Test runners: asking one for the result of each test, and reading what it says.
//!
//! [`Asking`] changes a command so that it reports, [`without_caches`] so that it really runs, and
//! [`Finished`] reads what came of it into [`Results`]. [`is_a_test`] and its neighbours tell from a
//! check's text what to expect of it.

mod ask;
mod caches;
mod ci_log;
mod console;
mod failures;
mod finished;
mod formats;
mod found;
mod invocation;
mod recognise;
mod reports;
mod results;
mod selection;
#[cfg(test)]
mod tests;
mod workspaces;

pub(crate) use ask::Asking;
pub(crate) use caches::{replay_in, without_caches};
pub(crate) use ci_log::failure_in_ci_log;
pub(crate) use finished::Finished;
pub(crate) use recognise::{answers_when_asked, expects_a_report, is_a_test, stops_short_when_red};
pub(crate) use results::{Results, State, TestId};
pub(crate) use selection::Selection;
