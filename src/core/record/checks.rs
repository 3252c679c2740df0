//! What is proven on this tree: the checks that are known, and how each last ran.

use std::collections::{BTreeMap, HashMap};

use super::stretch::Stretch;
use super::tree::TreeLog;
use crate::protocol::{
    Access, Changes, Check, CommandReport, Decision, Effect, Exit, Failure, OldFailures, Outcome,
    Place, Project, Reply, Request, Said, Setup, SetupFault, Survey, TreeId, Waiver, Word,
};
use crate::text::redacted_tail;
use crate::view::format;

/// The checks that a run knows, which of them are required, and the latest result of each.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CheckLog {
    /// The project as last detected, but with every check that was ever required still in it.
    pub(crate) project: Project,
    /// The project as it was detected before anything ran.
    pub(crate) first_project: Option<Project>,
    /// The checks that a person asked for at a card.
    pub(crate) added: Vec<Check>,
    pub(crate) waivers: Vec<Waiver>,
    /// A count that goes up whenever the results so far stop counting.
    pub(crate) generation: u32,
    /// The latest run of each check that gave a result, oldest first.
    pub(crate) runs: Vec<CheckRun>,
    /// The checks whose last run said nothing about the code, by name.
    pub(crate) setup_faults: BTreeMap<String, (Check, SetupFault)>,
    /// Why the last install failed, if the sandbox was the cause.
    pub(crate) refused_install: Option<SetupFault>,
    /// Whether each check that was run on the starting tree passed there.
    pub(crate) baselines: BTreeMap<String, bool>,
    /// The paths whose change voided the last results.
    pub(crate) stale_by: Option<String>,
    /// The checks of projects that the change does not touch, which are not required for now.
    pub(crate) spared: Vec<String>,
    /// The changed source files that no detected test is for.
    pub(crate) unchecked: Vec<String>,
    failed_tries: HashMap<(String, TreeId), u32>,
    /// The latest generation in which a check gave a result.
    checked_generation: u32,
}

/// One run of a check that gave a result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckRun {
    pub(crate) check: Check,
    pub(crate) exit: Exit,
    pub(crate) output: String,
    pub(crate) failures: Vec<Failure>,
    pub(crate) old_failures: OldFailures,
    /// 2 if it first failed on the same tree.
    pub(crate) tries: u32,
    pub(crate) generation: u32,
    /// The iteration of the step loop that it ran in.
    pub(crate) turn: u32,
    /// The end of its output, with secrets redacted.
    pub(crate) summary: String,
}

impl CheckRun {
    /// Whether it succeeded, or failed only in tests that do not count.
    pub(crate) fn passed(&self) -> bool {
        self.exit.is_success() || self.old_failures.are_excused
    }

    /// Returns the tests that failed, its output, and then how it ended.
    pub(crate) fn ending(&self) -> String {
        format!("{}{}\n({})", self.failing(), self.output.trim_end(), self.exit)
    }

    /// Returns the tests that failed and how, to go before its output.
    pub(crate) fn failing(&self) -> String {
        let lines: Vec<_> = self.failures.iter().flat_map(Failure::lines).collect();
        if lines.is_empty() {
            return String::new();
        }
        let mut text = format!("What failed:\n{}\n\n", lines.join("\n"));
        let old = &self.old_failures.tests;
        if !old.is_empty() {
            text += &format!(
                "These fail without the change too: {}\n\n",
                format::some_of(old, old.len())
            );
        }
        text
    }
}

/// Picks the run that decides a check's result: the latest that is its own, or that passed and
/// includes it.
pub(crate) fn deciding<Run>(
    oldest_first: impl IntoIterator<Item = Run>,
    is_its_own: impl Fn(&Run) -> bool,
    proves_it: impl Fn(&Run) -> bool,
) -> Option<Run> {
    oldest_first.into_iter().filter(|run| is_its_own(run) || proves_it(run)).last()
}

impl CheckLog {
    pub(super) fn new(setup: &Setup) -> Self {
        let mut log = Self::default();
        if let Some(earlier) = &setup.follows {
            for check in &earlier.checks {
                log.add(check);
            }
        }
        log
    }

    /// Returns the result of `check` on the current tree.
    pub(crate) fn result(&self, check: &Check) -> Option<&CheckRun> {
        self.last_result(check).filter(|run| run.generation == self.generation)
    }

    /// Returns the result of `check` on whichever tree it last ran on.
    pub(crate) fn last_result(&self, check: &Check) -> Option<&CheckRun> {
        deciding(
            &self.runs,
            |run| run.check.command == check.command,
            |run| self.proves(run, check),
        )
    }

