//! The plain front end's thread: print, and read a line when a card is open.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lines::{Lines, read_typed};
use super::transcript::{Transcript, choices};
use crate::core::words::{ANSWER_LIMIT, Typed, parse_answer};
use crate::job::scaled;
use crate::process;
use crate::protocol::{Card, Id, Reply, Said, Silence, Word};
use crate::text::{first_line, safe_line};
use crate::ui::feed::{Feed, output_line};
use crate::ui::print::sections_text;
use crate::ui::ui_channel::{
    Inbox, Message, SETTLE, Stdin, Wakeup, discard_typed_input, is_at_a_terminal,
};
use crate::ui::unsent_comments::UnsentCommentsWarning;
use crate::ui::wording::time_spent;
use crate::view::{Input, Port, View};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);
/// Without this limit, a pipe that never gives a valid answer would be read for ever.
const MAX_REFUSED: usize = 100;

/// Piped answers that one run read and did not use, which belong to the next run of a backlog.
static UNUSED_INPUT: Mutex<Option<Lines>> = Mutex::new(None);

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
    last_answer: Option<(Id, Word)>,
    /// Whether a person types the answers. If not, they were all given in advance.
    is_interactive: bool,
    comments_warning: UnsentCommentsWarning,
    input_ended: bool,
    /// Piped lines that were no answer to the open card.
    refused: usize,
    /// Nobody can read a card any more, so no answer to one counts.
    output_closed: bool,
    bracketed_paste: bool,
}

