//! One line of the report.

use serde::Serialize;

use crate::config::Source;
use crate::text::{Masker, safe};

/// The room for a finding's name.
const NAME_WIDTH: usize = 12;

/// What a finding means for a run.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Health {
    Ok,
    /// Something optional is not there.
    #[serde(rename = "ok")]
    Absent,
    /// It has no bearing on a run, so only `--json` lists it.
    #[serde(rename = "ok")]
    Irrelevant,
    /// A run can start, but something that a person may expect of it will not work.
    Warning,
    Fault,
}

/// One thing that `doctor` looked at.
#[derive(Serialize)]
pub(super) struct Finding {
    name: String,
    pub(super) status: Health,
    /// The value, or else what is wrong and what to do.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// More about it, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Finding {
    pub(super) fn new(status: Health, name: &str, detail: impl std::fmt::Display) -> Self {
        // The alternate form gives an error with its causes.
        Self {
            name: name.to_owned(),
            status,
            detail: format!("{detail:#}"),
            source: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn ok(name: &str, detail: impl std::fmt::Display) -> Self {
        Self::new(Health::Ok, name, detail)
    }

    /// Adds where the value comes from.
    pub(super) fn set_by(self, source: Source) -> Self {
        Self { source: Some(source.to_string()), ..self }
    }

    /// Adds a line below the finding.
    pub(super) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds several lines below the finding.
    pub(super) fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// The finding as text, wrapped between words at `width`. A path is left whole, to be copied.
    pub(super) fn lines(&self, width: usize, masker: &Masker) -> Vec<String> {
        let mark = match self.status {
            Health::Ok => '✓',
            Health::Absent | Health::Irrelevant => '-',
            Health::Warning => '!',
            Health::Fault => '✗',
        };
        let label = format!("{mark} {:<NAME_WIDTH$} ", masker.mask(&self.name));
        let indent = " ".repeat(NAME_WIDTH + 3);
        let options = textwrap::Options::new(width)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let wrap = |text: &str, first_indent: &str| {
            textwrap::fill(&safe(&masker.mask(text)), options.clone().initial_indent(first_indent))
        };

        let mut detail = self.detail.clone();
        if let Some(source) = &self.source {
            detail += &format!("  ({source})");
        }
        let mut lines = vec![wrap(&detail, &label)];
        for note in &self.notes {
            lines.push(wrap(note, &indent));
        }
        lines
    }
}
