//! What became of each test in the files that changed, as far as reading them can tell.
//!
//! The whole change is read at once, so that a test which moved to another file, or took another
//! name, is not lost. Both the text flags and the concerns of a verdict come from this reading.

use std::collections::{HashMap, HashSet};

use super::names::is_in;
use super::splits::was_split;
pub(crate) use super::successors::OldTest;
use super::successors::{self, LocatedTest};
use super::unmatched::unmatched;
use crate::checks::runners::TestId;
use crate::checks::syntax::{Item, Outline, Test};

/// The tests of a changed file, before the change and after it.
pub(crate) struct TestFile {
    pub(crate) path: String,
    pub(crate) old: Outline,
    pub(crate) new: Outline,
}

/// What one file lost and gained, less what only moved.
pub(crate) struct FileBalance {
    pub(crate) path: String,
    /// The assertions that are gone, with their lines in the old file.
    pub(crate) lost_assertions: Vec<Item>,
    pub(crate) new_skips: Vec<Item>,
    /// Whether it has fewer tests, or fewer assertions that can fail them, or a new skip marker.
    pub(super) has_shrunk: bool,
}

/// The tests of a change, each traced from the old tree to the new.
pub(crate) struct Lineage {
    /// In the order of their files and lines.
    pub(crate) old: Vec<OldTest>,
    /// The new tests that are no old test's successor.
    pub(crate) added: Vec<LocatedTest>,
    pub(crate) files: Vec<FileBalance>,
    /// The keys of all the lost assertions.
    lost_keys: HashSet<String>,
    /// Whether there are more assertions outside the tests than there were.
    pub(super) has_new_helpers: bool,
    /// The helpers that could fail a test and now cannot.
    pub(super) weakened_helpers: Vec<WeakenedHelper>,
    /// The positions in `old` of the tests of each name.
    by_name: HashMap<String, Vec<usize>>,
    /// The names of the new tests whose text is new, or has changed.
    written_names: HashSet<String>,
}

/// A helper that could fail a test, and the one of its name that now cannot.
pub(super) struct WeakenedHelper {
    pub(super) old: Test,
    pub(super) new: LocatedTest,
}

impl Lineage {
    /// Traces the tests of the changed `files`.
    pub(crate) fn of(files: Vec<TestFile>) -> Self {
        let balances = balances_of(&files);
        let lost = balances.iter().flat_map(|file| &file.lost_assertions);
        let lost_keys = lost.map(|item| item.key.clone()).collect();
        let old_helper_assertions: usize =
            files.iter().map(|file| assertions_in_helpers(&file.old)).sum();
        let new_helper_assertions: usize =
            files.iter().map(|file| assertions_in_helpers(&file.new)).sum();
        let has_new_helpers = new_helper_assertions > old_helper_assertions;
        let weakened_helpers = files.iter().flat_map(weakened_helpers_in).collect();

        let mut old_tests = Vec::new();
        let mut new_tests = Vec::new();
        for TestFile { path, old, new } in files {
            old_tests.extend(old.tests.into_iter().map(|test| LocatedTest::new(&path, test)));
            new_tests.extend(new.tests.into_iter().map(|test| LocatedTest::new(&path, test)));
        }
        let (old, added) = successors::pair(old_tests, new_tests);

        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (position, test) in old.iter().enumerate() {
            by_name.entry(test.original.test.name.clone()).or_default().push(position);
        }
        let written = old.iter().filter_map(OldTest::rewritten).chain(&added);
        let written_names = written.map(|new| new.test.name.clone()).collect();
        Self {
            old,
            added,
            files: balances,
            lost_keys,
            has_new_helpers,
            weakened_helpers,
            by_name,
            written_names,
        }
    }

    /// Finds the old test that a runner calls `id`.
    pub(crate) fn find(&self, id: &TestId) -> Option<&OldTest> {
        // Among tests of one name, the right file counts most, and then having changed.
        let positions =
            [&id.name, id.own_name()].into_iter().filter_map(|name| self.by_name.get(name));
        let candidates = positions.flatten().map(|position| &self.old[*position]);
        candidates.max_by_key(|test| {
            let has_changed = test.successor.is_none() || test.rewritten().is_some();
            (is_in(&test.original.path, id), has_changed)
        })
    }

    /// The name in the source of the test that `id` has become.
    pub(crate) fn new_name_of(&self, id: &TestId) -> Option<&str> {
        Some(&self.find(id)?.successor.as_ref()?.test.name)
    }

    /// Whether the text of the test `id` is new, or has changed.
    pub(crate) fn has_written(&self, id: &TestId) -> bool {
        self.written_names.contains(&id.name) || self.written_names.contains(id.own_name())
    }

