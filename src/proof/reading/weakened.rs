//! The concerns that the tests' sources raise by themselves.

use super::heirs::Placed;
use super::lineage::Lineage;
use crate::checks::syntax::{Item, Test};
use crate::protocol::{Concern, ConcernKind};
use crate::text::count;

/// How many lines of each version of a test a concern shows.
pub(super) const LINES_SHOWN: usize = 4;

impl Lineage {
    /// The tests that are gone, for a command that does not report on each.
    pub(crate) fn deleted(&self) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for test in self.old.iter().filter(|test| self.is_deleted(test)) {
            let message = format!("deleted the test `{}`", test.was.test.item.shown);
            concerns.push(test_lost(&test.was, message));
        }
        concerns
    }

    /// The tests that assert less than they did.
    pub(crate) fn weakened(&self) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for test in &self.old {
            let Some(heir) = &test.heir else { continue };
            if let Some(loss) = self.loss_between(&test.was.test, &heir.test)
                && !self.was_split(test)
            {
                let message = format!("the test `{}` {loss}", heir.test.item.shown);
                concerns.push(side_by_side(test_lost(heir, message), &test.was.test, &heir.test));
            }
        }
        for (old, new) in &self.disarmed {
            let message = format!("the helper `{}` can no longer fail a test", new.test.item.shown);
            concerns.push(side_by_side(test_lost(new, message), old, &new.test));
        }
        concerns
    }

    /// How `new` asserts less than `old`, if it does.
    fn loss_between(&self, old: &Test, new: &Test) -> Option<String> {
        let cannot_fail = |test: &Test| test.assertions.len() - test.binding;
        if cannot_fail(new) > cannot_fail(old) && new.binding < old.binding {
            let assertions = count(old.binding - new.binding, "assertion");
            return Some(format!("can no longer fail on {assertions}"));
        }
        let became_a_table = new.repeats && !old.repeats && new.binding > 0;
        if self.has_new_helpers || became_a_table {
            return None;
        }
        let gone = old.assertions.iter().filter(|item| self.is_lost(item)).count();
        let fewer = old.assertions.len().saturating_sub(new.assertions.len()).min(gone);
        (fewer > 0).then(|| format!("has lost {}", count(fewer, "assertion")))
    }
}

fn test_lost(placed: &Placed, message: String) -> Concern {
    placed.locate(Concern::new(ConcernKind::TestLost, message)).of_test(&placed.test.name)
}

/// Adds to `concern` the lines in which the `old` and the `new` version of a test differ.
pub(super) fn side_by_side(concern: Concern, old: &Test, new: &Test) -> Concern {
    let before = only_in(&old.lines, &new.lines);
    let after = only_in(&new.lines, &old.lines);
    Concern { before, after, ..concern }
}

fn only_in(these: &[Item], those: &[Item]) -> Vec<String> {
    let lines = these.iter().filter(|line| those.iter().all(|other| other.key != line.key));
    lines.take(LINES_SHOWN).map(|line| line.shown.clone()).collect()
}
