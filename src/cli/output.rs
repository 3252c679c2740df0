//! Standard output. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use unicode_width::UnicodeWidthStr;

use crate::protocol::Section;
use crate::text::{safe_json, safe_line};
use crate::ui;

pub(super) fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    settle(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

pub(super) fn line(text: &str) -> Result<()> {
    write(&format!("{text}\n"))
}

/// One line of JSON. Characters that a terminal would act on are written as escapes.
pub(super) fn json(value: &serde_json::Value) -> Result<()> {
    line(&safe_json(value))
}

/// Leaves out the sections that have no lines.
pub(super) fn sections(sections: &[Section]) -> Result<()> {
    let shown: Vec<_> =
        sections.iter().filter(|section| !section.lines.is_empty()).cloned().collect();
    settle(ui::print_sections(io::stdout().lock(), &shown))
}

/// Lines up the cells of `rows`, each made safe.
pub(super) fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| safe_line(cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths);
        let padded =
            cells.map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn settle(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
