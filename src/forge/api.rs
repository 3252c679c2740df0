//! Requests to one forge's API, which alone is sent its token. Each blocks, until the job is cancelled.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::replies::KnownReplies;
use crate::config::{ForgeAccess, ForgeKind, is_loopback};
use crate::http::{self, Client, Keep, Request, Response};
use crate::job::{Job, Live};
use crate::protocol::ForgeRepo;
use crate::text::{first_line, plain_line};

const DEADLINE: Duration = Duration::from_secs(30);
const LOG_DEADLINE: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 100;
/// How often one request is made again after a rate limit.
const LIMIT_RETRIES: usize = 3;
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

#[derive(Debug, thiserror::Error)]
#[error("{0}'s reply is larger than {1} MiB")]
pub(super) struct TooLarge(&'static str, usize);

/// A reply other than success.
#[derive(Debug, thiserror::Error)]
#[error("{cause} (HTTP {status})")]
pub(super) struct Refusal {
    cause: String,
    status: u16,
    is_a_limit: bool,
}

/// No reply came, or the forge was out of order. Another try may work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Outage(String);

pub(super) struct Api {
    access: ForgeAccess,
    client: Client,
    repository: Url,
    pub(super) job: Job,
    /// The longest rate limit that is waited out.
    pub(super) patience: Duration,
    pub(super) max_reply_bytes: usize,
    pub(super) known: KnownReplies,
}

/// A branch's or a user's name, for a path or a query.
pub(super) fn encoded(name: &str) -> String {
    utf8_percent_encode(name, IN_A_PATH).to_string()
}

/// Nothing where the token may not read it, or this forge has no such thing.
pub(super) fn if_readable<T>(reply: Result<T>) -> Result<Option<T>> {
    let is_closed = |it: &Refusal| matches!(it.status, 403 | 404) && !it.is_a_limit;
    match reply {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(None),
        reply => reply.map(Some),
    }
}

pub(super) fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref().map(|it: &Refusal| it.status)
}

impl Api {
    pub(super) fn new(access: ForgeAccess, repo: &ForgeRepo, job: &Job) -> Result<Self> {
        let client = Client::new(&access.api.url, access.api.loopback);
        Ok(Self {
            client: client.map_err(|fault| anyhow!("{} {fault}", access.host))?,
            repository: below(&access.api.url, &format!("repos/{}/{}", repo.owner, repo.name)),
            access,
            job: job.clone(),
            patience: Duration::ZERO,
            max_reply_bytes: MAX_REPLY_BYTES,
            known: KnownReplies::default(),
        })
    }

