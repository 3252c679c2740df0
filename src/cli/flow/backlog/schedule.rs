//! Which ticket starts next, and when the backlog is over.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;
use std::sync::RwLock;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::delivery::Depot;
use super::folder::{self, TICKETS_LIMIT};
use super::table::{Standing, Table, Update};
use super::tracker::Tracker;
use crate::cli::args::folder as existing_folder;
use crate::cli::flow::args::DeliverArgs;
use crate::cli::flow::catalog::{self, Source};
use crate::cli::flow::report::Reporter;
use crate::cli::flow::team::Team;
use crate::cli::here::project_folder;
use crate::cli::output;
use crate::config::GITHUB_TOKENS;
use crate::job::Job;
use crate::protocol::{Section, Signal, Status, Tone};
use crate::run::{Store, forward_signals};
use crate::ui::{TerminalMux, Turn};
use crate::view::Input;

const TICK: Duration = Duration::from_secs(1);

pub(in crate::cli::flow) fn deliver(args: &DeliverArgs) -> Result<ExitCode> {
    let flags = &args.backlog;
    let (here, settings) = (existing_folder(Path::new("."))?, args.flags.provider.settings()?);
    let profile = |spec: &_| catalog::profile(&settings, spec);
    let team =
        Team::new(project_folder()?, Source::find(&args.flow)?, &args.flags, &settings, &profile)?;
    team.require_a_ticket_first()?;
    let tickets = args.ticket.as_ref().map(|it| existing_folder(Path::new(it))).transpose()?;

    let turn = if flags.jobs() == 1 { Turn::WholeRun } else { Turn::WhileItAsks };
    let terminal = TerminalMux::new(turn, args.flags.terms.front_ends(&args.flags.screen));
    let (job, (updates, inbox)) = (Job::quiet(settings.masker()), mpsc::channel());
    let _signals = forward_signals({
        let (terminal, job) = (terminal.clone(), job.clone());
        move |input| match input {
            Input::Signal(signal) => {
                terminal.signal(signal);
                job.cancel();
            }
            _ => terminal.suspend(),
        }
    })?;
    let environment = team.environment().passing(&GITHUB_TOKENS.map(str::to_owned));
    let depot = Depot {
        team,
        settings: &settings,
        flags,
        folder: tickets.as_deref(),
        tracker: Tracker { dir: &here, environment, job: &job },
        store: Store::new(settings.state_dir()?),
        terminal,
        room: RwLock::default(),
        updates,
    };
    let mut table = Table::default();
    let names = depot.folder.map(folder::tickets).transpose()?.into_iter().flatten();
    names.filter(|name| depot.is_ours(name)).for_each(|name| table.add(name));

    let reporter = Reporter::new(args.flags.terms.json)?;
    let outcome = depot.work_through(&mut table, &inbox);
    depot.terminal.post([], Vec::new());
    finish(&table, outcome, depot.terminal.signalled(), reporter)
}

impl Depot<'_> {
    fn is_ours(&self, ticket: &str) -> bool {
        self.flags.shard.is_none_or(|shard| shard.takes(ticket))
    }

    /// An error is the tracker's. What had started by then still runs to its end.
    fn work_through(&self, table: &mut Table, inbox: &Receiver<(usize, Update)>) -> Result<()> {
        let (jobs, mut outcome) = (self.flags.jobs(), Ok(()));
        // A tracker with nothing new is asked again only once a ticket has ended.
        let mut may_have_more = true;
        thread::scope(|scope| {
            loop {
                let is_stopping = outcome.is_err()
                    || self.terminal.signalled().is_some()
                    || (table.has_a_setback() && !self.flags.keep_going);
                if may_have_more && !is_stopping && table.count(Standing::Running) < jobs {
                    outcome = self.ask_the_tracker(table);
                    let next = table.take();
                    may_have_more = next.is_some();
                    if let Some((key, mut row)) = next {
                        scope.spawn(move || {
                            let deliver = AssertUnwindSafe(|| self.deliver(key, row.clone()));
                            let ended = catch_unwind(deliver).unwrap_or_else(|_| {
                                row.end(
                                    Standing::Error,
                                    "It crashed; this is a fault in dev-agent.",
                                );
                                row
                            });
                            self.tell(key, Update::Ended(ended));
                        });
                    }
                } else if table.count(Standing::Running) == 0 {
                    return outcome;
                } else {
                    let news = inbox.recv_timeout(TICK).ok().and_then(|(key, update)| {
                        may_have_more |= matches!(update, Update::Ended(_));
                        table.update(key, update, self.terminal.hides_progress())
                    });
                    self.terminal.post(news, table.progress());
                }
            }
        })
    }

    /// Takes one ticket for each answer, since the rest may be closed before their turn.
    fn ask_the_tracker(&self, table: &mut Table) -> Result<()> {
        let Some(next) = &self.flags.next else { return Ok(()) };
        let is_new = |ticket: &String| table.rows.iter().all(|row| row.ticket != *ticket);
        let mut open = self.tracker.list(next)?.into_iter().filter(|it| self.is_ours(it));
        if let Some(ticket) = open.find(is_new) {
            ensure!(
                table.rows.len() < TICKETS_LIMIT,
                "--next has given {TICKETS_LIMIT} tickets; deliver again for the rest"
            );
            table.add(ticket);
        }
        Ok(())
    }
}

fn finish(
    table: &Table,
    outcome: Result<()>,
    signal: Option<Signal>,
    reporter: Reporter,
) -> Result<ExitCode> {
    let error = outcome.err().filter(|_| signal.is_none()).map(|error| format!("{error:#}"));
    let status = match error {
        Some(_) => Status::Fail,
        None if signal.is_some() && table.status() == Status::Pass => Status::Paused,
        None => table.status(),
    };
    let mut report = table.report(status);
    report.push(Section::new("The tracker", Tone::Bad, error.clone()));
    // After a hang-up there is no terminal to print on, and the exit code still holds.
    let _ = output::line("").and_then(|()| output::sections(&report));
    reporter.print(&table.json(status, error))?;
    Ok(ExitCode::from(signal.map_or(status.flow_exit_code(), Signal::exit_code)))
}
