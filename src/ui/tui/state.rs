//! Everything that the screen shows, and how a new view or the passing of time changes it.

use std::time::{Duration, Instant};

use ratatui::layout::Size;
use regex::Regex;

use super::content::{Diffs, Pager, Seats, Widening, fill_chat, page, section_rows};
use super::layout::is_too_small;
use super::prompt::{Prompt, Readiness};
use super::review::Stay;
use crate::job::scaled;
use crate::protocol::{Card, Span, Tone, Usage};
use crate::ui::ui_channel::SETTLE;
use crate::view::{Input, Running, StepRow, View};

/// A card that comes this long after the last key rings the bell and sends a notification.
const AWAY: Duration = Duration::from_secs(10);

/// What the session must do for the state, which does no I/O itself.
#[derive(Debug)]
pub(super) enum Request {
    Send(Input),
    /// Open the person's editor on this text.
    Edit(String),
    Notify(String),
    Widen(Span, Widening),
    Repaint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pane {
    /// The transcript, and the card.
    Chat,
    Diff,
    Output,
    Step,
    Evidence,
}

impl Pane {
    pub(super) const ALL: [Self; 5] =
        [Self::Chat, Self::Diff, Self::Output, Self::Step, Self::Evidence];
}

#[derive(Default)]
pub(super) struct Search {
    pub(super) query: String,
    pub(super) pattern: Option<Regex>,
    pub(super) is_typing: bool,
}

pub(super) struct State {
    pub(super) view: View,
    pub(super) size: Size,
    pub(super) now: Instant,
    viewed_at: Instant,
    pub(super) last_input: Instant,
    /// When the runner was last told that the person is here.
    pub(super) last_present: Instant,
    pub(super) pane: Pane,
    pub(super) prompt: Option<Prompt>,
    /// A note for the worker. It keeps the keys until it is sent, even if a card opens meanwhile.
    pub(super) note: Option<Prompt>,
    pub(super) chat: Pager,
    pub(super) diffs: Diffs,
    /// Whether the person has asked for the two sides next to each other, or for one column.
    pub(super) wants_split: Option<bool>,
    pub(super) stay: Option<Stay>,
    pub(super) seats: Seats,
    pub(super) step: Pager,
    /// The step that the person opened. The Step pane shows the current one otherwise.
    opened: Option<usize>,
    pub(super) evidence: Pager,
    pub(super) search: Option<Search>,
    /// The list of keys, while it is up.
    pub(super) help: Option<Pager>,
    /// Why the last key did nothing, or what it did.
    pub(super) notice: Option<String>,
    pub(super) requests: Vec<Request>,
}

impl State {
    pub(super) fn new(size: Size, now: Instant) -> Self {
        Self {
            view: View::default(),
            size,
            now,
            viewed_at: now,
            last_input: now,
            last_present: now,
            pane: Pane::Chat,
            prompt: None,
            note: None,
            chat: Pager::default(),
            diffs: Diffs::default(),
            wants_split: None,
            stay: None,
            seats: Seats::default(),
            step: Pager::new(Vec::new()),
            opened: None,
            evidence: Pager::new(Vec::new()),
            search: None,
            help: None,
            notice: None,
            requests: Vec::new(),
        }
    }

