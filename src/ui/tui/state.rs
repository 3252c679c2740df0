//! Everything that the screen shows, and how a new view or the passing of time changes it.

use std::time::{Duration, Instant};

use ratatui::layout::Size;
use regex::Regex;
use strum::{Display, VariantArray};

use super::content::{Diffs, Outputs, Pager, Widening, fill_chat, page, section_rows};
use super::layout::is_too_small;
use super::prompt::{Prompt, Readiness};
use super::review::Stay;
use crate::job::scaled;
use crate::protocol::{Card, Id, Span, Tone, Usage};
use crate::ui::ui_channel::SETTLE;
use crate::ui::wording::step_title;
use crate::view::{Input, Running, StepRow, View};

/// A card that comes this long after the last key rings the bell and sends a notification.
const AWAY: Duration = Duration::from_secs(10);

/// What the session must do for the state, which does no I/O itself.
#[derive(Debug)]
pub(super) enum Request {
    Send(Input),
    /// Open the person's editor on this text.
    Edit(String),
    /// Send a desktop notification with this text.
    Notify(String),
    /// Load more of a file in the diff of this span.
    Widen(Span, Widening),
    Repaint,
}

/// What the main part of the screen shows, in the order of the tabs.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
pub(super) enum Pane {
    /// The transcript, and the card.
    Chat,
    Diff,
    Output,
    Step,
    Evidence,
}

impl Pane {
    /// The pane to the right, or the first after the last.
    pub(super) fn next(self) -> Self {
        Self::VARIANTS[(self as usize + 1) % Self::VARIANTS.len()]
    }

    /// The pane to the left, or the last before the first.
    pub(super) fn previous(self) -> Self {
        let count = Self::VARIANTS.len();
        Self::VARIANTS[(self as usize + count - 1) % count]
    }
}

/// A search in the open pane.
#[derive(Default)]
pub(super) struct Search {
    pub(super) query: String,
    pub(super) pattern: Option<Regex>,
    pub(super) is_typing: bool,
}

/// The last view, and all that the person has done on this screen.
pub(super) struct State {
    pub(super) view: View,
    pub(super) size: Size,
    pub(super) now: Instant,
    /// When the view came.
    viewed_at: Instant,
    pub(super) last_input: Instant,
    /// When the runner was last told that the person is here.
    pub(super) last_present: Instant,
    pub(super) pane: Pane,
    pub(super) prompt: Option<Prompt>,
    /// A note for the agent. It keeps the keys until it is sent, even if a card opens meanwhile.
    pub(super) note: Option<Prompt>,
    pub(super) chat: Pager,
    pub(super) diffs: Diffs,
    /// Whether the person has asked for the two sides next to each other, or for one column.
    pub(super) wants_split: Option<bool>,
    pub(super) stay: Option<Stay>,
    pub(super) outputs: Outputs,
    pub(super) step: Pager,
    /// The step that the person opened. The Step pane shows the current one otherwise.
    opened_step: Option<usize>,
    pub(super) evidence: Pager,
    pub(super) search: Option<Search>,
    /// The list of keys, while it is up.
    pub(super) help: Option<Pager>,
    /// Why the last key did nothing, or what it did.
    pub(super) notice: Option<String>,
    pub(super) requests: Vec<Request>,
}