    /// Whether `run` is a pass of a check that includes `check`.
    fn proves(&self, run: &CheckRun, check: &Check) -> bool {
        let covered = self.project.coverage.get(&run.check.name);
        run.passed()
            && covered.is_some_and(|names| names.contains(&check.name))
            && self.is_the_projects(&run.check)
            && self.is_the_projects(check)
    }

    /// Whether the project's check of this name has the same command, so that its coverage applies.
    fn is_the_projects(&self, check: &Check) -> bool {
        self.find(&check.name).is_some_and(|known| known.command == check.command)
    }

    /// Returns the results on the latest tree to be checked, oldest first.
    pub(crate) fn latest_runs(&self) -> Vec<&CheckRun> {
        self.runs.iter().filter(|run| run.generation == self.checked_generation).collect()
    }

    /// Returns the names of the checks that pass when `check` does, its own first.
    pub(crate) fn covered_by<'a>(&'a self, check: &'a Check) -> impl Iterator<Item = &'a str> {
        let mut names = vec![check.name.as_str()];
        if self.is_the_projects(check)
            && let Some(listed) = self.project.coverage.get(&check.name)
        {
            names.extend(listed.iter().map(String::as_str).filter(|name| *name != check.name));
        }
        names.into_iter()
    }

    /// Finds the project's check that has this name.
    pub(crate) fn find(&self, name: &str) -> Option<&Check> {
        self.project.checks.iter().find(|check| check.name == name)
    }

    /// Returns the check that a person means: a known one by its name or its command, or else a new
    /// one.
    pub(crate) fn meant_by(&self, text: &str) -> Result<Check, String> {
        let typed = Check::from_line(text)?;
        let known = self
            .project
            .checks
            .iter()
            .find(|check| check.name == text || check.command.runs_as(&typed.command));
        Ok(known.cloned().unwrap_or(typed))
    }

