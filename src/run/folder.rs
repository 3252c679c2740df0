//! One run's private folder, with its journal, logs and snapshots, and where its worktree goes.

use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::approvals::Approvals;
use super::journal::{self, Journal, Writer};
use super::store::{LOCKS, mark, real_path};
use super::{Store, TraceFile};
use crate::config::Settings;
use crate::files::{self, Scratch};
use crate::git::{OwnFiles, Snapshots, Worktree};
use crate::process::Environment;
use crate::proof::Memory;
use crate::protocol::{Id, RunKind, Setup, Span};
use crate::text::short_id;
use crate::worktree::{Replica, Storage, WarmCache, active_twin};

/// What a run's folder holds for the run itself.
const OWN_NAMES: [&str; 15] = [
    UNDONE,
    DISCARDED,
    OUTPUT,
    SOCKET,
    "images",
    "journal.jsonl",
    LEDGER,
    LAST_UNDO,
    "logs",
    "results",
    SNAPSHOTS,
    "virtualenv",
    "worktree",
    INHERITED,
    PASSED_ON,
];
/// Holds the run's snapshots.
pub(super) const SNAPSHOTS: &str = "snapshots";
/// Marks a run that the person has taken out of the inbox.
const DISCARDED: &str = "discarded";
/// Marks a run whose edits `undo` has taken back.
const UNDONE: &str = "undone";
/// Holds the snapshots from before and after the last `undo`.
const LAST_UNDO: &str = "last-undo.json";
/// Says what each file of the worktree was copied from.
const LEDGER: &str = "ledger";
const OUTPUT: &str = "output.log";
const SOCKET: &str = "socket";
/// Holds the name of the worktree's folder, where that was first an earlier run's.
const INHERITED: &str = "worktree-name";
/// Marks a run whose worktree's folder is now a follow-up's.
const PASSED_ON: &str = "worktree-passed-on";

/// The folder of one run in a [`Store`], which knows where each of the run's files goes.
#[derive(Clone, Debug)]
pub(crate) struct RunFolder {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    /// The store's folder for worktrees and copies, if it has one.
    pub(super) work: Option<PathBuf>,
}

/// What the command `undo` did to the checkout.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undone {
    pub(crate) span: Span,
    /// The files that it wrote. Anything else that changed meanwhile is the person's.
    pub(crate) paths: Vec<String>,
}

impl RunFolder {
    /// Returns enough of the id for a person to type.
    pub(crate) fn short_id(&self) -> &str {
        short_id(&self.id)
    }

    /// Returns the path of the run's journal.
    pub(crate) fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// Returns the path of the file that a run in the background prints to.
    pub(crate) fn output(&self) -> PathBuf {
        self.path.join(OUTPUT)
    }

    /// Returns the path of the socket on which the run listens while it is live.
    pub(super) fn socket(&self) -> PathBuf {
        self.path.join(SOCKET)
    }

    /// Returns the mark by which a process that a run of this store started is known.
    pub(super) fn mark(&self) -> String {
        mark(self.state())
    }

    /// Takes the run out of the inbox until it is resumed. Nothing is removed.
    pub(crate) fn discard(&self) -> io::Result<()> {
        fs::write(self.path.join(DISCARDED), "")
    }

    /// Takes a discard back.
    pub(crate) fn bring_back(&self) -> io::Result<()> {
        files::remove_all(&self.path.join(DISCARDED))
    }

    /// Whether the person has taken the run out of the inbox.
    pub(crate) fn is_discarded(&self) -> bool {
        self.path.join(DISCARDED).exists()
    }

    /// Notes that `undo` took the run's edits back, which keeps them out of any pull request.
    pub(crate) fn mark_as_undone(&self) -> io::Result<()> {
        fs::write(self.path.join(UNDONE), "")
    }

    /// Remembers what `undo` did, for `undo --redo`.
    pub(crate) fn note_undo(&self, undo: &Undone) -> Result<()> {
        Ok(fs::write(self.path.join(LAST_UNDO), serde_json::to_vec(undo)?)?)
    }

