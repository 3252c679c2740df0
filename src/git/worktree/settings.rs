//! The worktree's git settings: those that hold in the user's checkout, and none that an agent
//! wrote.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::GitFolders;
use crate::git::Git;
use crate::git::remotes::without_credentials;

/// These say where a repository is and how it is stored, or lead out of it, or may hold a password.
const LEFT_OUT: [&str; 16] = [
    "core.bare",
    "core.fsmonitor",
    "core.hookspath",
    "core.logallrefupdates",
    "core.repositoryformatversion",
    "core.worktree",
    "credential.",
    "extensions.",
    "http.",
    "include.",
    "includeif.",
    "lfs.storage",
    "maintenance.",
    "safe.",
    "submodule.",
    "url.",
];
const REMOTES: [&str; 2] = ["remote.", "branch."];
const ON_A_BRANCH: &str = "includeif.onbranch:";

/// An address to which nothing can be pushed.
const NOWHERE: &str = "/dev/null/a-private-copy-cannot-push";

/// How much a copy's settings have of the user's remotes.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::git) enum RemoteAccess {
    /// All of it, and the hooks that the settings name. Only the user's own hooks get this.
    With,
    /// A build may read their addresses, which have lost any password.
    ByNameOnly,
    Without,
}

/// The repository whose settings another one gets.
pub(in crate::git) struct SettingsSource<'a> {
    pub(in crate::git) git: &'a Git,
    pub(in crate::git) top: &'a Path,
    pub(in crate::git) folders: &'a GitFolders,
    pub(in crate::git) is_sha256: bool,
}

impl SettingsSource<'_> {
    /// Writes the settings, followed by the lines in `more`, and the rules in `info/` to `git_dir`.
    pub(in crate::git) fn write_settings(
        &self,
        git_dir: &Path,
        remotes: RemoteAccess,
        more: &str,
    ) -> Result<()> {
        let config = self.config(remotes)? + more;
        let GitFolders { own, common } = self.folders;
        let files = [
            ("config", config),
            ("info/attributes", read(common, "info/attributes")),
            ("info/exclude", self.exclude_rules(git_dir)),
            ("info/sparse-checkout", read(own, "info/sparse-checkout")),
        ];
        for (name, text) in files {
            if read(git_dir, name) != text {
                replace(git_dir, name, &text)
                    .with_context(|| format!("cannot write {}", git_dir.join(name).display()))?;
            }
        }
        Ok(())
    }

    fn config(&self, remotes: RemoteAccess) -> Result<String> {
        let listing = self.git.run(&["config", "--list", "-z", "--show-scope", "--show-origin"])?;
        let format = if self.is_sha256 {
            "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        } else {
            "repositoryFormatVersion = 0\n"
        };
        let settings = flattened(&String::from_utf8_lossy(&listing), self.top, remotes);
        Ok(format!("[core]\nbare = false\nlogAllRefUpdates = true\n{format}{settings}"))
    }

    /// The rules that `git_dir` has already, with the user's.
    fn exclude_rules(&self, git_dir: &Path) -> String {
        // A tool that the set-up runs may add rules of its own, and those only hide files.
        let ours = read(git_dir, "info/exclude");
        let theirs = read(&self.folders.common, "info/exclude");
        if ours.contains(&theirs) { ours } else { format!("{ours}\n{theirs}") }
    }
}

/// The text of a file in a git folder, which is empty if it cannot be read.
fn read(git_dir: &Path, name: &str) -> String {
    fs::read_to_string(git_dir.join(name)).unwrap_or_default()
}

/// Replaces a file in a git folder in one step.
fn replace(git_dir: &Path, name: &str, text: &str) -> Result<()> {
    fs::create_dir_all(git_dir.join("info"))?;
    let file = tempfile::NamedTempFile::new_in(git_dir)?;
    fs::write(&file, text)?;
    file.persist(git_dir.join(name))?;
    Ok(())
}

/// What `git config --list` gave in the checkout, as one file. An include that depends on the
/// branch stays an include, so that it follows the branch that a commit is for.
fn flattened(listing: &str, checkout: &Path, remotes: RemoteAccess) -> String {
    let fields: Vec<_> = listing.split('\0').collect();
    let mut text = String::new();
    let mut branch_includes = Vec::new();
    for &[scope, origin, entry] in fields.as_chunks().0 {
        let Some(file) = origin.strip_prefix("file:") else { continue };
        let file = checkout.join(file);
        if branch_includes.contains(&file) {
            continue;
        }

        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        if key.starts_with(ON_A_BRANCH) {
            let included = included_path(value, &file);
            text += &setting(key, &included.to_string_lossy());
            branch_includes.push(included);
        } else {
            text += &for_the_copy(scope, key, value, remotes);
        }
    }
    text
}

/// The file that an include with this `value` names, when it stands in the file `origin`.
fn included_path(value: &str, origin: &Path) -> PathBuf {
    if let Some(rest) = value.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    origin.with_file_name(value)
}

/// The lines that a copy gets for one of the user's settings. There may be none.
fn for_the_copy(scope: &str, key: &str, value: &str, remotes: RemoteAccess) -> String {
    if key == "core.hookspath" && ["global", "system"].contains(&scope) {
        // Or else a set-up would install its hooks in the user's folder.
        return setting(key, ".git/hooks");
    }
    if key.starts_with("hook.") && remotes != RemoteAccess::With {
        // The user's hooks are for their commit, and not for those that an agent or a check makes.
        return match key.strip_suffix(".command") {
            Some(hook) => setting(&format!("{hook}.enabled"), "false"),
            None => String::new(),
        };
    }
    if key.starts_with("remote.") && remotes == RemoteAccess::ByNameOnly {
        return match key.strip_suffix(".url") {
            Some(remote) => {
                setting(key, &without_credentials(value))
                    + &setting(&format!("{remote}.pushurl"), NOWHERE)
            }
            None if key.ends_with(".fetch") => setting(key, value),
            None => String::new(),
        };
    }

    let is_among = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
    let is_left_out = is_among(&LEFT_OUT) || (remotes != RemoteAccess::With && is_among(&REMOTES));
    if is_left_out { String::new() } else { setting(key, value) }
}

/// One setting as a settings file has it, under a heading of its own.
fn setting(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let heading = match section.split_once('.') {
        Some((section, part)) => format!("{section} \"{}\"", escaped(part)),
        None => section.to_owned(),
    };
    format!("[{heading}]\n{name} = \"{}\"\n", escaped(value))
}
