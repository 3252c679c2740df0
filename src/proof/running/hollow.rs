//! Tests that went from red to green, and yet show nothing of what the change does.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::copies::Copies;
use crate::checks::runners::{Selection, State, TestId};
use crate::checks::syntax::Function;
use crate::proof::judging::{Comparison, TurnedGreen};
use crate::proof::reading::{CodeSide, Lineage, Reading, Version};
use crate::protocol::Check;
use crate::protocol::Combination::NewCodeNewTests;
use crate::text::has_the_word;

const ONLY_COMMENTS: &str = "the code changed only in its comments";
const STILL_PASS: &str = "they failed only because a name was missing, and still pass when the new functions are made to fail";

/// A test that went from red to green, and the new functions that its text or its failure names.
struct Suspect<'a> {
    test: &'a TurnedGreen,
    new_functions: Vec<&'a Function<'a>>,
}

impl<'a> Suspect<'a> {
    fn of(test: &'a TurnedGreen, new_functions: &[&'a Function<'a>], lineage: &Lineage) -> Self {
        let text = lineage.written_text(&test.id).unwrap_or_default();
        let is_named = |name: &str| {
            text.contains(name)
                || test.failure.as_ref().is_some_and(|failure| has_the_word(failure, name))
        };
        let named = new_functions.iter().copied().filter(|function| is_named(function.name));
        Self { test, new_functions: named.collect() }
    }

    /// Whether it names new functions, and no code uses any of them.
    fn is_for_dead_code(&self, code: &CodeSide<'_>) -> bool {
        !self.new_functions.is_empty()
            && self.new_functions.iter().all(|function| code.is_dead(function))
    }

    /// Whether it may have been red on the old code only because a name was missing.
    fn may_have_lacked_a_name(&self) -> bool {
        self.test.failure.is_none() || !self.new_functions.is_empty()
    }
}

/// What is to be done about the evidence, after reading the change.
enum Finding<'a> {
    /// At least one test shows the change.
    Sound,
    /// No test does, for this reason.
    Hollow(String),
    /// A test shows the change only if it fails with these versions of some files.
    NeedsARun(Vec<(&'a Path, Version)>),
}

/// Takes such tests out of each check's comparison. If that leaves no evidence, it returns the
/// reason.
pub(super) fn discount(
    copies: &mut Copies<'_>,
    comparisons: &mut [(&Check, Comparison)],
) -> Option<String> {
    if !has_evidence(comparisons) {
        return None;
    }
    match read_the_evidence(comparisons, &copies.change.reading) {
        Finding::Sound => None,
        Finding::Hollow(reason) => {
            for (_, comparison) in comparisons {
                comparison.discount(&ids_of(comparison));
            }
            Some(reason)
        }
        Finding::NeedsARun(versions) => {
            for (check, comparison) in comparisons.iter_mut() {
                if !comparison.evidence.is_empty() {
                    let selection = Selection { tests: ids_of(comparison), by_name: true };
                    let hollow =
                        tests_that_pass(copies, check, selection, &versions).unwrap_or_default();
                    comparison.discount(&hollow);
                }
            }
            if has_evidence(comparisons) { None } else { Some(STILL_PASS.to_owned()) }
        }
    }
}

/// Judges the evidence in `comparisons`, of which there must be some, without running anything.
fn read_the_evidence<'a>(
    comparisons: &[(&Check, Comparison)],
    reading: &'a Reading,
) -> Finding<'a> {
    let code = CodeSide::of(&reading.sides);
    if code.changes_only_comments() {
        return Finding::Hollow(ONLY_COMMENTS.to_owned());
    }

    let new_functions = code.new_functions();
    let evidence = comparisons.iter().flat_map(|(_, comparison)| &comparison.evidence);
    let mut suspects = Vec::new();
    for test in evidence {
        let suspect = Suspect::of(test, &new_functions, &reading.lineage);
        if !suspect.may_have_lacked_a_name() {
            return Finding::Sound;
        }
        suspects.push(suspect);
    }

    if suspects.iter().all(|suspect| suspect.is_for_dead_code(&code)) {
        let name = suspects[0].new_functions[0].name;
        return Finding::Hollow(format!(
            "they are for the private function `{name}`, which no other code names"
        ));
    }

    // If no test names a new function, what was missing is a type or a constant that older ones
    // use.
    let changed_ones_too = suspects.iter().all(|suspect| suspect.new_functions.is_empty());
    let versions = code.made_to_fail(changed_ones_too);
    if versions.is_empty() { Finding::Sound } else { Finding::NeedsARun(versions) }
}

fn has_evidence(comparisons: &[(&Check, Comparison)]) -> bool {
    comparisons.iter().any(|(_, comparison)| !comparison.evidence.is_empty())
}

fn ids_of(comparison: &Comparison) -> BTreeSet<TestId> {
    comparison.evidence.iter().map(|test| test.id.clone()).collect()
}

/// The tests of `selection` that pass on the new tree with these `versions` of some files.
fn tests_that_pass(
    copies: &mut Copies<'_>,
    check: &Check,
    mut selection: Selection,
    versions: &[(&Path, Version)],
) -> Result<BTreeSet<TestId>> {
    let place = "with the new functions made to fail";
    let results = copies.run_altered(check, NewCodeNewTests, versions, Some(&selection), place)?;
    let passes = |id: &TestId| match results.tests {
        Some(_) => results.state_of(id) == Some(&State::Passed),
        None => results.green,
    };
    selection.tests.retain(passes);
    Ok(selection.tests)
}
