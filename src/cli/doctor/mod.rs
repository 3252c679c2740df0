//! `doctor`: each setting with its source, and each fault with its remedy.

mod command;
mod finding;
mod hook;
mod machine;
mod sandbox;
mod settings;

pub(super) use command::{DoctorArgs, run};
