//! Taking in what checks, baselines and installs came to.

use super::StepDriver;
use super::turn::ToolResult;
use crate::protocol::{Check, CheckResult, Command, CommandReport, Exit, Install, Section, Tone};
use crate::text::{redacted_tail, truncate_start};
use crate::view::format::list;

impl StepDriver {
    pub(super) fn check_ran(&mut self, check: &Check, report: &CommandReport) -> ToolResult {
        let (name, exit) = (&check.name, &report.exit);
        self.note_command(check.command.to_string(), exit, &report.output);
        self.metrics.counts.validation_runs += 1;
        if !report.leftovers.is_empty() {
            self.notify(
                Tone::Warning,
                format!(
                    "{name} left processes behind, which were ended: {}",
                    list(&report.leftovers)
                ),
            );
        }
        let mut result = ToolResult::of(exit, exit.to_string(), &report.output);
        result.body.extend(
            report
                .log
                .iter()
                .map(|log| Section::new("Full log", Tone::Quiet, [log.display().to_string()])),
        );
        if result.cancelled {
            return result;
        }
        if let Some(fault) = &report.setup_fault {
            self.checks.setup_faults.insert(name.clone(), fault.clone());
            let can_install = fault.install_may_help && !self.checks.project.install.is_empty();
            if can_install && !std::mem::replace(&mut self.checks.install_offered, true) {
                let commands = self.checks.project.install.iter().cloned();
                self.tree.installs_due =
                    commands.map(|command| Install { command, packages: Vec::new() }).collect();
            }
            return ToolResult { detail: "not set up".into(), no_result: true, ..result };
        }

        self.checks.setup_faults.remove(name);
        self.checks.stale_by = None;
        if result.ok {
            for covered in self.state.common.repo.covered_by(name) {
                self.checks.failures.remove(covered);
            }
            result.detail = self.pass_note(name);
        } else {
            self.metrics.counts.validation_failures += 1;
            self.checks.failed(
                name,
                self.tree.id(),
                &format!("{}\n({exit})", report.output.trim_end()),
            );
        }
        let evidence = &mut self.state.evidence;
        let latest = CheckResult {
            iteration: self.state.common.iteration,
            generation: evidence.validation_generation,
            script: name.clone(),
            exit_code: exit.code(),
            timed_out: result.timed_out,
            passed: result.ok,
            summary: redacted_tail(report.output.trim_end(), 1000),
        };
        evidence.validations.retain(|it| it.generation == latest.generation && it.script != *name);
        evidence.validations.push(latest.clone());
        evidence.validation = Some(latest);
        self.sum_up_tests();
        result
    }

    pub(super) fn baseline_ran(&mut self, check: &Check, report: &CommandReport) -> ToolResult {
        let finding = match (&report.exit, &report.setup_fault) {
            (Exit::Cancelled, _) => "cancelled".to_owned(),
            (_, Some(fault)) => format!("could not be run on the starting tree. {}", fault.message),
            (exit, None) => {
                self.checks.baselines.insert(check.name.clone(), exit.is_success());
                if exit.is_success() { "green before this run" } else { "red before this run" }
                    .to_owned()
            }
        };
        self.notify(Tone::Plain, format!("{}: {finding}", check.name));
        ToolResult::of(&report.exit, finding, &report.output)
    }

    pub(super) fn install_ran(&mut self, command: &Command, report: &CommandReport) -> ToolResult {
        if !report.exit.is_success() {
            self.notify(Tone::Bad, format!("`{command}` failed ({}).", report.exit));
            self.notices.push(Section::quote("", &truncate_start(&report.output, 1000)));
        }
        ToolResult::of(&report.exit, format!("{command}: {}", report.exit), &report.output)
    }

    /// Voids every check result so far.
    pub(super) fn new_generation(&mut self) {
        self.state.evidence.validation_generation += 1;
        self.checks.setup_faults.clear();
        self.sum_up_tests();
    }
}
