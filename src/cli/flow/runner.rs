//! A workflow's runner, for a new run or a saved one.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use crate::config::Settings;
use crate::flow::FlowDriver;
use crate::git::Worktree;
use crate::process::Environment;
use crate::protocol::{Event, FlowSetup, Outcome, Resumption, Router, Setup, Status, Work};
use crate::run::journal::Journal;
use crate::run::{Executor, Opening, RunFolder, Runner, Store, remove_worktree};

/// It has a worktree of its own, so it takes no lock on the checkout and leaves no trace there.
pub(super) fn start(
    setup: Setup,
    settings: Settings,
    store: &Store,
) -> Result<(RunFolder, Runner)> {
    let (driver, folder) = (driver(&setup)?, store.create(&setup.id)?);
    let executor = Executor::new(setup, folder.clone(), settings)?;
    Ok((
        folder,
        Runner::open(Box::new(driver), executor, None, Opening::New { started: Timestamp::now() })?,
    ))
}

pub(in crate::cli) fn take_over(
    folder: &RunFolder,
    resumption: Resumption,
    prompt_timeout_ms: Option<u64>,
    settings: Settings,
) -> Result<Runner> {
    let (id, (writer, journal, mut setup)) = (folder.short_id(), folder.reopen(prompt_timeout_ms)?);
    let worktree = worktree(folder, &setup, &settings)?;
    if let Some(ending) = journal.ending().filter(|ending| ending.status == Status::Pass) {
        // It may have been killed as it cleared up.
        remove_worktree(&worktree, Some(ending))?;
        bail!("run {id} has passed; see it with `dev-agent show {id}`, or start another");
    }
    ensure!(
        !has_lost(&journal, &worktree),
        "the worktree of run {id} is gone, so it cannot go on; `dev-agent show {id} --diff` still \
         has its change"
    );
    let has_a_judge = |it: &Event| matches!(it, Event::Resumed(it) if it.flow.judge.is_some());
    if resumption.flow.judge.is_some() || journal.events().any(has_a_judge) {
        setup.router = Router::Rules;
    }
    settings.require_endpoint(&setup.router, "resume with --judge rules")?;
    let driver = driver(&setup)?;
    let opening = Opening::Resume { writer, journal: Box::new(journal), resumption };
    Runner::open(Box::new(driver), Executor::new(setup, folder.clone(), settings)?, None, opening)
}

pub(super) fn worktree(folder: &RunFolder, setup: &Setup, settings: &Settings) -> Result<Worktree> {
    let environment = Environment::hiding(settings.hidden_variables(&setup.router));
    folder.worktree(setup, environment).ok_or_else(|| no_workflow(setup))
}

pub(super) fn has_lost(journal: &Journal, worktree: &Worktree) -> bool {
    let had_one = journal.events().any(|it| matches!(it, Event::Ended(_, Outcome::Opened(_))));
    had_one && worktree.existing_root().is_err()
}

fn driver(setup: &Setup) -> Result<FlowDriver> {
    Ok(FlowDriver::new(setup, flow_of(setup)?))
}

pub(in crate::cli) fn flow_of(setup: &Setup) -> Result<&FlowSetup> {
    let Work::Flow(flow) = &setup.work else { return Err(no_workflow(setup)) };
    Ok(flow)
}

fn no_workflow(setup: &Setup) -> anyhow::Error {
    anyhow::anyhow!("run {} is no workflow", setup.id)
}
