//! One `dev-agent` process, seen as the moments at which it stands still.
//!
//! The person acts only at those moments, so a seed always gives the same order of events.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::support::{Background, Lifeline, Ran, Sandbox, wait_until};

const PROMPT: &str = "\n> ";

/// A point at which `dev-agent` stands still.
pub enum Moment {
    Card(Card),
    /// A worker or a check waits for its order.
    Step(Role, Stage),
    Exit,
}

/// A card that waits for an answer.
pub struct Card {
    /// The first word of its heading.
    pub name: String,
    /// The words that it offers, or none where it asks for text.
    pub words: Vec<String>,
}

/// Which script is waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Worker,
    Check,
}

/// Where in its work a script is waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Begins,
    Ends,
}

/// The named pipes to the scripts, which outlast a process.
pub struct Pipes {
    waiting: BufReader<File>,
    orders: File,
    lifeline: Lifeline,
}

impl Pipes {
    /// Makes the pipes in the sandbox's root.
    pub fn new(sandbox: &Sandbox) -> Self {
        let open = |name: &str| {
            let path = sandbox.root.join(name);
            mkfifo(&path, Mode::S_IRWXU).unwrap();
            let mut options = File::options();
            options.read(true).write(true).custom_flags(nix::libc::O_NONBLOCK).open(path).unwrap()
        };
        let waiting = BufReader::new(open("waiting"));
        Self { waiting, orders: open("orders"), lifeline: sandbox.lifeline() }
    }

    /// Lets the waiting script go on, once it has run `script`.
    pub fn order(&self, script: &str) {
        (&self.orders).write_all(format!("{script}\n").as_bytes()).unwrap();
    }

    fn waiting_step(&mut self) -> Option<Moment> {
        let mut line = String::new();
        self.waiting.read_line(&mut line).ok()?;
        let words: Vec<_> = line.trim_end().split(' ').collect();
        let role = if words[0] == "worker" { Role::Worker } else { Role::Check };
        let stage = if words[1] == "begins" { Stage::Begins } else { Stage::Ends };
        Some(Moment::Step(role, stage))
    }
}

/// One `dev-agent` process of a story.
pub struct Session {
    process: Background,
    /// How much of the output belongs to cards that have been answered.
    answered: usize,
}

impl Session {
    /// Starts `dev-agent` with `args`.
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self { process: sandbox.start(args, &[]), answered: 0 }
    }

    /// Waits until the process asks something, runs a script that waits, or exits.
    pub fn next_moment(&mut self, pipes: &mut Pipes) -> Moment {
        let mut moment = None;
        wait_until("dev-agent stands still", || {
            moment = self.current_moment(pipes);
            moment.is_some()
        });
        moment.unwrap()
    }

    fn current_moment(&mut self, pipes: &mut Pipes) -> Option<Moment> {
        if self.process.has_exited() {
            return Some(Moment::Exit);
        }
        pipes.waiting_step().or_else(|| self.open_card())
    }

    fn open_card(&self) -> Option<Moment> {
        let printed = self.process.printed();
        let text = printed[self.answered..].strip_suffix(PROMPT)?;
        let (_, card) = text.rsplit_once("\n== ").unwrap_or_else(|| panic!("no card in:\n{text}"));
        Some(Moment::Card(Card { name: first_word(card)?, words: offered_words(card) }))
    }

    /// Types `line` at the open card.
    pub fn answer(&mut self, line: &str) {
        self.answered = self.process.printed().len();
        self.process.answer(line);
    }

    /// Sends `signal` to the process.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Waits until the process and its scripts are gone.
    pub fn finish(self, pipes: &mut Pipes) -> Ran {
        let ran = self.process.finish();
        wait_until("nothing is left running", || !pipes.lifeline.is_held());
        while pipes.waiting_step().is_some() {}
        ran
    }
}

/// The first word of each choice in the text of a card.
fn offered_words(card: &str) -> Vec<String> {
    let Some((_, choices)) = card.rsplit_once("\nChoices\n") else { return Vec::new() };
    let mut words = Vec::new();
    for line in choices.lines() {
        match line.split_once("Also:") {
            Some((_, more)) => words.extend(more.split(',').filter_map(first_word)),
            None => words.extend(first_word(line)),
        }
    }
    words
}

fn first_word(text: &str) -> Option<String> {
    text.split_whitespace().next().map(str::to_owned)
}
