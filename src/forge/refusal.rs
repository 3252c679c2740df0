//! A forge's refusal of a request, explained for a person.

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;

use super::rate_limit;
use crate::config::ForgeAccess;
use crate::http::Response;
use crate::text::{Masker, first_line, plain_line};

const MAX_QUOTE_LENGTH: usize = 300;

/// A reply that is neither a success nor an outage.
#[derive(Debug, thiserror::Error)]
#[error("{cause} (HTTP {status})")]
pub(super) struct Refusal {
    cause: String,
    status: u16,
    is_a_limit: bool,
}

impl Refusal {
    /// Explains the `response` to a request that was made with `method`.
    pub(super) fn new(
        response: &Response,
        method: &Method,
        access: &ForgeAccess,
        masker: &Masker,
    ) -> Self {
        // Only the forge knows why it refuses a change, so its words are quoted for those.
        let quote = if method == Method::GET { String::new() } else { quote(response, masker) };
        Self {
            cause: explain(response, method, access, &quote),
            status: response.status,
            is_a_limit: rate_limit::is_a_limit(response),
        }
    }

    fn is_forbidden_or_missing(&self) -> bool {
        matches!(self.status, 403 | 404) && !self.is_a_limit
    }
}

/// Turns a refusal into `None` where the token may not read the thing, or this forge lacks it.
pub(super) fn if_readable<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.downcast_ref().is_some_and(Refusal::is_forbidden_or_missing) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The HTTP status behind `error`, if that is a refusal.
pub(super) fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.status)
}

fn explain(response: &Response, method: &Method, access: &ForgeAccess, quote: &str) -> String {
    let name = access.kind.name();
    if let Some(wait) = rate_limit::wait(response) {
        if rate_limit::is_spent(response) {
            return explain_a_spent_limit(response, access);
        }
        return format!("{name} is limiting requests; try again in {} s", wait.as_secs());
    }

    let token = access.token.as_ref().map(|token| token.source);
    match (response.status, token) {
        (401, Some(token)) => format!("{name} rejected {token}; renew it, or unset it"),
        (403 | 404, Some(token)) => {
            let verb = if method == Method::GET { "read it" } else { "do that" };
            format!(
                "it does not exist, or {token} may not {verb}; check what the token is allowed{quote}"
            )
        }
        (401 | 403 | 404, None) => {
            format!("it does not exist or is private; for a private one, set {}", access.variable)
        }
        (410, _) => "it was deleted, or the repository has that feature turned off".into(),
        (300..=399, _) => "it has moved more than once; give its newest address".into(),
        _ => format!("{name} refused the request{quote}"),
    }
}

fn explain_a_spent_limit(response: &Response, access: &ForgeAccess) -> String {
    let mut message = format!("{}'s rate limit is spent", access.kind.name());
    if let Some(reset) = rate_limit::reset_time(response) {
        message += &reset.strftime(" until %H:%M UTC").to_string();
    }
    message += "; wait";
    if access.token.is_none() {
        message += &format!(", or set {}", access.variable);
    }
    message
}

/// The forge's own words, as a sentence to append to ours. It is empty if the forge gave none.
fn quote(response: &Response, masker: &Masker) -> String {
    let body = response.body.as_deref().unwrap_or_default();
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut messages: Vec<&str> = reply["message"].as_str().into_iter().collect();
    if let Some(errors) = reply["errors"].as_array() {
        messages.extend(errors.iter().filter_map(|error| error["message"].as_str()));
    }

    let text = first_line(&plain_line(&masker.mask(&messages.join(": "))), MAX_QUOTE_LENGTH);
    if text.is_empty() { text } else { format!(". It says: \"{text}\"") }
}
