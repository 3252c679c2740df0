//! The step loop: `run` starts it with whatever is at hand, and `--orchestrate` as it is told.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use uuid::Uuid;

use super::args::{DirectArgs, LoopFlags, RunFlags, WithoutKey, task_from_words};
use super::here::project_folder;
use super::report::start_and_report;
use super::{flow, images};
use crate::protocol::{
    Agent, DEFAULT_TIMEOUT_MS, Engine, LimitTerms, PerAgent, Router, Setup, StepSetup, Work,
};
use crate::run::{Store, TraceFile};
use crate::step::DEFAULT_ITERATIONS;
use crate::view::seat_name;
use crate::worker::{self, Overrides, Profiles};
use crate::{config, forge, text};

const TASK_FILE_LIMIT: usize = 256 * 1024;

#[derive(Args)]
pub(super) struct RunArgs {
    /// What to do, or an issue's address
    #[arg(required_unless_present = "file")]
    task: Vec<String>,
    /// Read the task from a file of up to 256 KiB
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    file: Option<PathBuf>,
    /// Ask a question: one call that changes nothing, and its whole answer
    #[arg(long)]
    read_only: bool,
    /// Work in a copy of the repository and land one commit, so that tasks can run side by side
    #[arg(long, conflicts_with_all = ["read_only", "max_iterations", "allow", "mock"])]
    worktree: bool,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    flags: LoopFlags,
}

pub(super) fn run(args: RunArgs) -> Result<ExitCode> {
    let RunArgs { task, file, read_only, worktree, any_run, flags } = args;
    flags.rule_out_mistakes()?;
    let task = file.as_deref().map_or_else(|| task_from_words(&task), task_from_file)?;
    let (repo, settings) = (project_folder(&flags.check)?, flags.provider.settings()?);
    let mut images = images::named(Vec::new(), &any_run.image)?;
    let unusable = file.map(|file| images::add_linked(&mut images, &task, &file, &repo));
    let profiles = Profiles::new(&settings, &repo, any_run.own_setup);
    let (worker, is_chosen) = (worker_for(&flags, &profiles)?, flags.worker(&settings)?.is_some());
    let mut setup = match worktree {
        true => flow::in_a_worktree(&task, &worker, &flags, &any_run, &profiles)?,
        false => new_loop(task, &flags, &profiles, WithoutKey::UseRules)?,
    };
    if let Work::Step(step) = &mut setup.work {
        (step.max_cost, step.terminal) = (any_run.max_cost, any_run.has_a_person());
        step.read_only = read_only;
        // The policy knows only the two usual engines, so any other must be chosen.
        if Engine::from(worker.slot()) != worker {
            step.worker = Some(worker.slot());
            step.profiles[worker.slot()] = profiles.of(worker.clone(), &overrides(&flags));
        }
        if read_only {
            (setup.router, setup.notes) = (Router::Rules, Vec::new());
        } else if setup.notes.is_empty() {
            setup.notes.push(router_note(&setup.router));
        }
        let found = if is_chosen { "" } else { ". Use --worker to choose another" };
        setup
            .notes
            .push(format!("The worker is {}{found}.", seat_name(&step.profiles[worker.slot()])));
        setup.notes.extend(any_run.limit_note());
        setup.limits = any_run.limit_terms();
        setup.config.proving = any_run.proving().unwrap_or(setup.config.proving);
    }
    setup.notes.extend(unusable.into_iter().flatten());
    setup.images = images;
    start_and_report(setup, &settings, &any_run, &flags.screen)
}

pub(super) fn orchestrate(args: &DirectArgs) -> Result<ExitCode> {
    let ((repo, task), settings) = (args.repo_and_task()?, args.flags.provider.settings()?);
    let profiles = Profiles::new(&settings, &repo, false);
    let setup = new_loop(task, &args.flags, &profiles, WithoutKey::Fail)?;
    start_and_report(setup, &settings, &RunFlags::default(), &args.flags.screen)
}

/// Resolves everything, and writes nothing.
pub(super) fn new_loop(
    task: String,
    flags: &LoopFlags,
    profiles: &Profiles<'_>,
    without_key: WithoutKey,
) -> Result<Setup> {
    let (settings, repo) = (profiles.settings, profiles.dir);
    forge::require_a_known_host(&task, settings)?;
    let chosen = flags.worker(settings)?;
    let selection = flags.provider.select(settings, without_key)?;
    settings.endpoint(&selection.router)?;
    let slots = PerAgent::from_fn(|slot| {
        let engine = chosen.clone().filter(|engine| engine.slot() == slot);
        profiles.of(engine.unwrap_or_else(|| slot.into()), &overrides(flags))
    });
    // A model's name suits only one of the workers.
    let only_one = flags.worker_model.as_ref().filter(|model| *model != "default");
    let installed = only_one.and_then(|_| Agent::ALL.into_iter().find(|it| slots[*it].installed));
    let id = Uuid::new_v4().to_string();
    let step = StepSetup {
        worker: chosen.map(|engine| engine.slot()).or(installed),
        profiles: slots,
        max_iterations: flags.max_iterations.unwrap_or(DEFAULT_ITERATIONS),
        max_cost: None,
        github_token: forge::has_a_token(&task, settings),
        terminal: crate::process::has_a_person(),
        trace: TraceFile::name(repo, Timestamp::now(), &id),
        read_only: false,
    };
    let given = if flags.allow.is_empty() { settings.allow() } else { &flags.allow };
    Ok(Setup {
        id,
        config: config::repo::load(repo, &flags.check)?,
        repo: repo.to_owned(),
        task,
        router: selection.router,
        allow: [given, &Store::of(settings)?.approvals(repo).read()?].concat(),
        prompt_timeout_ms: flags.screen.patience_ms().unwrap_or(DEFAULT_TIMEOUT_MS),
        notes: selection.note.into_iter().collect(),
        banner: None,
        work: Work::Step(Box::new(step)),
        engines: profiles.installed(),
        images: Vec::new(),
        follows: None,
        limits: LimitTerms::default(),
    })
}

pub(super) fn overrides(flags: &LoopFlags) -> Overrides {
    Overrides { model: flags.worker_model.clone(), effort: None, network: flags.codex_network() }
}

/// The engine that was chosen, or else the first built-in one that is installed.
fn worker_for(flags: &LoopFlags, Profiles { settings, .. }: &Profiles<'_>) -> Result<Engine> {
    let mut built_in = settings.engines().filter(|engine| engine.command().is_none());
    match flags.worker(settings)?.or_else(|| built_in.find(worker::is_installed)) {
        Some(engine) => Ok(engine),
        None => bail!(
            "no worker is installed; run `npm install -g @openai/codex` or \
             `npm install -g @anthropic-ai/claude-code`, or try `dev-agent demo`"
        ),
    }
}

fn router_note(router: &Router) -> String {
    match router {
        Router::Model { provider, model, .. } => {
            format!("{model} on {provider} suggests each step.")
        }
        _ => "Fixed rules choose each step.".into(),
    }
}

fn task_from_file(path: &Path) -> Result<String> {
    let text = text::file::read(path, TASK_FILE_LIMIT)
        .with_context(|| format!("cannot read the task in {}", path.display()))?;
    ensure!(!text.trim().is_empty(), "{} is empty; write the task in it", path.display());
    Ok(text.trim().to_owned())
}
