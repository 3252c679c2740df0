//! From the results of the four combinations to concerns and a verdict.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::runners::{Results, State, TestId, expects_a_report};
use crate::proof::reading::{Lineage, Sides, about, own_name};
use crate::protocol::Combination::{self, *};
use crate::protocol::{
    Check, Concern, ConcernKind, Evidence, Flag, FlagKind, NotEstablished, Tests, Verdict,
};
use crate::text::{count, first_line, is_test_path};

/// Past this many concerns of one kind for a check, one more counts the rest.
const LISTED: usize = 10;

/// Each run of one check in each combination, or why there is none.
pub(crate) type Runs = BTreeMap<Combination, Result<Vec<Results>, String>>;

type Likeness<'a> = &'a dyn Fn(&TestId, &TestId) -> bool;
type States = BTreeMap<TestId, State>;

/// What the runs of one check come to.
#[derive(Default)]
pub(crate) struct Weighing {
    tests: Tests,
    concerns: Vec<Concern>,
    not_established: Vec<NotEstablished>,
    /// The combinations that a claim or a concern rests on, so that each is worth running again.
    pub(crate) relied_on: BTreeSet<Combination>,
    /// Whether the runner reported on each test, before the change and after it.
    saw_each_test: bool,
    old_tests_pass: bool,
}

/// One combination, without the tests that differed between its runs.
struct Settled<'a> {
    first: &'a Results,
    states: States,
}

impl Weighing {
    pub(crate) fn of(check: &Check, runs: &Runs, sides: &Sides, lineage: &Lineage) -> Self {
        let mut weighing = Self::default();
        let first = |it: Combination| runs.get(&it)?.as_ref().ok()?.first();
        let is_by_test = [NewCodeNewTests, OldCodeOldTests]
            .iter()
            .any(|it| first(sides.same_as(*it)).is_some_and(|it| it.tests.is_some()));
        let whole = TestId { suite: String::new(), name: check.name.clone() };
        let states = |results: &Results| match &results.tests {
            Some(tests) => tests.clone(),
            None if is_by_test => States::new(),
            None if results.green => [(whole.clone(), State::Passed)].into(),
            None => [(whole.clone(), State::Failed(results.complaint.clone()))].into(),
        };
        let (mut flaky, mut settled) = (BTreeSet::new(), BTreeMap::new());
        for (combination, runs) in runs {
            let runs = match runs {
                Ok(runs) => runs,
                Err(reason) => {
                    weighing.lacks(check, *combination, reason);
                    continue;
                }
            };
            let all: Vec<_> = runs.iter().map(states).collect();
            let Some((first, own)) = runs.first().zip(all.first()) else { continue };
            let differs = |id: &&TestId| {
                all.iter()
                    .filter_map(|it| it.get(id))
                    .any(|it| Some(it.is_failed()) != own.get(id).map(State::is_failed))
            };
            let unsteady: Vec<_> = own.keys().filter(differs).cloned().collect();
            if let Some(test) = unsteady.first() {
                weighing.lacks(
                    check,
                    *combination,
                    &format!("`{test}` is flaky: it passed in one run and failed in another"),
                );
            } else if runs.iter().any(|it| it.green != first.green) {
                weighing.lacks(
                    check,
                    *combination,
                    "it is flaky: it passed in one run and failed in another",
                );
                continue;
            }
            flaky.extend(unsteady);
            // A name that holds a time or a random number is in one run only, and is no evidence.
            let is_steady = |id: &TestId| {
                runs.iter().zip(&all).all(|(run, it)| it.contains_key(id) || !run.green)
            };
            let states = own
                .iter()
                .filter(|(id, _)| is_steady(id))
                .map(|(id, state)| (id.clone(), state.clone()));
            settled.insert(*combination, Settled { first, states: states.collect() });
        }
        let get = |it: Combination| settled.get(&sides.same_as(it));
        let Some(new) = get(NewCodeNewTests) else { return weighing };
        let number = |is_it: fn(&State) -> bool| new.states.values().filter(|it| is_it(it)).count();
        let (passed, failed) = (number(|it| *it == State::Passed), number(State::is_failed));
        let (total, flaky_names) =
            (new.states.len(), flaky.iter().map(ToString::to_string).collect());
        weighing.tests = Tests {
            total,
            passed,
            failed,
            skipped: total - passed - failed,
            flaky: flaky_names,
            ..Tests::default()
        };
        if !is_by_test && expects_a_report(check) {
            weighing.lacks(check, NewCodeNewTests, "it left no report of its tests");
        }
        let old = get(OldCodeOldTests);
        if let Some(why) =
            old.and_then(|it| it.first.unbuilt.as_ref()).filter(|_| new.first.unbuilt.is_none())
        {
            weighing.lacks(check, OldCodeOldTests, &format!("the base does not build: {why}"));
        }
        weighing.saw_each_test = is_by_test && old.is_some_and(|it| it.first.unbuilt.is_none());
        weighing.old_tests_pass = get(NewCodeOldTests).is_some_and(|it| it.first.green);
        let mut scales = Scales { check, sides, lineage, flaky, new, old, is_by_test, weighing };
        scales.losses(get(NewCodeOldTests));
        get(NewCodeOldTests).into_iter().for_each(|it| scales.old_tests(it));
        get(OldCodeNewTests).into_iter().for_each(|it| scales.red_to_green(it));
        scales.weighing
    }

