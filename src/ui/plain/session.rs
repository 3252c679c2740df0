//! The plain front end's thread: print, and read a line when a card is open.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lines::{Lines, typed};
use super::transcript::{Transcript, choices};
use crate::core::words::{ANSWER_LIMIT, Typed, parse_answer};
use crate::job::scaled;
use crate::process;
use crate::protocol::{Card, Id, Reply, Silence, Word};
use crate::text::{first_line, safe_line};
use crate::ui::feed::output_line;
use crate::ui::print::sections_text;
use crate::ui::ui_channel::{
    Heard, Inbox, Message, SETTLE, Stdin, discard_typed_input, is_at_a_terminal,
};
use crate::ui::wording::{time_spent, unsent_comments};
use crate::view::{Input, Port, View};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);
/// Without this limit, a pipe that never gives a valid answer would be read for ever.
const MOST_REFUSED: usize = 100;

/// Piped answers that one run read and did not use, which belong to the next run of a backlog.
static UNUSED: Mutex<Option<Lines>> = Mutex::new(None);

enum Phase {
    /// No card awaits an answer. A progress line is due at this time.
    Working(Instant),
    /// The choices appear at this time, unless more input comes first.
    Settling(Instant),
    Asking,
}

struct Session {
    inbox: Inbox,
    port: Port,
    view: View,
    shown_at: Instant,
    transcript: Transcript,
    phase: Phase,
    lines: Lines,
    /// The last answer that was given here.
    said: Option<(Id, Word)>,
    /// Whether a person types the answers. If not, they were all given in advance.
    typed: bool,
    /// The card at which the person has been asked whether to accept the work over their comments.
    warned_at: Option<Id>,
    input_ended: bool,
    /// Piped lines that were no answer to the open card.
    refused: usize,
    /// Nobody can read a card any more, so no answer to one counts.
    output_closed: bool,
    bracketed_paste: bool,
}

/// `first` is where another front end left off.
pub(in crate::ui) fn run(inbox: Inbox, port: Port, first: Option<View>) {
    let mut session = Session {
        inbox,
        port,
        view: View::default(),
        shown_at: Instant::now(),
        transcript: Transcript::default(),
        phase: Phase::Working(Instant::now() + scaled(PROGRESS_EVERY)),
        lines: UNUSED.lock().ok().and_then(|mut unused| unused.take()).unwrap_or_default(),
        said: None,
        typed: io::stdin().is_terminal(),
        warned_at: None,
        input_ended: false,
        refused: 0,
        output_closed: false,
        bracketed_paste: false,
    };
    if let Some(view) = first {
        session.show(view);
    }
    loop {
        while let Some(message) = session.inbox.message() {
            match message {
                Message::Show(view) => session.show(*view),
                Message::Suspend(_receipt) => session.set_bracketed_paste(false),
                Message::Resume if matches!(session.phase, Phase::Working(_)) => {}
                Message::Resume => session.settle(),
                Message::Close(_receipt) => return session.close(),
            }
        }
        session.advance();
    }
}

impl Session {
    fn show(&mut self, view: View) {
        let id = |view: &View| view.card.as_ref().map(|(id, _)| *id);
        let is_new = id(&view) != id(&self.view);
        if is_new || self.view.running.is_empty() && view.card.is_none() {
            self.stop_asking();
            self.inbox.take_feeds();
        }
        let mut text = self.answer_from_elsewhere(&view).unwrap_or_default();
        text += &self.transcript.news(&view);
        if let Some((_, card)) = view.card.as_ref().filter(|_| is_new) {
            text += &self.transcript.card(&view, card, &self.port);
        }
        if let Some(((_, now), (_, before))) =
            view.card.as_ref().zip(self.view.card.as_ref()).filter(|_| !is_new)
        {
            let news: Vec<_> =
                now.sections.iter().filter(|it| !before.sections.contains(it)).cloned().collect();
            let prompt = if matches!(self.phase, Phase::Asking) { "> " } else { "" };
            text.extend((!news.is_empty()).then(|| format!("\n{}{prompt}", sections_text(&news))));
        }
        self.print(&text);
        (self.view, self.shown_at) = (view, Instant::now());
        if is_new && self.view.card.is_some() {
            self.settle();
        }
    }

    /// A log should show every answer, and nothing has echoed this one.
    fn answer_from_elsewhere(&self, next: &View) -> Option<String> {
        let (shown, _) = self.view.card.as_ref()?;
        let Some((id, Reply::Said(said))) = &next.answered else { return None };
        let is_ours = self.said == Some((*id, said.word));
        let answer = format!("{} {}", said.word.spelling(), first_line(&said.text, 200));
        let place = if next.page.is_some() { "on the page" } else { "from the inbox" };
        (id == shown && !is_ours)
            .then(|| format!("Answered {place}: {}\n", safe_line(answer.trim_end())))
    }

    fn settle(&mut self) {
        let quiet = if self.typed { SETTLE } else { Duration::ZERO };
        self.phase = Phase::Settling(Instant::now() + quiet);
        self.set_bracketed_paste(true);
    }

