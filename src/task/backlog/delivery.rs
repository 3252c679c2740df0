//! One ticket of a backlog, from claiming it to filing it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::filing::{self, DONE};
use super::folder::patterns_for_the_others;
use super::history::{self, EarlierTry, History, Leftover, NewestRun};
use super::page::Tickets;
use super::scheduler::Attempt;
use super::table::{Row, TicketStatus};
use super::tracker::Tracker;
use crate::config::Settings;
use crate::flow::file::panel_of;
use crate::flow::ticket::TICKET_LIMIT;
use crate::git::{Branch, Worktree};
use crate::protocol::{
    BacklogPlace, Check, Ending, FlowResumption, FlowSetup, Judge, Limit, Resumption, Seating,
    Setup, Signal, Status, Work,
};
use crate::run::{Store, remove_leftover};
use crate::task::backlog_record::BacklogRecord;
use crate::task::input_files::address_of;
use crate::task::launch::{self, OpenRun, flow_of};
use crate::task::workflow::Team;
use crate::text::file;
use crate::ui::TerminalMux;
use crate::view::View;

const EDITED: &str = " The ticket was edited meanwhile, so it stays.";

/// What all the deliveries share.
pub(super) struct Backlog<'a> {
    pub(super) team: &'a Team<'a>,
    pub(super) record: BacklogRecord,
    /// The ticket whose run this process has just finished, if that is why the backlog goes on.
    pub(super) finished: Option<String>,
    pub(super) began: SystemTime,
    /// The folder of tickets, unless they come from a tracker.
    pub(super) folder: Option<&'a Path>,
    pub(super) tracker: Tracker,
    pub(super) store: Store,
    pub(super) settings: &'a Settings,
    pub(super) terminal: TerminalMux,
    /// What `--page` lists.
    pub(super) page: Option<Arc<Tickets>>,
    /// The usage limits in force, as each ticket's run last knew them.
    pub(super) limits: Arc<Mutex<BTreeMap<usize, Vec<Limit>>>>,
}

/// What a delivery tells the backlog's loop.
pub(super) enum Update {
    /// Its run has started, with this id.
    Began(String),
    /// Its run says what it is doing.
    Doing(String),
    Ended(Row),
}

/// One try at one ticket, on a thread of its own.
pub(super) struct Delivery<'a> {
    pub(super) backlog: &'a Backlog<'a>,
    /// The ticket's place in the table.
    pub(super) key: usize,
    pub(super) attempt: Attempt,
    pub(super) row: Row,
    pub(super) updates: Sender<(usize, Update)>,
}

