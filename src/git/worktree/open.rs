//! Making the worktree. What would stop the landing is found now, before any agent is paid.

use anyhow::{Context, Result, anyhow, ensure};

use super::{Console, Worktree};
use crate::git::repo_path::fields;
use crate::protocol::{FlowSetup, RepoConfig};

/// Set last, so a worktree without it holds no work.
const OPENED: &str = "refs/worktree/dev-agent/opened";

impl Worktree {
    /// Makes the worktree, or finds it made. `fill` first puts the ignored files in its empty folder.
    pub(crate) fn open(
        &self,
        flow: &FlowSetup,
        config: &RepoConfig,
        fill: impl FnOnce() -> Result<()>,
        console: &Console<'_>,
    ) -> Result<()> {
        if self.git.resolve(OPENED).is_ok_and(|mark| mark.is_some()) {
            return Ok(());
        }
        flow.tests.iter().try_for_each(|test| self.require_committed(test))?;
        let make = || {
            self.remove_files()?;
            fill()?;
            self.clone_the_repository()
                .with_context(|| format!("cannot make {}", self.top.display()))?;
            self.try_a_commit(self.target(flow.land, flow.commit.branch.as_deref()), console)?;
            self.check_out_the_start()?;
            self.fill_submodules()?;
            self.remove_what_is_not_ignored(&config.copy)?;
            self.copy_neighbours(&config.neighbours)?;
            self.accept_neighbours();
            Ok(self.git.run(&["update-ref", OPENED, &self.start.commit]).map(drop)?)
        };
        // The first error is the one to report, and `prune` takes what this leaves.
        make().inspect_err(|_| drop(self.remove_files()))
    }

    fn check_out_the_start(&self) -> Result<()> {
        self.git.run(&["read-tree", "--reset", "-u", "HEAD"]).map(drop).map_err(|error| {
            let advice = match error.to_string().contains("filter") {
                true => {
                    "a filter that this repository requires does not work (for Git LFS, install \
                         git-lfs); fix it"
                }
                false => "fix what git says",
            };
            anyhow!("the run's worktree could not be made: {advice}, and resume.\n{error}")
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
