//! `pr`: a pull request for a run that has ended well, or for a proof.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::{PullFlags, RunFlags, ScreenArgs, commit_message};
use super::log::load_settings;
use super::report;
use crate::protocol::Attendance;
use crate::task::proposal::{self, ProposalOptions};
use crate::task::proving::Subject;

#[derive(Args)]
pub(super) struct PrArgs {
    /// A run's id, or the start of it [default: the last that was accepted in this repository]
    run: Option<String>,
    /// The name of the branch on the remote
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The whole message, for a change that has no commit yet
    #[arg(long, value_name = "TEXT", value_parser = commit_message)]
    message: Option<String>,
    /// Ask nothing, and push what passes
    #[arg(long, conflicts_with = "page")]
    unattended: bool,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    #[command(flatten)]
    pull: PullFlags,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    screen: ScreenArgs,
}

/// The `pr` command.
pub(super) fn run(args: &PrArgs) -> Result<ExitCode> {
    let settings = load_settings(args.env_file.as_deref())?;
    let subject = match &args.run {
        Some(run) => Subject::named(Some(run), settings)?,
        None => Subject::last_accepted(!args.unattended, settings)?,
    };
    let options = ProposalOptions {
        branch: args.branch.clone(),
        message: args.message.clone(),
        attendance: if args.unattended { Attendance::Unattended } else { Attendance::Person },
        pull: args.pull.options(),
        run: args.any_run.options(&args.screen),
    };
    let run = proposal::propose(subject, &options)?;
    report::drive(run, args.any_run.reporting(&args.screen))
}
