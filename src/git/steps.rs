//! What a series of spans did to each path. Undo, drop and hand-back all start from this.

use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use anyhow::Result;

use super::differ::Differ;
use super::manifest::Entry;
use super::repo_path::RepoPath;
use super::saved::Recorded;
use crate::protocol::Span;

/// Each path with what was done to it, oldest first.
pub(super) type Steps = BTreeMap<RepoPath, Vec<PathChange>>;

/// What one span did to one path.
pub(super) struct PathChange {
    pub(super) from: Recorded,
    pub(super) to: Recorded,
    pub(super) began: SystemTime,
    /// It appeared in the span, but not by a move of a file that undo can put back.
    pub(super) has_no_saved_origin: bool,
}

impl PathChange {
    /// The versions before and after the change.
    pub(super) fn ends(&self) -> [&Recorded; 2] {
        [&self.from, &self.to]
    }
}

/// Lists what `spans` did to each path that they touched.
pub(super) fn steps_over(spans: &[Span], differ: Differ<'_>) -> Result<Steps> {
    let mut steps = Steps::new();
    for span in spans.iter().filter(|span| span.from != span.to) {
        add_span(&mut steps, span, differ)?;
    }
    Ok(steps)
}

fn add_span(steps: &mut Steps, span: &Span, differ: Differ<'_>) -> Result<()> {
    let before = differ.store.load(span.from.serial)?;
    let after = differ.store.load(span.to.serial)?;
    let began = differ.store.time_of(span.from.serial)?;
    let saved_inodes: HashSet<u64> = before
        .entries
        .values()
        .filter(|entry| entry.content.is_saved())
        .map(|entry| entry.stamp.inode)
        .collect();

    let added = after.entries.keys().filter(|name| !before.entries.contains_key(*name));
    for name in before.entries.keys().chain(added) {
        let old = before.entries.get(name);
        let new = after.entries.get(name);
        if old == new || new.or(old).is_some_and(Entry::is_by_product) {
            continue;
        }
        let has_no_saved_origin =
            old.is_none() && new.is_some_and(|new| !saved_inodes.contains(&new.stamp.inode));
        steps.entry(name.clone()).or_default().push(PathChange {
            from: Recorded::of(&before, name),
            to: Recorded::of(&after, name),
            began,
            has_no_saved_origin,
        });
    }

    // A nested repository's new commit shows only in the tree.
    if before.entries.values().any(Entry::is_nested) {
        for name in differ.changed_in(span)? {
            if before.entries.get(&name).is_some_and(Entry::is_nested) {
                let from = Recorded::of(&before, &name);
                let step =
                    PathChange { from, to: Recorded::Unseen, began, has_no_saved_origin: false };
                steps.entry(name).or_default().push(step);
            }
        }
    }
    Ok(())
}
