//! The worktree's own repository. It has the user's history and no way back to it, so no git command
//! that is run there can touch their refs, stash, settings or hooks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Worktree;
use super::location::BIRTHMARKS;
use super::settings::Remotes;
use crate::files::{self, Copying};
use crate::git::repo_path::{RepoPath, fields, joined, quoted};

/// What git itself keeps in its folder, besides names in capitals. Anything else belongs to a tool,
/// such as git-crypt's key or the files of Git LFS, and its filter needs it.
const GITS_OWN: [&str; 26] = [
    "branches",
    "commondir",
    "config",
    "description",
    "dev-agent-",
    "fsmonitor",
    "gc.",
    "gitdir",
    "hooks",
    "index",
    "info",
    "locked",
    "logs",
    "modules",
    "objects",
    "packed-refs",
    "rebase-",
    "refs",
    "reftable",
    "remotes",
    "rr-cache",
    "sequencer",
    "shallow",
    "sharedindex.",
    "svn",
    "worktrees",
];

impl Worktree {
    pub(super) fn git_dir(&self) -> PathBuf {
        self.top.join(".git")
    }

    /// Makes the repository, on the run's branch, with no file checked out.
    pub(super) fn clone_the_repository(&self) -> Result<()> {
        self.fill(&self.git_dir())?;
        for branch in self.start.branch.iter().chain([&self.branch]) {
            self.git.run(&["update-ref", &format!("refs/heads/{branch}"), &self.start.commit])?;
        }
        Ok(())
    }

    fn fill(&self, git_dir: &Path) -> Result<()> {
        // The refs are read first, so that the objects that follow include theirs.
        let kinds = ["refs/heads", "refs/remotes", "refs/tags"];
        let list = [&["for-each-ref", "--format=%(objectname) %(refname)"][..], &kinds].concat();
        let refs = self.in_checkout.run(&list)?;
        for folder in ["hooks", "info", "objects", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("packed-refs"), refs)?;
        fs::write(git_dir.join("HEAD"), format!("ref: {}\n", self.own_ref()))?;
        fs::write(git_dir.join(BIRTHMARKS), self.birthmarks())?;
        self.bring_objects(git_dir)?;
        self.write_settings(git_dir, Remotes::Without)
    }

