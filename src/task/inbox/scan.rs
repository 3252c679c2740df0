//! Where each run stands, from the first and the last line of its journal, or from the run itself.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use jiff::Timestamp;

use crate::protocol::{Ending, Header};
use crate::run::{Remote, RunFolder, Store, Summary, journal};
use crate::view::Standing;

/// How often the runs that had ended are looked at, in case one was resumed or removed.
const RESCAN: Duration = Duration::from_secs(3);
/// With fewer runs than this, a thread costs more than it saves.
const RUNS_A_THREAD: usize = 100;

pub(crate) struct Entry {
    pub(crate) folder: RunFolder,
    /// Absent if it cannot be read.
    pub(crate) header: Option<Header>,
    pub(crate) state: State,
    pub(crate) is_discarded: bool,
    /// When the journal was last written, and when the folder's own list of files last changed.
    stamp: [Option<SystemTime>; 2],
}

pub(crate) enum State {
    /// It has no summary if it did not reply.
    Live(Option<Summary>),
    Ended(Box<Ending>),
    Killed,
    Unreadable(String),
}

/// Remembers what it has read, so that a list can be kept up to date at little cost.
#[derive(Default)]
pub(crate) struct Scanner {
    known: BTreeMap<String, Entry>,
    scanned_at: Option<Instant>,
}

impl Scanner {
    /// Those that need the person come first, and otherwise the most recently active.
    pub(crate) fn scan(&mut self, store: &Store) -> Result<Vec<&Entry>> {
        let due: Vec<_> = match self.scanned_at {
            Some(at) if at.elapsed() < RESCAN => {
                self.known.values().filter(|it| it.is_live()).map(|it| it.folder.clone()).collect()
            }
            _ => {
                let mut folders = store.folders()?;
                let mut before = std::mem::take(&mut self.known);
                folders.retain(|folder| match before.remove(&folder.id) {
                    Some(entry) if entry.is_current() => {
                        self.known.insert(folder.id.clone(), entry).is_some()
                    }
                    _ => true,
                });
                self.scanned_at = Some(Instant::now());
                folders
            }
        };
        for folder in &due {
            self.known.remove(&folder.id);
        }
        self.known.extend(read_all(&due).into_iter().map(|it| (it.folder.id.clone(), it)));
        let mut entries: Vec<_> = self.known.values().collect();
        // A live run keeps its place while it works, or the list would never stand still.
        let moment = |it: &Entry| {
            if it.is_live() { it.header.as_ref().map(|it| it.started) } else { it.active_at() }
        };
        entries.sort_by_cached_key(|it| (it.standing(), std::cmp::Reverse(moment(it))));
        Ok(entries)
    }

    /// Makes the next scan a whole one, since something has been done to this run.
    pub(super) fn look_again_at(&mut self, id: &str) {
        self.known.remove(id);
        self.scanned_at = None;
    }
}

fn read_all(folders: &[RunFolder]) -> Vec<Entry> {
    let read = |share: &[RunFolder]| share.iter().filter_map(Entry::read).collect::<Vec<_>>();
    if folders.len() <= RUNS_A_THREAD {
        return read(folders);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let shares = folders.chunks(folders.len().div_ceil(threads).max(RUNS_A_THREAD));
        let readers: Vec<_> = shares.map(|share| scope.spawn(move || read(share))).collect();
        readers.into_iter().flat_map(|reader| reader.join().unwrap_or_default()).collect()
    })
}

impl Entry {
    /// Nothing for a run that has no journal yet.
    pub(crate) fn read(folder: &RunFolder) -> Option<Self> {
        let (path, stamp) = (folder.journal(), stamp(folder));
        stamp[0]?;
        let header = journal::header(&path);
        let state = || {
            if let Some(ending) = journal::ending(&path)? {
                return Ok(State::Ended(Box::new(ending)));
            }
            if journal::is_live(&path) {
                return Ok(State::Live(Remote(folder.clone()).summary().ok()));
            }
            // It may have ended just now.
            anyhow::Ok(
                journal::ending(&path)?.map_or(State::Killed, |it| State::Ended(Box::new(it))),
            )
        };
        let unreadable = |error: &anyhow::Error| State::Unreadable(format!("{error:#}"));
        let state = header
            .as_ref()
            .map_or_else(unreadable, |_| state().unwrap_or_else(|it| unreadable(&it)));
        Some(Self {
            is_discarded: folder.is_discarded(),
            folder: folder.clone(),
            header: header.ok(),
            state,
            stamp,
        })
    }

    fn is_current(&self) -> bool {
        // Resuming, discarding and removing a run each change what its folder holds.
        !self.is_live() && modified(&self.folder.path) == self.stamp[1]
    }

    fn is_live(&self) -> bool {
        matches!(self.state, State::Live(_))
    }

    pub(crate) fn active_at(&self) -> Option<Timestamp> {
        self.stamp[0]?.try_into().ok()
    }

    /// As `runs --json` has it.
    pub(crate) fn status(&self) -> &'static str {
        match &self.state {
            State::Unreadable(_) => "unreadable",
            State::Ended(ending) => status(Some(ending), false),
            State::Live(_) | State::Killed => status(None, self.is_live()),
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        match &self.state {
            State::Live(Some(Summary { card: Some(_), .. })) => Standing::Waiting,
            State::Live(_) => Standing::Working,
            State::Ended(ending) if ending.status.is_complete() => Standing::Done,
            State::Ended(ending) if ending.was_stopped_by_hand() => Standing::Stopped,
            State::Ended(_) | State::Killed | State::Unreadable(_) => Standing::Stuck,
        }
    }

    /// Why it is not going on, unless it is complete.
    pub(crate) fn reason(&self) -> Option<String> {
        match &self.state {
            State::Ended(ending) if !ending.status.is_complete() => {
                Some(ending.reason().unwrap_or_else(|| ending.status.name().replace('_', " ")))
            }
            State::Killed => Some("Its process was killed.".into()),
            State::Unreadable(cause) => Some(cause.clone()),
            State::Ended(_) | State::Live(_) => None,
        }
    }
}

fn stamp(folder: &RunFolder) -> [Option<SystemTime>; 2] {
    [modified(&folder.journal()), modified(&folder.path)]
}

fn modified(path: &std::path::Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

pub(crate) fn status(ending: Option<&Ending>, is_live: bool) -> &'static str {
    match ending {
        Some(ending) => ending.status.name(),
        None if is_live => "running",
        None => "interrupted",
    }
}
