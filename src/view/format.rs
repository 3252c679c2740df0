//! Numbers and lists as a person reads them.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::protocol::{Changes, Usage};
use crate::text::{count, safe_line};

/// A short duration, such as `1.25s`.
pub(crate) fn seconds(ms: u64) -> String {
    format!("{:.2}s", ms as f64 / 1000.0)
}

/// A duration as a clock shows it, such as `0:42` or `1:02:03`.
pub(crate) fn clock(ms: u64) -> String {
    let hours = ms / 3_600_000;
    let minutes = ms / 60_000 % 60;
    let seconds = ms / 1000 % 60;
    match hours {
        0 => format!("{minutes}:{seconds:02}"),
        _ => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

/// A time in the local zone, such as `02:10`, or `Tue 5 Jan 02:10` where that alone could be taken
/// for another day.
pub(crate) fn moment(time: Timestamp) -> String {
    let is_near = Timestamp::now().duration_until(time).as_hours().abs() < 20;
    time.to_zoned_datetime(TimeZone::system())
        .strftime(if is_near { "%R" } else { "%a %-d %b %R" })
        .to_string()
}

/// How long ago something was, such as `now`, `12 min`, `3 h` or `5 d`.
pub(crate) fn age(seconds: i64) -> String {
    match seconds / 60 {
        ..1 => "now".into(),
        minutes @ 1..120 => format!("{minutes} min"),
        minutes @ 120..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} d", minutes / 1440),
    }
}

/// A path with the home folder written as `~`.
pub(crate) fn from_home(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// A time limit, such as `8 h`, `15 min` or `90 s`.
pub(crate) fn limit(ms: u64) -> String {
    match ms % 60_000 {
        0 if ms > 3_600_000 && ms.is_multiple_of(3_600_000) => format!("{} h", ms / 3_600_000),
        0 => format!("{} min", ms / 60_000),
        _ => format!("{} s", ms as f64 / 1000.0),
    }
}

/// Tokens and their cost, such as `300 tokens in, 60 out, $0.0012`.
pub(crate) fn usage(usage: Usage) -> String {
    let tokens = format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    match usage.cost_usd {
        Some(usd) => format!("{tokens}, {}", cost(usd)),
        None => tokens,
    }
}

/// An amount in dollars, with more digits if it is under a cent.
pub(crate) fn cost(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// The size of a change, such as `2 files +14 −3`.
pub(crate) fn changes(changes: &Changes) -> String {
    format!("{} +{} −{}", count(changes.total_files, "file"), changes.added, changes.removed)
}

/// The first few of `total` names, and how many more there are.
pub(crate) fn some_of(names: impl IntoIterator<Item: AsRef<str>>, total: usize) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<String> =
        names.into_iter().take(SHOWN).map(|name| safe_line(name.as_ref())).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The size of a change and its first files, such as `2 files +14 −3: a.js, b.js`.
pub(crate) fn changes_in(all: &Changes) -> String {
    format!("{}: {}", changes(all), paths(all))
}

/// The first few paths of a change, and how many more there are.
pub(crate) fn paths(changes: &Changes) -> String {
    some_of(changes.paths(), changes.total_files)
}

/// The first few of `names`, and how many more there are.
pub(crate) fn list(names: &[String]) -> String {
    some_of(names, names.len())
}

/// A file's size, such as `812 bytes` or `1.4 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => count(bytes as usize, "byte"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
    }
}

/// Shortens a command that is named only as a reminder. What a person approves is shown whole.
pub(crate) fn short_command(command: &str) -> String {
    const LONGEST: usize = 60;
    if command.len() <= LONGEST {
        return command.to_owned();
    }
    let mut words = Vec::new();
    for word in command.split_whitespace() {
        match word.rsplit_once('/') {
            Some((_, name)) if word.starts_with('/') && !name.is_empty() => {
                words.push(format!("…/{name}"));
            }
            _ => words.push(word.to_owned()),
        }
    }
    crate::text::truncate(&words.join(" "), LONGEST)
}
