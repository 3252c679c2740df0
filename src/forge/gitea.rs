//! Gitea, and its fork Forgejo.
//!
//! Their API cannot reply in a thread, and can run a job again only from Gitea 1.26 on.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::encoded;
use super::comments::{CommentReply, Review, User};
use super::pulls::PullReply;
use super::refusal::{if_readable, status_of};
use super::{Api, Forge, statuses};
use crate::protocol::{CiJob, ForgeRepo, ReviewComment, Route};

/// A pull request is also "not mergeable" while Gitea works that out, so we ask several times.
const CONFLICT_POLLS: usize = 6;
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// The part of a status's address which shows that it is a job of Gitea Actions.
const ACTIONS_PATH: &str = "/actions/runs/";

/// The [`Forge`] of Gitea and Forgejo.
pub(super) struct Gitea;

#[derive(Deserialize)]
struct Status {
    id: Option<u64>,
    context: String,
    status: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    target_url: String,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: CommentReply,
    /// The line in the new file, or else 0.
    position: u64,
    original_position: u64,
    resolver: Option<User>,
}

impl Status {
    fn into_job(self) -> CiJob {
        CiJob {
            state: statuses::of_gitea(&self.context, &self.status, &self.description),
            id: if self.target_url.contains(ACTIONS_PATH) { self.id } else { None },
            is_unprompted: self.context.ends_with(" (schedule)"),
            name: self.context,
            url: self.target_url,
            log: self.description,
            ..CiJob::default()
        }
    }
}

impl LineComment {
    /// What the comments of one thread share: their file and their line.
    fn thread(&self) -> (String, u64, u64) {
        (self.comment.path.clone(), self.position, self.original_position)
    }
}

/// The API's numbers for a job and its run, which are not those in the job's address.
struct JobIds {
    run: u64,
    job: u64,
}

impl Forge for Gitea {
    fn find_pull(&self, api: &Api, route: &Route) -> Result<Option<PullReply>> {
        let pulls: Vec<PullReply> = api.list("pulls?state=open", "")?;
        let Some(ForgeRepo { owner, name, .. }) = &route.push.repository else { return Ok(None) };
        let full_name = format!("{owner}/{name}");
        Ok(pulls.into_iter().find(|pull| {
            let head = &pull.head;
            head.branch == route.head
                && head
                    .repo
                    .as_ref()
                    .is_some_and(|repo| repo.full_name.eq_ignore_ascii_case(&full_name))
        }))
    }

    fn title_fields(&self, title: &str, is_draft: bool) -> Value {
        json!({ "title": format!("{}{title}", if is_draft { "WIP: " } else { "" }) })
    }

    fn has_a_conflict(&self, api: &Api, pull: &PullReply) -> Result<bool> {
        // A draft is never mergeable.
        if pull.draft || pull.mergeable != Some(false) {
            return Ok(false);
        }
        for _ in 0..CONFLICT_POLLS {
            api.pause(POLL_INTERVAL)?;
            if api.get::<PullReply>(&format!("pulls/{}", pull.number))?.mergeable != Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn jobs(&self, api: &Api, commit: &str, _: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let statuses: Vec<Status> = api.list(&format!("commits/{commit}/status"), "statuses")?;
        Ok(statuses.into_iter().map(Status::into_job).collect())
    }

    fn required_checks(&self, api: &Api, base: &str) -> Result<Vec<String>> {
        let branch = if_readable(api.get::<Value>(&format!("branches/{}", encoded(base))))?;
        let mut branch = branch.unwrap_or_default();
        if branch["enable_status_check"] != true {
            return Ok(Vec::new());
        }
        Ok(serde_json::from_value(branch["status_check_contexts"].take()).unwrap_or_default())
    }

    fn log_id(&self, api: &Api, commit: &str, job: &CiJob) -> Result<Option<u64>> {
        Ok(ids_of(api, commit, job)?.map(|ids| ids.job))
    }

    fn rerun(&self, api: &Api, commit: &str, jobs: &[CiJob]) -> Result<()> {
        // A run can be started again only once it is over, so its jobs go together.
        let mut runs = BTreeSet::new();
        for job in jobs {
            let ids = ids_of(api, commit, job)?.context("Gitea does not list the job")?;
            runs.insert(ids.run);
        }
        for run in runs {
            api.send(Method::POST, &format!("actions/runs/{run}/rerun-failed-jobs"), &json!({}))?;
        }
        Ok(())
    }

    fn line_comments(
        &self,
        api: &Api,
        _: &ForgeRepo,
        pull: u64,
        reviews: &[Review],
    ) -> Result<Vec<ReviewComment>> {
        let mut comments: Vec<LineComment> = Vec::new();
        for review in reviews {
            if review.comments_count > 0 && review.state != "PENDING" {
                let path = format!("pulls/{pull}/reviews/{}/comments", review.id);
                comments.extend(api.list(&path, "")?);
            }
        }
        comments.sort_by_key(|entry| entry.comment.id);

        // Only the first comment of a thread is marked as resolved.
        let resolved: Vec<_> = comments
            .iter()
            .filter(|entry| entry.resolver.is_some())
            .map(LineComment::thread)
            .collect();
        let mut open = Vec::new();
        for entry in comments {
            if !resolved.contains(&entry.thread()) {
                let line = entry.position.max(entry.original_position);
                open.push(entry.comment.into_comment(Some(line), None));
            }
        }
        Ok(open)
    }

    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>> {
        match api.get::<Value>(&format!("collaborators/{}/permission", encoded(user))) {
            Ok(reply) => {
                Ok(Some(matches!(reply["permission"].as_str(), Some("write" | "admin" | "owner"))))
            }
            Err(error) if status_of(&error) == Some(404) => Ok(Some(false)),
            // Only an administrator may ask that. Those who can be assigned are those who can write.
            Err(error) if status_of(&error) == Some(403) => {
                let writers = if_readable(api.list::<User>("assignees", ""))?;
                Ok(writers.map(|writers| writers.iter().any(|writer| writer.login == user)))
            }
            Err(error) => Err(error),
        }
    }
}

/// Looks `job` up among the jobs of `commit`, by its address.
fn ids_of(api: &Api, commit: &str, job: &CiJob) -> Result<Option<JobIds>> {
    let Some((_, place)) = job.url.split_once(ACTIONS_PATH) else { return Ok(None) };
    let url_end = format!("/runs/{place}");
    for run in api.list::<Value>(&format!("actions/runs?head_sha={commit}"), "workflow_runs")? {
        for listed in api.list::<Value>(&format!("actions/runs/{}/jobs", run["id"]), "jobs")? {
            if listed["html_url"].as_str().is_some_and(|url| url.ends_with(&url_end)) {
                let ids = run["id"].as_u64().zip(listed["id"].as_u64());
                return Ok(ids.map(|(run, job)| JobIds { run, job }));
            }
        }
    }
    Ok(None)
}
