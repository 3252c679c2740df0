//! What each key does. Letters belong to the answer, so moving about uses other keys.

use std::time::{Duration, Instant};

use ratatui::layout::Size;
use ratatui_textarea::{Input as Press, Key};
use regex::RegexBuilder;
use strum::VariantArray;

use super::content::{Jump, Landmark, Move, Pager};
use super::decode::{Event, press};
use super::help::help;
use super::layout::{Areas, text_area};
use super::prompt::Readiness;
use super::state::{Pane, Request, Search, State};
use crate::core::words::Typed;
use crate::protocol::{Said, Signal, Silence};
use crate::view::Input;

/// How often, at most, the runner is told that the person is at the keys.
const PRESENT_EVERY: Duration = Duration::from_secs(1);
const QUERY_BYTES: usize = 200;

impl State {
    /// Acts on a key or a paste.
    pub(super) fn handle(&mut self, event: Event, now: Instant) {
        self.notice = None;
        if self.prompt.is_some() && now - self.last_present >= PRESENT_EVERY {
            self.last_present = now;
            self.send(Input::Present);
        }
        let is_searching = self.search.as_ref().is_some_and(|search| search.is_typing);
        match event {
            Event::Paste(text) if is_searching => self.retype_search(|query| *query += &text),
            Event::Paste(text) => self.paste(&text),
            Event::Key(key) => self.key(key, is_searching),
        }
    }

    fn paste(&mut self, text: &str) {
        if let Some(prompt) = self.front_prompt_mut()
            && prompt.readiness == Readiness::Open
        {
            self.notice = prompt.paste(text).err();
        }
    }

    /// Hands a key to whatever is in front: the list of keys, a search, the prompt or the pane.
    fn key(&mut self, key: Press, is_searching: bool) {
        match key.key {
            Key::Char('c') if key.ctrl => {
                if !self.view.is_attached {
                    crate::process::hurry();
                }
                self.send(Input::Signal(Signal::Interrupt));
            }
            Key::Char('z') if key.ctrl => self.send(Input::Suspend),
            Key::Char('l') if key.ctrl => self.requests.push(Request::Repaint),
            Key::Char('n') if key.ctrl && self.front_prompt().is_none() => self.begin_note(),
            _ if self.help.is_some() => match scrolling(&key) {
                Some(step) => self.scroll(step),
                None => self.help = None,
            },
            _ if is_searching => self.search_key(&key),
            Key::Esc => self.escape(),
            _ if self.is_for_prompt(&key) => self.prompt_key(key),
            _ => self.pane_key(&key),
        }
    }

    /// Takes in what the editor saved, or why it failed. The text is still to be sent with Enter.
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
        if let Some(prompt) = self.front_prompt_mut()
            && (prompt.picked.is_some() || !prompt.line.is_empty())
        {
            let had_text = prompt.argument().is_some_and(|text| !text.is_empty());
            prompt.clear();
            if had_text {
                self.notice = Some("Cleared. Ctrl-_ brings the text back.".into());
            }
            return;
        }

