//! Steps that run commands, and the proof that everything required has passed on one tree.

use super::scope::{Go, Scope};
use super::{FlowDriver, State};
use crate::protocol::{
    Cause, Check, Command, CommandReport, Effect, Exit, FlowDecision, Install, Outcome, Pass,
    Status, StepIndex, StepKind, StepResult, StepStatus, TreeId, Waiver,
};
use crate::text::{count, truncate_start};
use crate::view::format;

/// Checks that rewrite tracked files get one more run, on the tree that they made.
const PASSES: usize = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CheckLog {
    /// The latest of each command.
    results: Vec<CheckResult>,
    pub(super) red_before: Vec<String>,
    pub(super) waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct CheckResult {
    command: Command,
    tree: TreeId,
    pub(super) exit: Exit,
    pub(super) output: String,
    tries: u32,
}

impl CheckLog {
    pub(super) fn ran(
        &mut self,
        check: &Check,
        report: &CommandReport,
        tree: Option<&TreeId>,
        is_baseline: bool,
    ) {
        let Some(tree) = tree.filter(|_| report.exit != Exit::Cancelled) else { return };
        let failed_before = self.on(check, Some(tree)).filter(|it| !it.exit.is_success());
        let tries = failed_before.map_or(1, |earlier| earlier.tries + 1);
        self.results.retain(|result| result.command != check.command);
        let (command, exit, output) =
            (check.command.clone(), report.exit.clone(), report.output.clone());
        self.results.push(CheckResult { command, tree: tree.clone(), exit, output, tries });
        if is_baseline && !report.exit.is_success() {
            self.red_before.push(check.name.clone());
        }
    }

    /// A builder or an install can change what a tree's id does not cover.
    pub(super) fn void(&mut self) {
        self.results.clear();
    }

    pub(super) fn on(&self, check: &Check, tree: Option<&TreeId>) -> Option<&CheckResult> {
        self.results
            .iter()
            .find(|result| result.command == check.command && Some(&result.tree) == tree)
    }

    pub(super) fn is_waived(&self, check: &Check) -> bool {
        self.waivers.iter().any(|waiver| waiver.check == check.name)
    }
}

impl FlowDriver {
    /// What must have passed on the tree that lands, each with the step that owns it: the checks, and
    /// each `run` step that passed as a verdict on the finished work.
    pub(super) fn required_checks(&self) -> Vec<(StepIndex, &Check)> {
        let mut owners =
            self.sure_steps(|step| matches!(self.step(step).kind, StepKind::Checks(_)));
        let gates = self.sure_steps(|step| {
            let (progress, step) = (&self.steps[step], self.step(step));
            let only_looked = step.writes.is_empty() && progress.result.change.is_none();
            matches!(step.kind, StepKind::Run(_))
                && progress.state == State::Settled(StepStatus::Pass)
                && only_looked
        });
        let verdicts = gates.iter().copied().filter(|gate| !self.graph.is_closing(*gate));
        let (early, last): (Vec<_>, Vec<_>) =
            verdicts.partition(|gate| self.builders_follow(*gate));
        // One that a builder follows, such as "the new test is red", spoke only of its moment.
        owners.extend(if owners.is_empty() && last.is_empty() { early } else { last });
        owners.sort_unstable();

        let mut required: Vec<(StepIndex, &Check)> = Vec::new();
        for step in owners {
            let checks = self.step(step).commands();
            required.retain(|(_, earlier)| checks.iter().all(|it| it.command != earlier.command));
            required.extend(checks.iter().map(|check| (step, check)));
        }
        required
    }

    fn sure_steps(&self, fits: impl Fn(StepIndex) -> bool) -> Vec<StepIndex> {
        self.indices().filter(|step| !self.step(*step).optional && fits(*step)).collect()
    }

    /// Whether a later step may still change what lands.
    pub(super) fn builders_follow(&self, step: StepIndex) -> bool {
        self.graph.builders.iter().any(|builder| self.graph.precedes(step, *builder))
    }

    pub(super) fn result_of(&self, check: &Check) -> Option<&CheckResult> {
        self.checks.on(check, self.tree.id())
    }

    /// Those of `checks` that are neither waived nor passed on the current tree.
    pub(super) fn unproven<'a>(
        &self,
        checks: impl IntoIterator<Item = &'a Check>,
    ) -> Vec<&'a Check> {
        let has_passed =
            |check: &Check| self.result_of(check).is_some_and(|it| it.exit.is_success());
        checks
            .into_iter()
            .filter(|check| !self.checks.is_waived(check) && !has_passed(check))
            .collect()
    }

    pub(super) fn passes(&self) -> Vec<Pass> {
        let pass = |(_, check): (StepIndex, &Check)| {
            let result = self.result_of(check).filter(|result| result.exit.is_success())?;
            Some(Pass {
                check: check.name.clone(),
                command: check.command.to_string(),
                tries: result.tries,
            })
        };
        self.required_checks().into_iter().filter_map(pass).collect()
    }

    fn verdict_on(&self, checks: &[&Check]) -> StepResult {
        let red = self.unproven(checks.iter().copied());
        if red.is_empty() {
            let passed = checks.iter().filter(|check| !self.checks.is_waived(check));
            let lines: Vec<_> =
                passed.map(|check| format!("`{}` passed.", check.command)).collect();
            return StepResult::new(
                true,
                format!("{} passed", count(lines.len(), "check")),
                lines.join("\n"),
            );
        }
        let evidence = red.iter().map(|check| match self.result_of(check) {
            Some(result) => {
                format!("$ {}\n{}\n({})", check.command, result.output.trim_end(), result.exit)
            }
            None => format!(
                "$ {}\nThe checks keep rewriting tracked files, so no result can stand.",
                check.command
            ),
        });
        let names = format::some_of(red.iter().map(|check| &check.name), red.len());
        StepResult::new(
            false,
            format!("{names} did not pass"),
            evidence.collect::<Vec<_>>().join("\n\n"),
        )
    }
}

