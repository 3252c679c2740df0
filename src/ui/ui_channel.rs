//! The channel from the runner to a front end's thread, and the one place where that thread sleeps.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};

use super::feed::Feed;
use crate::core::words::ANSWER_LIMIT;
use crate::job::Live;
use crate::protocol::Id;
use crate::view::{FrontEnd, View};

/// How long the keys must be still before a card's choices appear.
pub(super) const SETTLE: Duration = Duration::from_millis(200);

/// No answer within [`ANSWER_LIMIT`] takes more bytes than this.
pub(super) const ANSWER_BYTES: usize = 4 * ANSWER_LIMIT;
/// What a terminal puts before a paste, once asked to.
pub(super) const PASTE_START: &str = "\x1b[200~";
/// What ends such a paste.
pub(super) const PASTE_END: &str = "\x1b[201~";

/// One call of the runner's to [`FrontEnd`], on its way to the front end's thread.
pub(super) enum Message {
    Show(Box<View>),
    Suspend(Receipt),
    Resume,
    Close(Receipt),
}

/// The runner waits until this is dropped.
pub(super) type Receipt = Sender<()>;

type Feeds = BTreeMap<Id, Feed>;

struct Shared {
    feeds: Mutex<Feeds>,
    /// A byte written here ends [`Inbox::wait`].
    alarm: UnixStream,
}

impl Shared {
    fn feeds(&self) -> MutexGuard<'_, Feeds> {
        self.feeds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self) {
        // A full socket wakes the thread just as well.
        let _ = (&self.alarm).write(&[0]);
    }
}

/// The runner's side of a front end that has a thread of its own.
pub(super) struct UiChannel {
    messages: Sender<Message>,
    shared: Arc<Shared>,
}

/// Starts `front_end` on a thread of its own, and returns the channel to it.
pub(super) fn spawn(front_end: impl FnOnce(Inbox) + Send + 'static) -> io::Result<UiChannel> {
    let (messages, inbox) = pair()?;
    let shared = inbox.shared.clone();
    thread::Builder::new().name("ui".into()).spawn(|| front_end(inbox))?;
    Ok(UiChannel { messages, shared })
}

/// An inbox that nobody sends to, for a screen that has no runner and only needs a place to sleep.
pub(super) fn without_a_runner() -> io::Result<Inbox> {
    pair().map(|(_, inbox)| inbox)
}

fn pair() -> io::Result<(Sender<Message>, Inbox)> {
    let (alarm, woken) = UnixStream::pair()?;
    alarm.set_nonblocking(true)?;
    woken.set_nonblocking(true)?;
    let shared = Arc::new(Shared { feeds: Mutex::default(), alarm });
    let (sender, messages) = mpsc::channel();
    Ok((sender, Inbox { messages, shared, woken }))
}

impl UiChannel {
    fn send(&self, message: Message) {
        // This fails only after `close`.
        drop(self.messages.send(message));
        self.shared.wake();
    }

    fn send_and_wait(&self, message: fn(Receipt) -> Message) {
        let (receipt, dropped) = mpsc::channel();
        self.send(message(receipt));
        let _ = dropped.recv();
    }
}

impl FrontEnd for UiChannel {
    fn show(&self, view: View) {
        self.send(Message::Show(Box::new(view)));
    }

    fn live(&self, id: Id, live: Live<'_>) {
        let mut feeds = self.shared.feeds();
        if feeds.is_empty() {
            self.shared.wake();
        }
        feeds.entry(id).or_default().push(live);
    }

    fn suspend(&self) {
        self.send_and_wait(Message::Suspend);
    }

    fn resume(&self) {
        self.send(Message::Resume);
    }

    fn close(&self) {
        self.send_and_wait(Message::Close);
    }
}

/// An early return or a panic in the runner gives the terminal back too.
impl Drop for UiChannel {
    fn drop(&mut self) {
        self.close();
    }
}

/// The front end's side of a [`UiChannel`].
pub(super) struct Inbox {
    messages: Receiver<Message>,
    shared: Arc<Shared>,
    woken: UnixStream,
}

/// Whether a wait also listens to standard input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stdin {
    Read,
    Ignore,
}

/// What ended a wait.
pub(super) enum Wakeup {
    Input(Vec<u8>),
    EndOfInput,
    /// A message, live output or the timeout.
    Other,
}

impl Inbox {
    /// The next message, if one is waiting.
    pub(super) fn message(&self) -> Option<Message> {
        self.messages.try_recv().ok()
    }

    /// Returns a function that ends a [`Self::wait`] from another thread.
    pub(super) fn waker(&self) -> impl Fn() + Send + Sync + use<> {
        let shared = self.shared.clone();
        move || shared.wake()
    }

    /// Makes `signal` end a [`Self::wait`].
    pub(super) fn wake_on(&self, signal: i32) -> io::Result<()> {
        signal_hook::low_level::pipe::register(signal, self.shared.alarm.try_clone()?).map(drop)
    }

    /// Whether any live output is waiting.
    pub(super) fn has_feeds(&self) -> bool {
        !self.shared.feeds().is_empty()
    }

    /// Takes all the live output that is waiting.
    pub(super) fn take_feeds(&self) -> Feeds {
        std::mem::take(&mut self.shared.feeds())
    }

    /// Sleeps until something happens.
    pub(super) fn wait(&self, input: Stdin, timeout: Option<Duration>) -> Wakeup {
        let stdin = io::stdin();
        let listening = input == Stdin::Read;
        let mut fds =
            [self.woken.as_fd(), stdin.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        // Rounding up keeps the last fraction of a millisecond from becoming a busy loop.
        let timeout = match timeout {
            Some(timeout) => PollTimeout::try_from(timeout.as_micros().div_ceil(1000))
                .unwrap_or(PollTimeout::MAX),
            None => PollTimeout::NONE,
        };
        let watched = if listening { &mut fds[..] } else { &mut fds[..1] };
        let _interrupted = poll(watched, timeout);
        let _ = (&self.woken).read(&mut [0; 256]);
        if !listening || fds[1].any() == Some(false) {
            return Wakeup::Other;
        }

        // Not through `Stdin`, whose buffer would hide input from `poll` and from a flush.
        let mut bytes = [0; 16 * 1024];
        match nix::unistd::read(&stdin, &mut bytes) {
            Err(Errno::EINTR | Errno::EAGAIN) => Wakeup::Other,
            Ok(0) | Err(_) => Wakeup::EndOfInput,
            Ok(length) => Wakeup::Input(bytes[..length].to_vec()),
        }
    }
}

/// Whether both streams are a terminal that understands escape sequences.
pub(crate) fn is_at_a_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Drops what was typed at the terminal and not yet read, half a line included.
pub(super) fn discard_typed_input() {
    let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
}
