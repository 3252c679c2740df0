//! The output of a tool that runs a script in several packages at once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// `output` with each package's lines together, and without the label that pnpm, Turborepo or Bun put
/// before them.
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
        let labelled = line.split_once(": ");
        match labelled.and_then(|(label, rest)| Some((packages.get_mut(label)?, rest))) {
            Some((lines, rest)) => lines.extend([rest, "\n"]),
            None => others.extend([line, "\n"]),
        }
    }
    (packages.into_values().collect::<String>() + &others).into()
}
