//! Changes to the tests themselves. The whole change is weighed at once, so that a test which
//! moved to another file, or took another name, is not lost.

use std::collections::{HashMap, HashSet};

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::syntax::{Item, Outline, may_hold_tests};
use crate::protocol::{Flag, FlagKind};
use crate::text::count;

/// Past this many of one kind in a file, one flag counts them.
const LISTED: usize = 3;

pub(super) fn flags(edits: &[Edit<'_>]) -> Vec<Flag> {
    let outlines = |side| -> Vec<_> {
        let outline =
            |edit: &Edit<'_>| Outline::of(edit.path(side), edit.text_if(side, may_hold_tests));
        edits.iter().map(outline).collect()
    };
    let (old, new) = (outlines(Side::Old), outlines(Side::New));
    let lost_tests =
        unmatched(&old, &new, |outline| outline.tests.iter().map(|test| &test.item).collect());
    let lost_assertions = unmatched(&old, &new, |outline| outline.assertions.iter().collect());
    let new_tests =
        unmatched(&new, &old, |outline| outline.tests.iter().map(|test| &test.item).collect());
    let mut new_names: usize = new_tests.iter().map(Vec::len).sum();
    let mut new_skips = unmatched(&new, &old, |outline| outline.skips.iter().collect());
    // A new test may be for one platform only, unless it could be an old test under a new name.
    if lost_tests.iter().all(Vec::is_empty) {
        for (skips, tests) in new_skips.iter_mut().zip(&new_tests) {
            let names: HashSet<_> = tests.iter().map(|test| &test.key).collect();
            skips.retain(|skip| skip.guards.as_ref().is_none_or(|test| !names.contains(test)));
        }
    }

    let mut flags = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let mut assertions = lost_assertions[index].clone();
        let mut deleted = Vec::new();
        for test in &lost_tests[index] {
            let tests = &old[index].tests;
            let next = tests
                .get(tests.partition_point(|other| other.item.line <= test.line))
                .map(|it| &it.item);
            let from = assertions.partition_point(|item| item.line < test.line);
            let to =
                assertions.partition_point(|item| next.is_none_or(|next| item.line < next.line));
            // With its assertions still there and a new name to go by, it was only renamed.
            if assertions.drain(from..to).count() == 0 && new_names > 0 {
                new_names -= 1;
            } else {
                deleted.push(*test);
            }
        }
        flags.extend(report(edit, FlagKind::TestDeleted, &deleted, "deleted", "test"));
        flags.extend(report(
            edit,
            FlagKind::AssertionRemoved,
            &assertions,
            "removed or changed",
            "assertion",
        ));
        flags.extend(report(edit, FlagKind::SkipAdded, &new_skips[index], "added", "marker"));
    }
    flags
}

/// For each file in `these`, the items that have no equal in `those`: in that file, or else spare
/// in any other.
fn unmatched<'a>(
    these: &'a [Outline],
    those: &[Outline],
    items: fn(&Outline) -> Vec<&Item>,
) -> Vec<Vec<&'a Item>> {
    let mut spare = Tally::default();
    let mut left = Vec::new();
    for (this, that) in these.iter().zip(those) {
        let mut own = Tally::default();
        items(that).into_iter().for_each(|item| own.add(&item.key, 1));
        left.push(items(this).into_iter().filter(|item| !own.take(&item.key)).collect::<Vec<_>>());
        own.0.into_iter().for_each(|(key, number)| spare.add(key, number));
    }
    left.iter_mut().for_each(|items| items.retain(|item| !spare.take(&item.key)));
    left
}

#[derive(Default)]
struct Tally<'a>(HashMap<&'a str, usize>);

impl<'a> Tally<'a> {
    fn add(&mut self, key: &'a str, number: usize) {
        *self.0.entry(key).or_default() += number;
    }

    fn take(&mut self, key: &str) -> bool {
        self.0.get_mut(key).filter(|number| **number > 0).map(|number| *number -= 1).is_some()
    }
}

fn report(edit: &Edit<'_>, kind: FlagKind, items: &[&Item], verb: &str, noun: &str) -> Vec<Flag> {
    let flag = |item: &Item, what: String| {
        edit.flag(kind, Some(item.line), format!("{verb} {what}`{}`", item.shown))
    };
    match items {
        [first, ..] if items.len() > LISTED => {
            vec![flag(first, format!("{}, first ", count(items.len(), noun)))]
        }
        _ if kind == FlagKind::SkipAdded => {
            items.iter().map(|item| flag(item, String::new())).collect()
        }
        _ => items.iter().map(|item| flag(item, format!("the {noun} "))).collect(),
    }
}
