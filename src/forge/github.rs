//! GitHub, and GitHub Enterprise Server.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{encoded, if_readable};
use super::comments::{CommentReply, Review};
use super::pulls::PullReply;
use super::{Api, Forge};
use crate::protocol::{CiJob, ForgeRepo, JobState, ReviewComment, Route};

/// The REST API does not say which threads are resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const THREAD_PAGES: usize = 100;

pub(super) struct GitHub;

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
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: CommentReply,
    line: Option<u64>,
    original_line: Option<u64>,
    in_reply_to_id: Option<u64>,
    pull_request_review_id: Option<u64>,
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

    /// Only a job of Actions has a log, and can be run again.
    fn job(&self, is_a_job_of_actions: bool) -> CiJob {
        let said = ["title", "summary", "text"].iter().filter_map(|it| self.output[it].as_str());
        CiJob {
            name: self.name.clone().unwrap_or_default(),
            state: self.state(),
            id: is_a_job_of_actions.then_some(self.id),
            url: self.html_url.clone().unwrap_or_default(),
            log: said.collect::<Vec<_>>().join("\n"),
            is_red_on_base: false,
        }
    }
}

impl Forge for GitHub {
    fn find(&self, api: &Api, route: &Route) -> Result<Option<PullReply>> {
        let owner = route.push.repository.as_ref().map_or("", |it| &it.owner);
        let path = format!("pulls?state=open&head={owner}:{}", encoded(&route.head));
        Ok(api.list(&path, "")?.into_iter().find(|it: &PullReply| it.head.branch == route.head))
    }

    fn titled(&self, title: &str, is_draft: bool) -> Value {
        json!({ "title": title, "draft": is_draft })
    }

    fn has_a_conflict(&self, _: &Api, pull: &PullReply) -> Result<bool> {
        Ok(pull.mergeable == Some(false))
    }

    fn jobs(&self, api: &Api, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let runs =
            if_readable(api.list(&format!("actions/runs?head_sha={commit}"), "workflow_runs"))?;
        let (can_read_actions, all): (_, Vec<Run>) = (runs.is_some(), runs.unwrap_or_default());
        let is_newest = |run: &&Run| {
            let is_like = |it: &Run| (it.workflow_id, &it.event) == (run.workflow_id, &run.event);
            !all.iter().any(|it| is_like(it) && it.id > run.id)
        };
        let runs: Vec<_> = all.iter().filter(is_newest).collect();

        let checks = api.list::<Run>(&format!("commits/{commit}/check-runs"), "check_runs");
        let checks = if can_read_actions { if_readable(checks)? } else { Some(checks?) };
        let mut jobs = Vec::new();
        match checks {
            Some(checks) => {
                let is_replaced = |check: &&Run| {
                    check.state() == JobState::Cancelled
                        && checks.iter().any(|it| it.name == check.name && it.id > check.id)
                };
                let checks = checks.iter().filter(|it| !is_replaced(it));
                jobs.extend(checks.map(|it| it.job(it.app["slug"] == "github-actions")));
            }
            None => {
                notes.push(
                    "The token may not read check runs, so only GitHub Actions and commit statuses \
                     were followed."
                        .into(),
                );
                for run in &runs {
                    let own: Vec<Run> =
                        api.list(&format!("actions/runs/{}/jobs", run.id), "jobs")?;
                    jobs.extend(own.iter().map(|it| it.job(true)));
                }
            }
        }
        // A run that has not started its jobs, or never will, has no check run to speak for it.
        for run in runs {
            let is_told = jobs.iter().any(|it: &CiJob| it.state == run.state());
            let has_jobs = jobs.iter().any(|it| it.id.is_some());
            let is_news = match run.state() {
                JobState::Pending | JobState::AwaitsApproval => !is_told,
                _ => !has_jobs || run.conclusion.as_deref() == Some("startup_failure"),
            };
            jobs.extend(is_news.then(|| run.job(false)));
        }

        let statuses: Vec<Status> = api.list(&format!("commits/{commit}/status"), "statuses")?;
        jobs.extend(statuses.into_iter().map(|it| CiJob {
            name: it.context,
            state: match &*it.state {
                "success" => JobState::Passed,
                "pending" => JobState::Pending,
                _ => JobState::Failed,
            },
            url: it.target_url.unwrap_or_default(),
            log: it.description.unwrap_or_default(),
            ..CiJob::default()
        }));
        Ok(jobs)
    }

