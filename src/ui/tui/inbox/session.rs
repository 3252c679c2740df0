//! The inbox's loop: read the runs, draw them, and carry out what a key asks for.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGWINCH};

use super::draw::draw;
use super::state::{Request, State};
use crate::process::{self, Environment};
use crate::ui::tui::decode::{Decoder, Event};
use crate::ui::tui::terminal::{self, Screen};
use crate::ui::ui_channel::{self, Inbox, Stdin, Wakeup};
use crate::ui::{FrontEnds, open};
use crate::view::{Act, Runs};

/// The least time between two looks at the runs.
const MIN_REFRESH: Duration = Duration::from_secs(1);
/// The most time between them.
const MAX_REFRESH: Duration = Duration::from_secs(3);
/// Within that, it rests this many times as long as a look took, so that a long list costs little.
const REST_FACTOR: u32 = 300;

/// Shows the inbox until the person leaves. `environment` is for their editor.
pub(crate) fn run_inbox(runs: Arc<dyn Runs>, environment: &Environment) -> io::Result<()> {
    let channel = ui_channel::without_a_runner()?;
    channel.wake_on(SIGWINCH)?;
    terminal::give_back_on_panic(|| {});
    terminal::give_back_on_fatal_signals();
    terminal::exit_on(&[SIGHUP, SIGINT, SIGTERM]);

    let (result_sender, results) = mpsc::channel();
    let mut session = Session {
        runs,
        environment,
        channel,
        state: State::default(),
        decoder: Decoder::default(),
        screen: None,
        refresh_due: Instant::now(),
        is_stale: true,
        result_sender,
        results,
    };
    session.run()
}

struct Session<'a> {
    /// Absent while the terminal is the shell's or a run's.
    screen: Option<Screen>,
    runs: Arc<dyn Runs>,
    environment: &'a Environment,
    channel: Inbox,
    state: State,
    decoder: Decoder,
    refresh_due: Instant,
    /// Whether the screen is behind the state.
    is_stale: bool,
    /// For what came of each act, which is carried out on a thread of its own.
    result_sender: Sender<anyhow::Result<String>>,
    results: Receiver<anyhow::Result<String>>,
}

impl Session<'_> {
    fn run(&mut self) -> io::Result<()> {
        loop {
            self.refresh();
            self.paint()?;
            let Some(events) = self.listen() else { return Ok(()) };
            self.is_stale |= !events.is_empty();
            // What was typed after a key that opens a run is dropped, since it was meant for no card.
            match events.into_iter().find_map(|event| self.state.handle(event)) {
                None => {}
                Some(Request::Leave) => return Ok(()),
                Some(Request::Suspend) => {
                    self.screen = None;
                    process::suspend();
                }
                Some(Request::Read(id)) => self.state.open_text(self.runs.describe(&id)),
                Some(Request::Attach(id)) => self.attach(&id),
                Some(Request::Act { act, id, text }) => self.start_act(act, id, text),
            }
        }
    }

    /// Takes in what came of any acts, and reads the runs again if that is due.
    fn refresh(&mut self) {
        for result in self.results.try_iter() {
            self.state.show_result(result);
            self.refresh_due = Instant::now();
            self.is_stale = true;
        }
        if self.refresh_due <= Instant::now() {
            let began = Instant::now();
            self.is_stale |= self.state.show(self.runs.list());
            self.refresh_due =
                Instant::now() + (began.elapsed() * REST_FACTOR).clamp(MIN_REFRESH, MAX_REFRESH);
        }
    }

    fn paint(&mut self) -> io::Result<()> {
        let screen = match &mut self.screen {
            Some(screen) => screen,
            None => self.screen.insert(Screen::take()?),
        };
        if std::mem::take(&mut self.is_stale) || self.state.size != terminal::size() {
            self.state.size = terminal::size();
            screen.set_title(format!("dev-agent {}", self.state.listing.totals.join(", ")));
            screen.draw(self.state.size, |frame| draw(&self.state, frame.buffer_mut()))?;
        }
        Ok(())
    }

    /// Sleeps until there is something to do, and returns any events. `None` is the end of input.
    fn listen(&mut self) -> Option<Vec<Event>> {
        let patience = self.decoder.patience();
        let began = Instant::now();
        let timeout = patience.unwrap_or(self.refresh_due.saturating_duration_since(began));
        match self.channel.wait(Stdin::Read, Some(timeout)) {
            Wakeup::EndOfInput => None,
            Wakeup::Input(bytes) => Some(self.decoder.push(&bytes)),
            Wakeup::Other if patience.is_some_and(|patience| began.elapsed() >= patience) => {
                Some(self.decoder.give_up().into_iter().collect())
            }
            Wakeup::Other => Some(Vec::new()),
        }
    }

    /// Lends the terminal to the screen of the run `id`, until the person leaves that.
    fn attach(&mut self, id: &str) {
        self.screen = None;
        let open_front_end = |port| open(FrontEnds::default(), port, self.environment.clone());
        if let Err(error) = self.runs.attach(id, &open_front_end) {
            self.state.show_result(Err(error));
        }
        self.refresh_due = Instant::now();
    }

    fn start_act(&self, act: Act, id: String, text: String) {
        let runs = self.runs.clone();
        let sender = self.result_sender.clone();
        let wake = self.channel.waker();
        thread::spawn(move || {
            drop(sender.send(runs.act(act, &id, &text)));
            wake();
        });
    }
}
