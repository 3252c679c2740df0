//! GitHub, and GitHub Enterprise Server.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{encoded, if_readable};
use super::comments::{CommentReply, Review};
use super::pulls::PullReply;
use super::{Api, Forge, check_runs, statuses};
use crate::protocol::{CiJob, ForgeRepo, JobState, ReviewComment, Route};

/// The REST API does not say which threads are resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const THREAD_PAGES: usize = 100;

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
        let mut jobs = check_runs::jobs(api, commit, notes)?;
        let statuses: Vec<Status> = api.list(&format!("commits/{commit}/status"), "statuses")?;
        for status in statuses {
            let description = status.description.unwrap_or_default();
            let state = match status.state.as_str() {
                "success" => JobState::Passed,
                "pending" => statuses::while_pending(&status.context, &description),
                _ => JobState::Failed,
            };
            let url = status.target_url.unwrap_or_default();
            jobs.push(CiJob {
                name: status.context,
                state,
                url,
                log: description,
                ..CiJob::default()
            });
        }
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

    /// A workflow's run cannot be started twice at once, so its jobs go again together.
    fn rerun(&self, api: &Api, _: &str, jobs: &[CiJob]) -> Result<()> {
        let path = |job: &CiJob| {
            let run =
                job.url.split_once("/actions/runs/").and_then(|(_, rest)| rest.split('/').next());
            match run.and_then(|run| run.parse::<u64>().ok()) {
                Some(run) => Some(format!("actions/runs/{run}/rerun-failed-jobs")),
                None => Some(format!("actions/jobs/{}/rerun", job.id?)),
            }
        };
        for path in BTreeSet::from_iter(jobs.iter().filter_map(path)) {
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
