//! Where runs are kept: a private folder each, and the locks, logs and caches that they share.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use sha2::{Digest, Sha256};

use super::approvals::Approvals;
use super::folder::SNAPSHOTS;
use super::lock::top_level;
use super::{Claim, RunFolder, journal};
use crate::config::Settings;
use crate::protocol::Header;
use crate::worktree::{Pool, WarmCache};
use crate::{files, git, process};

/// The length of a UUID, which ends a trace's name.
const ID_LENGTH: usize = 36;
const RUNS: &str = "runs";
const BACKLOGS: &str = "backlogs";
const DIAGNOSTIC_LOGS: &str = "logs";
/// The folder of the lock files that all runs share.
pub(super) const LOCKS: &str = "locks";
/// In the home folder, and not under `~/.local`: file servers and globs pass over any path with a
/// hidden folder in it, and good tests then fail.
const WORKTREES: &str = "dev-agent-worktrees";
const WARM: &str = "warm";
const IDLE: &str = "idle";

/// The state folder, in which runs are made and found.
pub(crate) struct Store {
    pub(super) root: PathBuf,
    /// The folder for worktrees, copies and warm caches. With none, they are kept with the runs.
    pub(super) work: Option<PathBuf>,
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

impl Store {
    /// Returns the user's own store.
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        let home = std::env::home_dir().filter(|home| access(home, AccessFlags::W_OK).is_ok());
        let work = home.map(|home| real_path(&real_path(&home).join(WORKTREES)));
        Ok(Self { root: settings.state_dir()?, work })
    }

