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

use super::{News, Request, Summary, at, read_line, write_line};
use crate::job::Live;
use crate::process;
use crate::protocol::{Id, Said};
use crate::run::RunFolder;
use crate::view::{FrontEnd, Input, Port, Trees, View};

/// Above the longest answer, however it is escaped.
const REQUEST_LIMIT: u64 = 4 << 20;
/// A peer that neither speaks nor reads for this long is dropped.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long the last view may take to reach those who watch.
const FAREWELL: Duration = Duration::from_millis(500);
/// Live output is dropped for a watcher that is this many messages behind.
const BACKLOG: usize = 64;
/// How much of what the workers did a new watcher is told.
const RECENT: usize = 200;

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
    view: Option<(View, Instant)>,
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
    /// We hold the journal's lock, so a socket that is there already is a dead run's.
    pub(in crate::run) fn beside(
        screen: Arc<dyn FrontEnd>,
        folder: &RunFolder,
        port: Port,
        trees: Arc<dyn Trees>,
    ) -> io::Result<Self> {
        let path = folder.socket();
        let _ = fs::remove_file(&path);
        let listener = at(&path, |path| UnixListener::bind(path))?;
        let shared =
            Arc::new(Shared { path, mark: folder.mark(), port, trees, state: Mutex::default() });
        let own = shared.clone();
        thread::Builder::new().name("socket".into()).spawn(move || {
            for stream in listener.incoming().take_while(|_| !own.state().is_closed) {
                let own = own.clone();
                let serve = |stream| thread::Builder::new().spawn(move || own.serve(&stream));
                if stream.and_then(serve).is_err() {
                    thread::sleep(FAREWELL);
                }
            }
        })?;
        Ok(Self { screen, shared })
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        match read_line(&mut BufReader::new(stream.take(REQUEST_LIMIT)))? {
            Request::Summary => {
                let summary = self.state().view.as_ref().map(|(view, _)| Summary {
                    card: view.card.as_ref().map(|(id, card)| (*id, card.heading().to_owned())),
                    doing: Some(view.doing())
                        .filter(|it| !it.is_empty())
                        .or_else(|| Some(view.running.first()?.label.clone()))
                        .unwrap_or_default(),
                    glance: view.glance.clone(),
                });
                reply(stream, Ok(summary.unwrap_or_default()))
            }
            Request::Watch => self.keep_informed(stream),
            Request::Input(input) => reply(stream, self.pass_on(input, stream)),
            Request::Answer(card, said) => reply(stream, self.answer(card, said, stream)),
            Request::Diff(span, until) => reply(stream, self.trees.diff(&span, until)),
            Request::File(snapshot, path) => reply(
                stream,
                self.trees.file(&snapshot, &path).map(|it| BASE64_STANDARD.encode(it)),
            ),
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

    /// Says whether it was the first, since the run's record cannot tell two equal answers apart.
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

    fn keep_informed(&self, stream: &UnixStream) -> io::Result<()> {
        let ((news, inbox), (_alive, has_left)) = (mpsc::channel(), mpsc::channel());
        let watcher = Watcher { news, unsent: Arc::default(), has_left };
        let unsent = watcher.unsent.clone();
        {
            let mut state = self.state();
            let view = state.view.iter().map(|(view, at)| {
                let elapsed_ms = view.elapsed_ms + at.elapsed().as_millis() as u64;
                News::View(Box::new(View { elapsed_ms, ..view.clone() }))
            });
            view.chain(state.recent.iter().cloned()).for_each(|news| _ = watcher.tell(news));
            let watcher = Some(watcher).filter(|_| !state.is_closed);
            state.watchers.extend(watcher);
        }
        inbox.iter().try_for_each(|news| {
            unsent.fetch_sub(1, Ordering::Relaxed);
            write_line(stream, &news)
        })
    }
}

fn reply(stream: &UnixStream, result: Result<impl Serialize>) -> io::Result<()> {
    write_line(stream, &result.map_err(|error| format!("{error:#}")))
}

impl Watcher {
    /// False once it has gone.
    fn tell(&self, news: News) -> bool {
        self.unsent.fetch_add(1, Ordering::Relaxed);
        self.news.send(news).is_ok()
    }
}

impl FrontEnd for Server {
    fn show(&self, view: View) {
        {
            let mut state = self.shared.state();
            state.watchers.retain(|it| it.tell(News::View(Box::new(view.clone()))));
            let is_running = |id: &Id| view.running.iter().any(|it| it.id == *id);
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
        state
            .watchers
            .retain(|it| it.unsent.load(Ordering::Relaxed) > BACKLOG || it.tell(news.clone()));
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
        let _ = at(&self.shared.path, |path| UnixStream::connect(path));
        let _ = fs::remove_file(&self.shared.path);
        let deadline = Instant::now() + FAREWELL;
        for has_left in watchers.into_iter().map(|it| it.has_left).collect::<Vec<_>>() {
            let _ = has_left.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        }
        self.screen.close();
    }
}
