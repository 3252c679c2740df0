//! The steps from a change whose required checks have passed to its verdict.

use anyhow::Result;

use super::change::Change;
use super::copies::Copies;
use super::inputs::Inputs;
use super::{challenge, clean_copy, combinations, hollow, ignored_files, withheld};
use crate::checks::runners::is_a_test;
use crate::proof::judging::{Flaky, conclude, objections};
use crate::proof::reading::special_cases;
use crate::protocol::{Challenge, CheckOutcome, Evidence, Tests};

/// Gives the verdict on a change whose required checks have passed, with what a `challenge` shows
/// of it.
pub(crate) fn prove(inputs: &Inputs<'_>, challenge: Option<&Challenge>) -> Result<Evidence> {
    let change = Change::of(inputs)?;
    let mut copies = Copies::new(inputs, &change)?;
    Ok(prove_on(&mut copies, challenge))
}

/// Does what [`prove`] does, on copies that may exist already.
pub(crate) fn prove_on(copies: &mut Copies<'_>, challenge: Option<&Challenge>) -> Evidence {
    let inputs = copies.inputs;
    let change = copies.change;
    let checks = &inputs.request.checks;

    let mut concerns = Vec::new();
    concerns.extend(clean_copy::try_without_what_agents_wrote(copies));
    concerns.extend(ignored_files::try_without_newly_named(copies));
    let mut comparisons = Vec::new();
    let mut flaky_without_tests = Vec::new();
    for check in checks {
        if is_a_test(check) {
            comparisons.push((check, combinations::compare(copies, check)));
        } else {
            flaky_without_tests.extend(Flaky::of(check, &copies.failed_runs(check)).names());
        }
    }

    concerns.extend(copies.builds.stale_output(inputs, change));
    concerns.append(&mut copies.red_on_a_copy);
    concerns.extend(special_cases(&change.reading.sides, &|| change.all_tests()));
    let hollow = hollow::discount(copies, &mut comparisons);
    let challenge_result = challenge.map(|challenge| challenge::try_out(copies, challenge));
    if let Some(result) = &challenge_result {
        concerns.extend(objections(result));
    }

    let comparisons = comparisons.into_iter().map(|(_, comparison)| comparison).collect();
    let mut evidence = conclude(comparisons, &change.reading, inputs.flags, concerns);
    evidence.hollow = hollow;
    evidence.challenge = challenge_result;
    withheld::doubt_skipped_tests(copies, &mut evidence);

    let known = checks.iter().flat_map(|check| copies.known_failures(check));
    evidence.tests.known_failures = known.take(Tests::LISTED).map(|id| id.to_string()).collect();
    evidence.tests.flaky.extend(flaky_without_tests);
    evidence.checks = checks.iter().map(|check| CheckOutcome::of(check, true, &[])).collect();
    evidence.cancelled = inputs.job.is_cancelled();
    evidence
}
