//! A diff as rows: line numbers, changed words, and flags at their lines.

use similar::{ChangeTag, TextDiff};

use super::pager::Pager;
use super::row::{Highlight, Landmark, Row};
use crate::diff::{Diff, DiffLine, FileDiff, Hunk};
use crate::protocol::{Flag, FlagKind};
use crate::text::{count, safe_line};
use crate::ui::tui::theme;
use crate::ui::wording::{DIFF_CUT, NO_DIFF, file_title};

/// Comparing longer lines word by word could cost a frame.
const COMPARED_BYTES: usize = 500;

#[derive(Debug)]
pub(crate) struct DiffPage {
    pub(crate) pager: Pager,
    pub(crate) files: Vec<FileEntry>,
    /// Such as `+14 −3`.
    pub(crate) counts: String,
}

#[derive(Debug)]
pub(crate) struct FileEntry {
    pub(crate) path: String,
    pub(crate) counts: String,
    pub(crate) flagged: bool,
    row: usize,
}

impl DiffPage {
    /// A flag with no line in this diff stands under its file's name.
    pub(crate) fn new(diff: &Diff, flags: &[Flag]) -> Self {
        let changes = || diff.files.iter().map(|file| &file.change);
        let total = counts(
            changes().map(|change| change.added).sum(),
            changes().map(|change| change.removed).sum(),
        );
        let flags_of = |file: &FileDiff| -> Vec<&Flag> {
            flags.iter().filter(|flag| flag.path == file.change.path).collect()
        };
        let cut = diff.truncated.then(|| Row::prose(&format!("! {DIFF_CUT}"), theme::WARNING));
        let mut rows: Vec<Row> = cut.iter().cloned().collect();
        let mut files: Vec<_> = (diff.files.iter())
            .map(|file| FileEntry {
                path: safe_line(&file.change.path),
                counts: counts(file.change.added, file.change.removed),
                flagged: !flags_of(file).is_empty(),
                row: 0,
            })
            .collect();
        if files.len() != 1 {
            rows.push(Row::prose(
                &format!("{}  {total}", count(files.len(), "file")),
                theme::STRONG,
            ));
            let width = files.iter().map(|entry| entry.counts.chars().count()).max().unwrap_or(0);
            for (entry, file) in files.iter().zip(&diff.files) {
                let (mark, style) =
                    if entry.flagged { ('!', theme::WARNING) } else { (' ', theme::PLAIN) };
                let line = format!("{mark} {:width$}  {}", entry.counts, file_title(file));
                Row::code(&line, style).add_to(&mut rows);
            }
        }
        for (entry, file) in files.iter_mut().zip(&diff.files) {
            if !rows.is_empty() {
                rows.push(Row::default());
            }
            entry.row = rows.len();
            let title = format!("{}  {}", file_title(file), entry.counts);
            Row::code(title.trim_end(), theme::STRONG.underlined())
                .at(Landmark::File)
                .add_to(&mut rows);
            add_file(&mut rows, file, &flags_of(file));
        }
        rows.extend(cut);
        Self { pager: Pager::new(rows), files, counts: total }
    }

    pub(crate) fn failed(cause: &str) -> Self {
        let pager = Pager::new(vec![Row::prose(&format!("! {NO_DIFF}: {cause}"), theme::WARNING)]);
        Self { pager, files: Vec::new(), counts: String::new() }
    }

    /// The file that `row` belongs to.
    pub(crate) fn file_at(&self, row: usize) -> usize {
        self.files.partition_point(|file| file.row <= row).saturating_sub(1)
    }
}

fn counts(added: u64, removed: u64) -> String {
    if added + removed == 0 { String::new() } else { format!("+{added} −{removed}") }
}

fn is_about(flag: &Flag, line: &DiffLine) -> bool {
    let (sign, number) = match flag.kind {
        FlagKind::TestDeleted | FlagKind::AssertionRemoved => ('-', line.old),
        FlagKind::DefinitionChanged | FlagKind::SkipAdded => ('+', line.new),
    };
    line.sign() == sign && number == flag.line
}

