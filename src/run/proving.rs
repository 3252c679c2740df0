//! The effects that run on copies of the tree.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Executor;
use super::past::Past;
use crate::checks::runners::answers_when_asked;
use crate::job::{Job, Live};
use crate::process::Environment;
use crate::proof::{self, Inputs};
use crate::protocol::{Check, Command, ProofRequest, Snapshot, Span, Work};
use crate::worktree::{Copier, Storage, Without, nest_for};

/// How long an agent has to start, or to fail, before anything runs beside it.
const HEAD_START: Duration = Duration::from_secs(1);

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

    /// Does `call`, and meanwhile runs the `checks` on a copy of the base. Whatever is not done by the end of
    /// the call is left to the proof.
    pub(super) fn gathering_the_base<T>(
        &self,
        checks: &[Check],
        past: &Past,
        call: impl FnOnce() -> T,
    ) -> T {
        if !checks.iter().any(answers_when_asked) {
            return call();
        }
        let job = Job::quiet(self.masker.clone());
        thread::scope(|scope| {
            scope.spawn(|| {
                if job.sleep_until(Timestamp::now() + HEAD_START) {
                    // This only saves the proof some time, so a failure does not matter.
                    let _ = self.gather_the_base(checks, past, &job);
                }
            });
            let outcome = call();
            job.cancel();
            outcome
        })
    }

    fn gather_the_base(&self, checks: &[Check], past: &Past, job: &Job) -> Result<()> {
        let request = ProofRequest { checks: checks.to_vec(), install: Vec::new() };
        // The copy is made from the checkout, since the agent is writing in the worktree.
        let checkout = &self.checkout()?.snapshots;
        let to = past.checkout.clone().context("the checkout has not been seen")?;
        self.with_proof_inputs(&request, past, job, |inputs| {
            proof::gather_the_base(&Inputs {
                copier: Copier {
                    snapshots: checkout,
                    policy: inputs.copier.policy.clone(),
                    ..inputs.copier
                },
                span: &Span { from: inputs.span.from.clone(), to },
                calls: &[],
                removed: &[],
                memory: self.folder.memory(),
                ..*inputs
            })
        })
    }

    /// Gives `work` what a proof needs to know of this run.
    pub(super) fn with_proof_inputs<T>(
        &self,
        request: &ProofRequest,
        past: &Past,
        job: &Job,
        work: impl FnOnce(&Inputs<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut request = request.clone();
        if !past.may_install {
            request.install.clear();
        }
        let removed = self.removed_ignored_paths(past)?;
        let announce = |command: &Command, place: &str| {
            job.emit(Live::Activity(&format!("{command}: {place}")));
        };
        let environment = self.confined(&self.environment, past);
        let storage = self.folder.storage()?;

        work(&Inputs {
            copier: self.copier(&storage, &environment, past, job)?,
            span: past.span.as_ref().context("no tree to prove")?,
            request: &request,
            concessions: &past.concessions,
            flags: &past.flags,
            calls: &past.calls,
            removed: &removed,
            withheld: &self.still_withheld(past)?,
            memory: self.folder.memory(),
            job,
            announce: &announce,
        })
    }

    /// Lists the ignored paths that agents have removed from the worktree, relative to its top.
    fn removed_ignored_paths(&self, past: &Past) -> Result<Vec<PathBuf>> {
        let snapshots = &self.workdir()?.snapshots;
        if !self.is_in_a_worktree() {
            return Ok(Vec::new());
        }
        let paths = past.ignored.iter().map(|path| snapshots.prefix().join(path));
        Ok(paths.filter(|path| snapshots.top().join(path).symlink_metadata().is_err()).collect())
    }
}