    /// Does what is due, or sleeps until something may be.
    fn advance(&mut self) {
        let now = Instant::now();
        match (&self.phase, self.view.card.clone()) {
            (&Phase::Settling(until), Some(_)) if now < until => {
                let input = if self.input_ended { Stdin::Ignore } else { Stdin::Read };
                match self.inbox.wait(input, Some(until - now)) {
                    Heard::Input(_) => self.settle(),
                    Heard::EndOfInput => self.input_ended = true,
                    Heard::Other => {}
                }
            }
            (Phase::Settling(_), Some((_, card))) => {
                if self.typed {
                    discard_typed_input();
                    self.lines = Lines::default();
                }
                let mut text = choices(&card, self.view.page.as_deref());
                if self.typed && card.takes_a_message() {
                    text += "Or write a sentence to the agent.\n";
                }
                self.print(&(text + "> "));
                self.phase = Phase::Asking;
            }
            (Phase::Asking, Some((id, card))) => self.ask(id, &card),
            (&Phase::Working(due), _) if now < due => {
                drop(self.inbox.wait(Stdin::Ignore, Some(due - now)))
            }
            _ => self.report_progress(),
        }
    }

    fn ask(&mut self, id: Id, card: &Card) {
        let mut line = self.lines.next_line();
        if line.is_none() && self.lines.is_over_limit() {
            self.print(&format!("\nThat line is over the limit of {ANSWER_LIMIT} characters."));
            (self.lines, self.input_ended) = (Lines::default(), true);
        }
        if self.input_ended && !self.typed {
            line = line.or_else(|| self.lines.rest());
        }
        match line.filter(|_| !self.output_closed) {
            Some(line) => self.take(id, card, &line),
            None if self.input_ended || self.output_closed => {
                self.stop_asking();
                match self.view.page {
                    Some(_) => self.print("No input is left here, so this waits for the page.\n"),
                    None if process::is_in_background() => {
                        self.print("This waits for an answer from the inbox.\n")
                    }
                    None => self.port.send(Input::Silent(id, Silence::Closed)),
                }
            }
            None => match self.inbox.wait(Stdin::Read, None) {
                Heard::Input(bytes) => self.lines.push(&bytes),
                Heard::EndOfInput => self.input_ended = true,
                Heard::Other => {}
            },
        }
    }

    fn take(&mut self, id: Id, card: &Card, line: &str) {
        // Nothing echoes a piped answer, and a log should show it.
        if !self.typed || !io::stdout().is_terminal() {
            self.print(&(safe_line(&first_line(&self.port.masker().mask(line), 200)) + "\n"));
        }
        // A script's lines are words only. Its empty line is an answer, or the rest would shift.
        let answer = if self.typed {
            typed(card, line)
        } else {
            parse_answer(&Card { needs_text: false, ..card.clone() }, line).map(Typed::Answer)
        };
        match answer {
            Ok(Typed::Answer(said))
                if self.typed
                    && card.passes_over_comments(said.word)
                    && self.warned_at != Some(id) =>
            {
                self.warned_at = Some(id);
                let warning = unsent_comments(card.waiting_comments);
                self.print(&format!(
                    "{warning} Say `revise`, or `{}` again.\n> ",
                    said.word.spelling()
                ));
            }
            Ok(Typed::Note(text)) => {
                self.stop_asking();
                self.port.send(Input::Note(text));
            }
            Ok(Typed::Answer(said)) => {
                (self.phase, self.said) = (Phase::Working(Instant::now()), Some((id, said.word)));
                self.refused = 0;
                self.stop_asking();
                self.port.send(Input::Answer(id, said));
            }
            Err(_) if self.refused == MOST_REFUSED => {
                self.print(&format!("That is over the limit of {MOST_REFUSED} wrong answers."));
                (self.lines, self.input_ended) = (Lines::default(), true);
            }
            Err(why) => {
                self.refused += usize::from(!self.typed);
                self.print(&format!("{why}\n> "));
                if self.typed {
                    self.port.send(Input::Present);
                }
            }
        }
    }

    fn close(mut self) {
        self.stop_asking();
        if let Ok(mut unused) = UNUSED.lock() {
            *unused = Some(self.lines).filter(|_| !self.typed);
        }
    }

    fn stop_asking(&mut self) {
        if matches!(self.phase, Phase::Asking) {
            self.print("\n");
        }
        self.set_bracketed_paste(false);
        self.phase = Phase::Working(Instant::now() + scaled(PROGRESS_EVERY));
    }

    fn report_progress(&mut self) {
        let now_ms = self.view.elapsed_ms + self.shown_at.elapsed().as_millis() as u64;
        let feeds = self.inbox.take_feeds();
        let mut text = String::new();
        for running in self.view.running.iter().filter(|it| !it.is_a_wait) {
            let lines = feeds.get(&running.id).into_iter();
            let lines = lines.flat_map(|feed| feed.bytes.rsplit(|byte| *byte == b'\n'));
            let mut lines = lines.map(|line| output_line(line, self.port.masker()));
            let latest = lines.find(|line| !line.trim().is_empty());
            let latest = latest.map(|line| format!(": {}", first_line(&line, 120)));
            let spent = time_spent(running, now_ms);
            let line = format!("  {}, {spent}{}", running.label, latest.unwrap_or_default());
            text += &(safe_line(&line) + "\n");
        }
        self.print(&text);
        self.phase = Phase::Working(Instant::now() + scaled(PROGRESS_EVERY));
    }

    /// Asks the terminal to bracket pastes. This is the only escape sequence that we print.
    fn set_bracketed_paste(&mut self, on: bool) {
        if std::mem::replace(&mut self.bracketed_paste, on) != on && is_at_a_terminal() {
            self.print(if on { "\x1b[?2004h" } else { "\x1b[?2004l" });
        }
    }

    fn print(&mut self, text: &str) {
        let mut stdout = io::stdout().lock();
        let printed = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        self.output_closed |= printed.is_err();
    }
}
