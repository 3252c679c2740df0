//! Starting the step loop, for `--orchestrate`, `run`, `demo` and `resume`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;
use uuid::Uuid;

use super::args::{DirectArgs, LoopFlags};
use super::output;
use crate::config::{self, Settings};
use crate::protocol::{
    Agent, DEFAULT_TIMEOUT_MS, Ending, PerAgent, Section, Setup, Status, StepSetup, Work,
};
use crate::run::{Executor, Opening, RunFolder, Runner, Store, TraceFile};
use crate::step::{DEFAULT_ITERATIONS, StepDriver};
use crate::ui::{self, FrontEnds, next_commands};
use crate::worker::{self, Overrides};

pub(super) fn run(args: DirectArgs) -> Result<ExitCode> {
    let (repo, task) = args.repo_and_task()?;
    let settings = args.flags.provider.settings()?;
    Launch::new(repo, task, &args.flags, settings, false)?.run_and_report()
}

/// A new run, with everything resolved and nothing yet written.
pub(super) struct Launch {
    pub(super) setup: Setup,
    /// Takes the place of the copy in `setup` when the run starts.
    pub(super) options: StepSetup,
    settings: Settings,
    started: Timestamp,
    plain: bool,
}

impl Launch {
    pub(super) fn new(
        repo: PathBuf,
        task: String,
        flags: &LoopFlags,
        settings: Settings,
        fall_back_to_rules: bool,
    ) -> Result<Self> {
        let selection = settings.select(&flags.provider.router_flags(fall_back_to_rules))?;
        // A missing key is reported before anything is written.
        settings.endpoint(&selection.router)?;
        let profiles = PerAgent::from_fn(|agent| {
            let overrides = Overrides {
                model: flags.worker_model.clone(),
                effort: None,
                network: flags.codex_network(),
            };
            worker::profile(agent.into(), &settings.worker_settings(agent.name()), &overrides)
        });
        // A model's name suits only one of the workers.
        let only_one = flags.worker_model.as_ref().filter(|model| *model != "default");
        let installed =
            only_one.and_then(|_| Agent::ALL.into_iter().find(|agent| profiles[*agent].installed));
        let (id, started) = (Uuid::new_v4().to_string(), Timestamp::now());
        let options = StepSetup {
            worker: flags.worker()?.or(settings.worker()).or(installed),
            profiles,
            max_iterations: flags.max_iterations.unwrap_or(DEFAULT_ITERATIONS),
            max_cost: None,
            github_token: settings.has_github_token(),
            terminal: io::stdin().is_terminal(),
            trace: TraceFile::name(started, &id),
        };
        let setup = Setup {
            id,
            config: config::repo::load(&repo, &flags.check)?,
            repo,
            task,
            router: selection.router,
            allow: if flags.allow.is_empty() { settings.allow() } else { &flags.allow }.to_vec(),
            prompt_timeout_ms: flags.screen.prompt_timeout.unwrap_or(DEFAULT_TIMEOUT_MS),
            notes: selection.note.into_iter().collect(),
            banner: None,
            work: Work::Step(Box::new(options.clone())),
        };
        Ok(Self { setup, options, settings, started, plain: flags.screen.plain })
    }

    pub(super) fn run(mut self, store: &Store) -> Result<(RunFolder, Ending)> {
        let _lock = store.lock(&self.setup.repo)?;
        let masker = self.settings.masker();
        let options = masker.mask_all(self.options)?;
        self.setup =
            masker.mask_all(Setup { work: Work::Step(Box::new(options.clone())), ..self.setup })?;
        let trace = TraceFile::create(&self.setup.repo.join(&options.trace))?;
        let folder = store.create(&self.setup.id)?;
        let driver = StepDriver::new(&self.setup, &options);
        let executor = Executor::new(self.setup, folder.clone(), self.settings)?;
        let opening = Opening::New { started: self.started };
        let front_ends = FrontEnds { plain: self.plain, page: false };
        let ending = drive(
            Runner::open(Box::new(driver), executor, Some(trace), opening)?,
            &folder,
            front_ends,
        )?;
        Ok((folder, ending))
    }

    pub(super) fn run_and_report(self) -> Result<ExitCode> {
        let store = Store::new(self.settings.state_dir()?);
        let (folder, ending) = self.run(&store)?;
        Ok(report(&ending, next_steps(&folder, Some(ending.status))))
    }
}

pub(super) fn drive(runner: Runner, folder: &RunFolder, front_ends: FrontEnds) -> Result<Ending> {
    let ending = runner.run(|port, environment| ui::open(front_ends, port, environment));
    ending.with_context(|| {
        format!("the run stopped (`dev-agent resume {}` continues it)", folder.short_id())
    })
}

/// Prints the run's last words, and gives its exit code.
pub(super) fn report(ending: &Ending, next: Section) -> ExitCode {
    // After a hang-up there is no terminal to print on, and the run's own code still holds.
    let _ =
        output::line("").and_then(|()| output::sections(&[&ending.report[..], &[next]].concat()));
    ExitCode::from(ending.exit_code)
}

/// A run that was killed has no status.
pub(super) fn next_steps(folder: &RunFolder, status: Option<Status>) -> Section {
    let id = folder.short_id();
    let first = match status {
        Some(Status::Finished) => {
            (format!("verify {id}"), "prove that this is still the tree that passed")
        }
        Some(Status::IterationLimit) => {
            (format!("resume {id} --max-iterations N"), "go on, with N steps in all")
        }
        _ => (format!("resume {id}"), "go on from here"),
    };
    next_commands([
        first,
        (format!("show {id} --diff"), "see what changed"),
        (format!("undo {id}"), "take the run's edits back"),
    ])
}