impl Delivery<'_> {
    /// Claims the ticket, builds it, and files it if it has landed. The row says how that went.
    pub(super) fn run(&mut self) -> Result<()> {
        self.row.has_conflicted = false;
        let Backlog { team, folder, store, .. } = self.backlog;
        let path = folder.map(|folder| folder.join(&self.row.ticket));
        let path = path.as_deref();
        let ticket = match path {
            Some(path) => path.display().to_string(),
            None => self.row.ticket.clone(),
        };
        let claim = store.claim(&team.repo, &ticket)?;
        let is_gone = path.is_some_and(|path| !path.exists() && team.hidden_ticket(path).is_none());
        if claim.is_none() || is_gone {
            self.row.end(TicketStatus::Skipped, "Another dev-agent has taken it, or it was moved.");
            return Ok(());
        }

        let setup = self.setup(&ticket, path)?;
        let text_as_built = path.and_then(|path| self.text_of(path));
        let Some((worktree, ending)) = self.build(setup)? else { return Ok(()) };
        if ending.status != Status::Pass {
            return Ok(());
        }
        if history::commit_of(&ending).is_none() {
            self.row.status = TicketStatus::Unchanged;
            self.row.summary += " Nothing landed, so the ticket stays open.";
            return Ok(());
        }

        if let Some(path) = path
            && path.exists()
            && self.text_of(path) != text_as_built
            && !history::wrote(&worktree, &ending, path)
        {
            self.row.summary += EDITED;
            return Ok(());
        }
        self.file(&ticket, &worktree).context(
            "it has landed, but could not be marked as done; run `deliver` again to mark it",
        )
    }

    /// The run that would deliver `ticket`, which is at `path` unless a tracker gave it.
    fn setup(&self, ticket: &str, path: Option<&Path>) -> Result<Setup> {
        let Backlog { team, settings, record, .. } = self.backlog;
        let protected =
            path.map(|path| patterns_for_the_others(path, &team.repo)).unwrap_or_default();
        let setup = team.resolve_on(Some(ticket), &self.branches_needed()?, &protected)?;
        let mut setup = settings.masker().mask_all(setup)?;
        setup.limits.known = self.known_limits();
        if let Work::Flow(flow) = &mut setup.work {
            flow.backlog =
                Some(BacklogPlace { record: record.name(), ticket: self.row.ticket.clone() });
            if let Some(path) = path
                && let Some(terms) = &mut flow.pull
            {
                terms.filing = Some([path.to_owned(), filing::free_name(path, |_| false)]);
            }
        }
        Ok(setup)
    }

    fn text_of(&self, ticket: &Path) -> Option<String> {
        file::read(ticket, TICKET_LIMIT).ok().or_else(|| self.backlog.team.hidden_ticket(ticket))
    }

    /// The branches on which the tickets that this one needs were left.
    fn branches_needed(&self) -> Result<Vec<String>> {
        let Backlog { team, folder, store, settings, .. } = self.backlog;
        let Some(folder) = folder else { return Ok(Vec::new()) };
        let mut addresses = Vec::new();
        for name in &self.row.needs {
            for path in [folder.join(name), folder.join(DONE).join(name)] {
                addresses.push(address_of(&path));
            }
        }
        history::branches_of(&team.repo, &addresses, store, settings)
    }

    fn known_limits(&self) -> Vec<Limit> {
        let by_ticket = self.backlog.limits.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Timestamp::now();
        by_ticket.values().flatten().filter(|limit| limit.until > now).cloned().collect()
    }

    /// Starts a run, or makes do with an earlier one. Gives nothing if it is not ours to build.
    fn build(&mut self, setup: Setup) -> Result<Option<(Worktree, Ending)>> {
        let Backlog { store, settings, tracker, .. } = self.backlog;
        let history = history::find(&setup, store, settings)?;
        if self.backlog.finished.is_some()
            && self.attempt == Attempt::First
            && self.skip_unless_waiting(&history, &setup)?
        {
            return Ok(None);
        }
        for Leftover { folder, worktree, ending } in &history.leftovers {
            remove_leftover(folder, worktree, ending.as_ref())?;
        }

        match history.earlier {
            Some(EarlierTry::Live(run)) => {
                self.row.run = Some(run.id);
                self.row.end(TicketStatus::Skipped, "Another dev-agent is delivering it.");
                return Ok(None);
            }
            Some(EarlierTry::Discarded(run)) => {
                let id = run.short_id();
                let reason = format!(
                    "You discarded its run. To build it after all, edit the ticket, or use `dev-agent resume {id}`."
                );
                self.row.end(TicketStatus::Skipped, reason);
                self.row.run = Some(run.id);
                return Ok(None);
            }
            Some(EarlierTry::Delivered(run, worktree, ending)) => {
                self.row.record(&run, &ending);
                if self.backlog.finished.as_ref() != Some(&self.row.ticket) {
                    self.row.summary.insert_str(0, "Delivered earlier. ");
                }
                return Ok(Some((worktree, *ending)));
            }
            // Its snapshots keep the change, and with no worktree it can never land a second time.
            Some(EarlierTry::Unfinished(_, worktree, _)) if self.attempt == Attempt::Rebuild => {
                worktree.remove(Branch::Delete, &tracker.job)?;
            }
            Some(EarlierTry::Unfinished(run, worktree, old)) if self.has_our_checks(&old) => {
                let resumption = self.resumption(&old, &setup)?;
                let timeout_ms = Some(setup.prompt_timeout_ms);
                let run = OpenRun::resume(&run, resumption, timeout_ms, settings, store)?;
                return Ok(Some((worktree, self.drive(run)?)));
            }
            Some(EarlierTry::Unfinished(..)) | None => {}
        }

        let run = OpenRun::start(setup.clone(), settings, store)?;
        let worktree = launch::worktree(&run.folder, &setup, settings)?;
        let ending = self.drive(run)?;
        self.row.has_conflicted = ending.flow.as_ref().is_some_and(|flow| flow.conflicted);
        Ok(Some((worktree, ending)))
    }

    /// Ends the row of a ticket that a backlog which goes on by itself should not build, and says
    /// whether it did. Such a backlog builds only what it was asked to build and has not yet tried.
    fn skip_unless_waiting(&mut self, history: &History, setup: &Setup) -> Result<bool> {
        if let Some((run, ending)) = &history.needs_a_person {
            self.row.record(run, ending);
            return Ok(true);
        }
        if history.earlier.is_some() {
            return Ok(false);
        }

        let record = &self.backlog.record;
        let own_try = history.newest.as_ref().filter(|run| run.started >= record.started);
        let address = flow_of(setup)?.ticket.as_deref().unwrap_or_default();
        if let Some(NewestRun { folder, landed_before_an_edit: Some(ending), .. }) = own_try {
            self.row.record(folder, ending);
            self.row.summary += EDITED;
            return Ok(true);
        }

        let is_a_newcomer = self.backlog.folder.is_some() && !record.has_waiting(address);
        if own_try.is_some() || is_a_newcomer {
            let reason = "It is new, or was tried already. Run `deliver` again to build it.";
            self.row.end(TicketStatus::Skipped, reason);
            return Ok(true);
        }
        Ok(false)
    }

    /// Whether an earlier run has each `--check`. Its checks were fixed when it started.
    fn has_our_checks(&self, old: &Setup) -> bool {
        let lines = &self.backlog.team.options.checks;
        let mut ours = lines.iter().flat_map(|line| Check::from_line(line));
        let planned = flow_of(old).map(|flow| flow.plan().commands).unwrap_or_default();
        ours.all(|check| planned.iter().any(|command| command.argv == check.command.argv))
    }

    /// The changes that make the `old` run go on as the `new` one would have run.
    fn resumption(&self, old: &Setup, new: &Setup) -> Result<Resumption> {
        let old_flow = flow_of(old)?;
        let new_flow = flow_of(new)?;
        let mut pull = new_flow.pull.clone().map(Box::new);
        if let Some(terms) = &mut pull {
            terms.route.head = old_flow.branch(&old.id);
        }
        let judge = match &new_flow.judge {
            Judge::Model => None,
            other => Some(other.clone()),
        };
        let flow = FlowResumption {
            pull,
            attendance: Some(new_flow.attendance.clone()),
            land: Some(new_flow.land),
            seats: seats_like(old_flow, new_flow),
            judge,
            ..self.backlog.team.terms.clone()
        };
        Ok(Resumption {
            terminal: new_flow.terminal,
            flow,
            engines: new.engines.clone(),
            limits: new.limits.clone(),
            ..Resumption::default()
        })
    }

    fn drive(&mut self, run: OpenRun) -> Result<Ending> {
        let terminal = &self.backlog.terminal;
        let folder = run.folder.clone();
        self.row.run = Some(folder.id.clone());
        self.send_update(Update::Began(folder.id.clone()));

        let key = self.key;
        let updates = self.updates.clone();
        let limits = self.backlog.limits.clone();
        let watch = move |view: &View| {
            limits.lock().unwrap_or_else(PoisonError::into_inner).insert(key, view.limits.clone());
            let _ = updates.send((key, Update::Doing(view.doing())));
        };
        let admit = |port, environment| Ok(terminal.admit(key, port, environment, watch));
        let ending = run.drive_among_others(admit)?;

        self.row.record(&folder, &ending);
        // Ctrl-C on a run's own screen is a key, which only that run hears.
        if let Some(signal) = Signal::behind(ending.exit_code) {
            terminal.signal(signal);
        }
        Ok(ending)
    }

    /// Tells the tracker, and moves the ticket to `done/`. Both may be done again after a crash.
    fn file(&self, ticket: &str, worktree: &Worktree) -> Result<()> {
        let Backlog { team, folder, tracker, .. } = self.backlog;
        tracker.finish(ticket)?;
        if folder.is_some() {
            let land = team.terms.land.unwrap_or_default();
            filing::file(Path::new(ticket), worktree, land, &tracker.job)?;
        }
        Ok(())
    }

    /// Sends `update` to the backlog's loop.
    pub(super) fn send_update(&self, update: Update) {
        // The loop outlives every delivery.
        let _ = self.updates.send((self.key, update));
    }
}

/// Fills each seat of `old` as `new` fills the seat of that name, or else one of that panel.
fn seats_like(old: &FlowSetup, new: &FlowSetup) -> Seating {
    let new_seats: Vec<_> = new.plan().seats.into_iter().map(|(seat, _)| seat).collect();
    let mut seats = Seating::new();
    for (seat, _) in old.plan().seats {
        let same_name = new_seats.iter().find(|other| other.name == seat.name);
        let same_panel =
            new_seats.iter().find(|other| panel_of(&other.name) == panel_of(&seat.name));
        if let Some(counterpart) = same_name.or(same_panel) {
            seats.insert(seat.name, counterpart.profile.clone());
        }
    }
    seats
}