    pub(super) fn name(&self) -> &'static str {
        if self.access.kind == ForgeKind::GitHub { "GitHub" } else { "Gitea" }
    }

    /// `path` is below the repository, and may have a query.
    pub(super) fn url(&self, path: &str) -> Url {
        below(&self.repository, path)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_from(&mut self.url(path))
    }

    /// Leaves `url` at where the reply came from.
    pub(super) fn get_from<T: DeserializeOwned>(&self, url: &mut Url) -> Result<T> {
        self.parse(self.request(Method::GET, url, None)?)
    }

    /// Every page of a list. A reply that is an object has the list under `key`.
    pub(super) fn list<T: DeserializeOwned>(&self, path: &str, key: &str) -> Result<Vec<T>> {
        let (mut url, mut items) = (self.url(path), Vec::new());
        let size = if self.access.kind == ForgeKind::GitHub { "per_page" } else { "limit" };
        url.query_pairs_mut().append_pair(size, "100");
        // Gitea gives the statuses of a commit in pages, but no link to the next one.
        let has_no_links = self.access.kind != ForgeKind::GitHub && key == "statuses";
        for number in 1..=MAX_PAGES {
            let response = self.request(Method::GET, &mut url, None)?;
            let next = next_page(&response);
            let mut page: Value = self.parse(response)?;
            let page = if page.is_object() { page[key].take() } else { page };
            let page = serde_json::from_value::<Option<Vec<T>>>(page);
            let page = page.map_err(|_| self.foreign())?.unwrap_or_default();
            let may_have_more = has_no_links && !page.is_empty();
            items.extend(page);
            if may_have_more {
                url.set_query(Some(&format!("{size}=100&page={}", number + 1)));
                continue;
            }
            // Only the query is taken from a link, so that the token goes nowhere else.
            let Some(next) = next else { return Ok(items) };
            url.set_query(next.query());
        }
        bail!("{} has more than {MAX_PAGES} pages of {path}, which is the limit", self.name())
    }

    pub(super) fn send(&self, method: Method, path: &str, body: &Value) -> Result<Response> {
        self.request(method, &mut self.url(path), Some(&body.to_string()))
    }

    /// Whose token it is, if it may ask.
    pub(super) fn own_login(&self) -> Result<Option<String>> {
        let user = if_readable(self.get_from::<Value>(&mut below(&self.access.api.url, "user")))?;
        Ok(user.and_then(|user| user["login"].as_str().map(str::to_owned)))
    }

    /// A query of GitHub's other API.
    pub(super) fn graphql(&self, query: &Value) -> Result<Value> {
        let mut url = self.access.api.url.clone();
        let path = url.path().trim_end_matches('/').trim_end_matches("/v3").to_owned();
        url.set_path(&format!("{path}/graphql"));
        self.parse(self.request(Method::POST, &mut url, Some(&query.to_string()))?)
    }

    /// The end of a job's log. GitHub keeps logs on another host, which is sent no token.
    pub(super) fn log(&self, id: u64, bytes: usize) -> Result<String> {
        let (url, keep) = (self.url(&format!("actions/jobs/{id}/logs")), Keep::Tail(bytes));
        let mut request = Request { keep, ..self.signed(Method::GET, &url, None) };
        let mut response = self.exchange(&self.client, &request, LOG_DEADLINE)?;
        if let Some(store) = moved_to(&response, &url) {
            let is_local = is_loopback(&store);
            if (is_local && !self.access.api.loopback) || (!is_local && store.scheme() != "https") {
                bail!("{} points to an address that is not safe to follow", self.name());
            }
            let client = Client::new(&store, is_local).map_err(|it| anyhow!("its store {it}"))?;
            request = Request { url: &store, key: None, headers: &[], ..request };
            response = self.exchange(&client, &request, LOG_DEADLINE)?;
        }
        let body = self.accept(response, &Method::GET)?.body.unwrap_or_default();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let body = response.body.ok_or(TooLarge(self.name(), self.max_reply_bytes >> 20))?;
        // The parser's own message would quote the reply.
        serde_json::from_slice(&body).map_err(|_| self.foreign())
    }

    fn foreign(&self) -> anyhow::Error {
        let name = self.name();
        anyhow!(
            "the reply is not in {name}'s format; check GITHUB_API_URL and [forges] in config.toml"
        )
    }

    pub(super) fn pause(&self, time: Duration) -> Result<()> {
        if self.job.sleep_until(Timestamp::now() + time) { Ok(()) } else { bail!("cancelled") }
    }

    /// Follows one move within the same origin, and waits out a short rate limit.
    fn request(&self, method: Method, url: &mut Url, body: Option<&str>) -> Result<Response> {
        let (mut has_moved, mut retries) = (false, 0..LIMIT_RETRIES);
        loop {
            let response = self.unless_unchanged(self.signed(method.clone(), url, body))?;
            if let Some(moved) = moved_to(&response, url).filter(|_| !has_moved) {
                *url = Some(moved).filter(|moved| moved.origin() == url.origin()).with_context(
                    || format!("{} points to another host, which is never followed", self.name()),
                )?;
                has_moved = true;
            } else if let Some(wait) = limit_in(&response).filter(|wait| *wait < self.patience)
                && retries.next().is_some()
            {
                let words =
                    format!("Waiting {} s for {}'s rate limit", wait.as_secs(), self.name());
                self.job.emit(Live::Activity(&words));
                self.pause(wait)?;
            } else {
                return self.accept(response, &method);
            }
        }
    }

    /// Sends `request`, and gives the last reply to it again if the forge says that nothing has changed.
    fn unless_unchanged(&self, request: Request<'_>) -> Result<Response> {
        if request.method != Method::GET {
            return self.exchange(&self.client, &request, DEADLINE);
        }
        let url = request.url;
        let known = self.known.get(url);
        let mut headers = request.headers.to_vec();
        headers.extend(
            known.as_ref().and_then(|reply| reply.header("etag")).map(|tag| ("if-none-match", tag)),
        );
        let response =
            self.exchange(&self.client, &Request { headers: &headers, ..request }, DEADLINE)?;
        self.known.keep(url, &response);
        Ok(match known {
            Some(known) if response.status == 304 => known,
            _ => response,
        })
    }

    fn signed<'a>(&'a self, method: Method, url: &'a Url, body: Option<&'a str>) -> Request<'a> {
        let headers: &[_] = match self.access.kind {
            ForgeKind::GitHub => &[
                ("accept", "application/vnd.github+json"),
                ("x-github-api-version", "2022-11-28"),
                ("content-type", "application/json"),
            ],
            ForgeKind::Gitea => &[("content-type", "application/json")],
        };
        let key = self.access.token.as_ref().map(|token| &token.value);
        Request { method, url, key, headers, body, keep: Keep::Whole(self.max_reply_bytes) }
    }

    fn exchange(&self, client: &Client, request: &Request<'_>, time: Duration) -> Result<Response> {
        let name = self.name();
        http::block_on(async {
            tokio::select! {
                biased;
                () = self.job.cancelled() => bail!("cancelled"),
                reply = tokio::time::timeout(time, client.send(request)) => match reply {
                    Ok(Ok(response)) => Ok(response),
                    Ok(Err(fault)) if fault.is_transient() => bail!(Outage(format!("{name} {fault}"))),
                    Ok(Err(fault)) => bail!("{name} {fault}"),
                    Err(_) => bail!(Outage(format!("{name} did not answer in time; try again"))),
                },
            }
        })?
    }

    fn accept(&self, response: Response, method: &Method) -> Result<Response> {
        let (status, is_a_limit) = (response.status, limit_in(&response).is_some());
        match status {
            200..=299 => Ok(response),
            500.. => {
                let name = self.name();
                bail!(Outage(format!("{name} is unavailable; try again shortly (HTTP {status})")))
            }
            _ => bail!(Refusal { cause: self.explain(&response, method), status, is_a_limit }),
        }
    }

    fn explain(&self, response: &Response, method: &Method) -> String {
        let (name, variable) = (self.name(), self.access.variable);
        let token = self.access.token.as_ref().map(|token| token.source);
        let verb = if method == Method::GET { "read it" } else { "do that" };
        match (limit_in(response), response.status, token) {
            (Some(_), ..) if response.header("x-ratelimit-remaining") == Some("0") => {
                let until =
                    reset_in(response).map(|at| at.strftime(" until %H:%M UTC").to_string());
                let or_else =
                    if token.is_some() { "".into() } else { format!(", or set {variable}") };
                format!("{name}'s rate limit is spent{}; wait{or_else}", until.unwrap_or_default())
            }
            (Some(wait), ..) => {
                format!("{name} is limiting requests; try again in {} s", wait.as_secs())
            }
            (_, 401, Some(token)) => format!("{name} rejected {token}; renew it, or unset it"),
            (_, 403 | 404, Some(token)) => format!(
                "it does not exist, or {token} may not {verb}; check what the token is allowed{}",
                self.reason_in(response, method)
            ),
            (_, 401 | 403 | 404, None) => {
                format!("it does not exist or is private; for a private one, set {variable}")
            }
            (_, 410, _) => "it was deleted, or the repository has that feature turned off".into(),
            (_, 300..=399, _) => "it has moved more than once; give its newest address".into(),
            _ => format!("{name} refused the request{}", self.reason_in(response, method)),
        }
    }

    /// Only the forge knows why it refuses a change, so its words are quoted for those.
    fn reason_in(&self, response: &Response, method: &Method) -> String {
        let reply = response.body.as_ref().filter(|_| method != Method::GET);
        let reply: Value = reply.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
        let errors = reply["errors"].as_array().into_iter().flatten().map(|it| &it["message"]);
        let said: Vec<_> =
            [&reply["message"]].into_iter().chain(errors).filter_map(Value::as_str).collect();
        let said = first_line(&plain_line(&self.job.masker().mask(&said.join(": "))), 300);
        if said.is_empty() { said } else { format!(". It says: \"{said}\"") }
    }
}

