//! `doctor`: whether a run can start here, each fault with its remedy, and each setting with its source.
//!
//! [`run`] is the way in. It gathers a `Finding` for each line of the report from `repository`, `agents`,
//! `hook`, `sandbox` and `settings`, and `report` prints them. No check is run and no agent is called.

mod agents;
mod command;
mod finding;
mod hook;
mod report;
mod repository;
mod sandbox;
mod settings;

pub(super) use command::{DoctorArgs, run};
