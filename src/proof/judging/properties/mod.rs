//! Property tests of the rules that turn results into a verdict.
//!
//! `case` makes up changes and how their tests do, and `inputs` turns one into what the rules take.
//! The tests here compare the rules with `model`, which is written from `docs/proof.md`, and check
//! what must hold whatever the results are.

mod case;
mod inputs;
mod model;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use self::case::{Behaviour, Case, Edit, any_case, any_combination, any_mishap};
use super::{Comparison, FailedRun, Flaky, Runs, compare_runs, conclude};
use crate::checks::runners::Results;
use crate::proof::reading::Reading;
use crate::protocol::Combination::{
    NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};
use crate::protocol::{Check, Concern, ConcernKind, Evidence, Flag, FlagKind, Verdict};

/// How many cases are compared with the model.
const MODEL_CASES: u32 = 400;
/// How many cases each invariant gets.
const INVARIANT_CASES: u32 = 64;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Makes the cases that the model calls proven, which have the most to lose.
fn any_proven_case() -> impl Strategy<Value = Case> {
    any_case().prop_filter("it is not proven", |case| model::verdict(case) == Verdict::Proven)
}

fn compare(runs: &Runs, failures: &[FailedRun], reading: &Reading) -> Comparison {
    let check = Check::from_line("pytest").unwrap();
    compare_runs(&check, runs, reading, Flaky::of(&check, failures))
}

/// The evidence for `case` after `alter` has changed its runs, with some `flags` and `concerns`.
fn judge_with(
    case: &Case,
    alter: impl FnOnce(&mut Runs),
    flags: &[Flag],
    concerns: Vec<Concern>,
) -> Evidence {
    let reading = inputs::reading(case);
    let mut runs = inputs::runs(case);
    alter(&mut runs);
    let comparison = compare(&runs, &inputs::earlier_failures(case), &reading);
    conclude(vec![comparison], &reading, flags, concerns)
}

fn judge_altered(case: &Case, alter: impl FnOnce(&mut Runs)) -> Evidence {
    judge_with(case, alter, &[], Vec::new())
}

fn judge(case: &Case) -> Evidence {
    judge_altered(case, |_| {})
}

fn without_suite(name: &str) -> String {
    name.trim_start_matches("test_shop > ").to_owned()
}

fn without_suites(names: &[String]) -> BTreeSet<String> {
    names.iter().map(|name| without_suite(name)).collect()
}

fn concern_kinds(evidence: &Evidence) -> BTreeSet<ConcernKind> {
    evidence.concerns.iter().map(|concern| concern.kind).collect()
}

/// The kinds of concern that must be reported. One that follows from another need not be: with no
/// tests at all the rest is moot, and a lost test is not named again for failing.
fn required_concern_kinds(case: &Case) -> BTreeSet<ConcernKind> {
    let concerns = model::concerns(case);
    if concerns.contains(&(ConcernKind::NoTests, None)) {
        return BTreeSet::from([ConcernKind::NoTests]);
    }
    let mut kinds = BTreeSet::new();
    for (kind, test) in &concerns {
        if *kind == ConcernKind::TestLost
            || !concerns.contains(&(ConcernKind::TestLost, test.clone()))
        {
            kinds.insert(*kind);
        }
    }
    kinds
}

