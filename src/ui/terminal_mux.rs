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

#[derive(Clone)]
pub(crate) struct TerminalMux(Arc<Mutex<State>>);

struct State {
    wanted: FrontEnds,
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
    /// `page` is the address at which all the runs can be answered too.
    pub(crate) fn new(turn: Turn, plain: bool, page: Option<String>) -> Self {
        let wanted = FrontEnds { plain, page: false };
        Self(Arc::new(Mutex::new(State {
            wanted,
            page,
            turn,
            progress: ProgressDisplay::new(wanted),
            runs: BTreeMap::new(),
            front: None,
            lent: 0,
            signal: None,
        })))
    }

    /// Lower keys have their turn first. `watch` sees every view, shown or not.
    pub(crate) fn admit(
        &self,
        key: usize,
        (port, environment): (Port, Environment),
        watch: impl Fn(&View) + Send + Sync + 'static,
    ) -> Arc<dyn FrontEnd> {
        let mut state = self.state();
        state.signal.into_iter().for_each(|signal| port.send(Input::Signal(signal)));
        state.runs.insert(key, Run { port, environment, view: None });
        Arc::new(MuxedFrontEnd { mux: self.clone(), key, watch })
    }

    /// Stops every run, and any that is admitted later.
    pub(crate) fn signal(&self, signal: Signal) {
        let mut state = self.state();
        state.signal = state.signal.or(Some(signal));
        state.runs.values().for_each(|run| run.port.send(Input::Signal(signal)));
    }

    pub(crate) fn signalled(&self) -> Option<Signal> {
        self.state().signal
    }

    /// Ctrl-Z, once for all the runs.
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
        let waiting = state.runs.iter().filter(|(key, _)| state.front_of(**key).is_none());
        waiting.for_each(|(_, run)| run.port.send(Input::Queued));
        if state.front.is_none() && state.lent == 0 {
            state.progress.draw();
        }
    }

    fn lend(&self) {
        let mut state = self.state();
        state.lent += 1;
        match &state.front {
            _ if state.lent > 1 => {}
            Some((_, front)) => front.suspend(),
            None => state.progress.erase(),
        }
    }

    fn take_back(&self) {
        let mut state = self.state();
        state.lent -= 1;
        if let Some((_, front)) = state.front.as_ref().filter(|_| state.lent == 0) {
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

    fn wants_a_turn(&self, key: usize) -> Option<(&Run, &View)> {
        let run = self.runs.get(&key)?;
        let view = run.view.as_ref()?;
        (self.turn == Turn::WholeRun || view.card.is_some()).then_some((run, view))
    }

    fn pass_the_turn(&mut self) {
        if self.lent > 0 || self.front.as_ref().is_some_and(|it| self.wants_a_turn(it.0).is_some())
        {
            return;
        }
        self.front.take().into_iter().for_each(|(_, front)| front.close());
        let Some(key) = self.runs.keys().copied().find(|key| self.wants_a_turn(*key).is_some())
        else {
            return;
        };
        self.progress.erase();
        self.front = self.wants_a_turn(key).and_then(|(run, view)| {
            let front = open(self.wanted, run.port.clone(), run.environment.clone());
            match (&front, &view.card) {
                (Ok(front), _) => front.show(view.clone()),
                (Err(_), Some((id, _))) => run.port.send(Input::Silent(*id, Silence::Closed)),
                (Err(_), None) => {}
            }
            Some((key, front.ok()?))
        });
    }
}

impl<Watch: Fn(&View) + Send + Sync> FrontEnd for MuxedFrontEnd<Watch> {
    fn show(&self, view: View) {
        (self.watch)(&view);
        let mut state = self.mux.state();
        let view = View { page: state.page.clone(), ..view };
        state.front_of(self.key).into_iter().for_each(|front| front.show(view.clone()));
        state.runs.entry(self.key).and_modify(|run| run.view = Some(view));
        state.pass_the_turn();
    }

    fn live(&self, id: Id, live: Live<'_>) {
        self.mux.state().front_of(self.key).into_iter().for_each(|front| front.live(id, live));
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
