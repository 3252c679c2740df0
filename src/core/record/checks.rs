//! What is proven on this tree: the checks that are known, and how each last ran.

use std::collections::{BTreeMap, HashMap};

use super::tree::TreeLog;
use crate::protocol::{
    Access, Area, Check, CommandReport, Decision, Effect, Exit, Failure, Inspection, OldFailures,
    Outcome, Place, Project, Reply, Request, Said, Setup, SetupFault, Survey, TreeId, Waiver, Word,
};
use crate::text::redacted_tail;
use crate::view::format;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CheckLog {
    /// As last detected, but with every check that was ever required still in it.
    pub(crate) project: Project,
    /// As it was detected before anything ran.
    pub(crate) first_project: Option<Project>,
    /// Those that a person asked for at a card.
    pub(crate) added: Vec<Check>,
    pub(crate) waivers: Vec<Waiver>,
    /// It goes up whenever the results so far stop counting.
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
    pub(crate) fn passed(&self) -> bool {
        self.exit.is_success() || self.old_failures.are_excused
    }

    /// The tests that failed, its output, and then how it ended.
    pub(crate) fn ending(&self) -> String {
        format!("{}{}\n({})", self.failing(), self.output.trim_end(), self.exit)
    }

    /// The tests that failed and how, to go before its output.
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

/// The run that speaks for a check: the latest that is its own, or that passed and includes it.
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
        let added = setup.follows.iter().flat_map(|earlier| earlier.checks.clone());
        added.for_each(|check| log.decided(&Decision::Added(check)));
        log
    }

    /// The result of `check` on the current tree.
    pub(crate) fn result(&self, check: &Check) -> Option<&CheckRun> {
        self.last_result(check).filter(|run| run.generation == self.generation)
    }

    /// Its result on whichever tree it last ran on.
    pub(crate) fn last_result(&self, check: &Check) -> Option<&CheckRun> {
        let is_known =
            |it: &Check| self.find(&it.name).is_some_and(|own| own.command == it.command);
        let includes = |run: &&CheckRun| {
            let covered = self.project.coverage.get(&run.check.name);
            run.passed()
                && covered.is_some_and(|names| names.contains(&check.name))
                && is_known(&run.check)
                && is_known(check)
        };
        deciding(&self.runs, |run| run.check.command == check.command, includes)
    }

    /// The results on the latest tree to be checked, oldest first.
    pub(crate) fn latest_runs(&self) -> Vec<&CheckRun> {
        self.runs.iter().filter(|run| run.generation == self.checked_generation).collect()
    }

    /// The names of the checks that pass when `check` does, its own first.
    pub(crate) fn covered_by<'a>(&'a self, check: &'a Check) -> impl Iterator<Item = &'a str> {
        let mut names = vec![check.name.as_str()];
        if self.find(&check.name).is_some_and(|known| known.command == check.command) {
            let listed = self.project.coverage.get(&check.name).into_iter().flatten();
            names.extend(listed.map(String::as_str).filter(|name| *name != check.name));
        }
        names.into_iter()
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Check> {
        self.project.checks.iter().find(|check| check.name == name)
    }

    /// The check that a person means: a known one by its name or its command, or else a new one.
    pub(crate) fn meant_by(&self, text: &str) -> Result<Check, String> {
        let typed = Check::from_line(text)?;
        let is_meant = |it: &&Check| it.name == text || it.command.runs_as(&typed.command);
        Ok(self.project.checks.iter().find(is_meant).cloned().unwrap_or(typed))
    }

    pub(crate) fn waiver(&self, name: &str) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.check == name)
    }

    /// Whether the check `name` need not pass on this tree, though it is a required one.
    pub(crate) fn is_excused(&self, name: &str) -> bool {
        self.waiver(name).is_some() || self.spared.iter().any(|it| it == name)
    }

    pub(crate) fn was_red_before(&self, name: &str) -> bool {
        self.baselines.get(name) == Some(&false)
    }

    pub(super) fn is_vouched_for(&self, check: &Check) -> bool {
        self.first_project.iter().flat_map(|it| &it.checks).chain(&self.added).any(|it| it == check)
    }

    pub(super) fn decided(&mut self, decision: &Decision) {
        match decision {
            Decision::Waived(waiver) => self.waivers.push(waiver.clone()),
            Decision::Allowed(_) | Decision::WentInPlace => self.sandbox_changed(),
            Decision::Added(check) => {
                self.waivers.retain(|waiver| waiver.check != check.name);
                self.added.push(check.clone());
                self.spared.retain(|name| *name != check.name);
                self.unchecked.clear();
                self.require(check.clone());
            }
            _ => {}
        }
    }

    /// Even a blank answer may mean that the person has fixed the set-up.
    pub(super) fn answered(&mut self, reply: &Reply) {
        if let Reply::Said(Said { word: Word::Text | Word::Revise, .. }) = reply {
            self.setup_faults.clear();
        }
    }

    /// A builder or an install can change what a tree's id does not cover.
    pub(super) fn began(&mut self, effect: &Effect) {
        let is_a_builder = matches!(effect, Effect::Work(call) if call.access == Access::Write);
        if is_a_builder || matches!(effect, Effect::Install(_)) {
            self.void();
        }
    }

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
                let is_opening = request.slot.as_ref().is_some_and(|it| it.place == Place::Opening);
                if let Some(passed) = report.verdict().filter(|_| is_opening) {
                    self.baselines.insert(check.name.clone(), passed);
                }
                self.ran(check, report, tree, turn);
            }
            (Effect::Install(_), Outcome::Ran(report)) => {
                self.refused_install = report.refusal().cloned()
            }
            (Effect::Baseline { check, .. }, Outcome::Ran(report)) => {
                self.baselines.extend(report.verdict().map(|passed| (check.name.clone(), passed)))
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
        let (Some(passed), Some(tree)) = (report.verdict(), tree.id()) else { return };
        self.setup_faults.remove(&check.name);
        self.stale_by = None;
        self.checked_generation = self.generation;
        let failures = self.failed_tries.entry((check.name.clone(), tree.clone())).or_default();
        let tries = *failures + 1;
        *failures += u32::from(!passed);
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
        self.project.required.append(&mut self.spared);
        if let Some(Inspection { project, .. }) = &survey.inspection {
            self.first_project.get_or_insert_with(|| project.clone());
            // Detection can add requirements, and never drop one.
            let earlier = std::mem::replace(&mut self.project, project.clone());
            for check in earlier.checks.into_iter().filter(|it| earlier.required.contains(&it.name))
            {
                self.require(Check { body: None, ..check });
            }
            let is_lost = |area: &Area| project.areas.iter().all(|it| it.checks != area.checks);
            self.project.areas.extend(earlier.areas.into_iter().filter(is_lost));
        }
        self.spared = self.project.spared_by(tree.task_changes());
        self.spared.retain(|name| self.added.iter().all(|it| it.name != *name));
        self.project.required.retain(|name| !self.spared.contains(name));
        // A check that a person gave may cover anything.
        self.unchecked = self.project.unchecked(tree.task_changes());
        self.unchecked.retain(|_| self.added.is_empty());
        let Some(stretch) = tree.stretches.last().filter(|it| it.span.moved()) else { return };
        if !self.runs.is_empty() {
            self.stale_by = Some(format::paths(&stretch.changes));
        }
        // A worker's generation began with its call.
        if !stretch.cause.is_a_worker()
            || self.runs.iter().any(|run| run.generation == self.generation)
        {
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

    /// Tests that fail on the base no longer count, so a red check must be run again, and starts afresh.
    pub(super) fn excuse_old_failures(&mut self) {
        self.failed_tries.clear();
        self.void();
    }

    /// The sandbox has other rules, or the checks another place, so a check may now do otherwise.
    pub(super) fn sandbox_changed(&mut self) {
        self.refused_install = None;
        self.void();
    }

    fn void(&mut self) {
        self.generation += 1;
        self.setup_faults.clear();
    }
}
