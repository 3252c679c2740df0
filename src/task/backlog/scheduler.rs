//! Which ticket starts next, and when the backlog is over.

use std::collections::BTreeSet;

use super::order::Order;
use super::shard::Shard;
use super::table::{Row, Table, TicketStatus};

pub(super) const TICKETS_LIMIT: usize = 10_000;
const WAITS_FOR: &str = "It waits for ";

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) jobs: usize,
    pub(super) keep_going: bool,
    pub(super) shard: Option<Shard>,
}

/// A ticket's key is its place in the table.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    /// Answer with [`Scheduler::offer`].
    AskTracker,
    Start(usize, Attempt),
    Wait,
    End,
}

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

pub(super) struct Scheduler {
    pub(super) table: Table,
    policy: Policy,
    source: Source,
    /// For each ticket of a folder, the open ones that it depends on.
    needs: Vec<Vec<usize>>,
    /// The tickets that wait to be built again.
    conflicted: BTreeSet<usize>,
    rebuilding: Option<usize>,
    is_stopped: bool,
}

impl Scheduler {
    /// With no `tickets`, they come from a tracker.
    pub(super) fn new(tickets: Option<Order>, policy: Policy) -> Self {
        let source = if tickets.is_some() { Source::Folder } else { Source::Tracker };
        let order = tickets.unwrap_or_default();
        let ours: Vec<_> =
            order.needs.keys().filter(|it| policy.takes(order.first_of(it))).collect();
        let keys = |ticket: &&String| {
            order.needs_of(ticket).iter().filter_map(|it| ours.binary_search(&it).ok()).collect()
        };
        let row = |ticket: &&String| Row {
            needs: order.needs_of(ticket).to_vec(),
            ..Row::new((*ticket).clone())
        };
        Self {
            needs: ours.iter().map(keys).collect(),
            table: Table { rows: ours.iter().map(row).collect() },
            policy,
            source,
            conflicted: BTreeSet::new(),
            rebuilding: None,
            is_stopped: false,
        }
    }

    /// The ticket of a `Start` counts as running from here on.
    pub(super) fn next(&mut self) -> Next {
        let running = self.table.count(TicketStatus::Running);
        let rows = &mut self.table.rows;
        if running == 0
            && !self.is_stopped
            && let Some(key) = self.conflicted.pop_first()
        {
            (rows[key].status, self.rebuilding) = (TicketStatus::Running, Some(key));
            return Next::Start(key, Attempt::Rebuild);
        }
        let may_start = !self.is_stopped
            && running < self.policy.jobs
            && (self.conflicted.is_empty() && self.rebuilding.is_none())
            && (self.policy.keep_going || !rows.iter().any(|row| row.status.is_setback()));
        let is_ready = |key: &usize| {
            let mut needs = self.needs.get(*key).into_iter().flatten();
            rows[*key].status == TicketStatus::Pending
                && needs.all(|it| rows[*it].status == TicketStatus::Pass)
        };
        match (0..rows.len()).find(is_ready) {
            Some(key) if may_start => {
                rows[key].status = TicketStatus::Running;
                Next::Start(key, Attempt::First)
            }
            None if may_start && self.source == Source::Tracker => Next::AskTracker,
            _ if running > 0 => Next::Wait,
            _ => Next::End,
        }
    }

    /// Takes only one of a tracker's `open` tickets, since the rest may be closed before their turn.
    pub(super) fn offer(&mut self, open: Vec<String>) -> anyhow::Result<()> {
        let rows = &mut self.table.rows;
        let is_new = |ticket: &String| rows.iter().all(|row| row.ticket != *ticket);
        match open.into_iter().find(|ticket| self.policy.takes(ticket) && is_new(ticket)) {
            Some(_) if rows.len() == TICKETS_LIMIT => {
                anyhow::bail!(
                    "--next has given {TICKETS_LIMIT} tickets; deliver again for the rest"
                )
            }
            Some(ticket) => rows.push(Row::new(ticket)),
            None => self.source = Source::IdleTracker,
        }
        Ok(())
    }

    /// Says whether the ticket is to be built again.
    pub(super) fn ended(&mut self, key: usize, row: Row) -> bool {
        let was_alone = self.rebuilding.take().is_some() || self.policy.jobs == 1;
        let rebuilds = row.has_conflicted && !was_alone;
        self.conflicted.extend(rebuilds.then_some(key));
        let limit = row.limit.clone();
        self.table.rows[key] = row;
        // Every ticket has the same team, so the next would only be refused too.
        if let Some(why) = limit {
            let pending =
                self.table.rows.iter_mut().filter(|it| it.status == TicketStatus::Pending);
            pending.for_each(|row| row.summary = format!("Not started, since {why}."));
            self.stop();
        }
        if self.source == Source::IdleTracker {
            self.source = Source::Tracker;
        }
        rebuilds
    }

    /// Has each ticket that waits for another say so.
    pub(super) fn explain_the_waits(&mut self) {
        let rows = &mut self.table.rows;
        for (key, needs) in self.needs.iter().enumerate() {
            let unmet =
                needs.iter().map(|it| &rows[*it]).filter(|it| it.status != TicketStatus::Pass);
            let unmet: Vec<_> =
                unmet.map(|it| format!("{}, which {}", it.ticket, it.status.so_far())).collect();
            let row = &mut rows[key];
            match unmet.is_empty() {
                _ if row.status != TicketStatus::Pending => {}
                false => row.summary = format!("{WAITS_FOR}{}.", unmet.join(", and for ")),
                true if row.summary.starts_with(WAITS_FOR) => row.summary.clear(),
                true => {}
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

    /// How each try at a ticket ends. `None` is a conflict.
    fn tickets() -> impl Strategy<Value = Vec<[Option<TicketStatus>; 2]>> {
        let ends = [Pass, Pass, Pass, Pass, Skipped, Fail, Paused, Error].map(Some);
        let end = select([&ends[..], &[None, None]].concat());
        prop::collection::vec([end.clone(), end], 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn tickets_start_once_in_order_within_the_limits_and_none_is_forgotten(
            tickets in tickets(),
            (jobs, keep_going, has_a_tracker) in (1..5_usize, any::<bool>(), any::<bool>()),
            shard in prop::option::of(select(vec!["1/2", "2/2"])),
            signal_after in prop::option::of(0..12_usize),
            order in any::<[Index; 24]>(),
        ) {
            let policy = Policy { jobs, keep_going, shard: shard.map(|it| it.parse().unwrap()) };
            let names: Vec<_> = (0..tickets.len()).map(|number| format!("{number:02}")).collect();
            let open = names.iter().map(|name| (name.clone(), Vec::new())).collect();
            let folder = Order::new(&open, &Default::default(), |_| false).ok();
            let mut scheduler = Scheduler::new(folder.filter(|_| !has_a_tracker), policy);
            let (mut started, mut running, mut to_rebuild) = (vec![], vec![], vec![]);
            let (mut ended, mut asked, mut has_a_setback) = (0, 0, false);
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
                        (row.status, row.has_conflicted) = (end.unwrap_or(Paused), end.is_none());
                        let rebuilds = end.is_none() && jobs > 1 && attempt == Attempt::First;
                        has_a_setback |= row.status.is_setback() && !rebuilds;
                        assert_eq!(scheduler.ended(key, row), rebuilds);
                        to_rebuild.extend(rebuilds.then_some(key));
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
