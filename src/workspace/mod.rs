//! Looking at a repository's files. Nothing here writes, leaves the root or opens a secret path.
//!
//! There are three ways in. [`inspect()`] takes a first look, [`search()`] ranks the files that hold a
//! task's terms, and [`read()`] returns the start of one file.

mod inspect;
mod rank;
mod read;
mod scan;
mod search;
mod term;

pub(crate) use inspect::inspect;
pub(crate) use read::read;
pub(crate) use search::search;
