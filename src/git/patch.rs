//! Reading what `git diff-tree` prints.

use std::path::Path;

use super::repo_path::{RepoPath, fields};
use crate::diff::{DiffLine, FileDiff, Hunk};
use crate::protocol::{ChangeKind, FileChange};

const ORDINARY: u32 = 0o100_644;

/// Reads `-z --raw --numstat`, which lists the files twice, in one order.
pub(super) fn summaries(output: &[u8], prefix: &Path) -> Option<Vec<FileDiff>> {
    let mut fields = fields(output).peekable();
    let mut files = Vec::new();
    while let Some(raw) = fields.next_if(|field| field.starts_with(b":")) {
        let words: Vec<&str> = str::from_utf8(&raw[1..]).ok()?.split(' ').collect();
        let [old, new, _, _, status] = words[..] else { return None };
        let (old, new) = (u32::from_str_radix(old, 8).ok()?, u32::from_str_radix(new, 8).ok()?);
        let mut path = || Some(RepoPath::new(fields.next()?).seen_from(prefix));
        let kind = match status.chars().next()? {
            'A' => ChangeKind::Added,
            'D' => ChangeKind::Deleted,
            'R' => ChangeKind::Renamed { from: path()? },
            _ => ChangeKind::Modified,
        };
        let is_notable = old != new && new != 0 && (old, new) != (0, ORDINARY);
        let change = FileChange { path: path()?, kind, added: 0, removed: 0 };
        files.push(FileDiff { modes: is_notable.then_some((old, new)), ..FileDiff::new(change) });
    }
    for FileDiff { change, binary, .. } in &mut files {
        let counts = String::from_utf8_lossy(fields.next()?);
        let mut counts = counts.split('\t').map(str::parse);
        match (counts.next()?, counts.next()?) {
            (Ok(added), Ok(removed)) => (change.added, change.removed) = (added, removed),
            _ => *binary = true,
        }
        if matches!(change.kind, ChangeKind::Renamed { .. }) {
            let _both_names = fields.nth(1)?;
        }
    }
    Some(files)
}

/// Reads `--patch`, which has a section for each of `files`, in their order.
pub(super) fn fill_in_hunks(files: &mut [FileDiff], patch: &str) {
    let mut files = files.iter_mut();
    let (mut file, mut heading) = (None, "");
    let (mut old, mut new, mut in_hunk) = (0, 0, false);
    for line in patch.split('\n') {
        if line.starts_with("diff --git ") {
            // A file that became a link has two sections under one heading.
            if line != heading {
                (file, heading) = (files.next(), line);
            }
            in_hunk = false;
            continue;
        }
        let Some(file) = &mut file else { continue };
        if let Some(starts) = starts(line) {
            ((old, new), in_hunk) = (starts, true);
            file.hunks.push(Hunk { header: line.to_owned(), lines: Vec::new() });
        } else if let Some((sign, text)) = line.split_at_checked(1)
            && let Some(hunk) = file.hunks.last_mut().filter(|_| in_hunk)
        {
            let count = |number: &mut u32| std::mem::replace(number, number.saturating_add(1));
            hunk.lines.push(DiffLine {
                old: matches!(sign, " " | "-").then(|| count(&mut old)),
                new: matches!(sign, " " | "+").then(|| count(&mut new)),
                text: text.to_owned(),
            });
        }
    }
}

/// The first old and new line of `@@ -3,7 +3,8 @@`.
fn starts(line: &str) -> Option<(u32, u32)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    start(old).zip(start(new))
}
