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

/// What the tests of `challenge` show of the change.
pub(crate) fn try_out(copies: &mut Copies<'_>, challenge: &Challenge) -> ChallengeResult {
    let (programs, data): (Vec<_>, Vec<_>) =
        challenge.files.iter().partition(|file| is_a_program(&file.path));
    let mut tests: Vec<ChallengeTest> = Vec::new();
    let mut left = programs.clone();
    let mut remarks = Vec::new();
    let checks = &copies.inputs.request.checks;
    for check in checks.iter().filter(|check| is_a_test(check)) {
        let mut bench = Bench { copies, check, challenge, data: &data };
        for found in bench.try_all(&left) {
            // Another check may be the one that runs the file.
            let is_final = found.test != found.path
                || found.new == Trial::Failed
                || found.old == Trial::Failed;
            if is_final { tests.push(found) } else { remarks.push(found) }
        }
        left.retain(|file| tests.iter().all(|test| test.path != file.path));
    }
    for file in left {
        let of_the_file = remarks.iter().filter(|remark| remark.path == file.path);
        let most_telling = of_the_file.min_by_key(|remark| remark.new == Trial::NotRun);
        tests.push(most_telling.cloned().unwrap_or_else(|| uncounted(file, Trial::NotRun, "")));
    }
    tests.sort_by(|one, other| one.path.cmp(&other.path));
    for test in &mut tests {
        test.dismissed =
            [&test.test, &test.path].iter().any(|name| challenge.dismissed.contains(name));
    }
    ChallengeResult {
        engine: challenge.engines.join(", "),
        tests,
        files: challenge.files.clone(),
        problem: challenge.problem.clone(),
    }
}

/// One check, with which a challenger's files are run.
struct Bench<'a, 'c> {
    copies: &'a mut Copies<'c>,
    check: &'a Check,
    challenge: &'a Challenge,
    /// The files that every run gets.
    data: &'a [&'a ChallengeFile],
}

impl Bench<'_, '_> {
    fn try_all(&mut self, files: &[&ChallengeFile]) -> Vec<ChallengeTest> {
        if files.is_empty() {
            return Vec::new();
        }
        let found = self.without_them().and_then(|reference| match reference.tests {
            Some(_) => self.try_by_test(files, &reference),
            None => files.iter().map(|file| self.try_as_a_whole(file)).collect(),
        });
        found.unwrap_or_else(|error| {
            files.iter().map(|file| uncounted(file, Trial::NotRun, &format!("{error:#}"))).collect()
        })
    }

    /// The results of the check on the new tree as it is.
    fn without_them(&mut self) -> Result<Results> {
        let known = |place| self.copies.remembered(self.check, NewCodeNewTests, place).pop();
        let on_a_copy = known(Where::Copy).filter(|run| run.green);
        match on_a_copy.or(known(Where::Live).filter(|run| run.tests.is_some())) {
            Some(results) => Ok(results),
            None => self.copies.control(self.check).map_err(|why| anyhow!(why)),
        }
    }

    fn try_by_test(
        &mut self,
        files: &[&ChallengeFile],
        reference: &Results,
    ) -> Result<Vec<ChallengeTest>> {
        let together = self.run(NewCodeNewTests, files, None)?;
        let found: Vec<_> =
            files.iter().map(|file| self.tests_in(file, files, &together, reference)).collect();
        let all_found = found.iter().flatten().cloned().collect();
        let is_clear = !has_a_stray_failure(&together, &all_found, reference);
        let mut tests = Vec::new();
        for (file, mut ids) in files.iter().zip(found) {
            let mut results = together.clone();
            let is_alone = files.len() == 1 || ids.is_empty() || !is_clear;
            // A file that does not compile, or that crashes the runner, keeps the others from running.
            if is_alone && files.len() > 1 {
                results = self.run(NewCodeNewTests, &[file], None)?;
                ids = self.tests_in(file, &[file], &results, reference);
            }
            let has_more_tests = count_of(&results) > count_of(reference);
            match &results.unbuilt {
                Some(why) if ids.is_empty() => tests.push(uncounted(file, Trial::DidNotBuild, why)),
                // The runner's names do not say which tests are the file's.
                None if is_alone
                    && (has_a_stray_failure(&results, &ids, reference)
                        || (ids.is_empty() && has_more_tests)) =>
                {
                    tests.push(self.try_as_a_whole(file)?);
                }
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
        let all: BTreeSet<_> = ran.map(|(id, _)| id).filter(|id| is_its_own(id)).collect();
        let has_cases =
            |id: &TestId| all.iter().any(|case| case.name.starts_with(&format!("{}/", id.name)));
        all.iter().copied().filter(|id| !has_cases(id)).cloned().collect()
    }

    /// Runs the tests `ids` of `file` with no other file of the challenger's, which could disturb them.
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
            let over = |runs: &[Results]| steady(runs.iter().map(|run| trial_in(run, id)));
            let message = match on_the_new[0].state_of(id) {
                Some(State::Failed(said)) => said.as_str(),
                _ => "",
            };
            tests.push(self.weighed(
                file,
                id.to_string(),
                [over(&on_the_old), over(&on_the_new)],
                message,
            ));
        }
        Ok(tests)
    }

