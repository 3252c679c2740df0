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

/// The longest task in bytes. A command line holds no more on Linux.
const TEXT_LIMIT: usize = 100_000;

/// A letter that, with Ctrl, acts on the selected task.
pub(super) struct Shortcut {
    pub(super) act: Act,
    letter: char,
    help: &'static str,
}

impl Shortcut {
    /// The key as a person reads it, such as `Ctrl-R`.
    pub(super) fn key_name(&self) -> String {
        format!("Ctrl-{}", self.letter.to_ascii_uppercase())
    }
}

/// All the shortcuts. Two share a letter where no task offers both.
pub(super) const SHORTCUTS: [Shortcut; 5] = [
    Shortcut { act: Act::Resume, letter: 'r', help: "resume it in the background" },
    Shortcut {
        act: Act::StartAgain,
        letter: 'r',
        help: "start the task afresh, if its work was lost",
    },
    Shortcut { act: Act::FollowUp, letter: 'f', help: "give its agent a note, and continue" },
    Shortcut { act: Act::Stop, letter: 's', help: "stop it; its edits are kept" },
    Shortcut { act: Act::Discard, letter: 'x', help: "take it off this list; nothing is deleted" },
];

/// What the session must do for the state, which does no I/O itself.
pub(super) enum Request {
    /// Open the screen of this live run.
    Attach(String),
    /// Show the record of this run, which has ended.
    Read(String),
    Act {
        act: Act,
        id: String,
        text: String,
    },
    Suspend,
    Leave,
}

/// The list, and all that the person has done in it.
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
    /// Whether the person has chosen a task. Until then, the selection stays on the first.
    has_moved: bool,
}

impl State {
    /// Takes in a new listing, and says whether anything in it is new.
    pub(super) fn show(&mut self, listing: Listing) -> bool {
        let selected = match self.row() {
            Some(old) if self.has_moved => {
                listing.rows.iter().position(|row| row.id == old.id).unwrap_or(self.selected)
            }
            _ => 0,
        };
        self.selected = selected.min(listing.rows.len().saturating_sub(1));
        let is_new = listing != self.listing;
        self.listing = listing;
        is_new
    }

    /// The selected task.
    pub(super) fn row(&self) -> Option<&RunRow> {
        self.listing.rows.get(self.selected)
    }

    /// Takes in what came of an act.
    pub(super) fn show_result(&mut self, result: Result<String>) {
        let sent = std::mem::take(&mut self.sent);
        if result.is_err() && self.line.is_empty() {
            self.line.insert_str(sent);
        }
        self.notice = Some(match result {
            Ok(message) => (Tone::Good, message),
            Err(error) => (Tone::Bad, format!("{error:#}")),
        });
    }

    /// Puts a run's record in front of the list, or says why it could not be read.
    pub(super) fn open_text(&mut self, text: Result<String>) {
        match text {
            Ok(text) => {
                let rows = section_rows(&[Section::new("", Tone::Plain, text.lines())]);
                self.reading = Some(Pager::new(rows));
            }
            Err(error) => self.show_result(Err(error)),
        }
    }

