//! The run's end of its socket. It stands beside whatever front end the run has.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::{News, Request, Summary, connect, read_line, with_short_address, write_line};
use crate::job::Live;
use crate::process;
use crate::protocol::{Id, Said};
use crate::run::RunFolder;
use crate::view::{FrontEnd, Input, Port, Trees, View};

/// Above the longest answer, however it is escaped.
const REQUEST_LIMIT: u64 = 4 << 20;
/// A peer that neither speaks nor reads for this long is dropped.
const PEER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the last view may take to reach those who watch.
const LAST_VIEW_TIMEOUT: Duration = Duration::from_millis(500);
/// How long to wait after a connection could not be taken, as when file descriptors run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(500);
/// Live output is dropped for a watcher that is this many messages behind.
const BACKLOG: usize = 64;
/// How much of what the workers did a new watcher is told.
const RECENT: usize = 200;

/// A front end that passes everything on to the run's own, and to the processes that watch the run.
pub(in crate::run) struct Server {
    screen: Arc<dyn FrontEnd>,
    shared: Arc<Shared>,
}

struct Shared {
    path: PathBuf,
    mark: String,
    port: Port,
    trees: Arc<dyn Trees>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The latest view, and when it was drawn.
    view: Option<(View, Instant)>,
    /// What the running workers did last, for a new watcher.
    recent: VecDeque<News>,
    watchers: Vec<Watcher>,
    /// The last card that was answered through this socket.
    answered: Option<Id>,
    is_closed: bool,
}

struct Watcher {
    news: Sender<News>,
    unsent: Arc<AtomicUsize>,
    /// Closes when its thread ends.
    has_left: Receiver<()>,
}

impl Server {
    /// Opens the socket in `folder`, and serves it beside `screen` until the front end is closed.
    pub(in crate::run) fn beside(
        screen: Arc<dyn FrontEnd>,
        folder: &RunFolder,
        port: Port,
        trees: Arc<dyn Trees>,
    ) -> io::Result<Self> {
        let path = folder.socket();
        // We hold the journal's lock, so a socket that is there already is a dead run's.
        let _ = fs::remove_file(&path);
        let listener = with_short_address(&path, |address| UnixListener::bind(address))?;

        let shared =
            Arc::new(Shared { path, mark: folder.mark(), port, trees, state: Mutex::default() });
        let for_the_thread = Arc::clone(&shared);
        thread::Builder::new()
            .name("socket".into())
            .spawn(move || accept(&listener, &for_the_thread))?;
        Ok(Self { screen, shared })
    }
}

/// Serves each connection on a thread of its own, until the server is closed.
fn accept(listener: &UnixListener, shared: &Arc<Shared>) {
    for stream in listener.incoming() {
        if shared.state().is_closed {
            return;
        }
        let shared = Arc::clone(shared);
        let thread =
            stream.and_then(|stream| thread::Builder::new().spawn(move || shared.serve(&stream)));
        if thread.is_err() {
            thread::sleep(ACCEPT_RETRY);
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PEER_TIMEOUT))?;
        stream.set_write_timeout(Some(PEER_TIMEOUT))?;
        match read_line(&mut BufReader::new(stream.take(REQUEST_LIMIT)))? {
            Request::Summary => reply(stream, Ok(self.summary())),
            Request::Watch => self.keep_informed(stream),
            Request::Input(input) => reply(stream, self.pass_on(input, stream)),
            Request::Answer(card, said) => reply(stream, self.answer(card, said, stream)),
            Request::Diff(span, until) => reply(stream, self.trees.diff(&span, until)),
            Request::File(snapshot, path) => {
                let bytes = self.trees.file(&snapshot, &path);
                reply(stream, bytes.map(|bytes| BASE64_STANDARD.encode(bytes)))
            }
        }
    }

    fn summary(&self) -> Summary {
        let state = self.state();
        let Some((view, _)) = &state.view else { return Summary::default() };
        let mut doing = view.doing();
        if doing.is_empty()
            && let Some(running) = view.running.first()
        {
            doing = running.label.clone();
        }
        Summary {
            card: view.card.as_ref().map(|(id, card)| (*id, card.heading().to_owned())),
            doing,
            glance: view.glance.clone(),
        }
    }

    fn pass_on(&self, input: Input, from: &UnixStream) -> Result<()> {
        self.require_a_person(from)?;
        if let Input::Answer(card, _) = &input {
            self.state().answered = Some(*card);
        }
        self.port.send(input);
        Ok(())
    }

    /// Passes an answer on if it is the first to its card, and says whether it was. The run's
    /// record cannot tell two equal answers apart.
    fn answer(&self, card: Id, said: Said, from: &UnixStream) -> Result<bool> {
        self.require_a_person(from)?;
        let mut state = self.state();
        if state.answered >= Some(card) {
            return Ok(false);
        }
        state.answered = Some(card);
        self.port.send(Input::Answer(card, said));
        Ok(true)
    }

    fn require_a_person(&self, from: &UnixStream) -> Result<()> {
        ensure!(
            !process::peer_is_kept(from, &self.mark)?,
            "only the person in charge may answer a run, and this comes from an agent or a check"
        );
        Ok(())
    }

    /// Writes the run's news to `stream`, until the run ends or the peer leaves.
    fn keep_informed(&self, stream: &UnixStream) -> io::Result<()> {
        let (news, inbox) = mpsc::channel();
        let (_alive, has_left) = mpsc::channel();
        let unsent = Arc::new(AtomicUsize::new(0));
        self.add_watcher(Watcher { news, unsent: Arc::clone(&unsent), has_left });

        for news in &inbox {
            unsent.fetch_sub(1, Ordering::Relaxed);
            write_line(stream, &news)?;
        }
        Ok(())
    }

    /// Tells `watcher` how the run stands, and keeps it for later news unless the run has ended.
    fn add_watcher(&self, watcher: Watcher) {
        let mut state = self.state();
        if let Some((view, drawn_at)) = &state.view {
            let elapsed_ms = view.elapsed_ms + drawn_at.elapsed().as_millis() as u64;
            watcher.tell(News::View(Box::new(View { elapsed_ms, ..view.clone() })));
        }
        for news in &state.recent {
            watcher.tell(news.clone());
        }
        if !state.is_closed {
            state.watchers.push(watcher);
        }
    }
}