    pub(super) fn show(&mut self, view: View, now: Instant) {
        let chat_has_changed =
            (&view.transcript, &view.card) != (&self.view.transcript, &self.view.card);
        (self.view, self.viewed_at, self.now) = (view, now, now);
        let has_begun = self.seats.admit(&self.view.running);
        self.stay.take_if(|_| self.view.being_edited().is_some());
        let mut scope = None;
        match &self.view.card {
            Some((id, card)) if self.prompt.as_ref().is_some_and(|prompt| prompt.id == *id) => {
                if let Some(prompt) =
                    self.prompt.as_mut().filter(|it| it.card.sections != card.sections)
                {
                    prompt.card.sections.clone_from(&card.sections);
                    self.chat = Pager::default();
                    self.notice = warning_of(card);
                }
            }
            Some((id, card)) => {
                self.chat = Pager::default();
                self.prompt = Some(Prompt::new(*id, card.clone()));
                (self.pane, self.opened) = (Pane::Chat, None);
                (self.search, self.help, self.notice) = (None, None, None);
                self.diffs.choose_first();
                // Another card must be read before it is answered.
                if let Some(stay) = self.stay.take().filter(|stay| stay.title == card.title) {
                    (self.pane, self.notice, scope) =
                        (Pane::Diff, warning_of(card), Some(stay.scope));
                }
                if now - self.last_input >= scaled(AWAY) {
                    self.requests.push(Request::Notify(card.title.clone()));
                }
            }
            None if self.stay.is_some() => return self.prompt = None,
            None => {
                if self.prompt.take().is_some() {
                    self.chat = Pager::default();
                    self.pane = Pane::Chat;
                    self.opened = None;
                }
                if has_begun && self.pane == Pane::Chat {
                    self.pane = self.home();
                }
            }
        }
        if chat_has_changed || self.chat.len() == 0 {
            fill_chat(
                &mut self.chat,
                &self.view.transcript,
                self.view.card.as_ref().map(|(_, card)| card),
            );
        }
        let details = self.view.card.iter().flat_map(|(_, card)| &card.details);
        self.evidence.refill(section_rows(&Vec::from_iter(
            self.view.evidence.iter().chain(details).cloned(),
        )));
        self.fill_step();
        scope.into_iter().for_each(|name| self.diffs.choose(name));
    }

    /// The pane that shows what is going on. Seats that work side by side each need a frame.
    pub(super) fn home(&self) -> Pane {
        if self.view.card.is_none() && self.seats.iter().count() > 1 {
            Pane::Output
        } else {
            Pane::Chat
        }
    }

    /// Whether something runs whose output the transcript does not have, such as a check.
    pub(super) fn has_output_to_watch(&self) -> bool {
        let prints = |running: &Running| {
            !running.is_transcribed && self.seats.iter().any(|(id, _)| id == running.id)
        };
        self.view.card.is_none() && self.view.running.iter().any(prints)
    }

    /// The position of the step that the Step pane shows.
    pub(super) fn step_index(&self) -> Option<usize> {
        let last = self.view.steps.len().checked_sub(1)?;
        Some(self.opened.or(self.view.current_step).map_or(last, |index| index.min(last)))
    }

    pub(super) fn shown_step(&self) -> Option<&StepRow> {
        self.view.steps.get(self.step_index()?)
    }

    /// Opens the Step pane, or moves it along the timeline.
    pub(super) fn open_step(&mut self, step: isize) {
        let step = if self.pane == Pane::Step { step } else { 0 };
        self.opened = self.step_index().map(|index| index.saturating_add_signed(step));
        (self.pane, self.step) = (Pane::Step, Pager::new(Vec::new()));
        self.fill_step();
    }

    pub(super) fn open(&mut self, pane: Pane) {
        self.pane = pane;
        if pane == Pane::Chat {
            // A card's own diff is shown beside it.
            self.opened = None;
            self.diffs.choose_first();
        }
        self.fill_step();
    }

    fn fill_step(&mut self) {
        let step = self.step_index().map(|index| &self.view.steps[index]);
        let title =
            |step: &StepRow| format!("{} {}  {}", step.mark.symbol(), step.label, step.detail);
        let rows = |step: &StepRow| page(&title(step), &[&step.body[..], &step.history].concat());
        self.step.refill(step.map(rows).unwrap_or_default());
        let is_opened = self.opened.is_some() || self.pane == Pane::Step;
        self.diffs.offer(&self.view, step.filter(|_| is_opened));
    }

    /// Makes the card wait for quiet again, as after anything that hid it.
    pub(super) fn shut_gate(&mut self) {
        if let Some(prompt) =
            self.prompt.as_mut().filter(|prompt| prompt.readiness != Readiness::Answered)
        {
            prompt.readiness = Readiness::Undrawn;
        }
    }

