//! Calling a challenger, and keeping its tests from a builder's edits.

use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
use super::links::read_without_links;
use super::past::Past;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::{self, Challenger};
use crate::protocol::{
    ChallengeAnswer, ChallengeFile, Check, ProofRequest, WorkerCall, WorkerReport,
};
use crate::text::safe_line;
use crate::{files, worker};

/// A challenger's call, as it was approved.
struct ApprovedCall<'a> {
    executor: &'a Executor,
    call: &'a WorkerCall,
    log: &'a Path,
    job: &'a Job,
}

impl Challenger for ApprovedCall<'_> {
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
        let site = worker::Site {
            dir,
            checkout: &self.executor.setup.repo,
            environment,
            images: &self.executor.folder.images(),
        };
        let prompt = format!("{}{exhibits}", self.call.prompt);
        let call = WorkerCall { prompt, ..self.call.clone() };
        worker::call(&call, &site, self.log, self.job)
    }
}

impl Executor {
    /// Has a challenger write tests against the change, in a scratch copy.
    pub(super) fn challenge(
        &self,
        call: &WorkerCall,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<ChallengeAnswer> {
        self.release_the_landing_lock();
        let challenger = ApprovedCall { executor: self, call, log, job };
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
    let mut files_before = Vec::new();
    for ChallengeFile { path, text } in given {
        if read_without_links(root, path).is_none() {
            write_test(root, path, text.as_bytes())?;
        }
        files_before.push((path, read_without_links(root, path).unwrap_or_default()));
    }

    let mut report = work();

    for (path, bytes) in files_before {
        if read_without_links(root, path).as_ref() == Some(&bytes) {
            continue;
        }
        let warning = match write_test(root, path, &bytes) {
            Ok(()) => format!(
                "The agent changed the challenger's test {}, which was put back.",
                safe_line(path)
            ),
            Err(error) => safe_line(&format!("{error:#}")),
        };
        report.warnings.push(warning);
    }
    Ok(report)
}

fn write_test(root: &Path, path: &str, bytes: &[u8]) -> Result<()> {
    files::write_below(root, Path::new(path), bytes)
        .with_context(|| format!("the challenger's test {path} could not be written"))
}
