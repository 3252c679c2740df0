//! What became of each test in the files that changed, as far as reading them can tell.
//!
//! The whole change is read at once, so that a test which moved to another file, or took another
//! name, is not lost. Both the text flags and the concerns of a verdict come from this reading.

use std::collections::{HashMap, HashSet};

pub(crate) use super::heirs::OldTest;
use super::heirs::{self, Placed};
use super::names::is_in;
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
    /// By their lines in the old file.
    pub(crate) lost_assertions: Vec<Item>,
    pub(crate) new_skips: Vec<Item>,
    /// Whether it has fewer tests, or fewer assertions that can fail them, or a new skip marker.
    pub(super) has_shrunk: bool,
}

/// The tests of a change, each traced from the old tree to the new.
pub(crate) struct Lineage {
    /// In the order of their files and lines.
    pub(crate) old: Vec<OldTest>,
    /// The new tests that are no old test's heir.
    pub(crate) added: Vec<Placed>,
    pub(crate) files: Vec<FileBalance>,
    /// The keys of all the lost assertions.
    lost_keys: HashSet<String>,
    /// Whether there are more assertions outside the tests than there were.
    pub(super) has_new_helpers: bool,
    /// The helpers that could fail a test, each with the one of its name that now cannot.
    pub(super) disarmed: Vec<(Test, Placed)>,
    /// The positions in `old` of the tests of each name.
    by_name: HashMap<String, Vec<usize>>,
    /// The names of the new tests whose text is new, or has changed.
    written_names: HashSet<String>,
}

impl Lineage {
    /// Traces the tests of the changed `files`.
    pub(crate) fn of(files: Vec<TestFile>) -> Self {
        let balances = balances_of(&files);
        let lost = balances.iter().flat_map(|file| &file.lost_assertions);
        let lost_keys = lost.map(|item| item.key.clone()).collect();
        let in_old_helpers: usize = files.iter().map(|file| in_helpers(&file.old)).sum();
        let in_new_helpers: usize = files.iter().map(|file| in_helpers(&file.new)).sum();

        let disarmed = files.iter().flat_map(disarmed_in).collect();

        let mut old_tests = Vec::new();
        let mut new_tests = Vec::new();
        for TestFile { path, old, new } in files {
            old_tests.extend(old.tests.into_iter().map(|test| Placed::new(&path, test)));
            new_tests.extend(new.tests.into_iter().map(|test| Placed::new(&path, test)));
        }
        let (old, added) = heirs::pair(old_tests, new_tests);
        let has_new_helpers = in_new_helpers > in_old_helpers;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (position, test) in old.iter().enumerate() {
            by_name.entry(test.was.test.name.clone()).or_default().push(position);
        }
        let written = old.iter().filter_map(OldTest::rewritten).chain(&added);
        let written_names = written.map(|new| new.test.name.clone()).collect();
        Self {
            old,
            added,
            files: balances,
            lost_keys,
            has_new_helpers,
            disarmed,
            by_name,
            written_names,
        }
    }

    /// The old test that a runner calls `id`.
    pub(crate) fn find(&self, id: &TestId) -> Option<&OldTest> {
        // Among tests of one name, the right file counts most, and then having changed.
        let positions =
            [&id.name, id.own_name()].into_iter().filter_map(|name| self.by_name.get(name));
        let named = positions.flatten().map(|position| &self.old[*position]);
        named.max_by_key(|test| {
            let has_changed = test.heir.is_none() || test.rewritten().is_some();
            (is_in(&test.was.path, id), has_changed)
        })
    }

    /// The name in the source of the test that `id` has become.
    pub(crate) fn new_name_of(&self, id: &TestId) -> Option<&str> {
        Some(&self.find(id)?.heir.as_ref()?.test.name)
    }

    /// Whether the text of the test `id` is new, or has changed.
    pub(crate) fn has_written(&self, id: &TestId) -> bool {
        self.written_names.contains(&id.name) || self.written_names.contains(id.own_name())
    }

    /// The text of the test `id` without its layout, if the change wrote it.
    pub(crate) fn written_text(&self, id: &TestId) -> Option<&str> {
        let mut written =
            self.written().filter(|new| new.test.name == id.name || new.test.name == id.own_name());
        Some(&written.next()?.body)
    }

