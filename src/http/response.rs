//! A reply, read up to a limit.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

/// How much of a reply is kept, in bytes.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    /// All of it, or nothing if it is longer.
    Whole(usize),
    /// At least this much of its end, and at most twice that.
    Tail(usize),
}

/// A server's reply. It holds the server's text, which is never shown, so it has no `Debug`.
#[derive(Clone)]
pub(crate) struct Response {
    pub(crate) status: u16,
    headers: HeaderMap,
    /// Absent if it was over the limit.
    pub(crate) body: Option<Vec<u8>>,
}

impl Response {
    /// Reads as much of `reply` as is to be kept.
    pub(super) async fn read(mut reply: reqwest::Response, keep: Keep) -> reqwest::Result<Self> {
        let status = reply.status().as_u16();
        let headers = reply.headers().clone();
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            body.extend_from_slice(&chunk);
            match keep {
                Keep::Whole(limit) if body.len() > limit => {
                    return Ok(Self { status, headers, body: None });
                }
                Keep::Tail(limit) if body.len() > 2 * limit => {
                    body.drain(..body.len() - limit);
                }
                _ => {}
            }
        }
        Ok(Self { status, headers, body: Some(body) })
    }

    /// The value of the header `name`, if it is there and is text.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the server asks to be left alone.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        if let Some(wait) = self.header("retry-after-ms").and_then(parse_seconds) {
            return Some(wait / 1000);
        }
        let value = self.header("retry-after")?;
        parse_seconds(value).or_else(|| time_until(value))
    }
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// How long it is until `date`, as HTTP writes one. For a date in the past, that is no time.
fn time_until(date: &str) -> Option<Duration> {
    let date = DateTimeParser::new().parse_timestamp(date).ok()?;
    Some(date.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<Duration> {
        let parse = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        Response { status: 429, headers: headers.iter().map(parse).collect(), body: None }
            .retry_after()
    }

    #[test]
    fn a_wait_comes_as_milliseconds_seconds_or_a_date() {
        let both = [("retry-after", "3"), ("retry-after-ms", "250")];
        assert_eq!(wait(&both), Some(Duration::from_millis(250)));
        assert_eq!(wait(&both[..1]), Some(Duration::from_secs(3)));
        assert_eq!(wait(&[("retry-after", "Sat, 01 Jan 2000 00:00:00 GMT")]), Some(Duration::ZERO));
        let far = wait(&[("retry-after", "Sat, 01 Jan 2400 00:00:00 GMT")]);
        assert!(far.unwrap() > Duration::from_secs(3600));
        for nonsense in ["-1", "NaN", "1e400", "soon", ""] {
            assert_eq!(wait(&[("retry-after", nonsense)]), None, "{nonsense}");
        }
    }
}
