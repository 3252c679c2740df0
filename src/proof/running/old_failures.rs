//! Which of a red check's tests fail on the base too, and whether a person has said that those do
//! not count.

use std::collections::BTreeSet;

use anyhow::Result;

use super::change::Change;
use super::check::Checked;
use super::copies::Copies;
use super::inputs::Inputs;
use crate::checks::runners::{Results, Selection, State, TestId, stops_short_when_red};
use crate::protocol::Combination::OldCodeOldTests;
use crate::protocol::{Check, OldFailures, Tests};
use crate::text::has_the_word;
use crate::worktree::names_the_file;

/// A failure that says one of these may be the sandbox's doing, on the base as much as here.
const REFUSALS: [&str; 5] =
    ["permission denied", "operation not permitted", "eacces", "eperm", "read-only file system"];

/// Fills in the old failures of `run`, which is of `check` on the new tree.
pub(crate) fn find_old_failures(
    inputs: &Inputs<'_>,
    check: &Check,
    run: &mut Checked,
) -> Result<()> {
    if has_failing_tests(run) {
        let change = Change::of(inputs)?;
        find_on(&mut Copies::new(inputs, &change)?, check, run);
    }
    Ok(())
}

fn has_failing_tests(run: &Checked) -> bool {
    let names_one = run.results.as_ref().is_ok_and(|results| results.failed().next().is_some());
    run.report.verdict() == Some(false) && names_one
}

/// Does what [`find_old_failures`] does, on copies that may exist already.
pub(super) fn find_on(copies: &mut Copies<'_>, check: &Check, run: &mut Checked) {
    let inputs = copies.inputs;
    let Ok(new) = &run.results else { return };
    if !has_failing_tests(run) {
        return;
    }
    let is_unchanged = copies.change.reading.sides.files.is_empty();
    let base = if is_unchanged { Ok(new.clone()) } else { copies.base(check) };
    let Ok(base) = base else { return };

    let mut old_failures = failures_shared_with_the_base(new, &base, copies);
    let failure_count = new.failed().count();
    let could_be_all = old_failures.len() == failure_count
        && new.unbuilt.is_none()
        && !run.report.was_denied
        && !stops_short_when_red(check);
    let may_be_excused = could_be_all && inputs.concessions.known_failures;
    if may_be_excused && !is_unchanged {
        // The base's failures may have been seen long ago or beside an agent, so they must repeat.
        old_failures = tests_that_fail_again(copies, check, old_failures);
    }

    let are_all = could_be_all && old_failures.len() == failure_count;
    let are_excused = are_all && may_be_excused;
    if are_excused {
        inputs.memory.remember_as_known(inputs.new_tree(), check, &old_failures);
    }
    run.report.old_failures = OldFailures {
        tests: old_failures.iter().take(Tests::LISTED).map(TestId::to_string).collect(),
        are_all,
        has_progress: !old_failures.is_empty() && has_progress(new, &base),
        are_excused,
    };
}

/// The tests that fail in `new` and on the `base`, unless the change wrote them or we may be the
/// cause.
fn failures_shared_with_the_base(
    new: &Results,
    base: &Results,
    copies: &Copies<'_>,
) -> BTreeSet<TestId> {
    let mut tests = BTreeSet::new();
    for (id, state) in new.tests.iter().flatten() {
        if let State::Failed(failure) = state
            && base.state_of(id).is_some_and(State::is_failed)
            && !copies.change.reading.lineage.has_written(id)
            && !may_be_our_doing(failure, copies.inputs)
        {
            tests.insert(id.clone());
        }
    }
    tests
}

/// Runs `tests` on the base, and returns those that fail there again.
fn tests_that_fail_again(
    copies: &mut Copies<'_>,
    check: &Check,
    tests: BTreeSet<TestId>,
) -> BTreeSet<TestId> {
    let mut selection = Selection { tests, by_name: true };
    let again = copies.run_selected(check, OldCodeOldTests, Some(&selection));
    let results = again.ok().and_then(|run| run.results.ok()).unwrap_or_default();
    selection.tests.retain(|id| results.state_of(id).is_some_and(State::is_failed));
    selection.tests
}

/// Whether the sandbox or the copy may have caused this `failure`.
fn may_be_our_doing(failure: &str, inputs: &Inputs<'_>) -> bool {
    let lower_case = failure.to_lowercase();
    let withheld = inputs.copier.environment.withheld();
    REFUSALS.iter().any(|words| lower_case.contains(words))
        || withheld
            .iter()
            .any(|grant| has_the_word(failure, grant.subject().trim_start_matches("~/")))
        || inputs.withheld.iter().any(|file| names_the_file(failure, file))
        || failure.contains(&*inputs.copier.checkout.to_string_lossy())
}

/// Whether a test passes in `new` that the `base` lacks or fails.
fn has_progress(new: &Results, base: &Results) -> bool {
    let mut passing = new.tests.iter().flatten().filter(|(_, state)| **state == State::Passed);
    passing.any(|(id, _)| base.state_of(id).is_none_or(State::is_failed))
}
