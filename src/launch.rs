//! Opening a run of either kind, new or saved, and driving it to its end.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::config::Settings;
use crate::core::Driver;
use crate::flow::FlowDriver;
use crate::git::Worktree;
use crate::process::Environment;
use crate::protocol::{
    Ending, Event, FlowSetup, Outcome, Resumption, Router, RunKind, Setup, Status, Work,
};
use crate::run::journal::Journal;
use crate::run::{
    Claim, Executor, Opening, RunFolder, Runner, Store, TraceFile, images, remove_leftover,
};
use crate::step::StepDriver;
use crate::ui::{self, FrontEnds};
use crate::view::{FrontEnd, Port};

/// A run that this process has taken charge of, and that has no front end yet.
pub(crate) struct OpenRun {
    pub(crate) folder: RunFolder,
    pub(crate) kind: RunKind,
    runner: Runner,
    /// Only the step loop edits the checkout. A workflow has a worktree of its own.
    _checkout: Option<Claim>,
}

impl OpenRun {
    pub(crate) fn start(setup: Setup, settings: &Settings, store: &Store) -> Result<Self> {
        let opening = Opening::New { started: Timestamp::now() };
        let create = |setup: &mut Setup| {
            let folder = store.create(&setup.id)?;
            if let (Some(earlier), Work::Flow(_)) = (&mut setup.follows, &setup.work)
                && !folder.inherit_worktree(&store.find(Some(&earlier.id), settings)?)
            {
                earlier.sessions.clear();
            }
            images::keep(&setup.images, &folder).map(|()| folder)
        };
        Self::open(settings.masker().mask_all(setup)?, opening, create, settings, store)
    }

    pub(crate) fn resume(
        folder: &RunFolder,
        resumption: Resumption,
        prompt_timeout_ms: Option<u64>,
        settings: &Settings,
        store: &Store,
    ) -> Result<Self> {
        let (id, (writer, journal, mut setup)) =
            (folder.short_id(), folder.reopen(prompt_timeout_ms, settings)?);
        let over = format!(
            "see it with `dev-agent show {id}`, or go on from it with `dev-agent resume {id} --note TEXT`"
        );
        match journal.ending() {
            Some(ending) if ending.status == Status::Pass => {
                // It may have been killed as it cleared up.
                remove_leftover(folder, &worktree(folder, &setup, settings)?, Some(ending))?;
                bail!("run {id} has passed; {over}")
            }
            Some(ending) if ending.status.is_complete() => {
                bail!("run {id} has finished; {over}")
            }
            _ => {}
        }
        let without_a_model = match setup.work {
            Work::Step(_) => "start another run with --provider rules",
            Work::Flow(_) => {
                ensure!(
                    !has_lost(&journal, &worktree(folder, &setup, settings)?),
                    "the worktree of run {id} is gone, so it cannot go on; `dev-agent show {id} \
                     --diff` still has its change"
                );
                "resume with --judge rules"
            }
        };
        let has_a_judge = |it: &Event| matches!(it, Event::Resumed(it) if it.flow.judge.is_some());
        if resumption.flow.judge.is_some() || journal.events().any(has_a_judge) {
            setup.router = Router::Rules;
        }
        settings.require_endpoint(&setup.router, without_a_model)?;
        images::keep(&resumption.images, folder)?;
        let resumption = Box::new(settings.masker().mask_all(resumption)?);
        let opening = Opening::Resume { writer, journal: Box::new(journal), resumption };
        Self::open(setup, opening, |_| Ok(folder.clone()), settings, store)
    }

    /// `folder` is called only once the checkout is ours, so that a refusal leaves no run behind.
    fn open(
        mut setup: Setup,
        opening: Opening,
        folder: impl FnOnce(&mut Setup) -> Result<RunFolder>,
        settings: &Settings,
        store: &Store,
    ) -> Result<Self> {
        let environment = Environment::hiding(settings.hidden_variables(&setup.router));
        let (_checkout, trace) = match &setup.work {
            Work::Step(step) => (
                (!step.read_only).then(|| store.lock(&setup.repo)).transpose()?,
                Some(TraceFile::open(&setup.repo.join(&step.trace), &environment)?),
            ),
            Work::Flow(_) => (None, None),
        };
        let (folder, kind) = (folder(&mut setup)?, setup.work.kind());
        let driver: Box<dyn Driver> = match &setup.work {
            Work::Step(step) => Box::new(StepDriver::new(&setup, step)),
            Work::Flow(flow) => Box::new(FlowDriver::new(&setup, flow)),
        };
        let executor = Executor::new(setup, folder.clone(), settings.clone())?;
        Ok(Self {
            runner: Runner::open(driver, executor, trace, opening)?,
            folder,
            kind,
            _checkout,
        })
    }

    /// Drives the only run of this process.
    pub(crate) fn drive(self, front_ends: FrontEnds) -> Result<Ending> {
        let ending = self.runner.run(|port, environment| ui::open(front_ends, port, environment));
        ending.with_context(|| {
            format!("the run stopped (`dev-agent resume {}` continues it)", self.folder.short_id())
        })
    }

    /// Drives one of several runs. Its front end must pass the signals on.
    pub(crate) fn drive_among_others(
        self,
        front_end: impl FnOnce(Port, Environment) -> Result<Arc<dyn FrontEnd>>,
    ) -> Result<Ending> {
        self.runner.among_others().run(front_end)
    }
}

pub(crate) fn worktree(folder: &RunFolder, setup: &Setup, settings: &Settings) -> Result<Worktree> {
    let environment = Environment::hiding(settings.hidden_variables(&setup.router));
    folder.worktree(setup, environment).ok_or_else(|| no_workflow(setup))
}

/// Whether the run made its worktree, and that has gone since.
pub(crate) fn has_lost(journal: &Journal, worktree: &Worktree) -> bool {
    let had_one = journal.events().any(|it| matches!(it, Event::Ended(_, Outcome::Opened(_))));
    had_one && worktree.existing_root().is_err()
}

pub(crate) fn flow_of(setup: &Setup) -> Result<&FlowSetup> {
    let Work::Flow(flow) = &setup.work else { return Err(no_workflow(setup)) };
    Ok(flow)
}

fn no_workflow(setup: &Setup) -> anyhow::Error {
    anyhow::anyhow!("run {} is not a workflow", setup.id)
}