    /// For tests that did not change, of which the same number passed before and after.
    pub(crate) fn unmoved(passed: usize) -> Self {
        let tests = Tests { total: passed, passed, ..Tests::default() };
        Self { tests, saw_each_test: true, old_tests_pass: true, ..Self::default() }
    }

    fn lacks(&mut self, check: &Check, combination: Combination, reason: &str) {
        self.not_established.push(NotEstablished {
            check: check.name.clone(),
            combination,
            reason: reason.to_owned(),
        });
    }
}

struct Scales<'a> {
    check: &'a Check,
    sides: &'a Sides,
    lineage: &'a Lineage,
    flaky: BTreeSet<TestId>,
    new: &'a Settled<'a>,
    old: Option<&'a Settled<'a>>,
    is_by_test: bool,
    weighing: Weighing,
}

impl Scales<'_> {
    fn raise(&mut self, concern: Concern, combination: Combination) {
        self.weighing.concerns.push(concern);
        self.weighing.relied_on.insert(self.sides.same_as(combination));
    }

    /// Whether a run failed to load a file. Some runners report that as a test of its own.
    fn unbuilt<'b>(&self, run: &'b Settled<'_>) -> Option<&'b str> {
        let is_known = |id: &TestId| {
            [Some(self.new), self.old].iter().flatten().any(|it| it.states.contains_key(id))
        };
        let is_a_file =
            |id: &TestId| id.suite.is_empty() && is_test_path(&id.name) && !id.name.contains(' ');
        let has_a_stranger = run
            .states
            .iter()
            .any(|(id, state)| state.is_failed() && !is_known(id) && is_a_file(id));
        run.first.unbuilt.as_deref().or(has_a_stranger.then_some(&run.first.complaint))
    }

    fn losses(&mut self, old_tests: Option<&Settled<'_>>) {
        let (name, new) = (&self.check.name, self.new);
        let Some(old) = self.old.filter(|_| self.is_by_test) else { return };
        let ran = |it: &Settled<'_>| it.states.values().filter(|it| it.ran()).count();
        if ran(new) == 0 && (ran(old) > 0 || old.first.unbuilt.is_some()) {
            let before = if ran(old) > 0 {
                format!("it ran {} before", ran(old))
            } else {
                "it failed before".into()
            };
            let concern =
                Concern::new(ConcernKind::NoTests, format!("`{name}` ran no test, and {before}"));
            return self.raise(self.lineage.explain(concern, None), OldCodeOldTests);
        }
        let was_hidden =
            |id: &TestId| old.first.green && old.states.get(id).is_some_and(State::is_failed);
        if let Some((id, _)) = new
            .states
            .iter()
            .find(|(id, it)| it.is_failed() && !was_hidden(id) && !self.flaky.contains(id))
        {
            let concern = Concern::new(
                ConcernKind::TestLost,
                format!("`{id}` fails, but `{name}` still passes"),
            );
            self.raise(Concern { test: Some(id.to_string()), ..concern }, NewCodeNewTests);
        }
        let mut gained: Vec<_> = new
            .states
            .iter()
            .filter(|(id, it)| it.ran() && !old.states.contains_key(id))
            .map(|(id, _)| id)
            .collect();
        let mut lost: Vec<_> = old
            .states
            .iter()
            .filter(|(id, it)| it.ran() && !new.states.get(id).is_some_and(State::ran))
            .map(|(id, _)| id)
            .collect();
        let heir_of = |id: &TestId| {
            self.lineage
                .of_old(id)
                .and_then(|(_, heir)| heir.as_ref())
                .map(|it| it.test.name.clone())
        };
        // A move keeps a test's name, and a rename its text.
        let likenesses: [Likeness<'_>; 3] = [
            &|old, new| old.name == new.name,
            &|old, new| own_name(old) == own_name(new),
            &|old, new| heir_of(old).is_some_and(|it| it == new.name || it == own_name(new)),
        ];
        for is_alike in likenesses {
            lost.retain(|id| {
                gained
                    .iter()
                    .position(|it| is_alike(id, it))
                    .map(|at| gained.swap_remove(at))
                    .is_none()
            });
        }
        let mut spare = gained.len();
        for id in lost {
            let (source, is_skipped) = (self.lineage.of_old(id), new.states.contains_key(id));
            let is_red = old_tests
                .and_then(|it| it.states.get(id))
                .or(old.states.get(id))
                .is_some_and(State::is_failed);
            let is_deleted = source.is_some_and(|(old, heir)| self.lineage.is_deleted(old, heir));
            let was_a_duplicate =
                source.is_some_and(|(old, heir)| heir.is_none() && self.lineage.has_a_twin(old));
            if was_a_duplicate && !is_red {
                continue;
            }
            // Its name may come from a table, or from its place in a file.
            if !(is_skipped || is_red || is_deleted) && spare > 0 {
                spare -= 1;
                continue;
            }
            let fate = if is_skipped {
                "is now skipped"
            } else if is_deleted {
                "is gone"
            } else {
                "no longer runs"
            };
            let message =
                format!("the test `{id}` {fate}{}", if is_red { ", and it fails" } else { "" });
            let concern = match source {
                Some((old, None)) => about(old, ConcernKind::TestLost, message),
                _ => self.lineage.explain(Concern::new(ConcernKind::TestLost, message), Some(id)),
            };
            self.raise(Concern { test: Some(id.to_string()), ..concern }, OldCodeOldTests);
        }
    }

    fn old_tests(&mut self, run: &Settled<'_>) {
        if self.sides.same_as(NewCodeOldTests) == NewCodeNewTests
            || self.weighing.concerns.iter().any(|it| it.kind == ConcernKind::NoTests)
        {
            return;
        }
        let fails = |message: String, id| {
            self.lineage.explain(Concern::new(ConcernKind::OldTestFails, message), id)
        };
        let mut concerns = Vec::new();
        let unbuilt = self.unbuilt(run).filter(|_| self.new.first.unbuilt.is_none());
        concerns.extend(
            unbuilt.map(|why| fails(format!("the old tests no longer build: {why}"), None)),
        );
        for (id, state) in run.states.iter().filter(|(id, _)| !self.flaky.contains(id)) {
            let is_told = self.weighing.concerns.iter().any(|it| it.test == Some(id.to_string()));
            let is_a_case = |other: &TestId| {
                other.suite == id.suite && other.name.starts_with(&format!("{}/", id.name))
            };
            let State::Failed(said) = state else { continue };
            if is_told
                || self.new.states.get(id).is_some_and(State::is_failed)
                || unbuilt.is_some() && !self.old.is_some_and(|it| it.states.contains_key(id))
                || run.states.iter().any(|(other, it)| it.is_failed() && is_a_case(other))
            {
                continue;
            }
            let said = Some(first_line(said, 160))
                .filter(|it| !it.is_empty())
                .map(|it| format!(" ({it})"));
            let message =
                format!("`{id}` passes only because the tests changed{}", said.unwrap_or_default());
            concerns.push(Concern { test: Some(id.to_string()), ..fails(message, Some(id)) });
        }
        // What else a command does, such as checking types, was red before and still is.
        let is_unexplained =
            |it: &Settled<'_>| !it.first.green && !it.states.values().any(State::is_failed);
        if concerns.is_empty()
            && !run.states.is_empty()
            && is_unexplained(run)
            && self.old.is_some_and(is_unexplained)
        {
            let (name, said) = (&self.check.name, &run.first.complaint);
            concerns.push(fails(
                format!("`{name}` passes only because the tests changed ({said})"),
                None,
            ));
        }
        concerns.into_iter().for_each(|concern| self.raise(concern, NewCodeOldTests));
    }

    fn red_to_green(&mut self, run: &Settled<'_>) {
        if self.sides.same_as(OldCodeNewTests) == NewCodeNewTests {
            return;
        }
        let is_unbuilt = self.unbuilt(run).is_some();
        let built_before = self.old.filter(|it| it.first.unbuilt.is_none());
        let old_names: BTreeSet<_> =
            built_before.iter().flat_map(|it| it.states.keys()).map(own_name).collect();
        let green = self
            .new
            .states
            .iter()
            .filter(|(id, it)| **it == State::Passed && !self.flaky.contains(id));
        for (id, _) in green {
            let is_written =
                || self.lineage.has_written(id) || is_unbuilt && !old_names.contains(own_name(id));
            match run.states.get(id) {
                Some(State::Failed(_)) => {}
                None if built_before.is_some() && is_written() => {
                    self.weighing.tests.did_not_build.push(id.to_string())
                }
                _ => continue,
            }
            self.weighing.tests.red_to_green.push(id.to_string());
            self.weighing.relied_on.insert(self.sides.same_as(OldCodeNewTests));
        }
    }
}

