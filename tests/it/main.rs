//! Tests through the real binary, real git and real processes. One executable holds them all.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(dead_code, unused_imports)]

#[cfg(target_os = "linux")]
mod agents;
mod checks;
mod doctor;
mod eval;
mod issues;
mod keys;
mod network;
mod processes;
mod providers;
mod saved_runs;
mod settings;
mod support;
mod terminal;
mod tree;
mod workers;
mod workspace;
