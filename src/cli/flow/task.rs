//! `run --worktree`: a task as the built-in workflow with one builder.

use anyhow::Result;

use super::args::FlowFlags;
use super::catalog::Source;
use super::team::Team;
use crate::cli::args::{LoopFlags, RunFlags};
use crate::cli::run::overrides;
use crate::flow::built_in::ONE_BUILDER;
use crate::flow::file::SeatSpec;
use crate::protocol::{Engine, Setup};
use crate::worker::Profiles;

pub(in crate::cli) fn in_a_worktree(
    task: &str,
    worker: &Engine,
    given: &LoopFlags,
    any_run: &RunFlags,
    profiles: &Profiles<'_>,
) -> Result<Setup> {
    let flags = FlowFlags {
        solo: Some(SeatSpec { engine: worker.name().into(), effort: None, model: None }),
        judge: Some("rules".into()),
        check: given.check.clone(),
        any_run: any_run.clone(),
        provider: given.provider.clone(),
        screen: given.screen.clone(),
        ..FlowFlags::default()
    };
    let builder = |_: &SeatSpec| Ok(profiles.of(worker.clone(), &overrides(given)));
    let (repo, source) = (profiles.dir.to_owned(), Source::find(ONE_BUILDER)?);
    let team = Team::new(repo, source, &flags, profiles.settings, &builder, profiles.installed())?;
    team.for_a_typed_task().resolve(Some(task))
}
