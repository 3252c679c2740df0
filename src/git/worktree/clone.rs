//! The worktree's own repository. It has the user's history and no way back to it, so no git
//! command that is run there can touch their refs, stash, settings or hooks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::settings::{RemoteAccess, SettingsSource};
use super::submodules::Submodules;
use super::user_repository::UserRepository;
use crate::files::{self, Copying};
use crate::git::Git;
use crate::git::repo_path::{RepoPath, fields, joined, quoted};
use crate::protocol::{StartPoint, TreeId};

/// A file in the clone's git folder that holds the [`UserRepository::identity`] of its original.
pub(super) const IDENTITY: &str = "dev-agent-origin";

/// The worktree's repository, with the one that it is a clone of.
#[derive(Clone, Copy)]
pub(super) struct PrivateClone<'a> {
    pub(super) top: &'a Path,
    pub(super) git: &'a Git,
    /// The run's own branch.
    pub(super) branch: &'a str,
    pub(super) start: &'a StartPoint,
    pub(super) user: &'a UserRepository,
}

impl<'a> PrivateClone<'a> {
    /// The worktree's `.git`, which is a file if release 0.1.0 made it.
    pub(super) fn git_dir(&self) -> PathBuf {
        self.top.join(".git")
    }

    /// The folder that the run works in.
    pub(super) fn root(&self) -> PathBuf {
        self.top.iter().chain(&self.start.prefix).collect()
    }

