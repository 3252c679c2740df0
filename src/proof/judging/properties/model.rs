//! The rules of `docs/proof.md`, written as naively as possible. Nothing here calls the real rules.
//!
//! The comments quote the docs. Where those leave a question open, a comment says what is assumed.

use std::collections::BTreeSet;

use super::case::{Behaviour, Case, Edit, Test};
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};
use crate::protocol::{ConcernKind, Verdict};

/// The verdict that the docs call for.
pub(super) fn verdict(case: &Case) -> Verdict {
    // "`doubtful`: the checks pass, with a concern."
    if !concerns(case).is_empty() {
        return Verdict::Doubtful;
    }
    // "The verdict is then `doubtful` if the tests changed, and otherwise `passed`."
    if !is_all_established(case) {
        return if case.tests_changed() { Verdict::Doubtful } else { Verdict::Passed };
    }
    // "`proven`: [...] a test fails without the change and passes with it."
    if evidence(case).is_empty() { Verdict::Passed } else { Verdict::Proven }
}

/// Every concern that the docs justify, with the test that it is about.
pub(super) fn concerns(case: &Case) -> BTreeSet<(ConcernKind, Option<String>)> {
    let mut concerns = BTreeSet::new();
    // "`no_tests`: a test command ran no tests, and it ran some before."
    if case.has_results(NewCodeNewTests)
        && !ran_a_test(case, NewCodeNewTests)
        && ran_a_test(case, OldCodeOldTests)
    {
        concerns.insert((ConcernKind::NoTests, None));
    }
    for test in &case.tests {
        if is_lost(case, test) {
            concerns.insert((ConcernKind::TestLost, Some(test.name())));
        }
        // "An old test that fails every time on the new code is a concern, even if it is flaky
        // elsewhere."
        if case.has_results(NewCodeNewTests)
            && case.seen(test, NewCodeOldTests) == Some(Behaviour::Fails)
        {
            concerns.insert((ConcernKind::OldTestFails, Some(test.name())));
        }
    }
    concerns
}

/// The tests that show the change.
pub(super) fn evidence(case: &Case) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for test in &case.tests {
        // "A flaky test is no evidence, and the other tests still are."
        if case.seen(test, OldCodeNewTests) == Some(Behaviour::Fails)
            && case.seen(test, NewCodeNewTests) == Some(Behaviour::Passes)
            && !is_flaky_anywhere(case, test)
        {
            names.insert(test.name());
        }
    }
    names
}

/// The tests to be listed as flaky, "wherever the failure happened".
pub(super) fn flaky_tests(case: &Case) -> BTreeSet<String> {
    case.tests.iter().filter(|test| is_flaky_anywhere(case, test)).map(Test::name).collect()
}

/// "`test_lost`: a test is gone or skipped [...] A new test that no check runs counts too."
fn is_lost(case: &Case, test: &Test) -> bool {
    if !case.has_results(NewCodeNewTests) || !case.has_results(OldCodeOldTests) {
        // Only the source can say anything.
        return test.edit == Edit::Removed;
    }
    // Assumed: a test that did not run on the base cannot be lost.
    let has_stopped_running =
        has_run(case, test, OldCodeOldTests) && !has_run(case, test, NewCodeNewTests);
    has_stopped_running || test.edit == Edit::AddedButNotRun
}

fn is_all_established(case: &Case) -> bool {
    Combination::IN_ORDER.into_iter().all(|combination| case.has_results(combination))
        && !case.tests.iter().any(|test| is_flaky_by_the_change(case, test))
}

/// "Being flaky on the old code raises no doubt, since that may be the bug. On the new code it
/// makes the combination not established if the change wrote or edited the test."
fn is_flaky_by_the_change(case: &Case, test: &Test) -> bool {
    if test.edit == Edit::Untouched {
        return false;
    }
    // Assumed: the old version of a test raises no doubt if it failed on the base as well.
    let failed_on_the_base = case.seen(test, OldCodeOldTests) == Some(Behaviour::Fails)
        || is_flaky(case, test, OldCodeOldTests);
    is_flaky(case, test, NewCodeNewTests)
        || (is_flaky(case, test, NewCodeOldTests) && !failed_on_the_base)
}

fn is_flaky_anywhere(case: &Case, test: &Test) -> bool {
    Combination::IN_ORDER.into_iter().any(|combination| is_flaky(case, test, combination))
}

fn is_flaky(case: &Case, test: &Test, combination: Combination) -> bool {
    matches!(
        case.seen(test, combination),
        Some(Behaviour::FailsThenPasses | Behaviour::PassesThenFails)
    )
}

fn ran_a_test(case: &Case, combination: Combination) -> bool {
    case.tests.iter().any(|test| has_run(case, test, combination))
}

fn has_run(case: &Case, test: &Test, combination: Combination) -> bool {
    case.seen(test, combination).is_some_and(|behaviour| behaviour != Behaviour::IsSkipped)
}
