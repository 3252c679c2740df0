//! Moving one of the user's branches, which may be checked out. Git can fail or be killed with only
//! some files written, so those that it will replace are copied first. Putting them back needs no
//! space and no filter.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Lock;
use super::commit::listed;
use super::land::OR_THE_BRANCH;
use super::stale_locks::Claims;
use super::user_repository::UserRepository;
use crate::git::disk::{self, Stamper};
use crate::git::manifest::Mode;
use crate::git::repo_path::{RepoPath, fields, joined};
use crate::git::{Git, Remotes};

const NOTE: &str = "moving";
/// How git refuses, before it touches anything.
const IN_THE_WAY: [&str; 4] =
    ["would be overwritten", "would be removed", "would lose", "not uptodate"];

/// A fast-forward that has begun, as its note has it.
#[derive(Serialize, Deserialize)]
struct Move {
    top: PathBuf,
    /// In git's folder, so that they are on the same disk.
    copies: PathBuf,
    old: String,
    new: String,
    names: Vec<RepoPath>,
}

/// Moves branches in the user's repository, for whoever holds the landing lock.
pub(super) struct BranchMover<'a> {
    pub(super) user: &'a UserRepository,
    pub(super) lock: &'a Lock,
    pub(super) claims: Claims<'a>,
}

impl BranchMover<'_> {
    /// Moves `branch` from `old` to `new`, and the files too where it is checked out.
    pub(super) fn fast_forward(&self, branch: &str, old: &str, new: &str) -> Result<()> {
        match self.where_checked_out(branch)? {
            Some(top) => self.move_checkout(&top, branch, old, new),
            None => self.move_ref(branch, old, new),
        }
    }

    /// Moves only the ref of `branch`, if it is still at `old`. An empty `old` makes the branch.
    pub(super) fn move_ref(&self, branch: &str, old: &str, new: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.claims.add(&self.user.top, [self.user.common_dir()?.join(&name)]);
        self.user.git.run(&["update-ref", "-m", "dev-agent: land", &name, new, old])?;
        Ok(())
    }

    /// Brings `branch` up to `tip`, which was pushed, unless it has commits that `tip` lacks.
    pub(super) fn follow(&self, branch: &str, tip: &str, remotes: &Remotes) -> Result<()> {
        let Some(old) = self.user.git.tip_of(branch)? else {
            self.user.git.run(&["update-ref", &format!("refs/heads/{branch}"), tip, ""])?;
            return Ok(());
        };
        if old != tip && remotes.holds(tip, &old) {
            self.take_back_a_half_move()?;
            self.fast_forward(branch, &old, tip)?;
        }
        Ok(())
    }

    /// Undoes a fast-forward that did not finish. It names the files that it leaves, since they
    /// hold something that git did not write.
    pub(super) fn take_back_a_half_move(&self) -> Result<Vec<String>> {
        let Ok(note) = fs::read(self.lock.note(NOTE)) else { return Ok(Vec::new()) };
        let mut kept = Vec::new();
        // Git had not been started if the note is cut short.
        if let Ok(attempt) = serde_json::from_slice::<Move>(&note) {
            let git = self.user.git.elsewhere(&attempt.top);
            if attempt.copies.exists() && git.resolve("HEAD")?.as_ref() == Some(&attempt.old) {
                kept = attempt.take_back(&git).with_context(|| {
                    format!(
                        "the files in {} are half updated; resume puts them back from {}",
                        attempt.top.display(),
                        attempt.copies.display()
                    )
                })?;
            }
            let _ = fs::remove_dir_all(attempt.copies);
        }
        fs::remove_file(self.lock.note(NOTE))?;
        Ok(kept)
    }

    fn where_checked_out(&self, branch: &str) -> Result<Option<PathBuf>> {
        for checkout in self.user.checkouts()?.into_iter().filter(|checkout| checkout.path.is_dir())
        {
            match checkout.branch {
                Some(name) if name == branch => return Ok(Some(checkout.path)),
                Some(_) => {}
                // A rebase detaches `HEAD`, and cannot finish if its branch moves meanwhile.
                None => ensure!(
                    !self.user.is_rebasing(&checkout.path, branch),
                    "{branch} is being rebased in {}; finish that and resume, or {OR_THE_BRANCH}",
                    checkout.path.display()
                ),
            }
        }
        Ok(None)
    }

    /// Moves `branch` and the files in `top` from `old` to `new`, or leaves both as they were.
    fn move_checkout(&self, top: &Path, branch: &str, old: &str, new: &str) -> Result<()> {
        let git = self.user.git.elsewhere(top);
        let git_dir = git.path(&["--git-dir"])?;
        let branch_file = self.user.common_dir()?.join("refs/heads").join(branch);
        let names = git.run(&["diff-tree", "-r", "-z", "--name-only", old, new])?;
        let attempt = Move {
            top: top.to_owned(),
            copies: git_dir.join("dev-agent-landing"),
            old: old.to_owned(),
            new: new.to_owned(),
            names: fields(&names).map(RepoPath::new).collect(),
        };

        let state_files =
            ["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE"].map(|name| git_dir.join(name));
        self.claims.add(top, state_files.into_iter().chain([branch_file]));
        let outcome = attempt.run(&git, self.lock);
        if outcome.is_err() {
            self.claims.clear_claimed_locks();
        }
        let kept = self.take_back_a_half_move();
        if kept.is_ok() {
            let _ = fs::remove_dir_all(&attempt.copies);
        }

        let Err(error) = outcome else { return Ok(()) };
        let kept = kept?;
        let top = top.display();
        if IN_THE_WAY.iter().any(|words| error.to_string().contains(words)) {
            bail!(
                "something in {top} is in the way, so {branch} did not move and no file there was \
                 touched. Commit it or move it aside and resume, or {OR_THE_BRANCH}.\n{error}"
            );
        }
        let exception = if kept.is_empty() {
            String::new()
        } else {
            format!(" The exception is {}, which somebody changed meanwhile.", listed(&kept))
        };
        bail!(
            "the files in {top} could not be updated, so {branch} did not move and they are as \
             they were.{exception} Fix the cause and resume.\n{error}"
        )
    }
}

