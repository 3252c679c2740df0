//! The tests that ran on the base and no longer count: the concerns `no_tests` and `test_lost`.

use std::collections::HashMap;

use super::comparison::Comparison;
use super::observed::{Observed, Outcome};
use crate::checks::runners::{State, TestId};
use crate::proof::reading::Lineage;
use crate::protocol::Combination::{NewCodeNewTests, OldCodeOldTests};
use crate::protocol::{Concern, ConcernKind};

/// Adds those concerns to `comparison`.
pub(super) fn find(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Some(old) = observed.old else { return };
    if !observed.is_by_test {
        return;
    }
    if let Some(concern) = no_tests(observed, old) {
        comparison.raise(concern, OldCodeOldTests, None);
        return;
    }
    if let Some(concern) = hidden_failure(observed, old) {
        comparison.raise(concern, NewCodeNewTests, None);
    }
    for (id, concern) in lost_tests(observed, old) {
        comparison.raise(concern, OldCodeOldTests, Some(id));
    }
}

fn no_tests(observed: &Observed<'_>, old: &Outcome<'_>) -> Option<Concern> {
    if observed.new.ran().next().is_some() {
        return None;
    }
    let on_the_base = match old.ran().count() {
        0 if old.was_built() => return None,
        0 => "it failed before".to_owned(),
        number => format!("it ran {number} before"),
    };
    let message = format!("`{}` ran no test, and {on_the_base}", observed.check.name);
    Some(observed.reading.explain(Concern::new(ConcernKind::NoTests, message), None))
}

/// The concern for a test that fails while its check passes, unless the base hid the same failure.
fn hidden_failure(observed: &Observed<'_>, old: &Outcome<'_>) -> Option<Concern> {
    let new = observed.new;
    let was_hidden = |id: &TestId| old.first.green && old.failed(id);
    let id =
        new.ran().find(|id| new.failed(id) && !was_hidden(id) && !observed.flaky.contains(id))?;
    let message = format!("`{id}` fails, but `{}` still passes", observed.check.name);
    Some(Concern::new(ConcernKind::TestLost, message).of_test(id))
}

/// The concern for each old test that no longer runs, and was neither moved nor renamed.
fn lost_tests<'a>(observed: &Observed<'a>, old: &'a Outcome<'_>) -> Vec<(&'a TestId, Concern)> {
    let new = observed.new;
    let lineage = &observed.reading.lineage;
    let still_runs = |id: &TestId| new.states.get(id).is_some_and(State::ran);
    let mut missing: Vec<_> = old.ran().filter(|id| !still_runs(id)).collect();
    let mut gained: Vec<_> = new.ran().filter(|id| !old.has(id)).collect();

    // A move keeps a test's name, and a rename its text.
    cancel_out(&mut missing, &mut gained, |id| Some(&id.name), |id| &id.name);
    cancel_out(&mut missing, &mut gained, |id| Some(id.own_name()), TestId::own_name);
    cancel_out(&mut missing, &mut gained, |id| lineage.new_name_of(id), TestId::own_name);

    // Where one edit loses many tests only the first is named, so that should be one that would fail.
    missing.sort_by_cached_key(|id| !MissingTest::of(id, observed, old).is_red);

    let mut spare_names = gained.len();
    let mut concerns = Vec::new();
    for id in missing {
        let test = MissingTest::of(id, observed, old);
        if !test.is_red && was_a_duplicate(id, lineage) {
            continue;
        }
        // Its name may come from a table, or from its place in a file.
        let may_be_renamed = !test.is_skipped && !test.is_red && !test.is_deleted;
        if may_be_renamed && spare_names > 0 {
            spare_names -= 1;
            continue;
        }
        let concern = Concern::new(ConcernKind::TestLost, test.describe(id));
        let concern = match lineage.find(id) {
            Some(source) if source.successor.is_none() => source.original.locate(concern),
            _ => observed.reading.explain(concern, Some(id)),
        };
        concerns.push((id, concern.of_test(id)));
    }
    concerns
}

/// Removes each pair of a missing test and a gained one that have the same key.
fn cancel_out<'a>(
    missing: &mut Vec<&'a TestId>,
    gained: &mut Vec<&'a TestId>,
    old_key: impl Fn(&'a TestId) -> Option<&'a str>,
    new_key: impl Fn(&'a TestId) -> &'a str,
) {
    let mut gained_by_key = HashMap::<_, Vec<_>>::new();
    for id in gained.drain(..) {
        gained_by_key.entry(new_key(id)).or_default().push(id);
    }
    missing.retain(|id| {
        let same_key = old_key(id).and_then(|key| gained_by_key.get_mut(key));
        let counterpart = same_key.and_then(Vec::pop);
        counterpart.is_none()
    });
    gained.extend(gained_by_key.into_values().flatten());
    gained.sort();
}

fn was_a_duplicate(id: &TestId, lineage: &Lineage) -> bool {
    lineage.find(id).is_some_and(|test| test.successor.is_none() && lineage.has_a_duplicate(test))
}

/// What is known of a test that no longer runs.
struct MissingTest {
    is_skipped: bool,
    is_deleted: bool,
    /// Whether it fails on the new code, or failed on the old where that is not known.
    is_red: bool,
}

impl MissingTest {
    fn of(id: &TestId, observed: &Observed<'_>, old: &Outcome<'_>) -> Self {
        let lineage = &observed.reading.lineage;
        let is_red = match observed.new_code_old_tests {
            Some(mixed) if mixed.has(id) => mixed.failed(id),
            _ => old.failed(id),
        };
        Self {
            is_skipped: observed.new.has(id),
            is_deleted: lineage.find(id).is_some_and(|test| lineage.is_deleted(test)),
            is_red,
        }
    }

    fn describe(&self, id: &TestId) -> String {
        let fate = if self.is_skipped {
            "is now skipped"
        } else if self.is_deleted {
            "is gone"
        } else {
            "no longer runs"
        };
        let failing = if self.is_red { ", and would fail" } else { "" };
        format!("the test `{id}` {fate}{failing}")
    }
}
