//! Standard output. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};

use crate::protocol::Section;
use crate::text::safe_json;
use crate::ui;
pub(super) use crate::ui::columns;

/// Prints `text` as it is.
pub(super) fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    ignore_a_closed_pipe(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Prints `text` and ends the line.
pub(super) fn line(text: &str) -> Result<()> {
    write(&format!("{text}\n"))
}

/// Prints one line of JSON. Characters that a terminal would act on are written as escapes.
pub(super) fn json(value: &serde_json::Value) -> Result<()> {
    line(&safe_json(value))
}

/// Prints those of the `sections` that have any lines.
pub(super) fn sections(sections: &[Section]) -> Result<()> {
    let shown: Vec<_> =
        sections.iter().filter(|section| !section.lines.is_empty()).cloned().collect();
    ignore_a_closed_pipe(ui::print_sections(io::stdout().lock(), &shown))
}

/// Prints `sections` of prose, which a terminal gets wrapped between words.
pub(super) fn prose(sections: &[Section]) -> Result<()> {
    if io::stdout().is_terminal() {
        return self::sections(&ui::wrapped(sections));
    }
    self::sections(sections)
}

fn ignore_a_closed_pipe(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
