//! What `prove` shows on standard error while it works: a line for each run and, on a terminal, the last
//! line of that run's output below it.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::job::Live;
use crate::process::plain_text;
use crate::text::{Masker, safe_line};

const BETWEEN_UPDATES: Duration = Duration::from_millis(100);
/// How much of the end of a chunk of output is looked at.
const TAIL: usize = 2048;
/// Goes to the start of the line, and erases it.
const ERASE: &str = "\r\x1b[K";
/// With wrapping off, a long line stays one line.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

/// Prints how a proof is getting on.
pub(super) struct Progress {
    masker: Masker,
    is_a_terminal: bool,
    /// In a CI job's log, only lines of one stream keep their order.
    uses_standard_output: bool,
    current: Mutex<CurrentRun>,
}

/// The run of a check whose output is being shown.
struct CurrentRun {
    began: Instant,
    last_shown: Option<Instant>,
}

impl CurrentRun {
    fn begin() -> Self {
        Self { began: Instant::now(), last_shown: None }
    }
}

impl Progress {
    pub(super) fn new(masker: Masker, uses_standard_output: bool) -> Self {
        let is_a_terminal = !uses_standard_output
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        Self {
            masker,
            is_a_terminal,
            uses_standard_output,
            current: Mutex::new(CurrentRun::begin()),
        }
    }

    /// Prints a line that stays.
    pub(super) fn tell(&self, line: &str) {
        self.clear();
        let line = safe_line(&self.masker.mask(line));
        if self.uses_standard_output {
            let _the_verdict_will_say = super::output::line(&line);
        } else {
            write(&format!("{line}\n"));
        }
    }

    /// Takes the line of output away.
    pub(super) fn clear(&self) {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.last_shown.is_some() {
            write(ERASE);
        }
        *current = CurrentRun::begin();
    }

    /// Shows what the job reports while it works.
    pub(super) fn hear(&self, live: Live<'_>) {
        match live {
            Live::Activity(line) => self.tell(line),
            Live::Output(bytes) if self.is_a_terminal => self.show(bytes),
            Live::Output(_) | Live::Usage(_) | Live::Events(_) => {}
        }
    }

    fn show(&self, output: &[u8]) {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.last_shown.is_some_and(|shown| shown.elapsed() < BETWEEN_UPDATES) {
            return;
        }
        let text = plain_text(&output[output.len().saturating_sub(TAIL)..], &self.masker);
        if let Some(line) = text.lines().rfind(|line| !line.trim().is_empty()) {
            let seconds = current.began.elapsed().as_secs();
            write(&format!("{ERASE}{NO_WRAP}  {seconds} s  {}{WRAP}", safe_line(line.trim())));
            current.last_shown = Some(Instant::now());
        }
    }
}

fn write(text: &str) {
    // With standard error closed, the verdict is still worth having.
    let _ = io::stderr().write_all(text.as_bytes());
}