fn reply(stream: &UnixStream, result: Result<impl Serialize>) -> io::Result<()> {
    write_line(stream, &result.map_err(|error| format!("{error:#}")))
}

impl Watcher {
    fn is_far_behind(&self) -> bool {
        self.unsent.load(Ordering::Relaxed) > BACKLOG
    }

    /// Queues `news` for the watcher. Returns false once it has gone.
    fn tell(&self, news: News) -> bool {
        self.unsent.fetch_add(1, Ordering::Relaxed);
        self.news.send(news).is_ok()
    }
}

impl FrontEnd for Server {
    fn show(&self, view: View) {
        {
            let mut state = self.shared.state();
            state.watchers.retain(|watcher| watcher.tell(News::View(Box::new(view.clone()))));
            let is_running = |id: &Id| view.running.iter().any(|running| running.id == *id);
            state.recent.retain(|news| matches!(news, News::Activity(id, _) if is_running(id)));
            state.view = Some((view.clone(), Instant::now()));
        }
        self.screen.show(view);
    }

    fn live(&self, id: Id, live: Live<'_>) {
        self.screen.live(id, live);
        let mut state = self.shared.state();
        let news = match live {
            Live::Output(_) if state.watchers.is_empty() => return,
            Live::Output(bytes) => News::Output(id, BASE64_STANDARD.encode(bytes)),
            Live::Activity(text) => News::Activity(id, text.to_owned()),
            Live::Usage(usage) => News::Usage(id, usage),
            Live::Events(_) => return,
        };
        state.watchers.retain(|watcher| watcher.is_far_behind() || watcher.tell(news.clone()));
        if matches!(live, Live::Activity(_)) {
            state.recent.push_back(news);
            let excess = state.recent.len().saturating_sub(RECENT);
            state.recent.drain(..excess);
        }
    }

    fn suspend(&self) {
        self.screen.suspend();
    }

    fn resume(&self) {
        self.screen.resume();
    }

    fn close(&self) {
        let watchers = {
            let mut state = self.shared.state();
            state.is_closed = true;
            std::mem::take(&mut state.watchers)
        };
        // This wakes the thread that accepts.
        let _ = connect(&self.shared.path);
        let _ = fs::remove_file(&self.shared.path);

        // Every watcher's sender is dropped before the first wait, so that all can finish at once.
        let deadline = Instant::now() + LAST_VIEW_TIMEOUT;
        let departures: Vec<_> = watchers.into_iter().map(|watcher| watcher.has_left).collect();
        for has_left in departures {
            let _ = has_left.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        }
        self.screen.close();
    }
}
