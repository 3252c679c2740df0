//! The reading of a whole change, and finding the edit of the tests that a concern is about.

use std::time::Duration;

use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

use super::lineage::{Lineage, TestFile};
use super::names::{is_in, own_name};
use super::sides::{Sides, SplitFile};
use super::weakened::{LINES_SHOWN, side_by_side};
use crate::checks::runners::TestId;
use crate::checks::syntax::{Outline, may_hold_tests};
use crate::protocol::{Combination, Concern};
use crate::text::file::normalize;
use crate::text::first_line;

/// All that the text of a change shows.
pub(crate) struct Reading {
    pub(crate) sides: Sides,
    pub(crate) lineage: Lineage,
    edits: Vec<TestEdit>,
    /// The first file that the test side gained.
    added_file: Option<String>,
}

/// How the test side of an existing file changed.
struct TestEdit {
    path: String,
    /// Where its most telling hunk starts in the new file.
    line: u32,
    /// The first lines that this hunk removed, and the first that it added.
    before: Vec<String>,
    after: Vec<String>,
    /// Every line that came or went in the file.
    changed_text: String,
}

impl Reading {
    /// Reads the tests in the changed files.
    pub(crate) fn of(sides: Sides) -> Self {
        let lineage = Lineage::of(sides.files.iter().map(test_file).collect());
        let mut edits = Vec::new();
        let mut added_file = None;
        for split in sides.files.iter().filter(|split| split.changes_tests()) {
            let path = &split.file.path;
            match (split.text(Combination::NewCodeOldTests), &split.file.new) {
                (Some(old), Some(new)) => edits.push(TestEdit::of(path, old, new)),
                (None, _) if added_file.is_none() => added_file = Some(path.clone()),
                _ => {}
            }
        }
        Self { sides, lineage, edits, added_file }
    }

    /// Whether the change wrote the test `id`, or edited a line of the tests that names it.
    pub(crate) fn touches(&self, id: &TestId) -> bool {
        self.lineage.has_written(id)
            || self.edits.iter().any(|edit| edit.changed_text.contains(own_name(id)))
    }

    /// Adds where the change lies that `concern` is about, and the lines before and after.
    pub(crate) fn explain(&self, concern: Concern, id: Option<&TestId>) -> Concern {
        if let Some(test) = id.and_then(|id| self.lineage.find(id))
            && let Some(heir) = test.rewritten()
        {
            return side_by_side(heir.locate(concern), &test.was.test, &heir.test);
        }
        if let Some(edit) = self.likeliest_edit(id) {
            let concern = concern.at(&edit.path, Some(edit.line));
            return Concern { before: edit.before.clone(), after: edit.after.clone(), ..concern };
        }
        match &self.added_file {
            Some(path) => concern.at(path, None),
            None => concern,
        }
    }

    /// An edit in the test's own file counts most, then one that removed lines, then the first.
    fn likeliest_edit(&self, id: Option<&TestId>) -> Option<&TestEdit> {
        self.edits.iter().rev().max_by_key(|edit| {
            let is_its_file = id.is_some_and(|id| is_in(&edit.path, id));
            (is_its_file, !edit.before.is_empty())
        })
    }
}

fn test_file(split: &SplitFile) -> TestFile {
    let path = &split.file.path;
    let outline = |text: &Option<String>| match text {
        Some(text) if may_hold_tests(path) => Outline::of(path, &normalize(text)),
        _ => Outline::default(),
    };
    TestFile { path: path.clone(), old: outline(&split.file.old), new: outline(&split.file.new) }
}

impl TestEdit {
    fn of(path: &str, old: &str, new: &str) -> Self {
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
        let hunks = diff.grouped_ops(0);
        let removing = hunks.iter().find(|ops| ops.iter().any(removes_lines));
        let ops = removing.or(hunks.first()).cloned().unwrap_or_default();
        let lines = |tag| {
            let changes = ops.iter().flat_map(|op| diff.iter_changes(op));
            let tagged = changes.filter(|change| change.tag() == tag);
            let lines = tagged.map(|change| first_line(change.value(), 120));
            lines.filter(|line| !line.is_empty()).take(LINES_SHOWN).collect()
        };
        let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
        Self {
            path: path.to_owned(),
            line: ops.first().map_or(0, |op| op.new_range().start) as u32 + 1,
            before: lines(ChangeTag::Delete),
            after: lines(ChangeTag::Insert),
            changed_text: changes.map(|change| change.value()).collect(),
        }
    }
}

fn removes_lines(op: &DiffOp) -> bool {
    op.tag() != DiffTag::Equal && !op.old_range().is_empty()
}
