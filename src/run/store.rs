//! Where runs are kept: a private folder each, with the journal, logs and snapshots.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::approvals::Approvals;
use super::journal::{Journal, Writer};
use super::lock::top_level;
use super::{Claim, TraceFile, journal};
use crate::config::Settings;
use crate::files::{self, Scratch};
use crate::git::{self, OwnFiles, Snapshots, Worktree};
use crate::process::{self, Environment};
use crate::proof::Memory;
use crate::protocol::{Id, RunKind, Setup, Span};
use crate::text::short_id;
use crate::worktree::{Pool, Replica, Shelf, Storage, active_twin};

/// The length of a UUID, which ends a trace's name.
const ID_LENGTH: usize = 36;
const RUNS: &str = "runs";
const BACKLOGS: &str = "backlogs";
const DIAGNOSTIC_LOGS: &str = "logs";
const SNAPSHOTS: &str = "snapshots";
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
/// In the home folder, and not under `~/.local`: file servers and globs pass over any path with a
/// hidden folder in it, and good tests then fail.
const WORKTREES: &str = "dev-agent-worktrees";
const WARM: &str = "warm";
const IDLE: &str = "idle";

pub(crate) struct Store {
    root: PathBuf,
    /// For worktrees, copies and warm caches. With none, they are kept with the runs.
    work: Option<PathBuf>,
}

/// What is kept beside the runs.
#[derive(Clone, Copy)]
pub(crate) enum Beside {
    /// The last result of `prove` or of a hook.
    Proof,
    /// What a hook knows of an agent's session.
    Session,
}

impl Beside {
    fn folder(self) -> &'static str {
        match self {
            Self::Proof => "proofs",
            Self::Session => "sessions",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RunFolder {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    work: Option<PathBuf>,
}

/// What the command `undo` did to the checkout.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undone {
    pub(crate) span: Span,
    /// The files that it wrote. Anything else that changed meanwhile is the person's.
    pub(crate) paths: Vec<String>,
}

impl Store {
    /// The user's own.
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        let home = std::env::home_dir().filter(|it| access(it, AccessFlags::W_OK).is_ok());
        let work = home.map(|home| real(&real(&home).join(WORKTREES)));
        Ok(Self { root: settings.state_dir()?, work })
    }

