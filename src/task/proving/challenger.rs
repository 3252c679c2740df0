//! The challenger of `prove`, which has no run to call it.

use std::path::Path;

use crate::core::challenge_prompt;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::Challenger;
use crate::protocol::{Access, Check, WorkerCall, WorkerProfile, WorkerReport};
use crate::view::{describe_challenge, format};
use crate::worker;

const NO_TASK: &str =
    "Nobody has said what the change is for. Read its purpose from the change itself.";

/// A [`Challenger`] that calls its agent once, and reports that to the person.
pub(super) struct OneChallenge<'a> {
    pub(super) profile: &'a WorkerProfile,
    pub(super) task: &'a str,
    pub(super) checkout: &'a Path,
    /// The folder for the call's log.
    pub(super) folder: &'a Path,
    pub(super) job: &'a Job,
    pub(super) tell: &'a dyn Fn(&str),
}

impl Challenger for OneChallenge<'_> {
    fn engine(&self) -> &str {
        self.profile.engine.name()
    }

    fn call(
        &self,
        checks: &[Check],
        exhibits: &str,
        dir: &Path,
        environment: &Environment,
    ) -> WorkerReport {
        (self.tell)("Calling a second agent to write tests against the change:");
        for line in describe_challenge(self.profile) {
            (self.tell)(&format!("  {line}"));
        }

        let task = if self.task.trim().is_empty() { NO_TASK } else { self.task };
        let prompt = challenge_prompt(task, checks, self.profile) + exhibits;
        let call = WorkerCall::new(self.profile.clone(), Access::Write, prompt);
        let site = worker::Site { dir, checkout: self.checkout, environment, images: self.folder };
        let report = worker::call(&call, &site, &self.folder.join("challenge.log"), self.job);
        (self.tell)(&format!("{} has ended: {}.", self.engine(), format::usage(report.usage)));
        report
    }
}
