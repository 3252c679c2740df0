//! Gitea, and its fork Forgejo. Their API cannot reply in a thread, and runs a job again only from Gitea 1.26 on.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{encoded, if_readable, status_of};
use super::comments::{CommentReply, Review, User};
use super::pulls::PullReply;
use super::{Api, Forge, statuses};
use crate::protocol::{CiJob, ForgeRepo, ReviewComment, Route};

/// A pull request is also "not mergeable" while Gitea works that out, so we ask several times.
const CONFLICT_LOOKS: usize = 6;
const BETWEEN_LOOKS: Duration = Duration::from_secs(3);

/// What the address of each of its own jobs holds.
const ACTIONS: &str = "/actions/runs/";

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

impl Forge for Gitea {
    fn find(&self, api: &Api, route: &Route) -> Result<Option<PullReply>> {
        let ours = route.push.repository.as_ref().map(|it| format!("{}/{}", it.owner, it.name));
        let is_ours = |pull: &PullReply| {
            let from = pull.head.repo.as_ref().zip(ours.as_ref());
            pull.head.branch == route.head
                && from.is_some_and(|(from, ours)| from.full_name.eq_ignore_ascii_case(ours))
        };
        Ok(api.list("pulls?state=open", "")?.into_iter().find(is_ours))
    }

    fn titled(&self, title: &str, is_draft: bool) -> Value {
        json!({ "title": format!("{}{title}", if is_draft { "WIP: " } else { "" }) })
    }

    fn has_a_conflict(&self, api: &Api, pull: &PullReply) -> Result<bool> {
        // A draft is never mergeable.
        if pull.draft || pull.mergeable != Some(false) {
            return Ok(false);
        }
        for _ in 0..CONFLICT_LOOKS {
            api.pause(BETWEEN_LOOKS)?;
            if api.get::<PullReply>(&format!("pulls/{}", pull.number))?.mergeable != Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn jobs(&self, api: &Api, commit: &str, _: &mut Vec<String>) -> Result<Vec<CiJob>> {
        let statuses: Vec<Status> = api.list(&format!("commits/{commit}/status"), "statuses")?;
        let job = |status: Status| CiJob {
            state: statuses::of_gitea(&status.context, &status.status, &status.description),
            id: status.id.filter(|_| status.target_url.contains(ACTIONS)),
            is_unprompted: status.context.ends_with(" (schedule)"),
            name: status.context,
            url: status.target_url,
            log: status.description,
            ..CiJob::default()
        };
        Ok(statuses.into_iter().map(job).collect())
    }

    fn required_checks(&self, api: &Api, base: &str) -> Result<Vec<String>> {
        let branch = if_readable(api.get::<Value>(&format!("branches/{}", encoded(base))))?;
        let mut branch = branch.filter(|it| it["enable_status_check"] == true).unwrap_or_default();
        Ok(serde_json::from_value(branch["status_check_contexts"].take()).unwrap_or_default())
    }

    fn log_id(&self, api: &Api, commit: &str, job: &CiJob) -> Result<Option<u64>> {
        Ok(ids_of(api, commit, job)?.map(|(_, job)| job))
    }

    fn rerun(&self, api: &Api, commit: &str, jobs: &[CiJob]) -> Result<()> {
        // A run can be started again only once it is over, so its jobs go together.
        let mut runs = BTreeSet::new();
        for job in jobs {
            runs.insert(ids_of(api, commit, job)?.context("Gitea does not list the job")?.0);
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
        let mut all: Vec<LineComment> = Vec::new();
        for review in reviews.iter().filter(|it| it.comments_count > 0 && it.state != "PENDING") {
            all.extend(api.list(&format!("pulls/{pull}/reviews/{}/comments", review.id), "")?);
        }
        all.sort_by_key(|it| it.comment.id);
        // A thread is the comments on one line, and only its first is marked as resolved.
        let thread =
            |it: &LineComment| (it.comment.path.clone(), it.position, it.original_position);
        let resolved: Vec<_> = all.iter().filter(|it| it.resolver.is_some()).map(thread).collect();
        let open = all.into_iter().filter(|it| !resolved.contains(&thread(it)));
        Ok(open
            .map(|it| it.comment.at(Some(it.position.max(it.original_position)), None))
            .collect())
    }

    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>> {
        match api.get::<Value>(&format!("collaborators/{}/permission", encoded(user))) {
            Ok(reply) => {
                Ok(Some(["write", "admin", "owner"].iter().any(|it| reply["permission"] == *it)))
            }
            Err(error) if status_of(&error) == Some(404) => Ok(Some(false)),
            // Only an administrator may ask that. Those who can be assigned are those who can write.
            Err(error) if status_of(&error) == Some(403) => {
                let writers = if_readable(api.list::<User>("assignees", ""))?;
                Ok(writers.map(|all| all.iter().any(|it| it.login == user)))
            }
            Err(error) => Err(error),
        }
    }
}

/// The API's numbers for a job's run and for the job, which are not those in its address.
fn ids_of(api: &Api, commit: &str, job: &CiJob) -> Result<Option<(u64, u64)>> {
    let Some((_, place)) = job.url.split_once(ACTIONS) else { return Ok(None) };
    for run in api.list::<Value>(&format!("actions/runs?head_sha={commit}"), "workflow_runs")? {
        let jobs = api.list::<Value>(&format!("actions/runs/{}/jobs", run["id"]), "jobs")?;
        let is_it = |listed: &&Value| {
            listed["html_url"].as_str().is_some_and(|url| url.ends_with(&format!("/runs/{place}")))
        };
        if let Some(found) = jobs.iter().find(is_it) {
            return Ok(run["id"].as_u64().zip(found["id"].as_u64()));
        }
    }
    Ok(None)
}
