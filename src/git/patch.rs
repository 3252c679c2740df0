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
    while let Some(status) = fields.next_if(|field| field.starts_with(b":")) {
        files.push(read_raw_entry(&status[1..], &mut fields, prefix)?);
    }

    for file in &mut files {
        let line = String::from_utf8_lossy(fields.next()?);
        let mut counts = line.split('\t').map(str::parse);
        if let (Ok(added), Ok(removed)) = (counts.next()?, counts.next()?) {
            file.change.added = added;
            file.change.removed = removed;
        } else {
            file.binary = true;
        }
        if matches!(file.change.kind, ChangeKind::Renamed { .. }) {
            let _both_names = fields.nth(1)?;
        }
    }
    Some(files)
}

/// Reads one file of `--raw`: its `status`, and then its name, or both its names, from `fields`.
fn read_raw_entry<'a>(
    status: &[u8],
    fields: &mut impl Iterator<Item = &'a [u8]>,
    prefix: &Path,
) -> Option<FileDiff> {
    let words: Vec<&str> = str::from_utf8(status).ok()?.split(' ').collect();
    let [old_mode, new_mode, _, _, letter] = words[..] else { return None };
    let old_mode = u32::from_str_radix(old_mode, 8).ok()?;
    let new_mode = u32::from_str_radix(new_mode, 8).ok()?;

    let mut next_path = || Some(RepoPath::new(fields.next()?).seen_from(prefix));
    let kind = match letter.chars().next()? {
        'A' => ChangeKind::Added,
        'D' => ChangeKind::Deleted,
        'R' => ChangeKind::Renamed { from: next_path()? },
        _ => ChangeKind::Modified,
    };
    let change = FileChange { path: next_path()?, kind, added: 0, removed: 0 };

    let is_deleted = new_mode == 0;
    let is_a_new_ordinary_file = old_mode == 0 && new_mode == ORDINARY;
    let is_notable = old_mode != new_mode && !is_deleted && !is_a_new_ordinary_file;
    Some(FileDiff { modes: is_notable.then_some((old_mode, new_mode)), ..FileDiff::new(change) })
}

/// Reads `--patch`, which has a section for each of `files`, in their order.
pub(super) fn fill_in_hunks(files: &mut [FileDiff], patch: &str) {
    let mut files = files.iter_mut();
    let mut file = None;
    let mut heading = "";
    // Absent outside a hunk.
    let mut numbers = None;
    for line in patch.split('\n') {
        if line.starts_with("diff --git ") {
            // A file that became a link has two sections under one heading.
            if line != heading {
                file = files.next();
                heading = line;
            }
            numbers = None;
            continue;
        }

        let Some(file) = &mut file else { continue };
        if let Some(first) = LineNumbers::from_header(line) {
            numbers = Some(first);
            file.hunks.push(Hunk { header: line.to_owned(), lines: Vec::new() });
        } else if let Some(numbers) = &mut numbers
            && let Some((sign, text)) = line.split_at_checked(1)
            && let Some(hunk) = file.hunks.last_mut()
        {
            hunk.lines.push(numbers.next_line(sign, text));
        }
    }
}

/// The numbers that a hunk's next line has in the old and in the new file.
struct LineNumbers {
    old: u32,
    new: u32,
}

impl LineNumbers {
    /// Reads a header such as `@@ -3,7 +3,8 @@`.
    fn from_header(line: &str) -> Option<Self> {
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
        let start = |range: &str| range.split([',', ' ']).next()?.parse().ok();
        Some(Self { old: start(old)?, new: start(new)? })
    }

    /// Numbers a line that begins with `sign`, and moves past it.
    fn next_line(&mut self, sign: &str, text: &str) -> DiffLine {
        let mut line = DiffLine { old: None, new: None, text: text.to_owned() };
        if matches!(sign, " " | "-") {
            line.old = Some(self.old);
            self.old = self.old.saturating_add(1);
        }
        if matches!(sign, " " | "+") {
            line.new = Some(self.new);
            self.new = self.new.saturating_add(1);
        }
        line
    }
}
