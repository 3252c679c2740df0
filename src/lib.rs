//! Hand work to coding agents and stay in charge.

mod api;
mod checks;
mod cli;
mod config;
mod core;
mod decision;
mod diagnostics;
mod diff;
mod files;
mod flow;
mod forge;
mod git;
mod http;
mod job;
mod parallel;
mod process;
mod proof;
mod protocol;
mod run;
mod step;
mod task;
#[cfg(test)]
mod tests;
mod text;
mod ui;
mod view;
mod worker;
mod workspace;
mod worktree;

pub use api::{Error, Evaluation, Evaluator};
pub use cli::main;
