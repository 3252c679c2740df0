//! Running a challenger's tests on the old and the new code.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::asking::is_a_program;
use super::missing_name::missing_name;
use crate::checks::runners::{Results, Selection, State, TestId, is_a_test};
use crate::proof::running::change::code_texts;
use crate::proof::running::copies::Copies;
use crate::proof::running::memory::Where;
use crate::protocol::Combination::{self, NewCodeNewTests, OldCodeNewTests, OldCodeOldTests};
use crate::protocol::{Challenge, ChallengeFile, ChallengeResult, ChallengeTest, Check, Trial};
use crate::text::has_the_word;

/// How often a test that tells anything runs on each version, after it was found.
const REPEATS: usize = 2;

/// Runs the tests of `challenge`, and returns what they show of the change.
pub(crate) fn try_out(copies: &mut Copies<'_>, challenge: &Challenge) -> ChallengeResult {
    let mut untried: Vec<_> =
        challenge.files.iter().filter(|file| is_a_program(&file.path)).collect();
    let data: Vec<_> = challenge.files.iter().filter(|file| !is_a_program(&file.path)).collect();

    let mut tests: Vec<ChallengeTest> = Vec::new();
    let mut fallbacks = Vec::new();
    let checks = &copies.inputs.request.checks;
    for check in checks.iter().filter(|check| is_a_test(check)) {
        let mut runner = TrialRunner { copies, check, challenge, data: &data };
        for test in runner.try_all(&untried) {
            // Another check may be the one that runs the file.
            let is_final =
                test.test != test.path || test.new == Trial::Failed || test.old == Trial::Failed;
            if is_final { tests.push(test) } else { fallbacks.push(test) }
        }
        untried.retain(|file| tests.iter().all(|test| test.path != file.path));
    }
    for file in untried {
        tests.push(best_fallback(file, &fallbacks));
    }

    tests.sort_by(|one, other| one.path.cmp(&other.path));
    for test in &mut tests {
        test.dismissed =
            challenge.dismissed.contains(&test.test) || challenge.dismissed.contains(&test.path);
    }
    ChallengeResult {
        engine: challenge.engines.join(", "),
        tests,
        files: challenge.files.clone(),
        problem: challenge.problem.clone(),
    }
}

/// Picks the result for a `file` that no check had a final one for. One in which it ran is
/// preferred.
fn best_fallback(file: &ChallengeFile, fallbacks: &[ChallengeTest]) -> ChallengeTest {
    let of_the_file = fallbacks.iter().filter(|test| test.path == file.path);
    match of_the_file.min_by_key(|test| test.new == Trial::NotRun) {
        Some(test) => test.clone(),
        None => uncounted(file, Trial::NotRun, ""),
    }
}

/// Runs a challenger's files with one check.
struct TrialRunner<'a, 'c> {
    copies: &'a mut Copies<'c>,
    check: &'a Check,
    challenge: &'a Challenge,
    /// The files that every run gets.
    data: &'a [&'a ChallengeFile],
}

impl TrialRunner<'_, '_> {
    fn try_all(&mut self, files: &[&ChallengeFile]) -> Vec<ChallengeTest> {
        if files.is_empty() {
            return Vec::new();
        }
        match self.try_each(files) {
            Ok(tests) => tests,
            Err(error) => {
                let reason = format!("{error:#}");
                files.iter().map(|file| uncounted(file, Trial::NotRun, &reason)).collect()
            }
        }
    }

    fn try_each(&mut self, files: &[&ChallengeFile]) -> Result<Vec<ChallengeTest>> {
        let reference = self.reference_results()?;
        if reference.tests.is_some() {
            self.try_by_test(files, &reference)
        } else {
            files.iter().map(|file| self.try_as_a_whole(file)).collect()
        }
    }

