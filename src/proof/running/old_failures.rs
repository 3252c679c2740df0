//! Which of a red check's tests fail on the base too, and whether a person has said that those do not count.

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
    let Some(new) = run.results.as_ref().ok().filter(|_| has_failing_tests(run)) else { return };
    let is_unchanged = copies.change.reading.sides.files.is_empty();
    let Ok(base) = (if is_unchanged { Ok(new.clone()) } else { copies.base(check) }) else {
        return;
    };

    let mut old = BTreeSet::new();
    for (id, state) in new.tests.iter().flatten() {
        let was_red = base.state_of(id).is_some_and(State::is_failed);
        if state.is_failed()
            && was_red
            && !copies.change.reading.lineage.has_written(id)
            && !may_be_our_doing(state, inputs)
        {
            old.insert(id.clone());
        }
    }
    let could_be_all = old.len() == new.failed().count()
        && new.unbuilt.is_none()
        && !run.report.was_denied
        && !stops_short_when_red(check);
    let may_be_excused = could_be_all && inputs.concessions.known_failures;
    if may_be_excused && !is_unchanged {
        old = those_that_fail_again(copies, check, old);
    }
    let are_all = could_be_all && old.len() == new.failed().count();
    let are_excused = are_all && may_be_excused;
    if are_excused {
        inputs.memory.remember_as_known(inputs.new_tree(), check, &old);
    }
    run.report.old_failures = OldFailures {
        tests: old.iter().take(Tests::LISTED).map(TestId::to_string).collect(),
        are_all,
        has_progress: !old.is_empty() && has_progress(new, &base),
        are_excused,
    };
}

/// A failure on the base counts only if it repeats, since it may have been seen long ago or beside an agent.
fn those_that_fail_again(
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

fn may_be_our_doing(state: &State, inputs: &Inputs<'_>) -> bool {
    let State::Failed(said) = state else { return false };
    let withheld = inputs.copier.environment.withheld();
    let names_the_checkout = said.contains(&*inputs.copier.checkout.to_string_lossy());
    REFUSALS.iter().any(|words| said.to_lowercase().contains(words))
        || withheld.iter().any(|grant| has_the_word(said, grant.subject().trim_start_matches("~/")))
        || inputs.withheld.iter().any(|file| crate::worktree::names_the_file(said, file))
        || names_the_checkout
}

fn has_progress(new: &Results, base: &Results) -> bool {
    let mut passing = new.tests.iter().flatten().filter(|(_, state)| **state == State::Passed);
    passing.any(|(id, _)| base.state_of(id).is_none_or(State::is_failed))
}