/// Runs until it is closed. `first` is the view at which another front end left off.
pub(in crate::ui) fn run(inbox: Inbox, port: Port, first: Option<View>) {
    let mut session = Session {
        inbox,
        port,
        view: View::default(),
        shown_at: Instant::now(),
        transcript: Transcript::default(),
        phase: Phase::Working(Instant::now() + scaled(PROGRESS_EVERY)),
        lines: UNUSED_INPUT.lock().ok().and_then(|mut unused| unused.take()).unwrap_or_default(),
        last_answer: None,
        is_interactive: io::stdin().is_terminal(),
        comments_warning: UnsentCommentsWarning::default(),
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

fn card_id(view: &View) -> Option<Id> {
    view.card.as_ref().map(|(id, _)| *id)
}

impl Session {
    fn show(&mut self, view: View) {
        let is_new = card_id(&view) != card_id(&self.view);
        if is_new || (self.view.running.is_empty() && view.card.is_none()) {
            self.stop_asking();
            self.inbox.take_feeds();
        }

        let mut text = self.answer_from_elsewhere(&view).unwrap_or_default();
        text += &self.transcript.news(&view);
        match &view.card {
            Some((_, card)) if is_new => text += &self.transcript.card(&view, card, &self.port),
            Some((_, card)) => text += &self.added_sections(card),
            None => {}
        }
        self.print(&text);

        self.view = view;
        self.shown_at = Instant::now();
        if is_new && self.view.card.is_some() {
            self.settle();
        }
    }

    /// The sections that the open card has gained since it was printed, and then the prompt again.
    fn added_sections(&self, card: &Card) -> String {
        let Some((_, printed)) = &self.view.card else { return String::new() };
        let added: Vec<_> = card
            .sections
            .iter()
            .filter(|section| !printed.sections.contains(section))
            .cloned()
            .collect();
        if added.is_empty() {
            return String::new();
        }
        let prompt = if matches!(self.phase, Phase::Asking) { "> " } else { "" };
        format!("\n{}{prompt}", sections_text(&added))
    }

    /// A line for an answer that was given elsewhere, since a log should show every answer.
    fn answer_from_elsewhere(&self, next: &View) -> Option<String> {
        let (shown, _) = self.view.card.as_ref()?;
        let Some((id, Reply::Said(said))) = &next.answered else { return None };
        let is_ours = self.last_answer == Some((*id, said.word));
        if id != shown || is_ours {
            return None;
        }
        let answer = format!("{} {}", said.word.spelling(), first_line(&said.text, 200));
        let place =
            if next.page.is_some() { "on the page or from the inbox" } else { "from the inbox" };
        Some(format!("Answered {place}: {}\n", safe_line(answer.trim_end())))
    }

    /// Starts the wait for the keys to be still, after which the choices appear.
    fn settle(&mut self) {
        let quiet = if self.is_interactive { SETTLE } else { Duration::ZERO };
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
                    Wakeup::Input(_) => self.settle(),
                    Wakeup::EndOfInput => self.input_ended = true,
                    Wakeup::Other => {}
                }
            }
            (Phase::Settling(_), Some((_, card))) => self.offer_choices(&card),
            (Phase::Asking, Some((id, card))) => self.ask(id, &card),
            (&Phase::Working(due), _) if now < due => {
                self.inbox.wait(Stdin::Ignore, Some(due - now));
            }
            _ => self.report_progress(),
        }
    }

    fn offer_choices(&mut self, card: &Card) {
        if self.is_interactive {
            discard_typed_input();
            self.lines = Lines::default();
        }
        let mut text = choices(card, self.view.page.as_deref());
        if self.is_interactive && card.takes_a_message() {
            text += "Or write a sentence to the agent.\n";
        }
        self.print(&(text + "> "));
        self.phase = Phase::Asking;
    }

    /// Takes the next line as an answer to `card`, or waits for more input.
    fn ask(&mut self, id: Id, card: &Card) {
        let mut line = self.lines.next_line();
        if line.is_none() && self.lines.is_over_limit() {
            self.print(&format!("\nThat line is over the limit of {ANSWER_LIMIT} characters."));
            self.stop_reading();
        }
        if line.is_none() && self.input_ended && !self.is_interactive {
            line = self.lines.rest();
        }

        if let Some(line) = line
            && !self.output_closed
        {
            self.take(id, card, &line);
        } else if self.input_ended || self.output_closed {
            self.leave_unanswered(id);
        } else {
            match self.inbox.wait(Stdin::Read, None) {
                Wakeup::Input(bytes) => self.lines.push(&bytes),
                Wakeup::EndOfInput => self.input_ended = true,
                Wakeup::Other => {}
            }
        }
    }

    /// No answer can come from here, so the card waits for another front end, if there can be one.
    fn leave_unanswered(&mut self, id: Id) {
        self.stop_asking();
        if self.view.page.is_some() {
            self.print("Input has ended here, so the run waits for an answer on the page.\n");
        } else if process::is_in_background() {
            self.print("The run waits for an answer in `dev-agent inbox`.\n");
        } else {
            self.port.send(Input::Silent(id, Silence::Closed));
        }
    }

    /// Drops the input so far, and reads no more.
    fn stop_reading(&mut self) {
        self.lines = Lines::default();
        self.input_ended = true;
    }

    fn take(&mut self, id: Id, card: &Card, line: &str) {
        // Nothing echoes a piped answer, and a log should show it.
        if !self.is_interactive || !io::stdout().is_terminal() {
            self.print(&(safe_line(&first_line(&self.port.masker().mask(line), 200)) + "\n"));
        }
        // A script's lines are words only. Its empty line is an answer, or the rest would shift.
        let answer = if self.is_interactive {
            read_typed(card, line)
        } else {
            parse_answer(&Card { needs_text: false, ..card.clone() }, line).map(Typed::Answer)
        };
        match answer {
            Ok(Typed::Note(text)) => {
                self.stop_asking();
                self.port.send(Input::Note(text));
            }
            Ok(Typed::Answer(said)) => self.answer(id, card, said),
            Err(_) if self.refused == MAX_REFUSED => {
                self.print(&format!("That is over the limit of {MAX_REFUSED} wrong answers."));
                self.stop_reading();
            }
            Err(why) => {
                self.print(&format!("{why}\n> "));
                if self.is_interactive {
                    self.port.send(Input::Present);
                } else {
                    self.refused += 1;
                }
            }
        }
    }

    /// Sends `said` to the runner, unless the person must first be warned about their comments.
    fn answer(&mut self, id: Id, card: &Card, said: Said) {
        if self.is_interactive
            && let Some(warning) = self.comments_warning.check(id, card, said.word)
        {
            self.print(&format!("{warning}\n> "));
            return;
        }
        // The answer has ended the prompt's line, so `stop_asking` must not end it again.
        self.phase = Phase::Working(Instant::now());
        self.last_answer = Some((id, said.word));
        self.refused = 0;
        self.stop_asking();
        self.port.send(Input::Answer(id, said));
    }

    fn close(mut self) {
        self.stop_asking();
        if let Ok(mut unused) = UNUSED_INPUT.lock() {
            *unused = if self.is_interactive { None } else { Some(self.lines) };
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
        for running in self.view.running.iter().filter(|running| !running.is_a_wait) {
            let mut line = format!("  {}, {}", running.label, time_spent(running, now_ms));
            if let Some(latest) = feeds.get(&running.id).and_then(|feed| self.last_line(feed)) {
                line += &format!(": {}", first_line(&latest, 120));
            }
            text += &(safe_line(&line) + "\n");
        }
        self.print(&text);
        self.phase = Phase::Working(Instant::now() + scaled(PROGRESS_EVERY));
    }

    /// The last line of `feed` that is not blank.
    fn last_line(&self, feed: &Feed) -> Option<String> {
        let lines = feed.bytes.rsplit(|byte| *byte == b'\n');
        lines.map(|line| output_line(line, self.port.masker())).find(|line| !line.trim().is_empty())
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
