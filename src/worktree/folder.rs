//! Listing a folder where what cannot be read may be passed over.

use std::fs::{self, DirEntry};
use std::path::Path;

/// What is in `folder`, less whatever cannot be read. A missing folder is empty.
pub(super) fn readable_entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