impl Move {
    /// Copies the files that will be replaced, writes the note, and then has git make the move.
    fn run(&self, git: &Git, lock: &Lock) -> Result<()> {
        let _ = fs::remove_dir_all(&self.copies);
        fs::create_dir(&self.copies)?;
        for name in &self.names {
            if let Some((mode, bytes)) = file_at(&self.top, name)? {
                disk::write(&self.copies, name, mode, &bytes)?;
            }
        }
        fs::write(lock.note(NOTE), serde_json::to_vec(self)?)?;

        git.run(&[
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-squash",
            // The commit is the user's own, so a rule that others' be signed is not about it.
            "--no-verify-signatures",
            &self.new,
        ])?;
        Ok(())
    }

    /// Puts the files and the index back, and names the files that it leaves. It can be cut short
    /// and done again.
    fn take_back(&self, git: &Git) -> Result<Vec<String>> {
        let mut kept = Vec::new();
        let mut to_restore = Vec::new();
        for name in &self.names {
            let before = file_at(&self.copies, name)?;
            let now = file_at(&self.top, name)?;
            if now == before {
                continue;
            }
            if let Some((_, bytes)) = now {
                if !self.is_from_git(git, name, &bytes) {
                    kept.push(name.seen_from(Path::new("")));
                    continue;
                }
                fs::remove_file(self.top.join(name.path()))?;
            }
            to_restore.push(name);
        }

        // The folders that git made go, and what they took up makes room for the rest.
        for name in &to_restore {
            let new_folders =
                name.folder_paths().take_while(|folder| !self.copies.join(folder).is_dir());
            disk::remove_empty_folders(&self.top, new_folders);
        }
        for name in to_restore {
            if let Some((mode, bytes)) = file_at(&self.copies, name)?
                && fs::hard_link(self.copies.join(name.path()), self.top.join(name.path())).is_err()
            {
                disk::write(&self.top, name, mode, &bytes)?;
            }
        }

        self.take_back_the_index(git)?;
        Ok(kept)
    }

    fn take_back_the_index(&self, git: &Git) -> Result<()> {
        // Git writes the index before it moves the branch.
        let behind = git.run(&["diff-index", "--cached", "-z", "--name-only", &self.new, "--"])?;
        let behind: BTreeSet<_> = fields(&behind).collect();
        let was_written = self.names.iter().all(|name| !behind.contains(name.bytes()));
        if was_written && !self.names.is_empty() {
            let reset = [
                "--literal-pathspecs",
                "reset",
                "-q",
                "--pathspec-file-nul",
                "--pathspec-from-file=-",
            ];
            git.feed(&reset, joined(&self.names))?;
        }
        Ok(())
    }

    /// Whether `bytes` are the new version of a file, or the start of it.
    fn is_from_git(&self, git: &Git, name: &RepoPath, bytes: &[u8]) -> bool {
        let object = [self.new.as_bytes(), b":", name.bytes()].concat();
        ["blob", "--filters"].iter().any(|form| {
            let args = [b"cat-file", form.as_bytes(), &object].map(OsStr::from_bytes);
            git.read(&args, bytes.len()).is_ok_and(|start| start.bytes == bytes)
        })
    }
}

/// The mode and the bytes of the file or link `name` below `top`, if one is there.
fn file_at(top: &Path, name: &RepoPath) -> Result<Option<(Mode, Vec<u8>)>> {
    match Stamper::new(top).stamp(name)? {
        Some(stamp) if stamp.mode.is_file() || stamp.mode.is_link() => {
            Ok(Some((stamp.mode, disk::read(&top.join(name.path()), &stamp)?)))
        }
        _ => Ok(None),
    }
}
