//! Asking a forge how a pull request stands, until that changes. The driver judges what it means.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::Connection;
use super::api::Outage;
use super::comments::Writers;
use super::pulls::PullReply;
use crate::protocol::{CiJob, JobState, PullState, PullStatus, WatchRequest};
use crate::text::{first_line, plain_line};

/// The pause between two looks starts short, and doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const FAILED_LOOKS: usize = 5;
/// How many failed jobs have their logs read, and how much of the end of each.
const LOGS: usize = 10;
const LOG_LIMIT: usize = 8 << 20;

/// Gives the newest commit of the pull request's branch, as git has it, if that holds our commit.
type RealHead<'a> = dyn Fn() -> Result<Option<String>> + 'a;

/// What one watch need not ask for twice.
#[derive(Default)]
struct Learnt {
    writers: Writers,
    required_checks: Option<BTreeSet<String>>,
}

impl Connection {
    /// Gives the status, with the end of each failed job's log, and how long it waited.
    pub(crate) fn watch(
        mut self,
        request: &WatchRequest,
        real_head: &RealHead<'_>,
    ) -> Result<(PullStatus, Duration)> {
        let patience = Duration::from_millis(request.patience_ms);
        self.api.patience = self.api.patience.max(patience);
        let mut waited = Duration::ZERO;
        let mut pause = FIRST_PAUSE;
        let mut failures = 0;
        let mut learnt = Learnt::default();
        // Or else a forge that says something new each time would be asked without a break.
        if !request.seen.is_empty() {
            self.api.pause(FIRST_PAUSE)?;
            waited += FIRST_PAUSE;
        }
        loop {
            match self.look(request, real_head, &mut learnt) {
                Ok(mut status) if status.digest != request.seen || waited >= patience => {
                    self.read_the_logs(&mut status);
                    return Ok((status, waited));
                }
                Ok(_) => failures = 0,
                Err(error) if error.is::<Outage>() && failures + 1 < FAILED_LOOKS => failures += 1,
                Err(error) => {
                    return Err(
                        error.context(format!("cannot read pull request #{}", request.pull))
                    );
                }
            }
            let time = pause.min(patience.saturating_sub(waited).max(FIRST_PAUSE));
            self.api.pause(time)?;
            waited += time;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn look(
        &self,
        request: &WatchRequest,
        real_head: &RealHead<'_>,
        learnt: &mut Learnt,
    ) -> Result<PullStatus> {
        let pull = self.pull(request.pull)?;
        let head = if is_a_commit(&pull.head.sha) { &pull.head.sha } else { &request.commit };
        let mut status =
            PullStatus { state: pull.state(), head: head.clone(), ..PullStatus::default() };
        // A forge can be behind its own repository, so git says whether our commit is still there.
        if status.state == PullState::Open && pull.head.sha != request.commit {
            match real_head()? {
                Some(head) => status.head = head,
                None => status.lacks_our_commit = true,
            }
        }
        if status.state == PullState::Open && !status.lacks_our_commit {
            status.is_a_draft = pull.draft;
            status.is_empty = status.head == pull.head.sha && pull.changed_files == Some(0);
            status.has_a_conflict =
                status.head == pull.head.sha && self.forge.has_a_conflict(&self.api, &pull)?;
            self.read_the_jobs(&pull, learnt, &mut status)?;
            self.read_the_comments(&pull, &mut learnt.writers, &mut status)?;
        }
        status.digest = hex::encode(Sha256::digest(serde_json::to_vec(&status)?));
        Ok(status)
    }

    fn read_the_jobs(
        &self,
        pull: &PullReply,
        learnt: &mut Learnt,
        status: &mut PullStatus,
    ) -> Result<()> {
        if learnt.required_checks.is_none() {
            let required = self.forge.required_checks(&self.api, &pull.base.branch)?;
            learnt.required_checks = Some(required.iter().map(|name| self.line(name)).collect());
        }
        let required = || learnt.required_checks.iter().flatten();
        status.jobs = self.jobs(&status.head, &mut status.notes)?;
        for job in &mut status.jobs {
            job.is_required = required().any(|required| is_meant(required, &job.name));
        }
        let has_started =
            |required: &&String| status.jobs.iter().any(|job| is_meant(required, &job.name));
        status.missing = required().filter(|required| !has_started(required)).cloned().collect();

        let has = |state| status.jobs.iter().any(|job| job.state == state);
        let base_matters =
            has(JobState::Failed) || (has(JobState::Passed) && !has(JobState::Pending));
        if base_matters && is_a_commit(&pull.base.sha) {
            compare_with_the_base(
                status,
                &self.jobs(&pull.base.sha, &mut Vec::new()).context("CI on its base")?,
            );
        }
        Ok(())
    }

    /// By name, and the newest of one name last.
    fn jobs(&self, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let mut jobs = self.forge.jobs(&self.api, commit, notes)?;
        for job in &mut jobs {
            job.name = self.line(&job.name);
            job.url = self.line(&job.url);
            if job.state != JobState::Failed {
                job.log.clear();
            }
        }
        jobs.sort_by(|one, other| (&one.name, one.id).cmp(&(&other.name, other.id)));
        Ok(jobs)
    }

    fn line(&self, text: &str) -> String {
        first_line(&plain_line(&self.api.job.masker().mask(text)), 300)
    }

    fn read_the_logs(&self, PullStatus { jobs, head, notes, .. }: &mut PullStatus) {
        let failed =
            jobs.iter_mut().filter(|job| job.state == JobState::Failed && !job.is_red_on_base);
        for job in failed.take(LOGS) {
            let id = self.forge.log_id(&self.api, head, job);
            match id.and_then(|id| id.map(|id| self.api.log(id, LOG_LIMIT)).transpose()) {
                Ok(log) => job.log.extend(log.map(|log| format!("\n{log}"))),
                Err(error) => {
                    notes.push(format!("The log of {} could not be read: {error:#}.", job.name))
                }
            }
        }
    }

    pub(crate) fn rerun(&self, commit: &str, jobs: &[CiJob]) -> Result<()> {
        let started = self.forge.rerun(&self.api, commit, jobs);
        started.context("CI was cancelled, and could not be started again. Run it again on the forge, and resume")
    }
}

fn is_a_commit(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `on_base` has the newest of one name last, and only that one counts.
fn compare_with_the_base(status: &mut PullStatus, on_base: &[CiJob]) {
    let ended: Vec<_> = on_base
        .iter()
        .filter(|job| [JobState::Passed, JobState::Failed].contains(&job.state))
        .collect();
    for job in status.jobs.iter_mut().filter(|job| job.state == JobState::Failed) {
        let newest =
            ended.iter().rfind(|old| without_the_event(&old.name) == without_the_event(&job.name));
        job.is_red_on_base = newest.is_some_and(|old| old.state == JobState::Failed);
    }
    let ran = on_base.iter().filter(|job| job.state != JobState::Skipped && !job.is_unprompted);
    status.ran_on_base = ran.map(|job| without_the_event(&job.name).to_owned()).collect();
    status.ran_on_base.dedup();
}

/// Gitea's required checks are globs.
fn is_meant(required: &str, job: &str) -> bool {
    let matches =
        || globset::Glob::new(required).is_ok_and(|glob| glob.compile_matcher().is_match(job));
    required == job || (required.contains(['*', '?', '[', '{']) && matches())
}

/// Gitea ends the name of a job with what started it.
fn without_the_event(name: &str) -> &str {
    name.trim_end_matches(" (pull_request)").trim_end_matches(" (push)")
}
