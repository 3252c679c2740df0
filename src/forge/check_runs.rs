//! GitHub's check runs and workflow runs, joined into the newest result of each job.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::api::Api;
use super::refusal::if_readable;
use crate::protocol::{CiJob, JobState};

/// The events that no change to the code sets off.
const UNPROMPTED: [&str; 5] =
    ["schedule", "workflow_dispatch", "repository_dispatch", "dynamic", "release"];

/// A check run, a run of a workflow, or one of that run's jobs.
#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    app: Value,
    #[serde(default)]
    output: Value,
    workflow_id: Option<u64>,
    event: Option<String>,
    /// Only a workflow's run has this. A check run has `check_suite` instead.
    check_suite_id: Option<u64>,
    #[serde(default)]
    check_suite: Value,
}

impl Run {
    fn state(&self) -> JobState {
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (Some("action_required" | "waiting"), _) | (_, Some("action_required")) => {
                JobState::AwaitsApproval
            }
            (_, None) => JobState::Pending,
            (_, Some("success" | "neutral")) => JobState::Passed,
            (_, Some("skipped")) => JobState::Skipped,
            (_, Some("cancelled" | "stale")) => JobState::Cancelled,
            (_, Some(_)) => JobState::Failed,
        }
    }

    /// Whether both are runs of one workflow, for one kind of event.
    fn is_like(&self, other: &Self) -> bool {
        (self.workflow_id, &self.event) == (other.workflow_id, &other.event)
    }

    /// Whether `runs` has a later run of the same workflow.
    fn is_superseded_in(&self, runs: &[Self]) -> bool {
        runs.iter().any(|other| other.is_like(self) && other.id > self.id)
    }

    fn is_unprompted(&self) -> bool {
        self.event.as_deref().is_some_and(|event| UNPROMPTED.contains(&event))
    }

    fn job(&self, is_a_job_of_actions: bool) -> CiJob {
        let output: Vec<_> = ["title", "summary", "text"]
            .iter()
            .filter_map(|key| self.output[key].as_str())
            .collect();
        CiJob {
            name: self.name.clone().unwrap_or_default(),
            state: self.state(),
            // Only a job of Actions has a log, and can be run again.
            id: is_a_job_of_actions.then_some(self.id),
            url: self.html_url.clone().unwrap_or_default(),
            log: output.join("\n"),
            ..CiJob::default()
        }
    }
}

/// A check run or a job, with the workflow's run that it belongs to, if that is known.
struct Joined<'a> {
    check: Run,
    is_of_actions: bool,
    run: Option<&'a Run>,
}

impl Joined<'_> {
    /// Whether `self` is a later result of the same job. One that was skipped says nothing new.
    fn replaces(&self, older: &Self) -> bool {
        if self.check.name != older.check.name || self.check.id == older.check.id {
            return false;
        }
        let is_later = self.check.id > older.check.id;
        let is_a_retry = is_later && older.check.state() == JobState::Cancelled;
        match (self.run, older.run) {
            // Two jobs of one run can have the same name.
            (Some(run), Some(older_run)) if run.id == older_run.id => is_a_retry,
            (Some(run), Some(older_run)) if run.is_like(older_run) => {
                let is_skipped = self.check.state() == JobState::Skipped;
                let was_skipped = older.check.state() == JobState::Skipped;
                if is_skipped == was_skipped { run.id > older_run.id } else { was_skipped }
            }
            (None, None) if !self.is_of_actions => {
                is_later && self.check.app["id"] == older.check.app["id"]
            }
            (None, None) => {
                is_a_retry && self.check.check_suite["id"] == older.check.check_suite["id"]
            }
            _ => false,
        }
    }
}

/// Lists the newest result of each job of `commit`, and adds to `notes` what it could not read.
pub(super) fn jobs(api: &Api, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>> {
    let runs =
        if_readable(api.list::<Run>(&format!("actions/runs?head_sha={commit}"), "workflow_runs"))?;
    let checks = api.list::<Run>(&format!("commits/{commit}/check-runs"), "check_runs");
    // The token must be able to read at least one of the two.
    let checks = if runs.is_some() { if_readable(checks)? } else { Some(checks?) };
    let runs = runs.unwrap_or_default();

    let joined = if let Some(checks) = checks {
        join(checks, &runs)
    } else {
        notes.push(
            "The token may not read check runs, so only GitHub Actions and commit statuses were followed."
                .into(),
        );
        fetch_jobs(api, &runs)?
    };
    Ok(newest(&joined, &runs))
}

fn fetch_jobs<'a>(api: &Api, runs: &'a [Run]) -> Result<Vec<Joined<'a>>> {
    let mut joined = Vec::new();
    for run in runs {
        for check in api.list(&format!("actions/runs/{}/jobs", run.id), "jobs")? {
            joined.push(Joined { check, is_of_actions: true, run: Some(run) });
        }
    }
    Ok(joined)
}

