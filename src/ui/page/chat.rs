//! The run's transcript, in the form that the template draws.

use serde::Serialize;

use crate::protocol::{AgentEvent, Tone};
use crate::text::{MarkdownBlock, lay_out, safe_line};
use crate::ui::wording::{command_note, mark};
use crate::view::TranscriptItem;

/// One [`TranscriptItem`], with its text made safe.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum ChatItem {
    Person { text: String },
    Agent { name: String },
    Said { markdown: Vec<MarkdownBlock> },
    Did { text: String },
    Ran { command: String, tone: Tone, note: &'static str },
    Ours { text: String, tone: Tone },
}

impl ChatItem {
    pub(super) fn new(item: &TranscriptItem) -> Self {
        match item {
            TranscriptItem::Person(text) => Self::Person { text: text.clone() },
            TranscriptItem::Agent(name) => Self::Agent { name: safe_line(name) },
            TranscriptItem::Event(AgentEvent::Said(text)) => Self::Said { markdown: lay_out(text) },
            TranscriptItem::Event(AgentEvent::Did(text)) => Self::Did { text: safe_line(text) },
            TranscriptItem::Event(AgentEvent::Ran { command, succeeded }) => {
                let (tone, note) = command_note(*succeeded);
                Self::Ran { command: safe_line(command), tone, note }
            }
            TranscriptItem::Ours(tone, text) => {
                Self::Ours { text: format!("{}{text}", mark(*tone)), tone: *tone }
            }
        }
    }
}
