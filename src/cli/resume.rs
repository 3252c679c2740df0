//! `resume`: going on with a run, or following up on one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::{FlowRunFlags, RunFlags, ScreenArgs, iterations, judge, name_and_seats};
use super::log::load_settings;
use super::report::{self, JsonOutput, Reporting};
use super::{flow, output};
use crate::flow::file::SeatSpec;
use crate::protocol::{Section, Tone};
use crate::run::{RunFolder, Store};
use crate::task::resume::{self, ResumeOptions};
use crate::task::workflow::{JudgeOption, SeatChanges};
use crate::task::{BacklogRecord, SavedRun, backlog};

#[derive(Args)]
pub(super) struct ResumeArgs {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
    /// Start a workflow's task from the beginning, as a new run with the same settings
    #[arg(long, conflicts_with = "note")]
    afresh: bool,
    /// For the inbox: deliver the backlog of this record again
    #[arg(long, hide = true, conflicts_with = "run")]
    backlog: Option<String>,
    /// How many steps the run may take in all, those already taken included
    #[arg(long, value_name = "N", value_parser = iterations())]
    max_iterations: Option<u32>,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Tell the agent this. On a run that has finished, it starts a follow-up in the same session
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Use this agent from now on
    #[arg(long, value_name = "AGENT")]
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
    /// Choose another agent for a seat, as in builder=codex or reviewers.3=claude (repeatable)
    #[arg(long, value_name = "SEAT=AGENT,…", value_parser = name_and_seats)]
    seat: Vec<(String, Vec<SeatSpec>)>,
    /// Fill every other seat with this one agent
    #[arg(long, value_name = "AGENT")]
    solo: Option<SeatSpec>,
    /// What decides which review findings go back, from now on
    #[arg(long, value_name = "rules|FILE", value_parser = judge)]
    judge: Option<JudgeOption>,
}

/// The `resume` command.
pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let settings = load_settings(args.env_file.as_deref())?;
    let reporting = args.any_run.reporting(&args.screen);
    if let Some(name) = &args.backlog {
        let store = Store::of(&settings)?;
        store.refuse_an_agent("resume")?;
        return flow::go_on(BacklogRecord::named(&store, name)?, None, reporting);
    }
    let saved = SavedRun::named(args.run.as_deref(), settings)?;
    let options = ResumeOptions {
        afresh: args.afresh,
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
    let folder = run.folder.clone();
    let exit_code = report::drive(run, reporting)?;
    // The exit code and the JSON are the run's own, whatever becomes of the rest.
    if let Err(error) = go_on_with_its_backlog(&folder, &saved.store, reporting) {
        report::print(&[Section::new(
            "Its backlog cannot go on",
            Tone::Warning,
            [format!("{error:#}")],
        )]);
    }
    Ok(exit_code)
}

/// Files the run's ticket and starts what waited for it, as its backlog would have.
fn go_on_with_its_backlog(run: &RunFolder, store: &Store, reporting: Reporting) -> Result<()> {
    let Some(place) = backlog::after_the_run(run)? else { return Ok(()) };
    JsonOutput::reserve(reporting)?;
    let record = BacklogRecord::named(store, &place.record)?;
    output::line("\nThe run was a ticket of a backlog, which now goes on.")?;
    flow::go_on(record, Some(place.ticket), Reporting { json: false, ..reporting })?;
    Ok(())
}
