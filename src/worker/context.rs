//! Listing what an agent loads besides its prompt, for the card and for `doctor`.

use std::env;
use std::path::{Path, PathBuf};

use crate::protocol::Context;
use crate::text::count;
use crate::text::file::is_git_top;
use crate::text::safe_line;

/// How many instruction files are named before the rest are counted.
const MAX_NAMED_FILES: usize = 6;

/// Collects what an agent would load and leave out when it works in `dir`.
pub(super) struct Inventory<'a> {
    pub(super) dir: &'a Path,
    pub(super) own_setup: bool,
    files: Vec<String>,
    skills: usize,
    context: Context,
}

impl<'a> Inventory<'a> {
    pub(super) fn new(dir: &'a Path, own_setup: bool) -> Self {
        Self { dir, own_setup, files: Vec::new(), skills: 0, context: Context::default() }
    }

    /// Adds those of these instruction files that exist.
    pub(super) fn files(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let present = paths.into_iter().filter(|path| path.is_file());
        self.files.extend(present.map(|path| display_path(&path, self.dir)));
    }

    /// Counts the skills in `folders`, each of which holds a folder for each skill.
    pub(super) fn skills(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        let entries = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        self.skills += entries.filter(|entry| entry.path().join("SKILL.md").is_file()).count();
    }

    /// Adds something else that the agent loads.
    pub(super) fn loads(&mut self, what: impl Into<String>) {
        self.context.loaded.push(what.into());
    }

    /// Adds something that the agent would usually load, and here does not.
    pub(super) fn leaves_out(&mut self, what: impl Into<String>) {
        self.context.left_out.push(what.into());
    }

    /// Adds something of the user's that is loaded only with `--own-setup`.
    pub(super) fn own(&mut self, what: &str) {
        if self.own_setup {
            self.loads(format!("your own {what}"));
        } else {
            self.leaves_out(format!("your own {what} (--own-setup adds them)"));
        }
    }

    /// Returns the two lists, with the instruction files and the number of skills first.
    pub(super) fn finish(mut self) -> Context {
        if self.files.len() > MAX_NAMED_FILES {
            let more = self.files.len() - MAX_NAMED_FILES;
            self.files.truncate(MAX_NAMED_FILES);
            self.files.push(count(more, "more instruction file"));
        }
        if self.skills > 0 {
            self.files.push(count(self.skills, "skill"));
        }
        Context { loaded: [self.files, self.context.loaded].concat(), ..self.context }
    }
}

/// The folders from the top of the repository down to `dir`.
pub(super) fn project_folders(dir: &Path) -> Vec<&Path> {
    let levels = dir.ancestors().position(is_git_top).unwrap_or_default();
    let mut folders: Vec<_> = dir.ancestors().take(levels + 1).collect();
    folders.reverse();
    folders
}

/// `name` in each of [`project_folders`].
pub(super) fn in_project(dir: &Path, name: &str) -> Vec<PathBuf> {
    project_folders(dir).iter().map(|folder| folder.join(name)).collect()
}

/// `name` in the home folder, if there is one.
pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}

/// The folder that `variable` names, or else `name` in the home folder.
pub(crate) fn user_folder(variable: &str, name: &str) -> Option<PathBuf> {
    match env::var_os(variable) {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => in_home(name),
    }
}

/// A path as a person in `dir` would write it.
pub(super) fn display_path(path: &Path, dir: &Path) -> String {
    safe_line(&shortened(path, dir).to_string_lossy())
}

/// `path` relative to `dir` if it is in the repository, and else relative to `~` if it is in there.
fn shortened(path: &Path, dir: &Path) -> PathBuf {
    for (up, folder) in project_folders(dir).into_iter().rev().enumerate() {
        if let Ok(rest) = path.strip_prefix(folder) {
            return Path::new(&"../".repeat(up)).join(rest);
        }
    }
    if let Some(home) = env::home_dir()
        && let Ok(rest) = path.strip_prefix(home)
    {
        return Path::new("~").join(rest);
    }
    path.to_owned()
}
