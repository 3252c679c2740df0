//! GitHub, and GitHub Enterprise Server.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::encoded;
use super::comments::{CommentReply, Review};
use super::pulls::PullReply;
use super::refusal::{if_readable, status_of};
use super::{Api, Forge, check_runs, statuses};
use crate::protocol::{CiJob, ForgeRepo, JobState, ReviewComment, Route};

/// The GraphQL query for a page of threads. The REST API does not say which are resolved.
const THREADS_QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const MAX_THREAD_PAGES: usize = 100;

/// The [`Forge`] of github.com and of GitHub Enterprise.
pub(super) struct GitHub;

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

impl Status {
    fn into_job(self) -> CiJob {
        let description = self.description.unwrap_or_default();
        let state = match self.state.as_str() {
            "success" => JobState::Passed,
            "pending" => statuses::while_pending(&self.context, &description),
            _ => JobState::Failed,
        };
        CiJob {
            name: self.context,
            state,
            url: self.target_url.unwrap_or_default(),
            log: description,
            ..CiJob::default()
        }
    }
}

impl Forge for GitHub {
    fn find_pull(&self, api: &Api, route: &Route) -> Result<Option<PullReply>> {
        let owner = route.push.repository.as_ref().map_or("", |repository| &repository.owner);
        let path = format!("pulls?state=open&head={owner}:{}", encoded(&route.head));
        let pulls: Vec<PullReply> = api.list(&path, "")?;
        Ok(pulls.into_iter().find(|pull| pull.head.branch == route.head))
    }

    fn title_fields(&self, title: &str, is_draft: bool) -> Value {
        json!({ "title": title, "draft": is_draft })
    }

    fn has_a_conflict(&self, _: &Api, pull: &PullReply) -> Result<bool> {
        Ok(pull.mergeable == Some(false))
    }

    fn jobs(&self, api: &Api, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let mut jobs = check_runs::jobs(api, commit, notes)?;
        let statuses: Vec<Status> = api.list(&format!("commits/{commit}/status"), "statuses")?;
        jobs.extend(statuses.into_iter().map(Status::into_job));
        Ok(jobs)
    }

    fn required_checks(&self, api: &Api, base: &str) -> Result<Vec<String>> {
        let base = encoded(base);
        let rules: Vec<Value> =
            if_readable(api.list(&format!("rules/branches/{base}"), ""))?.unwrap_or_default();
        let branch: Value = if_readable(api.get(&format!("branches/{base}")))?.unwrap_or_default();

        let mut names = Vec::new();
        for rule in &rules {
            if let Some(checks) = rule["parameters"]["required_status_checks"].as_array() {
                names.extend(checks.iter().filter_map(|check| check["context"].as_str()));
            }
        }
        let protection = &branch["protection"]["required_status_checks"];
        if let Some(contexts) = protection["contexts"].as_array() {
            names.extend(contexts.iter().filter_map(Value::as_str));
        }
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn log_id(&self, _: &Api, _: &str, job: &CiJob) -> Result<Option<u64>> {
        Ok(job.id)
    }

    fn rerun(&self, api: &Api, _: &str, jobs: &[CiJob]) -> Result<()> {
        // A workflow's run cannot be started twice at once, so its jobs go again together.
        let paths: BTreeSet<_> = jobs.iter().filter_map(rerun_path).collect();
        for path in paths {
            api.send(Method::POST, &path, &json!({}))?;
        }
        Ok(())
    }

    fn line_comments(
        &self,
        api: &Api,
        repository: &ForgeRepo,
        pull: u64,
        reviews: &[Review],
    ) -> Result<Vec<ReviewComment>> {
        let mut comments: Vec<LineComment> = api.list(&format!("pulls/{pull}/comments"), "")?;
        for unsent in reviews.iter().filter(|review| review.state == "PENDING") {
            comments.retain(|entry| entry.pull_request_review_id != Some(unsent.id));
        }
        if comments.is_empty() {
            return Ok(Vec::new());
        }

        let resolved = resolved_threads(api, repository, pull)?;
        let mut open = Vec::new();
        for entry in comments {
            let thread = entry.in_reply_to_id.unwrap_or(entry.comment.id);
            if !resolved.contains(&thread) {
                let line = entry.line.or(entry.original_line);
                open.push(entry.comment.into_comment(line, Some(thread)));
            }
        }
        Ok(open)
    }

    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>> {
        let reply = match api.get::<Value>(&format!("collaborators/{}/permission", encoded(user))) {
            Err(error) if status_of(&error) == Some(404) => return Ok(Some(false)),
            reply => if_readable(reply)?,
        };
        Ok(reply.map(|reply| matches!(reply["permission"].as_str(), Some("admin" | "write"))))
    }
}

/// The path that starts the failed jobs of `job`'s run again, or else `job` alone.
fn rerun_path(job: &CiJob) -> Option<String> {
    match run_id_in(&job.url) {
        Some(run) => Some(format!("actions/runs/{run}/rerun-failed-jobs")),
        None => Some(format!("actions/jobs/{}/rerun", job.id?)),
    }
}

fn run_id_in(url: &str) -> Option<u64> {
    let (_, rest) = url.split_once("/actions/runs/")?;
    rest.split('/').next()?.parse().ok()
}

/// Fetches the id of the first comment of each thread that is resolved.
fn resolved_threads(api: &Api, repository: &ForgeRepo, pull: u64) -> Result<BTreeSet<u64>> {
    let ForgeRepo { owner, name, .. } = repository;
    let mut resolved = BTreeSet::new();
    let mut cursor = Value::Null;
    for _ in 0..MAX_THREAD_PAGES {
        let variables = json!({ "owner": owner, "name": name, "number": pull, "after": cursor });
        let reply = api.graphql(&json!({ "query": THREADS_QUERY, "variables": variables }))?;
        let page = &reply["data"]["repository"]["pullRequest"]["reviewThreads"];
        let threads = page["nodes"].as_array().context(
            "GitHub would not say which threads are resolved; let the token read pull requests",
        )?;

        for thread in threads {
            if thread["isResolved"] == true
                && let Some(id) = thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()
                && let Ok(id) = id.parse()
            {
                resolved.insert(id);
            }
        }
        if page["pageInfo"]["hasNextPage"] != true {
            break;
        }
        cursor = page["pageInfo"]["endCursor"].clone();
    }
    Ok(resolved)
}
