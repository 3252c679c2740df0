//! Calling a challenger, and keeping its tests from a builder's edits.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
use super::executor::Past;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::{self, Challenger};
use crate::protocol::{
    ChallengeAnswer, ChallengeFile, Check, ProofRequest, WorkerCall, WorkerReport,
};
use crate::text::safe_line;
use crate::{files, worker};

/// A challenger's call, as it was approved.
struct Approved<'a> {
    executor: &'a Executor,
    call: &'a WorkerCall,
    log: &'a Path,
    job: &'a Job,
}

impl Challenger for Approved<'_> {
    fn engine(&self) -> &str {
        self.call.profile.engine.name()
    }

    fn call(
        &self,
        _: &[Check],
        exhibits: &str,
        dir: &Path,
        environment: &Environment,
    ) -> WorkerReport {
        let Executor { setup, folder, .. } = self.executor;
        let site =
            worker::Site { dir, checkout: &setup.repo, environment, images: &folder.images() };
        let call =
            WorkerCall { prompt: format!("{}{exhibits}", self.call.prompt), ..self.call.clone() };
        worker::call(&call, &site, self.log, self.job)
    }
}

impl Executor {
    pub(super) fn challenge(
        &self,
        call: &WorkerCall,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<ChallengeAnswer> {
        self.let_others_land();
        let challenger = Approved { executor: self, call, log, job };
        let nothing_to_run = ProofRequest { checks: Vec::new(), install: Vec::new() };
        self.with_proof_inputs(&nothing_to_run, past, job, |inputs| {
            proof::challenge(inputs, &challenger, &self.environment)
        })
    }
}

/// Does `work` with the files `given` below `root`, and puts back any that it edits. One that is there
/// already stays as it is, since a person may have edited it.
pub(super) fn with_given_files(
    given: &[ChallengeFile],
    root: &Path,
    work: impl FnOnce() -> WorkerReport,
) -> Result<WorkerReport> {
    let read =
        |path: &str| fs::read(root.join(path)).ok().filter(|_| !root.join(path).is_symlink());
    let write = |path: &str, bytes: &[u8]| {
        files::write_below(root, Path::new(path), bytes)
            .with_context(|| format!("the challenger's test {path} could not be written"))
    };
    let mut before = Vec::new();
    for ChallengeFile { path, text } in given {
        if read(path).is_none() {
            write(path, text.as_bytes())?;
        }
        before.push((path, read(path).unwrap_or_default()));
    }
    let mut report = work();
    for (path, bytes) in before {
        if read(path).as_ref() != Some(&bytes) {
            report.warnings.push(match write(path, &bytes) {
                Ok(()) => format!(
                    "The worker changed the challenger's test {}, which was put back.",
                    safe_line(path)
                ),
                Err(error) => safe_line(&format!("{error:#}")),
            });
        }
    }
    Ok(report)
}
