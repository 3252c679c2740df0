//! When a usage limit resets, where a CLI says so only in words.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use regex::Regex;

/// Such as `try again at Dec 27th, 2026 12:27 AM` or `resets 9am (Asia/Tokyo)`.
static RESET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi) (?:try\ again\ at | resets(?:\ at)?) \s+
          (?: (?<month>[a-z]{3})[a-z]* \s (?<day>\d{1,2}) (?:st|nd|rd|th)? ,? \s
              (?: (?<year>\d{4}) ,? \s)? (?:at\s)? )?
          (?<hour>\d{1,2}) (?: : (?<minute>\d\d))? \s? (?<half>[ap])m
          (?: \s \( (?<zone>[\w/+-]+) \) )?",
    )
    .expect("the pattern is a tested constant")
});

/// The CLIs cut the seconds off.
const MARGIN: Duration = Duration::from_mins(1);

/// `zone` is ours, which a child shares.
pub(super) fn in_words(words: &str, now: Timestamp, zone: TimeZone) -> Option<Timestamp> {
    let found = RESET.captures(words)?;
    let number = |name: &str| found.name(name).and_then(|it| it.as_str().parse::<i8>().ok());
    let zone = found.name("zone").map_or(Some(zone), |it| TimeZone::get(it.as_str()).ok())?;
    let afternoon = if found["half"].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time =
        Time::new(number("hour")? % 12 + afternoon, number("minute").unwrap_or(0), 0, 0).ok()?;
    let today = now.to_zoned_datetime(zone.clone());
    let on = |date: civil::Date| {
        today.with().date(date).time(time).build().ok()?.timestamp().checked_add(MARGIN).ok()
    };
    let dates = match found.name("month") {
        None => vec![today.date(), today.date().tomorrow().ok()?],
        Some(month) => {
            let named = found.name("year").and_then(|it| it.as_str().parse().ok());
            let date = |year: i16| {
                let text = format!("{} {} {year}", month.as_str(), &found["day"]);
                civil::Date::strptime("%b %d %Y", text).ok()
            };
            let years = named.map_or(vec![today.year(), today.year() + 1], |year| vec![year]);
            years.into_iter().filter_map(date).collect()
        }
    };
    dates.into_iter().filter_map(on).find(|reset| *reset > now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_gives_the_next_such_moment_and_a_minute_more() {
        let now = "2026-12-26T20:00:30Z".parse().unwrap();
        let read = |words| in_words(words, now, TimeZone::UTC).map(|it| it.to_string());
        for (words, expected) in [
            ("or try again at 8:53 PM.", "2026-12-26T20:54:00Z"),
            ("Try again at 8:00 PM.", "2026-12-26T20:01:00Z"),
            ("try again at 12:05 AM.", "2026-12-27T00:06:00Z"),
            ("try again at Dec 27th, 2026 12:27 PM.", "2026-12-27T12:28:00Z"),
            ("You've hit your limit · resets 9am (UTC)", "2026-12-27T09:01:00Z"),
            ("resets Jan 2, 3pm (UTC)", "2027-01-02T15:01:00Z"),
        ] {
            assert_eq!(read(words).as_deref(), Some(expected), "{words}");
        }
        for words in ["Try again later.", "resets 9:99am", "resets 9am (Nowhere/Land)"] {
            assert_eq!(read(words), None, "{words}");
        }
    }
}