    /// The text of the test `id` without its layout, if the change wrote it.
    pub(crate) fn written_text(&self, id: &TestId) -> Option<&str> {
        let test = self
            .written()
            .find(|new| new.test.name == id.name || new.test.name == id.own_name())?;
        Some(&test.body)
    }

    /// Whether `test` has gone, and nothing can have taken its place.
    pub(crate) fn is_deleted(&self, test: &OldTest) -> bool {
        if test.successor.is_some() {
            return false;
        }
        let assertions = &test.original.test.assertions;
        let has_moved = !assertions.is_empty() && !assertions.iter().any(|item| self.is_lost(item));
        let has_a_new_table =
            self.written().any(|new| new.test.repeats && new.path == test.original.path);
        !has_moved
            && !has_a_new_table
            && !self.has_a_duplicate(test)
            && !was_split(test, &self.added)
    }

    /// Whether another test with the very same text is still in its file.
    pub(crate) fn has_a_duplicate(&self, test: &OldTest) -> bool {
        let mut successors = self.old.iter().filter_map(|other| other.successor.as_ref());
        successors.any(|successor| {
            successor.path == test.original.path && successor.body == test.original.body
        })
    }

    /// Whether the changed files make this `assertion` less often than they did.
    pub(super) fn is_lost(&self, assertion: &Item) -> bool {
        self.lost_keys.contains(&assertion.key)
    }

    /// The new tests whose text is new, or has changed.
    fn written(&self) -> impl Iterator<Item = &LocatedTest> {
        self.old.iter().filter_map(OldTest::rewritten).chain(&self.added)
    }
}

fn balances_of(files: &[TestFile]) -> Vec<FileBalance> {
    let old_assertions: Vec<_> = files.iter().map(|file| file.old.assertions.as_slice()).collect();
    let new_assertions: Vec<_> = files.iter().map(|file| file.new.assertions.as_slice()).collect();
    let lost = unmatched(&old_assertions, &new_assertions);

    let old_skips: Vec<_> = files.iter().map(|file| file.old.skips.as_slice()).collect();
    let new_skips: Vec<_> = files.iter().map(|file| file.new.skips.as_slice()).collect();
    let added_skips = unmatched(&new_skips, &old_skips);

    let mut balances = Vec::new();
    for ((file, lost_assertions), new_skips) in files.iter().zip(lost).zip(added_skips) {
        let has_shrunk = file.new.tests.len() < file.old.tests.len()
            || binding_assertions(&file.new) < binding_assertions(&file.old)
            || !new_skips.is_empty()
            || !weakened_helpers_in(file).is_empty();
        balances.push(FileBalance {
            path: file.path.clone(),
            lost_assertions,
            new_skips,
            has_shrunk,
        });
    }
    balances
}

/// Counts the assertions of a file that can fail one of its tests.
fn binding_assertions(outline: &Outline) -> usize {
    outline.tests.iter().map(|test| test.binding).sum()
}

/// Counts the assertions of a file that are outside its tests.
fn assertions_in_helpers(outline: &Outline) -> usize {
    let in_tests: usize = outline.tests.iter().map(|test| test.assertions.len()).sum();
    outline.assertions.len().saturating_sub(in_tests)
}

fn weakened_helpers_in(file: &TestFile) -> Vec<WeakenedHelper> {
    let mut helpers = Vec::new();
    for old in file.old.helpers.iter().filter(|helper| helper.binding > 0) {
        let same_name: Vec<_> =
            file.new.helpers.iter().filter(|new| new.name == old.name).collect();
        if let [new] = same_name[..]
            && !can_fail(new)
            && !may_delegate(new, &file.new.helpers)
        {
            let new = LocatedTest::new(&file.path, new.clone());
            helpers.push(WeakenedHelper { old: old.clone(), new });
        }
    }
    helpers
}

/// Whether `helper` has an assertion that counts, or throws.
fn can_fail(helper: &Test) -> bool {
    const THROWING: [&str; 4] = ["raise", "throw", "panic", "pytest.fail"];
    helper.binding > 0
        || helper.lines.iter().any(|line| THROWING.iter().any(|word| line.key.contains(word)))
}

/// Whether `helper` may have handed its work to another of the `helpers`, or to a library.
fn may_delegate(helper: &Test, helpers: &[Test]) -> bool {
    const CHECKING: [&str; 8] =
        ["assert", "expect", "check", "verify", "require", "compare", "match", "equal"];
    if !helper.assertions.is_empty() {
        return false;
    }
    let others = helpers.iter().filter(|other| other.name != helper.name && can_fail(other));
    let mut names: Vec<_> = others.map(|other| other.name.to_lowercase()).collect();
    names.extend(CHECKING.map(str::to_owned));

    let body = helper.lines.iter().filter(|line| line.line > helper.item.line);
    body.map(|line| line.key.to_lowercase())
        .any(|line| names.iter().any(|name| line.contains(name)))
}