    /// The full name of the run's own branch.
    pub(super) fn own_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub(super) fn submodules(&self) -> Submodules<'a> {
        Submodules { top: self.top, git: self.git, user: self.user }
    }

    /// The tree of one of the clone's commits.
    pub(super) fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(TreeId(self.git.line(&["rev-parse", &format!("{commit}^{{tree}}")])?))
    }

    /// Makes the repository, on the run's branch, with no file checked out.
    pub(super) fn create(&self) -> Result<()> {
        self.fill(&self.git_dir())?;
        if let Some(branch) = &self.start.branch {
            self.set_branch(branch, &self.start.commit)?;
        }
        self.set_branch(self.branch, &self.start.commit)
    }

    /// Makes `git_dir` a repository with the user's refs, objects and settings.
    pub(super) fn fill(&self, git_dir: &Path) -> Result<()> {
        // The refs are read first, so that the objects that follow include theirs.
        let refs = self.user.git.packed_refs()?;
        for folder in ["hooks", "info", "objects", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("packed-refs"), refs)?;
        fs::write(git_dir.join("HEAD"), format!("ref: {}\n", self.own_ref()))?;
        fs::write(git_dir.join(IDENTITY), self.user.identity())?;
        self.bring_objects_to(git_dir)?;
        self.settings_source()?.write_settings(git_dir, RemoteAccess::Without, "")
    }

    /// Writes the files of the commit that the run starts from.
    pub(super) fn check_out_the_start(&self) -> Result<()> {
        let Err(error) = self.git.run(&["read-tree", "--reset", "-u", "HEAD"]) else {
            return Ok(());
        };
        let advice = if error.to_string().contains("filter") {
            "a filter that this repository requires does not work (for Git LFS, install git-lfs); \
             fix it"
        } else {
            "fix what git says"
        };
        bail!("the run's worktree could not be made: {advice}, and resume.\n{error}")
    }

    /// Replaces the clone's settings with those that hold in the user's checkout.
    pub(super) fn write_settings(&self, remotes: RemoteAccess) -> Result<()> {
        self.settings_source()?.write_settings(&self.git_dir(), remotes, "")
    }

    fn settings_source(&self) -> Result<SettingsSource<'a>> {
        Ok(SettingsSource {
            git: &self.user.git,
            top: &self.user.top,
            folders: self.user.folders()?,
            is_sha256: self.start.commit.len() == 64,
        })
    }

    /// Gives the clone the objects that the user's repository has gained.
    pub(super) fn bring_objects(&self) -> Result<()> {
        self.bring_objects_to(&self.git_dir())
    }

    fn bring_objects_to(&self, git_dir: &Path) -> Result<()> {
        let common = self.user.common_dir()?;
        let theirs = common.join("objects");
        let ours = git_dir.join("objects");
        // A pack that appears during the first pass holds what that pass saw go.
        for _ in 0..2 {
            let mut missing = files::list(&theirs, holds_objects);
            missing.retain(|path| !ours.join(path).exists());
            // Links are as good as copies here, and outlive the user's `git gc`.
            files::copy(&theirs, &ours, &missing, Copying::Linked)?;
        }

        if let Ok(alternates) = fs::read_to_string(theirs.join("info/alternates")) {
            let lines: Vec<_> = alternates
                .lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(|line| quoted(&theirs.join(line)))
                .collect();
            fs::create_dir_all(ours.join("info"))?;
            fs::write(ours.join("info/alternates"), lines.join("\n") + "\n")?;
        }
        if common.join("shallow").exists() {
            fs::copy(common.join("shallow"), git_dir.join("shallow"))?;
        }
        Ok(self.user.folders()?.copy_what_tools_keep(git_dir)?)
    }

    /// Points one of the clone's branches at `commit`. No file is touched.
    pub(super) fn set_branch(&self, branch: &str, commit: &str) -> Result<()> {
        self.git.run(&["update-ref", &format!("refs/heads/{branch}"), commit])?;
        Ok(())
    }

    /// Points the run's own branch at `commit`. No file is touched.
    pub(super) fn set_own_branch(&self, commit: &str) -> Result<()> {
        self.set_branch(self.branch, commit)
    }

    /// Brings the branch that the run started from up to where the user has it.
    pub(super) fn catch_up(&self) -> Result<()> {
        self.return_to_own_branch()?;
        let Some(branch) = &self.start.branch else { return Ok(()) };
        let Some(tip) = self.user.git.tip_of(branch)? else { return Ok(()) };
        if tip != self.start.commit {
            self.bring_objects()?;
        }
        self.set_branch(branch, &tip)
    }

    /// Puts the run's branch in the place of whatever an agent checked out. No file is touched.
    pub(super) fn return_to_own_branch(&self) -> Result<()> {
        let head = fs::read_to_string(self.git_dir().join("HEAD")).unwrap_or_default();
        if head.trim_end().strip_prefix("ref: ") == Some(&self.own_ref()) {
            return Ok(());
        }
        let commit = self.git.resolve("HEAD")?.unwrap_or_else(|| self.start.commit.clone());
        self.set_own_branch(&commit)?;
        self.git.run(&["symbolic-ref", "HEAD", &self.own_ref()])?;
        Ok(())
    }

    /// Puts the run's branch at `base` and `tree` in the index, whatever an agent did with git. No
    /// file is touched.
    pub(super) fn stage(&self, base: &str, tree: &TreeId) -> Result<()> {
        self.git.run(&["symbolic-ref", "HEAD", &self.own_ref()])?;
        self.git.run(&["reset", "--quiet", "--mixed", base, "--"])?;
        self.git.run(&["read-tree", "--reset", &tree.to_string()])?;
        self.git.run(&["update-index", "-q", "--refresh"])?;
        Ok(())
    }

    /// Gives the user's repository `commit`, which was made on `base`.
    pub(super) fn hand_over(&self, commit: &str, base: &str) -> Result<()> {
        let mut revisions = format!("{commit}\n");
        if self.user.git.has_commit(base)? {
            revisions += &format!("^{base}\n");
        }
        self.git.send_objects(revisions, &self.user.git)?;

        // A filter such as that of Git LFS stores a file as it cleans it, so theirs must see it
        // too.
        let filtered = self.filtered_files(base, commit)?;
        let lines: String = filtered.iter().map(|name| quoted(name.path()) + "\n").collect();
        if !lines.is_empty() {
            self.user
                .git
                .elsewhere(self.top)
                .with_variable("GIT_DIR", &self.user.folders()?.own)
                .with_variable("GIT_WORK_TREE", self.top)
                .feed(&["hash-object", "--stdin-paths"], lines.into_bytes())?;
        }
        Ok(())
    }

    /// The regular files that changed from `base` to `commit`, and that have a filter.
    fn filtered_files(&self, base: &str, commit: &str) -> Result<Vec<RepoPath>> {
        let names = self.git.run(&["diff-tree", "-r", "-z", "--name-only", base, commit])?;
        let names: Vec<_> = fields(&names).map(RepoPath::new).collect();
        let output = self.git.feed(&["check-attr", "-z", "--stdin", "filter"], joined(&names))?;

        // An attribute's value can be empty, so no field is skipped.
        let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
        let mut filtered = Vec::new();
        for &[name, _attribute, value] in fields.as_chunks().0 {
            let name = RepoPath::new(name);
            if value != b"unspecified"
                && self.top.join(name.path()).symlink_metadata().is_ok_and(|file| file.is_file())
            {
                filtered.push(name);
            }
        }
        Ok(filtered)
    }
}

/// Whether a path in git's folder of objects has some, and is not a note or a half-written file.
fn holds_objects(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !["info", "tmp_", "multi-pack-index"].iter().any(|start| name.starts_with(start))
}
