//! Sections as rows.

use ratatui::style::Style;

use super::markdown::add_markdown;
use super::row::{Landmark, Row};
use crate::protocol::{Section, Tone};
use crate::ui::tui::theme;
use crate::ui::wording::{heading, margin, tone_of_an_expectation};

/// The rows of a title, with sections under it.
pub(crate) fn page(title: &str, sections: &[Section]) -> Vec<Row> {
    let mut rows = Vec::new();
    Row::prose(title, theme::ACCENT.bold()).add_to(&mut rows);
    rows.extend(section_rows(sections));
    rows
}

/// Where the rest begins, in a line that is a short name, a gap and the rest.
fn second_column(line: &str) -> Option<usize> {
    let (name, rest) = line.split_once("  ")?;
    let column = line.len() - rest.trim_start_matches(' ').len();
    (!name.contains(' ') && column <= 22).then_some(column)
}

/// The rows of `sections`, with a blank one between each two.
pub(crate) fn section_rows(sections: &[Section]) -> Vec<Row> {
    let mut rows = Vec::new();
    for section in sections {
        if !rows.is_empty() {
            rows.push(Row::default());
        }
        let mut style = theme::tone(section.tone);
        if let Some(heading) = heading(section) {
            Row::prose(&heading, style.bold()).at(Landmark::Part).add_to(&mut rows);
            // Under a coloured heading, the terminal's own colour is the easiest to read.
            style = if section.tone == Tone::Quiet { style } else { theme::PLAIN };
        }
        if section.is_markdown {
            add_markdown(&section.lines.join("\n"), margin(section), &mut rows);
            continue;
        }
        for line in section.lines.iter().flat_map(|line| line.split('\n')) {
            let style = tone_of_an_expectation(section, line).map_or(style, theme::tone);
            line_row(section, line, style).add_to(&mut rows);
        }
    }
    rows
}

fn line_row(section: &Section, line: &str, style: Style) -> Row {
    let margin = margin(section);
    if section.tone == Tone::Quoted {
        return Row::prose(line, style).behind(margin, margin);
    }
    if section.heading.is_empty() {
        return Row::prose(&format!("{margin}{line}"), style);
    }
    let text = line.trim_start_matches(' ');
    let indent = " ".repeat(2 + (line.len() - text.len()).min(8));
    // In a list, the rest of a long item must not pass for another item.
    let hang = if section.lines.len() > 1 { 2 } else { 0 };
    let hang = " ".repeat(second_column(text).unwrap_or(hang));
    Row::prose(text, style).behind(indent.clone(), indent + &hang)
}
