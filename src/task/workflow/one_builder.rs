//! A typed task as the built-in workflow with one builder, for `run --worktree` and for `pr`.

use anyhow::Result;

use super::catalog::Source;
use super::judge::JudgeOption;
use super::team::{Purpose, Team, TeamOptions};
use crate::config::RouterFlags;
use crate::flow::built_in::ONE_BUILDER;
use crate::flow::file::SeatSpec;
use crate::protocol::{Setup, WorkerProfile};
use crate::task::engines::plain_seat;
use crate::task::options::RunOptions;
use crate::worker::Profiles;

/// All that can be chosen in that workflow.
pub(in crate::task) struct OneBuilder {
    pub(in crate::task) builder: WorkerProfile,
    /// Commands that must pass, in place of those detected.
    pub(in crate::task) checks: Vec<String>,
    pub(in crate::task) router: RouterFlags,
    pub(in crate::task) run: RunOptions,
}

impl OneBuilder {
    /// The set-up of a new run that does `task`. Nothing is written.
    pub(in crate::task) fn resolve(self, task: &str, profiles: &Profiles<'_>) -> Result<Setup> {
        let Self { builder, checks, router, run } = self;
        let options = TeamOptions {
            solo: Some(plain_seat(builder.engine.name())),
            judge: Some(JudgeOption::Rules),
            checks,
            router,
            run,
            ..TeamOptions::default()
        };
        let source = Source::find(ONE_BUILDER)?;
        let profile = |_: &SeatSpec| Ok(builder.clone());
        let engines = profiles.installed();
        let mut team =
            Team::new(profiles.dir, source, &options, profiles.settings, &profile, engines)?;
        team.purpose = Purpose::TypedTask;
        team.resolve(Some(task))
    }
}
