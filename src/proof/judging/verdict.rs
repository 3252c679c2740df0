//! Putting together all that was found, and deciding the verdict.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::Comparison;
use crate::proof::reading::{Reading, Sides, deleted_tests, unrun_tests, weakened_tests};
use crate::protocol::{
    ChallengeResult, Concern, ConcernKind, Evidence, Flag, FlagKind, Meaning, Tests, Verdict,
};
use crate::text::{count, first_line, is_test_path};

/// Past this many concerns of one kind, one more counts the rest.
const LISTED: usize = 10;

/// Gives the verdict on a change whose required checks have passed. It weighs each check's
/// comparison, the text `flags`, and the `other_concerns` that were found in other ways.
pub(crate) fn conclude(
    comparisons: Vec<Comparison>,
    reading: &Reading,
    flags: &[Flag],
    other_concerns: Vec<Concern>,
) -> Evidence {
    let saw_each_test =
        !comparisons.is_empty() && comparisons.iter().all(|check| check.saw_each_test);
    let flag_concerns = concerns_from_flags(flags, &comparisons, &reading.sides, saw_each_test);
    let unrun_concerns =
        if saw_each_test { concerns_for_unrun_tests(&comparisons, reading) } else { Vec::new() };

    let is_self_tested = comparisons.iter().any(|check| !check.evidence.is_empty())
        && comparisons.iter().all(|check| !check.has_older_evidence);
    let mut evidence = Evidence { is_self_tested, ..Evidence::default() };
    let mut test_concerns = Vec::new();
    for comparison in comparisons {
        add_tests(&mut evidence.tests, comparison.tests);
        evidence.not_established.extend(comparison.not_established);
        test_concerns.extend(comparison.concerns);
        evidence.acknowledged.extend(comparison.acknowledged);
    }
    let source_concerns = concerns_from_reading(reading, &test_concerns, saw_each_test);
    test_concerns.extend(source_concerns);

    let (intended, open): (Vec<_>, Vec<_>) =
        test_concerns.into_iter().partition(|concern| reading.is_intended(concern));
    evidence.acknowledged = shortened([evidence.acknowledged, intended].concat());
    evidence.concerns = shortened([open, unrun_concerns, flag_concerns, other_concerns].concat());

    if evidence.concerns.iter().any(|concern| concern.kind == ConcernKind::NotInCommit) {
        // What turned the tests green is not in the change.
        evidence.tests.red_to_green.clear();
        evidence.tests.did_not_build.clear();
    }
    evidence.verdict = verdict_of(&evidence, &reading.sides);
    evidence
}

/// Returns a concern for each of a challenger's tests that fails on the new code.
pub(crate) fn objections(challenge: &ChallengeResult) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for test in challenge.failing() {
        let (kind, finding) = match test.meaning() {
            Meaning::Regression => {
                (ConcernKind::Regression, "passes without the change and fails with it")
            }
            _ => (ConcernKind::Incomplete, "fails, so the fix may be incomplete"),
        };
        let mut message = format!("the challenger's test `{}` {finding}", test.test);
        if !test.message.is_empty() {
            message += &format!(" ({})", first_line(&test.message, 160));
        }
        concerns.push(Concern::new(kind, message).at(&test.path, None).of_test(&test.test));
    }
    concerns
}

fn verdict_of(evidence: &Evidence, sides: &Sides) -> Verdict {
    if !evidence.concerns.is_empty() {
        return Verdict::Doubtful;
    }
    if !evidence.not_established.is_empty() {
        return if sides.changes_tests() { Verdict::Doubtful } else { Verdict::Passed };
    }
    if evidence.tests.red_to_green.is_empty() { Verdict::Passed } else { Verdict::Proven }
}

/// The concerns for new tests that no check reported on.
fn concerns_for_unrun_tests(comparisons: &[Comparison], reading: &Reading) -> Vec<Concern> {
    let reported: Vec<_> = comparisons.iter().flat_map(|check| &check.reported).collect();
    let gained = comparisons.iter().map(|check| check.gained).sum();
    unrun_tests(reading, &reported, gained)
}

