//! Which ticket starts next, and when the backlog is over.

use std::collections::BTreeSet;

use super::order::Order;
use super::shard::Shard;
use super::table::{Row, Table, TicketStatus};

/// The most tickets that one backlog takes.
pub(super) const TICKETS_LIMIT: usize = 10_000;
const WAITS_FOR: &str = "It waits for ";

/// Which tickets are taken, and how many at once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) jobs: usize,
    pub(super) keep_going: bool,
    pub(super) shard: Option<Shard>,
}

/// What the scheduler wants done. A ticket's key is its place in the table.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    /// Answer with [`Scheduler::offer`].
    AskTracker,
    Start(usize, Attempt),
    Wait,
    End,
}

/// Which try at a ticket this is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Attempt {
    First,
    /// After a conflict: from the new commit, with no other ticket running.
    Rebuild,
}

#[derive(PartialEq)]
enum Source {
    Folder,
    Tracker,
    /// It had nothing new, and is asked again only once a ticket has ended.
    IdleTracker,
}

/// The state of every ticket, and the rules for starting the next.
pub(super) struct Scheduler {
    pub(super) table: Table,
    policy: Policy,
    source: Source,
    /// For each ticket of a folder, the open ones that it depends on.
    needs: Vec<Vec<usize>>,
    /// The tickets that wait to be built again.
    conflicted: BTreeSet<usize>,
    rebuilding: Option<usize>,
    /// The ticket that goes before any other, whatever has stopped those.
    first: Option<usize>,
    is_stopped: bool,
}

impl Scheduler {
    /// Schedules the `tickets` of a folder. With none, they come from a tracker.
    pub(super) fn new(tickets: Option<Order>, policy: Policy) -> Self {
        let source = if tickets.is_some() { Source::Folder } else { Source::Tracker };
        let order = tickets.unwrap_or_default();
        let ours: Vec<_> =
            order.needs.keys().filter(|ticket| policy.takes(order.first_of(ticket))).collect();
        let mut rows = Vec::new();
        let mut needs = Vec::new();
        for ticket in &ours {
            let names = order.needs_of(ticket);
            needs.push(names.iter().filter_map(|name| ours.binary_search(&name).ok()).collect());
            rows.push(Row { needs: names.to_vec(), ..Row::new(ticket.to_string()) });
        }
        Self {
            needs,
            table: Table { rows },
            policy,
            source,
            conflicted: BTreeSet::new(),
            rebuilding: None,
            first: None,
            is_stopped: false,
        }
    }

    /// Takes `ticket` before any other, unless it has left its folder.
    pub(super) fn begin_with(&mut self, ticket: &str) {
        if self.source != Source::Folder {
            self.table.rows.push(Row::new(ticket.to_owned()));
        }
        self.first = self.table.rows.iter().position(|row| row.ticket == ticket);
    }

    /// What to do now. The ticket of a `Start` counts as running from here on.
    pub(super) fn next(&mut self) -> Next {
        if let Some(key) = self.first.take() {
            return self.start(key, Attempt::First);
        }

        let running = self.table.count(TicketStatus::Running);
        if running == 0
            && !self.is_stopped
            && let Some(key) = self.conflicted.pop_first()
        {
            self.rebuilding = Some(key);
            return self.start(key, Attempt::Rebuild);
        }
        if self.may_start_another(running) {
            if let Some(key) = (0..self.table.rows.len()).find(|key| self.is_ready(*key)) {
                return self.start(key, Attempt::First);
            }
            if self.source == Source::Tracker {
                return Next::AskTracker;
            }
        }
        if running > 0 { Next::Wait } else { Next::End }
    }

    fn start(&mut self, key: usize, attempt: Attempt) -> Next {
        self.table.rows[key].status = TicketStatus::Running;
        Next::Start(key, attempt)
    }

    fn may_start_another(&self, running: usize) -> bool {
        let has_a_rebuild = !self.conflicted.is_empty() || self.rebuilding.is_some();
        if self.is_stopped || running >= self.policy.jobs || has_a_rebuild {
            return false;
        }
        self.policy.keep_going || !self.table.rows.iter().any(|row| row.status.is_setback())
    }

    fn is_ready(&self, key: usize) -> bool {
        self.table.rows[key].status == TicketStatus::Pending
            && self.unmet_needs(key).next().is_none()
    }

    /// The tickets that the one at `key` depends on, and that have not been delivered.
    fn unmet_needs(&self, key: usize) -> impl Iterator<Item = &Row> {
        let needs = self.needs.get(key).into_iter().flatten();
        needs.map(|need| &self.table.rows[*need]).filter(|row| row.status != TicketStatus::Pass)
    }

    /// Takes only one of a tracker's `open` tickets, since the rest may be closed before their turn.
    pub(super) fn offer(&mut self, open: Vec<String>) -> anyhow::Result<()> {
        let rows = &mut self.table.rows;
        let is_new = |ticket: &String| rows.iter().all(|row| row.ticket != *ticket);
        let next = open.into_iter().find(|ticket| self.policy.takes(ticket) && is_new(ticket));
        let Some(ticket) = next else {
            self.source = Source::IdleTracker;
            return Ok(());
        };
        anyhow::ensure!(
            rows.len() != TICKETS_LIMIT,
            "--next has given {TICKETS_LIMIT} tickets; deliver again for the rest"
        );
        rows.push(Row::new(ticket));
        Ok(())
    }

