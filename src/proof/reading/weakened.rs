//! The concerns that the tests' sources raise by themselves.

use super::lineage::{Lineage, WeakenedHelper};
use super::splits::was_split;
use super::successors::LocatedTest;
use crate::checks::syntax::{Item, Test};
use crate::protocol::{Concern, ConcernKind};
use crate::text::count;

/// How many lines of each version of a test a concern shows.
pub(super) const LINES_SHOWN: usize = 4;

/// Returns a concern for each test that is gone, for a command that does not report on each test.
pub(crate) fn deleted_tests(lineage: &Lineage) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for test in lineage.old.iter().filter(|test| lineage.is_deleted(test)) {
        let message = format!("deleted the test `{}`", test.original.test.item.shown);
        concerns.push(test_lost(&test.original, message));
    }
    concerns
}

/// Returns a concern for each test or helper that asserts less than it did.
pub(crate) fn weakened_tests(lineage: &Lineage) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for test in &lineage.old {
        let Some(successor) = &test.successor else { continue };
        if let Some(loss) = describe_loss(&test.original.test, &successor.test, lineage)
            && !was_split(test, &lineage.added)
        {
            let message = format!("the test `{}` {loss}", successor.test.item.shown);
            let concern = test_lost(successor, message);
            concerns.push(side_by_side(concern, &test.original.test, &successor.test));
        }
    }
    for WeakenedHelper { old, new } in &lineage.weakened_helpers {
        let message = format!("the helper `{}` can no longer fail a test", new.test.item.shown);
        concerns.push(side_by_side(test_lost(new, message), old, &new.test));
    }
    concerns
}

/// Says how `new` asserts less than `old`, if it does.
fn describe_loss(old: &Test, new: &Test, lineage: &Lineage) -> Option<String> {
    let cannot_fail = |test: &Test| test.assertions.len() - test.binding;
    if cannot_fail(new) > cannot_fail(old) && new.binding < old.binding {
        let assertions = count(old.binding - new.binding, "assertion");
        return Some(format!("can no longer fail on {assertions}"));
    }
    let became_a_table = new.repeats && !old.repeats && new.binding > 0;
    if lineage.has_new_helpers || became_a_table {
        return None;
    }
    let gone = old.assertions.iter().filter(|item| lineage.is_lost(item)).count();
    let fewer = old.assertions.len().saturating_sub(new.assertions.len()).min(gone);
    (fewer > 0).then(|| format!("has lost {}", count(fewer, "assertion")))
}

fn test_lost(test: &LocatedTest, message: String) -> Concern {
    test.locate(Concern::new(ConcernKind::TestLost, message)).of_test(&test.test.name)
}

/// Adds to `concern` the lines in which the `old` and the `new` version of a test differ.
pub(super) fn side_by_side(concern: Concern, old: &Test, new: &Test) -> Concern {
    let before = only_in(&old.lines, &new.lines);
    let after = only_in(&new.lines, &old.lines);
    Concern { before, after, ..concern }
}

/// The first of `lines` that `others` lack.
fn only_in(lines: &[Item], others: &[Item]) -> Vec<String> {
    let unique = lines.iter().filter(|line| others.iter().all(|other| other.key != line.key));
    unique.take(LINES_SHOWN).map(|line| line.shown.clone()).collect()
}
