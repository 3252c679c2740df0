//! Sections as static text.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::fit::pad;
use super::wording::{heading, margin};
use crate::protocol::{Section, Tone};
use crate::text::{safe, safe_line};

/// Writes each heading with its lines indented, and a blank line between sections.
pub(crate) fn print_sections(mut writer: impl Write, sections: &[Section]) -> io::Result<()> {
    writer.write_all(sections_text(sections).as_bytes())
}

/// Breaks long lines between words, to the terminal's width. A path is left whole, to be copied.
pub(crate) fn wrapped(sections: &[Section]) -> Vec<Section> {
    let width = terminal_width();
    let mut sections = sections.to_vec();
    for section in &mut sections {
        let width = width - margin(section).width();
        for line in &mut section.lines {
            *line = wrap(line, width);
        }
    }
    sections
}

/// As [`wrapped`], for `text` that has no margin.
pub(crate) fn wrapped_text(text: &str) -> String {
    wrap(text, terminal_width())
}

fn terminal_width() -> usize {
    let width = crossterm::terminal::size().map_or(usize::MAX, |(columns, _)| columns.into());
    width.max(40)
}

fn wrap(text: &str, width: usize) -> String {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&safe(text), options)
}

/// The text that [`print_sections`] writes.
pub(super) fn sections_text(sections: &[Section]) -> String {
    sections.iter().map(section_text).collect::<Vec<_>>().join("\n")
}

fn section_text(section: &Section) -> String {
    let mut text = heading(section).map(|heading| heading + "\n").unwrap_or_default();
    for line in section.lines.iter().flat_map(|line| line.split('\n')) {
        text += format!("{}{}", margin(section), safe(line)).trim_end();
        text.push('\n');
    }
    text
}

/// Lines up the cells of `rows`, each made safe.
pub(crate) fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| safe_line(cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    rows.iter().map(|row| padded_row(row, &widths)).collect()
}

fn padded_row(cells: &[String], widths: &[usize]) -> String {
    let line: String =
        cells.iter().zip(widths).map(|(cell, width)| pad(cell.clone(), width + 2)).collect();
    line.trim_end().to_owned()
}

/// What to type next: each command's arguments, and its purpose.
pub(crate) fn next_commands<'a>(commands: impl IntoIterator<Item = (String, &'a str)>) -> Section {
    let rows = commands.into_iter().map(|(words, why)| [format!("dev-agent {words}"), why.into()]);
    Section::new("Next", Tone::Plain, columns(&rows.collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_pose_as_a_heading_or_move_the_cursor() {
        let sections = [
            Section::new("Flags", Tone::Warning, ["a\nWill run"]),
            Section::quote("It said", "\x1b[2Jhi"),
            Section::new("", Tone::Plain, ["Done."]),
        ];
        assert_eq!(
            sections_text(&sections),
            "! Flags\n  a\n  Will run\n\nIt said\n  │ ^[[2Jhi\n\nDone.\n"
        );
    }
}