impl<'a> Scope<'a> {
    pub(super) fn command(
        self,
        name: &str,
        label: &str,
        effect: impl FnOnce() -> Effect,
    ) -> Go<&'a CommandReport> {
        match self.effect(name, label, effect)? {
            Outcome::Ran(report) if report.exit != Exit::Cancelled => Ok(report),
            _ => Err(self.pause(format!("{label} was cancelled."), name)),
        }
    }

    /// Runs a check. One that is not set up says nothing about the code, so no agent hears of it.
    pub(super) fn check(
        self,
        name: &str,
        check: &Check,
        if_not_set_up: Status,
    ) -> Go<&'a CommandReport> {
        let report = self.command(name, &check.name, || Effect::Check(check.clone()))?;
        let cannot_run = matches!(report.exit, Exit::NotStarted(_))
            || (!self.run.opened && matches!(report.exit, Exit::Code(126 | 127)));
        let cause = match &report.setup_fault {
            Some(fault) => fault.message.clone(),
            None if cannot_run => {
                format!("{}. {}", report.exit, truncate_start(report.output.trim_end(), 600))
            }
            None => return Ok(report),
        };
        let reason = format!(
            "`{}` cannot run in the worktree: {cause}\n\
             `setup` and `copy` in dev-agent.toml say what a worktree needs.",
            check.command
        );
        Err(FlowDecision::Halted(self.halt(if_not_set_up, reason, name)).into())
    }

    /// The output of the first install that fails.
    pub(super) fn install(self, installs: &[Install], cause: Cause) -> Go<Option<String>> {
        let mut failure = None;
        for (at, install) in installs.iter().enumerate() {
            let report = self.command(&format!("install.{at}"), "install", || {
                Effect::Install(install.clone())
            })?;
            if !report.exit.is_success() {
                failure = Some(format!(
                    "$ {}\n{}\n({})",
                    install.command,
                    report.output.trim_end(),
                    report.exit
                ));
                break;
            }
        }
        if !installs.is_empty() {
            self.survey("install.look", cause)?;
        }
        Ok(failure)
    }

    /// Looks at the tree, and installs the dependencies that a merge or a person's edit brought.
    pub(super) fn look_afresh(self, cause: Cause) -> Go<()> {
        let installs = &self.survey("look", cause)?.survey.installs;
        let Some(output) = self.install(installs, Cause::Install)? else { return Ok(()) };
        let output = truncate_start(&output, 2000);
        Err(self.pause(
            format!("The install failed; run it in the worktree, and resume.\n{output}"),
            "install",
        ))
    }

    pub(super) fn run_step(self, index: StepIndex, command: &Check) -> Go<StepResult> {
        let step = self.run.step(index);
        let report = self.command("run", &step.id, || Effect::Check(command.clone()))?;
        let evidence =
            format!("$ {}\n{}\n({})", command.command, report.output.trim_end(), report.exit);
        let result = StepResult::new(report.exit.is_success(), report.exit.to_string(), evidence);
        // What it promises to write is part of the change. Anything else is a by-product.
        self.account_for_edits(
            index,
            if step.writes.is_empty() { Cause::Check } else { Cause::Worker },
            result,
        )
    }

    pub(super) fn checks_step(self, checks: &[Check]) -> Go<StepResult> {
        let checks: Vec<_> = checks.iter().collect();
        self.run_checks(&checks, true)?;
        Ok(self.run.verdict_on(&checks))
    }

    /// Brings every required check up to the current tree. A red one fails the step that owns it.
    pub(super) fn prove(self) -> Go<()> {
        let run = self.run;
        let required = run.required_checks();
        let checks: Vec<_> = required.iter().map(|(_, check)| *check).collect();
        self.look_afresh(Cause::Outside)?;
        self.run_checks(&checks, false)?;
        match required.iter().find(|(_, check)| !run.unproven([*check]).is_empty()) {
            Some((owner, _)) => {
                Err(FlowDecision::Unproven(*owner, Box::new(run.verdict_on(&checks))).into())
            }
            None => Ok(()),
        }
    }

    /// Runs those that have no result on the current tree, or at first all of them.
    fn run_checks(self, checks: &[&Check], afresh: bool) -> Go<()> {
        for pass in 0..PASSES {
            let look = format!("checked{pass}");
            if !self.has(&look) {
                let mut ran = false;
                for (at, check) in
                    checks.iter().enumerate().filter(|(_, it)| !self.run.checks.is_waived(it))
                {
                    let name = format!("check{pass}.{at}");
                    if self.has(&name)
                        || (afresh && pass == 0)
                        || self.run.result_of(check).is_none()
                    {
                        self.check(&name, check, Status::Paused)?;
                        ran = true;
                    }
                }
                if !ran {
                    break;
                }
            }
            self.survey(&look, Cause::Check)?;
        }
        Ok(())
    }
}
