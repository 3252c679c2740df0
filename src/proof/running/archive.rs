//! What a check showed on a copy of some tree, kept for later runs in which that tree is the base.
//!
//! It never stands in for a required check, and whatever a verdict then rests on is run again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::inputs::Inputs;
use crate::checks::runners::Results;
use crate::protocol::{Check, TreeId};
use crate::worktree::holds_dependencies;

const GOOD_FOR: Duration = Duration::from_hours(7 * 24);
/// How the names of variables start that differ from one shell to the next, and that no test reads.
const SESSION_VARIABLES: [&str; 20] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "TMUX",
    "SSH_",
    "WINDOWID",
    "COLUMNS",
    "LINES",
    "XDG_SESSION",
    "DBUS_",
    "VSCODE_",
    "ITERM_",
    "KITTY_",
    "WEZTERM_",
    "STARSHIP_",
    "ATUIN_",
    "CLAUDE",
    "CODEX_",
];

/// The archive, as one project with its present dependencies and variables sees it.
pub(super) struct Archive<'a> {
    inputs: &'a Inputs<'a>,
    /// What a result depends on besides its tree and its command. It is a part of each key.
    circumstances: String,
}

impl<'a> Archive<'a> {
    /// Opens the archive. `ignored` is what the live tree has and its snapshot lacks.
    pub(super) fn new(inputs: &'a Inputs<'a>, ignored: &[PathBuf]) -> Self {
        let copier = &inputs.copier;
        let mut variables = copier.environment.variables();
        variables.retain(|name, _| !SESSION_VARIABLES.iter().any(|start| name.starts_with(start)));
        let top = copier.snapshots.top();
        let files: Vec<_> =
            ignored.iter().filter_map(|path| Some((path, state_of(&top.join(path))?))).collect();
        let place = (copier.checkout, copier.snapshots.prefix());
        let withheld = (copier.environment.withheld(), inputs.withheld);
        let circumstances =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), place, variables, files, withheld));
        Self { inputs, circumstances }
    }

    /// Returns what `check` showed on `tree`, if that is kept and is recent enough.
    pub(super) fn results(&self, tree: &TreeId, check: &Check) -> Option<Results> {
        let text = self.inputs.copier.storage.warm_cache.text(&self.key(tree, check), GOOD_FOR)?;
        serde_json::from_str(&text).ok()
    }

    /// Keeps the `results` of `check` on `tree` for later runs.
    pub(super) fn keep(&self, tree: &TreeId, check: &Check, results: &Results) {
        // Results that do not name each test cannot be confirmed in part.
        if results.tests.is_none() || results.unbuilt.is_some() {
            return;
        }
        let text = serde_json::json!(results).to_string();
        // The archive only saves time, so a failure to write does no harm.
        let _ = self.inputs.copier.storage.warm_cache.keep_text(&self.key(tree, check), &text);
    }

    fn key(&self, tree: &TreeId, check: &Check) -> String {
        let program = check.command.argv.first().and_then(|name| which::which(name).ok());
        let installed = program.and_then(|path| path.metadata().ok()?.modified().ok());
        let command = (&check.command.argv, &check.command.dir, &check.junit, installed);
        format!("results {:?}", (tree.in_git(), command, &self.circumstances))
    }
}

/// What an ignored file of variables says, or which packages a folder of dependencies has.
fn state_of(path: &Path) -> Option<Vec<String>> {
    let name = path.file_name()?.to_string_lossy();
    if name.starts_with(".env") && path.is_file() {
        return Some(vec![crate::text::file::read(path, 1 << 20).ok()?]);
    }
    if !holds_dependencies(path) {
        return None;
    }

    let python_packages =
        entries_of(path.join("lib")).flat_map(|python| entries_of(python.join("site-packages")));
    let mut packages: Vec<_> = python_packages
        .chain(entries_of(path.join(".pnpm")))
        .filter_map(|package| Some(package.file_name()?.to_string_lossy().into_owned()))
        .filter(|name| name != "__pycache__")
        .collect();
    packages.sort();

    let install_records = [".package-lock.json", ".yarn-integrity", ".yarn-state.yml"];
    packages
        .extend(install_records.iter().filter_map(|name| fs::read_to_string(path.join(name)).ok()));
    Some(packages)
}

/// The paths in `folder`, or none if it cannot be read.
fn entries_of(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
