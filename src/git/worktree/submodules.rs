//! Submodules come from the checkout's own copies, which needs no network and changes no setting.
//! One that the checkout has not fetched stays empty, as it is there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::user_repository::UserRepository;
use crate::git::Git;
use crate::git::repo_path::{RepoPath, fields};

/// The submodules of a worktree.
pub(super) struct Submodules<'a> {
    pub(super) top: &'a Path,
    pub(super) git: &'a Git,
    pub(super) user: &'a UserRepository,
}

impl Submodules<'_> {
    /// Checks each one out at the commit that the worktree's index has for it.
    pub(super) fn fill(&self) -> Result<()> {
        self.fill_below(Path::new(""))
    }

    fn fill_below(&self, parent: &Path) -> Result<()> {
        for (path, commit) in listed_in_the_index(&self.git.elsewhere(&self.top.join(parent)))? {
            let path = parent.join(path);
            let source = self.user.top.join(&path);
            let folder = self.top.join(&path);
            if !source.join(".git").exists() {
                continue;
            }
            ensure!(
                self.checkout_has(&path, &commit),
                "your submodule {} lacks the commit {commit}; run `git submodule update \
                 --recursive` in {}, and resume",
                path.display(),
                self.user.top.display()
            );
            if !folder.join(".git").exists() {
                let clone = ["clone", "--quiet", "--shared", "--no-checkout"].map(OsStr::new);
                self.git.run(&[&clone[..], &[source.as_os_str(), folder.as_os_str()]].concat())?;
            }
            self.git.elsewhere(&folder).run(&["checkout", "--quiet", "--detach", &commit])?;
            self.fill_below(&path)?;
        }
        Ok(())
    }

    /// Fails if there is work inside a submodule, which is in no commit of ours and would go with
    /// the worktree. The worktree's index must hold the tree that is to land.
    pub(super) fn require_no_work_inside(&self) -> Result<()> {
        for (path, commit) in listed_in_the_index(self.git)? {
            let folder = self.top.join(&path);
            let name = path.display();
            if self.git.resolve(&format!("HEAD:{name}"))?.is_none() && !self.declares(&path) {
                // While the index has it, git looks at no file inside, even with `.git` gone.
                let forget = ["update-index", "--force-remove", "--"].map(Path::new);
                self.git.run(&[&forget[..], &[&path]].concat())?;
                bail!(
                    "{name} is a git repository of its own, so its files cannot land; remove {} \
                     or ignore the folder, and resume",
                    folder.join(".git").display()
                );
            }

            if !folder.join(".git").exists() {
                let has_files = fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some());
                ensure!(
                    !has_files,
                    "the checks ran with files in the unfetched submodule {name}, which cannot \
                     land; move them out of {}, and resume",
                    folder.display()
                );
                continue;
            }

            let status = ["status", "--porcelain", "--untracked-files=no"];
            ensure!(
                self.git.elsewhere(&folder).run(&status)?.is_empty(),
                "the checks ran with edits inside the submodule {name}, which cannot land; take \
                 them back in {}, and resume",
                folder.display()
            );
            ensure!(
                self.checkout_has(&path, &commit),
                "the change points {name} at the commit {commit}, which only the worktree has; \
                 fetch it from {} into your own {name}, and resume",
                folder.display()
            );
        }
        Ok(())
    }

    /// Whether the worktree's `.gitmodules` has this path.
    fn declares(&self, submodule: &Path) -> bool {
        let query =
            ["config", "--file", ".gitmodules", "--fixed-value", "--get-regexp", r"\.path$"];
        self.git.run(&[&query.map(OsStr::new)[..], &[submodule.as_os_str()]].concat()).is_ok()
    }

    /// Whether the user's own copy of `submodule` has `commit`.
    fn checkout_has(&self, submodule: &Path, commit: &str) -> bool {
        let theirs = self.user.git.elsewhere(&self.user.top.join(submodule));
        theirs.has_commit(commit).unwrap_or(false)
    }
}

/// Each submodule in the index, with its commit.
fn listed_in_the_index(git: &Git) -> Result<Vec<(PathBuf, String)>> {
    let index = git.run(&["ls-files", "-z", "--stage"])?;
    let links = fields(&index).filter_map(|line| {
        let line = line.strip_prefix(b"160000 ")?;
        let commit = line.split(|&byte| byte == b' ').next()?;
        let name = RepoPath::new(line.splitn(2, |&byte| byte == b'\t').nth(1)?);
        Some((name.path().to_owned(), String::from_utf8_lossy(commit).into_owned()))
    });
    Ok(links.collect())
}
