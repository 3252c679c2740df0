//! What each key does. Letters belong to the answer, so moving about uses other keys.

use std::time::{Duration, Instant};

use ratatui::layout::Size;
use ratatui_textarea::{Input as Press, Key};
use regex::RegexBuilder;

use super::content::{Jump, Landmark, Move, Pager, section_rows};
use super::decode::{Event, press};
use super::layout::{Areas, text_area};
use super::prompt::Readiness;
use super::state::{Pane, Request, Search, State};
use crate::core::words::Typed;
use crate::protocol::{Said, Section, Signal, Silence, Tone};
use crate::view::Input;

const PRESENT_EVERY: Duration = Duration::from_secs(1);
const QUERY_BYTES: usize = 200;

const KEYS: [(&str, &[(&str, &str)]); 4] = [
    (
        "At a card",
        &[
            ("a r s, or a word", "select approve, reject, stop or that choice"),
            ("a sentence", "write to the agent; its card shows the message first"),
            ("← →", "select a choice, and reach those under more…"),
            ("Enter", "confirm it (Esc takes the selection back)"),
            ("Alt-Enter, Ctrl-J", "new line in a note"),
            ("Ctrl-G", "write the note in $VISUAL or $EDITOR"),
        ],
    ),
    (
        "Looking around",
        &[
            ("Tab, 1 to 5", "change pane; < and > walk through the steps"),
            ("↑ ↓ PgUp PgDn", "scroll; Home and End go to the ends"),
            ("/", "search this pane"),
            ("[ ]   { }", "previous or next hunk, section or match; file"),
        ],
    ),
    (
        "In the diff",
        &[
            ("Space", "go to a listed file; fold a file at its name; show more lines"),
            ("drop, comment", "then Enter: act on the file, hunk or line at the cursor"),
            ("=   |", "the whole run's diff, or a part of it; side by side"),
        ],
    ),
    (
        "While work runs",
        &[
            ("Esc   +", "cancel it; give it more time (← → choose which)"),
            ("2   Ctrl-N", "see the edits so far; leave the worker a note"),
            ("Ctrl-C   Ctrl-Z", "stop the run (from the inbox, leave it); suspend it"),
        ],
    ),
];

fn help() -> Pager {
    let sections = KEYS.map(|(heading, keys)| {
        Section::new(heading, Tone::Plain, keys.iter().map(|(key, does)| format!("{key:19}{does}")))
    });
    Pager::new(section_rows(&sections))
}

impl State {
    pub(super) fn handle(&mut self, event: Event, now: Instant) {
        self.notice = None;
        if self.prompt.is_some() && now - self.last_present >= PRESENT_EVERY {
            self.last_present = now;
            self.send(Input::Present);
        }
        let is_searching = self.search.as_ref().is_some_and(|search| search.is_typing);
        match event {
            Event::Paste(text) if is_searching => self.retype_search(|query| *query += &text),
            Event::Paste(text) => {
                let prompt =
                    self.front_prompt_mut().filter(|prompt| prompt.readiness == Readiness::Open);
                self.notice = prompt.and_then(|prompt| prompt.paste(&text).err());
            }
            Event::Key(Press { key: Key::Char('c'), ctrl: true, .. }) => {
                if !self.view.is_attached {
                    crate::process::hurry();
                }
                self.send(Input::Signal(Signal::Interrupt));
            }
            Event::Key(Press { key: Key::Char('z'), ctrl: true, .. }) => self.send(Input::Suspend),
            Event::Key(Press { key: Key::Char('l'), ctrl: true, .. }) => {
                self.requests.push(Request::Repaint);
            }
            Event::Key(Press { key: Key::Char('n'), ctrl: true, .. })
                if self.front_prompt().is_none() =>
            {
                self.begin_note()
            }
            Event::Key(key) if self.help.is_some() => match scrolling(&key) {
                Some(step) => self.page(|pager, size| pager.scroll(step, size)).unwrap_or(()),
                None => self.help = None,
            },
            Event::Key(key) if is_searching => self.search_key(&key),
            Event::Key(Press { key: Key::Esc, .. }) => self.escape(),
            Event::Key(key) if self.is_for_prompt(&key) => self.prompt_key(key),
            Event::Key(key) => self.pane_key(&key),
        }
    }

    /// The editor has ended. What it gives is still to be sent with Enter.
    pub(super) fn edited(&mut self, text: Result<String, String>) {
        match (text, self.front_prompt_mut()) {
            (Ok(text), Some(prompt)) if prompt.argument().is_some() || prompt.line.is_empty() => {
                prompt.set_argument(&text);
            }
            (text, _) => self.notice = text.err(),
        }
    }

