//! What became of each test in the files that changed, as far as reading them can tell.

use std::collections::{HashMap, HashSet};

use similar::{ChangeTag, TextDiff};

use super::Sides;
use crate::checks::runners::TestId;
use crate::checks::syntax::{Item, Outline, Test, may_hold_tests};
use crate::protocol::{Combination, Concern, ConcernKind};
use crate::text::file::normalize;
use crate::text::{count, first_line};

/// How much of its text a test must keep to be the same one under another name.
const LIKENESS: f64 = 0.6;
/// Past this many pairs of tests, only an exact copy counts as a rename.
const PAIRS_COMPARED: usize = 100_000;
const LINES_SHOWN: usize = 4;

pub(crate) struct Placed {
    pub(crate) path: String,
    pub(crate) test: Test,
}

#[derive(Default)]
pub(crate) struct Lineage {
    /// Each old test, with the new one that it has become.
    old: Vec<(Placed, Option<Placed>)>,
    added: Vec<Placed>,
    /// The keys of the assertions that the change put somewhere new, and how many are in helpers.
    moved: HashSet<String>,
    in_new_helpers: usize,
    /// For each file that has lost lines of its tests: the first line, those lines, and the new ones.
    edits: Vec<(String, u32, Vec<String>, Vec<String>)>,
    added_files: Vec<String>,
}

impl Lineage {
    pub(crate) fn of(sides: &Sides) -> Self {
        let (mut lineage, mut old, mut new) = (Self::default(), Vec::new(), Vec::new());
        let mut balance = HashMap::<String, isize>::new();
        let mut in_helpers = 0_isize;
        for split in &sides.0 {
            let path = &split.file.path;
            for (text, tests, sign) in
                [(&split.file.old, &mut old, -1), (&split.file.new, &mut new, 1)]
            {
                let text = text.as_deref().filter(|_| may_hold_tests(path)).map(normalize);
                let outline = Outline::of(path, &text.unwrap_or_default());
                let in_tests: usize = outline.tests.iter().map(|it| it.assertions.len()).sum();
                in_helpers +=
                    sign * outline.assertions.len().saturating_sub(in_tests).cast_signed();
                outline
                    .assertions
                    .into_iter()
                    .for_each(|it| *balance.entry(it.key).or_default() += sign);
                tests.extend(
                    outline.tests.into_iter().map(|test| Some(Placed { path: path.clone(), test })),
                );
            }
            match (split.text(Combination::NewCodeOldTests), &split.file.new) {
                _ if !split.changes_tests() => {}
                (Some(old), Some(new)) => lineage.edits.push(edit_of(path, old, new)),
                (None, _) => lineage.added_files.push(path.clone()),
                _ => {}
            }
        }
        lineage.moved =
            balance.into_iter().filter(|(_, gain)| *gain >= 0).map(|(key, _)| key).collect();
        lineage.in_new_helpers = in_helpers.max(0).cast_unsigned();

        let mut heirs: Vec<Option<Placed>> = old.iter().map(|_| None).collect();
        let keys: [fn(&Placed) -> String; 4] = [
            |it| format!("{}\0{}\0{}", it.path, it.test.name, body(&it.test)),
            |it| format!("{}\0{}", it.path, it.test.name),
            |it| body(&it.test),
            |it| it.test.name.clone(),
        ];
        for key in keys {
            let mut waiting = HashMap::<String, Vec<usize>>::new();
            for (at, placed) in
                new.iter().enumerate().rev().filter_map(|(at, it)| Some((at, it.as_ref()?)))
            {
                waiting.entry(key(placed)).or_default().push(at);
            }
            for (placed, heir) in
                old.iter().flatten().zip(&mut heirs).filter(|(_, heir)| heir.is_none())
            {
                *heir =
                    waiting.get_mut(&key(placed)).and_then(Vec::pop).and_then(|at| new[at].take());
            }
        }
        new.retain(Option::is_some);
        if heirs.iter().filter(|it| it.is_none()).count() * new.len() <= PAIRS_COMPARED {
            for (placed, heir) in
                old.iter().flatten().zip(&mut heirs).filter(|(_, heir)| heir.is_none())
            {
                let scored = new
                    .iter_mut()
                    .filter_map(|it| Some((likeness(&placed.test, &it.as_ref()?.test), it)));
                let best = scored
                    .filter(|(score, _)| *score >= LIKENESS)
                    .max_by(|a, b| a.0.total_cmp(&b.0));
                *heir = best.and_then(|(_, it)| it.take());
            }
        }
        Self {
            old: old.into_iter().flatten().zip(heirs).collect(),
            added: new.into_iter().flatten().collect(),
            ..lineage
        }
    }

