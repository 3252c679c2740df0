//! Where each run stands, from the first and the last line of its journal, or from the run itself.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use jiff::Timestamp;

use crate::core::RunRecord;
use crate::protocol::{Ending, Glance, Header, RunKind, Status, Verdict};
use crate::run::{Remote, RunFolder, Store, Summary, journal};
use crate::task::launch::had_a_worktree;
use crate::task::saved::status;
use crate::view::Activity;

/// How often the runs that had ended are looked at, in case one was resumed or removed.
const RESCAN_INTERVAL: Duration = Duration::from_secs(3);
/// With fewer runs than this, a thread costs more than it saves.
const RUNS_PER_THREAD: usize = 100;

/// One run, as a list needs it.
pub(crate) struct Entry {
    pub(crate) folder: RunFolder,
    /// Absent if it cannot be read.
    pub(crate) header: Option<Header>,
    pub(crate) state: State,
    pub(crate) is_discarded: bool,
    pub(super) is_undone: bool,
    /// What only the whole journal says, which is read for the few runs that need it.
    details: OnceLock<Details>,
    /// When the journal was last written.
    written_at: SystemTime,
    /// The journal's size then, in bytes.
    journal_size: u64,
    /// When the folder's own list of files last changed.
    listed_at: Option<SystemTime>,
}

#[derive(Default)]
struct Details {
    glance: Option<Glance>,
    had_a_worktree: bool,
}

/// Whether a run is going, and if not, why.
pub(crate) enum State {
    /// It is running. It has no summary if it did not reply.
    Live(Option<Summary>),
    /// Its process is stopped, as by Ctrl-Z.
    Suspended,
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
    /// Every run. Those that need the person come first, and otherwise the most recently active.
    pub(crate) fn scan(&mut self, store: &Store) -> Result<Vec<&Entry>> {
        let is_recent = self.scanned_at.is_some_and(|time| time.elapsed() < RESCAN_INTERVAL);
        let due = if is_recent { self.live_folders() } else { self.changed_folders(store)? };
        self.read_again(&due);

        let mut entries: Vec<_> = self.known.values().collect();
        entries.sort_by_cached_key(|entry| (entry.activity().rank(), Reverse(entry.sorted_at())));
        Ok(entries)
    }

    fn live_folders(&self) -> Vec<RunFolder> {
        let live = self.known.values().filter(|entry| entry.is_live());
        live.map(|entry| entry.folder.clone()).collect()
    }

    /// Forgets the runs that are gone, and gives the folders of those that are new or may have changed.
    fn changed_folders(&mut self, store: &Store) -> Result<Vec<RunFolder>> {
        let folders = store.folders()?;
        let mut before = std::mem::take(&mut self.known);
        let mut due = Vec::new();
        for folder in folders {
            let Some((id, entry)) = before.remove_entry(&folder.id) else {
                due.push(folder);
                continue;
            };
            if !entry.is_current() {
                due.push(folder);
            }
            self.known.insert(id, entry);
        }
        self.scanned_at = Some(Instant::now());
        Ok(due)
    }

    /// Replaces what is known of the runs in `folders`.
    fn read_again(&mut self, folders: &[RunFolder]) {
        let mut outdated: BTreeMap<_, _> =
            folders.iter().filter_map(|folder| self.known.remove_entry(&folder.id)).collect();
        for mut entry in read_all(folders) {
            if let Some(earlier) = outdated.remove(&entry.folder.id) {
                entry.reuse_the_details_of(earlier);
            }
            self.known.insert(entry.folder.id.clone(), entry);
        }
    }

    /// Makes the next scan a whole one, since something has been done to this run.
    pub(super) fn look_again_at(&mut self, id: &str) {
        self.known.remove(id);
        self.scanned_at = None;
    }
}

