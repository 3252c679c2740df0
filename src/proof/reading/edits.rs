//! The reading of a whole change, and finding the edit of the tests that a concern is about.

use std::path::Path;
use std::time::Duration;

use globset::GlobSet;
use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

use super::lineage::{Lineage, TestFile};
use super::names::is_in;
use super::sides::{Sides, SplitFile};
use super::test_side::is_loaded_unasked;
use super::weakened::{LINES_SHOWN, side_by_side};
use crate::checks::folder::file_name;
use crate::checks::runners::TestId;
use crate::checks::syntax::{Outline, may_hold_tests};
use crate::protocol::{Combination, Concern, ConcernKind};
use crate::text::file::normalize;
use crate::text::first_line;

/// All that the text of a change shows.
pub(crate) struct Reading {
    pub(crate) sides: Sides,
    pub(crate) lineage: Lineage,
    edits: Vec<TestEdit>,
    /// The first file that the test side gained.
    added_file: Option<String>,
    /// The files whose expectations a person says change on purpose.
    intended: GlobSet,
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
    /// If so, it cannot be why an old test passes.
    only_adds_tests: bool,
}

impl Reading {
    /// Reads the tests in the changed files.
    pub(crate) fn of(sides: Sides, intended: GlobSet) -> Self {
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
        let mut reading = Self { sides, lineage, edits: Vec::new(), added_file, intended };
        for edit in &mut edits {
            edit.only_adds_tests = reading.only_adds_tests_to(&edit.path);
        }
        reading.edits = edits;
        reading
    }

    /// Whether the change wrote the test `id`, or edited a line of the tests that names it.
    pub(crate) fn touches(&self, id: &TestId) -> bool {
        self.lineage.has_written(id)
            || self.edits.iter().any(|edit| edit.changed_text.contains(id.own_name()))
    }

    /// The changed files of tests that may hold the test `id`.
    pub(crate) fn files_of(&self, id: &TestId) -> Vec<&str> {
        let tests = self.sides.files.iter().filter(|split| split.changes_tests());
        let names_it = |split: &&SplitFile| {
            split.file.new.as_ref().is_some_and(|text| text.contains(id.own_name()))
        };
        let own = tests.filter(|split| names_it(split) || is_in(&split.file.path, id));
        own.map(|split| split.file.path.as_str()).collect()
    }

    /// Whether `concern` is only that an expectation changed, in a file where that is intended. To have
    /// fewer tests or assertions is more than that.
    pub(crate) fn is_intended(&self, concern: &Concern) -> bool {
        let Some(path) = concern.path.as_ref().filter(|path| self.intended.is_match(path)) else {
            return false;
        };
        let was_replaced = || {
            let balance = self.lineage.files.iter().find(|file| file.path == *path);
            self.holds_tests(path) && balance.is_some_and(|file| !file.has_shrunk)
        };
        concern.kind == ConcernKind::OldTestFails
            || (concern.kind == ConcernKind::TestLost && was_replaced())
    }

    /// The changed files that the old tests may have in their new versions and still show what is not
    /// intended: those that are, and the new ones that no runner loads by itself. Nothing unless one is.
    pub(crate) fn intended_files(&self) -> Vec<&Path> {
        let mut files: Vec<_> = self
            .sides
            .files
            .iter()
            .filter(|split| split.changes_tests())
            .map(|split| &split.file)
            .collect();
        if !files.iter().any(|file| self.intended.is_match(&file.path)) {
            return Vec::new();
        }
        files.retain(|file| {
            let is_inert = file.old.is_none()
                && !is_loaded_unasked(file_name(&file.path))
                && !self.holds_tests(&file.path);
            is_inert || self.intended.is_match(&file.path)
        });
        files.into_iter().map(|file| file.name.as_path()).collect()
    }

    /// Whether the old test `id` has lost or changed a line, in a file where that is not intended.
    pub(crate) fn is_rewritten_unasked(&self, id: &TestId) -> bool {
        let heir = self.lineage.find(id).and_then(|test| test.rewritten());
        heir.is_some_and(|heir| !self.intended.is_match(&heir.path))
    }

    /// As [`Self::explain`], for tests that did not load. `is_blamed` holds for a file that the runner named.
    pub(crate) fn explain_by_file(
        &self,
        concern: Concern,
        is_blamed: impl Fn(&str) -> bool,
    ) -> Concern {
        let edits = self.edits.iter().rev().filter(|edit| is_blamed(&edit.path));
        match edits.max_by_key(|edit| !self.intended.is_match(&edit.path)) {
            Some(edit) => edit.locate(concern),
            None => self.explain(concern, None),
        }
    }

    /// Adds where the change lies that `concern` is about, and the lines before and after.
    pub(crate) fn explain(&self, concern: Concern, id: Option<&TestId>) -> Concern {
        if let Some(test) = id.and_then(|id| self.lineage.find(id))
            && let Some(heir) = test.rewritten()
        {
            return side_by_side(heir.locate(concern), &test.was.test, &heir.test);
        }
        if let Some(edit) = self.likeliest_edit(id) {
            return edit.locate(concern);
        }
        match &self.added_file {
            Some(path) => concern.at(path, None),
            None => concern,
        }
    }

    /// An edit in the test's own file or its snapshots counts most, then one that removed lines, then the
    /// first. Where several others may be the cause, an intended one must not excuse the rest.
    fn likeliest_edit(&self, id: Option<&TestId>) -> Option<&TestEdit> {
        self.edits.iter().rev().max_by_key(|edit| {
            let is_its_file = id.is_some_and(|id| is_in(&edit.path, id));
            let is_intended = self.intended.is_match(&edit.path);
            (
                !edit.only_adds_tests,
                is_its_file,
                !edit.before.is_empty(),
                is_intended == is_its_file,
            )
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
    fn locate(&self, concern: Concern) -> Concern {
        let concern = concern.at(&self.path, Some(self.line));
        Concern { before: self.before.clone(), after: self.after.clone(), ..concern }
    }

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
            only_adds_tests: false,
            changed_text: changes.map(|change| change.value()).collect(),
        }
    }
}

fn removes_lines(op: &DiffOp) -> bool {
    op.tag() != DiffTag::Equal && !op.old_range().is_empty()
}
