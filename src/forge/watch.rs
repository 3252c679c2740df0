//! Asking a forge how a pull request stands, until that changes. The driver judges what it means.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Connection;
use super::api::Outage;
use super::comments::Writers;
use crate::protocol::{CiJob, JobState, PullOutcome, PullState, PullStatus, WatchRequest};
use crate::text::{first_line, plain_line, truncate_start};

/// The pause between two looks starts short, and doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const FAILED_LOOKS: usize = 5;
/// How many failed jobs have their logs read, and how much of each.
const LOGS: usize = 10;
const LOG_LIMIT: usize = 32 << 10;

impl Connection {
    /// `is_outdated` tells a commit that came before the one that we pushed.
    pub(crate) fn watch(
        mut self,
        request: &WatchRequest,
        is_outdated: &dyn Fn(&str) -> bool,
    ) -> Result<PullOutcome> {
        let patience = Duration::from_millis(request.patience_ms);
        self.api.patience = self.api.patience.max(patience);
        let (mut waited, mut pause, mut failures) = (Duration::ZERO, FIRST_PAUSE, 0);
        let mut writers = Writers::new();
        // Or else a forge that says something new each time would be asked without a break.
        if !request.seen.is_empty() {
            self.api.pause(FIRST_PAUSE)?;
            waited += FIRST_PAUSE;
        }
        loop {
            match self.look(request, is_outdated, &mut writers) {
                Ok((mut status, base)) if status.digest != request.seen || waited >= patience => {
                    self.look_into_failures(&mut status, &base);
                    let (status, waited_ms) = (Box::new(status), waited.as_millis() as u64);
                    return Ok(PullOutcome::Watched { status, waited_ms });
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
            (waited, pause) = (waited + time, LONGEST_PAUSE.min(pause * 2));
        }
    }

    /// Also gives the base's commit.
    fn look(
        &self,
        request: &WatchRequest,
        is_outdated: &dyn Fn(&str) -> bool,
        writers: &mut Writers,
    ) -> Result<(PullStatus, String)> {
        let (api, pull) = (&self.api, self.pull(request.pull)?);
        let is_a_commit = |id: &&String| id.bytes().all(|it| it.is_ascii_hexdigit());
        let head = Some(&pull.head.sha).filter(is_a_commit).filter(|it| !is_outdated(it));
        let head = head.unwrap_or(&request.commit).clone();
        let mut status = PullStatus { state: pull.state(), head, ..PullStatus::default() };
        if status.state == PullState::Open {
            status.has_a_conflict =
                status.head == pull.head.sha && self.forge.has_a_conflict(api, &pull)?;
            status.jobs = self.forge.jobs(api, &status.head, &mut status.notes)?;
            for job in &mut status.jobs {
                (job.name, job.url) = (self.line(&job.name), self.line(&job.url));
                if job.state != JobState::Failed {
                    job.log.clear();
                }
            }
            status.jobs.sort_by(|one, other| (&one.name, one.id).cmp(&(&other.name, other.id)));
            let required = self.forge.required_checks(api, &pull.base.branch)?;
            let required = BTreeSet::from_iter(required.iter().map(|it| self.line(it)));
            status.missing =
                required.into_iter().filter(|it| !has_started(it, &status.jobs)).collect();
            status.comments = self.unanswered(&pull, writers, &mut status.notes)?;
        }
        status.digest = hex::encode(Sha256::digest(serde_json::to_vec(&status)?));
        Ok((status, Some(&pull.base.sha).filter(is_a_commit).cloned().unwrap_or_default()))
    }

    fn line(&self, text: &str) -> String {
        first_line(&plain_line(&self.api.job.masker().mask(text)), 300)
    }

    /// Once nothing runs any more, reads the logs, and how the same jobs did on `base`.
    fn look_into_failures(&self, status: &mut PullStatus, base: &str) {
        let PullStatus { jobs, head, notes, .. } = status;
        let has = |state| jobs.iter().any(|it| it.state == state);
        if has(JobState::Pending) || !has(JobState::Failed) {
            jobs.iter_mut().for_each(|job| job.log.clear());
            return;
        }
        let before = self.forge.jobs(&self.api, base, &mut Vec::new()).unwrap_or_else(|error| {
            notes.push(format!("CI on the base could not be read: {error:#}."));
            Vec::new()
        });
        let mut reads = 0..LOGS;
        for job in jobs.iter_mut().filter(|it| it.state == JobState::Failed) {
            let is_the_same = |it: &&CiJob| {
                without_the_event(&self.line(&it.name)) == without_the_event(&job.name)
            };
            job.is_red_on_base =
                before.iter().filter(is_the_same).any(|it| it.state == JobState::Failed);
            if !job.is_red_on_base && reads.next().is_some() {
                let id = self.forge.log_id(&self.api, head, job);
                match id.and_then(|id| id.map(|id| self.api.log(id, 2 * LOG_LIMIT)).transpose()) {
                    Ok(log) => job.log.extend(log),
                    Err(error) => {
                        notes.push(format!("The log of {} could not be read: {error:#}.", job.name))
                    }
                }
            }
            job.log = truncate_start(&self.api.job.masker().mask(&readable(&job.log)), LOG_LIMIT);
        }
    }

    /// A workflow's run cannot be started twice at once, so its jobs go again together.
    pub(crate) fn rerun(&self, jobs: &[CiJob]) -> Result<()> {
        let path = |job: &CiJob| {
            let run = job.url.split_once("/actions/runs/").and_then(|(_, it)| it.split('/').next());
            match run.and_then(|run| run.parse::<u64>().ok()) {
                Some(run) => Some(format!("actions/runs/{run}/rerun-failed-jobs")),
                None => Some(format!("actions/jobs/{}/rerun", job.id?)),
            }
        };
        for path in BTreeSet::from_iter(jobs.iter().filter_map(path)) {
            let started = self.api.send(Method::POST, &path, &json!({}));
            started.context("a cancelled job could not be run again")?;
        }
        Ok(())
    }
}

/// Gitea's required checks are globs.
fn has_started(required: &str, jobs: &[CiJob]) -> bool {
    let glob = globset::Glob::new(required).ok().map(|it| it.compile_matcher());
    jobs.iter().any(|job| job.name == required || glob.iter().any(|it| it.is_match(&job.name)))
}

/// Gitea ends the name of a job with what started it.
fn without_the_event(name: &str) -> &str {
    name.trim_end_matches(" (pull_request)").trim_end_matches(" (push)")
}

/// A log without its colours, or the time at the start of each line.
fn readable(log: &str) -> String {
    let line = |line: &str| {
        let timed =
            line.split_once("Z ").filter(|(time, _)| time.parse::<jiff::civil::DateTime>().is_ok());
        anstream::adapter::strip_str(timed.map_or(line, |(_, rest)| rest)).to_string()
    };
    log.lines().map(line).collect::<Vec<_>>().join("\n")
}