    /// Acts on a key or a paste, and returns what the session must do for it.
    pub(super) fn handle(&mut self, event: Event) -> Option<Request> {
        let armed = self.armed.take();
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

        let page = self.size.height.saturating_sub(5).max(1) as isize;
        match (key.key, key.ctrl) {
            (Key::Char('c'), true) => return Some(Request::Leave),
            (Key::Char('z'), true) => return Some(Request::Suspend),
            _ if self.reading.is_some() => self.scroll_or_close(&key),
            (Key::Char('d'), true) if self.line.is_empty() => return Some(Request::Leave),
            (Key::Esc, _) => {
                self.line = TextArea::default();
                self.note_for = None;
            }
            (Key::Up, _) => self.select(-1),
            (Key::Down, _) => self.select(1),
            (Key::PageUp, _) => self.select(-page),
            (Key::PageDown, _) => self.select(page),
            (Key::Enter, _) if !key.alt => return self.enter(),
            (Key::Enter, _) => self.line.insert_newline(),
            (Key::Char('?'), _) | (Key::F(1), _) if self.line.is_empty() => {
                self.reading = Some(help());
            }
            (Key::Char('b'), true) if self.line.is_empty() => {
                let id = self.discarded.take()?;
                return Some(Request::Act { act: Act::BringBack, id, text: String::new() });
            }
            (Key::Char(letter), true)
                if SHORTCUTS.iter().any(|shortcut| shortcut.letter == letter) =>
            {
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
        self.selected = self.selected.saturating_add_signed(step).min(last);
        self.has_moved = true;
    }

    fn scroll_or_close(&mut self, key: &Press) {
        let size = super::draw::body(self.size).as_size();
        if let Some(pager) = &mut self.reading
            && let Some(step) = scrolling(key)
        {
            pager.scroll(step, size);
        } else {
            self.reading = None;
        }
    }

    fn enter(&mut self) -> Option<Request> {
        if !self.text().trim().is_empty() {
            return Some(self.send_text());
        }
        if self.note_for.is_some() {
            return None;
        }
        let row = self.row()?;
        let run = row.run()?.to_owned();
        Some(if row.activity.is_live() { Request::Attach(run) } else { Request::Read(run) })
    }

    /// Sends what has been typed, as a follow-up or as a new task.
    fn send_text(&mut self) -> Request {
        self.sent = self.text();
        self.line = TextArea::default();
        self.notice = Some((Tone::Quiet, "Starting…".into()));
        self.has_moved = false;
        let text = self.sent.clone();
        match self.note_for.take() {
            Some(row) => Request::Act { act: Act::FollowUp, id: row.id, text },
            None => Request::Act { act: Act::Start, id: String::new(), text },
        }
    }

    /// Carries out the shortcut with this `letter` on the selected task, if that task offers it.
    fn act(&mut self, letter: char, armed: Option<(Act, String)>) -> Option<Request> {
        let row = self.row()?.clone();
        self.has_moved = true;
        if row.acts.is_empty() {
            return self.refuse("Nothing was done. Its backlog will start this task in turn.");
        }
        let Some(shortcut) = SHORTCUTS
            .iter()
            .rfind(|shortcut| shortcut.letter == letter && row.acts.contains(&shortcut.act))
        else {
            let possible: Vec<_> = row.acts.iter().map(|act| act.name()).collect();
            return self
                .refuse(&format!("Nothing was done. Here you can: {}.", possible.join(", ")));
        };

        let act = shortcut.act;
        match act {
            Act::FollowUp => {
                self.note_for = Some(row);
                self.line.move_cursor(CursorMove::End);
            }
            Act::Stop | Act::Discard if armed != Some((act, row.id.clone())) => {
                let key = shortcut.key_name();
                let question = format!("Press {key} again to {} \"{}\".", act.name(), row.task);
                self.notice = Some((Tone::Warning, question));
                self.armed = Some((act, row.id));
            }
            _ => {
                if act == Act::Discard {
                    self.discarded = Some(row.id.clone());
                }
                self.notice = Some((Tone::Quiet, "One moment…".into()));
                return Some(Request::Act { act, id: row.id, text: String::new() });
            }
        }
        None
    }

    fn refuse(&mut self, why: &str) -> Option<Request> {
        self.notice = Some((Tone::Bad, why.to_owned()));
        None
    }
}

fn help() -> Pager {
    let line = |key: &str, does: &str| format!("{key:16}{does}");
    let mut selected_task = vec![
        line("↑ ↓ PgUp PgDn", "select a task"),
        line("Enter", "open it; Esc comes back here, and the run goes on"),
    ];
    for shortcut in &SHORTCUTS {
        let does = format!("{}: {}", shortcut.act.name(), shortcut.help);
        selected_task.push(line(&shortcut.key_name(), &does));
    }
    selected_task.push(line("Ctrl-B", "bring back the task that you last discarded"));
    let new_task = [
        line("Type, and Enter", "start it in the background; it lands as a commit here"),
        line("Alt-Enter, Esc", "add a line; clear the text"),
    ];
    let leaving = [line("Ctrl-C", "close the inbox; every run goes on")];

    Pager::new(section_rows(&[
        Section::new("The selected task", Tone::Plain, selected_task),
        Section::new("A new task", Tone::Plain, new_task),
        Section::new("Leaving", Tone::Plain, leaving),
    ]))
}