    /// Returns what `undo` last did, unless that has been taken back.
    pub(crate) fn last_undo(&self) -> Option<Undone> {
        serde_json::from_slice(&fs::read(self.path.join(LAST_UNDO)).ok()?).ok()
    }

    /// Removes all record of an `undo`, once it has been taken back.
    pub(crate) fn forget_undo(&self) -> io::Result<()> {
        files::remove_all(&self.path.join(UNDONE))?;
        files::remove_all(&self.path.join(LAST_UNDO))
    }

    /// Returns when `undo` last took something back, unless that has been redone.
    pub(crate) fn undone_at(&self) -> Option<SystemTime> {
        self.path.join(LAST_UNDO).metadata().ok()?.modified().ok()
    }

    /// Whether `undo` has taken the run's edits back.
    pub(crate) fn is_undone(&self) -> bool {
        self.path.join(UNDONE).exists()
    }

    /// Takes the run over. The set-up is the journal's, with what the flags change in it.
    pub(crate) fn reopen(
        &self,
        prompt_timeout_ms: Option<u64>,
        settings: &Settings,
    ) -> Result<(Writer, Journal, Setup)> {
        let (writer, mut journal) = Writer::reopen(&self.journal())?;
        self.follow_a_move(&mut journal, settings);
        let mut setup = journal.setup.clone();
        setup.set_prompt_timeout(prompt_timeout_ms);
        let _ = self.bring_back();

        let repo = &setup.repo;
        ensure!(
            repo.is_dir(),
            "{} is gone; resume from inside its new place, or put it back",
            repo.display()
        );
        Ok((writer, journal, setup))
    }

    /// Returns the path of the log of one effect.
    pub(super) fn log(&self, Id(number): Id) -> PathBuf {
        self.path.join(format!("logs/{number}.log"))
    }

