//! What a backlog needs of git: whether a run's commit is still there, and filing its ticket.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Worktree;
use super::commit::signs;
use crate::files::link_from_below;
use crate::job::Job;

/// A file in a commit.
struct CommittedFile {
    mode: String,
    id: String,
}

impl Worktree {
    /// Whether `head` or the run's branch has a commit with this line, and has not reverted it. The
    /// line outlives a rebase.
    pub(crate) fn keeps_the_commit_saying(
        &self,
        line: &str,
        since: Timestamp,
        head: &str,
    ) -> Result<bool> {
        let since = format!("--since=@{}", since.as_second());
        let tip = self.branch_tip()?.unwrap_or_else(|| head.into());
        let saying = |line: &str| {
            let grep = format!("--grep={line}");
            self.in_checkout.line(&[
                "rev-list",
                "-1",
                "--fixed-strings",
                &grep,
                &since,
                head,
                &tip,
                "--",
            ])
        };
        let (mut commit, mut is_kept) = (saying(line)?, false);
        // A revert can itself be reverted.
        while !commit.is_empty() {
            (commit, is_kept) = (saying(&format!("This reverts commit {commit}"))?, !is_kept);
        }
        Ok(is_kept)
    }

    pub(crate) fn has_file(&self, commit: &str, path: &Path) -> Result<bool> {
        Ok(self.entry(commit, path)?.is_some())
    }

    /// Whether `commit` holds the file at `path` as it stands.
    pub(crate) fn holds(&self, commit: &str, path: &Path) -> Result<bool> {
        let Some(entry) = self.entry(commit, path)? else { return Ok(false) };
        let hash = [OsStr::new("hash-object"), OsStr::new("--"), path.as_os_str()];
        Ok(path.is_symlink() || self.in_checkout.line(&hash)? == entry.id)
    }

    /// Adds a commit to `branch` that only moves a file one folder down, unless the branch lacks that file. It is
    /// made apart and then fast-forwarded to, so a kill leaves nothing half staged.
    pub(crate) fn commit_a_move(
        &self,
        branch: &str,
        [from, to]: [&Path; 2],

        job: &Job,
    ) -> Result<()> {
        let lock = self.landing_lock(job)?;
        let this = self.holding(&lock);
        let tip = this.in_checkout.resolve(&format!("refs/heads/{branch}"))?;
        let tip = tip.with_context(|| format!("the branch {branch} is gone"))?;
        let Some(CommittedFile { mode, id }) = this.entry(&tip, from)? else { return Ok(()) };

        let id = match &*mode {
            "120000" => {
                let target = this.in_checkout.run(&["cat-file", "blob", &id])?;
                let target = link_from_below(Path::new(OsStr::from_bytes(&target)));
                let write = ["hash-object", "-w", "--stdin"];
                let id = this.in_checkout.feed(&write, target.as_os_str().as_bytes().to_vec())?;
                String::from_utf8_lossy(&id).trim_end().to_owned()
            }
            _ => id,
        };
        let folder = tempfile::tempdir()?;
        let git =
            this.in_checkout.clone().with_variable("GIT_INDEX_FILE", folder.path().join("index"));
        let git = git.with_settings(&["core.sparseCheckout=false"]);
        let mut edits = Vec::new();
        for (mode, path) in [("0", from), (&mode, to)] {
            let path = path.strip_prefix(&self.checkout)?.as_os_str().as_bytes();
            edits.extend([format!("{mode} {id}\t").as_bytes(), path, b"\0"].concat());
        }
        git.run(&["read-tree", &tip])?;
        git.feed(&["update-index", "-z", "--index-info"], edits)?;
        let tree = git.line(&["write-tree"])?;
        let signing = if signs(&this.in_checkout) { "--gpg-sign" } else { "--no-gpg-sign" };
        let commit = git.line(&[
            "commit-tree",
            signing,
            "-p",
            &tip,
            "-m",
            &move_subject([from, to]),
            &tree,
        ])?;
        self.writing(&lock, |this| {
            this.take_back_a_half_move(&lock)?;
            this.fast_forward(branch, [&tip, &commit], &lock)
        })
    }

    fn entry(&self, commit: &str, path: &Path) -> Result<Option<CommittedFile>> {
        let Ok(inside) = path.strip_prefix(&self.checkout) else { return Ok(None) };
        let list = ["--literal-pathspecs", "ls-tree", commit, "--"].map(OsStr::new);
        let line = self.in_checkout.line(&[&list[..], &[inside.as_os_str()]].concat())?;
        Ok(match line.split_whitespace().collect::<Vec<_>>()[..] {
            [mode, "blob", id, ..] => Some(CommittedFile { mode: mode.into(), id: id.into() }),
            _ => None,
        })
    }
}

pub(super) fn move_subject([from, to]: [&Path; 2]) -> String {
    let folder = to.parent().and_then(Path::file_name).unwrap_or_default();
    format!("Move {} to {}/", from.file_name().unwrap_or_default().display(), folder.display())
}
