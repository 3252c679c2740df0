//! Opening a run of either kind, new or saved, and driving it to its end.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;

use super::sandbox;
use crate::config::Settings;
use crate::core::{Driver, RunRecord};
use crate::flow::FlowDriver;
use crate::git::{Remotes, Worktree};
use crate::process::Environment;
use crate::protocol::{
    Ending, Event, FlowSetup, Outcome, Resumption, Router, RunKind, Setup, Status, Work,
};
use crate::run::child_environment_with;
use crate::run::journal::Journal;
use crate::run::{
    Claim, Executor, Opening, RunFolder, Runner, Secrets, Store, TraceFile, images, remove_leftover,
};
use crate::step::StepDriver;
use crate::ui::{self, FrontEnds};
use crate::view::{FrontEnd, Port};

/// A run that this process has taken charge of, and that has no front end yet.
pub(crate) struct OpenRun {
    pub(crate) folder: RunFolder,
    pub(crate) kind: RunKind,
    runner: Runner,
    /// Only the step loop hands its edits to the checkout. A workflow lands a commit.
    _checkout: Option<Claim>,
}

impl OpenRun {
    /// Saves a new run in `store`. Every new run starts here.
    pub(super) fn start(mut setup: Setup, settings: &Settings, store: &Store) -> Result<Self> {
        add_stored_approvals(&mut setup, store)?;
        setup.sandbox = store.sandbox_terms(setup.sandbox, &setup.repo, settings)?;
        setup.recent_subjects =
            Remotes::of(&setup.repo, environment(&setup, settings)).recent_subjects();
        let secrets = Secrets::of(&setup.repo, settings);
        let mut setup = secrets.masker.mask_all(setup)?;

        // The checkout is claimed first, so that a refusal leaves no run behind.
        let checkout = Checkout::claim(&setup, settings, store)?;
        let folder = create_folder(&mut setup, settings, store)?;
        let opening = Opening::New { started: Timestamp::now() };
        Self::open(setup, opening, folder, checkout, settings, secrets)
    }

    /// Takes over a run that stopped or was killed, with what `resumption` changes in it.
    pub(super) fn resume(
        folder: &RunFolder,
        mut resumption: Resumption,
        prompt_timeout_ms: Option<u64>,
        settings: &Settings,
        store: &Store,
    ) -> Result<Self> {
        let (writer, journal, mut setup) = folder.reopen(prompt_timeout_ms, settings)?;
        require_resumable(folder, &journal, &setup, settings)?;
        if has_changed_its_judge(&journal, &resumption) {
            setup.router = Router::Rules;
        }
        let without_a_model = match setup.work {
            Work::Step(_) => "start another run with --provider rules",
            Work::Flow(_) => "resume with --judge rules",
        };
        settings.require_endpoint(&setup.router, without_a_model)?;
        images::keep(&resumption.images, folder)?;

        let terms = if let Some(terms) = resumption.sandbox.take() {
            terms
        } else {
            sandbox::terms_after(&RunRecord::of(&setup, &journal.entries), &setup.repo, false)?
        };
        resumption.sandbox = Some(store.sandbox_terms(terms, &setup.repo, settings)?);
        let secrets = Secrets::of(&setup.repo, settings);
        let resumption = Box::new(secrets.masker.mask_all(resumption)?);
        let opening = Opening::Resume { writer, journal: Box::new(journal), resumption };
        let checkout = Checkout::claim(&setup, settings, store)?;
        Self::open(setup, opening, folder.clone(), checkout, settings, secrets)
    }

    fn open(
        setup: Setup,
        opening: Opening,
        folder: RunFolder,
        checkout: Checkout,
        settings: &Settings,
        secrets: Secrets,
    ) -> Result<Self> {
        let kind = setup.work.kind();
        let driver: Box<dyn Driver> = match &setup.work {
            Work::Step(step) => Box::new(StepDriver::new(&setup, step)),
            Work::Flow(flow) => Box::new(FlowDriver::new(&setup, flow)),
        };
        let executor = Executor::new(setup, folder.clone(), settings.clone(), secrets)?;
        let runner = Runner::open(driver, executor, checkout.trace, opening)?;
        Ok(Self { folder, kind, runner, _checkout: checkout.claim })
    }

    /// Drives the only run of this process.
    pub(crate) fn drive(self, front_ends: FrontEnds) -> Result<Ending> {
        let ending = self.runner.run(|port, environment| ui::open(front_ends, port, environment));
        ending.with_context(|| {
            format!("the run stopped (`dev-agent resume {}` continues it)", self.folder.short_id())
        })
    }