    /// The change's own tests may not compile there, and yet the file may need their helpers.
    fn run_on_the_old_code(
        &mut self,
        file: &ChallengeFile,
        selection: &Selection,
    ) -> Result<Results> {
        let results = self.run(OldCodeOldTests, &[file], Some(selection))?;
        let has_none = selection.tests.iter().all(|id| results.state_of(id).is_none());
        if has_none && self.copies.change.reading.sides.changes_tests() {
            return self.run(OldCodeNewTests, &[file], Some(selection));
        }
        Ok(results)
    }

    /// For a check that names no test, the file is the test.
    fn try_as_a_whole(&mut self, file: &ChallengeFile) -> Result<ChallengeTest> {
        let trial = |run: &Results| if run.green { Trial::Passed } else { Trial::Failed };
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
        let trials = [&on_the_old, &on_the_new].map(|runs| steady(runs.iter().map(trial)));
        let first = &on_the_new[0];
        let said = first.failed().find_map(|id| match first.state_of(id) {
            Some(State::Failed(said)) => Some(format!("{}\n{said}", id.title())),
            _ => None,
        });
        Ok(self.weighed(file, file.path.clone(), trials, said.as_ref().unwrap_or(&first.complaint)))
    }

    fn weighed(
        &self,
        file: &ChallengeFile,
        test: String,
        [old, mut new]: [Trial; 2],
        message: &str,
    ) -> ChallengeTest {
        let lacks_a_name = || {
            missing_name(message).is_some_and(|name| {
                // A function that takes no such argument lacks it, whatever else has that name.
                let is_its_own_argument =
                    message.contains("keyword argument") && file.text.contains(&format!("{name}="));
                is_its_own_argument || !self.has_ever_existed(name)
            })
        };
        if new == Trial::Failed && old != Trial::Passed && lacks_a_name() {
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

    fn has_ever_existed(&self, name: &str) -> bool {
        let changed =
            self.copies.change.reading.sides.files.iter().filter(|split| split.changes_code());
        let mut old_texts = changed.filter_map(|split| split.file.old.as_ref());
        old_texts.any(|text| has_the_word(text, name))
            || code_texts(&self.copies.inputs.root()).any(|text| has_the_word(&text, name))
    }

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
        let mut results = run.results.map_err(|why| anyhow!(why))?;
        results.leave_out(&known);
        Ok(results)
    }
}

/// Whether the runner's name for the suite of `id` is that of `file`.
fn is_named_after(id: &TestId, file: &ChallengeFile) -> bool {
    let stem = Path::new(&file.path).file_stem().unwrap_or_default();
    has_the_word(&id.suite, &stem.to_string_lossy())
}

/// Whether a test fails that is not among those `found`, and may yet be a challenger's. A name that is used
/// more than once says nothing of whose it is.
fn has_a_stray_failure(run: &Results, found: &BTreeSet<TestId>, reference: &Results) -> bool {
    let is_repeated = |id: &TestId| {
        id.title() != id.name
            || run.state_of(&TestId { name: format!("{} #2", id.name), ..id.clone() }).is_some()
    };
    let has_a_found_case =
        |id: &TestId| found.iter().any(|case| case.name.starts_with(&format!("{}/", id.name)));
    let mut others = run.failed().filter(|id| !found.contains(id) && !has_a_found_case(id));
    let fails_in_no_test = !run.green && run.unbuilt.is_none() && run.failed().next().is_none();
    (fails_in_no_test && found.is_empty())
        || others.any(|id| reference.state_of(id).is_none() || is_repeated(id))
}

fn count_of(run: &Results) -> usize {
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
fn steady(trials: impl Iterator<Item = Trial>) -> Trial {
    let seen = trials.filter(|trial| *trial != Trial::NotRun);
    seen.reduce(|one, other| if one == other { one } else { Trial::Flaky }).unwrap_or(Trial::NotRun)
}

fn uncounted(file: &ChallengeFile, new: Trial, why: &str) -> ChallengeTest {
    let path = file.path.clone();
    ChallengeTest {
        test: path.clone(),
        path,
        old: Trial::NotRun,
        new,
        message: why.into(),
        dismissed: false,
    }
}
