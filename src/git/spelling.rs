//! File systems that ignore case, where a name can lead to a file that is spelled another way.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::repo_path::RepoPath;
use super::steps::Steps;
use crate::files;

/// Finds out how the disk spells paths, and reads each folder only once for that.
pub(super) struct Speller<'a> {
    top: &'a Path,
    /// The names in each folder, under their own spelling and in lower case.
    folders: HashMap<PathBuf, HashMap<OsString, OsString>>,
    /// Unknown until a name has been seen that could show it.
    pub(super) ignores_case: Option<bool>,
}

impl<'a> Speller<'a> {
    pub(super) fn new(top: &'a Path) -> Self {
        Self { top, folders: HashMap::new(), ignores_case: None }
    }

    /// Whether `name` is on disk under another case that `steps` has too. After a rename that
    /// changed only the case, both names lead to the one file.
    pub(super) fn is_renamed_in(&mut self, steps: &Steps, name: &RepoPath) -> bool {
        self.other_spelling(name).is_some_and(|other| steps.contains_key(&other))
    }

    /// How the disk spells the file `name`, if that is another way.
    pub(super) fn other_spelling(&mut self, name: &RepoPath) -> Option<RepoPath> {
        if self.ignores_case.is_none() {
            self.ignores_case = self.probe(name.path());
        }
        if self.ignores_case != Some(true) {
            return None;
        }

        let mut spelling = PathBuf::new();
        for part in name.path() {
            let names = self
                .folders
                .entry(spelling.clone())
                .or_insert_with(|| names_in(&self.top.join(&spelling)));
            match names.get(part).or_else(|| names.get(&lower_case(part))) {
                Some(on_disk) => spelling.push(on_disk),
                None => spelling.push(part),
            }
        }
        (spelling != name.path()).then(|| RepoPath::new(spelling.as_os_str().as_bytes()))
    }

    /// Whether the file at `path` also answers to another case, if it can tell.
    fn probe(&self, path: &Path) -> Option<bool> {
        let name = path.file_name()?;
        let cases = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        let other_case = cases.into_iter().find(|other| other != name)?;
        let inode = self.inode(path)?;
        Some(self.inode(&path.with_file_name(other_case)) == Some(inode))
    }

    fn inode(&self, path: &Path) -> Option<u64> {
        let stamp = disk::stamp(&self.top.join(path)).ok().flatten()?;
        Some(stamp.inode)
    }
}

/// Gives the folders around the file `name` the case that `name` has.
pub(super) fn respell_folders(top: &Path, name: &RepoPath) -> io::Result<()> {
    let Some(on_disk) = Speller::new(top).other_spelling(name) else { return Ok(()) };
    for (actual, expected) in on_disk.path().ancestors().zip(name.path().ancestors()) {
        if actual.file_name() != expected.file_name() {
            fs::rename(top.join(actual), top.join(expected))?;
        }
    }
    Ok(())
}

/// Each name in `folder`, under its own spelling and in lower case. Its own spelling wins.
fn names_in(folder: &Path) -> HashMap<OsString, OsString> {
    let names: Vec<_> = files::readable_entries(folder).map(|entry| entry.file_name()).collect();
    let in_lower_case = names.iter().map(|name| (lower_case(name), name.clone()));
    let exact = names.iter().map(|name| (name.clone(), name.clone()));
    in_lower_case.chain(exact).collect()
}

fn lower_case(name: &OsStr) -> OsString {
    name.to_string_lossy().to_lowercase().into()
}
