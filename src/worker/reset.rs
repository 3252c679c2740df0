//! When a usage limit resets, where a CLI says so only in words.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use regex::{Captures, Regex};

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

/// Added to a reset time, since the CLIs cut the seconds off.
const MARGIN: Duration = Duration::from_mins(1);

/// The next moment after `now` that a CLI's `message` names as a reset. A time with no zone is read
/// in `local_zone`, which a child shares with us.
pub(super) fn parse_time(message: &str, now: Timestamp, local_zone: TimeZone) -> Option<Timestamp> {
    let found = RESET.captures(message)?;
    let zone = match found.name("zone") {
        Some(name) => TimeZone::get(name.as_str()).ok()?,
        None => local_zone,
    };
    let time = time_of_day(&found)?;
    let today = now.to_zoned_datetime(zone);

    possible_dates(&found, today.date())?
        .into_iter()
        .filter_map(|date| today.with().date(date).time(time).build().ok())
        .filter_map(|moment| moment.timestamp().checked_add(MARGIN).ok())
        .find(|reset| *reset > now)
}

fn time_of_day(found: &Captures<'_>) -> Option<Time> {
    let hour: i8 = number(found, "hour")?;
    let minute = number(found, "minute").unwrap_or(0);
    let afternoon = if found["half"].eq_ignore_ascii_case("p") { 12 } else { 0 };
    Time::new(hour % 12 + afternoon, minute, 0, 0).ok()
}

/// The dates that the message could mean, the earliest first.
fn possible_dates(found: &Captures<'_>, today: Date) -> Option<Vec<Date>> {
    let Some(month) = found.name("month") else {
        return Some(vec![today, today.tomorrow().ok()?]);
    };
    let years = match number(found, "year") {
        Some(year) => vec![year],
        None => vec![today.year(), today.year() + 1],
    };
    let date_in = |year: i16| {
        let text = format!("{} {} {year}", month.as_str(), &found["day"]);
        Date::strptime("%b %d %Y", text).ok()
    };
    Some(years.into_iter().filter_map(date_in).collect())
}

fn number<T: FromStr>(found: &Captures<'_>, group: &str) -> Option<T> {
    found.name(group)?.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_gives_the_next_such_moment_and_a_minute_more() {
        let now = "2026-12-26T20:00:30Z".parse().unwrap();
        let read = |words| parse_time(words, now, TimeZone::UTC).map(|time| time.to_string());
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
