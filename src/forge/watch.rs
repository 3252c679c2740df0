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

/// The pause between two polls starts short, and doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_FAILED_POLLS: usize = 5;
/// How many failed jobs have their logs read, and how much of the end of each.
const MAX_LOGS: usize = 10;
const LOG_LIMIT: usize = 8 << 20;

/// Gives the newest commit of the pull request's branch, as git has it, if that holds our commit.
type RealHead<'a> = dyn Fn() -> Result<Option<String>> + 'a;

/// What one watch need not ask for twice.
#[derive(Default)]
struct WatchCache {
    writers: Writers,
    required_checks: Option<BTreeSet<String>>,
}

impl Connection {
    /// Polls until the pull request's status differs from the one that was seen, or patience runs
    /// out. It gives the status, with the end of each failed job's log, and how long it waited.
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
        let mut cache = WatchCache::default();

        // Without this pause, a forge that says something new each time would be polled nonstop.
        if !request.seen.is_empty() {
            self.api.pause(FIRST_PAUSE)?;
            waited += FIRST_PAUSE;
        }
        loop {
            match self.poll(request, real_head, &mut cache) {
                Ok(mut status) if status.digest != request.seen || waited >= patience => {
                    self.read_the_logs(&mut status);
                    return Ok((status, waited));
                }
                Ok(_) => failures = 0,
                Err(error) if error.is::<Outage>() && failures + 1 < MAX_FAILED_POLLS => {
                    failures += 1;
                }
                Err(error) => {
                    let context = format!("cannot read pull request #{}", request.pull);
                    return Err(error.context(context));
                }
            }
            let time = pause.min(patience.saturating_sub(waited).max(FIRST_PAUSE));
            self.api.pause(time)?;
            waited += time;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn poll(
        &self,
        request: &WatchRequest,
        real_head: &RealHead<'_>,
        cache: &mut WatchCache,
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
            let is_up_to_date = status.head == pull.head.sha;
            status.is_empty = is_up_to_date && pull.changed_files == Some(0);
            status.has_a_conflict = is_up_to_date && self.forge.has_a_conflict(&self.api, &pull)?;
            self.read_the_jobs(&pull, cache, &mut status)?;
            self.read_the_comments(&pull, &mut cache.writers, &mut status)?;
        }
        status.digest = hex::encode(Sha256::digest(serde_json::to_vec(&status)?));
        Ok(status)
    }

    fn read_the_jobs(
        &self,
        pull: &PullReply,
        cache: &mut WatchCache,
        status: &mut PullStatus,
    ) -> Result<()> {
        if cache.required_checks.is_none() {
            let required = self.forge.required_checks(&self.api, &pull.base.branch)?;
            cache.required_checks =
                Some(required.iter().map(|name| self.clean_line(name)).collect());
        }
        status.jobs = self.jobs(&status.head, &mut status.notes)?;
        if let Some(required) = &cache.required_checks {
            mark_the_required(status, required);
        }

        let has = |state| status.jobs.iter().any(|job| job.state == state);
        let base_matters =
            has(JobState::Failed) || (has(JobState::Passed) && !has(JobState::Pending));
        if base_matters && is_a_commit(&pull.base.sha) {
            let on_base = self
                .jobs(&pull.base.sha, &mut Vec::new())
                .context("cannot read CI on its base branch")?;
            compare_with_the_base(status, &on_base);
        }
        Ok(())
    }

    /// Fetches the jobs of `commit`, sorted by name, with the newest of one name last.
    fn jobs(&self, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let mut jobs = self.forge.jobs(&self.api, commit, notes)?;
        for job in &mut jobs {
            job.name = self.clean_line(&job.name);
            job.url = self.clean_line(&job.url);
            if job.state != JobState::Failed {
                job.log.clear();
            }
        }
        jobs.sort_by(|one, other| (&one.name, one.id).cmp(&(&other.name, other.id)));
        Ok(jobs)
    }

    /// Makes a forge's text safe to show, as one short line with secrets masked.
    fn clean_line(&self, text: &str) -> String {
        first_line(&plain_line(&self.api.job.masker().mask(text)), 300)
    }

    /// Adds the end of its log to each job that fails here and not on the base.
    fn read_the_logs(&self, status: &mut PullStatus) {
        let PullStatus { jobs, head, notes, .. } = status;
        let failed =
            jobs.iter_mut().filter(|job| job.state == JobState::Failed && !job.is_red_on_base);
        for job in failed.take(MAX_LOGS) {
            match self.log_of(job, head) {
                Ok(Some(log)) => job.log += &format!("\n{log}"),
                Ok(None) => {}
                Err(error) => {
                    notes.push(format!("The log of {} could not be read: {error:#}.", job.name));
                }
            }
        }
    }

    fn log_of(&self, job: &CiJob, commit: &str) -> Result<Option<String>> {
        let Some(id) = self.forge.log_id(&self.api, commit, job)? else { return Ok(None) };
        self.api.log(id, LOG_LIMIT).map(Some)
    }

    /// Starts the cancelled `jobs` of `commit` again.
    pub(crate) fn rerun(&self, commit: &str, jobs: &[CiJob]) -> Result<()> {
        self.forge.rerun(&self.api, commit, jobs).context(
            "CI was cancelled, and could not be started again. Run it again on the forge, and resume",
        )
    }
}

fn is_a_commit(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Marks the jobs that are `required`, and lists the required ones that have not started.
fn mark_the_required(status: &mut PullStatus, required: &BTreeSet<String>) {
    for job in &mut status.jobs {
        job.is_required = required.iter().any(|pattern| matches_required(pattern, &job.name));
    }
    for pattern in required {
        if !status.jobs.iter().any(|job| matches_required(pattern, &job.name)) {
            status.missing.push(pattern.clone());
        }
    }
}

/// Marks the failures that the base has too, and lists the jobs that ran there. `on_base` has the
/// newest of one name last, and only that one counts.
fn compare_with_the_base(status: &mut PullStatus, on_base: &[CiJob]) {
    let ended: Vec<_> = on_base
        .iter()
        .filter(|job| matches!(job.state, JobState::Passed | JobState::Failed))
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

/// Whether `job` is the check called `required`, which on Gitea may be a glob.
fn matches_required(required: &str, job: &str) -> bool {
    if required == job {
        return true;
    }
    required.contains(['*', '?', '[', '{'])
        && globset::Glob::new(required).is_ok_and(|glob| glob.compile_matcher().is_match(job))
}

/// Drops the event that Gitea adds to the end of a job's name.
fn without_the_event(name: &str) -> &str {
    name.trim_end_matches(" (pull_request)").trim_end_matches(" (push)")
}
