//! Who may use the page: a browser on this machine that was given the whole address.

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use subtle::ConstantTimeEq;

use crate::ui::ui_channel::ANSWER_BYTES;

/// A new secret token: 128 random bits, in hexadecimal.
pub(super) fn random_token() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// Serves `handlers` at the `paths` that exist at the moment, each a slash and a token.
pub(super) fn router(
    handlers: MethodRouter,
    paths: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
) -> Router {
    Router::new()
        .route("/{token}", handlers)
        .layer(DefaultBodyLimit::max(ANSWER_BYTES))
        .layer(middleware::from_fn(move |request, next| guarded(paths(), request, next)))
}

/// Refuses a request before its body is read, or passes it on. Either reply gets our headers.
async fn guarded(paths: Vec<String>, request: Request, next: Next) -> Response {
    let mut response = match admit(request.headers(), request.uri().path(), &paths) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // With `no-referrer`, our own forms would send `Origin: null`.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Checks a request's host, origin and token. A refusal tells nothing of any run.
fn admit(
    headers: &HeaderMap,
    path: &str,
    own_paths: &[String],
) -> Result<(), (StatusCode, &'static str)> {
    let refuse = |why| Err((StatusCode::FORBIDDEN, why));
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    // A web site could point a name of its own at this address (DNS rebinding).
    let Some(host) = host.filter(|host| is_loopback(host)) else {
        return refuse("Refused: the Host must be 127.0.0.1 or localhost.\n");
    };
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return refuse("Refused: this request comes from another Origin.\n");
    }
    if !own_paths.iter().any(|own| path.as_bytes().ct_eq(own.as_bytes()).into()) {
        return refuse("Refused: the token is missing or wrong. Use the address that was shown.\n");
    }
    Ok(())
}

/// Whether a `Host` names this machine. Any port is accepted, since an SSH tunnel may use another.
fn is_loopback(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
}
