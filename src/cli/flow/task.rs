//! `run --worktree`: a task as the built-in workflow with one builder.

use anyhow::Result;

use super::args::FlowFlags;
use super::catalog::Source;
use super::team::Team;
use crate::cli::args::{LoopFlags, RunFlags, ScreenArgs};
use crate::cli::run::overrides;
use crate::flow::built_in::ONE_BUILDER;
use crate::flow::file::SeatSpec;
use crate::protocol::{Check, Engine, Setup, StepKind, Work, WorkerProfile};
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

/// The same workflow for `pr`, with an earlier run's builder and its checks.
pub(in crate::cli) fn to_answer_reviews(
    task: &str,
    (builder, checks): (&WorkerProfile, Vec<Check>),
    any_run: &RunFlags,
    screen: &ScreenArgs,
    profiles: &Profiles<'_>,
) -> Result<Setup> {
    let flags = FlowFlags {
        solo: Some(SeatSpec { engine: builder.engine.name().into(), effort: None, model: None }),
        judge: Some("rules".into()),
        check: checks.iter().map(|it| it.command.to_string()).collect(),
        any_run: any_run.clone(),
        screen: screen.clone(),
        ..FlowFlags::default()
    };
    let builder = |_: &SeatSpec| Ok(builder.clone());
    let (repo, source) = (profiles.dir.to_owned(), Source::find(ONE_BUILDER)?);
    let team = Team::new(repo, source, &flags, profiles.settings, &builder, profiles.installed())?;
    let mut setup = team.for_a_typed_task().resolve(Some(task))?;
    if let Work::Flow(flow) = &mut setup.work {
        for step in &mut flow.workflow.steps {
            if let StepKind::Checks(own) = &mut step.kind {
                own.clone_from(&checks);
            }
        }
    }
    Ok(setup)
}
