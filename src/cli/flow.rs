//! `flow` and `deliver`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand, value_parser};
use serde_json::json;

use super::flags::{
    FlowRunFlags, ProviderArgs, RunFlags, ScreenArgs, WithoutKey, check_line, judge,
    name_and_seats, name_and_value,
};
use super::output;
use super::report::{self, JsonOutput, Reporting};
use crate::config::Settings;
use crate::flow::built_in;
use crate::flow::file::SeatSpec;
use crate::process;
use crate::protocol::Command;
use crate::task::backlog::{BacklogOptions, OpenBacklog, Shard};
use crate::task::workflow::{self, JudgeOption, Source, TeamOptions};
use crate::task::{BacklogRecord, Usage};
use crate::text::{REDACTED, first_line, safe, safe_line};

#[derive(Args)]
pub(super) struct FlowArgs {
    #[command(subcommand)]
    command: FlowCommand,
}

#[derive(Subcommand)]
enum FlowCommand {
    /// Run a workflow in a worktree of its own, and land what passes
    Run {
        /// A name that `flow list` shows, or a file
        #[arg(value_name = "NAME|FILE")]
        flow: String,
        /// The value of its first input, such as a ticket
        input: Option<String>,
        #[command(flatten)]
        flags: Box<FlowFlags>,
    },
    /// Find every mistake in a workflow; nothing runs
    Check {
        #[arg(value_name = "NAME|FILE")]
        flow: String,
    },
    /// List the built-in workflows, and those in .dev-agent/flows
    List,
    /// Print a workflow's file
    Show {
        #[arg(value_name = "NAME")]
        flow: String,
    },
}

#[derive(Args)]
pub(super) struct DeliverArgs {
    /// A Markdown file, a folder of them, or an issue's address
    #[arg(value_name = "TICKET|FOLDER|URL", required_unless_present = "next")]
    ticket: Option<String>,
    /// The workflow to deliver it with
    #[arg(long, value_name = "NAME|FILE", default_value = built_in::DELIVERY)]
    flow: String,
    #[command(flatten)]
    backlog: BacklogFlags,
    #[command(flatten)]
    flags: FlowFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The team")]
struct FlowFlags {
    /// Set an input (repeatable; a list gains an item each time)
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Read inputs from a TOML file
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    /// Choose the agents for a seat (a role in the team), as in reviewers=claude,codex[high]:gpt-5.5 (repeatable)
    #[allow(rustdoc::broken_intra_doc_links, reason = "the brackets are help text")]
    #[arg(long, value_name = "SEAT=AGENT,…", value_parser = name_and_seats)]
    seat: Vec<(String, Vec<SeatSpec>)>,
    /// Fill every seat with this one agent
    #[arg(long, value_name = "AGENT")]
    solo: Option<SeatSpec>,
    /// How many agents may work at once [default: 3, or the largest panel]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    parallel: Option<u8>,
    /// What decides which review findings go back [default: model where the provider has its key, else rules]
    #[arg(long, value_name = "model|rules|FILE", value_parser = judge)]
    judge: Option<JudgeOption>,
    /// A command that must pass, in place of those detected (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    check: Vec<String>,
    #[command(flatten)]
    workflow: FlowRunFlags,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    provider: ProviderArgs,
    #[command(flatten)]
    screen: ScreenArgs,
}

impl FlowFlags {
    fn options(&self) -> TeamOptions {
        TeamOptions {
            inputs: self.set.clone(),
            values_file: self.values.clone(),
            seats: self.seat.clone(),
            solo: self.solo.clone(),
            parallel: self.parallel.map(usize::from),
            judge: self.judge.clone(),
            checks: self.check.clone(),
            router: self.provider.router(WithoutKey::Fail),
            workflow: self.workflow.options(),
            run: self.any_run.options(&self.screen),
        }
    }

    fn reporting(&self) -> Reporting {
        self.any_run.reporting(&self.screen)
    }
}

#[derive(Args)]
#[command(next_help_heading = "A backlog")]
struct BacklogFlags {
    /// Go on after a ticket that does not pass
    #[arg(long)]
    keep_going: bool,
    /// Build this many tickets at once; they land one at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// Take only share I of N, counted from 1. Tickets are shared out by name, and those that depend on each other stay together
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Ask this command for tickets: it prints paths or addresses, one a line
    #[arg(long, value_name = "COMMAND", value_parser = Command::parse, conflicts_with = "ticket")]
    next: Option<Command>,
    /// Run this command, with the ticket as its last argument, once that has landed
    #[arg(long, value_name = "COMMAND", value_parser = Command::parse)]
    finish: Option<Command>,
}

impl BacklogFlags {
    fn any_is_given(&self) -> bool {
        self.keep_going
            || self.jobs.is_some()
            || self.shard.is_some()
            || self.next.is_some()
            || self.finish.is_some()
    }

