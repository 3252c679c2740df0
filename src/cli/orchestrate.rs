//! `--orchestrate`: the step loop, started as the Node tool starts it.

use std::process::ExitCode;

use anyhow::Result;

use super::command_line::DirectArgs;
use super::flags::WithoutKey;
use super::report::{self, Reporting};
use crate::task::{RunOptions, step_loop};
use crate::ui::FrontEnds;

/// Runs the approval loop on the folder and the task of the form without a command.
pub(super) fn run(args: &DirectArgs) -> Result<ExitCode> {
    let flags = &args.flags;
    let (repo, task) = args.repo_and_task()?;
    let settings = flags.provider.settings()?;
    let run_options =
        RunOptions { prompt_timeout_ms: flags.screen.prompt_timeout_ms(), ..RunOptions::default() };
    let options = flags.options(run_options, WithoutKey::Fail);
    let run = step_loop::start_orchestrated(&task, &repo, &options, &settings)?;
    let front_ends = FrontEnds { plain: flags.screen.plain, page: false };
    report::drive(run, Reporting { front_ends, json: false })
}
