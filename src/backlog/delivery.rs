//! One ticket of a backlog, from claiming it to filing it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::history::{self, Earlier};
use super::scheduler::Attempt;
use super::table::{Row, TicketStatus};
use super::tracker::Tracker;
use super::{DONE, Tickets, filing};
use crate::config::Settings;
use crate::flow::file::panel_of;
use crate::flow::ticket::TICKET_LIMIT;
use crate::git::{Branch, Worktree};
use crate::launch::{self, OpenRun, flow_of};
use crate::protocol::{
    Check, Ending, FlowResumption, FlowSetup, Judge, Limit, Resumption, Setup, Signal, Status,
    Work, WorkerProfile,
};
use crate::run::{Store, remove_leftover};
use crate::text::file;
use crate::ui::TerminalMux;
use crate::view::View;

/// The run that would deliver a ticket, given its path or address and the branches that it needs.
type Resolve<'a> = dyn Fn(&str, &[String]) -> Result<Setup> + Sync + 'a;

/// What all the deliveries share.
pub(crate) struct Backlog<'a> {
    pub(crate) repo: &'a Path,
    /// Absent for a tracker.
    pub(crate) folder: Option<&'a Path>,
    pub(crate) resolve: &'a Resolve<'a>,
    /// The text of a ticket that is missing only because another branch is checked out.
    pub(crate) hidden_ticket: &'a (dyn Fn(&Path) -> Option<String> + Sync),
    /// Today's flags, for a run that is taken over.
    pub(crate) resumption: &'a FlowResumption,
    /// The lines of `--check`.
    pub(crate) checks: &'a [String],
    pub(crate) tracker: Tracker,
    pub(crate) store: Store,
    pub(crate) settings: &'a Settings,
    pub(crate) terminal: TerminalMux,
    /// What `--page` lists.
    pub(crate) page: Option<Arc<Tickets>>,
    /// The usage limits in force, as each ticket's run last knew them.
    pub(crate) limits: Arc<Mutex<BTreeMap<usize, Vec<Limit>>>>,
}

pub(super) enum Update {
    /// With the run's id.
    Began(String),
    Doing(String),
    Ended(Row),
}

pub(super) struct Delivery<'a> {
    pub(super) backlog: &'a Backlog<'a>,
    pub(super) key: usize,
    pub(super) attempt: Attempt,
    pub(super) row: Row,
    pub(super) updates: Sender<(usize, Update)>,
}