    /// The old test that a runner calls `id`, and what it has become.
    pub(crate) fn of_old(&self, id: &TestId) -> Option<&(Placed, Option<Placed>)> {
        let named = self.old.iter().filter(|(old, _)| is_called(&old.test, id));
        named.max_by_key(|(old, heir)| {
            (is_in(&old.path, id), heir.as_ref().is_none_or(|it| body(&it.test) != body(&old.test)))
        })
    }

    /// Whether the text of that test is new, or has changed.
    pub(crate) fn has_written(&self, id: &TestId) -> bool {
        let changed = self
            .old
            .iter()
            .filter_map(|(old, heir)| heir.as_ref().filter(|it| body(&it.test) != body(&old.test)));
        changed.chain(&self.added).any(|it| is_called(&it.test, id))
    }

    /// Whether it has gone, and no new test that goes through a table can have taken its place.
    pub(crate) fn is_deleted(&self, old: &Placed, heir: &Option<Placed>) -> bool {
        let has_a_new_table = || {
            let grown = self.old.iter().filter_map(|(old, heir)| {
                heir.as_ref().filter(|it| body(&it.test) != body(&old.test))
            });
            grown.chain(&self.added).any(|it| it.test.repeats && it.path == old.path)
        };
        let has_moved = || {
            !old.test.assertions.is_empty()
                && old.test.assertions.iter().all(|it| self.moved.contains(&it.key))
        };
        heir.is_none() && !has_a_new_table() && !has_moved() && !self.has_a_twin(old)
    }

    /// Whether another test with the very same text is still there.
    pub(crate) fn has_a_twin(&self, old: &Placed) -> bool {
        let heirs = self.old.iter().filter_map(|(_, heir)| heir.as_ref());
        heirs.filter(|it| it.path == old.path).any(|it| body(&it.test) == body(&old.test))
    }

    /// The tests that are gone, for a command that does not report on each.
    pub(crate) fn deleted(&self) -> impl Iterator<Item = Concern> {
        let gone = self.old.iter().filter(|(old, heir)| self.is_deleted(old, heir));
        gone.map(|(old, _)| {
            about(old, ConcernKind::TestLost, format!("deleted the test `{}`", old.test.item.shown))
        })
    }

    /// The tests that assert less than they did.
    pub(crate) fn weakened(&self) -> impl Iterator<Item = Concern> {
        self.old.iter().filter_map(|(Placed { test: old, .. }, heir)| {
            let (placed, new) = heir.as_ref().map(|it| (it, &it.test))?;
            let [was_idle, is_idle] = [old, new].map(|it| it.assertions.len() - it.binding);
            let gone = old.assertions.iter().filter(|it| !self.moved.contains(&it.key)).count();
            let fewer = old.assertions.len().saturating_sub(new.assertions.len()).min(gone);
            let is_rearranged =
                self.in_new_helpers > 0 || new.repeats && !old.repeats && new.binding > 0;
            let message = match () {
                () if is_idle > was_idle && new.binding < old.binding => format!(
                    "the test `{}` can no longer fail on {}",
                    new.item.shown,
                    count(old.binding - new.binding, "assertion")
                ),
                () if fewer > 0 && !is_rearranged => {
                    format!("the test `{}` has lost {}", new.item.shown, count(fewer, "assertion"))
                }
                () => return None,
            };
            Some(side_by_side(about(placed, ConcernKind::TestLost, message), old, new))
        })
    }

