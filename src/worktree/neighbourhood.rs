//! What lies beside and above a copy, so that `../library` means what it does in the checkout.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::files::readable_entries;
use crate::{files, git};

/// For how many levels upwards a copy has the same neighbours, unless `neighbours` asks for more.
const NEIGHBOURHOOD: usize = 2;
/// How many neighbours it has on each level.
const NEIGHBOURS: usize = 2000;

/// The last parts of the path `top`, for a copy that is to have `neighbours` around it too.
pub(crate) fn nest_for(top: &Path, neighbours: &[PathBuf]) -> PathBuf {
    last_parts(top, git::nest(top, neighbours).iter().count().max(NEIGHBOURHOOD))
}

/// The last `count` names in `path`, less any dots in front: some tests fail below a hidden folder.
pub(super) fn last_parts(path: &Path, count: usize) -> PathBuf {
    let mut names: Vec<_> = path.ancestors().take(count).filter_map(Path::file_name).collect();
    names.reverse();
    let nest: PathBuf = names
        .iter()
        .map(|name| name.to_string_lossy().trim_start_matches('.').to_owned())
        .collect();
    if nest.as_os_str().is_empty() { "project".into() } else { nest }
}

/// Fills the folders from `home` down to `top` with links to what is around `original`.
pub(crate) fn link_neighbours(original: &Path, top: &Path, home: &Path) -> io::Result<()> {
    for (theirs, ours) in original.ancestors().zip(top.ancestors()) {
        if ours == home {
            break;
        }
        let (Some(their_folder), Some(our_folder)) = (theirs.parent(), ours.parent()) else {
            break;
        };
        files::make_private(our_folder)?;
        for neighbour in readable_entries(their_folder).take(NEIGHBOURS) {
            let link = our_folder.join(neighbour.file_name());
            // Git would take the copy for a part of the repository that a `.git` here stands for.
            let is_unwanted = neighbour.path() == theirs
                || link == ours
                || neighbour.file_name() == ".git"
                || home.starts_with(neighbour.path());
            if !is_unwanted && link.symlink_metadata().is_err() {
                symlink(neighbour.path(), link)?;
            }
        }
    }
    Ok(())
}
