//! Listing what an agent loads besides its prompt, for the card and for `doctor`.

use std::env;
use std::path::{Path, PathBuf};

use crate::protocol::Context;
use crate::text::count;
use crate::text::file::is_git_top;
use crate::text::safe_line;

/// How many instruction files are named before the rest are counted.
const NAMED: usize = 6;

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

    /// Instruction files, of which some may not exist.
    pub(super) fn files(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let present = paths.into_iter().filter(|path| path.is_file());
        self.files.extend(present.map(|path| shown(&path, self.dir)));
    }

    /// Folders that hold a folder for each skill.
    pub(super) fn skills(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        let entries = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        self.skills += entries.filter(|it| it.path().join("SKILL.md").is_file()).count();
    }

    pub(super) fn loads(&mut self, what: impl Into<String>) {
        self.context.loaded.push(what.into());
    }

    pub(super) fn leaves_out(&mut self, what: impl Into<String>) {
        self.context.left_out.push(what.into());
    }

    /// Something of the user's that only `--own-setup` loads.
    pub(super) fn own(&mut self, what: &str) {
        match self.own_setup {
            true => self.loads(format!("your own {what}")),
            false => self.leaves_out(format!("your own {what} (--own-setup adds them)")),
        }
    }

    pub(super) fn finish(mut self) -> Context {
        let more = self.files.split_off(self.files.len().min(NAMED)).len();
        self.files.extend((more > 0).then(|| count(more, "more instruction file")));
        self.files.extend((self.skills > 0).then(|| count(self.skills, "skill")));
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

pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}

/// The folder that `variable` names, or else `name` in the home folder.
pub(crate) fn user_folder(variable: &str, name: &str) -> Option<PathBuf> {
    let folder = env::var_os(variable).filter(|folder| !folder.is_empty());
    folder.map(PathBuf::from).or_else(|| in_home(name))
}

/// A path as a person in `dir` would write it.
pub(super) fn shown(path: &Path, dir: &Path) -> String {
    let mut folders = project_folders(dir).into_iter().rev().enumerate();
    let relative = folders.find_map(|(up, folder)| {
        Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(folder).ok()?))
    });
    let at_home = || Some(Path::new("~").join(path.strip_prefix(env::home_dir()?).ok()?));
    safe_line(&relative.or_else(at_home).as_deref().unwrap_or(path).to_string_lossy())
}
