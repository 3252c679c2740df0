//! Tests through the real binary, real git and real processes. One executable holds them all.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(dead_code, unused_imports)]

#[cfg(target_os = "linux")]
mod agents;
mod processes;
mod saved_runs;
mod support;
mod tree;
mod workers;
