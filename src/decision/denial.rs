//! Why a provider turned a request down. The status alone misleads: a 403 can be an unpaid bill,
//! a 402 can pass in a second, and a 429 can last until tomorrow.

use std::time::Duration;

use serde_json::Value;

use super::failure;
use crate::config::Endpoint;
use crate::protocol::{EvaluationFailure, FailureCode};

/// The reason why a provider turned a request down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Denial {
    Key,
    Access,
    Firewall,
    Billing,
    TooLarge,
    UnknownModel,
    BadRequest,
    Redirect,
    RateLimit,
    Outage,
}

/// Where providers put an error's kind. The rest of a body can echo the request, and is not read.
const LABELS: [&str; 11] = [
    "/error",
    "/detail",
    "/detail/error_type",
    "/detail/message",
    "/error/type",
    "/error/code",
    "/error/message",
    "/error/metadata/limit_source",
    "/error_type",
    "/message",
    "/code",
];

impl Denial {
    /// Classifies a response. It returns `None` for one that claims to hold answers.
    pub(super) fn of(status: u16, body: Option<&[u8]>) -> Option<Self> {
        let body = body.unwrap_or_default();
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let status = match u64::from(status) {
            // Some providers report an error with a status of 200.
            200..300 if !json["error"].is_null() || json["success"] == false => {
                json["error"]["code"].as_u64().unwrap_or(400)
            }
            200..300 => return None,
            status => status,
        };

        let labels = LABELS.iter().filter_map(|path| json.pointer(path)?.as_str());
        let labels = labels.collect::<Vec<_>>().join("\n").to_ascii_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| labels.contains(word));
        let cloudflare_code = json["errors"][0]["code"].as_u64().unwrap_or_default();

        Some(match (status, cloudflare_code) {
            (300..=399, _) => Self::Redirect,
            (401, _) => Self::Key,
            (402, _) if mentions(&["openrouter_in_flight_budget"]) => Self::RateLimit,
            (402, _) | (_, 3036 | 4006) => Self::Billing,
            (403 | 429, _)
                if mentions(&["customer_verification_required", "insufficient_quota"]) =>
            {
                Self::Billing
            }
            (403, _) if mentions(&["authentication_error"]) => Self::Key,
            (403, _) if body.trim_ascii_start().starts_with(b"<") => Self::Firewall,
            (403, _) => Self::Access,
            (413, _) | (_, 3006 | 5021) => Self::TooLarge,
            (404 | 501, _) | (_, 5007 | 7000) => Self::UnknownModel,
            _ if mentions(&["input is never truncated"]) => Self::TooLarge,
            (429, _) => Self::RateLimit,
            (408 | 500..600, _) => Self::Outage,
            _ if mentions(&["max_tokens_exceeded", "state_truncated"]) => Self::TooLarge,
            _ if mentions(&["unknown model", "model_not_found"]) => Self::UnknownModel,
            _ => Self::BadRequest,
        })
    }

    /// Whether the same request may succeed a moment later.
    pub(super) fn is_transient(self) -> bool {
        matches!(self, Self::RateLimit | Self::Outage)
    }

    /// Tells the person what happened and what to do. `wait` is how long the provider asked us to wait.
    pub(super) fn explain(
        self,
        endpoint: &Endpoint,
        status: u16,
        wait: Option<Duration>,
    ) -> EvaluationFailure {
        let Endpoint { provider, model, key, .. } = endpoint;
        let (code, what, remedy) = match self {
            Self::Key => {
                let what = if key.is_some() { "rejected the key" } else { "wants a key" };
                (FailureCode::Authentication, what, advice_on_the_key(endpoint))
            }
            Self::Access => (
                FailureCode::Authorization,
                "denied access",
                format!("Check that the account and its guardrails allow {model}."),
            ),
            Self::Firewall => (
                FailureCode::Authorization,
                "blocked the request at its firewall",
                "A shell command or a URL in the task can cause that; reword it.".into(),
            ),
            Self::Billing => (
                FailureCode::Billing,
                "has no credit or quota left for this account",
                "Check its billing page, or go on with --provider rules.".into(),
            ),
            Self::TooLarge => (
                FailureCode::RequestFailed,
                "found the request too large",
                "Shorten the task, or choose a model with more room.".into(),
            ),
            Self::UnknownModel => (
                FailureCode::ModelUnavailable,
                "does not serve that decision model",
                format!("Check the name {model}, or choose another with --model."),
            ),
            Self::BadRequest => (
                FailureCode::RequestFailed,
                "did not accept the request",
                format!("Check that {model} is a decision model."),
            ),
            Self::Redirect => (
                FailureCode::RequestFailed,
                "answered with a redirect",
                "Redirects are not followed, to protect your key; set ROUTER_BASE_URL to the \
                 final address."
                    .into(),
            ),
            Self::RateLimit => {
                (FailureCode::RateLimit, "is limiting requests", advice_to_retry(wait))
            }
            Self::Outage => {
                (FailureCode::ServiceUnavailable, "is unavailable", advice_to_retry(wait))
            }
        };
        failure::transport(code, format!("{} {what} (HTTP {status}). {remedy}", provider.name()))
    }
}

fn advice_on_the_key(Endpoint { provider, key, .. }: &Endpoint) -> String {
    match (key, provider.key_variables().first()) {
        (Some(key), _) => format!("Check {}.", key.source),
        (None, Some(name)) => format!("Set {name}."),
        (None, None) => "This provider sends none; turn the server's key check off.".into(),
    }
}

fn advice_to_retry(wait: Option<Duration>) -> String {
    match wait {
        Some(wait) if !wait.is_zero() => format!("Try again in {} s.", wait.as_secs_f64().ceil()),
        _ => "Try again shortly.".to_owned(),
    }
}
