//! A repository's last proof, which `show`, `verify` and `pr` can go on from.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::files;
use crate::git::Snapshots;
use crate::process::Environment;
use crate::protocol::{Changes, Check, Concessions, Evidence, Pass, Span, TreeId};
use crate::run::child_environment;
use crate::run::{Beside, RunFolder, Store, top_level};
use crate::task::folders::folder;
use crate::task::saved::SavedRun;
use crate::text::file;

/// The version of [`StoredProof`] that this release writes.
pub(super) const VERSION: u32 = 1;
const FILE: &str = "proof.json";
const FILE_LIMIT: usize = 64 << 20;

/// What is stored of a proof.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredProof {
    pub(super) version: u32,
    /// The project's folder.
    pub(crate) repo: PathBuf,
    pub(crate) at: Timestamp,
    pub(crate) task: String,
    /// The commit that the change was made on. A hook's proof is of a turn, and has none.
    pub(crate) base: Option<String>,
    /// Whether it leaves out earlier work that was in no commit.
    pub(crate) is_partial: bool,
    pub(crate) span: Span,
    pub(crate) changes: Changes,
    pub(crate) checks: Vec<Check>,
    pub(crate) concessions: Concessions,
    pub(crate) evidence: Evidence,
}

/// How many of the newest runs a bare `pr` chooses among.
const RUNS_LOOKED_AT: usize = 10;

/// A proof, with the settings and the store that it was found by.
pub(crate) struct SavedProof {
    pub(crate) proof: StoredProof,
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) folder: RunFolder,
}

/// What `show`, `verify` or `pr` is about.
pub(crate) enum Subject {
    Run(Box<SavedRun>),
    Proof(Box<SavedProof>),
}

impl Subject {
    /// The run with this id or prefix. With none, it is the current repository's newest run, unless a later
    /// proof is of other files.
    pub(crate) fn named(name: Option<&str>, settings: Settings) -> Result<Self> {
        Self::or_a_proof(SavedRun::named(name, settings.clone()), name, settings)
    }

    /// What a bare `pr` means: the run that was last at work. If that has nothing to propose, and a person
    /// will see the card, it is the last one that has.
    pub(crate) fn last_accepted(is_attended: bool, settings: Settings) -> Result<Self> {
        let folders = Store::of(&settings)?.newest_in_this_repo(RUNS_LOOKED_AT, &settings)?;
        let mut runs: Vec<_> = folders
            .into_iter()
            .filter_map(|folder| SavedRun::in_folder(folder, settings.clone()).ok())
            .collect();
        runs.sort_by_key(|run| Reverse(run.journal.entries.last().map(|entry| entry.at)));
        match runs.into_iter().find(|run| !is_attended || has_something_to_propose(run)) {
            Some(run) => Self::or_a_proof(Ok(run), None, settings),
            None => Self::named(None, settings),
        }
    }

    /// Chooses between the `run` that was looked up by `name`, and the repository's last proof.
    fn or_a_proof(run: Result<SavedRun>, name: Option<&str>, settings: Settings) -> Result<Self> {
        let Some(saved) = SavedProof::here(settings) else { return Ok(Self::Run(Box::new(run?))) };
        let means_the_proof = match (&run, name) {
            (Ok(run), None) => saved.supersedes(run),
            (Ok(_), Some(_)) => false,
            (Err(_), None) => true,
            (Err(_), Some(name)) => !name.is_empty() && saved.folder.id.starts_with(name),
        };
        if means_the_proof {
            return Ok(Self::Proof(Box::new(saved)));
        }
        Ok(Self::Run(Box::new(run?)))
    }
}

fn has_something_to_propose(run: &SavedRun) -> bool {
    if run.record.pull.terms.is_some() {
        return true;
    }
    run.is_complete() && run.record.tree.task_change().is_some() && !run.folder.is_undone()
}

impl SavedProof {
    /// Finds the last proof of the repository around the current folder.
    fn here(settings: Settings) -> Option<Self> {
        let store = Store::of(&settings).ok()?;
        let proofs = proofs_of(&folder(Path::new(".")).ok()?, &store);
        let (proof, folder) = proofs.into_iter().max_by_key(|(proof, _)| proof.at)?;
        Some(Self { proof, settings, store, folder })
    }

    /// Whether this proof is later than all that `run` did, and is of other files.
    fn supersedes(&self, run: &SavedRun) -> bool {
        let is_later = run.journal.entries.last().is_none_or(|entry| entry.at < self.proof.at);
        let runs_tree = run.record.tree.id().map(TreeId::in_git);
        is_later && !run.is_live && runs_tree != Some(self.proof.span.to.tree.in_git())
    }

    /// The variables that the children of a command on this proof get.
    pub(crate) fn environment(&self) -> Environment {
        child_environment(&self.settings)
    }

    /// Its snapshots, opened on the person's checkout.
    pub(crate) fn snapshots(&self) -> Result<Snapshots> {
        Ok(self.folder.snapshots(&self.proof.repo, self.environment())?.for_landing())
    }

    /// The required checks, for a proof in which they passed.
    pub(crate) fn passes(&self) -> Vec<Pass> {
        let pass = |check: &Check| Pass {
            check: check.name.clone(),
            command: check.command.to_string(),
            tries: 1,
        };
        self.proof.checks.iter().map(pass).collect()
    }
}

/// Stores `proof` in `folder`, and removes the repository's earlier ones.
pub(super) fn keep(proof: &StoredProof, folder: &RunFolder, store: &Store) -> Result<()> {
    let path = folder.path.join(FILE);
    files::replace(&path, &serde_json::to_string(proof)?)
        .with_context(|| format!("cannot write {}", path.display()))?;
    for (earlier, folder) in proofs_of(&proof.repo, store) {
        if earlier.at < proof.at {
            // If this fails, `prune` removes it later.
            let _ = folder.remove();
        }
    }
    Ok(())
}

/// Reads the proofs of the working tree that holds `place`. One that cannot be read is passed over,
/// since it can be made again.
fn proofs_of(place: &Path, store: &Store) -> Vec<(StoredProof, RunFolder)> {
    let mut proofs = Vec::new();
    for folder in store.beside(Beside::Proof).unwrap_or_default() {
        let text = file::read(&folder.path.join(FILE), FILE_LIMIT).unwrap_or_default();
        if let Ok(proof) = serde_json::from_str::<StoredProof>(&text)
            && proof.version <= VERSION
            && top_level(&proof.repo).is_some_and(|top| Some(top) == top_level(place))
        {
            proofs.push((proof, folder));
        }
    }
    proofs
}
