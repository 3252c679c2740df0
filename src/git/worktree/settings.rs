//! The worktree's git settings: those that hold in the user's checkout, and none that an agent wrote.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Worktree;
use crate::files::{self, Copying};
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

/// Only the user's own hooks can reach their remotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remotes {
    With,
    /// A build may read their addresses, which have lost any password.
    ByNameOnly,
    Without,
}

impl Worktree {
    /// Readies the repository for a git command of ours.
    pub(crate) fn restore_settings(&self) -> Result<()> {
        self.unlink()?;
        self.write_settings(&self.git_dir(), Remotes::Without)
    }

    pub(super) fn write_settings(&self, git_dir: &Path, remotes: Remotes) -> Result<()> {
        let original = Original {
            git: &self.in_checkout,
            top: &self.checkout,
            folders: self.users_folders()?,
            is_sha256: self.start.commit.len() == 64,
        };
        original.write_settings(git_dir, remotes, "")
    }

    /// A hook may look for its parts in git's folder, where it must find the user's.
    pub(super) fn restore_hooks(&self) -> Result<()> {
        let (theirs, ours) = (self.common_dir()?.join("hooks"), self.git_dir().join("hooks"));
        files::remove_all(&ours)?;
        Ok(files::copy(&theirs, &ours, &files::list(&theirs, |_| true), Copying::Fresh)?)
    }
}

/// The repository whose settings another one gets.
pub(in crate::git) struct Original<'a> {
    pub(in crate::git) git: &'a Git,
    pub(in crate::git) top: &'a Path,
    /// Git's folder for the checkout, and the one that all checkouts share.
    pub(in crate::git) folders: &'a [PathBuf; 2],
    pub(in crate::git) is_sha256: bool,
}

impl Original<'_> {
    /// Writes them to `git_dir`, followed by the lines in `more`.
    pub(in crate::git) fn write_settings_for_a_copy(
        &self,
        git_dir: &Path,
        more: &str,
    ) -> Result<()> {
        self.write_settings(git_dir, Remotes::ByNameOnly, more)
    }

    fn write_settings(&self, git_dir: &Path, remotes: Remotes, more: &str) -> Result<()> {
        let list = ["config", "--list", "-z", "--show-scope", "--show-origin"];
        let listing = String::from_utf8_lossy(&self.git.run(&list)?).into_owned();
        let is_sha256 = self.is_sha256;
        let mut text = String::from("[core]\nbare = false\nlogAllRefUpdates = true\n");
        let _infallible = writeln!(text, "repositoryFormatVersion = {}", u8::from(is_sha256));
        text += if is_sha256 { "[extensions]\nobjectFormat = sha256\n" } else { "" };
        text += &flattened(&listing, self.top, remotes);
        text += more;

        let [own, common] = self.folders;
        let read = |folder: &Path, name| fs::read_to_string(folder.join(name)).unwrap_or_default();
        // A tool that the set-up runs may add rules of its own, and those only hide files.
        let (ours, theirs) = (read(git_dir, "info/exclude"), read(common, "info/exclude"));
        let exclude = if ours.contains(&theirs) { ours } else { format!("{ours}\n{theirs}") };
        let wanted = [
            ("config", text),
            ("info/attributes", read(common, "info/attributes")),
            ("info/exclude", exclude),
            ("info/sparse-checkout", read(own, "info/sparse-checkout")),
        ];
        for (name, text) in wanted.into_iter().filter(|(name, text)| read(git_dir, name) != *text) {
            let write = || {
                fs::create_dir_all(git_dir.join("info"))?;
                let file = tempfile::NamedTempFile::new_in(git_dir)?;
                fs::write(&file, text)?;
                anyhow::Ok(file.persist(git_dir.join(name)).map(drop)?)
            };
            write().with_context(|| format!("cannot write {}", git_dir.join(name).display()))?;
        }
        Ok(())
    }
}

/// What `git config --list` gave in the checkout, as one file. An include that depends on the branch
/// stays an include, so that it follows the branch that a commit is for.
fn flattened(listing: &str, checkout: &Path, remotes: Remotes) -> String {
    let fields: Vec<_> = listing.split('\0').collect();
    let (mut text, mut by_branch) = (String::new(), Vec::<PathBuf>::new());
    for entry in fields.chunks_exact(3) {
        let (scope, origin) =
            (entry[0], entry[1].strip_prefix("file:").map(|it| checkout.join(it)));
        let Some(origin) = origin.filter(|it| !by_branch.contains(it)) else { continue };
        let (key, value) = entry[2].split_once('\n').unwrap_or((entry[2], "true"));
        let is_among = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
        if key.starts_with(ON_A_BRANCH) {
            let in_home = value.strip_prefix("~/").zip(std::env::home_dir());
            let path =
                in_home.map_or_else(|| origin.with_file_name(value), |(it, home)| home.join(it));
            text += &setting(key, &path.to_string_lossy());
            by_branch.push(path);
        } else if key == "core.hookspath" && ["global", "system"].contains(&scope) {
            // Or else a set-up would install its hooks in the user's folder.
            text += &setting(key, ".git/hooks");
        } else if key.starts_with("hook.") && remotes != Remotes::With {
            // The user's hooks are for their commit, and not for those that an agent or a check makes.
            if let Some(hook) = key.strip_suffix(".command") {
                text += &setting(&format!("{hook}.enabled"), "false");
            }
        } else if remotes == Remotes::ByNameOnly && key.starts_with("remote.") {
            if let Some(remote) = key.strip_suffix(".url") {
                text += &setting(key, &without_credentials(value));
                text += &setting(&format!("{remote}.pushurl"), NOWHERE);
            } else if key.ends_with(".fetch") {
                text += &setting(key, value);
            }
        } else if !is_among(&LEFT_OUT) && (remotes == Remotes::With || !is_among(&REMOTES)) {
            text += &setting(key, value);
        }
    }
    text
}

fn setting(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let heading = match section.split_once('.') {
        Some((section, part)) => format!("{section} \"{}\"", escaped(part)),
        None => section.to_owned(),
    };
    format!("[{heading}]\n{name} = \"{}\"\n", escaped(value))
}