fn join(checks: Vec<Run>, runs: &[Run]) -> Vec<Joined<'_>> {
    let mut joined = Vec::new();
    for check in checks {
        let suite = check.check_suite["id"].as_u64();
        let run = runs.iter().find(|run| suite.is_some() && run.check_suite_id == suite);
        joined.push(Joined { is_of_actions: check.app["slug"] == "github-actions", check, run });
    }
    joined
}

/// Keeps the results that nothing has replaced, and adds the runs that no result accounts for.
fn newest(checks: &[Joined<'_>], runs: &[Run]) -> Vec<CiJob> {
    let mut jobs = Vec::new();
    for joined in checks {
        let was_cancelled_for_a_later_run = joined.check.state() == JobState::Cancelled
            && joined.run.is_some_and(|run| run.is_superseded_in(runs));
        let is_replaced = checks.iter().any(|other| other.replaces(joined));
        if !was_cancelled_for_a_later_run && !is_replaced {
            let is_unprompted = joined.run.is_some_and(Run::is_unprompted);
            jobs.push(CiJob { is_unprompted, ..joined.check.job(joined.is_of_actions) });
        }
    }

    // A run that has not started its jobs, or never will, has no check run to show its state.
    for run in runs {
        if !run.is_superseded_in(runs) && !is_accounted_for(run, checks) {
            let log = "The workflow ran no job that failed, so its file may be invalid.".to_owned();
            jobs.push(CiJob { log, is_unprompted: run.is_unprompted(), ..run.job(false) });
        }
    }
    jobs
}

/// Whether `checks` already show the state that a workflow's `run` is in.
fn is_accounted_for(run: &Run, checks: &[Joined<'_>]) -> bool {
    let mut states = checks
        .iter()
        .filter(|joined| joined.run.is_some_and(|parent| parent.id == run.id))
        .map(|joined| joined.check.state());
    match run.state() {
        JobState::Failed | JobState::Cancelled => {
            states.any(|state| matches!(state, JobState::Failed | JobState::Cancelled))
        }
        JobState::Passed | JobState::Skipped => checks.iter().any(|joined| joined.is_of_actions),
        runs_state => states.any(|state| state == runs_state),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Each run is its workflow and its conclusion, and each check run its run, name and conclusion.
    fn results(runs: &[(u64, &str)], checks: &[(u64, &str, &str)]) -> String {
        let runs = runs.iter().zip(1..).map(|((workflow, conclusion), id)| {
            json!({
                "id": id,
                "name": "run",
                "workflow_id": workflow,
                "conclusion": conclusion,
                "check_suite_id": 10 * id,
            })
        });
        let checks = checks.iter().zip(1..).map(|((run, name, conclusion), id)| {
            json!({
                "id": id,
                "name": name,
                "conclusion": conclusion,
                "check_suite": { "id": 10 * run },
                "app": { "slug": "github-actions" },
            })
        });
        let runs: Vec<Run> = from_value(runs.collect()).unwrap();
        let checks = from_value(checks.collect()).unwrap();

        let jobs = newest(&join(checks, &runs), &runs);
        let results: Vec<_> =
            jobs.iter().map(|job| format!("{} {:?}", job.name, job.state)).collect();
        results.join(", ")
    }

    #[test]
    fn only_a_later_run_of_the_same_workflow_replaces_a_result() {
        let title = [(1, "title", "failure"), (2, "title", "success")];
        assert_eq!(results(&[(7, "failure"), (7, "success")], &title), "title Passed");
        let builds = [(1, "build", "cancelled"), (2, "build", "success")];
        assert_eq!(
            results(&[(7, "cancelled"), (8, "success")], &builds),
            "build Cancelled, build Passed"
        );
        assert_eq!(results(&[(7, "cancelled"), (7, "success")], &builds), "build Passed");
        let skipped_later = [(1, "test", "failure"), (2, "test", "skipped")];
        assert_eq!(results(&[(7, "failure"), (7, "skipped")], &skipped_later), "test Failed");
        let twins = [(1, "test", "failure"), (1, "test", "success")];
        assert_eq!(results(&[(7, "failure")], &twins), "test Failed, test Passed");
    }

    #[test]
    fn a_run_that_failed_with_no_job_is_a_failure() {
        assert_eq!(
            results(&[(7, "failure"), (8, "success")], &[(2, "lint", "success")]),
            "lint Passed, run Failed"
        );
    }
}