    /// Whether `test` has gone, and nothing can have taken its place.
    pub(crate) fn is_deleted(&self, test: &OldTest) -> bool {
        if test.heir.is_some() {
            return false;
        }
        let assertions = &test.was.test.assertions;
        let has_moved = !assertions.is_empty() && !assertions.iter().any(|item| self.is_lost(item));
        let has_a_new_table =
            self.written().any(|new| new.test.repeats && new.path == test.was.path);
        !has_moved && !has_a_new_table && !self.has_a_twin(test) && !self.was_split(test)
    }

    /// Whether another test with the very same text is still in its file.
    pub(crate) fn has_a_twin(&self, test: &OldTest) -> bool {
        let mut heirs = self.old.iter().filter_map(|other| other.heir.as_ref());
        heirs.any(|heir| heir.path == test.was.path && heir.body == test.was.body)
    }

    /// Whether the changed files make this `assertion` less often than they did.
    pub(super) fn is_lost(&self, assertion: &Item) -> bool {
        self.lost_keys.contains(&assertion.key)
    }

    /// The new tests whose text is new, or has changed.
    fn written(&self) -> impl Iterator<Item = &Placed> {
        self.old.iter().filter_map(OldTest::rewritten).chain(&self.added)
    }
}

fn balances_of(files: &[TestFile]) -> Vec<FileBalance> {
    let each = |items: fn(&TestFile) -> &[Item]| files.iter().map(items).collect::<Vec<_>>();
    let lost = unmatched(&each(|file| &file.old.assertions), &each(|file| &file.new.assertions));
    let skips = unmatched(&each(|file| &file.new.skips), &each(|file| &file.old.skips));
    let mut balances = Vec::new();
    for ((file, lost_assertions), new_skips) in files.iter().zip(lost).zip(skips) {
        let binding =
            |outline: &Outline| outline.tests.iter().map(|test| test.binding).sum::<usize>();
        let has_shrunk = file.new.tests.len() < file.old.tests.len()
            || binding(&file.new) < binding(&file.old)
            || !new_skips.is_empty()
            || !disarmed_in(file).is_empty();
        balances.push(FileBalance {
            path: file.path.clone(),
            lost_assertions,
            new_skips,
            has_shrunk,
        });
    }
    balances
}

/// How many assertions of a file are outside its tests.
fn in_helpers(outline: &Outline) -> usize {
    let in_tests: usize = outline.tests.iter().map(|test| test.assertions.len()).sum();
    outline.assertions.len().saturating_sub(in_tests)
}

fn disarmed_in(file: &TestFile) -> Vec<(Test, Placed)> {
    let throws = |helper: &Test| {
        let starts = ["raise", "throw", "panic", "pytest.fail"];
        helper.lines.iter().any(|line| starts.iter().any(|start| line.key.contains(start)))
    };
    let can_fail = |helper: &Test| helper.binding > 0 || throws(helper);
    // It may have handed its work to another helper, or to a library.
    let may_delegate = |helper: &Test| {
        let signs = ["assert", "expect", "check", "verify", "require", "compare", "match", "equal"];
        let others =
            file.new.helpers.iter().filter(|other| other.name != helper.name && can_fail(other));
        let names: Vec<_> =
            others.map(|other| other.name.to_lowercase()).chain(signs.map(str::to_owned)).collect();
        let mut body = helper
            .lines
            .iter()
            .filter(|line| line.line > helper.item.line)
            .map(|line| line.key.to_lowercase());
        helper.assertions.is_empty()
            && body.any(|line| names.iter().any(|name| line.contains(name)))
    };
    let mut disarmed = Vec::new();
    for old in file.old.helpers.iter().filter(|helper| helper.binding > 0) {
        let same: Vec<_> = file.new.helpers.iter().filter(|new| new.name == old.name).collect();
        if let [new] = same[..]
            && !can_fail(new)
            && !may_delegate(new)
        {
            disarmed.push((old.clone(), Placed::new(&file.path, new.clone())));
        }
    }
    disarmed
}