    /// Returns a store that leaves nothing outside `root`.
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, work: None }
    }

    /// Returns the cache of dependencies and builds that gives worktrees a warm start.
    pub(crate) fn warm_cache(&self) -> WarmCache {
        WarmCache(self.work.as_ref().unwrap_or(&self.root).join(WARM))
    }

    /// Returns the pool of idle copies, which later runs use again.
    pub(crate) fn pool(&self) -> Pool {
        Pool(self.work.as_ref().unwrap_or(&self.root).join(IDLE))
    }

    /// Returns the standing approvals of the repository that holds `repo`.
    pub(crate) fn approvals(&self, repo: &Path) -> Approvals {
        Approvals::of(&self.root, repo)
    }

    /// Makes the folder of a new run.
    pub(crate) fn create(&self, id: &str) -> Result<RunFolder> {
        self.create_in(RUNS, id)
    }

    /// Makes a folder like a run's, for a proof or an agent's session that has no run. It may exist
    /// already.
    pub(crate) fn create_beside(&self, kind: Beside, id: &str) -> Result<RunFolder> {
        self.create_in(kind.folder(), id)
    }

    fn create_in(&self, parent: &str, id: &str) -> Result<RunFolder> {
        let path = self.private_folder(&format!("{parent}/{id}"))?;
        Ok(RunFolder { id: id.to_owned(), path, work: self.work.clone() })
    }

    /// Lists the folders of one kind that are kept beside the runs, in no order.
    pub(crate) fn beside(&self, kind: Beside) -> Result<Vec<RunFolder>> {
        self.folders_in(kind.folder())
    }

    /// Lists the folders of every kind that are kept beside the runs.
    pub(crate) fn all_beside(&self) -> Result<Vec<RunFolder>> {
        Ok([self.beside(Beside::Proof)?, self.beside(Beside::Session)?].concat())
    }

    /// Returns the mark by which a process that one of these runs started is known.
    pub(crate) fn mark(&self) -> String {
        mark(&self.root)
    }

    /// Keeps other loops out of the tree that holds `repo`.
    pub(crate) fn lock(&self, repo: &Path) -> Result<Claim> {
        Claim::on_tree(&self.private_folder(LOCKS)?, repo)
    }

    /// Keeps other backlogs off a ticket, unless one has it already.
    pub(crate) fn claim(&self, repo: &Path, ticket: &str) -> Result<Option<Claim>> {
        Claim::on_ticket(&self.private_folder(LOCKS)?, repo, ticket)
    }

    /// Fails in a process that a worker or a check of one of these runs has started.
    pub(crate) fn refuse_an_agent(&self, command: &str) -> Result<()> {
        ensure!(
            !process::is_kept(&mark(&self.root)),
            "`{command}` is for the person in charge, so an agent or a check may not use it; ask them"
        );
        Ok(())
    }

    /// Names a new file for the output of a backlog in the background.
    pub(crate) fn backlog_log(&self) -> Result<PathBuf> {
        self.new_log_in(BACKLOGS)
    }

    /// Returns the folder of the backlogs' records and logs, which may not exist.
    pub(crate) fn backlogs(&self) -> PathBuf {
        self.root.join(BACKLOGS)
    }

    /// Names a new file for the diagnostic log of this process.
    pub(crate) fn new_diagnostic_log(&self) -> Result<PathBuf> {
        self.new_log_in(DIAGNOSTIC_LOGS)
    }

    /// Returns the folder of the diagnostic logs, which may not exist.
    pub(crate) fn diagnostic_logs(&self) -> PathBuf {
        self.root.join(DIAGNOSTIC_LOGS)
    }

    fn new_log_in(&self, folder: &str) -> Result<PathBuf> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S");
        Ok(self.private_folder(folder)?.join(format!("{time}-{}.log", std::process::id())))
    }

    fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        files::make_private(&path).with_context(|| {
            format!(
                "cannot make {}; set XDG_STATE_HOME to a folder that you can write",
                path.display()
            )
        })?;
        Ok(path)
    }

    /// Lists every run that has a journal, readable or not, in no order.
    pub(crate) fn all(&self) -> Result<Vec<RunFolder>> {
        Ok(self.folders()?.into_iter().filter(|run| run.journal().exists()).collect())
    }

    /// Lists what [`Self::all`] does, and the runs that are starting or that died before they had a
    /// journal.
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

    /// Finds the run with this id or unique prefix, or else the newest of the current repository.
    pub(crate) fn find(&self, name: Option<&str>, settings: &Settings) -> Result<RunFolder> {
        let Some(name) = name else { return self.newest_here(settings) };
        // An unset shell variable would otherwise name any run of any repository.
        ensure!(!name.is_empty(), "the run's id is empty; give one, or leave the argument out");
        // A trace's name ends with its run's id.
        let prefix =
            name.get(name.len().saturating_sub(ID_LENGTH)..).unwrap_or(name).to_ascii_lowercase();

        let mut runs = self.all()?;
        runs.retain(|run| run.id.starts_with(&prefix));
        match runs.len() {
            0 => bail!("no run is called `{name}`; `dev-agent runs` lists them"),
            1 => Ok(runs.remove(0)),
            count => bail!("{count} runs start with `{name}`; type more of the id"),
        }
    }

    fn newest_here(&self, settings: &Settings) -> Result<RunFolder> {
        let newest = self.newest_in_this_repo(1, settings)?.pop();
        newest.context("this repository has no run; name one that `dev-agent runs` lists")
    }

    /// Returns the `count` runs of the current repository that began last, newest first.
    pub(crate) fn newest_in_this_repo(
        &self,
        count: usize,
        settings: &Settings,
    ) -> Result<Vec<RunFolder>> {
        let here = std::env::current_dir()
            .and_then(fs::canonicalize)
            .context("cannot find the current folder")?;

        let mut runs = Vec::new();
        for run in self.all()? {
            if let Ok(header) = journal::header(&run.journal()) {
                runs.push((header, run));
            }
        }
        runs.sort_by_key(|(header, _)| header.started);

        let newest_first = runs.into_iter().rev();
        let runs_here =
            newest_first.filter(|(header, run)| belongs_to(&here, run, header, settings));
        Ok(runs_here.map(|(_, run)| run).take(count).collect())
    }
}

/// Whether `run` is of the repository that holds the folder `here`, even if that has moved since.
fn belongs_to(here: &Path, run: &RunFolder, header: &Header, settings: &Settings) -> bool {
    if header.repo.is_dir() {
        return is_the_same_repository(here, &header.repo);
    }
    let Ok(setup) = journal::setup(&run.journal()) else { return false };
    run.moved_here(&setup, settings).is_some_and(|moved| is_the_same_repository(here, &moved.repo))
}

fn is_the_same_repository(here: &Path, repo: &Path) -> bool {
    match top_level(here) {
        Some(top) => repo.starts_with(top) && top_level(repo) == Some(top),
        None => here.starts_with(repo),
    }
}

/// Returns a short digest that stands for all the runs in the folder `state`.
pub(super) fn mark(state: &Path) -> String {
    hex::encode(&Sha256::digest(real_path(state).as_os_str().as_encoded_bytes())[..8])
}

/// Resolves the links in `path`, or returns it as it is if it does not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
