//! The required checks on a copy, for a change that no run has checked.
//!
//! The copy starts with as little as a fresh clone would have, and gets more only if a check fails.

use anyhow::Result;

use super::check::Checked;
use super::labs::Furnishing;
use super::{Labs, Prover, Where, written};
use crate::checks::runners::{Results, is_a_test};
use crate::git;
use crate::protocol::Combination::*;
use crate::protocol::{Check, CommandReport, Concern, ConcernKind};
use crate::view::format::some_of;
use crate::worktree::holds_dependencies;

impl Labs<'_> {
    /// Each check's report, in order.
    pub(crate) fn run_required(&mut self) -> Result<Vec<CommandReport>> {
        let Prover { request, copier, job, memory, span, .. } = self.prover;
        let top = copier.snapshots.top();
        let (dependencies, mut others): (Vec<_>, Vec<_>) =
            self.ignored.iter().cloned().partition(|it| holds_dependencies(&top.join(it)));
        others.retain(|it| !git::is_a_cache(it) && !git::is_built(&top.join(it)));
        let can_install = !request.install.is_empty();
        let is_patched = !written::since_the_install(top, &dependencies).is_empty();
        let mut bare = Furnishing {
            installs: can_install && (dependencies.is_empty() || is_patched),
            ignored_files: false,
        };
        self.furnish(&mut bare);
        let mut runs = self.run_all()?;
        let is_red = |runs: &[Checked]| {
            !job.is_cancelled() && runs.iter().any(|it| !it.report.exit.is_success())
        };
        if can_install
            && !bare.installs
            && self.failed_install.is_none()
            && runs
                .iter()
                .any(|it| it.report.setup_fault.as_ref().is_some_and(|it| it.install_may_help))
        {
            bare.installs = true;
            self.furnish(&mut bare);
            runs = self.run_all()?;
        }
        let red = request
            .checks
            .iter()
            .zip(&runs)
            .find(|(_, it)| !it.report.exit.is_success())
            .map(|(check, _)| check);
        if let Some(red) = red.filter(|_| !others.is_empty() && is_red(&runs)) {
            let full = Furnishing { ignored_files: true, ..bare };
            self.refurnish(full);
            runs = self.run_all()?;
            if !is_red(&runs) && !job.is_cancelled() && self.needs_them_only_now(red, bare)? {
                let names: Vec<_> = others.iter().map(|it| it.display().to_string()).collect();
                let message = format!(
                    "`{}` passes only with files that git ignores, which it did not need before. They are among: {}",
                    red.name,
                    some_of(&names, names.len())
                );
                self.concerns.push(Concern::new(ConcernKind::NotInCommit, message));
            }
        }
        for (check, run) in request.checks.iter().zip(&runs) {
            run.results
                .iter()
                .for_each(|results| memory.note(&span.to.tree, check, Where::Copy, results));
        }
        Ok(runs.into_iter().map(|it| it.report).collect())
    }

    /// If the install fails, the dependencies are borrowed after all, and the checks have their say.
    fn furnish(&mut self, furnishing: &mut Furnishing) {
        self.refurnish(*furnishing);
        if let Some(error) = self.lab(NewCodeNewTests).err().filter(|_| furnishing.installs) {
            self.failed_install = Some(format!("{error:#}"));
            furnishing.installs = false;
            self.refurnish(*furnishing);
        }
    }

    fn run_all(&mut self) -> Result<Vec<Checked>> {
        self.prover.request.checks.iter().map(|check| self.run_one(check)).collect()
    }

    /// Asking for a report must not be what fails a check, so a red one runs again as it is written.
    fn run_one(&mut self, check: &Check) -> Result<Checked> {
        let Prover { job, announce, .. } = self.prover;
        let mut asked = None;
        if is_a_test(check) {
            let (report, results) = self.run_and_report(check, NewCodeNewTests)?;
            if report.exit.is_success() || report.exit.code().is_none() {
                return Ok(Checked { report, results });
            }
            asked = Some(results);
        }
        let lab = self.lab(NewCodeNewTests)?;
        announce(
            &check.command,
            if asked.is_some() { "again, with no report asked for" } else { "on a copy" },
        );
        let plain = lab.run_plainly(check, job);
        // Whichever made the difference, its report cannot be trusted.
        let results = if asked.is_some() && plain.report.exit.is_success() {
            Err(String::new())
        } else {
            plain.results
        };
        Ok(Checked { report: plain.report, results })
    }

    /// Whether the change needs the ignored files, and the base does the same with them or without.
    fn needs_them_only_now(&mut self, check: &Check, bare: Furnishing) -> Result<bool> {
        let gist = |it: Result<Results, String>| {
            it.map(|it| {
                let failed: Option<Vec<_>> = it.tests.map(|tests| {
                    tests.into_iter().map(|(id, state)| (id, state.is_failed())).collect()
                });
                (it.green, failed.is_none().then_some(it.complaint), failed)
            })
        };
        let (full, with) = (self.furnishing, gist(self.run_and_report(check, OldCodeOldTests)?.1));
        self.refurnish(bare);
        let fails_again = !self.run_and_report(check, NewCodeNewTests)?.0.exit.is_success();
        let without = gist(self.run_and_report(check, OldCodeOldTests)?.1);
        self.refurnish(full);
        Ok(fails_again && with == without)
    }
}