/// The model is only as good a check as the cases are varied.
#[test]
fn the_cases_reach_each_verdict_and_each_concern() {
    let mut runner = TestRunner::new(config(MODEL_CASES));
    let strategy = any_case();
    let cases: Vec<_> =
        (0..MODEL_CASES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();

    for verdict in [Verdict::Proven, Verdict::Passed, Verdict::Doubtful] {
        let number = cases.iter().filter(|case| model::verdict(case) == verdict).count();
        assert!(number >= 30, "only {number} are {verdict:?}");
    }
    for kind in [ConcernKind::NoTests, ConcernKind::TestLost, ConcernKind::OldTestFails] {
        let number =
            cases.iter().filter(|case| required_concern_kinds(case).contains(&kind)).count();
        assert!(number >= 2, "only {number} have {kind:?}");
    }
}

proptest! {
    #![proptest_config(config(MODEL_CASES))]

    #[test]
    fn the_verdict_and_its_tests_are_those_of_the_model(case in any_case()) {
        let evidence = judge(&case);
        prop_assert_eq!(evidence.verdict, model::verdict(&case), "{:#?}", evidence);
        prop_assert_eq!(without_suites(&evidence.tests.red_to_green), model::evidence(&case));
        prop_assert_eq!(without_suites(&evidence.tests.flaky), model::flaky_tests(&case));
    }

    #[test]
    fn each_concern_is_justified_and_no_kind_is_left_out(case in any_case()) {
        let evidence = judge(&case);
        let justified = model::concerns(&case);
        for concern in &evidence.concerns {
            let test = concern.test.as_deref().map(without_suite);
            prop_assert!(justified.contains(&(concern.kind, test)), "{:?}", concern);
        }
        let kinds = concern_kinds(&evidence);
        prop_assert!(kinds.is_superset(&required_concern_kinds(&case)), "{:?}", kinds);
    }
}

proptest! {
    #![proptest_config(config(INVARIANT_CASES))]

    #[test]
    fn a_combination_with_no_result_is_named_and_never_gives_proven(
        mut case in any_proven_case(),
        combination in any_combination(),
        mishap in any_mishap(),
    ) {
        let combination = case.run_for(combination);
        case.mishaps.insert(combination, mishap);

        let evidence = judge(&case);
        prop_assert_ne!(evidence.verdict, Verdict::Proven);
        prop_assert!(evidence.not_established.iter().any(|gap| gap.combination == combination));
        prop_assert_eq!(evidence.verdict == Verdict::Doubtful, case.tests_changed());
    }

    #[test]
    fn a_base_that_does_not_build_never_gives_proven(case in any_proven_case()) {
        let unbuilt = Results { unbuilt: Some("SyntaxError".into()), ..Results::default() };
        let evidence = judge_altered(&case, |runs| {
            runs.insert(OldCodeOldTests, Ok(vec![unbuilt]));
        });
        prop_assert_ne!(evidence.verdict, Verdict::Proven);
    }

    #[test]
    fn a_red_run_that_reaches_no_test_is_no_evidence(case in any_proven_case()) {
        let crashed = Results { complaint: "Killed".into(), ..Results::default() };
        let evidence = judge_altered(&case, |runs| {
            runs.insert(case.run_for(OldCodeNewTests), Ok(vec![crashed]));
        });
        prop_assert_ne!(evidence.verdict, Verdict::Proven);
    }

    #[test]
    fn old_tests_that_fail_on_the_new_code_with_no_report_are_doubtful(case in any_proven_case()) {
        prop_assume!(case.tests_changed());
        let unreadable = Results { complaint: "Killed".into(), ..Results::default() };
        let evidence = judge_altered(&case, |runs| {
            runs.insert(NewCodeOldTests, Ok(vec![unreadable]));
        });
        prop_assert_eq!(evidence.verdict, Verdict::Doubtful);
    }

    #[test]
    fn a_crash_before_an_edited_test_is_doubtful(case in any_proven_case()) {
        let mut case = case;
        let mut edited = case.tests[0].clone();
        edited.letter = 'z';
        edited.edit = Edit::Changed;
        for behaviour in edited.behaviour.values_mut() {
            *behaviour = Behaviour::Passes;
        }
        case.tests.push(edited);
        // With a test edited, all four combinations are run.
        case.code_changed = true;
        case.mishaps.clear();

        let evidence = judge_altered(&case, |runs| {
            for run in runs.get_mut(&NewCodeOldTests).unwrap().iter_mut().flatten() {
                run.green = false;
                run.tests.as_mut().unwrap().retain(|id, _| id.name != "test_z");
            }
        });
        prop_assert_eq!(evidence.verdict, Verdict::Doubtful);
    }

    #[test]
    fn a_runner_that_leaves_no_report_never_gives_proven(case in any_proven_case()) {
        let evidence = judge_altered(&case, |runs| {
            for run in runs.values_mut().flatten().flatten() {
                run.tests = None;
            }
        });
        prop_assert_ne!(evidence.verdict, Verdict::Proven);
    }

    #[test]
    fn a_check_that_once_failed_in_no_test_proves_nothing(case in any_proven_case()) {
        let reading = inputs::reading(&case);
        let failures = [FailedRun { tests: Vec::new() }];
        let comparison = compare(&inputs::runs(&case), &failures, &reading);
        let evidence = conclude(vec![comparison], &reading, &[], Vec::new());
        prop_assert_eq!(evidence.verdict, Verdict::Passed);
    }

    #[test]
    fn a_changed_check_is_doubtful_whatever_the_tests_show(case in any_case()) {
        let flag = Flag {
            kind: FlagKind::DefinitionChanged,
            path: "pytest.ini".into(),
            line: None,
            message: "changed the settings".into(),
        };
        let evidence = judge_with(&case, |_| {}, &[flag], Vec::new());
        prop_assert_eq!(evidence.verdict, Verdict::Doubtful);
        prop_assert!(concern_kinds(&evidence).contains(&ConcernKind::CheckChanged));
    }

    #[test]
    fn no_test_is_evidence_if_the_pass_needs_more_than_the_commit(case in any_proven_case()) {
        let concern = Concern::new(ConcernKind::NotInCommit, "it needs dist/");
        let needs_a_build = judge_with(&case, |_| {}, &[], vec![concern]);
        let needs_a_snapshot = judge_altered(&case, |runs| {
            for run in runs.get_mut(&NewCodeNewTests).unwrap().iter_mut().flatten() {
                run.wrote_snapshots = true;
            }
        });
        for evidence in [needs_a_build, needs_a_snapshot] {
            prop_assert_eq!(evidence.verdict, Verdict::Doubtful);
            prop_assert!(evidence.tests.red_to_green.is_empty());
        }
    }

    #[test]
    fn the_order_of_tests_does_not_matter(
        case in any_case(),
        order in Just(Vec::from(['a', 'b', 'c', 'd', 'e'])).prop_shuffle(),
    ) {
        // New names give the tests another order in the reports, and sorting gives it in the file.
        let mut reordered = case.clone();
        for (test, letter) in reordered.tests.iter_mut().zip(order) {
            test.letter = letter;
        }
        reordered.tests.sort_by_key(|test| test.letter);

        let one = judge(&case);
        let other = judge(&reordered);
        prop_assert_eq!(one.verdict, other.verdict);
        prop_assert_eq!(concern_kinds(&one), concern_kinds(&other));
        prop_assert_eq!(one.tests.red_to_green.len(), other.tests.red_to_green.len());
        prop_assert_eq!(one.tests.flaky.len(), other.tests.flaky.len());
    }

    #[test]
    fn a_second_check_with_no_result_spoils_a_proof_in_either_order(case in any_proven_case()) {
        let reading = inputs::reading(&case);
        let failures = inputs::earlier_failures(&case);
        let timed_out = Runs::from([(NewCodeNewTests, Err("it timed out".to_owned()))]);
        let mut verdicts = Vec::new();
        for position in [0, 1] {
            let mut comparisons = vec![compare(&inputs::runs(&case), &failures, &reading)];
            comparisons.insert(position, compare(&timed_out, &[], &reading));
            verdicts.push(conclude(comparisons, &reading, &[], Vec::new()).verdict);
        }
        prop_assert_ne!(verdicts[0], Verdict::Proven);
        prop_assert_eq!(verdicts[0], verdicts[1]);
    }
}