    /// The results of the check on the new tree, with no file of the challenger's.
    fn reference_results(&mut self) -> Result<Results> {
        let last_run = |place| self.copies.remembered(self.check, NewCodeNewTests, place).pop();
        let on_a_copy = last_run(Where::Copy).filter(|run| run.green);
        let live = last_run(Where::Live).filter(|run| run.tests.is_some());
        match on_a_copy.or(live) {
            Some(results) => Ok(results),
            None => self.copies.control_run(self.check).map_err(|reason| anyhow!(reason)),
        }
    }

    /// Finds the tests of each of `files`, for a check that names its tests, and tries them.
    fn try_by_test(
        &mut self,
        files: &[&ChallengeFile],
        reference: &Results,
    ) -> Result<Vec<ChallengeTest>> {
        let together = self.run(NewCodeNewTests, files, None)?;
        let ids_by_file: Vec<_> =
            files.iter().map(|file| self.tests_in(file, files, &together, reference)).collect();
        let all_ids = ids_by_file.iter().flatten().cloned().collect();
        let has_a_stray = has_a_stray_failure(&together, &all_ids, reference);

        let mut tests = Vec::new();
        for (file, mut ids) in files.iter().zip(ids_by_file) {
            let mut results = together.clone();
            let is_alone = files.len() == 1 || ids.is_empty() || has_a_stray;
            // A file that does not compile, or that crashes the runner, keeps the others from
            // running.
            if is_alone && files.len() > 1 {
                results = self.run(NewCodeNewTests, &[file], None)?;
                ids = self.tests_in(file, &[file], &results, reference);
            }

            let has_more_tests = count_of_tests_run(&results) > count_of_tests_run(reference);
            let cannot_tell_its_tests = is_alone
                && (has_a_stray_failure(&results, &ids, reference)
                    || (ids.is_empty() && has_more_tests));
            match &results.unbuilt {
                Some(error) if ids.is_empty() => {
                    tests.push(uncounted(file, Trial::DidNotBuild, error));
                }
                None if cannot_tell_its_tests => tests.push(self.try_as_a_whole(file)?),
                _ if ids.is_empty() => tests.push(uncounted(file, Trial::NotRun, "")),
                _ => tests.extend(self.try_tests(file, ids)?),
            }
        }
        Ok(tests)
    }

    /// The tests of `file` that ran in `results`, which are of a run with all of `files`.
    fn tests_in(
        &self,
        file: &ChallengeFile,
        files: &[&ChallengeFile],
        results: &Results,
        reference: &Results,
    ) -> BTreeSet<TestId> {
        let has_joined = self.challenge.has_joined(&file.path);
        let is_its_own = |id: &TestId| {
            let is_placed = files.iter().any(|other| is_named_after(id, other));
            let is_written = !is_placed && has_the_word(&file.text, id.own_name());
            (has_joined || reference.state_of(id).is_none())
                && (is_named_after(id, file) || is_written)
        };
        let ran = results.tests.iter().flatten().filter(|(_, state)| state.ran());
        let own: BTreeSet<_> = ran.map(|(id, _)| id).filter(|id| is_its_own(id)).collect();
        let has_cases = |id: &TestId| own.iter().any(|case| is_a_case_of(case, id));
        own.iter().copied().filter(|id| !has_cases(id)).cloned().collect()
    }

    /// Runs the tests `ids` of `file` with no other file of the challenger's, which could disturb
    /// them.
    fn try_tests(
        &mut self,
        file: &ChallengeFile,
        ids: BTreeSet<TestId>,
    ) -> Result<Vec<ChallengeTest>> {
        let selection = Selection { tests: ids, by_name: true };
        let mut on_the_old = Vec::new();
        let mut on_the_new = vec![self.run(NewCodeNewTests, &[file], Some(&selection))?];
        for _ in 0..REPEATS {
            on_the_old.push(self.run_on_the_old_code(file, &selection)?);
            let always_passes = |id| {
                on_the_old.iter().chain(&on_the_new).all(|run| trial_in(run, id) == Trial::Passed)
            };
            if selection.tests.iter().all(always_passes) {
                break;
            }
            on_the_new.push(self.run(NewCodeNewTests, &[file], Some(&selection))?);
        }

        let mut tests = Vec::new();
        for id in &selection.tests {
            let old = agreed_trial(on_the_old.iter().map(|run| trial_in(run, id)));
            let new = agreed_trial(on_the_new.iter().map(|run| trial_in(run, id)));
            let message = match on_the_new[0].state_of(id) {
                Some(State::Failed(failure)) => failure.as_str(),
                _ => "",
            };
            tests.push(self.result_of(file, id.to_string(), old, new, message));
        }
        Ok(tests)
    }

