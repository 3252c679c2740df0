//! What the inbox shows, and what each key does. Letters belong to the task that is being typed.

use anyhow::Result;
use ratatui::layout::Size;
use ratatui_textarea::{CursorMove, Input as Press, Key, TextArea};

use crate::protocol::{Section, Tone};
use crate::text::safe_line;
use crate::ui::tui::content::{Pager, section_rows};
use crate::ui::tui::decode::Event;
use crate::ui::tui::keys::scrolling;
use crate::view::{Act, Listing, RunRow};

/// A command line holds no more on Linux.
const TEXT_LIMIT: usize = 100_000;

pub(super) const KEYS: [(Act, char, &str); 5] = [
    (Act::Resume, 'r', "resume it in the background"),
    (Act::StartAgain, 'r', "where its work is lost, start its task afresh"),
    (Act::FollowUp, 'f', "give its worker a note, and continue"),
    (Act::Stop, 's', "stop it; its edits are kept"),
    (Act::Discard, 'x', "take it off this list; nothing is deleted"),
];

pub(super) enum Wish {
    Attach(String),
    Read(String),
    Act(Act, String, String),
    Suspend,
    Leave,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) listing: Listing,
    pub(super) size: Size,
    /// The selection follows its run as the list changes, so that a key cannot hit another.
    pub(super) selected: usize,
    pub(super) line: TextArea<'static>,
    /// The run that the line is a note for. With none, it is a new task.
    pub(super) note_for: Option<RunRow>,
    /// The text that is being read, in front of the list.
    pub(super) reading: Option<Pager>,
    pub(super) notice: Option<(Tone, String)>,
    /// What one more press of the same key would do, and to which run.
    armed: Option<(Act, String)>,
    /// The task that was last discarded here, which Ctrl-B brings back.
    pub(super) discarded: Option<String>,
    /// The text that was last sent, to give back if it is refused.
    sent: String,
    has_moved: bool,
}

impl State {
    /// Says whether anything is new.
    pub(super) fn show(&mut self, listing: Listing) -> bool {
        let chosen = self.row().filter(|_| self.has_moved);
        let same = chosen.map(|old| {
            listing.rows.iter().position(|row| row.id == old.id).unwrap_or(self.selected)
        });
        self.selected = same.unwrap_or(0).min(listing.rows.len().saturating_sub(1));
        std::mem::replace(&mut self.listing, listing) != self.listing
    }

    pub(super) fn row(&self) -> Option<&RunRow> {
        self.listing.rows.get(self.selected)
    }

    /// Takes in what came of an act.
    pub(super) fn hear(&mut self, result: Result<String>) {
        let sent = std::mem::take(&mut self.sent);
        if result.is_err() && self.line.is_empty() {
            self.line.insert_str(sent);
        }
        self.notice = Some(
            result.map_or_else(|error| (Tone::Bad, format!("{error:#}")), |it| (Tone::Good, it)),
        );
    }

    pub(super) fn read(&mut self, text: Result<String>) {
        match text {
            Ok(text) => {
                self.reading =
                    Some(Pager::new(section_rows(&[Section::new("", Tone::Plain, text.lines())])))
            }
            Err(error) => self.hear(Err(error)),
        }
    }

    pub(super) fn handle(&mut self, event: Event) -> Option<Wish> {
        let (armed, page) = (self.armed.take(), self.size.height.saturating_sub(5).max(1) as isize);
        self.notice = None;
        let key = match event {
            Event::Key(key) => key,
            Event::Paste(text) if text.len() + self.text().len() > TEXT_LIMIT => {
                return self.refuse("That is too long to paste here. Use `dev-agent run --file`.");
            }
            Event::Paste(text) => {
                self.line.insert_str(text.lines().map(safe_line).collect::<Vec<_>>().join("\n"));
                return None;
            }
        };
        match (key.key, key.ctrl) {
            (Key::Char('c'), true) => return Some(Wish::Leave),
            (Key::Char('z'), true) => return Some(Wish::Suspend),
            _ if self.reading.is_some() => self.scroll_or_close(&key),
            (Key::Char('d'), true) if self.line.is_empty() => return Some(Wish::Leave),
            (Key::Esc, _) => (self.line, self.note_for) = Default::default(),
            (Key::Up, _) => self.select(-1),
            (Key::Down, _) => self.select(1),
            (Key::PageUp, _) => self.select(-page),
            (Key::PageDown, _) => self.select(page),
            (Key::Enter, _) if !key.alt => return self.enter(),
            (Key::Enter, _) => self.line.insert_newline(),
            (Key::Char('?'), _) | (Key::F(1), _) if self.line.is_empty() => {
                self.reading = Some(help())
            }
            (Key::Char('b'), true) if self.line.is_empty() => {
                return Some(Wish::Act(Act::BringBack, self.discarded.take()?, String::new()));
            }
            (Key::Char(letter), true) if KEYS.iter().any(|it| it.1 == letter) => {
                return self.act(letter, armed);
            }
            _ => drop(self.line.input(key)),
        }
        None
    }

