//! `run`: the step loop in the current folder, with whatever is at hand.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::args::{LoopFlags, folder, task_from_words};
use super::here::project_folder;
use super::orchestrate::Launch;
use crate::protocol::{Agent, Router};
use crate::text;
use crate::view::seat_name;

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
    flags: LoopFlags,
}

pub(super) fn run(RunArgs { task, file, flags }: RunArgs) -> Result<ExitCode> {
    flags.worker()?;
    let task = file.map_or_else(|| task_from_words(&task), |file| task_from_file(&file))?;
    // A check on the command line is meant for where it was typed.
    let repo = if flags.check.is_empty() { project_folder()? } else { folder(Path::new("."))? };
    let mut launch = Launch::new(repo, task, &flags, flags.provider.settings()?, true)?;
    let options = &launch.options;
    let installed = Agent::ALL.into_iter().find(|agent| options.profiles[*agent].installed);
    let worker = match (options.worker, installed) {
        (Some(chosen), _) => format!("The worker is {}.", seat_name(&options.profiles[chosen])),
        (None, Some(found)) => format!(
            "The worker is {}, which is installed. --worker chooses one.",
            seat_name(&options.profiles[found])
        ),
        (None, None) => bail!(
            "no worker is installed; run `npm install -g @openai/codex` or \
             `npm install -g @anthropic-ai/claude-code`, or try `dev-agent demo`"
        ),
    };
    let setup = &mut launch.setup;
    if setup.notes.is_empty() {
        setup.notes.push(match &setup.router {
            Router::Model { provider, model, .. } => {
                format!("{model} on {provider} suggests each step.")
            }
            _ => "Fixed rules choose each step.".into(),
        });
    }
    setup.notes.push(worker);
    launch.run_and_report()
}

fn task_from_file(path: &Path) -> Result<String> {
    let text = text::file::read(path, TASK_FILE_LIMIT)
        .with_context(|| format!("cannot read the task in {}", path.display()))?;
    ensure!(!text.trim().is_empty(), "{} is empty; write the task in it", path.display());
    Ok(text.trim().to_owned())
}
