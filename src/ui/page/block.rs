//! A section, in the form that the template draws.

use serde::Serialize;

use super::change::Change;
use crate::protocol::{Section, Tone};
use crate::text::{MarkdownBlock, lay_out};
use crate::ui::wording::{heading, margin, tone_of_an_expectation};

/// A heading, and the lines under it.
#[derive(Serialize)]
pub(super) struct Block {
    heading: Option<String>,
    tone: Tone,
    /// Whether spaces line its words up, which needs a font of one width.
    has_columns: bool,
    lines: Vec<Line>,
    /// In place of the lines, where they are an agent's reply.
    markdown: Option<Vec<MarkdownBlock>>,
}

#[derive(Serialize)]
struct Line {
    text: String,
    tone: Option<Tone>,
    /// The id of its note in the diff.
    note: Option<String>,
}

impl Block {
    /// A block for each of `sections` that has any lines.
    pub(super) fn all(sections: impl IntoIterator<Item = Section>) -> Vec<Self> {
        let shown = sections.into_iter().filter(|section| !section.lines.is_empty());
        shown.map(|section| Self::new(&section)).collect()
    }

    pub(super) fn new(section: &Section) -> Self {
        let is_quoted = section.tone == Tone::Quoted;
        let mark = if is_quoted { "" } else { margin(section).trim_start() };
        let line = |text: &String| Line {
            text: format!("{mark}{text}"),
            tone: tone_of_an_expectation(section, text),
            note: None,
        };
        Self {
            markdown: section.is_markdown.then(|| lay_out(&section.lines.join("\n"))),
            heading: heading(section),
            tone: section.tone,
            has_columns: has_columns(section),
            lines: section.lines.iter().map(line).collect(),
        }
    }

    /// Makes each line of a warning a link to its note in `diff`, if it has one.
    pub(super) fn link_to_notes(&mut self, diff: &Change) {
        if self.tone != Tone::Warning {
            return;
        }
        for line in &mut self.lines {
            line.note = diff.note_id_for(&line.text).map(str::to_owned);
        }
    }
}

fn has_columns(section: &Section) -> bool {
    if section.is_markdown {
        return false;
    }
    section.lines.iter().any(|line| {
        let text = if section.tone == Tone::Quoted { line } else { line.trim_start() };
        text.contains("  ")
    })
}
