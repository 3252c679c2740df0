//! Sending one request. The caller holds the deadline.

use std::error::Error;
use std::time::Instant;

use reqwest::{Certificate, Method, Url, redirect};
use secrecy::{ExposeSecret, SecretString};

use super::{Keep, Response};

const USER_AGENT: &str = concat!("dev-agent/", env!("CARGO_PKG_VERSION"));

/// Sends requests to one origin. It follows no redirect, and never retries.
#[derive(Clone, Debug)]
pub(crate) struct Client(reqwest::Client);

/// One request, and how much of its reply to keep.
pub(crate) struct Request<'a> {
    pub(crate) url: &'a Url,
    /// Sent as a bearer token.
    pub(crate) key: Option<&'a SecretString>,
    pub(crate) headers: &'a [(&'static str, &'a str)],
    pub(crate) method: Method,
    pub(crate) body: Option<&'a str>,
    pub(crate) keep: Keep,
}

/// Why no reply came. Each completes the sentence "HOST …", in words that are all our own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be verified, since no CA certificates could be loaded; check SSL_CERT_FILE")]
    NoRoots,
    #[error("has a certificate that is not trusted; for a private CA, set SSL_CERT_FILE")]
    Untrusted,
    #[error("could not be reached; check the address, the network and any HTTPS_PROXY")]
    Unreachable,
    #[error("closed the connection in the middle of its reply; try again")]
    BrokenOff,
}

impl Fault {
    /// Whether trying again may help.
    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::Unreachable | Self::BrokenOff)
    }

    fn of(error: reqwest::Error) -> Self {
        if !error.is_connect() {
            return Self::BrokenOff;
        }
        // The TLS library's error arrives wrapped in others, and only its text survives them.
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        if causes.any(|cause| cause.to_string().contains("certificate")) {
            Self::Untrusted
        } else {
            Self::Unreachable
        }
    }
}

impl Client {
    /// Makes a client for the origin of `url`. One for a `loopback` address uses no proxy.
    pub(crate) fn new(url: &Url, loopback: bool) -> Result<Self, Fault> {
        let mut builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            // An idle connection would outlive the runtime of the request that opened it.
            .pool_max_idle_per_host(0);
        if loopback {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's roots would be most of the request's cost.
            builder = builder.tls_certs_only([]);
        } else if cfg!(target_os = "macos") {
            builder = builder.tls_certs_merge(named_roots().ok_or(Fault::NoRoots)?);
        }
        builder.build().map(Self).map_err(|_| Fault::NoRoots)
    }

    /// Sends `request`, and reads as much of the reply as it asks to keep.
    pub(crate) async fn send(&self, request: &Request<'_>) -> Result<Response, Fault> {
        let mut logged = LoggedRequest { request, began: Instant::now(), result: None };
        let response = self.exchange(request).await;
        logged.result = Some(match &response {
            Ok(reply) => Ok(reply.status),
            Err(fault) => Err(*fault),
        });
        response
    }

    async fn exchange(&self, request: &Request<'_>) -> Result<Response, Fault> {
        let mut builder = self.0.request(request.method.clone(), request.url.clone());
        if let Some(body) = request.body {
            builder = builder.body(body.to_owned());
        }
        for (name, value) in request.headers {
            builder = builder.header(*name, *value);
        }
        if let Some(key) = request.key {
            builder = builder.bearer_auth(key.expose_secret());
        }
        let reply = builder.send().await.map_err(Fault::of)?;
        Response::read(reply, request.keep).await.map_err(Fault::of)
    }
}

/// Logs a request when it is dropped, so that one which its caller gives up on is logged too.
struct LoggedRequest<'a> {
    request: &'a Request<'a>,
    began: Instant,
    /// The reply's status, or why none came.
    result: Option<Result<u16, Fault>>,
}

impl Drop for LoggedRequest<'_> {
    fn drop(&mut self) {
        let Request { url, method, .. } = self.request;
        let how = match self.result {
            Some(Ok(status)) => format!("status {status}"),
            Some(Err(fault)) => format!("the host {fault}"),
            None => "cancelled or timed out".into(),
        };
        // The query is left out, since that of a signed address is a credential.
        let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let ms = self.began.elapsed().as_millis();
        tracing::debug!(ms, %method, address, "request ended ({how})");
    }
}

/// The roots in `SSL_CERT_FILE`. The verifier reads it by itself on Linux, but not on macOS.
fn named_roots() -> Option<Vec<Certificate>> {
    match std::env::var_os("SSL_CERT_FILE") {
        Some(path) => Certificate::from_pem_bundle(&std::fs::read(path).ok()?).ok(),
        None => Some(Vec::new()),
    }
}