    /// Returns the waiver of the check `name`, if it has one.
    pub(crate) fn waiver(&self, name: &str) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.check == name)
    }

    /// Whether the check `name` need not pass on this tree, though it is a required one.
    pub(crate) fn is_excused(&self, name: &str) -> bool {
        self.waiver(name).is_some() || self.spared.iter().any(|spared| spared == name)
    }

    /// Whether the check `name` is known to have failed on the tree that the run began with.
    pub(crate) fn was_red_before(&self, name: &str) -> bool {
        self.baselines.get(name) == Some(&false)
    }

    /// Whether `check` is as it was before anything ran, or as a person gave it, so that no agent
    /// can have written it.
    pub(super) fn is_trusted(&self, check: &Check) -> bool {
        let was_there_first =
            self.first_project.as_ref().is_some_and(|project| project.checks.contains(check));
        was_there_first || self.added.contains(check)
    }

    /// Takes in a waiver, an added check, or a change to where and how checks run.
    pub(super) fn decided(&mut self, decision: &Decision) {
        match decision {
            Decision::Waived(waiver) => self.waivers.push(waiver.clone()),
            Decision::Allowed(_) | Decision::WentInPlace => self.sandbox_changed(),
            Decision::Added(check) => self.add(check),
            _ => {}
        }
    }

    /// Requires a check that a person gave.
    fn add(&mut self, check: &Check) {
        self.waivers.retain(|waiver| waiver.check != check.name);
        self.added.push(check.clone());
        self.spared.retain(|name| *name != check.name);
        self.unchecked.clear();
        self.require(check.clone());
    }

    /// Forgets the set-up faults after a typed answer. Even a blank one may mean that the person
    /// has fixed them.
    pub(super) fn answered(&mut self, reply: &Reply) {
        if let Reply::Said(Said { word: Word::Text | Word::Revise, .. }) = reply {
            self.setup_faults.clear();
        }
    }

    /// Voids the results when a builder or an install starts, since either can change what a tree's
    /// id does not cover.
    pub(super) fn began(&mut self, effect: &Effect) {
        let is_a_builder = matches!(effect, Effect::Work(call) if call.access == Access::Write);
        if is_a_builder || matches!(effect, Effect::Install(_)) {
            self.void();
        }
    }

    /// Takes in the end of a survey, a check, an install or a baseline. `tree` has taken it in
    /// already.
    pub(super) fn ended(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        tree: &TreeLog,
        turn: u32,
    ) {
        match (&request.effect, outcome) {
            (_, Outcome::Surveyed(survey)) => self.surveyed(survey, tree),
            (Effect::Check(check), Outcome::Ran(report)) => {
                let is_opening =
                    request.slot.as_ref().is_some_and(|slot| slot.place == Place::Opening);
                if is_opening && let Some(passed) = report.verdict() {
                    self.baselines.insert(check.name.clone(), passed);
                }
                self.ran(check, report, tree, turn);
            }
            (Effect::Install(_), Outcome::Ran(report)) => {
                self.refused_install = report.refusal().cloned();
            }
            (Effect::Baseline { check, .. }, Outcome::Ran(report)) => {
                if let Some(passed) = report.verdict() {
                    self.baselines.insert(check.name.clone(), passed);
                }
            }
            _ => {}
        }
    }

    fn ran(&mut self, check: &Check, report: &CommandReport, tree: &TreeLog, turn: u32) {
        if let Some(fault) = &report.setup_fault
            && report.exit != Exit::Cancelled
        {
            self.setup_faults.insert(check.name.clone(), (check.clone(), fault.clone()));
        }
        // An earlier pass must not outlive a later run that was disturbed.
        if !report.changed_meanwhile.is_empty() {
            self.runs.retain(|run| run.check.command != check.command);
        }

        let Some(passed) = report.verdict() else { return };
        let Some(tree) = tree.id() else { return };
        self.setup_faults.remove(&check.name);
        self.stale_by = None;
        self.checked_generation = self.generation;
        let failures = self.failed_tries.entry((check.name.clone(), tree.clone())).or_default();
        let tries = *failures + 1;
        if !passed {
            *failures += 1;
        }
        self.runs.retain(|run| run.check.name != check.name || run.check.command != check.command);
        self.runs.push(CheckRun {
            check: check.clone(),
            exit: report.exit.clone(),
            output: report.output.clone(),
            failures: report.failures.clone(),
            old_failures: report.old_failures.clone(),
            tries,
            generation: self.generation,
            turn,
            summary: redacted_tail(report.output.trim_end(), 1000),
        });
    }

    fn surveyed(&mut self, survey: &Survey, tree: &TreeLog) {
        // The spared checks are worked out afresh below, from all that can be required.
        self.project.required.append(&mut self.spared);
        if let Some(inspection) = &survey.inspection {
            self.detected(&inspection.project);
        }
        self.fit_to(tree.task_changes());

        if let Some(stretch) = tree.stretches.last()
            && stretch.span.moved()
        {
            self.tree_moved(stretch);
        }
    }

    /// Takes in a new detection, which can add requirements and never drop one.
    fn detected(&mut self, project: &Project) {
        self.first_project.get_or_insert_with(|| project.clone());
        let earlier = std::mem::replace(&mut self.project, project.clone());
        for check in earlier.checks {
            if earlier.required.contains(&check.name) {
                self.require(Check { body: None, ..check });
            }
        }
        for area in earlier.areas {
            if project.areas.iter().all(|new| new.checks != area.checks) {
                self.project.areas.push(area);
            }
        }
    }

    /// Works out which checks `changes` cannot affect, and which of their files no check covers.
    fn fit_to(&mut self, changes: &Changes) {
        self.spared = self.project.spared_by(changes);
        self.spared.retain(|name| self.added.iter().all(|check| check.name != *name));
        self.project.required.retain(|name| !self.spared.contains(name));

        // A check that a person gave may cover anything.
        self.unchecked =
            if self.added.is_empty() { self.project.unchecked(changes) } else { Vec::new() };
    }

    fn tree_moved(&mut self, stretch: &Stretch) {
        if !self.runs.is_empty() {
            self.stale_by = Some(format::paths(&stretch.changes));
        }
        // An agent's generation began with its call, so it needs no new one unless a check has run
        // since.
        let has_results = self.runs.iter().any(|run| run.generation == self.generation);
        if !stretch.cause.is_a_worker() || has_results {
            self.void();
        }
    }

    fn require(&mut self, check: Check) {
        if !self.project.required.contains(&check.name) {
            self.project.required.push(check.name.clone());
        }
        if self.find(&check.name).is_none() {
            self.project.checks.push(check);
        }
    }

    /// Whether the last run of some command was stopped by the sandbox.
    pub(crate) fn has_a_refusal(&self) -> bool {
        self.refused_install.is_some()
            || self.setup_faults.values().any(|(_, fault)| fault.refused.is_some())
    }

    /// Voids the results and the count of tries, once tests that fail on the base no longer count.
    pub(super) fn excuse_old_failures(&mut self) {
        self.failed_tries.clear();
        self.void();
    }

    /// Voids the results, once the sandbox has other rules or the checks another place.
    pub(super) fn sandbox_changed(&mut self) {
        self.refused_install = None;
        self.void();
    }

    fn void(&mut self) {
        self.generation += 1;
        self.setup_faults.clear();
    }
}