/// Reads the runs in `folders`, on several threads if there are many.
fn read_all(folders: &[RunFolder]) -> Vec<Entry> {
    if folders.len() <= RUNS_PER_THREAD {
        return read_each(folders);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let chunk_size = folders.len().div_ceil(threads).max(RUNS_PER_THREAD);
    thread::scope(|scope| {
        let readers: Vec<_> =
            folders.chunks(chunk_size).map(|chunk| scope.spawn(|| read_each(chunk))).collect();
        readers.into_iter().flat_map(|reader| reader.join().unwrap_or_default()).collect()
    })
}

fn read_each(folders: &[RunFolder]) -> Vec<Entry> {
    folders.iter().filter_map(Entry::read).collect()
}

impl Entry {
    /// Reads where a run stands. It gives nothing for one that has no journal yet.
    fn read(folder: &RunFolder) -> Option<Self> {
        let metadata = folder.journal().metadata().ok()?;
        let written_at = metadata.modified().ok()?;
        let listed_at = modified(&folder.path);
        let (header, state) = match journal::linked_header(&folder.journal()) {
            Ok(header) => (Some(header), read_state(folder)),
            Err(error) => (None, Err(error)),
        };
        Some(Self {
            folder: folder.clone(),
            header,
            state: state.unwrap_or_else(|error| State::Unreadable(format!("{error:#}"))),
            is_discarded: folder.is_discarded(),
            is_undone: folder.undone_at() >= Some(written_at) || folder.is_undone(),
            details: OnceLock::new(),
            written_at,
            journal_size: metadata.len(),
            listed_at,
        })
    }

    /// Keeps what an `earlier` look at this run took from its whole journal, unless that has changed.
    /// A suspended run is looked at on every refresh, and its journal may be long.
    fn reuse_the_details_of(&mut self, earlier: Self) {
        if earlier.written_at == self.written_at && earlier.journal_size == self.journal_size {
            self.details = earlier.details;
        }
    }

    /// The time that gives it its place in the list.
    pub(super) fn sorted_at(&self) -> Option<Timestamp> {
        // A live run keeps its place while it works, or the list would never stand still.
        if self.is_live() {
            return self.header.as_ref().map(|header| header.started);
        }
        self.active_at()
    }

    /// Whether what was read of it still holds.
    fn is_current(&self) -> bool {
        // Resuming, discarding and removing a run each change what its folder holds.
        !self.is_live() && modified(&self.folder.path) == self.listed_at
    }

    /// Whether its process exists, even if that is suspended.
    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, State::Live(_) | State::Suspended)
    }

    fn details(&self) -> &Details {
        self.details.get_or_init(|| match journal::read(&self.folder.journal()) {
            Ok(journal) => Details {
                glance: Some(RunRecord::of(&journal.setup, &journal.entries).glance()),
                had_a_worktree: had_a_worktree(&journal),
            },
            Err(_) => Details::default(),
        })
    }

    /// Its result so far, in a few figures.
    pub(super) fn glance(&self) -> Option<&Glance> {
        match &self.state {
            State::Live(summary) => summary.as_ref().map(|summary| &summary.glance),
            State::Ended(ending) => Some(&ending.glance),
            State::Killed | State::Suspended => self.details().glance.as_ref(),
            State::Unreadable(_) => None,
        }
    }

    /// Whether it is a workflow that cannot be resumed, since its worktree has gone.
    pub(super) fn has_lost_its_work(&self) -> bool {
        !self.is_live()
            && self.header.as_ref().is_some_and(|header| header.kind == RunKind::Flow)
            && !self.folder.worktree_home().exists()
            && self.details().had_a_worktree
    }

    /// When something last happened in it.
    pub(crate) fn active_at(&self) -> Option<Timestamp> {
        self.written_at.try_into().ok()
    }

    /// Its status, as `runs --json` has it.
    pub(crate) fn status(&self) -> &'static str {
        match &self.state {
            State::Unreadable(_) => "unreadable",
            State::Ended(ending) => status(Some(ending), false),
            State::Live(_) | State::Suspended | State::Killed => status(None, self.is_live()),
        }
    }

    /// The group that the inbox puts it in.
    pub(crate) fn activity(&self) -> Activity {
        match &self.state {
            State::Live(Some(Summary { card: Some(_), .. })) => Activity::Waiting,
            State::Live(_) => Activity::Working,
            State::Suspended => Activity::Suspended,
            State::Ended(ending) if ending.status.is_complete() => self.result_of(ending),
            State::Ended(ending) if ending.was_stopped_by_hand() => Activity::Stopped,
            State::Ended(_) | State::Killed | State::Unreadable(_) => Activity::Stuck,
        }
    }

    fn result_of(&self, ending: &Ending) -> Activity {
        let is_a_ticket = self.header.as_ref().is_some_and(|header| header.ticket.is_some());
        let has_no_commit = ending.flow.as_ref().is_some_and(|flow| flow.commit.is_none());
        let is_doubted = matches!(ending.glance.verdict, Some(Verdict::Doubtful | Verdict::Failed));
        if self.is_undone || (is_a_ticket && has_no_commit) {
            Activity::Empty
        } else if is_doubted || ending.status == Status::Unchecked {
            Activity::Doubtful
        } else {
            Activity::Done
        }
    }

    /// Why it is not going on, unless it is complete.
    pub(crate) fn reason(&self) -> Option<String> {
        match &self.state {
            State::Ended(ending) if !ending.status.is_complete() => {
                Some(ending.reason().unwrap_or_else(|| ending.status.name().replace('_', " ")))
            }
            State::Suspended => Some("It is suspended. Type `fg` in its terminal.".into()),
            State::Killed => Some("Its process was killed.".into()),
            State::Unreadable(cause) => Some(cause.clone()),
            State::Ended(_) | State::Live(_) => None,
        }
    }
}

fn read_state(folder: &RunFolder) -> Result<State> {
    let path = folder.journal();
    if let Some(ending) = journal::ending(&path)? {
        return Ok(State::Ended(Box::new(ending)));
    }
    if journal::is_live(&path) {
        let remote = Remote(folder.clone());
        return Ok(match remote.summary() {
            Err(_) if remote.is_suspended() => State::Suspended,
            summary => State::Live(summary.ok()),
        });
    }
    // It may have ended just now.
    match journal::ending(&path)? {
        Some(ending) => Ok(State::Ended(Box::new(ending))),
        None => Ok(State::Killed),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    #[test]
    fn a_whole_journal_is_read_again_only_once_it_has_changed() {
        let state = TempDir::new().unwrap();
        let folders = [Store::new(state.path().to_owned()).create("run").unwrap()];
        let journal = folders[0].journal();
        let mut scanner = Scanner::default();
        fs::write(&journal, "one\n").unwrap();
        scanner.read_again(&folders);
        scanner.known["run"].details();

        scanner.read_again(&folders);
        assert!(scanner.known["run"].details.get().is_some());

        fs::write(&journal, "one\ntwo\n").unwrap();
        scanner.read_again(&folders);
        assert!(scanner.known["run"].details.get().is_none());
    }
}
