//! The effects that run on copies of the tree.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::executor::Past;
use super::{Executor, RunFolder};
use crate::job::{Job, Live};
use crate::process::Environment;
use crate::proof::Inputs;
use crate::protocol::{Command, ProofRequest, Snapshot};
use crate::worktree::{Borrowing, Copier, NEIGHBOURHOOD, Storage};

impl RunFolder {
    /// Makes a place for throw-away copies of a tree.
    pub(crate) fn storage(&self) -> Result<Storage> {
        let copies = self.scratch().context("cannot make a folder for a copy of the tree")?;
        Ok(Storage { copies, twins: self.path.clone(), cache: self.shelf().0 })
    }
}

impl Executor {
    fn copier<'a>(
        &'a self,
        storage: &'a Storage,
        environment: &'a Environment,
    ) -> Result<Copier<'a>> {
        let snapshots = &self.workdir()?.snapshots;
        Ok(Copier {
            snapshots,
            storage,
            checkout: self.worktree.as_ref().map_or(snapshots.top(), |it| &it.checkout),
            environment,
            levels: self.setup.work.flow().map_or(NEIGHBOURHOOD, |flow| flow.nest.iter().count()),
        })
    }

    /// Runs `work` in a throw-away copy of a tree.
    pub(super) fn on_a_copy<T>(
        &self,
        tree: &Snapshot,
        borrowing: Borrowing<'_>,
        work: impl FnOnce(&Path, &Environment) -> T,
    ) -> Result<T> {
        let storage = self.folder.storage()?;
        let copy = self.copier(&storage, &self.environment)?.copy(tree, borrowing)?;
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
        let calls: Vec<_> = past.calls.iter().map(|call| call.map(system_time)).collect();
        let announce = |command: &Command, place: &str| {
            job.emit(Live::Activity(&format!("{command}: {place}")))
        };
        let environment = self.confined(&self.environment, past);
        let storage = self.folder.storage()?;
        work(&Inputs {
            copier: self.copier(&storage, &environment)?,
            span: past.span.as_ref().context("no tree to prove")?,
            request: &request,
            flags: &past.flags,
            calls: &calls,
            memory: self.folder.memory(),
            // A test that is meant to fail would only alarm whoever is watching.
            job: &job.unheard(),
            announce: &announce,
        })
    }
}

fn system_time(time: jiff::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time.as_nanosecond() as u64)
}
