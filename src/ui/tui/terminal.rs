//! Taking the terminal, and giving it back whatever happens.

use std::io::{self, Write};
use std::panic;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crossterm::terminal::{disable_raw_mode, enable_raw_mode, window_size};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::{Frame, Terminal, TerminalOptions, Viewport};
use signal_hook::consts::{SIGABRT, SIGALRM, SIGQUIT, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
use signal_hook::iterator::Signals;

use crate::text::safe_line;

/// Save the title; use the other screen; bracket pastes; do not wrap, so that a character that is
/// wider than we thought cannot scroll the screen.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?2004h\x1b[?7l";
/// The reverse, with plain text, a visible cursor, and no title where none could be saved.
const LEAVE: &str = "\x1b[0m\x1b[?25h\x1b[?7h\x1b[?2004l\x1b[?1049l\x1b]2;\x07\x1b[23;0t";
const CLEAR: &str = "\x1b[2J";

/// Whether we hold the terminal. A panic on any thread can give it back, so this is global.
fn held() -> MutexGuard<'static, bool> {
    static HELD: Mutex<bool> = Mutex::new(false);
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write_now(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

/// Writes if we hold the terminal, and gives it back if it cannot be written to.
fn write_if_held(bytes: &[u8]) {
    let failed = {
        let held = held();
        *held && write_now(bytes).is_err()
    };
    if failed {
        give_back(&mut held());
    }
}

/// Restores the terminal if we hold it. Each step is tried, even after one has failed.
fn give_back(held: &mut bool) {
    if std::mem::take(held) {
        let _ = write_now(LEAVE.as_bytes());
        let _ = disable_raw_mode();
    }
}

/// Makes a panic give the terminal back before its message is printed, and then call `after`.
pub(super) fn give_back_on_panic(after: impl Fn() + Send + Sync + 'static) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        give_back(&mut held());
        report(panic);
        after();
    }));
}

/// The signals that a run does not stop for still end the process at once, but only after the
/// terminal is as it was. That includes the plain front end's bracketed paste.
pub(in crate::ui) fn give_back_on_fatal_signals() {
    static WATCHING: Once = Once::new();
    WATCHING
        .call_once(|| exit_on(&[SIGQUIT, SIGABRT, SIGALRM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU]));
}

/// Gives the terminal back and ends the process when one of the `fatal` signals comes.
pub(super) fn exit_on(fatal: &[i32]) {
    let Ok(mut signals) = Signals::new(fatal) else { return };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // Both locks are kept to the end, so that no front end can take the terminal again.
        let mut held = held();
        let _stdout = io::stdout().lock();
        give_back(&mut held);
        let _ = write_now(b"\x1b[?2004l");
        signal_hook::low_level::exit(128 + signal)
    });
}

/// The terminal's size, or 80 by 24 if it reports none, as a serial line may.
pub(super) fn size() -> Size {
    match window_size() {
        Ok(size) if size.columns > 0 && size.rows > 0 => Size::new(size.columns, size.rows),
        _ => Size::new(80, 24),
    }
}

/// Gathers a frame, to write it at once.
#[derive(Default)]
struct FrameWriter(Vec<u8>);

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        write_if_held(&std::mem::take(&mut self.0));
        Ok(())
    }
}

/// The terminal, in raw mode and on its other screen until this is dropped.
pub(super) struct Screen {
    canvas: Option<(Size, Terminal<CrosstermBackend<FrameWriter>>)>,
    title: String,
}

impl Screen {
    /// Takes the terminal over.
    pub(super) fn take() -> io::Result<Self> {
        enable_raw_mode()?;
        *held() = true;
        write_if_held(ENTER.as_bytes());
        Ok(Self { canvas: None, title: String::new() })
    }

    /// Whether a panic or a failed write has given the terminal back already.
    pub(super) fn is_lost(&self) -> bool {
        !*held()
    }

    /// Makes the next frame a whole one.
    pub(super) fn forget(&mut self) {
        self.canvas = None;
    }

    /// Draws the frame that `paint` fills in. Unless the size is new, only the changes are written.
    pub(super) fn draw(&mut self, size: Size, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let canvas = match self.canvas.take() {
            Some((known, canvas)) if known == size => canvas,
            _ => {
                write_if_held(CLEAR.as_bytes());
                let options = TerminalOptions { viewport: Viewport::Fixed(size.into()) };
                Terminal::with_options(CrosstermBackend::new(FrameWriter::default()), options)?
            }
        };
        let (_, canvas) = self.canvas.insert((size, canvas));
        canvas.draw(paint)?;
        Ok(())
    }

    /// Sets the title of the terminal's window.
    pub(super) fn set_title(&mut self, title: String) {
        if self.title != title {
            write_if_held(format!("\x1b]2;{}\x07", safe_line(&title)).as_bytes());
            self.title = title;
        }
    }

    /// Sends a desktop notification (OSC 9), and rings the bell.
    pub(super) fn notify(&self, text: &str) {
        write_if_held(format!("\x1b]9;dev-agent: {}\x07\x07", safe_line(text)).as_bytes());
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back(&mut held());
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// The product has no way to panic on request, so this test runs itself again on a terminal.
    #[test]
    fn a_panic_on_any_thread_gives_the_terminal_back_before_its_message() {
        const ON_A_TERMINAL: &str = "PANIC_ON_A_TERMINAL";
        if std::env::var_os(ON_A_TERMINAL).is_some() {
            give_back_on_panic(|| {});
            let screen = Screen::take().unwrap();
            std::thread::spawn(|| panic!("on purpose")).join().unwrap_err();
            assert!(screen.is_lost());
            // No destructor runs, so only the hook can have restored anything.
            std::process::exit(0);
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes = || pair.master.get_termios().unwrap().local_flags;
        let mut again = CommandBuilder::new(std::env::current_exe().unwrap());
        again.args(["--nocapture", "a_panic_on_any_thread_gives_the_terminal_back"]);
        again.env(ON_A_TERMINAL, "1");
        let before = modes();
        let mut written = String::new();
        let mut child = pair.slave.spawn_command(again).unwrap();
        drop(pair.slave);
        pair.master.try_clone_reader().unwrap().read_to_string(&mut written).unwrap();
        assert!(child.wait().unwrap().success(), "{written}");
        let position = |text| written.find(text).unwrap();
        assert!(position(ENTER) < position(LEAVE), "{written:?}");
        assert!(position(LEAVE) < position("on purpose"), "{written:?}");
        assert_eq!(modes(), before);
    }
}
