//! Starting a task for one worker: as a step loop that edits the checkout, or as a workflow that commits.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use uuid::Uuid;

use super::engines::chosen_worker;
use super::folders::neighbours_of;
use super::images;
use super::launch::OpenRun;
use super::options::RunOptions;
use super::workflow::OneBuilder;
use crate::config::{self, RouterFlags, Settings};
use crate::protocol::{
    Agent, Allow, Engine, PerAgent, RepoConfig, Router, SandboxTerms, Setup, StepSetup, Work,
    WorkerProfile,
};
use crate::run::{Store, TraceFile};
use crate::step::DEFAULT_ITERATIONS;
use crate::view::agent_label;
use crate::worker::{self, Overrides, Profiles};
use crate::{forge, text, worktree};

const TASK_FILE_LIMIT: usize = 256 * 1024;

/// What is to be done.
pub(crate) struct TaskText {
    text: String,
    /// The file that it was read from, whose links to images are followed.
    file: Option<PathBuf>,
}

impl TaskText {
    /// A task that a person typed.
    pub(crate) fn typed(text: String) -> Self {
        Self { text, file: None }
    }

    /// The task in this file.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = text::file::read(path, TASK_FILE_LIMIT)
            .with_context(|| format!("cannot read the task in {}", path.display()))?;
        ensure!(!text.trim().is_empty(), "{} is empty; write the task in it", path.display());
        Ok(Self { text: text.trim().to_owned(), file: Some(path.to_owned()) })
    }
}

/// Where the worker works, and what it may do there.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Its edits come back to the checkout after each attempt.
    Checkout,
    /// The same, once a person has approved its plan.
    Plan,
    /// It answers a question about the checkout, and changes nothing.
    ReadOnly,
    /// It edits a copy, and one commit lands.
    Worktree,
}

/// What a person may ask of a task for one worker.
#[derive(Default)]
pub(crate) struct LoopOptions {
    /// The name of the only engine to use.
    pub(crate) worker: Option<String>,
    /// The worker's model, and whether it has the network.
    pub(crate) overrides: Overrides,
    /// Commands that must pass, in place of those detected.
    pub(crate) checks: Vec<String>,
    /// Replaces the standing approvals of `config.toml`.
    pub(crate) allow: Vec<Allow>,
    pub(crate) max_iterations: Option<u32>,
    /// The worker and the checks run in the checkout itself.
    pub(crate) in_place: bool,
    /// Which decision model to ask.
    pub(crate) router: RouterFlags,
    pub(crate) run: RunOptions,
}

/// Starts a task in `repo` with whatever worker is available, and says on the first card what it chose.
pub(crate) fn start(
    task: &TaskText,
    repo: &Path,
    mode: Mode,
    options: &LoopOptions,
    settings: &Settings,
) -> Result<OpenRun> {
    let mut images = images::with_files(Vec::new(), &options.run.images)?;
    let image_notes = match &task.file {
        Some(file) => images::add_linked(&mut images, &task.text, file, repo),
        None => Vec::new(),
    };

    let profiles = Profiles::new(settings, repo, options.run.own_setup);
    // A rehearsal never proposes an agent, so it needs none.
    let is_a_rehearsal = options.router.mock && mode == Mode::Checkout;
    let worker = match available_worker(options, settings)? {
        Some(worker) => worker,
        None if is_a_rehearsal => Engine::Codex,
        None => bail!(advice_without_an_agent(settings)),
    };
    let mut setup = match mode {
        Mode::Worktree => in_a_worktree(&task.text, worker, options, &profiles)?,
        Mode::Checkout | Mode::Plan | Mode::ReadOnly => {
            in_the_checkout(&task.text, worker, mode, options, &profiles)?
        }
    };
    setup.notes.extend(image_notes);
    setup.images = images;
    OpenRun::start(setup, settings, &Store::of(settings)?)
}

/// Starts the loop as the Node tool's `--orchestrate` does, with nothing chosen for the person.
pub(crate) fn start_orchestrated(
    task: &str,
    repo: &Path,
    options: &LoopOptions,
    settings: &Settings,
) -> Result<OpenRun> {
    let profiles = Profiles::new(settings, repo, options.run.own_setup);
    let setup = new_loop(task, options, &profiles)?;
    OpenRun::start(setup, settings, &Store::of(settings)?)
}

fn in_a_worktree(
    task: &str,
    worker: Engine,
    options: &LoopOptions,
    profiles: &Profiles<'_>,
) -> Result<Setup> {
    let workflow = OneBuilder {
        builder: profiles.of(worker, &options.overrides),
        checks: options.checks.clone(),
        router: options.router.clone(),
        run: options.run.clone(),
    };
    workflow.resolve(task, profiles)
}

fn in_the_checkout(
    task: &str,
    worker: Engine,
    mode: Mode,
    options: &LoopOptions,
    profiles: &Profiles<'_>,
) -> Result<Setup> {
    let mut setup = new_loop(task, options, profiles)?;
    if mode == Mode::ReadOnly {
        setup.router = Router::Rules;
        setup.notes.clear();
    } else if setup.notes.is_empty() {
        setup.notes.push(router_note(&setup.router));
    }

    if let Work::Step(step) = &mut setup.work {
        step.read_only = mode == Mode::ReadOnly;
        step.plans_first = mode == Mode::Plan;
        // With no decision model nothing that is read leaves the machine, until the worker's card.
        if setup.router == Router::Rules && step.terminal && !setup.allow.contains(&Allow::Reads) {
            setup.allow.push(Allow::Reads);
        }
        let slot = worker.slot();
        // The policy knows only the two usual engines, so any other must be chosen.
        if Engine::from(slot) != worker {
            step.worker = Some(slot);
            step.profiles[slot] = profiles.of(worker, &options.overrides);
        }
        if setup.router != Router::Mock {
            let is_chosen = chosen_worker(options.worker.as_deref(), profiles.settings)?.is_some();
            setup.notes.push(worker_note(&step.profiles[slot], is_chosen));
        }
    }
    setup.notes.extend(options.run.limit_note());
    Ok(setup)
}