    /// Runs a `selection` of the tests of `file` on the old code.
    fn run_on_the_old_code(
        &mut self,
        file: &ChallengeFile,
        selection: &Selection,
    ) -> Result<Results> {
        // The old tests go first, since the change's own may not compile on the old code.
        let results = self.run(OldCodeOldTests, &[file], Some(selection))?;
        let has_none = selection.tests.iter().all(|id| results.state_of(id).is_none());
        if has_none && self.copies.change.reading.sides.changes_tests() {
            // The file may need the helpers of the new tests.
            return self.run(OldCodeNewTests, &[file], Some(selection));
        }
        Ok(results)
    }

    /// Tries `file` as one test, for a check that does not name its tests.
    fn try_as_a_whole(&mut self, file: &ChallengeFile) -> Result<ChallengeTest> {
        // A base that is red by itself says nothing of the file.
        let can_tell_the_old = self.copies.base(self.check).is_ok_and(|base| base.green);
        let mut on_the_old = Vec::new();
        let mut on_the_new = Vec::new();
        for _ in 0..REPEATS {
            on_the_new.push(self.run(NewCodeNewTests, &[file], None)?);
            if can_tell_the_old {
                on_the_old.push(self.run(OldCodeOldTests, &[file], None)?);
            }
        }

        let trial = |run: &Results| if run.green { Trial::Passed } else { Trial::Failed };
        let old = agreed_trial(on_the_old.iter().map(trial));
        let new = agreed_trial(on_the_new.iter().map(trial));
        let message = first_failure(&on_the_new[0]);
        Ok(self.result_of(file, file.path.clone(), old, new, &message))
    }

    /// Puts together the result of a `test`. A failure that is only about a made-up name does not
    /// count.
    fn result_of(
        &self,
        file: &ChallengeFile,
        test: String,
        old: Trial,
        mut new: Trial,
        message: &str,
    ) -> ChallengeTest {
        if new == Trial::Failed && old != Trial::Passed && self.uses_a_made_up_name(file, message) {
            new = Trial::MissingName;
        }
        ChallengeTest {
            test,
            path: file.path.clone(),
            old,
            new,
            message: message.into(),
            dismissed: false,
        }
    }

    /// Whether the failure `message` of a test in `file` is about a name that the code never had.
    fn uses_a_made_up_name(&self, file: &ChallengeFile, message: &str) -> bool {
        let Some(name) = missing_name(message) else { return false };
        // A function that takes no such argument lacks it, whatever else has that name.
        let is_its_own_argument =
            message.contains("keyword argument") && file.text.contains(&format!("{name}="));
        is_its_own_argument || !self.has_ever_existed(name)
    }

    fn has_ever_existed(&self, name: &str) -> bool {
        let changed = self.copies.change.reading.sides.code_files();
        let mut old_texts = changed.filter_map(|split| split.file.old.as_ref());
        old_texts.any(|text| has_the_word(text, name))
            || code_texts(&self.copies.inputs.root()).any(|text| has_the_word(&text, name))
    }