fn add_file(rows: &mut Vec<Row>, file: &FileDiff, flags: &[&Flag]) {
    let lines = || file.hunks.iter().flat_map(|hunk| &hunk.lines);
    for flag in flags.iter().filter(|flag| !lines().any(|line| is_about(flag, line))) {
        Row::prose(&format!("! {}", flag.message), theme::WARNING).add_to(rows);
    }
    let highest = lines().filter_map(|line| line.old.max(line.new)).max().unwrap_or(0);
    for (index, hunk) in file.hunks.iter().enumerate() {
        // The file's own title is the stop for its first hunk.
        let landmark = if index == 0 { Landmark::None } else { Landmark::Part };
        Row::code(&hunk.header, theme::ACCENT).at(landmark).add_to(rows);
        add_hunk(rows, hunk, highest.to_string().len(), flags);
    }
}

fn add_hunk(rows: &mut Vec<Row>, hunk: &Hunk, digits: usize, flags: &[&Flag]) {
    let number = |number: Option<u32>| number.map(|number| number.to_string()).unwrap_or_default();
    let blank = " ".repeat(2 * digits + 2);
    // The removed rows that no added row has been paired with yet.
    let mut unpaired = std::collections::VecDeque::new();
    let mut previous = ' ';
    for line in &hunk.lines {
        let (sign, index) = (line.sign(), rows.len());
        let style = match sign {
            '+' => theme::GOOD,
            '-' => theme::BAD,
            ' ' => theme::PLAIN,
            _ => theme::QUIET,
        };
        let gutter = format!("{:>digits$} {:>digits$} ", number(line.old), number(line.new));
        let row = Row::code(&format!("{sign} {}", line.text), style);
        row.behind(gutter, format!("{}↪ ", &blank[2..])).add_to(rows);
        if sign == ' ' || (previous, sign) == ('+', '-') {
            unpaired.clear();
        }
        if sign == '-' {
            unpaired.push_back(index);
        } else if sign == '+'
            && let Some(removed) = unpaired.pop_front()
        {
            (rows[removed].partner, rows[index].partner) = (Some(index), Some(removed));
        }
        previous = sign;
        for flag in flags.iter().filter(|flag| is_about(flag, line)) {
            let row = Row::prose(&format!("! ↑ {}", flag.message), theme::WARNING);
            row.behind(blank.clone(), blank.clone()).add_to(rows);
        }
    }
}

/// The words of `row` that `other` lacks, where the two are alike enough for that to help.
pub(super) fn changed_words(row: &Row, other: &Row) -> Vec<Highlight> {
    const SIGN: usize = "+ ".len();
    if row.text.len().max(other.text.len()) > COMPARED_BYTES {
        return Vec::new();
    }
    let diff = TextDiff::from_unicode_words(&row.text[SIGN..], &other.text[SIGN..]);
    let (mut marks, mut start) = (Vec::new(), SIGN);
    for change in diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Insert) {
        let end = start + change.value().len();
        if change.tag() == ChangeTag::Delete {
            marks.push((start..end, theme::CHANGED_WORD));
        }
        start = end;
    }
    let changed: usize = marks.iter().map(|(bytes, _)| bytes.len()).sum();
    let [own, others] = [row, other].map(|row| row.text[SIGN..].trim_start().len());
    if 2 * own.saturating_sub(changed) < own.min(others) { Vec::new() } else { marks }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let [old, new, unlike] =
            ["- return a - b;", "+ return a + b;", "+ x"].map(|text| Row::code(text, theme::PLAIN));
        assert_eq!(changed_words(&new, &old), [(11..12, theme::CHANGED_WORD)]);
        assert_eq!(changed_words(&old, &unlike), []);
    }
}