    /// Records how a ticket ended, and says whether it is to be built again.
    pub(super) fn ended(&mut self, key: usize, row: Row) -> bool {
        let was_alone = self.rebuilding.take().is_some() || self.policy.jobs == 1;
        let rebuilds = row.has_conflicted && !was_alone;
        if rebuilds {
            self.conflicted.insert(key);
        }
        let limit = row.limit.clone();
        self.table.rows[key] = row;
        if let Some(limit) = limit {
            self.stop_at_a_limit(&limit);
        }
        if self.source == Source::IdleTracker {
            self.source = Source::Tracker;
        }
        rebuilds
    }

    /// Starts no more tickets. They all have the same team, so the next would be refused too.
    fn stop_at_a_limit(&mut self, limit: &str) {
        for row in &mut self.table.rows {
            if row.status == TicketStatus::Pending {
                row.summary = format!("Not started, since {limit}.");
            }
        }
        self.stop();
    }

    /// Writes in the row of each waiting ticket which others it waits for.
    pub(super) fn explain_the_waits(&mut self) {
        for key in 0..self.needs.len() {
            if self.table.rows[key].status != TicketStatus::Pending {
                continue;
            }
            let describe = |need: &Row| format!("{}, which {}", need.ticket, need.status.so_far());
            let unmet: Vec<_> = self.unmet_needs(key).map(describe).collect();
            let summary = &mut self.table.rows[key].summary;
            if !unmet.is_empty() {
                *summary = format!("{WAITS_FOR}{}.", unmet.join(", and for "));
            } else if summary.starts_with(WAITS_FOR) {
                summary.clear();
            }
        }
    }

    /// Nothing more starts. What is running goes on to its end.
    pub(super) fn stop(&mut self) {
        self.is_stopped = true;
    }
}

impl Policy {
    fn takes(self, ticket: &str) -> bool {
        self.shard.is_none_or(|shard| shard.takes(ticket))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::TicketStatus::{Error, Fail, Pass, Paused, Skipped};
    use super::*;
    use crate::task::backlog::order::Dependencies;

    /// How each try at a ticket ends. `None` is a conflict.
    fn tickets() -> impl Strategy<Value = Vec<[Option<TicketStatus>; 2]>> {
        let ends = [Pass, Pass, Pass, Pass, Skipped, Fail, Paused, Error].map(Some);
        let end = select([&ends[..], &[None, None]].concat());
        prop::collection::vec([end.clone(), end], 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn tickets_start_once_in_order_within_the_limits_and_none_is_forgotten(
            tickets in tickets(),
            (jobs, keep_going, has_a_tracker) in (1..5_usize, any::<bool>(), any::<bool>()),
            shard in prop::option::of(select(vec!["1/2", "2/2"])),
            signal_after in prop::option::of(0..12_usize),
            order in any::<[Index; 24]>(),
        ) {
            let policy = Policy { jobs, keep_going, shard: shard.map(|text| text.parse().unwrap()) };
            let names: Vec<_> = (0..tickets.len()).map(|number| format!("{number:02}")).collect();
            let open = names.iter().map(|name| (name.clone(), Vec::new())).collect();
            let folder = Order::new(&open, &Dependencies::new(), |_| false).ok();
            let mut scheduler = Scheduler::new(if has_a_tracker { None } else { folder }, policy);
            let mut started = Vec::new();
            let mut running = Vec::new();
            let mut to_rebuild = Vec::new();
            let mut ended = 0;
            let mut asked = 0;
            let mut has_a_setback = false;
            let is_signalled = |ended| signal_after.is_some_and(|after| ended >= after);
            loop {
                if is_signalled(ended) {
                    scheduler.stop();
                }
                match scheduler.next() {
                    Next::AskTracker => {
                        asked += 1;
                        assert!(has_a_tracker && asked <= started.len() + ended + 1);
                        scheduler.offer(names.clone()).unwrap();
                    }
                    Next::Start(key, attempt) => {
                        assert!(!is_signalled(ended) && running.len() < jobs);
                        assert!(running.iter().all(|(_, other)| *other == Attempt::First));
                        if attempt == Attempt::First {
                            assert!(keep_going || !has_a_setback);
                            started.push(scheduler.table.rows[key].ticket.clone());
                        } else {
                            assert!(running.is_empty() && to_rebuild.contains(&key));
                            to_rebuild.retain(|other| *other != key);
                        }
                        running.push((key, attempt));
                    }
                    Next::Wait => {
                        let (key, attempt) = running.remove(order[ended].index(running.len()));
                        let mut row = scheduler.table.rows[key].clone();
                        let end = tickets[row.ticket.parse::<usize>().unwrap()][attempt as usize];
                        row.status = end.unwrap_or(Paused);
                        row.has_conflicted = end.is_none();
                        let rebuilds = end.is_none() && jobs > 1 && attempt == Attempt::First;
                        has_a_setback |= row.status.is_setback() && !rebuilds;
                        assert_eq!(scheduler.ended(key, row), rebuilds);
                        if rebuilds {
                            to_rebuild.push(key);
                        }
                        ended += 1;
                    }
                    Next::End => break,
                }
            }
            let ours: Vec<_> = names.into_iter().filter(|name| policy.takes(name)).collect();
            assert!(running.is_empty() && ours.starts_with(&started));
            if !is_signalled(ended) {
                assert!(to_rebuild.is_empty());
                assert!(started == ours || has_a_setback && !keep_going);
            }
        }
    }
}
