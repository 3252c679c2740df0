//! Which checks must pass: the project's or the workflow's, and those that a person added or named.

use std::collections::BTreeSet;

use super::RunRecord;
use super::checklist::{CheckState, Checklist, OMITTED, Required};
use crate::core::graph::Graph;
use crate::protocol::{Check, FlowDecision, Step, StepIndex, StepKind};

/// The checks that a workflow's steps bring.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PlannedChecks {
    steps: Vec<Step>,
    graph: Graph,
    /// The `run` steps that have passed and changed nothing, since the steps before them last ran.
    passed_runs: BTreeSet<StepIndex>,
}

impl PlannedChecks {
    pub(super) fn new(steps: &[Step]) -> Self {
        Self { steps: steps.to_vec(), graph: Graph::of(steps), passed_runs: BTreeSet::new() }
    }

    /// Keeps track of the `run` steps whose pass still holds.
    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        match decision {
            FlowDecision::Started(step)
            | FlowDecision::Skipped(step, _)
            | FlowDecision::Unproven(step, _) => {
                self.passed_runs.retain(|run| !self.graph.is_from(&[*step], *run));
            }
            FlowDecision::Ended(step, result)
                if result.passed && result.change.is_none() && self.may_judge_the_work(*step) =>
            {
                self.passed_runs.insert(*step);
            }
            _ => {}
        }
    }

    /// Whether a step is a command that only looks, and whose failure would stop the landing.
    fn may_judge_the_work(&self, index: StepIndex) -> bool {
        let step = &self.steps[index];
        matches!(step.kind, StepKind::Run(_))
            && step.writes.is_empty()
            && !step.optional
            && !self.graph.is_closing(index)
    }

    /// Returns the `checks` steps that are not optional.
    fn checks_steps(&self) -> Vec<StepIndex> {
        let is_required = |step: &Step| matches!(step.kind, StepKind::Checks(_)) && !step.optional;
        (0..self.steps.len()).filter(|index| is_required(&self.steps[*index])).collect()
    }

    /// Returns the step that gets the checks which a person adds or names.
    fn owner_of_extras(&self) -> Option<StepIndex> {
        self.checks_steps().pop().or(self.graph.last_ask)
    }

    /// Returns the steps whose checks must hold on the tree that lands, in order.
    fn owners(&self) -> Vec<StepIndex> {
        let mut owners = self.checks_steps();
        let (early, late) = self
            .passed_runs
            .iter()
            .partition::<Vec<StepIndex>, _>(|run| self.graph.builders_follow(**run));
        // An early run is one that a builder follows, such as "the new test is red". It spoke only
        // of its moment, so it counts only if nothing else does.
        if owners.is_empty() && late.is_empty() {
            owners.extend(early);
        }
        owners.extend(late);
        owners.extend(self.graph.last_ask);
        owners.sort_unstable();
        owners
    }
}

impl RunRecord {
    /// Whether the run is a workflow, and not the step loop.
    pub(crate) fn is_a_workflow(&self) -> bool {
        self.planned.is_some()
    }

    /// Returns every check that must pass before the work can be accepted.
    pub(crate) fn checklist(&self) -> Checklist<'_> {
        let Some(planned) = &self.planned else {
            let names = self.checks.project.required.iter();
            let mut required: Vec<_> = names.map(|name| self.by_name(name, None)).collect();
            self.add_named(&mut required, None);
            return self.without_excused(required, true);
        };

        let mut required: Vec<Required<'_>> = Vec::new();
        for owner in planned.owners() {
            let own = self.required_by(planned, owner);
            // A command that several steps run belongs to the last of them.
            required.retain(|earlier| !own.iter().any(|later| runs_the_same(earlier, later)));
            required.extend(own);
        }
        self.without_excused(required, true)
    }

    /// Returns the checks of one step of a workflow, whether or not the landing depends on them.
    pub(crate) fn checklist_of(&self, step: StepIndex) -> Checklist<'_> {
        let Some(planned) = &self.planned else { return self.checklist() };
        let has_the_extras = planned.owner_of_extras() == Some(step);
        self.without_excused(self.required_by(planned, step), has_the_extras)
    }

    /// Whether one of a workflow's steps has a check of this name.
    pub(crate) fn is_planned(&self, name: &str) -> bool {
        let steps = self.planned.iter().flat_map(|planned| &planned.steps);
        steps.flat_map(Step::commands).any(|check| check.name == name)
    }

    /// Returns the names that `waive` takes: those of the checks that stand in the way.
    pub(crate) fn waivable(&self) -> Vec<String> {
        let checklist = self.checklist();
        let mut names = checklist.unproven();
        for step in self.planned.iter().flat_map(PlannedChecks::checks_steps) {
            for name in self.checklist_of(step).failed() {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        if checklist.omitted {
            names.push(OMITTED.to_owned());
        }
        names
    }

    /// Returns the project's checks that a person or the issue named, as in "make `npm run lint`
    /// pass".
    pub(crate) fn named_checks(&self) -> impl Iterator<Item = &Check> {
        self.brief.named_checks().filter_map(|name| self.checks.find(name))
    }

    fn required_by<'a>(&'a self, planned: &'a PlannedChecks, step: StepIndex) -> Vec<Required<'a>> {
        let entry = |check: &'a Check| Required {
            name: &check.name,
            check: Some(check),
            owner: Some(step),
            state: self.state_of(check),
        };
        let mut required: Vec<_> = planned.steps[step].commands().iter().map(entry).collect();
        if planned.owner_of_extras() == Some(step) {
            required.extend(self.checks.added.iter().map(entry));
            self.add_named(&mut required, Some(step));
        }
        required
    }

    fn add_named<'a>(&'a self, required: &mut Vec<Required<'a>>, owner: Option<StepIndex>) {
        for name in self.brief.named_checks() {
            if required.iter().all(|known| known.name != name) {
                required.push(self.by_name(name, owner));
            }
        }
    }

    fn by_name<'a>(&'a self, name: &'a str, owner: Option<StepIndex>) -> Required<'a> {
        let check = self.checks.find(name);
        let state = check.map_or(CheckState::NotRun, |check| self.state_of(check));
        Required { name, check, owner, state }
    }

    fn without_excused<'a>(
        &'a self,
        mut required: Vec<Required<'a>>,
        has_the_extras: bool,
    ) -> Checklist<'a> {
        required.retain(|required| !self.checks.is_excused(required.name));
        let omitted = has_the_extras
            && self.brief.names_too_many_checks()
            && self.checks.waiver(OMITTED).is_none();
        Checklist { record: self, required, omitted }
    }
}

fn runs_the_same(one: &Required<'_>, other: &Required<'_>) -> bool {
    match (one.check, other.check) {
        (Some(one), Some(other)) => one.command == other.command,
        _ => false,
    }
}
