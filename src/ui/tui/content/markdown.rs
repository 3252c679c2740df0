//! An agent's Markdown as rows. Each stands behind a margin, so that it cannot pose as ours.

use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::row::Row;
use crate::text::{MarkdownBlock, Run, lay_out, safe_line};
use crate::ui::tui::theme;

/// A wider cell pushes the rest of its own row along, and no other row's.
const WIDEST_COLUMN: usize = 40;

/// Adds the rows of the Markdown `text`, each behind `margin`.
pub(super) fn add_markdown(text: &str, margin: &str, rows: &mut Vec<Row>) {
    for block in lay_out(text) {
        match block {
            MarkdownBlock::Gap => rows.push(Row::default().behind(margin.to_owned(), "")),
            MarkdownBlock::Line { lead, runs } => {
                let mut row = Row::prose("", theme::PLAIN);
                add_runs(&runs, &mut row);
                let hang = format!("{margin}{}", " ".repeat(lead.width()));
                row.behind(format!("{margin}{lead}"), hang).add_to(rows);
            }
            MarkdownBlock::Code { lead, text } => {
                let indent = format!("{margin}{}  ", " ".repeat(lead.width()));
                for line in text.lines() {
                    Row::code(line, theme::ACCENT)
                        .behind(indent.clone(), indent.clone())
                        .add_to(rows);
                }
            }
            MarkdownBlock::Table { rows: table } => add_table(&table, margin, rows),
        }
    }
}

fn add_table(table: &[Vec<Vec<Run>>], margin: &str, rows: &mut Vec<Row>) {
    let mut widths = vec![0; table.iter().map(Vec::len).max().unwrap_or(0)];
    for cells in table {
        for (column, cell) in cells.iter().enumerate() {
            widths[column] = widths[column].max(width_of(cell).min(WIDEST_COLUMN));
        }
    }
    for cells in table {
        let mut row = Row::prose("", theme::PLAIN);
        for (column, cell) in cells.iter().enumerate() {
            add_runs(cell, &mut row);
            if column + 1 < cells.len() {
                let gap = " ".repeat(widths[column].saturating_sub(width_of(cell)));
                row.push(&format!("{gap} · "), theme::QUIET);
            }
        }
        row.behind(margin.to_owned(), format!("{margin}  ")).add_to(rows);
    }
}

fn width_of(cell: &[Run]) -> usize {
    cell.iter().map(|run| safe_line(&run.text).width()).sum()
}

fn add_runs(runs: &[Run], row: &mut Row) {
    for run in runs {
        row.push(&run.text, style_of(run));
    }
}

fn style_of(run: &Run) -> Style {
    let mut style = if run.is_code { theme::ACCENT } else { theme::PLAIN };
    if run.is_strong {
        style = style.bold();
    }
    if run.is_emphasised {
        style = style.italic();
    }
    if run.is_struck {
        style = style.crossed_out();
    }
    style
}