/// The set-up of a new step loop. It resolves everything, and writes nothing.
pub(super) fn new_loop(
    task: &str,
    options: &LoopOptions,
    profiles: &Profiles<'_>,
) -> Result<Setup> {
    let settings = profiles.settings;
    let repo = profiles.dir;
    forge::require_a_known_host(task, settings)?;
    let chosen_engine = chosen_worker(options.worker.as_deref(), settings)?;
    let selection = settings.select(&options.router)?;
    settings.endpoint(&selection.router)?;

    let slots = PerAgent::from_fn(|slot| {
        let engine = match &chosen_engine {
            Some(engine) if engine.slot() == slot => engine.clone(),
            _ => slot.into(),
        };
        profiles.of(engine, &options.overrides)
    });
    let mut config = config::repo::load(repo, &options.checks)?;
    config.proving = options.run.proving.unwrap_or(config.proving);
    config.concessions = config.concessions.with(&options.run.concessions);
    config.in_place |= options.in_place;
    let nest = choose_the_nest(repo, &mut config);

    let id = Uuid::new_v4().to_string();
    let step = StepSetup {
        nest,
        worker: only_slot(chosen_engine.as_ref(), &slots, options),
        profiles: slots,
        max_iterations: options.max_iterations.unwrap_or(DEFAULT_ITERATIONS),
        max_cost: options.run.max_cost,
        github_token: forge::has_a_token(task, settings),
        terminal: options.run.has_a_person(),
        trace: TraceFile::name(repo, Timestamp::now(), &id),
        read_only: false,
        plans_first: false,
    };
    let allow = if options.allow.is_empty() { settings.allow() } else { &options.allow };
    Ok(Setup {
        recent_subjects: Vec::new(),
        id,
        challenger: options.run.challenger(config.proving, profiles)?,
        sandbox: SandboxTerms::new(&config, options.run.no_sandbox),
        config,
        repo: repo.to_owned(),
        task: task.to_owned(),
        router: selection.router,
        allow: allow.to_vec(),
        prompt_timeout_ms: options.run.prompt_timeout_or_default_ms(),
        notes: selection.note.into_iter().collect(),
        banner: None,
        work: Work::Step(Box::new(step)),
        engines: profiles.installed(),
        images: Vec::new(),
        follows: None,
        limits: options.run.limit_terms(),
    })
}

/// Chooses where the loop's worktree has its top. It gives nothing for a run that works in place, and
/// makes one do so if the repository holds the home folder.
fn choose_the_nest(repo: &Path, config: &mut RepoConfig) -> Option<PathBuf> {
    let top = repo.ancestors().find(|folder| text::file::is_git_top(folder)).unwrap_or(repo);
    // A copy of this would be a copy of all that the person has.
    config.in_place |= std::env::home_dir().is_some_and(|home| home.starts_with(top));
    if config.in_place {
        return None;
    }
    Some(worktree::nest_for(top, &neighbours_of(repo, config)))
}

/// The slot that the loop must keep to, if the decision model is not to choose between the two.
fn only_slot(
    chosen_engine: Option<&Engine>,
    slots: &PerAgent<WorkerProfile>,
    options: &LoopOptions,
) -> Option<Agent> {
    if let Some(engine) = chosen_engine {
        return Some(engine.slot());
    }
    // A model's name suits only one of the workers.
    if options.overrides.model.as_ref().is_some_and(|model| model != "default") {
        return Agent::ALL.into_iter().find(|slot| slots[*slot].installed);
    }
    None
}

/// The engine that was chosen, or else the first built-in one that is installed.
fn available_worker(options: &LoopOptions, settings: &Settings) -> Result<Option<Engine>> {
    if let Some(engine) = chosen_worker(options.worker.as_deref(), settings)? {
        return Ok(Some(engine));
    }
    let mut built_in = settings.engines().filter(|engine| engine.command().is_none());
    Ok(built_in.find(worker::is_installed))
}

/// Says what to do when no agent was chosen, and no built-in one is installed.
fn advice_without_an_agent(settings: &Settings) -> String {
    match settings.engines().find(worker::is_installed) {
        Some(own) => format!(
            "no built-in agent is installed; to use your own, add `--worker {}`",
            own.name()
        ),
        None => "no agent is installed; run `npm install -g @openai/codex` or \
                 `npm install -g @anthropic-ai/claude-code`, or try `dev-agent demo`"
            .into(),
    }
}

fn worker_note(profile: &WorkerProfile, is_chosen: bool) -> String {
    let name = agent_label(profile);
    if is_chosen {
        format!("The agent is {name}.")
    } else {
        format!("The agent is {name}. Use --worker to choose another.")
    }
}

fn router_note(router: &Router) -> String {
    match router {
        Router::Model { provider, model, .. } => {
            format!("{model} on {provider} suggests each step.")
        }
        Router::Rules => "Fixed rules choose each step.".into(),
        Router::Mock => {
            "This is a rehearsal: fixed rules choose each step, and propose no agent.".into()
        }
    }
}
