//! The one door to git, and the snapshots of the working tree that are made through it.

mod door;

pub(crate) use door::{Bounded, Git, GitError};
