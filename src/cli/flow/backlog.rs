//! `deliver FOLDER` and `deliver --next`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, value_parser};

use super::args::DeliverArgs;
use super::input_files;
use super::team::Team;
use crate::backlog::{Backlog, Policy, Shard, Tracker};
use crate::cli::args::folder;
use crate::cli::report::{self, JsonOutput};
use crate::config::GITHUB_TOKENS;
use crate::job::Job;
use crate::protocol::Command;
use crate::run::Store;
use crate::ui::{TerminalMux, Turn};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "A backlog")]
pub(super) struct BacklogFlags {
    /// Go on after a ticket that does not pass
    #[arg(long)]
    keep_going: bool,
    /// Build this many tickets at once; they land one at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// Take only share I of N, counted from 1. A ticket's name alone decides its share
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Ask this command for tickets: it prints paths or addresses, one a line
    #[arg(long, value_name = "COMMAND", value_parser = Command::parse, conflicts_with = "ticket")]
    next: Option<Command>,
    /// Run this command, with the ticket as its last argument, once that has landed
    #[arg(long, value_name = "COMMAND", value_parser = Command::parse)]
    finish: Option<Command>,
}

pub(super) fn deliver(args: &DeliverArgs) -> Result<ExitCode> {
    let (BacklogFlags { keep_going, jobs, shard, next, finish }, flags) =
        (&args.backlog, &args.flags);
    let (here, settings) = (folder(Path::new("."))?, flags.provider.settings()?);
    let team = Team::here(&args.flow, flags, &settings)?.for_a_backlog()?;
    let tickets = args.ticket.as_ref().map(|it| folder(Path::new(it))).transpose()?;
    let names = tickets.as_deref().map(input_files::tickets_in).transpose()?;
    let policy = Policy { jobs: jobs.unwrap_or(1).into(), keep_going: *keep_going, shard: *shard };
    let turn = if policy.jobs == 1 { Turn::WholeRun } else { Turn::WhileItAsks };
    let environment = team.environment().passing(&GITHUB_TOKENS.map(str::to_owned));
    let (next, finish, job) = (next.clone(), finish.clone(), Job::quiet(settings.masker()));
    let backlog = Backlog {
        repo: &team.repo,
        folder: tickets.as_deref(),
        resolve: &|ticket| team.resolve(Some(ticket)),
        hidden_ticket: &|path| team.hidden_ticket(path),
        resumption: &team.run_options,
        checks: &flags.check,
        tracker: Tracker { next, finish, dir: here, environment, job },
        store: Store::of(&settings)?,
        settings: &settings,
        terminal: TerminalMux::new(turn, flags.any_run.front_ends(&flags.screen)),
    };
    let json = JsonOutput::reserve(&flags.any_run)?;
    let summary = backlog.work_through(names, policy)?;
    report::print(&summary.report());
    json.print(&summary.json())?;
    Ok(ExitCode::from(summary.exit_code()))
}
