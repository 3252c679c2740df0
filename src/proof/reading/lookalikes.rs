//! The unchanged lines that resemble changed ones. A fix often belongs there too.

use std::collections::HashSet;

use crate::diff::{DiffLine, FileDiff};

/// How similar a line must be to a changed one, from 0 to 1 by edit distance.
const LIKENESS: f64 = 0.6;
const CHANGED_LINES_COMPARED: usize = 20;
/// How many lines away from a changed one a lookalike may be.
const REACH: u32 = 400;
/// Shorter lines are all alike, and longer ones are data.
const LENGTHS: std::ops::RangeInclusive<usize> = 6..=160;

/// Finds the unchanged lines in the `new_text` of `file` that resemble changed ones, with their
/// numbers.
pub(crate) fn lookalikes<'a>(file: &FileDiff, new_text: &'a str) -> Vec<(u32, &'a str)> {
    let added: HashSet<u32> =
        file.lines().filter(|line| line.old.is_none()).filter_map(|line| line.new).collect();
    let mut changed: Vec<&DiffLine> = file.lines().collect();
    changed
        .retain(|line| line.old.is_some() != line.new.is_some() && is_comparable(line.text.trim()));
    // Removed lines go first, since they have the shape of the fault.
    changed.sort_by_key(|line| line.old.is_none());
    changed.truncate(CHANGED_LINES_COMPARED);

    let mut similar_lines = Vec::new();
    for (number, text) in (1..).zip(new_text.lines().map(str::trim)) {
        if is_comparable(text)
            && !added.contains(&number)
            && changed.iter().any(|line| resembles(line, number, text))
        {
            similar_lines.push((number, text));
        }
    }
    similar_lines
}

fn is_comparable(text: &str) -> bool {
    LENGTHS.contains(&text.len())
}

/// Whether the line `text`, which has this `number`, is near the `changed` line and similar to it.
fn resembles(changed: &DiffLine, number: u32, text: &str) -> bool {
    let is_near = changed.old.or(changed.new).is_some_and(|line| line.abs_diff(number) <= REACH);
    is_near && strsim::normalized_levenshtein(changed.text.trim(), text) >= LIKENESS
}
