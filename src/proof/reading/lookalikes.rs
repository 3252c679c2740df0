//! The unchanged lines that resemble changed ones. A fix often belongs there too.

use std::collections::HashSet;

use crate::diff::{DiffLine, FileDiff};

/// From 0 to 1, by edit distance.
const LIKENESS: f64 = 0.6;
const CHANGED_LINES_COMPARED: usize = 20;
/// How many lines away from a changed one a lookalike may be.
const REACH: u32 = 400;
/// Shorter lines are all alike, and longer ones are data.
const LENGTHS: std::ops::RangeInclusive<usize> = 6..=160;

/// Those of the `new_text` of `file`, each with its number.
pub(crate) fn lookalikes<'a>(file: &FileDiff, new_text: &'a str) -> Vec<(u32, &'a str)> {
    let added: HashSet<u32> =
        file.lines().filter(|line| line.old.is_none()).filter_map(|line| line.new).collect();
    let is_comparable = |text: &str| LENGTHS.contains(&text.len());
    let mut changed: Vec<&DiffLine> = file.lines().collect();
    changed
        .retain(|line| line.old.is_some() != line.new.is_some() && is_comparable(line.text.trim()));
    // What was removed has the shape of the fault.
    changed.sort_by_key(|line| line.old.is_none());
    changed.truncate(CHANGED_LINES_COMPARED);

    let mut found = Vec::new();
    for (number, text) in (1..).zip(new_text.lines().map(str::trim)) {
        let resembles = |line: &&DiffLine| {
            let is_near = line.old.or(line.new).is_some_and(|at| at.abs_diff(number) <= REACH);
            is_near && strsim::normalized_levenshtein(line.text.trim(), text) >= LIKENESS
        };
        if is_comparable(text) && !added.contains(&number) && changed.iter().any(resembles) {
            found.push((number, text));
        }
    }
    found
}
