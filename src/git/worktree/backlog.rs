//! What a backlog needs of git: whether a run's commit is still there, whether a ticket and its
//! tests are committed, and the commit that files a ticket.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::commit::signs;
use crate::files::link_from_below;
use crate::git::Git;
use crate::git::command::trimmed;
use crate::git::repo_path::fields;
use crate::protocol::StartPoint;

/// The mode that git gives a symbolic link.
const LINK: &str = "120000";

/// A file in a commit.
struct CommittedFile {
    mode: String,
    id: String,
}

/// Looks tickets and their commits up in the user's repository. It moves no branch.
pub(crate) struct Tickets<'a> {
    /// Runs in the user's checkout.
    pub(super) git: &'a Git,
    pub(super) checkout: &'a Path,
    /// The run's own branch.
    pub(super) branch: &'a str,
}

impl Tickets<'_> {
    /// Whether `head` or the run's branch has a commit with this line, and has not reverted it. The
    /// line outlives a rebase.
    pub(crate) fn has_unreverted_commit_with(
        &self,
        line: &str,
        since: Timestamp,
        head: &str,
    ) -> Result<bool> {
        let since = format!("--since=@{}", since.as_second());
        let tip = self.git.tip_of(self.branch)?.unwrap_or_else(|| head.into());
        let newest_saying = |line: &str| {
            let grep = format!("--grep={line}");
            self.git.line(&["rev-list", "-1", "--fixed-strings", &grep, &since, head, &tip, "--"])
        };

        let mut commit = newest_saying(line)?;
        let mut is_kept = false;
        // A revert can itself be reverted.
        while !commit.is_empty() {
            is_kept = !is_kept;
            commit = newest_saying(&format!("This reverts commit {commit}"))?;
        }
        Ok(is_kept)
    }

    /// Whether `commit` has any file at `path`.
    pub(crate) fn has_file(&self, commit: &str, path: &Path) -> Result<bool> {
        Ok(self.committed_file(commit, path)?.is_some())
    }

    /// Whether `commit` holds the file at `path` as it stands.
    pub(crate) fn holds(&self, commit: &str, path: &Path) -> Result<bool> {
        let Some(file) = self.committed_file(commit, path)? else { return Ok(false) };
        let hash = [OsStr::new("hash-object"), OsStr::new("--"), path.as_os_str()];
        Ok(path.is_symlink() || self.git.line(&hash)? == file.id)
    }

    /// Fails unless the commit at `start` has the ticket's `test` as it is in the checkout.
    pub(super) fn require_committed(&self, test: &str, start: &StartPoint) -> Result<()> {
        let git = self.git.clone().with_variable("GIT_LITERAL_PATHSPECS", "1");
        let path = start.prefix.join(test).display().to_string();
        let is_listed_by = |command: &[&str]| -> Result<bool> {
            let listing = git
                .run(&[command, &["-z", "--", &path]].concat())
                .with_context(|| format!("cannot look up the ticket's test {test}"))?;
            Ok(fields(&listing).next().is_some())
        };
        ensure!(
            is_listed_by(&["ls-tree", &start.commit])?,
            "the ticket's test {test} is not committed, so the run's worktree would lack it; \
             commit it, and start again"
        );
        ensure!(
            !is_listed_by(&["status", "--porcelain", "--untracked-files=all"])?,
            "the ticket's test {test} has uncommitted edits, which the run would leave out; \
             commit them, and start again"
        );
        Ok(())
    }

    /// Makes a commit on `parent` that only moves a file one folder down, unless `parent` lacks
    /// that file. No branch has the commit yet.
    pub(super) fn commit_that_moves(
        &self,
        parent: &str,
        from: &Path,
        to: &Path,
    ) -> Result<Option<String>> {
        let Some(CommittedFile { mode, mut id }) = self.committed_file(parent, from)? else {
            return Ok(None);
        };
        if mode == LINK {
            id = self.link_one_folder_down(&id)?;
        }

        let folder = tempfile::tempdir()?;
        let git = self.git.with_own_index(&folder.path().join("index"));
        // The mode 0 removes an entry.
        let edits = [self.index_entry("0", &id, from)?, self.index_entry(&mode, &id, to)?].concat();
        git.run(&["read-tree", parent])?;
        git.feed(&["update-index", "-z", "--index-info"], edits)?;
        let tree = git.line(&["write-tree"])?;

        let signing = if signs(self.git) { "--gpg-sign" } else { "--no-gpg-sign" };
        let subject = move_subject(from, to);
        Ok(Some(git.line(&["commit-tree", signing, "-p", parent, "-m", &subject, &tree])?))
    }

    /// The newest commit of `branch`, if it is the one that makes this move on top of `parent`.
    pub(super) fn move_after(
        &self,
        parent: &str,
        branch: &str,
        from: &Path,
        to: &Path,
    ) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let newest = self.git.line(&[
            "log",
            "-1",
            "--no-show-signature",
            "--format=%P %s %H",
            &name,
            "--",
        ])?;
        let expected = format!("{parent} {} ", move_subject(from, to));
        Ok(newest.strip_prefix(&expected).map(str::to_owned))
    }

    /// Stores a link that leads from one folder further down to where the link `id` leads.
    fn link_one_folder_down(&self, id: &str) -> Result<String> {
        let target = self.git.run(&["cat-file", "blob", id])?;
        let target = link_from_below(Path::new(OsStr::from_bytes(&target)));
        let output = self
            .git
            .feed(&["hash-object", "-w", "--stdin"], target.as_os_str().as_bytes().to_vec())?;
        Ok(trimmed(&output))
    }

    /// One entry in the form that `git update-index -z --index-info` reads.
    fn index_entry(&self, mode: &str, id: &str, path: &Path) -> Result<Vec<u8>> {
        let name = path.strip_prefix(self.checkout)?.as_os_str().as_bytes();
        Ok([format!("{mode} {id}\t").as_bytes(), name, b"\0"].concat())
    }

    fn committed_file(&self, commit: &str, path: &Path) -> Result<Option<CommittedFile>> {
        let Ok(inside) = path.strip_prefix(self.checkout) else { return Ok(None) };
        let list = ["--literal-pathspecs", "ls-tree", commit, "--"].map(OsStr::new);
        let line = self.git.line(&[&list[..], &[inside.as_os_str()]].concat())?;
        Ok(match line.split_whitespace().collect::<Vec<_>>()[..] {
            [mode, "blob", id, ..] => Some(CommittedFile { mode: mode.into(), id: id.into() }),
            _ => None,
        })
    }
}

fn move_subject(from: &Path, to: &Path) -> String {
    let folder = to.parent().and_then(Path::file_name).unwrap_or_default();
    format!("Move {} to {}/", from.file_name().unwrap_or_default().display(), folder.display())
}
