//! One terminal for several runs. They take turns at it, and their progress is shown in between.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::progress::ProgressDisplay;
use super::{FrontEnds, open};
use crate::job::Live;
use crate::process::{self, Environment};
use crate::protocol::{Id, Signal, Silence};
use crate::view::{FrontEnd, Input, Port, View};

/// When a run has the terminal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Turn {
    WholeRun,
    WhileItAsks,
}

/// Gives each of several runs a front end, and the one terminal to each in turn.
#[derive(Clone)]
pub(crate) struct TerminalMux(Arc<Mutex<State>>);

struct State {
    front_ends: FrontEnds,
    page: Option<String>,
    turn: Turn,
    progress: ProgressDisplay,
    runs: BTreeMap<usize, Run>,
    /// The run whose turn it is.
    front: Option<(usize, Arc<dyn FrontEnd>)>,
    /// How many programs, such as one that signs a commit, are using the terminal directly.
    lent: usize,
    signal: Option<Signal>,
}

struct Run {
    port: Port,
    environment: Environment,
    view: Option<View>,
}

/// A run's front end, which draws only while that run has the terminal.
struct MuxedFrontEnd<Watch> {
    mux: TerminalMux,
    key: usize,
    watch: Watch,
}

impl TerminalMux {
    /// A terminal with no runs yet. `page` is the address at which all the runs can be answered too.
    pub(crate) fn new(turn: Turn, plain: bool, page: Option<String>) -> Self {
        let front_ends = FrontEnds { plain, page: false };
        Self(Arc::new(Mutex::new(State {
            front_ends,
            page,
            turn,
            progress: ProgressDisplay::new(front_ends),
            runs: BTreeMap::new(),
            front: None,
            lent: 0,
            signal: None,
        })))
    }

    /// Makes the front end of one more run. Lower keys have their turn first. `watch` sees every
    /// view, shown or not.
    pub(crate) fn admit(
        &self,
        key: usize,
        port: Port,
        environment: Environment,
        watch: impl Fn(&View) + Send + Sync + 'static,
    ) -> Arc<dyn FrontEnd> {
        let mut state = self.state();
        if let Some(signal) = state.signal {
            port.send(Input::Signal(signal));
        }
        state.runs.insert(key, Run { port, environment, view: None });
        Arc::new(MuxedFrontEnd { mux: self.clone(), key, watch })
    }

    /// Stops every run, and any that is admitted later.
    pub(crate) fn signal(&self, signal: Signal) {
        let mut state = self.state();
        state.signal.get_or_insert(signal);
        for run in state.runs.values() {
            run.port.send(Input::Signal(signal));
        }
    }

    /// The first signal that stopped the runs, if one has.
    pub(crate) fn signalled(&self) -> Option<Signal> {
        self.state().signal
    }

    /// Suspends the process as Ctrl-Z does, once for all the runs.
    pub(crate) fn suspend(&self) {
        self.lend();
        process::suspend();
        self.take_back();
    }

    /// Whether a run's steps are seen only if they are printed as news.
    pub(crate) fn hides_progress(&self) -> bool {
        let state = self.state();
        state.turn == Turn::WhileItAsks && !state.progress.is_live
    }

    /// `news` is printed once, as soon as the terminal is free, and `table` replaces the last one.
    /// Call it every second or so: that keeps a card from timing out while it waits for its turn.
    pub(crate) fn post(&self, news: impl IntoIterator<Item = String>, table: Vec<String>) {
        let mut state = self.state();
        state.progress.news.extend(news);
        state.progress.table = table;
        for (key, run) in &state.runs {
            if state.front_of(*key).is_none() {
                run.port.send(Input::Queued);
            }
        }
        if state.front.is_none() && state.lent == 0 {
            state.progress.draw();
        }
    }

    fn lend(&self) {
        let mut state = self.state();
        state.lent += 1;
        if state.lent > 1 {
            return;
        }
        match &state.front {
            Some((_, front)) => front.suspend(),
            None => state.progress.erase(),
        }
    }

    fn take_back(&self) {
        let mut state = self.state();
        state.lent -= 1;
        if state.lent == 0
            && let Some((_, front)) = &state.front
        {
            front.resume();
        }
        state.pass_the_turn();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn front_of(&self, key: usize) -> Option<&Arc<dyn FrontEnd>> {
        self.front.as_ref().filter(|(own, _)| *own == key).map(|(_, front)| front)
    }

    fn wants_a_turn(&self, key: usize) -> bool {
        let view = self.runs.get(&key).and_then(|run| run.view.as_ref());
        view.is_some_and(|view| self.turn == Turn::WholeRun || view.card.is_some())
    }

    /// Gives the terminal to the first run that wants it, unless it is still in use.
    fn pass_the_turn(&mut self) {
        let is_in_use = self.front.as_ref().is_some_and(|(key, _)| self.wants_a_turn(*key));
        if self.lent > 0 || is_in_use {
            return;
        }
        if let Some((_, front)) = self.front.take() {
            front.close();
        }
        let Some(key) = self.runs.keys().copied().find(|key| self.wants_a_turn(*key)) else {
            return;
        };
        self.progress.erase();
        self.front = self.runs[&key].open_front_end(self.front_ends).map(|front| (key, front));
    }
}

impl Run {
    /// Shows the run on a new front end. If none can be opened, its card goes unanswered.
    fn open_front_end(&self, front_ends: FrontEnds) -> Option<Arc<dyn FrontEnd>> {
        let view = self.view.as_ref()?;
        let Ok(front) = open(front_ends, self.port.clone(), self.environment.clone()) else {
            if let Some((id, _)) = &view.card {
                self.port.send(Input::Silent(*id, Silence::Closed));
            }
            return None;
        };
        front.show(view.clone());
        Some(front)
    }
}

impl<Watch: Fn(&View) + Send + Sync> FrontEnd for MuxedFrontEnd<Watch> {
    fn show(&self, view: View) {
        (self.watch)(&view);
        let mut state = self.mux.state();
        let view = View { page: state.page.clone(), ..view };
        if let Some(front) = state.front_of(self.key) {
            front.show(view.clone());
        }
        if let Some(run) = state.runs.get_mut(&self.key) {
            run.view = Some(view);
        }
        state.pass_the_turn();
    }

    fn live(&self, id: Id, live: Live<'_>) {
        if let Some(front) = self.mux.state().front_of(self.key) {
            front.live(id, live);
        }
    }

    fn suspend(&self) {
        self.mux.lend();
    }

    fn resume(&self) {
        self.mux.take_back();
    }

    fn close(&self) {
        let mut state = self.mux.state();
        state.runs.remove(&self.key);
        state.pass_the_turn();
    }
}