    /// Runs the check or a `selection` of its tests in `combination`, with the challenger's `files`
    /// added.
    fn run(
        &mut self,
        combination: Combination,
        files: &[&ChallengeFile],
        selection: Option<&Selection>,
    ) -> Result<Results> {
        let inputs = self.copies.inputs;
        let known = self.copies.known_failures(self.check);
        let copy = self.copies.altered(combination, &[])?;
        for file in files.iter().chain(self.data) {
            copy.add(Path::new(&file.path), &file.text)?;
        }

        let subject = match files {
            [only] => &only.path,
            _ => "tests",
        };
        let age = if combination.has_new_code() { "new" } else { "old" };
        (inputs.announce)(
            &self.check.command,
            &format!("the challenger's {subject} on the {age} code"),
        );
        let run = copy.run_with_a_report(self.check, selection, inputs.job)?;
        let mut results = run.results.map_err(|reason| anyhow!(reason))?;
        results.leave_out(&known);
        Ok(results)
    }
}

/// Whether the runner's name for the suite of `id` is that of `file`.
fn is_named_after(id: &TestId, file: &ChallengeFile) -> bool {
    let stem = Path::new(&file.path).file_stem().unwrap_or_default();
    has_the_word(&id.suite, &stem.to_string_lossy())
}

/// Whether `case` is a subtest of `test`.
fn is_a_case_of(case: &TestId, test: &TestId) -> bool {
    case.name.starts_with(&format!("{}/", test.name))
}

/// Whether a test fails that is not among the `challengers_tests`, and may yet be one of them.
fn has_a_stray_failure(
    run: &Results,
    challengers_tests: &BTreeSet<TestId>,
    reference: &Results,
) -> bool {
    let fails_in_no_test = !run.green && run.unbuilt.is_none() && run.failed().next().is_none();
    if fails_in_no_test && challengers_tests.is_empty() {
        return true;
    }
    let is_accounted_for = |id: &TestId| {
        challengers_tests.contains(id)
            || challengers_tests.iter().any(|case| is_a_case_of(case, id))
    };
    let mut others = run.failed().filter(|id| !is_accounted_for(id));
    // A name that is used more than once says nothing of whose test it is.
    others.any(|id| reference.state_of(id).is_none() || is_repeated(id, run))
}

/// Whether more than one test in `run` has the name of `id`.
fn is_repeated(id: &TestId, run: &Results) -> bool {
    let second = TestId { name: format!("{} #2", id.name), ..id.clone() };
    id.title() != id.name || run.state_of(&second).is_some()
}

/// The name and the message of the first test that failed in `run`, or else what the command said.
fn first_failure(run: &Results) -> String {
    for id in run.failed() {
        if let Some(State::Failed(failure)) = run.state_of(id) {
            return format!("{}\n{failure}", id.title());
        }
    }
    run.complaint.clone()
}

fn count_of_tests_run(run: &Results) -> usize {
    run.tests.iter().flatten().filter(|(_, state)| state.ran()).count()
}

fn trial_in(run: &Results, id: &TestId) -> Trial {
    match run.state_of(id) {
        Some(_) if run.retried.contains(id) => Trial::Flaky,
        Some(State::Passed) => Trial::Passed,
        Some(State::Failed(_)) => Trial::Failed,
        None if run.unbuilt.is_some() => Trial::Failed,
        Some(State::Skipped) | None => Trial::NotRun,
    }
}

/// What several runs of one test on the same code come to.
fn agreed_trial(trials: impl Iterator<Item = Trial>) -> Trial {
    let ran = trials.filter(|trial| *trial != Trial::NotRun);
    ran.reduce(|one, other| if one == other { one } else { Trial::Flaky }).unwrap_or(Trial::NotRun)
}

/// The result for a `file` that showed nothing, for this `reason`.
fn uncounted(file: &ChallengeFile, new: Trial, reason: &str) -> ChallengeTest {
    let path = file.path.clone();
    ChallengeTest {
        test: path.clone(),
        path,
        old: Trial::NotRun,
        new,
        message: reason.into(),
        dismissed: false,
    }
}
