//! The step loop: `run` starts it with whatever is at hand, and `--orchestrate` as it is told.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use uuid::Uuid;

use super::args::{DirectArgs, LoopFlags, RunFlags, WithoutKey, task_from_words};
use super::here::project_folder;
use super::report::start_and_report;
use crate::config::{self, Settings};
use crate::protocol::{Agent, DEFAULT_TIMEOUT_MS, PerAgent, Router, Setup, StepSetup, Work};
use crate::run::TraceFile;
use crate::step::DEFAULT_ITERATIONS;
use crate::text;
use crate::view::seat_name;
use crate::worker::{self, Overrides};

const TASK_FILE_LIMIT: usize = 256 * 1024;

#[derive(Args)]
pub(super) struct RunArgs {
    /// What to do, or a GitHub issue's address
    #[arg(required_unless_present = "file")]
    task: Vec<String>,
    /// Read the task from a file of up to 256 KiB
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    file: Option<PathBuf>,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    flags: LoopFlags,
}

pub(super) fn run(RunArgs { task, file, any_run, flags }: RunArgs) -> Result<ExitCode> {
    flags.worker()?;
    let task = file.map_or_else(|| task_from_words(&task), |file| task_from_file(&file))?;
    let (repo, settings) = (project_folder(&flags.check)?, flags.provider.settings()?);
    let mut setup = new_loop(repo, task, &flags, &settings, WithoutKey::UseRules)?;
    if setup.notes.is_empty() {
        setup.notes.push(match &setup.router {
            Router::Model { provider, model, .. } => {
                format!("{model} on {provider} suggests each step.")
            }
            _ => "Fixed rules choose each step.".into(),
        });
    }
    setup.config.proving = any_run.proving().unwrap_or(setup.config.proving);
    if let Work::Step(step) = &mut setup.work {
        (step.max_cost, step.terminal) = (any_run.max_cost, any_run.has_a_person());
        setup.notes.push(worker_note(step)?);
    }
    start_and_report(setup, &settings, &any_run, &flags.screen)
}

pub(super) fn orchestrate(args: &DirectArgs) -> Result<ExitCode> {
    let ((repo, task), settings) = (args.repo_and_task()?, args.flags.provider.settings()?);
    let setup = new_loop(repo, task, &args.flags, &settings, WithoutKey::Fail)?;
    start_and_report(setup, &settings, &RunFlags::default(), &args.flags.screen)
}

/// Resolves everything, and writes nothing.
pub(super) fn new_loop(
    repo: PathBuf,
    task: String,
    flags: &LoopFlags,
    settings: &Settings,
    without_key: WithoutKey,
) -> Result<Setup> {
    let selection = flags.provider.select(settings, without_key)?;
    settings.endpoint(&selection.router)?;
    let overrides = Overrides {
        model: flags.worker_model.clone(),
        effort: None,
        network: flags.codex_network(),
    };
    let profiles = PerAgent::from_fn(|agent| {
        worker::profile(agent.into(), &settings.worker_settings(agent.name()), &overrides)
    });
    // A model's name suits only one of the workers.
    let only_one = flags.worker_model.as_ref().filter(|model| *model != "default");
    let installed =
        only_one.and_then(|_| Agent::ALL.into_iter().find(|agent| profiles[*agent].installed));
    let id = Uuid::new_v4().to_string();
    let step = StepSetup {
        worker: flags.worker()?.or(settings.worker()).or(installed),
        profiles,
        max_iterations: flags.max_iterations.unwrap_or(DEFAULT_ITERATIONS),
        max_cost: None,
        github_token: settings.has_github_token(),
        terminal: io::stdin().is_terminal(),
        trace: TraceFile::name(&repo, Timestamp::now(), &id),
    };
    Ok(Setup {
        id,
        config: config::repo::load(&repo, &flags.check)?,
        repo,
        task,
        router: selection.router,
        allow: if flags.allow.is_empty() { settings.allow() } else { &flags.allow }.to_vec(),
        prompt_timeout_ms: flags.screen.prompt_timeout.unwrap_or(DEFAULT_TIMEOUT_MS),
        notes: selection.note.into_iter().collect(),
        banner: None,
        work: Work::Step(Box::new(step)),
    })
}

fn worker_note(StepSetup { worker, profiles, .. }: &StepSetup) -> Result<String> {
    let installed = Agent::ALL.into_iter().find(|agent| profiles[*agent].installed);
    Ok(match (*worker, installed) {
        (Some(chosen), _) => format!("The worker is {}.", seat_name(&profiles[chosen])),
        (None, Some(found)) => format!(
            "The worker is {}, which is installed. --worker chooses one.",
            seat_name(&profiles[found])
        ),
        (None, None) => bail!(
            "no worker is installed; run `npm install -g @openai/codex` or \
             `npm install -g @anthropic-ai/claude-code`, or try `dev-agent demo`"
        ),
    })
}

fn task_from_file(path: &Path) -> Result<String> {
    let text = text::file::read(path, TASK_FILE_LIMIT)
        .with_context(|| format!("cannot read the task in {}", path.display()))?;
    ensure!(!text.trim().is_empty(), "{} is empty; write the task in it", path.display());
    Ok(text.trim().to_owned())
}