    fn send(&mut self, input: Input) {
        self.requests.push(Request::Send(input));
    }

    /// Backs out of one thing at a time, and cancels only when there is nothing else to leave.
    fn escape(&mut self) {
        if self.search.take().is_some() {
            return;
        }
        if self.note.as_ref().is_some_and(|note| note.line.is_empty()) {
            return self.end_note();
        }
        let home = self.home();
        match self.note.as_mut().or(self.prompt.as_mut()) {
            Some(prompt) if prompt.picked.is_some() || !prompt.line.is_empty() => {
                if prompt.argument().is_some_and(|text| !text.is_empty()) {
                    self.notice = Some("Cleared. Ctrl-_ brings the text back.".into());
                }
                prompt.clear();
            }
            _ if self.view.is_attached && self.pane == home => {
                self.send(Input::Signal(Signal::Interrupt))
            }
            _ if self.view.is_attached => self.open(home),
            Some(_) if self.pane != Pane::Output || self.view.running.is_empty() => {
                self.open(Pane::Chat)
            }
            None if !matches!(self.pane, Pane::Chat | Pane::Output) => self.open(home),
            _ => {
                if let Some(running) = self.in_focus().cloned() {
                    self.notice = Some(format!("Cancelling {}…", running.label));
                    self.send(Input::Cancel(running.id));
                }
            }
        }
    }

    fn is_for_prompt(&self, key: &Press) -> bool {
        let Some(prompt) = self.open_prompt() else { return false };
        let is_writing = !prompt.line.is_empty();
        match key.key {
            Key::Tab | Key::PageUp | Key::PageDown | Key::F(_) => false,
            Key::Up | Key::Down => prompt.is_in_menu() || prompt.argument().is_some() && is_writing,
            Key::Home | Key::End => is_writing,
            Key::Char(' ') | Key::Enter if self.pane == Pane::Diff && self.note.is_none() => {
                is_writing || prompt.picked.is_some()
            }
            Key::Char(symbol) if "12345<>[]{}=|/?+".contains(symbol) => {
                is_writing || self.note.is_some() || prompt.takes_text() && self.pane == Pane::Chat
            }
            _ => true,
        }
    }

    fn prompt_key(&mut self, key: Press) {
        let is_a_note = self.note.is_some();
        self.aim();
        let Some(prompt) = self.note.as_mut().or(self.prompt.as_mut()) else { return };
        let (id, is_blank) = (prompt.id, prompt.line.is_empty());
        let is_enter = key.key == Key::Enter || key.ctrl && key.key == Key::Char('j');
        match key.key {
            _ if is_enter && (key.alt || key.ctrl) && prompt.argument().is_some() => {
                prompt.edit(press(Key::Enter));
            }
            // Enter alone may be a key that is still held down from the last card.
            _ if is_enter && is_blank && prompt.picked.is_none() && !prompt.takes_text() => {
                self.notice = Some("Type a choice, or use ← →, and then press Enter.".into());
            }
            _ if is_enter => match prompt.submit() {
                Ok(Some(Typed::Answer(Said { text, .. }))) if is_a_note => {
                    self.end_note();
                    if !text.is_empty() {
                        self.notice =
                            Some("Your note is queued for the worker's next turn.".into());
                        self.send(Input::Note(text));
                    }
                }
                Ok(Some(Typed::Note(text))) => {
                    prompt.readiness = Readiness::Answered;
                    self.send(Input::Note(text));
                }
                Ok(Some(Typed::Answer(said))) => {
                    prompt.readiness = Readiness::Answered;
                    self.sent(said.word);
                    self.send(Input::Answer(id, said));
                }
                Ok(None) => {}
                Err(why) => self.notice = Some(why),
            },
            Key::Left | Key::Up if is_blank => prompt.pick(-1),
            Key::Right | Key::Down if is_blank => prompt.pick(1),
            Key::Char('d') if key.ctrl && is_blank && !is_a_note => {
                prompt.readiness = Readiness::Answered;
                self.send(Input::Silent(id, Silence::Closed));
            }
            Key::Char('g') if key.ctrl => match prompt.begin_argument() {
                true => self.requests.push(Request::Edit(prompt.argument().unwrap_or_default())),
                false => self.notice = Some("First select a choice that takes some text.".into()),
            },
            _ => prompt.edit(key),
        }
    }

