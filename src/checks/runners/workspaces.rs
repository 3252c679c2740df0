//! The output of a tool that runs a script in several packages at once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Returns `output` with each package's lines together, and without the label that pnpm, Turborepo or
/// Bun put before them.
pub(super) fn unlabelled(output: &str) -> Cow<'_, str> {
    static FIRST_LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?:(\S+ \S+)\$ |(\S+): cache (?:miss|bypass|hit)|(\S+ \S+): Exited with code )",
        )
    });
    if !["$ ", ": cache ", ": Exited with"].iter().any(|sign| output.contains(sign)) {
        return output.into();
    }
    let mut packages = BTreeMap::new();
    for found in FIRST_LINE.captures_iter(output) {
        let [label] = found.extract().1;
        packages.insert(label, String::new());
    }
    let mut others = String::new();
    for line in output.lines() {
        if let Some((label, rest)) = line.split_once(": ")
            && let Some(lines) = packages.get_mut(label)
        {
            lines.extend([rest, "\n"]);
        } else {
            others.extend([line, "\n"]);
        }
    }
    (packages.into_values().collect::<String>() + &others).into()
}