    /// Adds where the change lies that `concern` is about, and the lines before and after.
    pub(crate) fn explain(&self, concern: Concern, id: Option<&TestId>) -> Concern {
        if let Some((old, Some(new))) = id.and_then(|id| self.of_old(id))
            && body(&old.test) != body(&new.test)
        {
            return side_by_side(
                concern.at(&new.path, Some(new.test.item.line)),
                &old.test,
                &new.test,
            );
        }
        let likeliest = self.edits.iter().rev().max_by_key(|(path, _, lost, _)| {
            (id.is_some_and(|id| is_in(path, id)), !lost.is_empty())
        });
        match (likeliest, self.added_files.first()) {
            (Some((path, line, before, after)), _) => Concern {
                before: before.clone(),
                after: after.clone(),
                ..concern.at(path, Some(*line))
            },
            (None, Some(path)) => concern.at(path, None),
            (None, None) => concern,
        }
    }
}

pub(crate) fn about(Placed { path, test }: &Placed, kind: ConcernKind, message: String) -> Concern {
    Concern {
        test: Some(test.name.clone()),
        ..Concern::new(kind, message).at(path, Some(test.item.line))
    }
}

fn side_by_side(concern: Concern, old: &Test, new: &Test) -> Concern {
    let only_in = |these: &[Item], those: &[Item]| {
        let lines = these.iter().filter(|it| those.iter().all(|other| other.key != it.key));
        lines.take(LINES_SHOWN).map(|it| it.shown.clone()).collect()
    };
    Concern {
        before: only_in(&old.lines, &new.lines),
        after: only_in(&new.lines, &old.lines),
        ..concern
    }
}

fn edit_of(path: &str, old: &str, new: &str) -> (String, u32, Vec<String>, Vec<String>) {
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    let hunks = diff.grouped_ops(0);
    let telling = hunks.iter().find(|ops| {
        ops.iter().any(|op| !op.old_range().is_empty() && op.tag() != similar::DiffTag::Equal)
    });
    let ops = telling.or(hunks.first()).cloned().unwrap_or_default();
    let lines = |tag| {
        let changes = ops.iter().flat_map(|op| diff.iter_changes(op)).filter(|it| it.tag() == tag);
        changes
            .map(|it| first_line(it.value(), 120))
            .filter(|it| !it.is_empty())
            .take(LINES_SHOWN)
            .collect()
    };
    let line = ops.first().map_or(0, |op| op.new_range().start) as u32 + 1;
    (path.to_owned(), line, lines(ChangeTag::Delete), lines(ChangeTag::Insert))
}

fn body(test: &Test) -> String {
    test.lines.iter().map(|line| &*line.key).collect()
}

fn likeness(one: &Test, other: &Test) -> f64 {
    strsim::sorensen_dice(&body(one), &body(other))
}

/// A runner adds modules before a test's name, and a case of its table after it.
pub(crate) fn own_name(id: &TestId) -> &str {
    let name = id
        .name
        .rsplit_once(" #")
        .filter(|(_, it)| it.parse::<u32>().is_ok())
        .map_or(&*id.name, |it| it.0);
    match name.contains(' ') && !name.contains('[') {
        true => name,
        false => {
            name.split(['[', '(', '/']).next().unwrap_or(name).rsplit("::").next().unwrap_or(name)
        }
    }
}

fn is_called(test: &Test, id: &TestId) -> bool {
    test.name == id.name || test.name == own_name(id)
}

fn is_in(path: &str, id: &TestId) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    id.suite.contains(name.split('.').next().unwrap_or(name))
}
