//! The effects that run on copies of the tree.

use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
use super::executor::Past;
use crate::job::{Job, Live};
use crate::process::Environment;
use crate::proof::Inputs;
use crate::protocol::{Command, ProofRequest, Snapshot, Work};
use crate::worktree::{Copier, Storage, Without, nest_for};

impl Executor {
    fn copier<'a>(
        &'a self,
        storage: &'a Storage,
        environment: &'a Environment,
        past: &Past,
        job: &'a Job,
    ) -> Result<Copier<'a>> {
        let (checkout, _) = self.checkout_and_prefix()?;
        let nest = match &self.setup.work {
            Work::Flow(flow) => flow.nest.clone(),
            Work::Step(step) => step.nest.clone().unwrap_or_else(|| nest_for(checkout, &[])),
        };
        Ok(Copier {
            snapshots: &self.workdir()?.snapshots,
            storage,
            checkout,
            policy: self.policy(past)?,
            environment,
            levels: nest.iter().count(),
            job,
        })
    }

    /// Runs `work` in a short-lived copy of a tree.
    pub(super) fn on_a_copy<T>(
        &self,
        tree: &Snapshot,
        past: &Past,
        job: &Job,
        work: impl FnOnce(&Path, &Environment) -> T,
    ) -> Result<T> {
        let storage = self.folder.storage()?;
        let copy =
            self.copier(&storage, &self.environment, past, job)?.copy(tree, &Without::default())?;
        Ok(work(&copy.root, &copy.environment))
    }

    /// Gives `work` what a proof needs to know of this run.
    pub(super) fn with_proof_inputs<T>(
        &self,
        request: &ProofRequest,
        past: &Past,
        job: &Job,
        work: fn(&Inputs<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut request = request.clone();
        if !past.may_install {
            request.install.clear();
        }
        let snapshots = &self.workdir()?.snapshots;
        let mut removed: Vec<_> =
            past.ignored.iter().map(|path| snapshots.prefix().join(path)).collect();
        removed.retain(|path| {
            self.is_in_a_worktree() && snapshots.top().join(path).symlink_metadata().is_err()
        });
        let announce = |command: &Command, place: &str| {
            job.emit(Live::Activity(&format!("{command}: {place}")))
        };
        let environment = self.confined(&self.environment, past);
        let storage = self.folder.storage()?;
        work(&Inputs {
            copier: self.copier(&storage, &environment, past, job)?,
            span: past.span.as_ref().context("no tree to prove")?,
            request: &request,
            flags: &past.flags,
            calls: &past.calls,
            removed: &removed,
            withheld: &self.still_withheld(past)?,
            memory: self.folder.memory(),
            // A test that is meant to fail would only alarm whoever is watching.
            job: &job.unheard(),
            announce: &announce,
        })
    }
}
