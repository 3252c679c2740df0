//! GETs to GitHub's REST API. A failure completes the sentence "Cannot read ISSUE: …".

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use reqwest::Url;
use serde::de::DeserializeOwned;

use crate::config::GitHub;
use crate::http::{Client, Request, Response};

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 2 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("GitHub's reply is larger than {} MiB; put the issue in the task", MAX_REPLY_BYTES >> 20)]
pub(super) struct TooLarge;

pub(super) struct Api {
    github: GitHub,
    client: Client,
}

impl Api {
    pub(super) fn new(github: GitHub) -> anyhow::Result<Self> {
        let client = Client::new(&github.address.url, github.address.loopback);
        Ok(Self { client: client.map_err(|fault| anyhow!("GitHub {fault}"))?, github })
    }

    pub(super) fn base(&self) -> &Url {
        &self.github.address.url
    }

    /// Follows one move within the same origin, and leaves `url` at where the reply came from.
    pub(super) async fn get<T: DeserializeOwned>(&self, url: &mut Url) -> anyhow::Result<T> {
        let mut response = self.send(url).await?;
        if matches!(response.status, 301 | 302 | 307 | 308) {
            let moved = response.header("location").and_then(|location| url.join(location).ok());
            *url = moved
                .filter(|moved| moved.origin() == url.origin())
                .context("GitHub points to another host, which is never followed")?;
            response = self.send(url).await?;
        }
        if response.status != 200 {
            bail!("{} (HTTP {})", self.explain(&response), response.status);
        }
        // The parser's own message would quote the reply.
        serde_json::from_slice(&response.body.ok_or(TooLarge)?)
            .map_err(|_| anyhow!("the reply is not in GitHub's format; check GITHUB_API_URL"))
    }

    async fn send(&self, url: &Url) -> anyhow::Result<Response> {
        let request = Request {
            url,
            key: self.github.token.as_ref().map(|token| &token.value),
            headers: &[
                ("accept", "application/vnd.github+json"),
                ("x-github-api-version", "2022-11-28"),
            ],
            body: None,
            max_reply_bytes: MAX_REPLY_BYTES,
        };
        match tokio::time::timeout(DEADLINE, self.client.send(&request)).await {
            Ok(reply) => reply.map_err(|fault| anyhow!("GitHub {fault}")),
            Err(_) => bail!("GitHub did not answer within {} s; try again", DEADLINE.as_secs()),
        }
    }

    fn explain(&self, response: &Response) -> String {
        let token = self.github.token.as_ref().map(|token| token.source);
        let is_spent = response.header("x-ratelimit-remaining") == Some("0");
        match (response.status, token) {
            (403 | 429, _) if is_spent => {
                let reset = response.header("x-ratelimit-reset").and_then(|at| at.parse().ok());
                let reset = reset.and_then(|seconds| Timestamp::from_second(seconds).ok());
                let until = reset.map(|at| at.strftime(" until %H:%M UTC").to_string());
                let remedy = if token.is_some() { "wait" } else { "wait, or set GH_TOKEN" };
                format!("GitHub's rate limit is spent{}; {remedy}", until.unwrap_or_default())
            }
            (403 | 429, _) if response.status == 429 || response.retry_after().is_some() => {
                let wait = response.retry_after().map_or(60, |wait| wait.as_secs());
                format!("GitHub is limiting requests; try again in {wait} s")
            }
            (401, Some(token)) => format!("GitHub rejected {token}; renew it, or unset it"),
            (403 | 404, Some(token)) => {
                format!("it does not exist, or {token} may not read that repository's issues")
            }
            (401 | 403 | 404, None) => {
                "it does not exist or is private; for a private one, set GH_TOKEN".into()
            }
            (410, _) => "it was deleted, or the repository has issues turned off".into(),
            (300..=399, _) => "it has moved more than once; give its newest address".into(),
            _ => "GitHub is unavailable; try again shortly".into(),
        }
    }
}
