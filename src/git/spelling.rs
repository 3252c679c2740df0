//! File systems that ignore case, where a name can lead to a file that is spelled another way.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::repo_path::RepoPath;

pub(super) struct Speller<'a> {
    top: &'a Path,
    /// The names in each folder, under their own spelling and in lower case.
    folders: HashMap<PathBuf, HashMap<OsString, OsString>>,
    pub(super) ignores_case: Option<bool>,
}

impl<'a> Speller<'a> {
    pub(super) fn new(top: &'a Path) -> Self {
        Self { top, folders: HashMap::new(), ignores_case: None }
    }

    /// How the disk spells the file `name`, if that is another way.
    pub(super) fn other_spelling(&mut self, name: &RepoPath) -> Option<RepoPath> {
        self.ignores_case = self.ignores_case.or_else(|| self.probe(name.path()));
        self.ignores_case.filter(|ignores| *ignores)?;
        let lower = |name: &OsStr| OsString::from(name.to_string_lossy().to_lowercase());
        let mut spelled = PathBuf::new();
        for part in name.path() {
            let names = self.folders.entry(spelled.clone()).or_insert_with(|| {
                let entries = fs::read_dir(self.top.join(&spelled)).into_iter().flatten().flatten();
                let names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
                let folded = names.iter().map(|name| (lower(name), name.clone()));
                folded.chain(names.iter().map(|name| (name.clone(), name.clone()))).collect()
            });
            spelled.push(names.get(part).or_else(|| names.get(&lower(part))).map_or(part, |it| it));
        }
        (spelled != name.path()).then(|| RepoPath::new(spelled.as_os_str().as_bytes()))
    }

    /// Whether the file at `path` also answers to another case, if it can tell.
    fn probe(&self, path: &Path) -> Option<bool> {
        let name = path.file_name()?;
        let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        let other = other.into_iter().find(|other| other != name)?;
        let inode = |path: &Path| Some(disk::stamp(&self.top.join(path)).ok()??.inode);
        Some(Some(inode(path)?) == inode(&path.with_file_name(other)))
    }
}

/// Gives the folders around the file `name` the case that `name` has.
pub(super) fn respell_folders(top: &Path, name: &RepoPath) -> io::Result<()> {
    let Some(spelled) = Speller::new(top).other_spelling(name) else { return Ok(()) };
    let folders = spelled.path().ancestors().zip(name.path().ancestors());
    let mut wrong = folders.filter(|(is, wanted)| is.file_name() != wanted.file_name());
    wrong.try_for_each(|(is, wanted)| fs::rename(top.join(is), top.join(wanted)))
}
