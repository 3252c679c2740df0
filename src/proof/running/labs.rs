//! The copies of one proof, each made when it is first needed.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::lab::Lab;
use super::{Change, Prover, Where, written};
use crate::checks::runners::Results;
use crate::protocol::{Check, Combination, CommandReport, Concern, TreeId};
use crate::worktree::{Borrowing, holds_dependencies};

/// What a copy is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Furnishing {
    /// Whether it installs its own dependencies, and borrows none.
    pub(super) installs: bool,
    pub(super) ignored_files: bool,
}

pub(crate) struct Labs<'a> {
    pub(super) prover: &'a Prover<'a>,
    pub(super) change: &'a Change,
    /// What the live tree has and its snapshot lacks, and the files among that which an agent wrote.
    pub(super) ignored: Vec<PathBuf>,
    pub(super) written: Vec<PathBuf>,
    pub(super) furnishing: Furnishing,
    /// For the new code, and for the old if that needs other dependencies.
    labs: [Option<Result<Lab<'a>, String>>; 2],
    pub(super) concerns: Vec<Concern>,
    pub(crate) failed_install: Option<String>,
}

impl<'a> Labs<'a> {
    pub(crate) fn new(prover: &'a Prover<'a>, change: &'a Change) -> Result<Self> {
        let snapshots = prover.copier.snapshots;
        let ignored = snapshots.left_aside(&prover.span.to)?;
        let written = if prover.calls.is_empty() {
            Vec::new()
        } else {
            written::during(snapshots.top(), &ignored, prover.calls)
        };
        let is_a_dependency = |path: &PathBuf| {
            path.ancestors().any(|it| holds_dependencies(&snapshots.top().join(it)))
        };
        let furnishing =
            Furnishing { installs: written.iter().any(is_a_dependency), ignored_files: true };
        Ok(Self {
            prover,
            change,
            ignored,
            written,
            furnishing,
            labs: [None, None],
            concerns: Vec::new(),
            failed_install: None,
        })
    }

    /// Later runs get new copies.
    pub(super) fn refurnish(&mut self, furnishing: Furnishing) {
        (self.furnishing, self.labs) = (furnishing, [None, None]);
    }

    pub(super) fn lab(&mut self, combination: Combination) -> Result<&mut Lab<'a>> {
        let Prover { request, .. } = self.prover;
        let is_apart = !combination.has_new_code()
            && !request.install.is_empty()
            && self.change.sides.changes_dependencies();
        let installs = is_apart || self.furnishing.installs;
        let lab = match self.labs[usize::from(is_apart)].take() {
            Some(lab) => lab,
            None => self
                .make(
                    installs,
                    if is_apart {
                        Combination::OldCodeOldTests
                    } else {
                        Combination::NewCodeNewTests
                    },
                )
                .map_err(|error| format!("{error:#}")),
        };
        let lab = self.labs[usize::from(is_apart)]
            .insert(lab)
            .as_mut()
            .map_err(|why| anyhow!("{why}"))?;
        lab.turn_into(combination)?;
        Ok(lab)
    }

    fn make(&self, installs: bool, first: Combination) -> Result<Lab<'a>> {
        let Prover { copier, span, request, job, announce, .. } = self.prover;
        let others = |path: &Path| {
            self.furnishing.ignored_files && !self.written.iter().any(|it| it == path)
        };
        let copy = copier.copy(&span.to, Borrowing { dependencies: !installs, others: &others })?;
        let mut lab = Lab::new(copy, &self.change.sides, self.change.versions.path());
        if installs {
            lab.turn_into(first)?;
            request.install.iter().for_each(|command| announce(command, "to install on a copy"));
            lab.install(&request.install, job)?;
        }
        Ok(lab)
    }

    /// The tree that a combination is, if it is one that the run has had.
    pub(super) fn tree_of(&self, combination: Combination) -> Option<&'a TreeId> {
        match combination {
            Combination::NewCodeNewTests => Some(&self.prover.span.to.tree),
            Combination::OldCodeOldTests => Some(&self.prover.span.from.tree),
            _ => None,
        }
    }

    pub(super) fn run(
        &mut self,
        check: &Check,
        combination: Combination,
    ) -> Result<Results, String> {
        let (_, results) =
            self.run_and_report(check, combination).map_err(|error| format!("{error:#}"))?;
        let results = results?;
        self.tree_of(combination)
            .into_iter()
            .for_each(|tree| self.prover.memory.note(tree, check, Where::Copy, &results));
        Ok(results)
    }

    pub(super) fn run_and_report(
        &mut self,
        check: &Check,
        combination: Combination,
    ) -> Result<(CommandReport, Result<Results, String>)> {
        let Prover { job, announce, .. } = self.prover;
        anyhow::ensure!(!job.is_cancelled(), "it was cancelled");
        let lab = self.lab(combination)?;
        announce(&check.command, &combination.to_string());
        lab.run(check, job)
    }
}
