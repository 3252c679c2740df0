//! The loop that starts what the scheduler wants, and hears how each ticket is doing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::delivery::{Backlog, Delivery, Update};
use super::order::Order;
use super::scheduler::{Next, Policy, Scheduler};
use super::table::{Summary, TicketStatus};
use crate::process;
use crate::run::forward_signals;
use crate::view::Input;

const TICK: Duration = Duration::from_secs(1);

impl Backlog<'_> {
    /// With no `tickets`, they come from the tracker.
    pub(super) fn work_through(&self, tickets: Option<Order>, policy: Policy) -> Result<Summary> {
        let (terminal, job) = (self.terminal.clone(), self.tracker.job.clone());
        let _signals = forward_signals(move |input| match input {
            Input::Signal(signal) => {
                terminal.signal(signal);
                job.cancel();
            }
            _ => terminal.suspend(),
        })?;
        self.terminal.post(tickets.iter().flat_map(|it| it.notes.clone()), Vec::new());
        let (mut scheduler, mut tracker_error) = (Scheduler::new(tickets, policy), None);
        let (updates, inbox) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                if tracker_error.is_some() || self.terminal.signalled().is_some() {
                    scheduler.stop();
                }
                match scheduler.next() {
                    Next::AskTracker => {
                        let offered = self.tracker.list().and_then(|open| scheduler.offer(open));
                        tracker_error = offered.err().map(|error| format!("{error:#}"));
                    }
                    Next::Start(key, attempt) => {
                        let row = &mut scheduler.table.rows[key];
                        (row.began, row.summary) = (process::clock(), String::new());
                        let (row, updates) = (row.clone(), updates.clone());
                        let delivery = Delivery { backlog: self, key, attempt, row, updates };
                        scope.spawn(|| deliver(delivery));
                    }
                    Next::Wait => {
                        let update = inbox.recv_timeout(TICK).ok();
                        let news = update.and_then(|(key, it)| self.hear(&mut scheduler, key, it));
                        self.terminal.post(news, scheduler.table.progress(process::clock()));
                        if let Some(page) = &self.page {
                            scheduler.explain_the_waits();
                            page.show(&scheduler.table);
                        }
                    }
                    Next::End => break,
                }
            }
        });
        scheduler.explain_the_waits();
        self.page.iter().for_each(|page| page.show(&scheduler.table));
        self.terminal.post([], Vec::new());
        let signal = self.terminal.signalled();
        // A signal cancels the tracker's command, which is no fault of the tracker's.
        let tracker_error = tracker_error.filter(|_| signal.is_none());
        Ok(Summary { table: scheduler.table, tracker_error, signal })
    }

    /// Gives the line that tells of the update, if it is worth one.
    fn hear(&self, scheduler: &mut Scheduler, key: usize, update: Update) -> Option<String> {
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
            Update::Ended(ended) => Some(match scheduler.ended(key, ended.clone()) {
                true => ended.news("conflicts with another; waiting to be built again"),
                false => ended.news(&ended.summary),
            }),
        }
    }
}

/// Reports the ticket's end whatever happens, since the loop waits for it.
fn deliver(mut delivery: Delivery<'_>) {
    let outcome = catch_unwind(AssertUnwindSafe(|| delivery.run()));
    let crashed = |_| Err(anyhow!("It crashed; this is a bug in dev-agent."));
    if let Err(error) = outcome.unwrap_or_else(crashed) {
        let cause = delivery.backlog.settings.masker().mask(&format!("{error:#}"));
        delivery.row.end(TicketStatus::Error, cause);
    }
    delivery.tell(Update::Ended(delivery.row.clone()));
}
