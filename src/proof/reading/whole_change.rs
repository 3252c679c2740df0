//! The reading of a whole change, and finding the edit of the tests that a concern is about.

use std::path::Path;

use globset::GlobSet;

use super::changed_lines::only_adds_tests;
use super::lineage::{Lineage, TestFile};
use super::names::is_in;
use super::sides::{Sides, SplitFile};
use super::test_edit::TestEdit;
use super::test_side::is_loaded_implicitly;
use super::weakened::side_by_side;
use crate::checks::folder::file_name;
use crate::checks::runners::TestId;
use crate::checks::syntax::{Outline, may_hold_tests};
use crate::protocol::{Combination, Concern, ConcernKind};
use crate::text::file::normalize;

/// How the names of files of tests end, in languages that are not parsed.
const OTHER_TESTS: [&str; 3] = ["_spec.rb", "_test.rb", "Test.php"];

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

impl Reading {
    /// Reads the tests in the changed files.
    pub(crate) fn of(sides: Sides, intended: GlobSet) -> Self {
        let lineage = Lineage::of(sides.files.iter().map(test_file).collect());
        let mut edits = Vec::new();
        let mut added_file = None;
        for split in sides.test_files() {
            let path = &split.file.path;
            match (split.text(Combination::NewCodeOldTests), &split.file.new) {
                (Some(old), Some(new)) => {
                    edits.push(TestEdit::of(path, old, new, only_adds_tests(split, &lineage)));
                }
                (None, _) if added_file.is_none() => added_file = Some(path.clone()),
                _ => {}
            }
        }
        Self { sides, lineage, edits, added_file, intended }
    }

    /// Whether the changed file at `path` has tests of its own, before the change or after it.
    pub(crate) fn holds_tests(&self, path: &str) -> bool {
        let lineage = &self.lineage;
        let old_tests =
            lineage.old.iter().flat_map(|test| test.successor.iter().chain([&test.original]));
        old_tests.chain(&lineage.added).any(|test| test.path == path)
            || OTHER_TESTS.iter().any(|end| path.ends_with(end))
    }

    /// Whether the change wrote the test `id`, or edited a line of the tests that names it.
    pub(crate) fn touches(&self, id: &TestId) -> bool {
        self.lineage.has_written(id)
            || self.edits.iter().any(|edit| edit.changed_text.contains(id.own_name()))
    }

    /// The changed files of tests that may hold the test `id`.
    pub(crate) fn files_of(&self, id: &TestId) -> Vec<&str> {
        let mut paths = Vec::new();
        for SplitFile { file, .. } in self.sides.test_files() {
            let names_the_test = file.new.as_ref().is_some_and(|text| text.contains(id.own_name()));
            if names_the_test || is_in(&file.path, id) {
                paths.push(file.path.as_str());
            }
        }
        paths
    }

    /// Whether `concern` is only that an expectation changed, in a file where that is intended. To
    /// have fewer tests or assertions is more than that.
    pub(crate) fn is_intended(&self, concern: &Concern) -> bool {
        let Some(path) = &concern.path else { return false };
        if !self.intended.is_match(path) {
            return false;
        }
        match concern.kind {
            ConcernKind::OldTestFails => true,
            ConcernKind::TestLost => {
                let balance = self.lineage.files.iter().find(|file| file.path == *path);
                self.holds_tests(path) && balance.is_some_and(|file| !file.has_shrunk)
            }
            _ => false,
        }
    }

    /// The files to give their new versions in a run of the old tests, so that only unintended
    /// failures remain. These are the intended files, and the new ones that no runner loads by
    /// itself. If no changed file is intended, there are none.
    pub(crate) fn intended_files(&self) -> Vec<&Path> {
        let mut files: Vec<_> = self.sides.test_files().map(|split| &split.file).collect();
        if !files.iter().any(|file| self.intended.is_match(&file.path)) {
            return Vec::new();
        }
        files.retain(|file| {
            let is_inert = file.old.is_none()
                && !is_loaded_implicitly(file_name(&file.path))
                && !self.holds_tests(&file.path);
            is_inert || self.intended.is_match(&file.path)
        });
        files.into_iter().map(|file| file.name.as_path()).collect()
    }

    /// Whether the old test `id` has lost or changed a line, in a file where that is not intended.
    pub(crate) fn is_rewritten_unintentionally(&self, id: &TestId) -> bool {
        let successor = self.lineage.find(id).and_then(|test| test.rewritten());
        successor.is_some_and(|successor| !self.intended.is_match(&successor.path))
    }

    /// Does what [`Self::explain`] does, for tests that did not load. `is_blamed` holds for a file
    /// that the runner named.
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

    /// Adds to `concern` the place of the change that it is about, and the lines before and after.
    pub(crate) fn explain(&self, concern: Concern, id: Option<&TestId>) -> Concern {
        if let Some(test) = id.and_then(|id| self.lineage.find(id))
            && let Some(successor) = test.rewritten()
        {
            return side_by_side(successor.locate(concern), &test.original.test, &successor.test);
        }
        if let Some(edit) = self.likeliest_edit(id) {
            return edit.locate(concern);
        }
        match &self.added_file {
            Some(path) => concern.at(path, None),
            None => concern,
        }
    }

    /// Finds the edit that most likely explains a concern about the test `id`. Among equals it is
    /// the first.
    fn likeliest_edit(&self, id: Option<&TestId>) -> Option<&TestEdit> {
        self.edits.iter().rev().max_by_key(|edit| {
            let is_its_file = id.is_some_and(|id| is_in(&edit.path, id));
            let removes_lines = !edit.before.is_empty();
            // Where edits in several other files may be the cause, an intended one must not excuse
            // the rest.
            let wins_a_tie = self.intended.is_match(&edit.path) == is_its_file;
            (!edit.only_adds_tests, is_its_file, removes_lines, wins_a_tie)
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
