//! The lines that a change adds to or removes from a file's tests, and whether they are all new tests.

use std::collections::HashSet;

use similar::ChangeTag;

use super::diff_lines;
use super::lineage::Lineage;
use super::sides::SplitFile;
use crate::protocol::Combination::NewCodeOldTests;

/// A line of tests that came or went.
pub(super) struct ChangedLine {
    /// Its number in the new file. Absent for a line that was removed.
    pub(super) number: Option<usize>,
    pub(super) text: String,
}

/// Whether all that changed in the tests of the file `split` is that whole tests were added.
pub(super) fn only_adds_tests(split: &SplitFile, lineage: &Lineage) -> bool {
    let new_tests = lineage.added.iter().filter(|new| new.path == split.file.path);
    let numbers: HashSet<_> =
        new_tests.flat_map(|new| &new.test.lines).map(|line| line.line as usize).collect();
    changed_lines(split).iter().all(|line| {
        line.number
            .is_some_and(|number| numbers.contains(&number) || is_comment_or_brackets(&line.text))
    })
}

/// Lists the lines in which the old and the new tests of the file `split` differ.
pub(super) fn changed_lines(split: &SplitFile) -> Vec<ChangedLine> {
    let old = split.text(NewCodeOldTests).unwrap_or_default();
    let new = split.file.new.as_deref().unwrap_or_default();
    let diff = diff_lines(old, new);
    let mut lines = Vec::new();
    for change in diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal) {
        let number = change.new_index().map(|index| index + 1);
        lines.push(ChangedLine { number, text: change.value().to_owned() });
    }
    lines
}

fn is_comment_or_brackets(line: &str) -> bool {
    let is_a_comment = ["//", "# "].iter().any(|start| line.trim_start().starts_with(start));
    (is_a_comment && !line.contains("go:build")) || !line.contains(char::is_alphanumeric)
}
