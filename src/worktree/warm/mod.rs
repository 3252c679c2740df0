//! Warm starts: installed dependencies and build output, kept from one run for the next.
//!
//! The cache is filled only from a copy that no agent has worked in, and what it gives out is a
//! copy, so nothing that an agent writes can reach a later run. It is only ever a short cut: if any
//! of it fails, the work is done from cold.
//!
//! Start at [`Warm`], which reuses and keeps installs and builds for one copy. [`Shelf`] stores
//! them.

mod builds;
mod installs;
mod listing;
mod reads;
mod shelf;

pub(super) use builds::WarmBuilds;
pub(crate) use shelf::Shelf;
pub(super) use shelf::digest;

use std::path::Path;

/// The cache, as one copy of one project uses it.
pub(crate) struct Warm<'a> {
    pub(crate) shelf: &'a Shelf,
    /// Names the project.
    pub(crate) origin: &'a Path,
    /// The folder that holds the copy and its neighbours.
    pub(crate) home: &'a Path,
    /// The top of the copy.
    pub(crate) top: &'a Path,
}