    /// Returns the state folder, which is the root of the run's store.
    pub(super) fn state(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    /// Returns the standing approvals of the repository that holds `repo`.
    pub(super) fn approvals(&self, repo: &Path) -> Approvals {
        Approvals::of(self.state(), repo)
    }

    /// Returns the place where the results of the run's checks are remembered for its proofs.
    pub(super) fn memory(&self) -> Memory {
        Memory(self.path.join("results"))
    }

    fn store(&self) -> Store {
        Store { root: self.state().to_owned(), work: self.work.clone() }
    }

    /// Returns the store's cache of dependencies and builds.
    pub(super) fn warm_cache(&self) -> WarmCache {
        self.store().warm_cache()
    }

    /// Makes a place for short-lived copies of a tree.
    pub(crate) fn storage(&self) -> Result<Storage> {
        Ok(Storage {
            copies: self.scratch().context("cannot make a folder for a copy of the tree")?,
            twin: active_twin(&self.path),
            ledger: self.path.join(LEDGER),
            pool: self.store().pool(),
            warm_cache: self.warm_cache(),
        })
    }

    /// Returns the copy of `checkout` that is the run's worktree, with `top` as its top.
    pub(crate) fn replica(&self, top: PathBuf, checkout: &Path) -> Replica {
        Replica {
            top,
            checkout: checkout.to_owned(),
            ledger: self.path.join(LEDGER),
            pool: self.store().pool(),
            warm_cache: self.warm_cache(),
        }
    }

    /// Whether `path` is one of the folders in which runs and their copies are kept.
    pub(super) fn is_kept_in(&self, path: &Path) -> bool {
        path == self.state() || self.work.as_deref() == Some(path)
    }

    /// Makes an empty private folder for a throw-away copy of a tree.
    pub(super) fn scratch(&self) -> io::Result<Scratch> {
        Scratch::new(self.work.as_ref().unwrap_or(&self.path), &self.copy_prefix())
    }

    /// Returns how the names of the run's throw-away copies start.
    fn copy_prefix(&self) -> String {
        format!("{}-copy-", self.id)
    }

    /// Returns a workflow's worktree, whether or not it exists. Other runs have none.
    pub(crate) fn worktree(&self, setup: &Setup, environment: Environment) -> Option<Worktree> {
        let flow = setup.work.flow()?;
        let branch = flow.start.own_branch(&self.id);
        let locks = self.state().join(LOCKS);
        Some(Worktree::new(
            &setup.repo,
            flow,
            self.worktree_home(),
            branch,
            self.path.clone(),
            locks,
            environment,
        ))
    }

    /// Returns the folder that holds the run's worktree and its neighbours.
    pub(crate) fn worktree_home(&self) -> PathBuf {
        // Release 0.1.0 put it here whenever `XDG_STATE_HOME` was set.
        let inside = real_path(&self.path).join("worktree");
        match &self.work {
            Some(work) if !inside.exists() => work.join(self.worktree_name()),
            _ => inside,
        }
    }

    fn worktree_name(&self) -> String {
        if self.path.join(PASSED_ON).exists() {
            return format!("{}-ended", self.id);
        }
        match fs::read_to_string(self.path.join(INHERITED)) {
            Ok(name) if uuid::Uuid::try_parse(&name).is_ok() => name,
            _ => self.id.clone(),
        }
    }

    /// Takes the place of the worktree that `earlier` had, and says whether it was free. An agent's
    /// session is full of that folder's paths, and some CLIs find a session only from there.
    pub(crate) fn inherit_worktree(&self, earlier: &Self) -> bool {
        let name = earlier.worktree_name();
        self.work.as_ref().is_some_and(|work| !work.join(&name).exists())
            && fs::File::create_new(earlier.path.join(PASSED_ON)).is_ok()
            && fs::write(self.path.join(INHERITED), name).is_ok()
    }

    /// Returns the folder of the images that go with the task.
    pub(crate) fn images(&self) -> PathBuf {
        self.path.join("images")
    }

    /// Returns the folder of the files that a workflow's steps have collected.
    pub(super) fn artefacts(&self) -> PathBuf {
        self.path.join("artefacts")
    }

    /// Writes a file for a person to read.
    pub(super) fn keep(&self, name: &str, text: &str) -> Result<PathBuf> {
        let is_plain =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let is_taken = OWN_NAMES.iter().any(|own| Path::new(name).starts_with(own));
        ensure!(
            is_plain && !is_taken,
            "`{name}` is not a valid name for a file in the run's folder"
        );

        let path = self.path.join(name);
        let cannot_write = || format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(&self.path)).with_context(cannot_write)?;
        fs::write(&path, text).with_context(cannot_write)?;
        Ok(path)
    }

    /// Opens the run's snapshots of the working tree around `root`.
    pub(crate) fn snapshots(&self, root: &Path, environment: Environment) -> Result<Snapshots> {
        let own = OwnFiles { folder: self.state(), is_trace: TraceFile::is_ours };
        let snapshots = Snapshots::open(root, &self.path.join(SNAPSHOTS), environment, own)?;
        let is_a_workflow =
            journal::header(&self.journal()).is_ok_and(|header| header.kind == RunKind::Flow);
        Ok(if is_a_workflow { snapshots.for_landing() } else { snapshots })
    }

    /// Removes the run, with its worktree and its copies. Fails if the run is live.
    pub(crate) fn remove(&self) -> Result<()> {
        // The journal goes first, under its lock, so that no run is resumed with half of its files.
        if self.journal().exists() {
            journal::remove(&self.journal())?;
        }

        let mut folders = self.worktree_and_copies();
        folders.push(self.path.clone());
        for folder in folders {
            files::remove_all(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }

    /// Lists the run's folders in the store's folder for worktrees.
    fn worktree_and_copies(&self) -> Vec<PathBuf> {
        let Some(work) = &self.work else { return Vec::new() };
        let Ok(entries) = fs::read_dir(work) else { return Vec::new() };
        let worktree_name = self.worktree_name();
        let copy_prefix = self.copy_prefix();

        let mut folders = Vec::new();
        for entry in entries.flatten() {
            if let Some(name) = entry.file_name().to_str()
                && (name.trim_end_matches(".git") == worktree_name
                    || name.starts_with(&copy_prefix))
            {
                folders.push(entry.path());
            }
        }
        folders
    }
}
