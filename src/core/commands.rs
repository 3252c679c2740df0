//! Running installs, checks and the proof.

use super::driver::Next;
use super::record::{Due, Standing};
use super::scope::{Name, Pending, Resumable, Scope};
use crate::protocol::{
    Cause, Check, Command, CommandReport, Effect, Exit, Install, Key, Outcome, Place, ProofRequest,
    Request, SlotName, Status,
};
use crate::text::truncate_start;

/// Checks that keep changing the tree get this many runs before they are given up on.
pub(crate) const REWRITING_RUNS: u32 = 2;

/// Which checks the first pass runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rerun {
    All,
    /// The checks that have no result on the current tree.
    Unknown,
}

/// Formats a command and what it printed, for a person or an agent to read.
pub(crate) fn transcript(command: &Command, output: &str, exit: &Exit) -> String {
    format!("$ {command}\n{}\n({exit})", output.trim_end())
}

impl<'a> Scope<'a> {
    /// Runs the install or the check that `effect` makes, and returns its report. If the sandbox
    /// stopped it, a workflow first asks or pauses.
    pub(crate) fn command(
        self,
        name: impl Name,
        label: &str,
        effect: impl FnOnce() -> Effect,
    ) -> Resumable<&'a CommandReport> {
        let Outcome::Ran(report) = self.effect(name, label, effect)? else {
            return Err(self.mismatch(name));
        };
        self.settle_a_refusal(&name.into(), label, report)?;
        Ok(report)
    }

    /// Runs installs until one fails, and returns that one's transcript.
    pub(crate) fn install(self, installs: &[Install], cause: Cause) -> Resumable<Option<String>> {
        self.install_as(&Key::Install.into(), installs, cause)
    }

    /// As [`Self::install`], but filed `under` a name of the caller's, for a place that installs
    /// more than once.
    pub(crate) fn install_as(
        self,
        under: &SlotName,
        installs: &[Install],
        cause: Cause,
    ) -> Resumable<Option<String>> {
        let mut failure = None;
        for (position, install) in installs.iter().enumerate() {
            let name = under.then(Key::Nth(position));
            let report = self.command(&name, "install", || Effect::Install(install.clone()))?;
            if !report.exit.is_success() {
                let mut text = transcript(&install.command, &report.output, &report.exit);
                if let Some(fault) = &report.setup_fault {
                    text += &format!("\nIt fails because {}", fault.message);
                }
                failure = Some(text);
                break;
            }
        }
        if !installs.is_empty() {
            self.survey(&under.then(Key::Look), cause)?;
        }
        Ok(failure)
    }

    /// Runs `check`, and returns its report.
    pub(crate) fn check(self, name: impl Name, check: &Check) -> Resumable<&'a CommandReport> {
        self.command(name, &check.name, || Effect::Check(check.clone()))
    }

    /// Runs `check`, and halts the run if it is not set up.
    pub(crate) fn check_if_set_up(self, name: impl Name, check: &Check) -> Resumable<()> {
        let report = self.check(name, check)?;
        let is_opening = self.place == Place::Opening;
        let cannot_run = matches!(report.exit, Exit::NotStarted(_))
            || (is_opening && matches!(report.exit, Exit::Code(126 | 127)));
        let cause = match &report.setup_fault {
            Some(fault) => fault.message.clone(),
            None if cannot_run => {
                format!("{}. {}", report.exit, truncate_start(report.output.trim_end(), 600))
            }
            None => return Ok(()),
        };

        // This says nothing about the code, so it goes to the person and not to an agent.
        let mut reason = format!("`{}` cannot run in the worktree: {cause}", check.command);
        if !cause.contains("dev-agent.toml") && !cause.contains("--in-place") {
            reason += "\n`setup` and `copy` in dev-agent.toml say what a worktree needs.";
        }
        let status = if is_opening { Status::Fail } else { Status::Paused };
        Err(self.halt(status, reason, name).into())
    }

    /// Runs checks until each has a result on the current tree, or they keep changing it.
    pub(crate) fn run_checks(self, checks: &[&Check], first: Rerun) -> Resumable<()> {
        let mut rewrites = 0;
        for pass in 0.. {
            let runs_all = pass == 0 && first == Rerun::All;
            let Some(was_disturbed) = self.run_one_pass(checks, pass, runs_all)? else { break };
            let stretch = self.survey(Key::CheckedPass(pass), Cause::Check)?;
            if was_disturbed || stretch.span.moved() {
                rewrites += 1;
            }
            if rewrites == REWRITING_RUNS {
                break;
            }
        }
        Ok(())
    }

    /// Runs the checks that are due in this pass. Returns whether files changed under any of them,
    /// or `None` if none was due.
    fn run_one_pass(
        self,
        checks: &[&Check],
        pass: usize,
        runs_all: bool,
    ) -> Resumable<Option<bool>> {
        let is_over = self.has(Key::CheckedPass(pass));
        let mut reports = Vec::new();
        for (position, check) in checks.iter().enumerate() {
            let name = Key::CheckPass(pass).then(Key::Nth(position));
            let is_due = runs_all || self.record.checks.result(check).is_none();
            let may_start = !is_over && !self.record.checks.is_excused(&check.name);
            if self.has(&name) || (is_due && may_start) {
                self.check_if_set_up(&name, check)?;
                reports.push(self.check(&name, check)?);
            }
        }
        if reports.is_empty() {
            return Ok(None);
        }
        Ok(Some(reports.iter().any(|report| !report.changed_meanwhile.is_empty())))
    }

    /// Makes the proof, if that is all that the standing waits for. The standing then says what
    /// came of it.
    pub(crate) fn prove(self, request: ProofRequest) -> Resumable<()> {
        if self.record.requests().any(|running| matches!(running.effect, Effect::Prove(_))) {
            return Err(Pending::wait());
        }
        if self.record.standing() != Standing::Pending(Due::Proof)
            || !request.covers(self.record.checklist().checks())
        {
            return Ok(());
        }
        let request = Request::new("proof", Effect::Prove(request), self.authority);
        Err(Next::Do(Request { slot: Some(self.slot(Key::Proof)), ..request }).into())
    }
}