/// The flags that the runs have not answered.
fn concerns_from_flags(
    flags: &[Flag],
    comparisons: &[Comparison],
    sides: &Sides,
    saw_each_test: bool,
) -> Vec<Concern> {
    // A script that is its own test may gain a case, if it keeps its old ones and can still fail.
    let may_grow = comparisons.iter().all(|check| check.old_tests_pass)
        && comparisons.iter().any(|check| !check.tests.red_to_green.is_empty());
    let gained_a_case = |path: &str| may_grow && is_test_path(path) && sides.only_adds_lines(path);
    let mut concerns = Vec::new();
    for flag in flags {
        let kind = match flag.kind {
            FlagKind::DefinitionChanged if !gained_a_case(&flag.path) => ConcernKind::CheckChanged,
            FlagKind::SkipAdded if !saw_each_test => ConcernKind::TestLost,
            _ => continue,
        };
        concerns.push(Concern::new(kind, &flag.message).at(&flag.path, flag.line));
    }
    concerns
}

/// The concerns that the tests' sources raise, except where there is an `earlier` one in the same
/// place.
fn concerns_from_reading(
    reading: &Reading,
    earlier: &[Concern],
    saw_each_test: bool,
) -> Vec<Concern> {
    let mut concerns = weakened_tests(&reading.lineage);
    if !saw_each_test {
        concerns.extend(deleted_tests(&reading.lineage));
    }
    concerns.retain(|concern| !earlier.iter().any(|other| is_at_the_same_place(concern, other)));
    concerns
}

fn is_at_the_same_place(one: &Concern, other: &Concern) -> bool {
    one.kind == other.kind && one.path == other.path && one.line == other.line
}

fn add_tests(all: &mut Tests, more: Tests) {
    all.total += more.total;
    all.passed += more.passed;
    all.failed += more.failed;
    all.skipped += more.skipped;
    add_names(&mut all.red_to_green, more.red_to_green);
    add_names(&mut all.did_not_build, more.did_not_build);
    add_names(&mut all.flaky, more.flaky);
    add_names(&mut all.already_green, more.already_green);
}

fn add_names(names: &mut Vec<String>, more: Vec<String>) {
    for name in more.into_iter().take(Tests::LISTED) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
}

/// Sorts the concerns by kind, drops repeats, and counts those past [`LISTED`].
fn shortened(mut concerns: Vec<Concern>) -> Vec<Concern> {
    let mut messages = BTreeSet::new();
    concerns.retain(|concern| {
        messages.insert((concern.message.clone(), concern.path.clone(), concern.line))
    });
    let mut concerns = one_for_each_edit(concerns);
    concerns.sort_by_key(|concern| concern.kind);

    let mut listed = Vec::new();
    for of_a_kind in concerns.chunk_by(|one, other| one.kind == other.kind) {
        listed.extend(of_a_kind.iter().take(LISTED).cloned());
        if of_a_kind.len() > LISTED {
            let rest = count(of_a_kind.len() - LISTED, "other concern");
            listed.push(Concern::new(of_a_kind[0].kind, format!("and {rest} of this kind")));
        }
    }
    listed
}

/// Keeps the first of the concerns that point at one edit, and has it count the rest.
fn one_for_each_edit(concerns: Vec<Concern>) -> Vec<Concern> {
    let edit_of = |concern: &Concern| (concern.kind, concern.path.clone(), concern.line);
    let mut totals = BTreeMap::<_, usize>::new();
    for concern in concerns.iter().filter(|concern| !concern.before.is_empty()) {
        *totals.entry(edit_of(concern)).or_default() += 1;
    }

    let mut kept = Vec::new();
    for mut concern in concerns {
        if !concern.before.is_empty() {
            let Some(total) = totals.remove(&edit_of(&concern)) else { continue };
            if total > 1 {
                concern.message += &format!("; this edit affects {total} tests");
            }
        }
        kept.push(concern);
    }
    kept
}
