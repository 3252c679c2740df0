//! Tests through the real binary, real git and real processes. One executable holds them all.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod agents;
mod architecture;
mod backlog;
mod both_drivers;
mod checks;
mod contents;
mod conversation;
mod decide;
mod diagnostic_log;
mod doctor;
mod eval;
mod inbox;
mod issues;
mod keys;
mod landing;
mod limits;
mod manual;
mod meanwhile;
mod moved_project;
mod network;
mod page;
#[cfg(target_os = "linux")]
mod processes;
mod proof;
mod providers;
mod pulls;
mod resume;
mod review;
mod sandbox;
mod saved_runs;
mod secrets;
mod settings;
mod shell_help;
mod step_loop;
mod stored_runs;
mod stories;
mod support;
mod terminal;
mod tree;
mod usage_limits;
mod words;
mod worker_faults;
mod workers;
mod workflows;
mod workspace;
