//! Standard output. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::protocol::Section;
use crate::text::safe_json;
use crate::ui;
pub(super) use crate::ui::columns;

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

fn settle(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
