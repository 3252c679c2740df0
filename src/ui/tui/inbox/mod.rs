//! The inbox on the full screen. As for a run's screen, only this file does I/O.

mod draw;
mod state;

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGWINCH};

use self::state::{State, Wish};
use super::decode::Decoder;
use super::terminal::{self, Screen};
use crate::process::{self, Environment};
use crate::ui::ui_channel::{self, Heard, Stdin};
use crate::ui::{FrontEnds, open};
use crate::view::Runs;

/// The least and the most time between two looks at the runs.
const REFRESH: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// Within that, it rests this many times as long as a look took, so that a long list costs little.
const REST: u32 = 300;

/// Returns when the person leaves. `environment` is for their editor.
pub(crate) fn run_inbox(runs: Arc<dyn Runs>, environment: &Environment) -> io::Result<()> {
    let (channel, (sender, results)) = (ui_channel::alone()?, mpsc::channel());
    channel.wake_on(SIGWINCH)?;
    terminal::give_back_on_panic(|| {});
    terminal::give_back_on_fatal_signals();
    terminal::exit_on(&[SIGHUP, SIGINT, SIGTERM]);
    let (mut state, mut decoder) = (State::default(), Decoder::default());
    let (mut screen, mut due, mut is_stale) = (None, Instant::now(), true);
    loop {
        for result in results.try_iter() {
            state.hear(result);
            (due, is_stale) = (Instant::now(), true);
        }
        if due <= Instant::now() {
            let began = Instant::now();
            is_stale |= state.show(runs.list());
            due = Instant::now() + (began.elapsed() * REST).clamp(REFRESH[0], REFRESH[1]);
        }
        let taken = match &mut screen {
            Some(taken) => taken,
            None => screen.insert(Screen::take()?),
        };
        if std::mem::take(&mut is_stale) || state.size != terminal::size() {
            state.size = terminal::size();
            taken.set_title(format!("dev-agent {}", state.listing.totals.join(", ")));
            taken.draw(state.size, |frame| draw::draw(&state, frame.buffer_mut()))?;
        }
        let patience = decoder.patience();
        let began = Instant::now();
        let events = match channel
            .wait(Stdin::Read, patience.or(Some(due.saturating_duration_since(began))))
        {
            Heard::EndOfInput => return Ok(()),
            Heard::Input(bytes) => decoder.push(&bytes),
            Heard::Other if patience.is_some_and(|it| began.elapsed() >= it) => {
                decoder.give_up().into_iter().collect()
            }
            Heard::Other => Vec::new(),
        };
        is_stale |= !events.is_empty();
        // What was typed after a key that opens a run is dropped, since it was meant for no card.
        match events.into_iter().find_map(|event| state.handle(event)) {
            None => {}
            Some(Wish::Leave) => return Ok(()),
            Some(Wish::Suspend) => {
                screen = None;
                process::suspend();
            }
            Some(Wish::Read(id)) => state.read(runs.describe(&id)),
            Some(Wish::Attach(id)) => {
                screen = None;
                let attached =
                    runs.attach(&id, &|port| open(FrontEnds::default(), port, environment.clone()));
                attached.err().into_iter().for_each(|error| state.hear(Err(error)));
                due = Instant::now();
            }
            Some(Wish::Act(act, id, text)) => {
                let (runs, sender, wake) = (runs.clone(), sender.clone(), channel.waker());
                thread::spawn(move || {
                    drop(sender.send(runs.act(act, &id, &text)));
                    wake();
                });
            }
        }
    }
}
