//! Lengths of time as a person types them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Parses a length of time such as `90s`, `15m`, `1h30m` or `30d`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    text.trim()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok())
        .ok_or_else(|| format!("`{text}` is not a length of time; write 90s, 15m, 2h or 30d"))
}

/// Parses a timeout into milliseconds. Unlike [`parse_duration`], it refuses zero.
pub(crate) fn parse_timeout(text: &str) -> Result<u64, String> {
    match parse_duration(text)?.as_millis() {
        0 => Err(format!("a timeout of `{text}` leaves no time; write one such as 15m")),
        ms => Ok(u64::try_from(ms).unwrap_or(u64::MAX)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_needs_a_unit_of_fixed_size() {
        for (text, seconds) in
            [("90s", 90), (" 15m ", 900), ("15 min", 900), ("1h30m", 5400), ("1.5h", 5400)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        assert_eq!(parse_duration("2w"), parse_duration("14d"));
        for text in ["", "15", "-5m", "5m ago", "1 month", "soon", "99999999999999999999s"] {
            assert!(parse_duration(text).unwrap_err().contains("write 90s"), "{text}");
        }
        assert_eq!(parse_timeout("250ms"), Ok(250));
        assert!(parse_timeout("0s").is_err());
    }
}