    /// One that leaves nothing outside `root`.
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, work: None }
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf(self.work.as_ref().unwrap_or(&self.root).join(WARM))
    }

    pub(crate) fn pool(&self) -> Pool {
        Pool(self.work.as_ref().unwrap_or(&self.root).join(IDLE))
    }

    pub(crate) fn approvals(&self, repo: &Path) -> Approvals {
        Approvals::of(&self.root, repo)
    }

    pub(crate) fn create(&self, id: &str) -> Result<RunFolder> {
        self.create_in(RUNS, id)
    }

    /// A folder like a run's, for a proof or an agent's session that has no run. It may exist already.
    pub(crate) fn create_beside(&self, kind: Beside, id: &str) -> Result<RunFolder> {
        self.create_in(kind.folder(), id)
    }

    fn create_in(&self, parent: &str, id: &str) -> Result<RunFolder> {
        let path = self.private_folder(&format!("{parent}/{id}"))?;
        Ok(RunFolder { id: id.to_owned(), path, work: self.work.clone() })
    }

    /// The folders of one kind that are kept beside the runs, in no order.
    pub(crate) fn beside(&self, kind: Beside) -> Result<Vec<RunFolder>> {
        self.folders_in(kind.folder())
    }

    /// The same, of every kind.
    pub(crate) fn all_beside(&self) -> Result<Vec<RunFolder>> {
        Ok([self.beside(Beside::Proof)?, self.beside(Beside::Session)?].concat())
    }

    /// What a worker's or a check's keeper carries.
    pub(crate) fn mark(&self) -> String {
        mark(&self.root)
    }

    /// Keeps other loops out of the tree that holds `repo`.
    pub(crate) fn lock(&self, repo: &Path) -> Result<Claim> {
        Claim::on_tree(&self.private_folder("locks")?, repo)
    }

    /// Keeps other backlogs off a ticket, unless one has it already.
    pub(crate) fn claim(&self, repo: &Path, ticket: &str) -> Result<Option<Claim>> {
        Claim::on_ticket(&self.private_folder("locks")?, repo, ticket)
    }

    /// Fails in a process that a worker or a check of one of these runs has started.
    pub(crate) fn refuse_an_agent(&self, command: &str) -> Result<()> {
        ensure!(
            !process::is_kept(&mark(&self.root)),
            "`{command}` is for the person in charge, so an agent or a check may not use it; ask them"
        );
        Ok(())
    }

    /// A new file for the output of a backlog in the background.
    pub(crate) fn backlog_log(&self) -> Result<PathBuf> {
        self.new_log_in(BACKLOGS)
    }

    /// The folder of the backlogs' records and logs, which may not exist.
    pub(crate) fn backlogs(&self) -> PathBuf {
        self.root.join(BACKLOGS)
    }

    /// A new file for the diagnostic log of this process.
    pub(crate) fn new_diagnostic_log(&self) -> Result<PathBuf> {
        self.new_log_in(DIAGNOSTIC_LOGS)
    }

    /// The folder of the diagnostic logs, which may not exist.
    pub(crate) fn diagnostic_logs(&self) -> PathBuf {
        self.root.join(DIAGNOSTIC_LOGS)
    }

    fn new_log_in(&self, folder: &str) -> Result<PathBuf> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S");
        Ok(self.private_folder(folder)?.join(format!("{time}-{}.log", std::process::id())))
    }

    fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        crate::files::make_private(&path).with_context(|| {
            format!(
                "cannot make {}; set XDG_STATE_HOME to a folder that you can write",
                path.display()
            )
        })?;
        Ok(path)
    }

    /// Every run that has a journal, readable or not, in no order.
    pub(crate) fn all(&self) -> Result<Vec<RunFolder>> {
        Ok(self.folders()?.into_iter().filter(|run| run.journal().exists()).collect())
    }

    /// As [`Self::all`], with the runs that are starting or that died before they had a journal.
    pub(crate) fn folders(&self) -> Result<Vec<RunFolder>> {
        self.folders_in(RUNS)
    }

    fn folders_in(&self, parent: &str) -> Result<Vec<RunFolder>> {
        let folder = self.root.join(parent);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot list {}", folder.display()))?,
        };
        let runs = entries.flatten().map(|entry| RunFolder {
            id: entry.file_name().to_string_lossy().into_owned(),
            path: entry.path(),
            work: self.work.clone(),
        });
        Ok(runs.filter(|run| run.path.is_dir()).collect())
    }

    /// Frees the saved contents that only removed runs needed.
    pub(crate) fn free_unneeded(&self) -> Result<()> {
        let snapshots = || {
            let all = [self.folders()?, self.all_beside()?].concat();
            Ok(all.iter().map(|run| run.path.join(SNAPSHOTS)).collect())
        };
        git::free_unneeded(&self.root, snapshots).context("saved contents could not be freed")
    }

    /// The run with this id or unique prefix, or else the newest of the current repository.
    pub(crate) fn find(&self, name: Option<&str>, settings: &Settings) -> Result<RunFolder> {
        let Some(name) = name else { return self.newest_here(settings) };
        // An unset shell variable would otherwise name any run of any repository.
        ensure!(!name.is_empty(), "the run's id is empty; give one, or leave the argument out");
        let prefix =
            name.get(name.len().saturating_sub(ID_LENGTH)..).unwrap_or(name).to_ascii_lowercase();
        let mut matching = self.all()?;
        matching.retain(|run| run.id.starts_with(&prefix));
        match (matching.pop(), matching.len()) {
            (Some(run), 0) => Ok(run),
            (None, _) => bail!("no run is called `{name}`; `dev-agent runs` lists them"),
            (_, others) => bail!("{} runs start with `{name}`; type more of the id", others + 1),
        }
    }

    fn newest_here(&self, settings: &Settings) -> Result<RunFolder> {
        let newest = self.newest_few_here(1, settings)?.pop();
        newest.context("this repository has no run; name one that `dev-agent runs` lists")
    }

    /// The `count` runs of the current repository that began last, newest first.
    pub(crate) fn newest_few_here(
        &self,
        count: usize,
        settings: &Settings,
    ) -> Result<Vec<RunFolder>> {
        let here = std::env::current_dir()
            .and_then(fs::canonicalize)
            .context("cannot find the current folder")?;
        let is_here = |repo: &Path| match top_level(&here) {
            Some(top) => repo.starts_with(top) && top_level(repo) == Some(top),
            None => here.starts_with(repo),
        };
        let with_header = |run: RunFolder| Some((journal::header(&run.journal()).ok()?, run));
        let mut runs: Vec<_> = self.all()?.into_iter().filter_map(with_header).collect();
        runs.sort_by_key(|(header, _)| header.started);
        let moved =
            |run: &RunFolder| run.moved_here(&journal::setup(&run.journal()).ok()?, settings);
        let here = runs.into_iter().rev().filter(|(header, run)| match header.repo.is_dir() {
            true => is_here(&header.repo),
            false => moved(run).is_some_and(|setup| is_here(&setup.repo)),
        });
        Ok(here.map(|(_, run)| run).take(count).collect())
    }
}