    fn required_checks(&self, api: &Api, base: &str) -> Result<Vec<String>> {
        let rules =
            if_readable(api.list::<Value>(&format!("rules/branches/{}", encoded(base)), ""))?;
        let branch = if_readable(api.get::<Value>(&format!("branches/{}", encoded(base))))?;
        let (rules, branch) = (rules.unwrap_or_default(), branch.unwrap_or_default());
        let ruled =
            rules.iter().filter_map(|it| it["parameters"]["required_status_checks"].as_array());
        let protected = branch["protection"]["required_status_checks"]["contexts"].as_array();
        let names = ruled.flatten().map(|it| &it["context"]).chain(protected.into_iter().flatten());
        Ok(names.filter_map(Value::as_str).map(Into::into).collect())
    }

    fn log_id(&self, _: &Api, _: &str, job: &CiJob) -> Result<Option<u64>> {
        Ok(job.id)
    }

    fn line_comments(
        &self,
        api: &Api,
        repository: &ForgeRepo,
        pull: u64,
        reviews: &[Review],
    ) -> Result<Vec<ReviewComment>> {
        let mut all: Vec<LineComment> = api.list(&format!("pulls/{pull}/comments"), "")?;
        let is_unsent = |id| reviews.iter().any(|it| Some(it.id) == id && it.state == "PENDING");
        all.retain(|it| !is_unsent(it.pull_request_review_id));
        let resolved =
            if all.is_empty() { BTreeSet::new() } else { resolved(api, repository, pull)? };
        let open = all.into_iter().filter_map(|it| {
            let thread = it.in_reply_to_id.unwrap_or(it.comment.id);
            let line = it.line.or(it.original_line);
            (!resolved.contains(&thread)).then(|| it.comment.at(line, Some(thread)))
        });
        Ok(open.collect())
    }

    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>> {
        match api.get::<Value>(&format!("collaborators/{}/permission", encoded(user))) {
            Err(error) if super::api::status_of(&error) == Some(404) => Ok(Some(false)),
            reply => Ok(if_readable(reply)?
                .map(|it| it["permission"] == "admin" || it["permission"] == "write")),
        }
    }
}

/// The first comment of each thread that is resolved.
fn resolved(api: &Api, repository: &ForgeRepo, pull: u64) -> Result<BTreeSet<u64>> {
    let (mut firsts, mut after) = (BTreeSet::new(), Value::Null);
    for _ in 0..THREAD_PAGES {
        let ForgeRepo { owner, name, .. } = repository;
        let variables = json!({ "owner": owner, "name": name, "number": pull, "after": after });
        let reply = api.graphql(&json!({ "query": THREADS, "variables": variables }))?;
        let threads = &reply["data"]["repository"]["pullRequest"]["reviewThreads"];
        let nodes = threads["nodes"].as_array().context(
            "GitHub would not say which threads are resolved; let the token read pull requests",
        )?;
        let settled = nodes.iter().filter(|it| it["isResolved"] == true);
        let ids = settled.map(|it| &it["comments"]["nodes"][0]["fullDatabaseId"]);
        firsts.extend(ids.filter_map(|id| id.as_str()?.parse::<u64>().ok()));
        if threads["pageInfo"]["hasNextPage"] != true {
            break;
        }
        after = threads["pageInfo"]["endCursor"].clone();
    }
    Ok(firsts)
}
