//! The main pane: the run's transcript, and under it the card that is open.

use super::markdown::add_markdown;
use super::pager::Pager;
use super::row::{Landmark, Row};
use super::sections::section_rows;
use crate::protocol::{AgentEvent, Card, Effect, Section};
use crate::ui::tui::theme;
use crate::ui::wording::{QUOTE_MARGIN, command_note, mark};
use crate::view::{TranscriptItem, card_sections};

/// What stands before a card's title. No outside text starts a row.
const CARD_MARK: &str = "◆ ";

/// Fills `pager` with the transcript and the open card, and keeps the person's place in it.
pub(crate) fn fill_chat(pager: &mut Pager, transcript: &[TranscriptItem], card: Option<&Card>) {
    let (items, sections) = with_the_reply_once(transcript, card);
    let mut rows = Vec::new();
    for item in items {
        add_item(item, &mut rows);
    }
    let mut title_at = None;
    if let Some(card) = card {
        add_gap(&mut rows);
        title_at = Some(rows.len());
        Row::prose(&card.title, theme::ACCENT.bold())
            .behind(CARD_MARK, "  ")
            .at(Landmark::Part)
            .add_to(&mut rows);
        rows.extend(section_rows(&sections));
    }
    pager.refill(rows);
    pager.keep_in_sight(title_at);
}

/// The items and the card's sections to show, with the agent's last words in only one of them:
/// above a card that only runs the checks, and else in the card.
fn with_the_reply_once<'a>(
    transcript: &'a [TranscriptItem],
    card: Option<&Card>,
) -> (&'a [TranscriptItem], Vec<Section>) {
    let mut items = transcript;
    let mut sections = card.map(card_sections).unwrap_or_default();
    if let [earlier @ .., TranscriptItem::Event(AgentEvent::Said(reply))] = transcript {
        let quotes_it =
            |section: &Section| section.is_markdown && section.lines.iter().eq(reply.lines());
        if card.is_some_and(|card| matches!(card.runs.first(), Some(Effect::Check(_)))) {
            sections.retain(|section| !quotes_it(section));
        } else if sections.iter().any(quotes_it) {
            items = earlier;
        }
    }
    (items, sections)
}

fn add_item(item: &TranscriptItem, rows: &mut Vec<Row>) {
    match item {
        TranscriptItem::Person(text) => {
            add_speaker("You", rows);
            for line in text.lines() {
                Row::prose(line, theme::PLAIN).behind(QUOTE_MARGIN, QUOTE_MARGIN).add_to(rows);
            }
        }
        TranscriptItem::Agent(name) => add_speaker(name, rows),
        TranscriptItem::Event(AgentEvent::Said(text)) => add_markdown(text, QUOTE_MARGIN, rows),
        TranscriptItem::Event(AgentEvent::Did(line)) => {
            Row::prose(line, theme::QUIET).behind("  · ", "    ").add_to(rows);
        }
        TranscriptItem::Event(AgentEvent::Ran { command, succeeded }) => {
            let (tone, note) = command_note(*succeeded);
            let mut row = Row::prose("", theme::PLAIN).behind("  $ ", "    ");
            row.push(command, theme::QUIET);
            row.push(&format!("  {note}"), theme::tone(tone));
            row.add_to(rows);
        }
        TranscriptItem::Ours(tone, text) => {
            if rows.last().is_some_and(|last| !last.gutter.is_empty()) {
                add_gap(rows);
            }
            Row::prose(&format!("{}{text}", mark(*tone)), theme::tone(*tone))
                .behind("", "  ")
                .add_to(rows);
        }
    }
}

fn add_speaker(name: &str, rows: &mut Vec<Row>) {
    add_gap(rows);
    Row::prose(name, theme::STRONG).at(Landmark::Part).add_to(rows);
}

fn add_gap(rows: &mut Vec<Row>) {
    if !rows.is_empty() {
        rows.push(Row::default());
    }
}