impl RunFolder {
    /// Enough of the id to type.
    pub(crate) fn short_id(&self) -> &str {
        short_id(&self.id)
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// What a run in the background prints.
    pub(crate) fn output(&self) -> PathBuf {
        self.path.join(OUTPUT)
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.path.join(SOCKET)
    }

    pub(super) fn mark(&self) -> String {
        mark(self.state())
    }

    /// Takes it out of the inbox until it is resumed. Nothing is removed.
    pub(crate) fn discard(&self) -> io::Result<()> {
        fs::write(self.path.join(DISCARDED), "")
    }

    /// Takes a discard back.
    pub(crate) fn bring_back(&self) -> io::Result<()> {
        files::remove_all(&self.path.join(DISCARDED))
    }

    pub(crate) fn is_discarded(&self) -> bool {
        self.path.join(DISCARDED).exists()
    }

    /// Keeps its edits out of any pull request.
    pub(crate) fn mark_as_undone(&self) -> io::Result<()> {
        fs::write(self.path.join(UNDONE), "")
    }

    /// Remembers what `undo` did, for `undo --redo`.
    pub(crate) fn note_undo(&self, undo: &Undone) -> Result<()> {
        Ok(fs::write(self.path.join(LAST_UNDO), serde_json::to_vec(undo)?)?)
    }

    /// What `undo` last did, unless that has been taken back.
    pub(crate) fn last_undo(&self) -> Option<Undone> {
        serde_json::from_slice(&fs::read(self.path.join(LAST_UNDO)).ok()?).ok()
    }

    pub(crate) fn forget_undo(&self) -> io::Result<()> {
        files::remove_all(&self.path.join(UNDONE))?;
        files::remove_all(&self.path.join(LAST_UNDO))
    }

    /// When `undo` last took something back, unless that has been redone.
    pub(crate) fn undone_at(&self) -> Option<std::time::SystemTime> {
        self.path.join(LAST_UNDO).metadata().ok()?.modified().ok()
    }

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

    pub(super) fn log(&self, Id(number): Id) -> PathBuf {
        self.path.join(format!("logs/{number}.log"))
    }

    pub(super) fn state(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    pub(super) fn approvals(&self, repo: &Path) -> Approvals {
        Approvals::of(self.state(), repo)
    }

    pub(super) fn memory(&self) -> Memory {
        Memory(self.path.join("results"))
    }

    fn store(&self) -> Store {
        Store { root: self.state().to_owned(), work: self.work.clone() }
    }

    pub(super) fn shelf(&self) -> Shelf {
        self.store().shelf()
    }

    /// Makes a place for short-lived copies of a tree.
    pub(crate) fn storage(&self) -> Result<Storage> {
        Ok(Storage {
            copies: self.scratch().context("cannot make a folder for a copy of the tree")?,
            twin: active_twin(&self.path),
            ledger: self.path.join(LEDGER),
            pool: self.store().pool(),
            shelf: self.shelf(),
        })
    }

    /// The files of the run's worktree, whose top is to be `top`.
    pub(crate) fn replica(&self, top: PathBuf, checkout: &Path) -> Replica {
        let ledger = self.path.join(LEDGER);
        Replica {
            top,
            checkout: checkout.to_owned(),
            ledger,
            pool: self.store().pool(),
            shelf: self.shelf(),
        }
    }

    /// Whether `path` is one of the folders in which runs and their copies are kept.
    pub(super) fn is_kept_in(&self, path: &Path) -> bool {
        path == self.state() || self.work.as_deref() == Some(path)
    }

    /// An empty private folder for a throw-away copy of a tree.
    pub(super) fn scratch(&self) -> io::Result<Scratch> {
        Scratch::new(self.work.as_ref().unwrap_or(&self.path), &format!("{}-copy-", self.id))
    }

    /// A workflow's, whether or not it exists.
    pub(crate) fn worktree(&self, setup: &Setup, environment: Environment) -> Option<Worktree> {
        let flow = setup.work.flow()?;
        let place = (self.worktree_home(), flow.start.own_branch(&self.id));
        let folders = (self.path.clone(), self.state().join("locks"));
        Some(Worktree::new(&setup.repo, flow, place, folders, environment))
    }

    /// The folder that holds the run's worktree and its neighbours.
    pub(crate) fn worktree_home(&self) -> PathBuf {
        // Release 0.1.0 put it here whenever `XDG_STATE_HOME` was set.
        let inside = real(&self.path).join("worktree");
        match &self.work {
            Some(work) if !inside.exists() => work.join(self.worktree_name()),
            _ => inside,
        }
    }

    fn worktree_name(&self) -> String {
        match fs::read_to_string(self.path.join(INHERITED)) {
            _ if self.path.join(PASSED_ON).exists() => format!("{}-ended", self.id),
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

    pub(crate) fn images(&self) -> PathBuf {
        self.path.join("images")
    }

    pub(super) fn artefacts(&self) -> PathBuf {
        self.path.join("artefacts")
    }

    /// Writes a file for a person to read.
    pub(super) fn keep(&self, name: &str, text: &str) -> Result<PathBuf> {
        let is_plain = Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let is_taken = OWN_NAMES.iter().any(|own| Path::new(name).starts_with(own));
        ensure!(
            is_plain && !is_taken,
            "`{name}` is not a valid name for a file in the run's folder"
        );
        let path = self.path.join(name);
        (fs::create_dir_all(path.parent().unwrap_or(&self.path)))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The run's snapshots, of the working tree around `root`.
    pub(crate) fn snapshots(&self, root: &Path, environment: Environment) -> Result<Snapshots> {
        let own = OwnFiles { folder: self.state(), is_trace: TraceFile::is_ours };
        let snapshots = Snapshots::open(root, &self.path.join(SNAPSHOTS), environment, own)?;
        let lands = journal::header(&self.journal()).is_ok_and(|it| it.kind == RunKind::Flow);
        Ok(if lands { snapshots.for_landing() } else { snapshots })
    }

    /// The journal goes first, under its lock, so that no run is resumed with half of its files.
    pub(crate) fn remove(&self) -> Result<()> {
        if self.journal().exists() {
            journal::remove(&self.journal())?;
        }
        let trees = self.work.iter().flat_map(fs::read_dir).flatten().flatten();
        let (worktree, copies) = (self.worktree_name(), format!("{}-copy-", self.id));
        let is_ours =
            |name: &str| name.trim_end_matches(".git") == worktree || name.starts_with(&copies);
        let trees = trees.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        for folder in trees.map(|entry| entry.path()).chain([self.path.clone()]) {
            files::remove_all(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }
}

/// Stands for all the runs in a state folder.
fn mark(state: &Path) -> String {
    hex::encode(&Sha256::digest(real(state).as_os_str().as_encoded_bytes())[..8])
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