        let home = self.home();
        let has_prompt = self.front_prompt().is_some();
        if self.view.is_attached && self.pane == home {
            // This leaves the screen, and the run goes on.
            self.send(Input::Signal(Signal::Interrupt));
        } else if self.view.is_attached {
            self.open(home);
        } else if has_prompt && (self.pane != Pane::Output || self.view.running.is_empty()) {
            self.open(Pane::Chat);
        } else if !has_prompt && !matches!(self.pane, Pane::Chat | Pane::Output) {
            self.open(home);
        } else if let Some(running) = self.in_focus().cloned() {
            self.notice = Some(format!("Cancelling {}…", running.label));
            self.send(Input::Cancel(running.id));
        }
    }

    fn is_for_prompt(&self, key: &Press) -> bool {
        let Some(prompt) = self.open_prompt() else { return false };
        let is_writing = !prompt.line.is_empty();
        match key.key {
            Key::Tab | Key::PageUp | Key::PageDown | Key::F(_) => false,
            Key::Up | Key::Down => {
                prompt.is_in_menu() || (prompt.argument().is_some() && is_writing)
            }
            Key::Home | Key::End => is_writing,
            Key::Char(' ') | Key::Enter if self.pane == Pane::Diff && self.note.is_none() => {
                is_writing || prompt.picked.is_some()
            }
            Key::Char(symbol) if "12345<>[]{}=|/?+".contains(symbol) => {
                is_writing
                    || self.note.is_some()
                    || (prompt.takes_text() && self.pane == Pane::Chat)
            }
            _ => true,
        }
    }

    fn prompt_key(&mut self, key: Press) {
        let is_a_note = self.note.is_some();
        self.aim_at_cursor();
        let Some(prompt) = self.note.as_mut().or(self.prompt.as_mut()) else { return };
        let id = prompt.id;
        let is_blank = prompt.line.is_empty();
        let is_enter = key.key == Key::Enter || (key.ctrl && key.key == Key::Char('j'));
        match key.key {
            _ if is_enter && (key.alt || key.ctrl) && prompt.argument().is_some() => {
                prompt.edit(press(Key::Enter));
            }
            // Enter alone may be a key that is still held down from the last card.
            _ if is_enter && is_blank && prompt.picked.is_none() && !prompt.takes_text() => {
                self.notice = Some("Type a choice, or use ← →, and then press Enter.".into());
            }
            _ if is_enter => self.submit(),
            Key::Left | Key::Up if is_blank => prompt.pick(-1),
            Key::Right | Key::Down if is_blank => prompt.pick(1),
            Key::Char('d') if key.ctrl && is_blank && !is_a_note => {
                prompt.readiness = Readiness::Answered;
                self.send(Input::Silent(id, Silence::Closed));
            }
            Key::Char('g') if key.ctrl => {
                if prompt.begin_argument() {
                    self.requests.push(Request::Edit(prompt.argument().unwrap_or_default()));
                } else {
                    self.notice = Some("First select a choice that takes some text.".into());
                }
            }
            _ => prompt.edit(key),
        }
    }

    /// Sends what stands on the answer's line, or says why it is no answer.
    fn submit(&mut self) {
        let is_a_note = self.note.is_some();
        let Some(prompt) = self.front_prompt_mut() else { return };
        let id = prompt.id;
        match prompt.submit() {
            Ok(Some(Typed::Answer(Said { text, .. }))) if is_a_note => {
                self.end_note();
                if !text.is_empty() {
                    self.notice = Some("Your note is queued for the agent's next turn.".into());
                    self.send(Input::Note(text));
                }
            }
            Ok(Some(Typed::Note(text))) => {
                prompt.readiness = Readiness::Answered;
                self.send(Input::Note(text));
            }
            Ok(Some(Typed::Answer(answer))) => {
                prompt.readiness = Readiness::Answered;
                self.prepare_to_stay(answer.word);
                self.send(Input::Answer(id, answer));
            }
            Ok(None) => {}
            Err(why) => self.notice = Some(why),
        }
    }

    fn pane_key(&mut self, key: &Press) {
        if let Some(step) = scrolling(key) {
            return self.scroll(step);
        }
        match key.key {
            Key::Tab if key.shift => self.open(self.pane.previous()),
            Key::Tab => self.open(self.pane.next()),
            Key::Char(digit @ '1'..='5') => {
                self.open(Pane::VARIANTS[digit as usize - '1' as usize]);
            }
            Key::Char('?') | Key::F(1) => self.help = Some(help()),
            Key::Char('/') => self.search = Some(Search { is_typing: true, ..Search::default() }),
            Key::Char('<') => self.open_step(-1),
            Key::Char('>') => self.open_step(1),
            Key::Char('[') if self.search.is_some() => self.find(-1),
            Key::Char(']') if self.search.is_some() => self.find(1),
            Key::Char('[') => self.jump(Jump::Previous(Landmark::Part)),
            Key::Char(']') => self.jump(Jump::Next(Landmark::Part)),
            Key::Char('{') => {
                self.open(Pane::Diff);
                self.jump(Jump::Previous(Landmark::File));
            }
            Key::Char('}') => {
                self.open(Pane::Diff);
                self.jump(Jump::Next(Landmark::File));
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
                if let Some(running) = self.in_focus()
                    && running.timeout_ms.is_some()
                {
                    self.send(Input::Extend(running.id));
                }
            }
            Key::Left => self.outputs.move_focus(-1),
            Key::Right => self.outputs.move_focus(1),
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
        *pattern = if query.is_empty() {
            None
        } else {
            RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build().ok()
        };
        self.find(0);
    }

    fn find(&mut self, step: isize) {
        if let Some(pattern) = self.search.as_ref().and_then(|search| search.pattern.clone())
            && self.with_pager(|pager, size| pager.find(&pattern, step, size)) != Some(true)
        {
            self.notice = Some("No match in this pane.".into());
        }
    }

    fn scroll(&mut self, step: Move) {
        self.with_pager(|pager, size| pager.scroll(step, size));
    }

    fn jump(&mut self, to: Jump) {
        self.with_pager(|pager, size| pager.jump(to, size));
    }

    /// Acts on the rows that are in front, at the size that they are drawn at.
    fn with_pager<T>(&mut self, act: impl FnOnce(&mut Pager, Size) -> T) -> Option<T> {
        let areas = Areas::of(self);
        let (pager, area) = match (&mut self.help, self.pane) {
            (Some(help), _) => (help, areas.pane),
            (_, Pane::Chat) if let Some(area) = areas.output => {
                (&mut self.outputs.focused_mut()?.pager, area)
            }
            (_, Pane::Chat) => (&mut self.chat, areas.pane),
            (_, Pane::Step) => (&mut self.step, areas.pane),
            (_, Pane::Evidence) => (&mut self.evidence, areas.pane),
            (_, Pane::Diff) => (&mut self.diffs.page_mut()?.pager, areas.pane),
            (_, Pane::Output) => {
                let (position, _) = self.outputs.focused()?;
                let area = *areas.output_frames.get(position)?;
                (&mut self.outputs.focused_mut()?.pager, area)
            }
        };
        Some(act(pager, text_area(area).as_size()))
    }
}

/// The move that `key` asks for, if it is one of the keys that scroll.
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
