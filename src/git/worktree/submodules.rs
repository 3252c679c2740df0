//! Submodules come from the checkout's own copies, which needs no network and changes no setting.
//! One that the checkout has not fetched stays empty, as it is there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Worktree;
use crate::git::Git;
use crate::git::repo_path::{RepoPath, fields};

impl Worktree {
    /// Checks each one out at the commit that the worktree's index has for it.
    pub(super) fn fill_submodules(&self) -> Result<()> {
        self.fill_below(Path::new(""))
    }

    fn fill_below(&self, parent: &Path) -> Result<()> {
        for (path, commit) in submodules(&self.git.elsewhere(&self.top.join(parent)))? {
            let path = parent.join(path);
            let (source, folder) = (self.checkout.join(&path), self.top.join(&path));
            if !source.join(".git").exists() {
                continue;
            }
            ensure!(
                self.checkout_has(&path, &commit),
                "your submodule {} lacks the commit {commit}; run `git submodule update \
                 --recursive` in {}, and resume",
                path.display(),
                self.checkout.display()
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

    /// Work inside a submodule is in no commit of ours, and would go with the worktree. The
    /// worktree's index holds the tree that is to land.
    pub(super) fn require_nothing_inside_submodules(&self) -> Result<()> {
        for (path, commit) in submodules(&self.git)? {
            let (folder, shown) = (self.top.join(&path), path.display());
            if self.git.resolve(&format!("HEAD:{shown}"))?.is_none() && !self.declares(&path) {
                // While the index has it, git looks at no file inside, even with `.git` gone.
                let forget = ["update-index", "--force-remove", "--"].map(Path::new);
                self.git.run(&[&forget[..], &[&path]].concat())?;
                bail!(
                    "{shown} is a git repository of its own, so its files cannot land; remove {} \
                     or ignore the folder, and resume",
                    folder.join(".git").display()
                );
            }
            if !folder.join(".git").exists() {
                ensure!(
                    !fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some()),
                    "the checks ran with files in the unfetched submodule {shown}, which cannot \
                     land; move them out of {}, and resume",
                    folder.display()
                );
                continue;
            }
            let status = ["status", "--porcelain", "--untracked-files=no"];
            ensure!(
                self.git.elsewhere(&folder).run(&status)?.is_empty(),
                "the checks ran with edits inside the submodule {shown}, which cannot land; take \
                 them back in {}, and resume",
                folder.display()
            );
            ensure!(
                self.checkout_has(&path, &commit),
                "the change points {shown} at the commit {commit}, which only the worktree has; \
                 fetch it from {} into your own {shown}, and resume",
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

    fn checkout_has(&self, submodule: &Path, commit: &str) -> bool {
        let theirs = self.in_checkout.elsewhere(&self.checkout.join(submodule));
        theirs.resolve(&format!("{commit}^{{commit}}")).is_ok_and(|found| found.is_some())
    }
}

/// Each submodule in the index, with its commit.
fn submodules(git: &Git) -> Result<Vec<(PathBuf, String)>> {
    let index = git.run(&["ls-files", "-z", "--stage"])?;
    let links = fields(&index).filter_map(|line| {
        let line = line.strip_prefix(b"160000 ")?;
        let commit = line.split(|&byte| byte == b' ').next()?;
        let name = RepoPath::new(line.splitn(2, |&byte| byte == b'\t').nth(1)?);
        Some((name.path().to_owned(), String::from_utf8_lossy(commit).into_owned()))
    });
    Ok(links.collect())
}