pub(super) fn below(base: &Url, path: &str) -> Url {
    let (path, query) = path.split_once('?').map_or((path, None), |it| (it.0, Some(it.1)));
    let mut url = base.clone();
    url.set_path(format!("{}/{path}", base.path().trim_end_matches('/')).trim_end_matches('/'));
    url.set_query(query);
    url
}

fn moved_to(response: &Response, from: &Url) -> Option<Url> {
    let is_a_move = matches!(response.status, 301 | 302 | 307 | 308);
    from.join(response.header("location").filter(|_| is_a_move)?).ok()
}

fn next_page(response: &Response) -> Option<Url> {
    let link = response.header("link")?.split(',').find(|it| it.contains("rel=\"next\""))?;
    Url::parse(link.split_once('<')?.1.split_once('>')?.0).ok()
}

fn reset_in(response: &Response) -> Option<Timestamp> {
    Timestamp::from_second(response.header("x-ratelimit-reset")?.parse().ok()?).ok()
}

/// How long to wait, if the reply is a rate limit.
fn limit_in(response: &Response) -> Option<Duration> {
    let is_spent = response.header("x-ratelimit-remaining") == Some("0");
    // GitHub's secondary limit need have no header.
    let says_so = || {
        String::from_utf8_lossy(response.body.as_deref().unwrap_or_default()).contains("rate limit")
    };
    let is_a_limit = match response.status {
        403 => is_spent || response.retry_after().is_some() || says_so(),
        status => status == 429,
    };
    let until_reset = reset_in(response).filter(|_| is_spent).map(|reset| {
        Duration::try_from(Timestamp::now().duration_until(reset)).unwrap_or_default()
    });
    let wait = response.retry_after().or(until_reset).unwrap_or(Duration::from_secs(60));
    is_a_limit.then_some(wait.max(Duration::from_secs(1)))
}
