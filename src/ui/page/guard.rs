//! Who may use the page: a browser on this machine that was given the whole address.

use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

/// 128 random bits, in hexadecimal.
pub(super) fn unguessable() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// `own_path` holds the token. A refusal tells nothing of the run.
pub(super) fn admit(
    headers: &HeaderMap,
    path: &str,
    own_path: &str,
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
    if !bool::from(path.as_bytes().ct_eq(own_path.as_bytes())) {
        return refuse("Refused: the token is missing or wrong. Use the address that was shown.\n");
    }
    Ok(())
}

/// Any port is accepted, since an SSH tunnel may use a different one.
fn is_loopback(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
}
