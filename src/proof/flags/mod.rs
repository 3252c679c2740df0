//! The tamper guard: signs that a change makes the checks pass for the wrong reason.
//!
//! It reads text, and runs nothing. Its flags inform a person, and block nothing by themselves.

mod definitions;
mod edit;

mod settings;
mod suites;

pub(crate) use edit::flags;
pub(super) use settings::{PACKAGE_KEYS, is_a_runners_settings};

#[cfg(test)]
mod tests;
