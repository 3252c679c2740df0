//! Recognising a forge's rate limit, and how long it lasts.

use std::time::Duration;

use jiff::Timestamp;

use crate::http::Response;

const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// How long to wait before the next request, if `response` reports a rate limit.
pub(super) fn wait(response: &Response) -> Option<Duration> {
    if !is_a_limit(response) {
        return None;
    }
    let wait = response.retry_after().or_else(|| time_to_reset(response)).unwrap_or(DEFAULT_WAIT);
    Some(wait.max(SHORTEST_WAIT))
}

/// Whether the request was refused because of a rate limit.
pub(super) fn is_a_limit(response: &Response) -> bool {
    match response.status {
        429 => true,
        403 => is_spent(response) || response.retry_after().is_some() || mentions_a_limit(response),
        _ => false,
    }
}

/// Whether the quota of requests is used up.
pub(super) fn is_spent(response: &Response) -> bool {
    response.header("x-ratelimit-remaining") == Some("0")
}

/// When the quota of requests is renewed.
pub(super) fn reset_time(response: &Response) -> Option<Timestamp> {
    let second = response.header("x-ratelimit-reset")?.parse().ok()?;
    Timestamp::from_second(second).ok()
}

fn time_to_reset(response: &Response) -> Option<Duration> {
    if !is_spent(response) {
        return None;
    }
    let time_left = Timestamp::now().duration_until(reset_time(response)?);
    Some(Duration::try_from(time_left).unwrap_or_default())
}

/// Looks in the body, since GitHub's secondary limit need have no header.
fn mentions_a_limit(response: &Response) -> bool {
    let body = response.body.as_deref().unwrap_or_default();
    String::from_utf8_lossy(body).contains("rate limit")
}
