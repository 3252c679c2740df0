//! What the sandbox withholds must not hide a failure, as it would if a test skipped itself for the
//! lack of it.

use super::copies::Copies;
use super::memory::Where;
use crate::checks::runners::{Results, State, is_a_test};
use crate::protocol::{Check, Combination, Evidence, Grant, NotEstablished, Verdict};
use crate::text::has_the_word;
use crate::worktree::names_the_file;

/// How test frameworks say that a test runs only on some condition, in lower case.
const SKIPPING: [&str; 7] =
    ["skip", "assume", "enabledif", "disabledif", "runif", "ignore:", "exclude"];

/// Makes `evidence` doubtful if tests were skipped, and the tests name something that they did not
/// get.
pub(super) fn doubt_skipped_tests(copies: &mut Copies<'_>, evidence: &mut Evidence) {
    let inputs = copies.inputs;
    let mut checks: Vec<_> =
        inputs.request.checks.iter().filter(|check| is_a_test(check)).collect();
    checks.retain(|check| !is_known_to_skip_none(copies, check));
    if checks.is_empty() {
        return;
    }
    let named = withheld_and_named_by_tests(copies);
    if named.is_empty() {
        return;
    }

    for check in checks {
        if !has_named_each_test(copies, check)
            && copies.control_run(check).is_ok_and(|results| skips_none(&results))
        {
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
    let mut last_runs = [Where::Live, Where::Copy].into_iter().filter_map(last_run);
    last_runs.any(|results| skips_none(&results))
}

fn has_named_each_test(copies: &Copies<'_>, check: &Check) -> bool {
    let last_run = |place| copies.remembered(check, Combination::NewCodeNewTests, place).pop();
    let mut last_runs = [Where::Live, Where::Copy].into_iter().filter_map(last_run);
    last_runs.any(|results| results.tests.is_some())
}

/// Whether `results` show that every test ran. A command that does not report on each may have
/// skipped any.
fn skips_none(results: &Results) -> bool {
    results.tests.as_ref().is_some_and(|tests| tests.values().all(State::ran))
}

/// What is withheld and a file of tests names, if that file can skip a test too.
fn withheld_and_named_by_tests(copies: &Copies<'_>) -> Vec<Grant> {
    let inputs = copies.inputs;
    let mut named = inputs.copier.environment.withheld();
    if named.is_empty() && inputs.withheld.is_empty() {
        return named;
    }

    let mut texts = copies.change.all_tests().to_vec();
    texts.retain(|text| {
        let text = text.to_ascii_lowercase();
        SKIPPING.iter().any(|word| text.contains(word))
    });

    named.retain(|grant| {
        let name = grant.subject().trim_start_matches("~/");
        texts.iter().any(|text| has_the_word(text, name))
    });
    for file in inputs.withheld {
        if texts.iter().any(|text| names_the_file(text, file)) {
            named.push(Grant::Read(file.display().to_string()));
        }
    }
    named
}

fn advice(named: &[Grant]) -> String {
    let subjects: Vec<_> = named.iter().map(Grant::subject).collect();
    format!(
        "tests may have been skipped for the lack of {}, which the sandbox withholds. To allow \
         it, put {} under [sandbox] in dev-agent.toml. If the tests do not need it, add \
         not_needed = {subjects:?}",
        subjects.join(" or "),
        Grant::as_settings(named).join(" and ")
    )
}
