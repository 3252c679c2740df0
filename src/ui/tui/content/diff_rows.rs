//! One file's diff as rows, one under the other or side by side.

use super::row::{Landmark, ROW_BYTES, Row};
use crate::ui::tui::theme;
use crate::ui::wording::annotation_lines;
use crate::view::{Entry, ReviewLine};

/// What a row is about, within its file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Spot {
    /// In the new file, the line itself and one by which `drop` knows its hunk.
    pub(super) lines: Option<(u32, u32)>,
}

pub(super) fn file_rows(entries: Vec<Entry<'_>>, is_split: bool) -> Vec<(Row, Spot)> {
    let numbers = entries.iter().filter_map(|entry| match entry {
        Entry::Line(it) => it.line.old.max(it.line.new),
        _ => None,
    });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let indent = " ".repeat(if is_split { digits + 1 } else { 2 * digits + 2 });
    let (mut rows, mut spot, mut hunk) = (Vec::<(Row, Spot)>::new(), Spot::default(), 1..=1);
    // Side by side, the removed rows that have no added row beside them yet.
    let mut unpaired = 0..0;
    for entry in entries {
        let mut new = Vec::new();
        match entry {
            Entry::Hunk(it) => {
                // The file's own title is the stop for its first hunk.
                let landmark = if spot.lines.is_none() { Landmark::None } else { Landmark::Part };
                (hunk, unpaired) = (it.numbers(), 0..0);
                spot.lines = Some((*hunk.start(), *hunk.start()));
                Row::code(&it.header, theme::ACCENT).at(landmark).add_to(&mut new);
            }
            Entry::Annotation(note) => {
                for line in annotation_lines(note, spot.lines.is_some()) {
                    let bar = format!("{indent}│ ");
                    Row::prose(&line, theme::tone(note.tone).bold())
                        .behind(bar.clone(), bar)
                        .add_to(&mut new);
                }
                unpaired = 0..0;
            }
            Entry::Line(it) => {
                spot.lines = Some((it.number, it.number.clamp(*hunk.start(), *hunk.end())));
                let (old, now) = (it.line.old, it.line.new);
                let side = |number: Option<u32>| {
                    number.map_or_else(Row::default, |_| code(&it, &[number], digits))
                };
                let is_split = is_split && it.line.text.len() < ROW_BYTES && old.or(now).is_some();
                match (is_split, it.line.sign()) {
                    (false, _) => code(&it, &[old, now], digits).add_to(&mut new),
                    (true, '+') if !unpaired.is_empty() => {
                        rows[unpaired.start].0.beside = Some(Box::new(side(now)));
                        rows[unpaired.start].1 = spot;
                        unpaired.start += 1;
                    }
                    (true, sign) => {
                        let start = if unpaired.is_empty() || unpaired.end != rows.len() {
                            rows.len()
                        } else {
                            unpaired.start
                        };
                        unpaired = if sign == '-' { start..rows.len() + 1 } else { 0..0 };
                        new.push(Row { beside: Some(Box::new(side(now))), ..side(old) });
                    }
                }
            }
        }
        rows.extend(new.into_iter().map(|row| (row, spot)));
    }
    rows
}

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
    row.push(
        &sign.to_string(),
        if "+-".contains(sign) { theme::CHANGED_WORD } else { theme::PLAIN },
    );
    row.push(" ", theme::PLAIN);
    for piece in pieces {
        let mark = match piece.token {
            _ if piece.is_changed => theme::CHANGED_WORD,
            Some(token) if sign != '-' => theme::token(token),
            _ => theme::PLAIN,
        };
        row.push(&piece.text, mark);
    }
    let number =
        |it: &Option<u32>| format!("{:>digits$} ", it.map(|it| it.to_string()).unwrap_or_default());
    let gutter: String = numbers.iter().map(number).collect();
    let hang = format!("{:>width$} ", "↪", width = gutter.len() - 1);
    row.behind(gutter, hang)
}
