//! What the sandbox withholds must not hide a failure, as it would if a test skipped itself for the lack
//! of it.

use std::path::Path;

use super::change::test_texts;
use super::copies::Copies;
use super::memory::Where;
use crate::checks::runners::{Results, is_a_test};
use crate::protocol::{Check, Combination, Evidence, Grant, NotEstablished, Verdict};

/// How test frameworks say that a test runs only on some condition, in lower case.
const SKIPPING: [&str; 7] =
    ["skip", "assume", "enabledif", "disabledif", "runif", "ignore:", "exclude"];

/// Makes `evidence` doubtful if tests were skipped, and the tests name something that they did not get.
pub(super) fn weigh_skips(copies: &mut Copies<'_>, root: &Path, evidence: &mut Evidence) {
    let inputs = copies.inputs;
    let mut checks: Vec<_> =
        inputs.request.checks.iter().filter(|check| is_a_test(check)).collect();
    checks.retain(|check| !is_known_to_skip_none(copies, check));
    if checks.is_empty() {
        return;
    }
    let named = named_where_tests_skip(inputs.copier.environment.withheld(), root);
    if named.is_empty() {
        return;
    }
    for check in checks {
        if copies.control(check).is_ok_and(|results| skips_none(&results)) {
            continue;
        }
        evidence.not_established.push(NotEstablished {
            check: check.name.clone(),
            combination: Combination::NewCodeNewTests,
            reason: advice(&named),
        });
        evidence.withheld.clone_from(&named);
        evidence.verdict = Verdict::Doubtful;
    }
}

fn is_known_to_skip_none(copies: &Copies<'_>, check: &Check) -> bool {
    let inputs = copies.inputs;
    let last_run = |place| inputs.memory.results(inputs.new_tree(), check, place).pop();
    [Where::Live, Where::Copy].into_iter().filter_map(last_run).any(|results| skips_none(&results))
}

/// A command that does not report on each test may have skipped any.
fn skips_none(results: &Results) -> bool {
    results.tests.as_ref().is_some_and(|tests| tests.values().all(|state| state.ran()))
}

/// Those of `withheld` that a file of tests names, if that file can skip a test too.
fn named_where_tests_skip(mut withheld: Vec<Grant>, root: &Path) -> Vec<Grant> {
    if withheld.is_empty() {
        return withheld;
    }
    let mut texts = test_texts(root);
    texts.retain(|text| {
        let text = text.to_ascii_lowercase();
        SKIPPING.iter().any(|word| text.contains(word))
    });
    withheld.retain(|grant| {
        let name = grant.subject().trim_start_matches("~/");
        texts.iter().any(|text| has_the_word(text, name))
    });
    withheld
}

fn has_the_word(text: &str, word: &str) -> bool {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || "_)]".contains(letter);
    text.match_indices(word).any(|(start, _)| {
        let after = &text[start + word.len()..];
        !text[..start].ends_with(is_in_a_name)
            && !after.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_')
    })
}

fn advice(named: &[Grant]) -> String {
    let subjects: Vec<_> = named.iter().map(Grant::subject).collect();
    format!(
        "tests may have been skipped for the lack of {}, which the sandbox withholds. In \
         dev-agent.toml, put {} under [sandbox], or else say not_needed = {subjects:?}",
        subjects.join(" or "),
        Grant::as_settings(named).join(" and ")
    )
}