impl Delivery<'_> {
    pub(super) fn run(&mut self) -> Result<()> {
        self.row.has_conflicted = false;
        let Backlog { repo, folder, resolve, hidden_ticket, store, settings, .. } = self.backlog;
        let path = folder.map(|folder| folder.join(&self.row.ticket));
        let ticket = path.as_ref().map_or(self.row.ticket.clone(), |it| it.display().to_string());
        let claim = store.claim(repo, &ticket)?;
        if claim.is_none()
            || path.as_ref().is_some_and(|it| !it.exists() && hidden_ticket(it).is_none())
        {
            self.row.end(TicketStatus::Skipped, "Another dev-agent has taken it, or it was moved.");
            return Ok(());
        }
        let mut setup = settings.masker().mask_all(resolve(&ticket, &self.branches_needed()?)?)?;
        setup.limits.known = self.known_limits();
        if let (Work::Flow(flow), Some(path)) = (&mut setup.work, &path) {
            let filing = [path.clone(), filing::free_name(path, |_| false)];
            flow.pull.iter_mut().for_each(|terms| terms.filing = Some(filing.clone()));
        }
        let text = || {
            path.as_ref()
                .and_then(|it| file::read(it, TICKET_LIMIT).ok().or_else(|| hidden_ticket(it)))
        };
        let as_built = text();
        let Some((worktree, ending)) = self.build(setup)? else { return Ok(()) };
        if ending.status != Status::Pass {
            return Ok(());
        }
        if history::commit_of(&ending).is_none() {
            self.row.summary += " Nothing landed, so the ticket stays open.";
            return Ok(());
        }
        if let Some(path) = path.as_ref().filter(|path| path.exists() && text() != as_built)
            && !history::wrote(&worktree, &ending, path)
        {
            self.row.summary += " The ticket was edited meanwhile, so it stays.";
            return Ok(());
        }
        let filed = self.file(&ticket, &worktree);
        filed.context(
            "it has landed, but could not be marked as done; the next `deliver` will only do that",
        )
    }

    /// The branches on which the tickets that this one needs were left.
    fn branches_needed(&self) -> Result<Vec<String>> {
        let Backlog { repo, folder, store, settings, .. } = self.backlog;
        let places = folder.iter().flat_map(|folder| [folder.to_path_buf(), folder.join(DONE)]);
        let paths =
            places.flat_map(|place| self.row.needs.iter().map(move |name| place.join(name)));
        let addresses = paths.map(|path| path.canonicalize().unwrap_or(path).display().to_string());
        history::branches_of(repo, &addresses.collect::<Vec<_>>(), store, settings)
    }

    fn known_limits(&self) -> Vec<Limit> {
        let all = self.backlog.limits.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known: Vec<_> = all.values().flatten().cloned().collect();
        known.retain(|limit| limit.until > Timestamp::now());
        known
    }

    /// Starts a run, or makes do with an earlier one. Gives nothing if another process has it.
    fn build(&mut self, setup: Setup) -> Result<Option<(Worktree, Ending)>> {
        let Backlog { store, settings, tracker, .. } = self.backlog;
        let history = history::find(&setup, store, settings)?;
        for (folder, worktree, ending) in &history.leftovers {
            remove_leftover(folder, worktree, ending.as_ref())?;
        }
        match history.earlier {
            Some(Earlier::Live(run)) => {
                self.row.run = Some(run.id);
                self.row.end(TicketStatus::Skipped, "Another dev-agent is delivering it.");
                return Ok(None);
            }
            Some(Earlier::Delivered(run, worktree, ending)) => {
                self.row.record(&run, &ending);
                self.row.summary.insert_str(0, "Delivered earlier. ");
                return Ok(Some((worktree, *ending)));
            }
            // Its snapshots keep the change, and with no worktree it can never land a second time.
            Some(Earlier::Unfinished(_, worktree, _)) if self.attempt == Attempt::Rebuild => {
                worktree.remove(Branch::Delete, &tracker.job)?;
            }
            Some(Earlier::Unfinished(run, worktree, begun)) if self.has_our_checks(&begun) => {
                let resumption = Resumption {
                    limits: setup.limits.clone(),
                    ..self.resumption(
                        (&begun.id, flow_of(&begun)?),
                        flow_of(&setup)?,
                        &setup.engines,
                    )
                };
                let patience = Some(setup.prompt_timeout_ms);
                let run = OpenRun::resume(&run, resumption, patience, settings, store)?;
                return Ok(Some((worktree, self.drive(run)?)));
            }
            _ => {}
        }
        let run = OpenRun::start(setup.clone(), settings, store)?;
        let (worktree, ending) =
            (launch::worktree(&run.folder, &setup, settings)?, self.drive(run)?);
        self.row.has_conflicted = ending.flow.as_ref().is_some_and(|flow| flow.conflicted);
        Ok(Some((worktree, ending)))
    }

    /// A run's checks are fixed when it starts, so one that lacks a `--check` cannot stand in.
    fn has_our_checks(&self, begun: &Setup) -> bool {
        let mut ours = self.backlog.checks.iter().flat_map(|line| Check::from_line(line));
        let planned = flow_of(begun).map(|flow| flow.plan().commands).unwrap_or_default();
        ours.all(|check| planned.iter().any(|command| command.argv == check.command.argv))
    }

    /// A run that is taken over goes on as the `new` one would have run.
    fn resumption(
        &self,
        (id, begun): (&str, &FlowSetup),
        new: &FlowSetup,
        engines: &[WorkerProfile],
    ) -> Resumption {
        let mut pull = new.pull.clone().map(Box::new);
        pull.iter_mut().for_each(|terms| terms.route.head = begun.branch(id));
        let flow = FlowResumption {
            pull,
            attendance: Some(new.attendance.clone()),
            land: Some(new.land),
            seats: seats_like(begun, new),
            judge: Some(new.judge.clone()).filter(|judge| *judge != Judge::Model),
            ..self.backlog.resumption.clone()
        };
        let (terminal, engines) = (crate::process::has_a_person(), engines.to_vec());
        Resumption { terminal, flow, engines, ..Resumption::default() }
    }

    fn drive(&mut self, run: OpenRun) -> Result<Ending> {
        let (terminal, folder) = (&self.backlog.terminal, run.folder.clone());
        self.row.run = Some(folder.id.clone());
        self.tell(Update::Began(folder.id.clone()));
        let (key, updates) = (self.key, self.updates.clone());
        let limits = self.backlog.limits.clone();
        let watch = move |view: &View| {
            limits.lock().unwrap_or_else(PoisonError::into_inner).insert(key, view.limits.clone());
            drop(updates.send((key, Update::Doing(view.doing()))));
        };
        let admit = |port, environment| Ok(terminal.admit(key, (port, environment), watch));
        let ending = run.drive_among_others(admit)?;
        self.row.record(&folder, &ending);
        // Ctrl-C on a run's own screen is a key, which only that run hears.
        Signal::behind(ending.exit_code).into_iter().for_each(|signal| terminal.signal(signal));
        Ok(ending)
    }

    /// Both parts may be done again after a crash.
    fn file(&self, ticket: &str, worktree: &Worktree) -> Result<()> {
        let Backlog { folder, resumption, tracker, .. } = self.backlog;
        tracker.finish(ticket)?;
        let land = resumption.land.unwrap_or_default();
        folder.map_or(Ok(()), |_| filing::file(Path::new(ticket), worktree, land, &tracker.job))
    }

    pub(super) fn tell(&self, update: Update) {
        // The inbox outlives every delivery.
        let _ = self.updates.send((self.key, update));
    }
}

/// The seats of `begun`, filled as those of the same names are in `wanted`.
fn seats_like(begun: &FlowSetup, wanted: &FlowSetup) -> BTreeMap<String, WorkerProfile> {
    let wanted = wanted.plan().seats;
    let filled = |name: String| {
        let same = wanted.iter().find(|(seat, _)| seat.name == name);
        let alike = wanted.iter().find(|(seat, _)| panel_of(&seat.name) == panel_of(&name));
        Some((name, same.or(alike)?.0.profile.clone()))
    };
    begun.plan().seats.into_iter().filter_map(|(seat, _)| filled(seat.name)).collect()
}
