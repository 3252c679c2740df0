//! Making the worktree. What would stop the landing is found now, before any agent is paid.

use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;

use anyhow::{Context, Result, ensure};

use super::{Branch, Console, Worktree};
use crate::git::repo_path::fields;

/// Set last, so a worktree without it holds no work.
const OPENED: &str = "refs/worktree/dev-agent/opened";

impl Worktree {
    /// Makes the worktree, or finds it made. `tests` must be committed as they stand, and `copy`
    /// names the ignored files to bring along. `add_extras` adds what git knows nothing of.
    pub(crate) fn open(
        &self,
        tests: &[String],
        copy: &[String],
        add_extras: impl FnOnce() -> Result<()>,
        console: &Console<'_>,
    ) -> Result<()> {
        if self.git.resolve(OPENED).is_ok_and(|mark| mark.is_some()) {
            return Ok(());
        }
        tests.iter().try_for_each(|test| self.require_committed(test))?;
        self.try_a_commit(console)?;
        let added = self.registry_lock(console.job).and_then(|lock| self.writing(&lock, Self::add));
        let made = added.and_then(|()| {
            self.fill_submodules()?;
            add_extras()?;
            self.copy_ignored(copy)?;
            Ok(self.git.run(&["update-ref", OPENED, &self.start.commit]).map(drop)?)
        });
        if made.is_err() {
            // The first error is the one to report, and `prune` takes what this leaves.
            let _ = self.remove(Branch::Delete, console.job);
        }
        made
    }

    /// The caller has the registry's lock.
    fn add(&self) -> Result<()> {
        self.remove_files()?;
        self.unregister(Branch::Delete)?;
        // Private, since it gets copies of ignored files.
        (DirBuilder::new().recursive(true).mode(0o700).create(&self.top))
            .with_context(|| format!("cannot make {}", self.top.display()))?;
        let add = ["worktree", "add", "--quiet", "--no-track", "-b", &self.branch].map(OsStr::new);
        let place = [self.top.as_os_str(), OsStr::new(&self.start.commit)];
        self.in_checkout.run(&[&add[..], &place].concat()).map(drop).map_err(|error| {
            let advice = match error.to_string().contains("filter") {
                true => {
                    "a filter that this repository requires does not work (for Git LFS, install \
                         git-lfs); mend it"
                }
                false => "mend what git says",
            };
            anyhow::anyhow!("the run's worktree could not be made: {advice}, and resume.\n{error}")
        })
    }

    fn require_committed(&self, test: &str) -> Result<()> {
        let git = self.in_checkout.clone().with_variable("GIT_LITERAL_PATHSPECS", "1");
        let path = self.start.prefix.join(test).display().to_string();
        let look = |command: &[&str]| {
            let found = git.run(&[command, &["-z", "--", &path]].concat());
            let found = found.with_context(|| format!("cannot look up the ticket's test {test}"));
            found.map(|found| fields(&found).next().is_some())
        };
        ensure!(
            look(&["ls-tree", &self.start.commit])?,
            "the ticket's test {test} is not committed, so the run's worktree would lack it; \
             commit it, and start again"
        );
        ensure!(
            !look(&["status", "--porcelain", "--untracked-files=all"])?,
            "the ticket's test {test} has uncommitted edits, which the run would leave out; \
             commit them, and start again"
        );
        Ok(())
    }
}
