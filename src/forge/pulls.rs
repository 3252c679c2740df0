//! Opening a pull request, or finding the one that an earlier try opened.

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Connection;
use super::api::status_of;
use super::comments::User;
use crate::protocol::{PullRequest, PullState, Route, Sent};
use crate::text::plain_line;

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

#[derive(Deserialize)]
pub(super) struct Side {
    #[serde(rename = "ref")]
    pub(super) branch: String,
    pub(super) sha: String,
    pub(super) repo: Option<Named>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) full_name: String,
}

#[derive(Deserialize)]
struct RepositoryReply {
    parent: Option<Named>,
}

impl PullReply {
    pub(super) fn state(&self) -> PullState {
        match &*self.state {
            _ if self.merged => PullState::Merged,
            "open" => PullState::Open,
            _ => PullState::Closed,
        }
    }
}

impl Connection {
    /// The repository that this one is a fork of. It also shows that the token works.
    pub(crate) fn upstream(&self) -> Result<Option<String>> {
        let reply = self.api.get::<RepositoryReply>("");
        let reply = reply.with_context(|| format!("cannot read {}", self.repository))?;
        Ok(reply.parent.map(|it| plain_line(&it.full_name)))
    }

    pub(super) fn pull(&self, number: u64) -> Result<PullReply> {
        self.api.get(&format!("pulls/{number}"))
    }

    pub(crate) fn require_open(&self, number: u64) -> Result<()> {
        let pull = self.pull(number).with_context(|| format!("cannot read pull request #{number}"));
        let fate = match pull?.state() {
            PullState::Open => return Ok(()),
            PullState::Merged => "has been merged; start a new run for more work",
            PullState::Closed => "is closed; reopen it first",
        };
        bail!("pull request #{number} {fate}")
    }

    /// Opens the route's pull request, or brings it up to date. What was `sent` before is not sent
    /// again, since somebody may have edited it on the forge.
    pub(crate) fn describe(
        &self,
        route: &Route,
        (title, body): (&str, &str),
        is_draft: bool,
        sent: Option<&Sent>,
    ) -> Result<PullRequest> {
        let pull = match self.forge.find(&self.api, route)? {
            Some(pull) => {
                let mut fields = json!({});
                if sent.is_none_or(|it| it.title != title) {
                    fields["title"] = self.forge.titled(title, pull.draft)["title"].take();
                }
                if sent.is_none_or(|it| it.body != body) {
                    fields["body"] = json!(body);
                }
                if pull.base.branch != route.base && sent.is_none() {
                    fields["base"] = json!(route.base);
                }
                if fields != json!({}) {
                    self.api.send(Method::PATCH, &format!("pulls/{}", pull.number), &fields)?;
                }
                pull
            }
            None => self.open(route, (title, body), is_draft)?,
        };
        Ok(PullRequest { number: pull.number, url: plain_line(&pull.html_url) })
    }

    fn open(
        &self,
        route: &Route,
        (title, body): (&str, &str),
        is_draft: bool,
    ) -> Result<PullReply> {
        let mut fields = self.forge.titled(title, is_draft);
        (fields["head"], fields["base"]) = (json!(route.head), json!(route.base));
        fields["body"] = json!(body);
        if let Some(fork) = route.push.repository.as_ref().filter(|it| **it != self.repository) {
            fields["head"] = json!(format!("{}:{}", fork.owner, route.head));
            if fork.owner == self.repository.owner {
                fields["head_repo"] = json!(format!("{}/{}", fork.owner, fork.name));
            }
        }
        match self.api.send(Method::POST, "pulls", &fields) {
            Ok(response) => self.api.parse(response),
            // A request that a killed run had sent can arrive after we looked.
            Err(error) if matches!(status_of(&error), Some(409 | 422)) => {
                self.forge.find(&self.api, route)?.ok_or(error)
            }
            Err(error) => Err(error),
        }
    }
}
