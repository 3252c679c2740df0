//! Hand work to coding agents and stay in charge.
#![allow(dead_code, unused_imports)]

mod cli;
mod config;
mod git;
mod job;
mod process;
mod protocol;
mod text;
mod ui;
mod view;

pub use cli::main;
