//! Moving a branch that is checked out. Git can fail or be killed with only some files written, so
//! those that it will replace are copied first. Putting them back needs no space and no filter.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::commit::listed;
use super::land::OR_THE_BRANCH;
use super::stale_locks::claim;
use super::{Lock, Worktree};
use crate::git::Git;
use crate::git::disk::{self, Stamper};
use crate::git::manifest::Mode;
use crate::git::repo_path::{RepoPath, fields, joined};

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

impl Worktree {
    /// Moves `branch` and the files in `top` from `old` to `new`, or leaves both as they were.
    pub(super) fn move_checkout(
        &self,
        (top, branch): (&Path, &str),
        [old, new]: [&str; 2],
        lock: &Lock,
    ) -> Result<()> {
        let git = self.in_checkout.elsewhere(top);
        let (state, common) = (git.path(&["--git-dir"])?, self.common_dir()?);
        let names = git.run(&["diff-tree", "-r", "-z", "--name-only", old, new])?;
        let attempt = Move {
            top: top.to_owned(),
            copies: state.join("dev-agent-landing"),
            old: old.to_owned(),
            new: new.to_owned(),
            names: fields(&names).map(RepoPath::new).collect(),
        };
        let own = ["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE"].map(|name| state.join(name));
        claim(lock, top, own.into_iter().chain([common.join("refs/heads").join(branch)]));
        // The commit is the user's own, so a rule that others' be signed is not about it.
        let keeping_everything =
            ["--no-autostash", "--no-overwrite-ignore", "--no-squash", "--no-verify-signatures"];
        let merge = [&["merge", "--quiet", "--ff-only"][..], &keeping_everything, &[new]].concat();
        let moved = attempt.begin(lock).and_then(|()| Ok(git.run(&merge)?));
        if moved.is_err() {
            self.clear_claimed(lock);
        }
        let kept = self.take_back_a_half_move(lock);
        let _ = kept.is_ok().then(|| fs::remove_dir_all(&attempt.copies));
        let (Err(error), top) = (moved, top.display()) else { return Ok(()) };
        let but = match kept? {
            kept if kept.is_empty() => String::new(),
            kept => {
                format!(" The exception is {}, which somebody changed meanwhile.", listed(&kept))
            }
        };
        Err(match IN_THE_WAY.iter().any(|words| error.to_string().contains(words)) {
            true => anyhow!(
                "something in {top} is in the way, so {branch} did not move and no file there was \
                 touched. Commit it or move it aside and resume, or {OR_THE_BRANCH}.\n{error}"
            ),
            false => anyhow!(
                "the files in {top} could not be updated, so {branch} did not move and they are as \
                 they were.{but} Fix the cause and resume.\n{error}"
            ),
        })
    }

    /// Undoes a fast-forward that did not finish. It names the files that it leaves, since they hold
    /// something that git did not write.
    pub(super) fn take_back_a_half_move(&self, lock: &Lock) -> Result<Vec<String>> {
        let Ok(note) = fs::read(lock.note(NOTE)) else { return Ok(Vec::new()) };
        let mut kept = Vec::new();
        // Git had not been started if the note is cut short.
        if let Ok(attempt) = serde_json::from_slice::<Move>(&note) {
            let git = self.in_checkout.elsewhere(&attempt.top);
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
        fs::remove_file(lock.note(NOTE))?;
        Ok(kept)
    }
}

impl Move {
    fn begin(&self, lock: &Lock) -> Result<()> {
        let _ = fs::remove_dir_all(&self.copies);
        fs::create_dir(&self.copies)?;
        for name in &self.names {
            if let Some((mode, bytes)) = file_at(&self.top, name)? {
                disk::write(&self.copies, name, mode, &bytes)?;
            }
        }
        Ok(fs::write(lock.note(NOTE), serde_json::to_vec(self)?)?)
    }

    /// It can be cut short and done again.
    fn take_back(&self, git: &Git) -> Result<Vec<String>> {
        let (mut kept, mut lacking) = (Vec::new(), Vec::new());
        for name in &self.names {
            let (before, now) = (file_at(&self.copies, name)?, file_at(&self.top, name)?);
            match now {
                _ if now == before => continue,
                Some((_, bytes)) if !self.wrote(git, name, &bytes) => {
                    kept.push(name.seen_from(Path::new("")));
                    continue;
                }
                Some(_) => fs::remove_file(self.top.join(name.path()))?,
                None => {}
            }
            lacking.push(name);
        }
        // The folders that git made go, and what they took up makes room for the rest.
        for name in &lacking {
            let folders = name.folders().map(|folder| Path::new(OsStr::from_bytes(folder)));
            let mut made = folders.take_while(|folder| !self.copies.join(folder).is_dir());
            let _stops_unless_empty = made.try_for_each(|it| fs::remove_dir(self.top.join(it)));
        }
        for name in lacking {
            if let Some((mode, bytes)) = file_at(&self.copies, name)? {
                let (copy, path) = (self.copies.join(name.path()), self.top.join(name.path()));
                fs::hard_link(copy, path)
                    .or_else(|_| disk::write(&self.top, name, mode, &bytes))?;
            }
        }
        // Git writes the index before it moves the branch.
        let behind = git.run(&["diff-index", "--cached", "-z", "--name-only", &self.new, "--"])?;
        let behind: BTreeSet<_> = fields(&behind).collect();
        if self.names.iter().all(|name| !behind.contains(name.bytes())) && !self.names.is_empty() {
            let reset = [
                "--literal-pathspecs",
                "reset",
                "-q",
                "--pathspec-file-nul",
                "--pathspec-from-file=-",
            ];
            git.feed(&reset, joined(&self.names))?;
        }
        Ok(kept)
    }

    /// Whether `bytes` are the new version of a file, or the start of it.
    fn wrote(&self, git: &Git, name: &RepoPath, bytes: &[u8]) -> bool {
        let object = [self.new.as_bytes(), b":", name.bytes()].concat();
        ["blob", "--filters"].iter().any(|form| {
            let args = [b"cat-file", form.as_bytes(), &object].map(OsStr::from_bytes);
            git.read(&args, bytes.len()).is_ok_and(|start| start.bytes == bytes)
        })
    }
}

fn file_at(top: &Path, name: &RepoPath) -> Result<Option<(Mode, Vec<u8>)>> {
    let stamp = Stamper::new(top).stamp(name)?.filter(|it| it.mode.is_file() || it.mode.is_link());
    stamp.map(|stamp| Ok((stamp.mode, disk::read(&top.join(name.path()), &stamp)?))).transpose()
}