    /// Links are as good as copies here, and outlive the user's `git gc`.
    pub(super) fn bring_objects(&self, git_dir: &Path) -> Result<()> {
        let common = self.common_dir()?;
        let (theirs, ours) = (common.join("objects"), git_dir.join("objects"));
        let is_needed = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !["info", "tmp_", "multi-pack-index"].iter().any(|it| name.starts_with(it))
        };
        // A pack that appears during the first pass holds what that pass saw go.
        for _ in 0..2 {
            let mut lacking = files::list(&theirs, is_needed);
            lacking.retain(|path| !ours.join(path).exists());
            files::copy(&theirs, &ours, &lacking, Copying::Linked)?;
        }
        if let Ok(lent) = fs::read_to_string(theirs.join("info/alternates")) {
            let lines = lent.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            let lines: Vec<_> = lines.map(|line| quoted(&theirs.join(line))).collect();
            fs::create_dir_all(ours.join("info"))?;
            fs::write(ours.join("info/alternates"), lines.join("\n") + "\n")?;
        }
        if common.join("shallow").exists() {
            fs::copy(common.join("shallow"), git_dir.join("shallow"))?;
        }
        Ok(copy_what_tools_keep(self.users_folders()?, git_dir)?)
    }

    /// Brings the branch that the run started from up to where the user has it.
    pub(super) fn catch_up(&self) -> Result<()> {
        self.return_to_own_branch()?;
        let Some(name) = self.start.branch.as_ref().map(|it| format!("refs/heads/{it}")) else {
            return Ok(());
        };
        let Some(tip) = self.in_checkout.resolve(&name)? else { return Ok(()) };
        if tip != self.start.commit {
            self.bring_objects(&self.git_dir())?;
        }
        Ok(self.git.run(&["update-ref", &name, &tip]).map(drop)?)
    }

    /// Whatever an agent checked out, the run's branch takes its place. No file is touched.
    pub(super) fn return_to_own_branch(&self) -> Result<()> {
        let head = fs::read_to_string(self.git_dir().join("HEAD")).unwrap_or_default();
        if head.trim_end().strip_prefix("ref: ") == Some(&self.own_ref()) {
            return Ok(());
        }
        let commit = self.git.resolve("HEAD")?.unwrap_or_else(|| self.start.commit.clone());
        self.git.run(&["update-ref", &self.own_ref(), &commit])?;
        Ok(self.git.run(&["symbolic-ref", "HEAD", &self.own_ref()]).map(drop)?)
    }

    /// Gives the user's repository `commit`, which was made on `base`.
    pub(super) fn hand_over(&self, commit: &str, base: &str) -> Result<()> {
        let known = self.in_checkout.has_commit(base)?.then(|| format!("^{base}\n"));
        let wanted = format!("{commit}\n{}", known.unwrap_or_default());
        let pack = ["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"];
        let pack = self.git.feed(&pack, wanted.into_bytes())?;
        self.in_checkout.feed(&["unpack-objects", "-q"], pack)?;

        // A filter such as that of Git LFS stores a file as it cleans it, so theirs must see it too.
        let names = self.git.run(&["diff-tree", "-r", "-z", "--name-only", base, commit])?;
        let names: Vec<_> = fields(&names).map(RepoPath::new).collect();
        let answers = self.git.feed(&["check-attr", "-z", "--stdin", "filter"], joined(&names))?;
        let answers: Vec<_> = answers.split(|byte| *byte == 0).collect();
        let filtered = answers.chunks_exact(3).filter(|it| it[2] != b"unspecified");
        let filtered = filtered.map(|it| RepoPath::new(it[0]).path().to_owned());
        let is_file =
            |it: &PathBuf| self.top.join(it).symlink_metadata().is_ok_and(|it| it.is_file());
        let lines: String = filtered.filter(is_file).map(|path| quoted(&path) + "\n").collect();
        if !lines.is_empty() {
            (self.in_checkout.elsewhere(&self.top))
                .with_variable("GIT_DIR", &self.users_folders()?[0])
                .with_variable("GIT_WORK_TREE", &self.top)
                .feed(&["hash-object", "--stdin-paths"], lines.into_bytes())?;
        }
        Ok(())
    }

    /// Release 0.1.0 made linked worktrees. This gives one a repository of its own, in the same state.
    pub(super) fn unlink(&self) -> Result<()> {
        let (link, ready) = (self.git_dir(), self.unlinked_git_dir());
        if link.is_file() {
            files::remove_all(&ready)?;
            self.fill(&ready)?;
            let linked = self.git.path(&["--git-dir"])?;
            let is_state = |path: &Path| {
                let shared = ["commondir", "gitdir", "config.worktree", "HEAD", "refs", "reftable"];
                !shared.iter().any(|name| path.starts_with(name))
            };
            files::copy(&linked, &ready, &files::list(&linked, is_state), Copying::WithTimes)?;
            let new = self.git.clone().with_variable("GIT_DIR", &ready);
            let marks = self.git.line(&["for-each-ref", "--format=%(refname)", "refs/worktree"]);
            let marks = marks.unwrap_or_default();
            let own = self.own_ref();
            for (from, to) in marks.lines().map(|it| (it, it)).chain([("HEAD", &*own)]) {
                // The user's `git gc` may have taken a mark's commit.
                if let Ok(Some(commit)) = self.git.resolve(&format!("{from}^{{commit}}")) {
                    new.run(&["update-ref", to, &commit])?;
                }
            }
            fs::remove_file(&link)?;
        }
        if ready.exists() && !link.exists() {
            self.forget_the_link()?;
            fs::rename(&ready, &link).context("the worktree's repository could not be moved")?;
        }
        Ok(())
    }

    /// Where [`Self::unlink`] makes the repository.
    pub(super) fn unlinked_git_dir(&self) -> PathBuf {
        self.top.with_added_extension("git")
    }

    /// Removes git's record of a linked worktree, even one that is half made.
    pub(super) fn forget_the_link(&self) -> Result<()> {
        let all =
            fs::read_dir(self.common_dir()?.join("worktrees")).into_iter().flatten().flatten();
        for folder in all.map(|entry| entry.path()) {
            let target = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            if folder.file_name() == self.run_folder.file_name()
                || Path::new(target.trim_end()) == self.git_dir()
            {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}

/// Brings what is not git's own from the user's `folders`: that of their checkout, and the shared one.
pub(in crate::git) fn copy_what_tools_keep(
    folders: &[PathBuf; 2],
    git_dir: &Path,
) -> std::io::Result<()> {
    for folder in folders.iter().rev() {
        let (stored, others): (Vec<_>, Vec<_>) = files::list(folder, belongs_to_a_tool)
            .into_iter()
            .partition(|path| path.iter().any(|part| part == "objects"));
        files::copy(folder, git_dir, &stored, Copying::Linked)?;
        files::copy(folder, git_dir, &others, Copying::WithTimes)?;
    }
    Ok(())
}

fn belongs_to_a_tool(path: &Path) -> bool {
    let name = path.iter().next().unwrap_or_default().to_string_lossy();
    let is_gits = |own: &&str| name.starts_with(own);
    !GITS_OWN.iter().any(is_gits)
        && !name.starts_with(char::is_uppercase)
        && !name.ends_with(".lock")
}
