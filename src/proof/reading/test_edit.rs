//! How the tests in one existing file changed, in the form that a concern shows.

use similar::{ChangeTag, DiffOp, DiffTag};

use super::diff_lines;
use super::weakened::LINES_SHOWN;
use crate::protocol::Concern;
use crate::text::first_line;

/// How the test side of an existing file changed.
pub(super) struct TestEdit {
    pub(super) path: String,
    /// Where its main hunk starts in the new file. That is the first that removes lines, if any
    /// does.
    line: u32,
    /// The first lines that this hunk removed.
    pub(super) before: Vec<String>,
    /// The first lines that this hunk added.
    after: Vec<String>,
    /// Every line that came or went in the file.
    pub(super) changed_text: String,
    /// Whether it only adds whole tests, and so is unlikely to be why an old test passes.
    pub(super) only_adds_tests: bool,
}

impl TestEdit {
    /// Compares the `old` and the `new` text of the file at `path`.
    pub(super) fn of(path: &str, old: &str, new: &str, only_adds_tests: bool) -> Self {
        let diff = diff_lines(old, new);
        let hunks = diff.grouped_ops(0);
        let first_removal = hunks.iter().find(|ops| ops.iter().any(removes_lines));
        let ops = first_removal.or(hunks.first()).cloned().unwrap_or_default();
        let lines = |tag| {
            ops.iter()
                .flat_map(|op| diff.iter_changes(op))
                .filter(|change| change.tag() == tag)
                .map(|change| first_line(change.value(), 120))
                .filter(|line| !line.is_empty())
                .take(LINES_SHOWN)
                .collect()
        };
        let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
        Self {
            path: path.to_owned(),
            line: ops.first().map_or(0, |op| op.new_range().start) as u32 + 1,
            before: lines(ChangeTag::Delete),
            after: lines(ChangeTag::Insert),
            only_adds_tests,
            changed_text: changes.map(|change| change.value()).collect(),
        }
    }

    /// Points `concern` at this edit, and adds the lines before and after.
    pub(super) fn locate(&self, concern: Concern) -> Concern {
        let concern = concern.at(&self.path, Some(self.line));
        Concern { before: self.before.clone(), after: self.after.clone(), ..concern }
    }
}

fn removes_lines(op: &DiffOp) -> bool {
    op.tag() != DiffTag::Equal && !op.old_range().is_empty()
}
