//! Looking at a repository's files. Nothing here writes, leaves the root or opens a secret path.

mod inspect;
mod rank;
mod read;
mod scan;
mod search;
mod term;

pub(crate) use inspect::inspect;
pub(crate) use read::read;
pub(crate) use search::search;
