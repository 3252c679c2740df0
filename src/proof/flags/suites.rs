//! Changes to the tests themselves, as flags. [`Lineage`] does the reading.

use std::collections::HashMap;

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::syntax::{Item, Outline, may_hold_tests};
use crate::proof::reading::{Lineage, OldTest, TestFile};
use crate::protocol::{Flag, FlagKind};
use crate::text::count;

/// Past this many of one kind in a file, one flag counts them.
const LISTED: usize = 3;

/// Returns the flags for deleted tests, removed assertions and new skip markers.
pub(super) fn flags(edits: &[Edit<'_>]) -> Vec<Flag> {
    let lineage = Lineage::of(edits.iter().map(test_file).collect());
    let mut tests_by_file = HashMap::<&str, Vec<&OldTest>>::new();
    for test in &lineage.old {
        tests_by_file.entry(&test.original.path).or_default().push(test);
    }
    let all_names_are_kept = lineage.old.iter().all(OldTest::keeps_its_name);
    let mut spare_names = lineage.added.len();

    let mut flags = Vec::new();
    for (edit, file) in edits.iter().zip(&lineage.files) {
        let tests = tests_by_file.remove(file.path.as_str()).unwrap_or_default();
        let mut assertions: Vec<_> = file.lost_assertions.iter().collect();
        let deleted = deleted_tests(&tests, &mut assertions, &mut spare_names);
        let mut skips: Vec<_> = file.new_skips.iter().collect();
        // A new test may be for one platform only, unless it could be an old test under a new name.
        if all_names_are_kept {
            skips.retain(|skip| !guards_a_new_test(skip, &file.path, &lineage));
        }
        flags.extend(report(edit, FlagKind::TestDeleted, &deleted));
        flags.extend(report(edit, FlagKind::AssertionRemoved, &assertions));
        flags.extend(report(edit, FlagKind::SkipAdded, &skips));
    }
    flags
}

fn test_file(edit: &Edit<'_>) -> TestFile {
    let outline = |side| Outline::of(edit.path(side), edit.text_if(side, may_hold_tests));
    let path = edit.path(Side::New).to_owned();
    TestFile { path, old: outline(Side::Old), new: outline(Side::New) }
}

/// Those of a file's `tests` that were deleted. Their assertions are taken out of
/// `lost_assertions`, so that none is flagged twice. `spare_names` counts the new tests that could
/// be renamed ones.
fn deleted_tests<'a>(
    tests: &[&'a OldTest],
    lost_assertions: &mut Vec<&Item>,
    spare_names: &mut usize,
) -> Vec<&'a Item> {
    let mut deleted = Vec::new();
    for test in tests.iter().filter(|test| !test.keeps_its_name()) {
        let item = &test.original.test.item;
        let next = tests.partition_point(|other| other.original.test.item.line <= item.line);
        let end = tests.get(next).map_or(u32::MAX, |next| next.original.test.item.line);
        let lost_before = lost_assertions.len();
        lost_assertions.retain(|assertion| !(item.line..end).contains(&assertion.line));

        // With its assertions still there and a new name to go by, it was only renamed.
        let keeps_its_assertions = lost_assertions.len() == lost_before;
        if keeps_its_assertions && test.successor.is_some() {
            continue;
        }
        if keeps_its_assertions && *spare_names > 0 {
            *spare_names -= 1;
            continue;
        }
        deleted.push(item);
    }
    deleted
}

fn guards_a_new_test(skip: &Item, path: &str, lineage: &Lineage) -> bool {
    let Some(guarded) = &skip.guards else { return false };
    lineage.added.iter().any(|new| new.path == path && new.test.item.key == *guarded)
}

/// A flag for each of `items`, or one for all if they are many.
fn report(edit: &Edit<'_>, kind: FlagKind, items: &[&Item]) -> Vec<Flag> {
    let (verb, noun, before_its_name) = match kind {
        FlagKind::TestDeleted => ("deleted", "test", "the test "),
        FlagKind::AssertionRemoved => ("removed or changed", "assertion", "the assertion "),
        _ => ("added", "marker", ""),
    };
    let flag = |item: &Item, subject: &str| {
        edit.flag(kind, Some(item.line), format!("{verb} {subject}`{}`", item.shown))
    };
    if items.len() > LISTED {
        return vec![flag(items[0], &format!("{}, first ", count(items.len(), noun)))];
    }
    items.iter().map(|item| flag(item, before_its_name)).collect()
}
