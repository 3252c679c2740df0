//! Opening a pull request, or finding the one that an earlier try opened.

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Connection;
use super::comments::User;
use super::refusal::status_of;
use crate::protocol::{PullRequest, PullState, Route, Sent};
use crate::text::plain_line;

/// A pull request, as a forge's API gives it.
#[derive(Deserialize)]
pub(super) struct PullReply {
    pub(super) number: u64,
    html_url: String,
    state: String,
    #[serde(default)]
    merged: bool,
    pub(super) mergeable: Option<bool>,
    #[serde(default)]
    pub(super) draft: bool,
    pub(super) changed_files: Option<u64>,
    pub(super) user: Option<User>,
    pub(super) head: Side,
    pub(super) base: Side,
}

/// The head or the base of a pull request.
#[derive(Deserialize)]
pub(super) struct Side {
    #[serde(rename = "ref")]
    pub(super) branch: String,
    pub(super) sha: String,
    pub(super) repo: Option<RepositoryName>,
}

/// A repository's name in the form `owner/name`.
#[derive(Deserialize)]
pub(super) struct RepositoryName {
    pub(super) full_name: String,
}

#[derive(Deserialize)]
struct RepositoryReply {
    parent: Option<RepositoryName>,
}

impl PullReply {
    /// Whether it is open, merged, or closed without a merge.
    pub(super) fn state(&self) -> PullState {
        if self.merged {
            PullState::Merged
        } else if self.state == "open" {
            PullState::Open
        } else {
            PullState::Closed
        }
    }
}

impl Connection {
    /// The repository that this one is a fork of. It also shows that the token works.
    pub(crate) fn upstream(&self) -> Result<Option<String>> {
        let reply = self.api.get::<RepositoryReply>("");
        let reply = reply.with_context(|| format!("cannot read {}", self.repository))?;
        Ok(reply.parent.map(|parent| plain_line(&parent.full_name)))
    }

    /// Fetches the pull request with this number.
    pub(super) fn pull(&self, number: u64) -> Result<PullReply> {
        self.api.get(&format!("pulls/{number}"))
    }

    /// Fails if the pull request has been merged or closed.
    pub(crate) fn require_open(&self, number: u64) -> Result<()> {
        let pull =
            self.pull(number).with_context(|| format!("cannot read pull request #{number}"))?;
        match pull.state() {
            PullState::Open => Ok(()),
            PullState::Merged => {
                bail!("pull request #{number} has been merged; start a new run for more work")
            }
            PullState::Closed => bail!("pull request #{number} is closed; reopen it first"),
        }
    }

    /// Opens the route's pull request, or brings it up to date. What was `sent` before is not sent
    /// again, since somebody may have edited it on the forge.
    pub(crate) fn describe(
        &self,
        route: &Route,
        title: &str,
        body: &str,
        is_draft: bool,
        sent: Option<&Sent>,
    ) -> Result<PullRequest> {
        let pull = match self.forge.find_pull(&self.api, route)? {
            Some(pull) => {
                self.update(&pull, route, title, body, sent)?;
                pull
            }
            None => self.open(route, title, body, is_draft)?,
        };
        Ok(PullRequest { number: pull.number, url: plain_line(&pull.html_url) })
    }

    fn update(
        &self,
        pull: &PullReply,
        route: &Route,
        title: &str,
        body: &str,
        sent: Option<&Sent>,
    ) -> Result<()> {
        let mut fields = json!({});
        if sent.is_none_or(|sent| sent.title != title) {
            fields["title"] = self.forge.title_fields(title, pull.draft)["title"].take();
        }
        if sent.is_none_or(|sent| sent.body != body) {
            fields["body"] = json!(body);
        }
        if pull.base.branch != route.base && sent.is_none() {
            fields["base"] = json!(route.base);
        }

        if fields != json!({}) {
            self.api.send(Method::PATCH, &format!("pulls/{}", pull.number), &fields)?;
        }
        Ok(())
    }

    fn open(&self, route: &Route, title: &str, body: &str, is_draft: bool) -> Result<PullReply> {
        let mut fields = self.forge.title_fields(title, is_draft);
        fields["head"] = json!(route.head);
        fields["base"] = json!(route.base);
        fields["body"] = json!(body);
        if let Some(fork) = &route.push.repository
            && *fork != self.repository
        {
            fields["head"] = json!(format!("{}:{}", fork.owner, route.head));
            if fork.owner == self.repository.owner {
                fields["head_repo"] = json!(format!("{}/{}", fork.owner, fork.name));
            }
        }

        match self.api.send(Method::POST, "pulls", &fields) {
            Ok(response) => self.api.parse(response),
            // A request that a killed run had sent can arrive after we looked.
            Err(error) if matches!(status_of(&error), Some(409 | 422)) => {
                self.forge.find_pull(&self.api, route)?.ok_or(error)
            }
            Err(error) => Err(error),
        }
    }
}
