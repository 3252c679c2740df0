//! Which commands prove a change, what their failure means, and how to read tests and results.
//!
//! [`detect()`] finds a project's checks and its install, and [`installs()`] the installs that a
//! change calls for. [`setup_fault`] tells a machine that is not set up from code that is wrong.
//! [`runners`] asks a test runner for results and reads them, and [`syntax`] reads tests as code.
//! Nothing here starts a program. A new ecosystem is a file and a row in `ecosystem/`.

pub(crate) mod builds;
mod ci;
pub(crate) mod dependencies;
mod detect;
mod ecosystem;
mod fault;
pub(crate) mod folder;
mod installs;
pub(crate) mod language;
mod projects;
mod recipes;
pub(crate) mod runners;
mod scripts;
mod shell;
pub(crate) mod source;
pub(crate) mod syntax;
mod test_files;

pub(crate) use ci::commands_in_ci;
pub(crate) use detect::{detect, is_a_manifest};
pub(crate) use fault::setup_fault;
pub(crate) use installs::installs;
pub(crate) use test_files::test_files_command;

/// The tree before a change, or after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Old,
    New,
}

/// Gives a file's text on one side of a change, or `None` where it does not exist.
pub(crate) type Texts<'a> = dyn Fn(Side, &str) -> Option<String> + 'a;
