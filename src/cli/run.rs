//! `run`: a task for one agent.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::{LoopFlags, RunFlags, WithoutKey, task_from_words};
use super::report;
use crate::task::project_folder;
use crate::task::step_loop::{self, Mode, TaskText};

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
    /// Have the agent plan without editing, and build the plan once you approve it
    #[arg(long, conflicts_with_all = ["read_only", "worktree", "mock"])]
    plan: bool,
    /// Start from HEAD and land one commit, so that tasks can run side by side
    #[arg(long, conflicts_with_all = ["read_only", "max_iterations", "allow", "mock"])]
    worktree: bool,
    /// Have the agent and the checks run in your checkout itself, for a project that is tied to its path
    #[arg(long, conflicts_with = "worktree")]
    in_place: bool,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    flags: LoopFlags,
}

impl RunArgs {
    fn mode(&self) -> Mode {
        if self.worktree {
            Mode::Worktree
        } else if self.read_only {
            Mode::ReadOnly
        } else if self.plan {
            Mode::Plan
        } else {
            Mode::Checkout
        }
    }
}

/// The `run` command.
pub(super) fn run(args: &RunArgs) -> Result<ExitCode> {
    let RunArgs { any_run, flags, .. } = args;
    flags.rule_out_mistakes()?;
    let task = match &args.file {
        Some(file) => TaskText::read(file)?,
        None => TaskText::typed(task_from_words(&args.task)?),
    };
    let repo = project_folder(&flags.check)?;
    let settings = flags.provider.settings()?;
    let mut options = flags.options(any_run.options(&flags.screen), WithoutKey::UseRules);
    options.in_place = args.in_place;
    let run = step_loop::start(&task, &repo, args.mode(), &options, &settings)?;
    report::drive(run, any_run.reporting(&flags.screen))
}