    fn options(&self, folder: Option<&str>, arguments: Vec<String>) -> BacklogOptions {
        BacklogOptions {
            arguments,
            folder: folder.map(PathBuf::from),
            keep_going: self.keep_going,
            jobs: self.jobs.map_or(1, usize::from),
            shard: self.shard,
            next: self.next.clone(),
            finish: self.finish.clone(),
        }
    }
}

/// The `flow` command.
pub(super) fn run(args: &FlowArgs) -> Result<ExitCode> {
    match &args.command {
        FlowCommand::Run { flow, input, flags } => return run_one(flow, input.as_deref(), flags),
        FlowCommand::Check { flow } => check(flow)?,
        FlowCommand::List => list()?,
        FlowCommand::Show { flow } => output::write(&safe(&Source::find(flow)?.text))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The `deliver` command.
pub(super) fn deliver(args: &DeliverArgs, arguments: &[OsString]) -> Result<ExitCode> {
    let ticket = match args.ticket.as_deref() {
        Some(ticket) if !Path::new(ticket).is_dir() => ticket,
        _ => return deliver_a_backlog(args, arguments),
    };
    ensure!(
        !args.backlog.any_is_given(),
        Usage::new(format!(
            "`{ticket}` is not a folder; --keep-going, --jobs, --shard and --finish need one, or --next"
        ))
    );
    run_one(&args.flow, Some(ticket), &args.flags)
}

fn run_one(flow: &str, input: Option<&str>, flags: &FlowFlags) -> Result<ExitCode> {
    let settings = flags.provider.settings()?;
    let run = workflow::start(flow, input, &flags.options(), &settings)?;
    report::drive(run, flags.reporting())
}

fn deliver_a_backlog(args: &DeliverArgs, arguments: &[OsString]) -> Result<ExitCode> {
    let settings = args.flags.provider.settings()?;
    let reporting = args.flags.reporting();
    let team_options = args.flags.options();
    let arguments = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let options = args.backlog.options(args.ticket.as_deref(), arguments);
    let backlog = OpenBacklog::new(&args.flow, options, &team_options, &settings)?;
    drive_the_backlog(backlog, reporting)
}

/// The command line in a backlog's record.
#[derive(Parser)]
struct SavedCommand {
    #[command(flatten)]
    args: DeliverArgs,
}

/// Goes on with the backlog of `record`, by the command that began it, though shown as `reporting` says.
/// `finished` is the ticket whose run this process has just taken to its end.
pub(super) fn go_on(
    record: BacklogRecord,
    finished: Option<String>,
    reporting: Reporting,
) -> Result<ExitCode> {
    ensure!(
        !record.arguments.iter().any(|word| word.contains(REDACTED)),
        "its command held a key, which was not saved; run `dev-agent deliver` again"
    );
    std::env::set_current_dir(&record.dir).with_context(|| {
        format!("{} is gone; run `dev-agent deliver` again in its new place", record.dir.display())
    })?;
    let SavedCommand { args } = SavedCommand::try_parse_from(&record.arguments)
        .ok()
        .context("this dev-agent cannot read its command; run `dev-agent deliver` again")?;
    let settings = args.flags.provider.settings()?;
    let mut team_options = args.flags.options();
    team_options.run.has_a_page = reporting.front_ends.page;
    let options = args.backlog.options(args.ticket.as_deref(), record.arguments.clone());
    let backlog = OpenBacklog::new(&args.flow, options, &team_options, &settings)?;
    drive_the_backlog(backlog.going_on(record, finished), reporting)
}

fn drive_the_backlog(backlog: OpenBacklog<'_>, reporting: Reporting) -> Result<ExitCode> {
    if process::is_in_background() {
        let log = backlog.output_file()?;
        let id = std::process::id();
        let text = format!(
            "The backlog is process {id}, which `kill {id}` stops. Its output is in {}",
            log.display()
        );
        report::go_to_the_background(reporting, json!({ "pid": id }), &text, &log)?;
    }
    let json = JsonOutput::reserve(reporting)?;
    let announce_page = |address: &str| output::line(&format!("The backlog's page: {address}"));
    let summary = backlog.deliver(reporting.front_ends, announce_page)?;
    report::print(&summary.report());
    json.print(&summary.json())?;
    Ok(ExitCode::from(summary.exit_code()))
}

fn check(name: &str) -> Result<()> {
    let source = Source::find(name)?;
    for warning in source.check(&Settings::load(None)?)? {
        output::line(&safe_line(&format!("! {warning}")))?;
    }
    output::line(&safe_line(&format!("{} has no mistake.", source.shown)))
}

fn list() -> Result<()> {
    let settings = Settings::load(None)?;
    let names = workflow::names();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
    for name in &names {
        let about = match Source::find(name).and_then(|source| source.parse_as_written(&settings)) {
            Ok(file) => first_line(&file.about, 200),
            Err(_) => format!("It cannot run; `dev-agent flow check {name}` says why."),
        };
        output::line(safe_line(&format!("{name:<width$}  {about}")).trim_end())?;
    }
    Ok(())
}