    pub(super) fn resize(&mut self, size: Size) {
        self.size = size;
        if is_too_small(size) {
            return self.shut_gate();
        }
        self.fit_the_diff();
    }

    /// A frame has reached the terminal. A card counts as drawn once its diff is there too.
    pub(super) fn drawn(&mut self, now: Instant) {
        if let Some(prompt) = &mut self.prompt
            && prompt.readiness == Readiness::Undrawn
            && !is_too_small(self.size)
            && (prompt.card.diff.is_none() || self.diffs.page().is_some())
        {
            prompt.readiness = Readiness::Settling(now + SETTLE);
        }
    }

    /// Bytes came from the terminal, whatever they turn out to be.
    pub(super) fn heard(&mut self, now: Instant) {
        self.last_input = now;
        if let Some(Prompt { readiness: Readiness::Settling(until), .. }) = &mut self.prompt {
            *until = now + SETTLE;
        }
    }

    /// Lets time pass, and says whether the screen changes for it.
    pub(super) fn tick(&mut self, now: Instant) -> bool {
        let is_due = self.next_tick().is_some_and(|due| due <= now);
        self.now = now;
        if let Some(prompt) = &mut self.prompt
            && matches!(prompt.readiness, Readiness::Settling(until) if until <= now)
        {
            prompt.readiness = Readiness::Open;
        }
        is_due
    }

    /// When the screen next changes by itself. At an open card, never.
    pub(super) fn next_tick(&self) -> Option<Instant> {
        let readiness = self.prompt.as_ref().and_then(|prompt| match prompt.readiness {
            Readiness::Settling(until) => Some(until),
            _ => None,
        });
        let second = || self.now + Duration::from_millis(1000 - self.elapsed_ms() % 1000);
        readiness.into_iter().chain((!self.view.running.is_empty()).then(second)).min()
    }

    /// The run's clock. It is shown moving only while something runs.
    pub(super) fn elapsed_ms(&self) -> u64 {
        let since =
            if self.view.running.is_empty() { Duration::ZERO } else { self.now - self.viewed_at };
        self.view.elapsed_ms + since.as_millis() as u64
    }

    /// With what the running calls have reported so far.
    pub(super) fn usage(&self) -> Usage {
        let mut usage = self.view.usage;
        for (id, seat) in self.seats.iter() {
            if self.view.running.iter().any(|running| running.id == id) {
                usage += seat.usage;
            }
        }
        usage
    }

    /// What Esc would cancel: the focused seat, or else the only thing that runs.
    pub(super) fn in_focus(&self) -> Option<&Running> {
        let focus = self.seats.focused().map(|(_, id)| id);
        match self.view.running.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|running| Some(running.id) == focus),
        }
    }

    pub(super) fn open_prompt(&self) -> Option<&Prompt> {
        self.front_prompt().filter(|prompt| prompt.readiness == Readiness::Open)
    }

    /// The one that has the answer's line.
    pub(super) fn front_prompt(&self) -> Option<&Prompt> {
        self.note.as_ref().or(self.prompt.as_ref())
    }

    pub(super) fn front_prompt_mut(&mut self) -> Option<&mut Prompt> {
        self.note.as_mut().or(self.prompt.as_mut())
    }

    pub(super) fn begin_note(&mut self) {
        let Some(worker) = self.view.running.iter().find(|running| running.is_editing) else {
            return;
        };
        let card = Card { title: "A note for the worker's next turn".into(), ..Card::default() };
        let blank = || Prompt { readiness: Readiness::Open, ..Prompt::new(worker.id, card) };
        self.note.get_or_insert_with(blank);
    }

    pub(super) fn end_note(&mut self) {
        self.note = None;
        self.shut_gate();
    }
}

/// What the card opens with, if that is a warning, for a person who is in another pane.
fn warning_of(card: &Card) -> Option<String> {
    let first = card
        .sections
        .iter()
        .find(|it| !it.lines.is_empty())
        .filter(|it| it.tone == Tone::Warning)?;
    Some(if first.heading.is_empty() { &first.lines[0] } else { &first.heading }.clone())
}
