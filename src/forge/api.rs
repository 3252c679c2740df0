//! Requests to one forge's API, which alone is sent its token.
//!
//! Each request blocks until it has a reply, its deadline passes or the job is cancelled.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::rate_limit;
use super::refusal::{Refusal, if_readable};
use super::reply_cache::ReplyCache;
use crate::config::{ForgeAccess, ForgeKind, is_loopback};
use crate::http::{self, Client, Keep, Request, Response};
use crate::job::{Job, Live};
use crate::protocol::ForgeRepo;

const DEADLINE: Duration = Duration::from_secs(30);
const LOG_DEADLINE: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 100;
/// How often one request is made again after a rate limit.
const LIMIT_RETRIES: usize = 3;
const ESCAPED_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

/// A reply was over the limit. It holds the forge's name, and the limit in MiB.
#[derive(Debug, thiserror::Error)]
#[error("{0}'s reply is larger than {1} MiB")]
pub(super) struct TooLarge(&'static str, usize);

/// No reply came, or the forge was out of order. Another try may work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Outage(String);

/// A client for one repository's part of a forge's API.
pub(super) struct Api {
    access: ForgeAccess,
    client: Client,
    repository: Url,
    pub(super) job: Job,
    /// The longest rate limit that is waited out.
    pub(super) patience: Duration,
    pub(super) max_reply_bytes: usize,
    /// The replies that the forge need not send again.
    pub(super) known: ReplyCache,
}

/// Escapes a branch's or a user's name for a path or a query.
pub(super) fn encoded(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED_IN_A_PATH).to_string()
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
            known: ReplyCache::default(),
        })
    }

    fn name(&self) -> &'static str {
        self.access.kind.name()
    }

    /// The address of `path`, which is below the repository and may have a query.
    pub(super) fn url(&self, path: &str) -> Url {
        below(&self.repository, path)
    }

    /// Fetches the JSON at `path`, below the repository.
    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_from(&mut self.url(path))
    }

    /// Fetches the JSON at `url`, and sets `url` to where the reply came from.
    pub(super) fn get_from<T: DeserializeOwned>(&self, url: &mut Url) -> Result<T> {
        self.parse(self.request(Method::GET, url, None)?)
    }

    /// Fetches every page of a list. A reply that is an object has the list under `key`.
    pub(super) fn list<T: DeserializeOwned>(&self, path: &str, key: &str) -> Result<Vec<T>> {
        let is_github = self.access.kind == ForgeKind::GitHub;
        let size_parameter = if is_github { "per_page" } else { "limit" };
        // Gitea gives the statuses of a commit in pages, but no link to the next one.
        let has_no_links = !is_github && key == "statuses";
        let mut url = self.url(path);
        url.query_pairs_mut().append_pair(size_parameter, "100");

        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let response = self.request(Method::GET, &mut url, None)?;
            let next = next_page(&response);
            let page = self.parse_page(response, key)?;
            let may_have_more = has_no_links && !page.is_empty();
            items.extend(page);

            if may_have_more {
                url.set_query(Some(&format!("{size_parameter}=100&page={}", number + 1)));
            } else if let Some(next) = next {
                // Only the query is taken from a link, so that the token goes nowhere else.
                url.set_query(next.query());
            } else {
                return Ok(items);
            }
        }
        bail!("{} has more than {MAX_PAGES} pages of {path}, which is the limit", self.name())
    }

    fn parse_page<T: DeserializeOwned>(&self, response: Response, key: &str) -> Result<Vec<T>> {
        let mut reply: Value = self.parse(response)?;
        let list = if reply.is_object() { reply[key].take() } else { reply };
        let items: Option<Vec<T>> =
            serde_json::from_value(list).map_err(|_| self.format_error())?;
        Ok(items.unwrap_or_default())
    }

    /// Sends `body` to `path`, below the repository.
    pub(super) fn send(&self, method: Method, path: &str, body: &Value) -> Result<Response> {
        self.request(method, &mut self.url(path), Some(&body.to_string()))
    }

    /// Asks whose token this is. It gives nothing if the token may not ask.
    pub(super) fn own_login(&self) -> Result<Option<String>> {
        let user = if_readable(self.get_from::<Value>(&mut below(&self.access.api.url, "user")))?;
        Ok(user.and_then(|user| user["login"].as_str().map(str::to_owned)))
    }

    /// Sends a query to GitHub's GraphQL API.
    pub(super) fn graphql(&self, query: &Value) -> Result<Value> {
        let mut url = self.access.api.url.clone();
        let path = url.path().trim_end_matches('/').trim_end_matches("/v3").to_owned();
        url.set_path(&format!("{path}/graphql"));
        self.parse(self.request(Method::POST, &mut url, Some(&query.to_string()))?)
    }

    /// Fetches the last `bytes` of a job's log.
    pub(super) fn log(&self, id: u64, bytes: usize) -> Result<String> {
        let url = self.url(&format!("actions/jobs/{id}/logs"));
        let request =
            Request { keep: Keep::Tail(bytes), ..self.authorized_request(Method::GET, &url, None) };
        let mut response = self.exchange(&self.client, &request, LOG_DEADLINE)?;
        // GitHub keeps logs on another host, which is sent no token.
        if let Some(store) = redirect_target(&response, &url) {
            let client = self.client_for_a_log(&store)?;
            let request = Request { url: &store, key: None, headers: &[], ..request };
            response = self.exchange(&client, &request, LOG_DEADLINE)?;
        }
        let body = self.accept(response, &Method::GET)?.body.unwrap_or_default();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    fn client_for_a_log(&self, store: &Url) -> Result<Client> {
        let is_local = is_loopback(store);
        let is_safe = if is_local { self.access.api.loopback } else { store.scheme() == "https" };
        ensure!(is_safe, "{} points to an address that is not safe to follow", self.name());
        Client::new(store, is_local).map_err(|fault| anyhow!("the host that keeps the log {fault}"))
    }

    /// Reads a reply's body as JSON.
    pub(super) fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let body = response.body.ok_or(TooLarge(self.name(), self.max_reply_bytes >> 20))?;
        // The parser's own message would quote the reply.
        serde_json::from_slice(&body).map_err(|_| self.format_error())
    }

    fn format_error(&self) -> anyhow::Error {
        let name = self.name();
        anyhow!(
            "the reply is not in {name}'s format; check GITHUB_API_URL and [forges] in config.toml"
        )
    }

    /// Sleeps for `time`, and fails if the job is cancelled meanwhile.
    pub(super) fn pause(&self, time: Duration) -> Result<()> {
        if self.job.sleep_until(Timestamp::now() + time) { Ok(()) } else { bail!("cancelled") }
    }

    /// Makes a request. It follows one redirect within the same origin, and waits out a short rate limit.
    fn request(&self, method: Method, url: &mut Url, body: Option<&str>) -> Result<Response> {
        let mut has_moved = false;
        let mut retries = 0;
        loop {
            let response =
                self.exchange_with_cache(self.authorized_request(method.clone(), url, body))?;
            if !has_moved && let Some(new_url) = redirect_target(&response, url) {
                ensure!(
                    new_url.origin() == url.origin(),
                    "{} points to another host, which is never followed",
                    self.name()
                );
                *url = new_url;
                has_moved = true;
            } else if let Some(wait) = rate_limit::wait(&response)
                && wait < self.patience
                && retries < LIMIT_RETRIES
            {
                retries += 1;
                let activity =
                    format!("Waiting {} s for {}'s rate limit", wait.as_secs(), self.name());
                self.job.emit(Live::Activity(&activity));
                self.pause(wait)?;
            } else {
                return self.accept(response, &method);
            }
        }
    }

    /// Sends `request`, and gives the last reply to it again if the forge says that nothing has changed.
    fn exchange_with_cache(&self, request: Request<'_>) -> Result<Response> {
        if request.method != Method::GET {
            return self.exchange(&self.client, &request, DEADLINE);
        }
        let url = request.url;
        let known = self.known.get(url);
        let mut headers = request.headers.to_vec();
        if let Some(etag) = known.as_ref().and_then(|reply| reply.header("etag")) {
            headers.push(("if-none-match", etag));
        }
        let response =
            self.exchange(&self.client, &Request { headers: &headers, ..request }, DEADLINE)?;
        self.known.keep(url, &response);
        Ok(match known {
            Some(known) if response.status == 304 => known,
            _ => response,
        })
    }

    /// Makes a request that carries the token, and the headers that this forge expects.
    fn authorized_request<'a>(
        &'a self,
        method: Method,
        url: &'a Url,
        body: Option<&'a str>,
    ) -> Request<'a> {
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

    /// Sends one request, and waits at most `time` for a reply of any status.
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

    /// Turns a reply that is not a success into an error.
    fn accept(&self, response: Response, method: &Method) -> Result<Response> {
        match response.status {
            200..=299 => Ok(response),
            status @ 500.. => {
                let name = self.name();
                bail!(Outage(format!("{name} is unavailable; try again shortly (HTTP {status})")))
            }
            _ => bail!(Refusal::new(&response, method, &self.access, self.job.masker())),
        }
    }
}

/// Appends `path`, which may have a query, to the path of `base`.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let (path, query) = match path.split_once('?') {
        Some((path, query)) => (path, Some(query)),
        None => (path, None),
    };
    let joined = format!("{}/{path}", base.path().trim_end_matches('/'));
    let mut url = base.clone();
    url.set_path(joined.trim_end_matches('/'));
    url.set_query(query);
    url
}

fn redirect_target(response: &Response, from: &Url) -> Option<Url> {
    if !matches!(response.status, 301 | 302 | 307 | 308) {
        return None;
    }
    from.join(response.header("location")?).ok()
}

/// Reads the next page's address from a header such as `link: <URL>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let link = response.header("link")?.split(',').find(|link| link.contains("rel=\"next\""))?;
    let (_, rest) = link.split_once('<')?;
    let (address, _) = rest.split_once('>')?;
    Url::parse(address).ok()
}
