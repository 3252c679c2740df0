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

// What a terminal sends for these keys.
pub const ESC: &str = "\x1b";
pub const UP: &str = "\x1b[A";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";
pub const HOME: &str = "\x1b[H";
pub const END: &str = "\x1b[F";

/// What a terminal sends when `text` is pasted.
pub fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// What the program has written, both as a screen and as raw bytes.
struct Output {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
}

/// A program on a terminal of its own. Dropping it kills the program.
pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    output: Arc<Mutex<Output>>,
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
        for (name, value) in self.variables() {
            command.env(name, value);
        }

        let first_modes = modes(&*pair.master);
        let child = pair.slave.spawn_command(command).unwrap();

        let emulator = vt100::Parser::new(cells(24), cells(80), 0);
        let output = Arc::new(Mutex::new(Output { emulator, bytes: Vec::new() }));
        let reader = spawn_reader(pair.master.try_clone_reader().unwrap(), output.clone());
        let keyboard = pair.master.take_writer().unwrap();
        Pty { master: pair.master, keyboard, child, output, reader, first_modes }
    }
}

/// Copies what the program writes into `output`, until the terminal closes.
fn spawn_reader(mut source: Box<dyn Read + Send>, output: Arc<Mutex<Output>>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut bytes = [0; 65536];
        while let Ok(length @ 1..) = source.read(&mut bytes) {
            let mut output = output.lock().unwrap();
            output.emulator.process(&bytes[..length]);
            output.bytes.extend(&bytes[..length]);
        }
    })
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
    /// Types `keys`, without waiting for their effect.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// What is on the screen now, a row a line.
    pub fn screen(&self) -> String {
        let output = self.output.lock().unwrap();
        let rows = output.emulator.screen().rows(0, u16::MAX);
        rows.map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// Everything that was written to the terminal, escapes included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().bytes).into_owned()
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

    /// Waits until `text` is on the screen.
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

    /// Changes the terminal's size, and clears the screen.
    pub fn resize(&mut self, size: Size) -> &mut Self {
        let (columns, rows) = size;
        let mut output = self.output.lock().unwrap();
        output.emulator.screen_mut().set_size(cells(rows), cells(columns));
        // Whatever is seen from here on was drawn after the change.
        output.emulator.process(b"\x1b[2J");
        self.master.resize(pty_size(size)).unwrap();
        drop(output);
        self
    }

    /// Sends `signal` to the program.
    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.child.process_id().unwrap() as i32), signal).unwrap();
        self
    }

    /// Whether the terminal's modes, screen and cursor are as they were at the start.
    pub fn is_given_back(&self) -> bool {
        let output = self.output.lock().unwrap();
        let screen = output.emulator.screen();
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
