//! One ticket of a backlog, from claiming it to filing it. Each has a thread of its own.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result};

use super::history::{self, Earlier};
use super::table::{Row, Standing, Update};
use super::tracker::Tracker;
use super::{BacklogFlags, folder};
use crate::cli::flow::recast::seats_like;
use crate::cli::flow::runner::{flow_of, start, take_over, worktree};
use crate::cli::flow::team::Team;
use crate::config::Settings;
use crate::flow::ticket::TICKET_LIMIT;
use crate::git::{Branch, Worktree};
use crate::protocol::{Ending, FlowResumption, Judge, Resumption, Setup, Signal, Status};
use crate::run::{RunFolder, Runner, Store, journal};
use crate::text::file;
use crate::ui::TerminalMux;
use crate::view::{Mark, View};

/// What all the deliveries share.
pub(super) struct Depot<'a> {
    pub(super) team: Team<'a>,
    pub(super) settings: &'a Settings,
    pub(super) flags: &'a BacklogFlags,
    /// Absent for a tracker.
    pub(super) folder: Option<&'a Path>,
    pub(super) tracker: Tracker<'a>,
    pub(super) store: Store,
    pub(super) terminal: TerminalMux,
    /// Shared by the runs, except by one that is built again.
    pub(super) room: RwLock<()>,
    pub(super) updates: Sender<(usize, Update)>,
}

impl Depot<'_> {
    /// `key` is the ticket's place in the table.
    pub(super) fn deliver(&self, key: usize, mut row: Row) -> Row {
        if let Err(error) = self.try_to_deliver(key, &mut row) {
            let cause = self.settings.masker().mask(&format!("{error:#}"));
            row.end(Standing::Error, cause);
        }
        row
    }

    fn try_to_deliver(&self, key: usize, row: &mut Row) -> Result<()> {
        let path = self.folder.map(|folder| folder.join(&row.ticket));
        let given = path.as_ref().map_or(row.ticket.clone(), |path| path.display().to_string());
        let claim = self.store.claim(&self.team.repo, &given)?;
        if claim.is_none() || path.as_ref().is_some_and(|path| !path.exists()) {
            row.end(Standing::Skipped, "Another dev-agent has taken it, or it was moved.");
            return Ok(());
        }
        let beside_others = self.room.read().unwrap_or_else(PoisonError::into_inner);
        let setup = self.team.resolve(Some(&given))?;
        let text = || path.as_ref().and_then(|path| file::read(path, TICKET_LIMIT).ok());
        let as_built = text();
        let (run, ending) = match history::find(&setup, &self.store, self.settings)? {
            None => {
                let (run, ending) = self.drive(key, row, self.start(setup)?)?;
                drop(beside_others);
                self.rebuild_if_overtaken(key, row, &given, (run, ending))?
            }
            Some(Earlier::Unfinished(run)) => {
                let patience = Some(setup.prompt_timeout_ms);
                let runner = take_over(
                    &run,
                    self.resumption(&run, &setup)?,
                    patience,
                    self.settings.clone(),
                )?;
                self.drive(key, row, (run, runner))?
            }
            Some(Earlier::Live(run)) => {
                row.run = Some(run.id);
                row.end(Standing::Skipped, "Another dev-agent is delivering it.");
                return Ok(());
            }
            Some(Earlier::Delivered(run, ending)) => {
                row.record(&run, &ending);
                row.summary = format!("Delivered earlier. {}", row.summary);
                (run, *ending)
            }
        };
        if ending.status != Status::Pass {
            return Ok(());
        }
        if let Some(path) = path.as_ref().filter(|path| path.exists() && text() != as_built)
            && !history::wrote(&self.worktree_of(&run)?, &ending, path)
        {
            row.summary += " The ticket was edited meanwhile, so it stays.";
            return Ok(());
        }
        self.file(&run, &given)
    }

    /// With one job the ticket would have been built on the other, so it is, and alone this time.
    fn rebuild_if_overtaken(
        &self,
        key: usize,
        row: &mut Row,
        ticket: &str,
        (run, ending): (RunFolder, Ending),
    ) -> Result<(RunFolder, Ending)> {
        if self.flags.jobs() == 1 || !ending.flow.as_ref().is_some_and(|flow| flow.conflicted) {
            return Ok((run, ending));
        }
        self.tell(key, Update::Doing("conflicts with another; waiting to be built again".into()));
        let _alone = self.room.write().unwrap_or_else(PoisonError::into_inner);
        if self.terminal.signalled().is_some() {
            return Ok((run, ending));
        }
        // Its snapshots keep the change, and with no worktree it can never land a second time.
        self.worktree_of(&run)?.remove(Branch::Delete, self.tracker.job)?;
        self.drive(key, row, self.start(self.team.resolve(Some(ticket))?)?)
    }

    fn start(&self, setup: Setup) -> Result<(RunFolder, Runner)> {
        start(setup, self.settings.clone(), &self.store)
    }

    fn worktree_of(&self, run: &RunFolder) -> Result<Worktree> {
        worktree(run, &journal::setup(&run.journal())?, self.settings)
    }

    pub(super) fn tell(&self, key: usize, update: Update) {
        // The inbox outlives every delivery.
        let _ = self.updates.send((key, update));
    }

    /// A run that is taken over goes on under today's terms, which are those of the `new` one.
    fn resumption(&self, run: &RunFolder, new: &Setup) -> Result<Resumption> {
        let (terms, new) = (self.team.terms.clone(), flow_of(new)?);
        let flow = FlowResumption {
            attendance: Some(new.attendance.clone()),
            land: Some(new.land),
            seats: seats_like(flow_of(&journal::setup(&run.journal())?)?, new),
            judge: Some(new.judge.clone()).filter(|judge| *judge != Judge::Model),
            ..terms
        };
        Ok(Resumption { max_iterations: None, terminal: io::stdin().is_terminal(), flow })
    }

    fn drive(
        &self,
        key: usize,
        row: &mut Row,
        (run, runner): (RunFolder, Runner),
    ) -> Result<(RunFolder, Ending)> {
        row.run = Some(run.id.clone());
        self.tell(key, Update::Began(run.id.clone()));
        let updates = self.updates.clone();
        let watch = move |view: &View| drop(updates.send((key, Update::Doing(doing(view)))));
        let admit = |port, environment| Ok(self.terminal.admit(key, (port, environment), watch));
        let ending = runner.among_others().run(admit)?;
        row.record(&run, &ending);
        // Ctrl-C on a run's own screen is a key, which only that run hears.
        Signal::behind(ending.exit_code)
            .into_iter()
            .for_each(|signal| self.terminal.signal(signal));
        Ok((run, ending))
    }

    /// Both parts may be done again after a crash.
    fn file(&self, run: &RunFolder, ticket: &str) -> Result<()> {
        let file = || {
            self.flags.finish.iter().try_for_each(|it| self.tracker.finish(it, ticket))?;
            if self.folder.is_some() {
                let worktree = self.worktree_of(run)?;
                let land = self.team.terms.land.unwrap_or_default();
                folder::file(Path::new(ticket), &worktree, land, self.tracker.job)?;
            }
            anyhow::Ok(())
        };
        file().context("it has landed, but was not filed; the next `deliver` only files it")
    }
}

fn doing(view: &View) -> String {
    let running = view.steps.iter().filter(|step| step.mark == Mark::Running);
    let steps: Vec<_> = running.map(|step| step.label.as_str()).collect();
    let is_landing = view.running.iter().any(|effect| effect.label == "land");
    match view.card {
        Some(_) => "waiting for you".into(),
        None if is_landing => "landing".into(),
        None => steps.join(", "),
    }
}