impl State {
    /// The state of a window of `size`, before any view has come.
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
            outputs: Outputs::default(),
            step: Pager::new(Vec::new()),
            opened_step: None,
            evidence: Pager::new(Vec::new()),
            search: None,
            help: None,
            notice: None,
            requests: Vec::new(),
        }
    }

    /// Takes in a new view of the run.
    pub(super) fn show(&mut self, view: View, now: Instant) {
        let chat_has_changed =
            view.transcript != self.view.transcript || view.card != self.view.card;
        self.view = view;
        self.viewed_at = now;
        self.now = now;
        let work_has_begun = self.outputs.admit(&self.view.running);
        if self.view.being_edited().is_some() {
            self.stay = None;
        }

        let mut scope = None;
        let prompt_id = self.prompt.as_ref().map(|prompt| prompt.id);
        match &self.view.card {
            Some((id, _)) if prompt_id == Some(*id) => self.update_card(),
            Some((id, card)) => scope = self.open_card(*id, card.clone()),
            None if self.stay.is_some() => {
                // The card is about to return, so everything stays where it is.
                self.prompt = None;
                return;
            }
            None => self.close_card(work_has_begun),
        }

        if chat_has_changed || self.chat.len() == 0 {
            let card = self.view.card.as_ref().map(|(_, card)| card);
            fill_chat(&mut self.chat, &self.view.transcript, card);
        }
        self.fill_evidence();
        self.fill_step();
        if let Some(name) = scope {
            self.diffs.choose(name);
        }
    }

    /// Takes in any new sections of the card that is open, and keeps what has been typed.
    fn update_card(&mut self) {
        if let Some((_, card)) = &self.view.card
            && let Some(prompt) = &mut self.prompt
            && prompt.card.sections != card.sections
        {
            prompt.card.sections.clone_from(&card.sections);
            self.chat = Pager::default();
            self.notice = warning_of(card);
        }
    }

    /// Puts a new card in front. If the person stays in a diff instead, this returns its name.
    fn open_card(&mut self, id: Id, card: Card) -> Option<&'static str> {
        self.chat = Pager::default();
        self.pane = Pane::Chat;
        self.opened_step = None;
        self.search = None;
        self.help = None;
        self.notice = None;
        self.diffs.choose_first();

        // Another card than the one that was answered from the diff must be read first.
        let stay = self.stay.take().filter(|stay| stay.title == card.title);
        if stay.is_some() {
            self.pane = Pane::Diff;
            self.notice = warning_of(&card);
        }
        if self.now - self.last_input >= scaled(AWAY) {
            self.requests.push(Request::Notify(card.title.clone()));
        }
        self.prompt = Some(Prompt::new(id, card));
        stay.map(|stay| stay.scope)
    }

    /// Takes away any card, and turns to the work that has begun.
    fn close_card(&mut self, work_has_begun: bool) {
        if self.prompt.take().is_some() {
            self.chat = Pager::default();
            self.pane = Pane::Chat;
            self.opened_step = None;
        }
        if work_has_begun && self.pane == Pane::Chat {
            self.pane = self.home();
        }
    }

    fn fill_evidence(&mut self) {
        let mut sections = self.view.evidence.clone();
        if let Some((_, card)) = &self.view.card {
            sections.extend_from_slice(&card.details);
        }
        self.evidence.refill(section_rows(&sections));
    }

    /// The pane that shows what is going on. Work that runs side by side needs a frame each.
    pub(super) fn home(&self) -> Pane {
        if self.view.card.is_none() && self.outputs.iter().count() > 1 {
            Pane::Output
        } else {
            Pane::Chat
        }
    }

    /// Whether something runs whose output the transcript does not have, such as a check.
    pub(super) fn has_output_to_watch(&self) -> bool {
        let prints = |running: &Running| {
            !running.is_transcribed && self.outputs.iter().any(|(id, _)| id == running.id)
        };
        self.view.card.is_none() && self.view.running.iter().any(prints)
    }

    /// The position of the step that the Step pane shows.
    pub(super) fn step_index(&self) -> Option<usize> {
        let last = self.view.steps.len().checked_sub(1)?;
        let index = self.opened_step.or(self.view.current_step).unwrap_or(last);
        Some(index.min(last))
    }

    /// The step that the Step pane shows.
    pub(super) fn shown_step(&self) -> Option<&StepRow> {
        self.view.steps.get(self.step_index()?)
    }

    /// Opens the Step pane, or moves it along the timeline.
    pub(super) fn open_step(&mut self, step: isize) {
        let step = if self.pane == Pane::Step { step } else { 0 };
        self.opened_step = self.step_index().map(|index| index.saturating_add_signed(step));
        self.pane = Pane::Step;
        self.step = Pager::new(Vec::new());
        self.fill_step();
    }

    /// Changes to `pane`.
    pub(super) fn open(&mut self, pane: Pane) {
        self.pane = pane;
        if pane == Pane::Chat {
            // A card's own diff is shown beside it.
            self.opened_step = None;
            self.diffs.choose_first();
        }
        self.fill_step();
    }

    fn fill_step(&mut self) {
        let step = self.step_index().map(|index| &self.view.steps[index]);
        let rows = match step {
            Some(step) => page(&step_title(step), &[&step.body[..], &step.history].concat()),
            None => Vec::new(),
        };
        self.step.refill(rows);
        let is_opened = self.opened_step.is_some() || self.pane == Pane::Step;
        self.diffs.offer(&self.view, if is_opened { step } else { None });
    }

    /// Makes the card wait to be drawn and for quiet again, as after anything that hid it.
    pub(super) fn hold_keys(&mut self) {
        if let Some(prompt) = &mut self.prompt
            && prompt.readiness != Readiness::Answered
        {
            prompt.readiness = Readiness::Undrawn;
        }
    }

    /// Takes in the window's size.
    pub(super) fn resize(&mut self, size: Size) {
        self.size = size;
        if is_too_small(size) {
            return self.hold_keys();
        }
        self.fit_the_diff();
    }

    /// Notes that a frame has reached the terminal. A card counts as drawn once its diff is there too.
    pub(super) fn drawn(&mut self, now: Instant) {
        if let Some(prompt) = &mut self.prompt
            && prompt.readiness == Readiness::Undrawn
            && !is_too_small(self.size)
            && (prompt.card.diff.is_none() || self.diffs.page().is_some())
        {
            prompt.readiness = Readiness::Settling(now + SETTLE);
        }
    }

    /// Notes that bytes came from the terminal, whatever they turn out to be.
    pub(super) fn input_arrived(&mut self, now: Instant) {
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
        let card_opens = match &self.prompt {
            Some(Prompt { readiness: Readiness::Settling(until), .. }) => Some(*until),
            _ => None,
        };
        if self.view.running.is_empty() {
            return card_opens;
        }
        let next_second = self.now + Duration::from_millis(1000 - self.elapsed_ms() % 1000);
        Some(card_opens.unwrap_or(next_second).min(next_second))
    }

    /// The run's clock. It is shown moving only while something runs.
    pub(super) fn elapsed_ms(&self) -> u64 {
        let since =
            if self.view.running.is_empty() { Duration::ZERO } else { self.now - self.viewed_at };
        self.view.elapsed_ms + since.as_millis() as u64
    }

    /// What the run has used, with what the running calls have reported so far.
    pub(super) fn usage(&self) -> Usage {
        let mut usage = self.view.usage;
        for (id, output) in self.outputs.iter() {
            if self.view.running.iter().any(|running| running.id == id) {
                usage += output.usage;
            }
        }
        usage
    }

    /// What Esc would cancel: the work whose output has the focus, or else the only thing that runs.
    pub(super) fn in_focus(&self) -> Option<&Running> {
        let focus = self.outputs.focused().map(|(_, id)| id);
        match self.view.running.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|running| Some(running.id) == focus),
        }
    }

    /// The prompt in front, if it takes keys at the moment.
    pub(super) fn open_prompt(&self) -> Option<&Prompt> {
        self.front_prompt().filter(|prompt| prompt.readiness == Readiness::Open)
    }

    /// The prompt that has the answer's line: a note if one is being written, and else the card's.
    pub(super) fn front_prompt(&self) -> Option<&Prompt> {
        self.note.as_ref().or(self.prompt.as_ref())
    }

    /// As [`Self::front_prompt`], for changing it.
    pub(super) fn front_prompt_mut(&mut self) -> Option<&mut Prompt> {
        self.note.as_mut().or(self.prompt.as_mut())
    }

    /// Opens a line for a note, if an agent is editing.
    pub(super) fn begin_note(&mut self) {
        let Some(worker) = self.view.running.iter().find(|running| running.is_editing) else {
            return;
        };
        let card = Card { title: "A note for the agent's next turn".into(), ..Card::default() };
        let mut note = Prompt::new(worker.id, card);
        note.readiness = Readiness::Open;
        self.note.get_or_insert(note);
    }

    /// Closes the note. A card that opened behind it must be drawn before it takes keys.
    pub(super) fn end_note(&mut self) {
        self.note = None;
        self.hold_keys();
    }
}

/// What the card opens with, if that is a warning, for a person who is in another pane.
fn warning_of(card: &Card) -> Option<String> {
    let first = card.sections.iter().find(|section| !section.lines.is_empty())?;
    if first.tone != Tone::Warning {
        return None;
    }
    let text = if first.heading.is_empty() { &first.lines[0] } else { &first.heading };
    Some(text.clone())
}
