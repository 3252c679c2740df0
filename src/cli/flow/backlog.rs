//! `deliver FOLDER` and `deliver --next`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::json;

use super::args::DeliverArgs;
use super::input_files;
use super::team::Team;
use crate::backlog::{Backlog, Policy, Shard, Tickets, Tracker};
use crate::cli::args::folder;
use crate::cli::output;
use crate::cli::report::{self, JsonOutput};
use crate::config::FORGE_TOKENS;
use crate::job::Job;
use crate::process;
use crate::protocol::Command;
use crate::run::Store;
use crate::ui::{Front, Site, TerminalMux, Turn};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "A backlog")]
pub(super) struct BacklogFlags {
    /// Go on after a ticket that does not pass
    #[arg(long)]
    keep_going: bool,
    /// Build this many tickets at once; they land one at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// Take only share I of N, counted from 1. A ticket's name decides its share, or that of its chain's first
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
    let team = Team::here(&args.flow, flags, &settings)?.for_a_backlog(args.ticket.is_some())?;
    let tickets = args.ticket.as_ref().map(|it| folder(Path::new(it))).transpose()?;
    let names = tickets.as_deref().map(input_files::backlog_in).transpose()?;
    let policy = Policy { jobs: jobs.unwrap_or(1).into(), keep_going: *keep_going, shard: *shard };
    let turn = if policy.jobs == 1 { Turn::WholeRun } else { Turn::WhileItAsks };
    let environment = team.environment().passing(&FORGE_TOKENS.map(str::to_owned));
    let (next, finish, job) = (next.clone(), finish.clone(), Job::quiet(settings.masker()));
    let store = Store::of(&settings)?;
    if process::is_in_background() {
        let (log, id) = (store.backlog_log()?, std::process::id());
        let text = format!(
            "The backlog is process {id}, which `kill {id}` stops. Its output is in {}",
            log.display()
        );
        report::go_to_the_background(&flags.any_run, json!({ "pid": id }), &text, &log)?;
    }
    let json = JsonOutput::reserve(&flags.any_run)?;
    let page = flags
        .any_run
        .page
        .then(|| Tickets::new(&team.repo, &settings).map(Arc::new))
        .transpose()?;
    let site = page.clone().map(|tickets| Site::of(tickets, Front::WaitingRun)).transpose()?;
    let address = site.as_ref().map(|site| site.address().to_owned());
    address.iter().try_for_each(|it| output::line(&format!("The backlog's page: {it}")))?;
    let backlog = Backlog {
        repo: &team.repo,
        folder: tickets.as_deref(),
        resolve: &|ticket, branches| team.resolve_on(Some(ticket), branches),
        hidden_ticket: &|path| team.hidden_ticket(path),
        resumption: &team.run_options,
        checks: &flags.check,
        tracker: Tracker { next, finish, dir: here, environment, job },
        store,
        settings: &settings,
        terminal: TerminalMux::new(turn, flags.screen.plain, address),
        page,
        limits: Arc::default(),
    };
    let summary = backlog.work_through(names, policy)?;
    drop(site);
    report::print(&summary.report());
    json.print(&summary.json())?;
    Ok(ExitCode::from(summary.exit_code()))
}