    fn text(&self) -> String {
        self.line.lines().join("\n")
    }

    fn select(&mut self, step: isize) {
        let last = self.listing.rows.len().saturating_sub(1);
        (self.selected, self.has_moved) =
            (self.selected.saturating_add_signed(step).min(last), true);
    }

    fn scroll_or_close(&mut self, key: &Press) {
        let size = super::draw::body(self.size).as_size();
        match self.reading.as_mut().zip(scrolling(key)) {
            Some((pager, step)) => pager.scroll(step, size),
            None => self.reading = None,
        }
    }

    fn enter(&mut self) -> Option<Wish> {
        if self.text().trim().is_empty() {
            let row = self.row().filter(|_| self.note_for.is_none())?;
            let run = row.run()?.to_owned();
            return Some(if row.activity.is_live() { Wish::Attach(run) } else { Wish::Read(run) });
        }
        (self.sent, self.line) = (self.text(), TextArea::default());
        (self.notice, self.has_moved) = (Some((Tone::Quiet, "Starting…".into())), false);
        let (act, id) =
            self.note_for.take().map_or((Act::Start, String::new()), |row| (Act::FollowUp, row.id));
        Some(Wish::Act(act, id, self.sent.clone()))
    }

    fn act(&mut self, letter: char, armed: Option<(Act, String)>) -> Option<Wish> {
        let row = self.row()?.clone();
        let meanings = KEYS.iter().filter(|(_, key, _)| *key == letter).map(|(act, ..)| *act);
        let act = meanings.max_by_key(|act| row.acts.contains(act))?;
        self.has_moved = true;
        match act {
            _ if row.acts.is_empty() => {
                return self.refuse("Nothing was done. Its backlog will come to it.");
            }
            _ if !row.acts.contains(&act) => {
                let possible: Vec<_> = row.acts.iter().map(|act| act.name()).collect();
                return self
                    .refuse(&format!("Nothing was done. Here you can: {}.", possible.join(", ")));
            }
            Act::FollowUp => {
                self.note_for = Some(row);
                self.line.move_cursor(CursorMove::End);
            }
            Act::Stop | Act::Discard if armed != Some((act, row.id.clone())) => {
                let key = letter.to_ascii_uppercase();
                self.notice = Some((
                    Tone::Warning,
                    format!("Press Ctrl-{key} again to {} \"{}\".", act.name(), row.task),
                ));
                self.armed = Some((act, row.id));
            }
            _ => {
                if act == Act::Discard {
                    self.discarded = Some(row.id.clone());
                }
                self.notice = Some((Tone::Quiet, "One moment…".into()));
                return Some(Wish::Act(act, row.id, String::new()));
            }
        }
        None
    }

    fn refuse(&mut self, why: &str) -> Option<Wish> {
        self.notice = Some((Tone::Bad, why.to_owned()));
        None
    }
}

fn help() -> Pager {
    let line = |key: &str, does: &str| format!("{key:16}{does}");
    let acts = KEYS.map(|(act, key, does)| {
        line(&format!("Ctrl-{}", key.to_ascii_uppercase()), &format!("{}: {does}", act.name()))
    });
    let open = line("Enter", "open it; Esc comes back here, and the run goes on");
    Pager::new(section_rows(&[
        Section::new(
            "The selected task",
            Tone::Plain,
            [line("↑ ↓ PgUp PgDn", "select a task"), open]
                .into_iter()
                .chain(acts)
                .chain([line("Ctrl-B", "bring back the task that you last discarded")]),
        ),
        Section::new(
            "A new task",
            Tone::Plain,
            [
                line("Type, and Enter", "start it in the background; it lands as a commit here"),
                line("Alt-Enter, Esc", "add a line; clear the text"),
            ],
        ),
        Section::new(
            "Leaving",
            Tone::Plain,
            [line("Ctrl-C", "close the inbox; every run goes on")],
        ),
    ]))
}