    fn pane_key(&mut self, key: &Press) {
        if let Some(step) = scrolling(key) {
            return self.page(|pager, size| pager.scroll(step, size)).unwrap_or(());
        }
        let turn = |step| Pane::ALL[(self.pane as usize + step) % Pane::ALL.len()];
        match key.key {
            Key::Tab => self.open(turn(if key.shift { Pane::ALL.len() - 1 } else { 1 })),
            Key::Char(digit @ '1'..='5') => self.open(Pane::ALL[digit as usize - '1' as usize]),
            Key::Char('?') | Key::F(1) => self.help = Some(help()),
            Key::Char('/') => self.search = Some(Search { is_typing: true, ..Search::default() }),
            Key::Char('<') => self.open_step(-1),
            Key::Char('>') => self.open_step(1),
            Key::Char('[') if self.search.is_some() => self.find(-1),
            Key::Char(']') if self.search.is_some() => self.find(1),
            Key::Char(bracket @ ('[' | ']')) => {
                let to = if bracket == ']' { Jump::Next } else { Jump::Previous };
                self.page(|pager, size| pager.jump(to(Landmark::Part), size));
            }
            Key::Char(brace @ ('{' | '}')) => {
                self.open(Pane::Diff);
                let to = if brace == '}' { Jump::Next } else { Jump::Previous };
                self.page(|pager, size| pager.jump(to(Landmark::File), size));
            }
            Key::Char('=') => {
                self.open(Pane::Diff);
                self.diffs.choose_next();
            }
            Key::Char(' ') | Key::Enter if self.pane == Pane::Diff => self.open_under_the_cursor(),
            Key::Char('|') => {
                self.wants_split = self.diffs.page().map(|page| !page.is_split());
                self.open(Pane::Diff);
            }
            Key::Char('+') => {
                if let Some(running) =
                    self.in_focus().filter(|running| running.timeout_ms.is_some())
                {
                    self.send(Input::Extend(running.id));
                }
            }
            Key::Left => self.seats.move_focus(-1),
            Key::Right => self.seats.move_focus(1),
            _ => {}
        }
    }

    fn search_key(&mut self, key: &Press) {
        match (key.key, &mut self.search) {
            (Key::Enter, Some(search)) if search.pattern.is_some() => search.is_typing = false,
            (Key::Enter | Key::Esc, _) => self.search = None,
            (Key::Backspace, _) => self.retype_search(|query| _ = query.pop()),
            (Key::Char('u'), _) if key.ctrl => self.retype_search(String::clear),
            (Key::Char(typed), _) if !key.ctrl => self.retype_search(|query| query.push(typed)),
            _ => self.pane_key(key),
        }
    }

    fn retype_search(&mut self, change: impl FnOnce(&mut String)) {
        let Some(Search { query, pattern, .. }) = &mut self.search else { return };
        change(query);
        query.truncate(query.floor_char_boundary(QUERY_BYTES));
        let built = RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build();
        *pattern = built.ok().filter(|_| !query.is_empty());
        self.find(0);
    }

    fn find(&mut self, step: isize) {
        if let Some(pattern) = self.search.as_ref().and_then(|search| search.pattern.clone())
            && self.page(|pager, size| pager.find(&pattern, step, size)) != Some(true)
        {
            self.notice = Some("No match in this pane.".into());
        }
    }

    /// Acts on the rows that are in front, at the size that they are drawn at.
    fn page<T>(&mut self, act: impl FnOnce(&mut Pager, Size) -> T) -> Option<T> {
        let areas = Areas::of(self);
        let (pager, area) = match (&mut self.help, self.pane) {
            (Some(help), _) => (help, areas.pane),
            (_, Pane::Chat) if let Some(area) = areas.output => {
                (&mut self.seats.focused_mut()?.pager, area)
            }
            (_, Pane::Chat) => (&mut self.chat, areas.pane),
            (_, Pane::Step) => (&mut self.step, areas.pane),
            (_, Pane::Evidence) => (&mut self.evidence, areas.pane),
            (_, Pane::Diff) => (&mut self.diffs.page_mut()?.pager, areas.pane),
            (_, Pane::Output) => {
                let area = *areas.seats.get(self.seats.focused()?.0)?;
                (&mut self.seats.focused_mut()?.pager, area)
            }
        };
        Some(act(pager, text_area(area).as_size()))
    }
}

pub(super) fn scrolling(key: &Press) -> Option<Move> {
    Some(match key.key {
        Key::Up => Move::Lines(-1),
        Key::Down => Move::Lines(1),
        Key::PageUp => Move::Pages(-1),
        Key::PageDown => Move::Pages(1),
        Key::Home => Move::Start,
        Key::End => Move::End,
        _ => return None,
    })
}
