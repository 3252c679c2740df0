//! Tests that went from red to green, and yet show nothing of what the change does.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::copies::Copies;
use crate::checks::runners::{Selection, State, TestId};
use crate::proof::judging::Comparison;
use crate::proof::reading::{CodeSide, Version};
use crate::protocol::Check;
use crate::protocol::Combination::NewCodeNewTests;
use crate::text::has_the_word;

const ONLY_COMMENTS: &str = "the code changed only in its comments";
const STILL_PASS: &str =
    "they were red only for a missing name, and still pass when the new functions are made to fail";

/// Takes such tests out of each check's comparison. If that leaves no evidence, it says why.
pub(super) fn discount(
    copies: &mut Copies<'_>,
    comparisons: &mut [(&Check, Comparison)],
) -> Option<String> {
    let has_evidence =
        |all: &[(&Check, Comparison)]| all.iter().any(|(_, found)| !found.evidence.is_empty());
    if !has_evidence(comparisons) {
        return None;
    }
    let reading = &copies.change.reading;
    let code = CodeSide::of(&reading.sides);
    let new_functions = code.new_functions();
    let named_by = |(id, said): &(TestId, Option<String>)| {
        let text = reading.lineage.written_text(id).unwrap_or_default();
        let is_named = |name: &str| {
            text.contains(name) || said.as_ref().is_some_and(|said| has_the_word(said, name))
        };
        new_functions.iter().copied().filter(|function| is_named(function.name)).collect::<Vec<_>>()
    };
    let evidence: Vec<_> = comparisons.iter().flat_map(|(_, found)| &found.evidence).collect();
    let is_for_dead_code = |test| {
        let named = named_by(test);
        !named.is_empty() && named.iter().all(|function| code.is_dead(function))
    };

    let reason = if code.changes_only_comments() {
        Some(ONLY_COMMENTS.to_owned())
    } else if evidence.iter().copied().all(is_for_dead_code) {
        let name = named_by(evidence[0])[0].name;
        Some(format!("they are for the private function `{name}`, which no other code names"))
    } else {
        None
    };
    if reason.is_some() {
        for (_, found) in comparisons {
            found.discount(&ids_of(found));
        }
        return reason;
    }

    let lacked_a_name =
        |test: &&(TestId, Option<String>)| test.1.is_none() || !named_by(test).is_empty();
    if !evidence.iter().all(lacked_a_name) {
        return None;
    }
    // If no test names a new function, what was missing is a type or a constant that older ones use.
    let failing = code.made_to_fail(evidence.iter().all(|test| named_by(test).is_empty()));
    for (check, found) in comparisons
        .iter_mut()
        .filter(|(_, found)| !found.evidence.is_empty() && !failing.is_empty())
    {
        let selection = Selection { tests: ids_of(found), by_name: true };
        found.discount(&those_that_pass(copies, check, selection, &failing).unwrap_or_default());
    }
    (!has_evidence(comparisons)).then(|| STILL_PASS.to_owned())
}

fn ids_of(comparison: &Comparison) -> BTreeSet<TestId> {
    comparison.evidence.iter().map(|(id, _)| id.clone()).collect()
}

/// The tests of `selection` that pass on the new tree with these `versions` of some files.
fn those_that_pass(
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
