//! Both versions of each changed file, on disk and read.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::inputs::Inputs;
use crate::checks::folder::file_name;
use crate::files::{self, Scratch};
use crate::git::MovedSubmodule;
use crate::proof::reading::{
    ChangedFile, Reading, Sides, Version, is_data_for_tests, names_a_part, rewrites_an_example,
};
use crate::text::{globs, has_the_word, is_code, is_test_path};

/// A larger file is swapped whole, and not read.
const TEXT_LIMIT: u64 = 2 << 20;
const TEST_FILES_READ: usize = 5000;
const OLD: &str = "old";
const NEW: &str = "new";

/// The change that is being proven.
pub(crate) struct Change {
    pub(super) reading: Reading,
    /// Holds a folder with the old versions of the changed files, and one with the new.
    versions: Scratch,
    pub(super) submodules: Vec<MovedSubmodule>,
    root: PathBuf,
    all_tests: OnceCell<Vec<String>>,
}

impl Change {
    /// Writes out both versions of each changed file, and reads them.
    pub(crate) fn of(inputs: &Inputs<'_>) -> Result<Self> {
        let snapshots = inputs.copier.snapshots;
        let versions = inputs.copier.storage.scratch()?;
        let old_folder = versions.path().join(OLD);
        let new_folder = versions.path().join(NEW);
        let mut files = Vec::new();
        for (name, path) in snapshots.both_ends().write(inputs.span, &old_folder, &new_folder)? {
            let old = text_at(&old_folder.join(&name));
            let new = text_at(&new_folder.join(&name));
            files.push(ChangedFile { name, path, old, new });
        }

        let root = inputs.root();
        let read = |path: &str| text_at(&root.join(path));
        let all_tests = OnceCell::new();
        let is_named_by_tests = |path: &str| {
            let tests = all_tests.get_or_init(|| test_texts(&root));
            tests.iter().any(|text| has_the_word(text, file_name(path)))
                || folder_of_data(&root, path)
                    .is_some_and(|folder| tests.iter().any(|text| names_a_part(text, folder)))
        };
        let is_read_by_tests = |file: &ChangedFile| {
            is_data_for_tests(&file.path, || is_named_by_tests(&file.path), || code_texts(&root))
                || rewrites_an_example(file, || code_texts(&root))
        };
        let sides = Sides::of(files, &inputs.request.checks, &read, &is_read_by_tests);

        // A submodule is a folder, and so has no text on either side.
        let has_a_folder =
            sides.files.iter().any(|split| split.file.old.is_none() && split.file.new.is_none());
        let submodules = if has_a_folder {
            snapshots.both_ends().moved_submodules(inputs.span)?
        } else {
            Vec::new()
        };
        let reading = Reading::of(sides, globs(&inputs.concessions.intended)?);
        Ok(Self { reading, versions, submodules, root, all_tests })
    }

    /// The text of the tests in each file of the new tree that holds any.
    pub(super) fn all_tests(&self) -> &[String] {
        self.all_tests.get_or_init(|| test_texts(&self.root))
    }

    /// Where the changed file `name` is on disk in `version`. A mixture starts from the new one.
    pub(super) fn path_of(&self, name: &Path, version: &Version) -> PathBuf {
        let folder = if *version == Version::Old { OLD } else { NEW };
        self.versions.path().join(folder).join(name)
    }
}

/// Returns the name of the folder that holds the file at `path`, unless it has source in it, is
/// hidden, or lies under `src`. Tests may read such a folder without naming any file.
fn folder_of_data<'a>(root: &Path, path: &'a str) -> Option<&'a str> {
    let (folder, _name) = path.rsplit_once('/')?;
    if folder.split('/').any(|part| part == "src" || part.starts_with('.')) {
        return None;
    }
    let mut entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let holds_code = entries.any(|entry| is_code(&entry.file_name().to_string_lossy()));
    (!holds_code).then(|| file_name(folder))
}

/// Reads the text of the tests in each file under `root` that holds any.
pub(crate) fn test_texts(root: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(root).require_git(false).build().flatten();
    walk.filter_map(|entry| tests_in(root, entry.path())).take(TEST_FILES_READ).collect()
}

/// Reads the text of each source file under `root`, without its tests.
pub(super) fn code_texts(root: &Path) -> impl Iterator<Item = String> {
    let walk = ignore::WalkBuilder::new(root).require_git(false).build().flatten();
    walk.filter_map(move |entry| code_in(root, entry.path()))
}

fn code_in(root: &Path, file: &Path) -> Option<String> {
    let path = file.strip_prefix(root).ok()?.to_string_lossy();
    let is_source = (is_code(&path) || path.ends_with(".sh")) && !is_test_path(&path);
    if !is_source {
        return None;
    }
    let mut text = text_at(file)?;
    if let Some(tests_start) = text.find("#[cfg(test)]") {
        text.truncate(tests_start);
    }
    Some(text)
}

fn tests_in(root: &Path, file: &Path) -> Option<String> {
    let path = file.strip_prefix(root).unwrap_or(file).to_string_lossy();
    let is_all_tests = is_test_path(&path);
    let may_hold_tests = is_all_tests || path.ends_with(".rs");
    if !may_hold_tests || !file.is_file() {
        return None;
    }
    let text = text_at(file)?;
    if is_all_tests {
        return Some(text);
    }
    let (_code, tests) = text.split_once("#[cfg(test)]")?;
    Some(tests.to_owned())
}

/// Reads the file at `path`. This gives `None` where there is no file, and an empty text for one
/// that cannot be read as text.
fn text_at(path: &Path) -> Option<String> {
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_dir() {
        return None;
    }
    if metadata.is_symlink() || files::size_within(path, |_| true, TEXT_LIMIT).is_none() {
        return Some(String::new());
    }
    Some(fs::read_to_string(path).unwrap_or_default())
}
