//! A project's folder, as detection reads it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::ci::CiCache;
use crate::text;

const MANIFEST_BYTES: usize = 1024 * 1024;
const ENTRIES_SCANNED: usize = 2_000;

/// A folder to look at. Whatever cannot be read in it counts as absent.
#[derive(Clone)]
pub(super) struct Folder {
    path: PathBuf,
    /// How to get here from the folder that the run works in.
    pub(super) relative: PathBuf,
    /// Shared by all the folders that are reached from one root.
    pub(super) ci_cache: CiCache,
}

impl Folder {
    pub(super) fn new(root: &Path) -> Self {
        Self { path: root.to_owned(), relative: PathBuf::new(), ci_cache: CiCache::default() }
    }

    /// Returns the folder at `path`, which is relative to this one and may lead upwards.
    pub(super) fn join(&self, path: impl AsRef<Path>) -> Self {
        Self {
            path: clean(&self.path.join(&path)),
            relative: clean(&self.relative.join(&path)),
            ci_cache: self.ci_cache.clone(),
        }
    }

    /// Whether a file or a folder exists at `name`.
    pub(super) fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    /// Whether `name` is a file that its owner may execute.
    pub(super) fn can_run(&self, name: &str) -> bool {
        let file = self.path.join(name).metadata();
        file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o100 != 0)
    }

    /// Lists the names in this folder, sorted.
    pub(super) fn names(&self) -> Vec<String> {
        let Ok(entries) = fs::read_dir(&self.path) else { return Vec::new() };
        let entries = entries.flatten().take(ENTRIES_SCANNED);
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Reads the file `name` with `parse`, or returns `None` if there is no such file. An error is a note
    /// for the person on what is wrong with it.
    pub(super) fn parse<T, E: ToString>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, String> {
        let path = self.path.join(name);
        if !path.is_file() {
            return Ok(None);
        }
        let note =
            |cause: String| format!("No checks come from {name} until it is fixed: {cause}.");
        let text =
            text::file::read(&path, MANIFEST_BYTES).map_err(|cause| note(cause.to_string()))?;
        let contents = parse(&text).map_err(|cause| note(cause.to_string()))?;
        Ok(Some(contents))
    }

    /// Returns the text of the file `name`, or `None` if it cannot be read.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.parse(name, |text| Ok::<_, String>(text.to_owned())).ok().flatten()
    }

    /// Returns this folder, and then each one above it as far as the top of its repository.
    pub(super) fn upwards(&self) -> impl Iterator<Item = Self> {
        let height = self.path.ancestors().position(text::file::is_git_top);
        (0..=height.unwrap_or(0)).map(|steps| self.join("../".repeat(steps)))
    }

    /// Lists what lies one or two levels down, without hidden names or those that `keep` refuses.
    pub(super) fn two_levels_below(&self, keep: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        for child in self.children(&keep) {
            found.extend(child.children(&keep));
            found.push(child);
        }
        found
    }

    fn children(&self, keep: impl Fn(&str) -> bool) -> Vec<Self> {
        let names = self.names().into_iter().filter(|name| !name.starts_with('.') && keep(name));
        names.map(|name| self.join(name)).collect()
    }
}

/// Returns `path` without any `.`, and with `..` only at its start.
pub(super) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => {
                cleaned.pop();
            }
            _ => cleaned.push(part),
        }
    }
    cleaned
}

/// Returns the last part of a path or of a program's name.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Parses TOML, with an error of one line.
pub(crate) fn toml_table(text: &str) -> Result<toml::Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let line = text::line_at(text, error.span().unwrap_or_default().start);
        format!("{} at line {line}", error.message().trim())
    })
}

/// Looks up a dotted `key`, such as `tool.poetry.name`.
pub(crate) fn toml_at<'a>(table: &'a toml::Table, key: &str) -> Option<&'a toml::Value> {
    let mut parts = key.split('.');
    let first = table.get(parts.next()?)?;
    parts.try_fold(first, |value, part| value.get(part))
}

/// Makes a temporary folder with `files` in it. One that starts with `#!` can be run.
#[cfg(test)]
pub(crate) fn fixture(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
    root
}
