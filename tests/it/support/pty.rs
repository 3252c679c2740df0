//! A real pseudo-terminal with an emulator behind it, to use `dev-agent` as a person does.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Sandbox, wait_until};

/// Columns and rows.
pub type Size = (u16, u16);

pub const ESC: &str = "\x1b";
pub const UP: &str = "\x1b[A";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";
pub const HOME: &str = "\x1b[H";
pub const END: &str = "\x1b[F";

pub fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

struct Seen {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<Mutex<Seen>>,
    reader: JoinHandle<()>,
    first_modes: String,
}

impl Sandbox {
    /// Runs `dev-agent` on an 80×24 terminal.
    pub fn terminal(&self, args: &[&str]) -> Pty {
        self.terminal_with(BINARY, args)
    }

    /// Runs `program` in the repository, as the leader of a new terminal's session.
    pub fn terminal_with(&self, program: &str, args: &[&str]) -> Pty {
        let pair = native_pty_system().openpty(pty_size((80, 24))).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&self.repo);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        self.variables().iter().for_each(|(name, value)| command.env(name, value));
        let first_modes = modes(&*pair.master);
        let child = pair.slave.spawn_command(command).unwrap();
        let emulator = vt100::Parser::new(cells(24), cells(80), 0);
        let seen = Arc::new(Mutex::new(Seen { emulator, bytes: Vec::new() }));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        let reader = thread::spawn(move || {
            let mut bytes = [0; 65536];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                let mut seen = shared.lock().unwrap();
                seen.emulator.process(&bytes[..length]);
                seen.bytes.extend(&bytes[..length]);
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        Pty { master: pair.master, keyboard, child, seen, reader, first_modes }
    }
}

fn pty_size((cols, rows): Size) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

fn modes(master: &dyn MasterPty) -> String {
    let modes = master.get_termios().unwrap();
    format!("{:?}", (modes.input_flags, modes.output_flags, modes.local_flags, modes.control_chars))
}

impl Pty {
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// What is on the screen now, a row a line.
    pub fn screen(&self) -> String {
        let seen = self.seen.lock().unwrap();
        let rows = seen.emulator.screen().rows(0, u16::MAX);
        rows.map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// Everything that was written to the terminal, escapes included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    /// Waits for a screen that `holds`, and returns it.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.screen();
            if holds(&screen) {
                return screen;
            }
            assert!(start.elapsed() < Duration::from_secs(25), "never saw {what}:\n{screen}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| screen.contains(text));
        self
    }

    /// Waits until the card whose title holds `title` is open, with nothing typed yet.
    #[track_caller]
    pub fn card(&mut self, title: &str) -> &mut Self {
        self.until(&format!("the card {title:?}"), |screen| {
            let is_open =
                screen.contains("Type a choice or use") || screen.contains("\n Your answer\n");
            is_open && screen.lines().any(|line| line.contains("│ ◆ ") && line.contains(title))
        });
        self
    }

    /// Types `answer` and Enter at the card that [`Self::card`] finds, and waits until it is taken.
    #[track_caller]
    pub fn answer(&mut self, title: &str, answer: &str) -> &mut Self {
        self.card(title).press(answer);
        self.until("the answer", |screen| !screen.contains("Type a choice or use"));
        self.press("\r")
    }

    pub fn resize(&mut self, size: Size) -> &mut Self {
        let mut seen = self.seen.lock().unwrap();
        seen.emulator.screen_mut().set_size(cells(size.1), cells(size.0));
        // Whatever is seen from here on was drawn after the change.
        seen.emulator.process(b"\x1b[2J");
        self.master.resize(pty_size(size)).unwrap();
        drop(seen);
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.child.process_id().unwrap() as i32), signal).unwrap();
        self
    }

    /// Whether the terminal's modes, screen and cursor are as they were at the start.
    pub fn is_given_back(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        let screen = seen.emulator.screen();
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && modes(&*self.master) == self.first_modes
    }

    /// Waits for the end, and checks the exit code and that the terminal was given back.
    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        self.until("the end", |_| self.reader.is_finished());
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().exit_code(), code, "\n{}", self.screen());
        assert!(self.is_given_back(), "the terminal was not given back:\n{}", self.screen());
        self
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
