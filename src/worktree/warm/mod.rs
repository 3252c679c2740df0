//! Warm starts: installed dependencies and build output, kept from one run for the next.
//!
//! The cache is filled only from a copy that no agent has worked in, and what it gives out is a
//! copy, so nothing that an agent writes can reach a later run. It is only ever a short cut: if any
//! of it fails, the work is done from cold.
//!
//! Start at [`Warm`], which reuses and keeps installs and builds for one copy. [`WarmCache`] stores
//! them.

mod builds;
mod cache;
mod installs;
mod listing;
mod reads;

pub(super) use builds::WarmBuilds;
pub(crate) use cache::WarmCache;
pub(super) use cache::digest;

use std::path::Path;

/// The cache, as one copy of one project uses it.
pub(crate) struct Warm<'a> {
    pub(crate) warm_cache: &'a WarmCache,
    /// Names the project.
    pub(crate) origin: &'a Path,
    /// The folder that holds the copy and its neighbours.
    pub(crate) home: &'a Path,
    /// The top of the copy.
    pub(crate) top: &'a Path,
}