    /// Drives one of several runs. Its front end must pass the signals on.
    pub(super) fn drive_among_others(
        self,
        front_end: impl FnOnce(Port, Environment) -> Result<Arc<dyn FrontEnd>>,
    ) -> Result<Ending> {
        self.runner.without_signal_handling().run(front_end)
    }
}

/// What the step loop holds in the person's checkout. A workflow holds nothing there.
#[derive(Default)]
struct Checkout {
    claim: Option<Claim>,
    trace: Option<TraceFile>,
}

impl Checkout {
    fn claim(setup: &Setup, settings: &Settings, store: &Store) -> Result<Self> {
        let Work::Step(step) = &setup.work else { return Ok(Self::default()) };
        let claim = if step.read_only { None } else { Some(store.lock(&setup.repo)?) };
        let trace = TraceFile::open(&setup.repo.join(&step.trace), &environment(setup, settings))?;
        Ok(Self { claim, trace: Some(trace) })
    }
}

/// Gives a step loop the approvals that `always` stored for its repository.
fn add_stored_approvals(setup: &mut Setup, store: &Store) -> Result<()> {
    // A workflow has no use for them, since its plan covers all that it runs.
    if setup.work.kind() == RunKind::Step {
        setup.allow.extend(store.approvals(&setup.repo).read()?.allow);
    }
    Ok(())
}

/// Makes a new run's folder, with its images and with the worktree's place that it inherits.
fn create_folder(setup: &mut Setup, settings: &Settings, store: &Store) -> Result<RunFolder> {
    let folder = store.create(&setup.id)?;
    if let Some(earlier) = &mut setup.follows
        && (setup.work.kind() == RunKind::Flow || setup.work.step_nest().is_some())
    {
        let earlier_folder = store.find(Some(&earlier.id), settings)?;
        if !folder.inherit_worktree(&earlier_folder) {
            earlier.sessions.clear();
        }
    }
    images::keep(&setup.images, &folder)?;
    Ok(folder)
}

/// Fails if the run is complete, or has lost the worktree that holds its work.
fn require_resumable(
    folder: &RunFolder,
    journal: &Journal,
    setup: &Setup,
    settings: &Settings,
) -> Result<()> {
    let id = folder.short_id();
    if let Some(ending) = journal.ending()
        && ending.status.is_complete()
    {
        let advice = format!(
            "see it with `dev-agent show {id}`, or go on from it with `dev-agent resume {id} --note TEXT`"
        );
        if ending.status == Status::Pass {
            // It may have been killed as it cleared up.
            remove_leftover(folder, &worktree(folder, setup, settings)?, Some(ending))?;
            bail!("run {id} has passed; {advice}");
        }
        bail!("run {id} has finished; {advice}");
    }
    if setup.work.kind() == RunKind::Flow {
        ensure!(
            !has_lost_its_worktree(journal, &worktree(folder, setup, settings)?),
            "the worktree of run {id} is gone, so it cannot go on; `dev-agent show {id} \
             --diff` still has its change, and `dev-agent resume {id} --afresh` starts again"
        );
    }
    Ok(())
}

/// Whether this resume or an earlier one has put the rules or a script in the model's place.
fn has_changed_its_judge(journal: &Journal, resumption: &Resumption) -> bool {
    resumption.flow.judge.is_some()
        || journal
            .events()
            .any(|event| matches!(event, Event::Resumed(earlier) if earlier.flow.judge.is_some()))
}

/// The variables that the children of this run get.
pub(super) fn environment(setup: &Setup, settings: &Settings) -> Environment {
    child_environment_with(&setup.router, settings)
}

/// A workflow's worktree, whether or not it exists.
pub(super) fn worktree(folder: &RunFolder, setup: &Setup, settings: &Settings) -> Result<Worktree> {
    folder.worktree(setup, environment(setup, settings)).ok_or_else(|| no_workflow(setup))
}

/// Whether the run made its worktree, and that has gone since.
pub(super) fn has_lost_its_worktree(journal: &Journal, worktree: &Worktree) -> bool {
    had_a_worktree(journal) && worktree.existing_root().is_err()
}

/// Whether the run got as far as making its worktree.
pub(super) fn had_a_worktree(journal: &Journal) -> bool {
    journal.events().any(|event| matches!(event, Event::Ended(_, Outcome::Opened(_))))
}

/// The workflow of a run that must be one.
pub(super) fn flow_of(setup: &Setup) -> Result<&FlowSetup> {
    setup.work.flow().ok_or_else(|| no_workflow(setup))
}

fn no_workflow(setup: &Setup) -> anyhow::Error {
    anyhow!("run {} is not a workflow", setup.id)
}
