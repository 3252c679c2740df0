//! `depends_on`: which tickets each one needs, checked before anything runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::flow::ticket::{file_name_in, ignored_dependency};

/// The tickets of a folder, by name, each with the values of its `depends_on`.
pub(super) type Dependencies = BTreeMap<String, Vec<String>>;

/// Which tickets of a folder wait for which.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Order {
    /// The open tickets, each with the tickets that it needs, open or done.
    pub(super) needs: BTreeMap<String, Vec<String>>,
    /// For each ticket, the first of all that `depends_on` links it to.
    firsts: BTreeMap<String, String>,
    pub(super) notes: Vec<String>,
}

impl Order {
    /// The order of the `open` tickets, or what is wrong with it. `is_elsewhere` says whether a value
    /// is the path of a file outside the backlog.
    pub(super) fn new(
        open: &Dependencies,
        done: &Dependencies,
        is_elsewhere: impl Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let names = Names::of(open, done);
        let mut needs_by_ticket = BTreeMap::new();
        let mut notes = Vec::new();
        for (ticket, values) in done.iter().chain(open) {
            let mut needs = Vec::new();
            for value in values {
                if let Some(name) = file_name_in(value).and_then(|name| names.find(name)) {
                    needs.push(name.to_owned());
                } else if open.contains_key(ticket) {
                    notes.push(note_on_an_unknown(ticket, value, &is_elsewhere)?);
                }
            }
            needs_by_ticket.insert(ticket.clone(), needs);
        }

        let firsts = first_of_each_chain(&needs_by_ticket);
        needs_by_ticket.retain(|ticket, _| open.contains_key(ticket));
        if let Some(cycle) = find_a_cycle(&needs_by_ticket) {
            return Err(format!(
                "these tickets depend on each other: {}; remove one `depends_on`",
                cycle.join(" → ")
            ));
        }
        Ok(Self { needs: needs_by_ticket, firsts, notes })
    }

    /// The name that decides a ticket's shard, so that a chain stays on one machine.
    pub(super) fn first_of<'a>(&'a self, ticket: &'a str) -> &'a str {
        self.firsts.get(ticket).map_or(ticket, String::as_str)
    }

    /// The tickets that `ticket` depends on, open or done.
    pub(super) fn needs_of(&self, ticket: &str) -> &[String] {
        self.needs.get(ticket).map_or(&[], Vec::as_slice)
    }
}

/// The names of a folder's tickets, open or done.
struct Names<'a> {
    exact: BTreeSet<&'a str>,
    by_lower_case: BTreeMap<String, &'a str>,
}

impl<'a> Names<'a> {
    fn of(open: &'a Dependencies, done: &'a Dependencies) -> Self {
        let mut names = Self { exact: BTreeSet::new(), by_lower_case: BTreeMap::new() };
        for name in open.keys().chain(done.keys()) {
            names.exact.insert(name);
            names.by_lower_case.entry(name.to_lowercase()).or_insert(name);
        }
        names
    }

    /// The ticket of exactly this name, or else one whose name differs only in case.
    fn find(&self, name: &str) -> Option<&'a str> {
        self.exact.get(name).or_else(|| self.by_lower_case.get(&name.to_lowercase())).copied()
    }
}

/// Says why a `value` that names no ticket is not waited for. It fails if that looks like a mistake.
fn note_on_an_unknown(
    ticket: &str,
    value: &str,
    is_elsewhere: impl Fn(&str) -> bool,
) -> Result<String, String> {
    if file_name_in(value).is_none() {
        return Ok(format!("{ticket}: {}", ignored_dependency(value)));
    }
    if is_elsewhere(value) {
        return Ok(format!("{ticket}: {value} is outside this backlog, so it is not waited for."));
    }
    Err(format!(
        "{ticket} depends on {value}, which is neither in this folder nor in its done/; correct the \
         name, or remove it"
    ))
}

/// Maps each ticket to the first of those that it is linked to: the one with the lowest name, of those
/// that need no other.
fn first_of_each_chain(needs: &Dependencies) -> BTreeMap<String, String> {
    let mut links = BTreeMap::<&str, Vec<&str>>::new();
    for (ticket, all_needed) in needs {
        for needed in all_needed {
            links.entry(ticket).or_default().push(needed);
            links.entry(needed).or_default().push(ticket);
        }
    }

    let mut firsts = BTreeMap::new();
    for (first, _) in needs.iter().filter(|(_, needed)| needed.is_empty()) {
        let mut to_visit = vec![first.as_str()];
        while let Some(ticket) = to_visit.pop() {
            if !firsts.contains_key(ticket) {
                firsts.insert(ticket.to_owned(), first.clone());
                to_visit.extend(links.get(ticket).into_iter().flatten());
            }
        }
    }
    firsts
}

/// Searches depth first for a cycle, and gives it with its first ticket at both ends.
fn find_a_cycle(needs: &Dependencies) -> Option<Vec<&str>> {
    let mut cleared = BTreeSet::new();
    for (start, needed) in needs {
        let mut path = vec![(start, needed.iter())];
        let mut on_path = BTreeSet::from([start]);
        while let Some((ticket, rest)) = path.last_mut() {
            let Some(next) = rest.next() else {
                on_path.remove(ticket);
                cleared.insert(*ticket);
                path.pop();
                continue;
            };
            if on_path.contains(next) {
                let tickets =
                    path.iter().map(|(ticket, _)| *ticket).skip_while(|ticket| *ticket != next);
                return Some(tickets.chain([next]).map(String::as_str).collect());
            }
            if !cleared.contains(next)
                && let Some(needed) = needs.get(next)
            {
                on_path.insert(next);
                path.push((next, needed.iter()));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_a_cycle_is_refused_and_a_chain_keeps_its_first_as_tickets_get_done(
            links in prop::collection::vec((0..8_usize, 0..8_usize), 0..9),
            finished in 0..8_usize,
        ) {
            let name = |number: usize| format!("{number}.md");
            let needed = |from| links.iter().filter(|link| link.0 == from).map(|link| name(link.1)).collect();
            let mut open: Dependencies = (0..8).map(|number| (name(number), needed(number))).collect();
            let mut ordered = Vec::new();
            while let Some((next, _)) = open.iter().find(|(ticket, needs)| {
                !ordered.contains(*ticket) && needs.iter().all(|need| ordered.contains(need))
            }) {
                ordered.push(next.clone());
            }
            let order = Order::new(&open, &Dependencies::new(), |_| false);
            assert_eq!(order.is_ok(), ordered.len() == 8);
            let Ok(order) = order else { return Ok(()) };
            for (one, other) in &links {
                assert_eq!(order.first_of(&name(*one)), order.first_of(&name(*other)));
            }
            let done = ordered[..finished].iter().filter_map(|name| open.remove_entry(name)).collect();
            assert_eq!(Order::new(&open, &done, |_| false).unwrap().firsts, order.firsts);
        }
    }
}
