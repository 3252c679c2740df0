//! Which runs a proof needs: each combination once, and again whatever a conclusion rests on.

use super::{Labs, Prover, Where};
use crate::checks::runners::{Results, expects_a_report, is_a_test};
use crate::proof::judging::{Runs, Weighing, conclude};
use crate::proof::reading::special_cases;
use crate::protocol::Combination::{self, *};
use crate::protocol::{Check, CheckOutcome, Concern, ConcernKind, Evidence};
use crate::view::format::some_of;

impl Labs<'_> {
    /// The evidence for a change whose required checks have passed.
    pub(crate) fn prove(&mut self) -> Evidence {
        let (Prover { request, flags, job, copier, .. }, change) = (self.prover, self.change);
        self.try_without_what_agents_wrote();
        let weighings =
            request.checks.iter().filter(|it| is_a_test(it)).map(|it| self.weigh(it)).collect();
        let root = copier.snapshots.top().join(copier.snapshots.prefix());
        let mut other = std::mem::take(&mut self.concerns);
        other.extend(special_cases(&change.sides, || change.test_texts(&root)));
        Evidence {
            checks: request.checks.iter().map(|check| CheckOutcome::of(check, true, &[])).collect(),
            cancelled: job.is_cancelled(),
            ..conclude(weighings, &change.sides, &change.lineage, flags, other)
        }
    }

    fn try_without_what_agents_wrote(&mut self) {
        let Prover { request, job, announce, copier, .. } = self.prover;
        let shown = |path: &std::path::PathBuf| {
            path.strip_prefix(copier.snapshots.prefix()).unwrap_or(path).display().to_string()
        };
        let written: Vec<_> = self.written.iter().map(shown).collect();
        let Some(first) = written.first() else { return };
        let mut failure = |check: &Check| {
            let lab = match self.lab(NewCodeNewTests) {
                Ok(lab) => lab,
                Err(error) => return Some(format!("the checks could not be run ({error:#})")),
            };
            announce(&check.command, "on a clean copy");
            let mut fails =
                || !job.is_cancelled() && !lab.run_plainly(check, job).report.exit.is_success();
            match fails() && fails() {
                _ if job.is_cancelled() => {
                    Some("the checks were cancelled before they had run".into())
                }
                true => Some(format!("`{}` fails", check.name)),
                false => None,
            }
        };
        if let Some(failure) = request.checks.iter().find_map(&mut failure) {
            let message = format!(
                "{failure} without what an agent wrote and git ignores: {}",
                some_of(&written, written.len())
            );
            self.concerns.push(Concern::new(ConcernKind::NotInCommit, message).at(first, None));
        }
    }

    fn weigh(&mut self, check: &Check) -> Weighing {
        let (sides, lineage) = (&self.change.sides, &self.change.lineage);
        let passed = |it| {
            self.recall(check, it, Where::Live)
                .pop()
                .filter(|it| it.green && it.tests.is_none())?
                .passed
        };
        if let Some(passed) =
            passed(NewCodeNewTests).filter(|it| *it > 0 && Some(*it) == passed(OldCodeOldTests))
            && sides.same_as(NewCodeOldTests) == NewCodeNewTests
        {
            return Weighing::unmoved(passed);
        }
        let mut runs = Runs::new();
        for combination in [NewCodeNewTests, NewCodeOldTests, OldCodeOldTests, OldCodeNewTests]
            .map(|it| sides.same_as(it))
        {
            if !runs.contains_key(&combination) {
                let is_pointless = runs.get(&NewCodeNewTests).is_some_and(Result::is_err);
                runs.extend(
                    (!is_pointless).then(|| (combination, self.first_runs(check, combination))),
                );
            }
        }
        let draft = Weighing::of(check, &runs, sides, lineage);
        // A copy that fails the very tests that passed here says nothing by failing others.
        let rests_on_a_copy =
            draft.relied_on.iter().any(|it| self.recall(check, *it, Where::Live).is_empty());
        if rests_on_a_copy && self.recall(check, NewCodeNewTests, Where::Copy).is_empty() {
            let control = self.control(check);
            let live = runs.remove(&NewCodeNewTests).and_then(Result::ok).unwrap_or_default();
            runs.insert(NewCodeNewTests, control.map(|it| [it, live].concat()));
        }
        for combination in draft.relied_on {
            let seen =
                runs.get(&combination).and_then(|it| it.as_ref().ok()).filter(|it| it.len() == 1);
            if let Some(seen) = seen.filter(|_| !self.has_no_tests(check, combination)).cloned() {
                runs.insert(
                    combination,
                    self.run(check, combination).map(|again| [seen, vec![again]].concat()),
                );
            }
        }
        Weighing::of(check, &runs, sides, lineage)
    }

    /// What is remembered of a combination, with one more run unless that is enough to go on.
    fn first_runs(
        &mut self,
        check: &Check,
        combination: Combination,
    ) -> Result<Vec<Results>, String> {
        if self.has_no_tests(check, combination) {
            return Ok(vec![Results {
                green: true,
                tests: expects_a_report(check).then(Default::default),
                ..Results::default()
            }]);
        }
        let (mut live, on_copies) = (
            self.recall(check, combination, Where::Live),
            self.recall(check, combination, Where::Copy),
        );
        // The required check's last run is the one that counts. An agent may have fixed its set-up.
        if combination == NewCodeNewTests {
            live.drain(..live.len().saturating_sub(1));
        }
        // A red run may have stopped early, and a runner says less when it is not asked.
        let is_whole = |it: &Results| {
            if expects_a_report(check) {
                it.green && it.tests.is_some()
            } else {
                it.green || it.tests.is_none()
            }
        };
        let mut runs = match live.last() {
            _ if !on_copies.is_empty() => on_copies,
            Some(last) if is_whole(last) => return Ok(live.into_iter().rev().collect()),
            _ if combination == NewCodeNewTests => self.control(check)?,
            _ => vec![self.run(check, combination)?],
        };
        runs.extend(
            live.into_iter()
                .filter(|it| it.tests.is_some() == runs[0].tests.is_some())
                .collect::<Vec<_>>(),
        );
        Ok(runs)
    }

    /// Runs the new tests on the new code in a copy, where they must pass too.
    fn control(&mut self, check: &Check) -> Result<Vec<Results>, String> {
        let mut runs = Vec::new();
        for _ in 0..2 {
            let (_, results) = self
                .run_and_report(check, NewCodeNewTests)
                .map_err(|error| format!("{error:#}"))?;
            runs.insert(0, results?);
            if runs[0].green {
                return Ok(runs);
            }
        }
        Err(format!("it passes here and fails on a copy: {}", runs[0].complaint))
    }

    fn has_no_tests(&self, check: &Check, combination: Combination) -> bool {
        !combination.has_new_tests() && self.change.sides.introduces(check)
    }

    fn recall(&self, check: &Check, combination: Combination, place: Where) -> Vec<Results> {
        self.tree_of(combination)
            .map(|tree| self.prover.memory.recall(tree, check, place))
            .unwrap_or_default()
    }
}
