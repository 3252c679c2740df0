//! Which commands prove a change, what their failure means, and how to read tests and results.
//!
//! Everything here only reads. A new ecosystem is a file in `ecosystem/`, listed in `detect.rs`.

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
