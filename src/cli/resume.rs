//! `resume`: going on with a run, or following up on one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::{FlowRunFlags, RunFlags, ScreenArgs, iterations, judge, name_and_seats};
use super::log::load_settings;
use super::report;
use crate::flow::file::SeatSpec;
use crate::task::Saved;
use crate::task::resume::{self, ResumeOptions};
use crate::task::workflow::{SeatChanges, WantedJudge};

#[derive(Args)]
pub(super) struct ResumeArgs {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
    /// How many steps the model may take in all, those already taken included
    #[arg(long, value_name = "N", value_parser = iterations())]
    max_iterations: Option<u32>,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Tell the worker this. On a run that has finished, it starts a follow-up in the same session
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Change who works from now on
    #[arg(long, value_name = "ENGINE")]
    worker: Option<String>,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    workflow: FlowRunFlags,
    #[command(flatten)]
    seats: SeatFlags,
    #[command(flatten)]
    screen: ScreenArgs,
}

#[derive(Args)]
#[command(next_help_heading = "A workflow's team")]
struct SeatFlags {
    /// Replace a seat, as in builder=codex or reviewers.3=claude (repeatable)
    #[arg(long, value_name = "NAME=SEAT,…", value_parser = name_and_seats)]
    seat: Vec<(String, Vec<SeatSpec>)>,
    /// Fill every other seat with this one engine
    #[arg(long, value_name = "ENGINE")]
    solo: Option<SeatSpec>,
    /// Who weighs findings from now on
    #[arg(long, value_name = "rules|FILE", value_parser = judge)]
    judge: Option<WantedJudge>,
}

/// The `resume` command.
pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let settings = load_settings(args.env_file.as_deref())?;
    let saved = Saved::named(args.run.as_deref(), settings)?;
    let options = ResumeOptions {
        max_iterations: args.max_iterations,
        note: args.note.clone(),
        worker: args.worker.clone(),
        seats: SeatChanges {
            seats: args.seats.seat.clone(),
            solo: args.seats.solo.clone(),
            judge: args.seats.judge.clone(),
        },
        workflow: args.workflow.options(),
        run: args.any_run.options(&args.screen),
    };
    let run = resume::open(&saved, &options)?;
    report::drive(run, args.any_run.reporting(&args.screen))
}
