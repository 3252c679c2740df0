//! One file's diff as rows, one under the other or side by side.

use std::ops::{Range, RangeInclusive};

use super::row::{Landmark, ROW_BYTES, Row};
use crate::diff::{DiffLine, Hunk};
use crate::ui::tui::theme;
use crate::ui::wording::annotation_lines;
use crate::view::{Annotation, Entry, ReviewLine};

/// The line of the new file that a row is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SourceLine {
    pub(crate) number: u32,
    /// The nearest line within its hunk, by which `drop` knows that hunk.
    pub(crate) in_hunk: u32,
}

/// Lays one file's entries out as rows, each with the line that it is about.
pub(super) fn file_rows(entries: Vec<Entry<'_>>, is_split: bool) -> Vec<(Row, Option<SourceLine>)> {
    let numbers = entries.iter().filter_map(|entry| match entry {
        Entry::Line(line) => line.line.old.max(line.line.new),
        _ => None,
    });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let mut rows =
        FileRows { is_split, digits, rows: Vec::new(), current: None, hunk: 1..=1, unpaired: 0..0 };
    for entry in entries {
        match entry {
            Entry::Hunk(hunk) => rows.add_hunk(hunk),
            Entry::Annotation(annotation) => rows.add_annotation(annotation),
            Entry::Line(line) => rows.add_line(&line),
        }
    }
    rows.rows
}

/// The rows of one file, while they are being laid out.
struct FileRows {
    is_split: bool,
    /// The width of a line's number.
    digits: usize,
    rows: Vec<(Row, Option<SourceLine>)>,
    /// The line that the next rows are about. Absent before the first hunk.
    current: Option<SourceLine>,
    /// The lines of the current hunk in the new file.
    hunk: RangeInclusive<u32>,
    /// Side by side, the removed rows that have no added row beside them yet.
    unpaired: Range<usize>,
}

impl FileRows {
    fn add_hunk(&mut self, hunk: &Hunk) {
        // The file's own title is the stop for its first hunk.
        let landmark = if self.current.is_none() { Landmark::None } else { Landmark::Part };
        self.hunk = hunk.numbers();
        self.unpaired = 0..0;
        let start = *self.hunk.start();
        self.current = Some(SourceLine { number: start, in_hunk: start });
        self.add(Row::code(&hunk.header, theme::ACCENT).at(landmark));
    }

    fn add_annotation(&mut self, annotation: &Annotation) {
        let columns_of_numbers = if self.is_split { 1 } else { 2 };
        let bar = format!("{}│ ", " ".repeat(columns_of_numbers * (self.digits + 1)));
        let style = theme::tone(annotation.tone).bold();
        for line in annotation_lines(annotation, self.current.is_some()) {
            self.add(Row::prose(&line, style).behind(bar.clone(), bar.clone()));
        }
        self.unpaired = 0..0;
    }

    fn add_line(&mut self, line: &ReviewLine<'_>) {
        let in_hunk = line.number.clamp(*self.hunk.start(), *self.hunk.end());
        self.current = Some(SourceLine { number: line.number, in_hunk });

        let DiffLine { old, new, ref text } = *line.line;
        let has_a_number = old.is_some() || new.is_some();
        if self.is_split && text.len() < ROW_BYTES && has_a_number {
            self.add_side_by_side(line);
        } else {
            self.add(code(line, &[old, new], self.digits));
        }
    }

    /// An added line goes beside the first removed one that has no partner. Any other starts a row.
    fn add_side_by_side(&mut self, line: &ReviewLine<'_>) {
        let sign = line.line.sign();
        let right = Some(Box::new(self.half(line, line.line.new)));
        if sign == '+'
            && let Some(partner) = self.unpaired.next()
        {
            let (row, source_line) = &mut self.rows[partner];
            row.beside = right;
            *source_line = self.current;
            return;
        }

        let index = self.rows.len();
        if sign != '-' {
            self.unpaired = 0..0;
        } else if !self.unpaired.is_empty() && self.unpaired.end == index {
            self.unpaired.end += 1;
        } else {
            self.unpaired = index..index + 1;
        }
        let left = self.half(line, line.line.old);
        self.rows.push((Row { beside: right, ..left }, self.current));
    }

    /// One side of a row, which is blank where the line has no `number` on that side.
    fn half(&self, line: &ReviewLine<'_>, number: Option<u32>) -> Row {
        if number.is_some() { code(line, &[number], self.digits) } else { Row::default() }
    }

    fn add(&mut self, row: Row) {
        let mut pieces = Vec::new();
        row.add_to(&mut pieces);
        self.rows.extend(pieces.into_iter().map(|row| (row, self.current)));
    }
}

/// A line of the diff, behind its `numbers`.
fn code(
    ReviewLine { line, pieces, .. }: &ReviewLine<'_>,
    numbers: &[Option<u32>],
    digits: usize,
) -> Row {
    let sign = line.sign();
    let style = match sign {
        '+' => theme::GOOD,
        '-' => theme::BAD,
        ' ' => theme::PLAIN,
        _ => theme::QUIET,
    };
    let mut row = Row::code("", style);
    // With syntax in colour, the sign is what tells an added line at a glance.
    let sign_style = if matches!(sign, '+' | '-') { theme::CHANGED_WORD } else { theme::PLAIN };
    row.push(&sign.to_string(), sign_style);
    row.push(" ", theme::PLAIN);
    for piece in pieces {
        let mark = match piece.token {
            _ if piece.is_changed => theme::CHANGED_WORD,
            Some(token) if sign != '-' => theme::token(token),
            _ => theme::PLAIN,
        };
        row.push(&piece.text, mark);
    }

    let mut gutter = String::new();
    for number in numbers {
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        gutter += &format!("{number:>digits$} ");
    }
    let hang = format!("{:>width$} ", "↪", width = gutter.len() - 1);
    row.behind(gutter, hang)
}
