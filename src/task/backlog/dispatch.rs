//! The loop that starts what the scheduler wants, and tracks how each ticket is doing.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::delivery::{Backlog, Delivery, Update};
use super::folder::waiting_ticket;
use super::history;
use super::order::Order;
use super::scheduler::{Attempt, Next, Policy, Scheduler};
use super::table::{Summary, Table, TicketStatus};
use crate::process;
use crate::run::forward_signals;
use crate::task::input_files::address_of;
use crate::view::Input;

const TICK: Duration = Duration::from_secs(1);

impl Backlog<'_> {
    /// Delivers the `tickets` of a folder, or with none, those that the tracker gives.
    pub(super) fn work_through(&self, tickets: Option<Order>, policy: Policy) -> Result<Summary> {
        let terminal = self.terminal.clone();
        let job = self.tracker.job.clone();
        let _signals = forward_signals(move |input| match input {
            Input::Signal(signal) => {
                terminal.signal(signal);
                job.cancel();
            }
            _ => terminal.suspend(),
        })?;

        let notes = tickets.as_ref().map(|order| order.notes.clone()).unwrap_or_default();
        self.terminal.post(notes, Vec::new());
        let mut scheduler = Scheduler::new(tickets, policy);
        if let Some(ticket) = &self.finished {
            scheduler.begin_with(ticket);
        }
        if self.record.is_discarded() {
            scheduler.stop();
        }

        let _running = self.record.hold()?;
        self.save_waiting_tickets(&scheduler.table)?;
        let mut tracker_error = self.run_the_scheduler(&mut scheduler);
        self.save_waiting_tickets(&scheduler.table)?;

        scheduler.explain_the_waits();
        if let Some(page) = &self.page {
            page.show(&scheduler.table);
        }
        self.terminal.post([], Vec::new());
        let signal = self.terminal.signalled();
        if signal.is_some() {
            // A signal cancels the tracker's command, which is no fault of the tracker's.
            tracker_error = None;
        }
        Ok(Summary { table: scheduler.table, tracker_error, signal })
    }

    /// Does what the scheduler wants until the backlog is over. Gives the tracker's error, if any.
    fn run_the_scheduler(&self, scheduler: &mut Scheduler) -> Option<String> {
        let mut tracker_error = None;
        let (updates, receiver) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                if tracker_error.is_some() || self.terminal.signalled().is_some() {
                    scheduler.stop();
                }
                match scheduler.next() {
                    Next::AskTracker => {
                        let result = self.tracker.list().and_then(|open| scheduler.offer(open));
                        tracker_error = result.err().map(|error| format!("{error:#}"));
                    }
                    Next::Start(key, attempt) => {
                        let delivery = self.begin(scheduler, key, attempt, updates.clone());
                        scope.spawn(|| deliver(delivery));
                    }
                    Next::Wait => {
                        let news = match receiver.recv_timeout(TICK) {
                            Ok((key, update)) => self.apply_update(scheduler, key, update),
                            Err(_) => None,
                        };
                        self.show_progress(scheduler, news);
                    }
                    Next::End => {
                        if !self.record_what_others_landed(&mut scheduler.table) {
                            break;
                        }
                    }
                }
            }
        });
        tracker_error
    }

    /// Saves the backlog's record, with the tickets that have not started.
    fn save_waiting_tickets(&self, table: &Table) -> Result<()> {
        let mut record = self.record.clone();
        let earlier_addresses: HashSet<_> =
            record.waiting.drain(..).map(|ticket| ticket.address).collect();
        if let Some(folder) = self.folder {
            for row in table.rows.iter().filter(|row| row.status == TicketStatus::Pending) {
                record.waiting.push(waiting_ticket(folder, &row.ticket, &row.needs));
            }
        }
        if self.finished.is_some() {
            record.waiting.retain(|ticket| earlier_addresses.contains(&ticket.address));
        }
        record.waiting = self.settings.masker().mask_all(record.waiting)?;
        record.save()
    }

    /// Counts the tickets that another process has landed meanwhile as delivered, and says whether
    /// there were any. Each process looks last thing, so one of them starts what waited for both.
    fn record_what_others_landed(&self, table: &mut Table) -> bool {
        let Some(folder) = self.folder else { return false };
        if table.count(TicketStatus::Pending) == 0 {
            return false;
        }
        let landed = history::landed_since(&self.team.repo, self.began, &self.store);
        let mut has_news = false;
        for row in &mut table.rows {
            let is_left_open = matches!(
                row.status,
                TicketStatus::Paused | TicketStatus::Fail | TicketStatus::Skipped
            );
            if is_left_open
                && let Some((run, ending)) = landed.get(&address_of(&folder.join(&row.ticket)))
            {
                row.record(run, ending);
                has_news = true;
            }
        }
        has_news
    }

    fn begin(
        &self,
        scheduler: &mut Scheduler,
        key: usize,
        attempt: Attempt,
        updates: Sender<(usize, Update)>,
    ) -> Delivery<'_> {
        let row = &mut scheduler.table.rows[key];
        row.began = process::clock();
        row.summary.clear();
        Delivery { backlog: self, key, attempt, row: row.clone(), updates }
    }

    fn show_progress(&self, scheduler: &mut Scheduler, news: Option<String>) {
        self.terminal.post(news, scheduler.table.progress(process::clock()));
        if let Some(page) = &self.page {
            scheduler.explain_the_waits();
            page.show(&scheduler.table);
        }
    }

    /// Takes in an update, and gives the line that tells of it, if it is worth one.
    fn apply_update(
        &self,
        scheduler: &mut Scheduler,
        key: usize,
        update: Update,
    ) -> Option<String> {
        let row = &mut scheduler.table.rows[key];
        match update {
            Update::Began(run) => {
                row.run = Some(run);
                Some(row.news(&format!("run {}", row.short_run())))
            }
            Update::Doing(doing) if doing.is_empty() || doing == row.summary => None,
            Update::Doing(doing) => {
                row.summary = doing;
                self.terminal.hides_progress().then(|| row.news(&row.summary))
            }
            Update::Ended(last_row) => {
                let is_to_be_rebuilt = scheduler.ended(key, last_row.clone());
                if is_to_be_rebuilt {
                    Some(last_row.news("conflicts with another ticket; waiting to be built again"))
                } else {
                    Some(last_row.news(&last_row.summary))
                }
            }
        }
    }
}

/// Runs a delivery, and reports the ticket's end whatever happens, since the loop waits for that.
fn deliver(mut delivery: Delivery<'_>) {
    let outcome = catch_unwind(AssertUnwindSafe(|| delivery.run()))
        .unwrap_or_else(|_| Err(anyhow!("It crashed; this is a bug in dev-agent.")));
    if let Err(error) = outcome {
        let cause = delivery.backlog.settings.masker().mask(&format!("{error:#}"));
        delivery.row.end(TicketStatus::Error, cause);
    }
    delivery.send_update(Update::Ended(delivery.row.clone()));
}