/// Puts together the checks' weighings, the text `flags`, and the concerns that were found in `other` ways.
pub(crate) fn conclude(
    weighings: Vec<Weighing>,
    sides: &Sides,
    lineage: &Lineage,
    flags: &[Flag],
    other: Vec<Concern>,
) -> Evidence {
    let mut evidence = Evidence::default();
    let saw_each_test = !weighings.is_empty() && weighings.iter().all(|it| it.saw_each_test);
    // A script that is its own test may gain a case, if it still holds its old ones and can still fail.
    let has_grown = |path: &str| {
        let file = sides.0.iter().map(|it| &it.file).find(|it| it.path == path);
        let keeps_its_lines =
            file.and_then(|it| it.old.as_ref().zip(it.new.as_ref())).is_some_and(|(old, new)| {
                let mut new = new.lines();
                old.lines().all(|line| new.any(|it| it == line))
            });
        is_test_path(path)
            && keeps_its_lines
            && weighings.iter().all(|it| it.old_tests_pass)
            && weighings.iter().any(|it| !it.tests.red_to_green.is_empty())
    };
    let flagged = flags.iter().filter_map(|flag| {
        let kind = match flag.kind {
            FlagKind::DefinitionChanged if !has_grown(&flag.path) => ConcernKind::CheckChanged,
            FlagKind::SkipAdded if !saw_each_test => ConcernKind::TestLost,
            _ => return None,
        };
        Some(Concern::new(kind, &flag.message).at(&flag.path, flag.line))
    });
    let flagged: Vec<_> = flagged.collect();
    let mut concerns = Vec::new();
    for Weighing { tests, concerns: own, not_established, .. } in weighings {
        let all = &mut evidence.tests;
        (all.total, all.passed) = (all.total + tests.total, all.passed + tests.passed);
        (all.failed, all.skipped) = (all.failed + tests.failed, all.skipped + tests.skipped);
        for (names, more) in [
            (&mut all.red_to_green, tests.red_to_green),
            (&mut all.did_not_build, tests.did_not_build),
            (&mut all.flaky, tests.flaky),
        ] {
            let more: Vec<_> =
                more.into_iter().take(Tests::LISTED).filter(|it| !names.contains(it)).collect();
            names.extend(more);
        }
        evidence.not_established.extend(not_established);
        concerns.extend(own);
    }
    let read = lineage.weakened().chain(lineage.deleted().filter(|_| !saw_each_test));
    let is_told = |it: &Concern| {
        concerns.iter().any(|told: &Concern| {
            (told.kind, &told.path, told.line) == (it.kind, &it.path, it.line)
        })
    };
    let read: Vec<_> = read.filter(|it| !is_told(it)).collect();
    evidence.concerns = shortened([concerns, read, flagged, other].concat());
    evidence.verdict = match (evidence.concerns.is_empty(), evidence.not_established.is_empty()) {
        (false, _) => Verdict::Doubtful,
        (true, false) if sides.edits_existing_tests() => Verdict::Doubtful,
        (true, true) if !evidence.tests.red_to_green.is_empty() => Verdict::Proven,
        _ => Verdict::Passed,
    };
    evidence
}

fn shortened(mut concerns: Vec<Concern>) -> Vec<Concern> {
    let mut seen = BTreeSet::new();
    concerns.retain(|it| seen.insert((it.message.clone(), it.path.clone(), it.line)));
    // One edit to a test is one concern, however many of its cases it touches.
    concerns.retain(|it| {
        it.before.is_empty() || seen.insert((format!("{:?}", it.kind), it.path.clone(), it.line))
    });
    concerns.sort_by_key(|it| it.kind);
    let of_a_kind = |all: &[Concern]| {
        let (listed, rest) = all.split_at(all.len().min(LISTED));
        let rest = rest.first().map(|it| {
            Concern::new(
                it.kind,
                format!("and {} of this kind", count(rest.len(), "other concern")),
            )
        });
        listed.iter().cloned().chain(rest).collect::<Vec<_>>()
    };
    concerns.chunk_by(|one, other| one.kind == other.kind).flat_map(of_a_kind).collect()
}
