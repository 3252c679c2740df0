//! Giving a standalone proof its folders, its sandbox and its challenger.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use tempfile::TempDir;
use uuid::Uuid;

use super::challenger::OneChallenge;
use super::saved_proof::{self, StoredProof};
use crate::config::Settings;
use crate::core::sections;
use crate::files;
use crate::job::Job;
use crate::proof::{Before, Challenger, Proved, Standalone};
use crate::protocol::{
    Cause, Check, Command, Concessions, RepoConfig, SandboxTerms, WorkerProfile,
};
use crate::run::child_environment;
use crate::run::{Beside, RunFolder, Secrets, Store};
use crate::worktree::{Copier, Storage, Without};

/// A proof to make.
pub(crate) struct ProofJob<'a> {
    /// The project's folder.
    pub(crate) root: &'a Path,
    pub(crate) settings: &'a Settings,
    pub(crate) secrets: &'a Secrets,
    pub(crate) before: Before<'a>,
    /// Whether `before` holds work that is in no commit, and that the verdict therefore leaves out.
    pub(crate) is_partial: bool,
    /// What the change is for, if that is known.
    pub(crate) task: &'a str,
    /// Commands that must pass, in place of the project's own.
    pub(crate) checks: &'a [String],
    pub(crate) concessions: &'a Concessions,
    pub(crate) probes: bool,
    pub(crate) no_sandbox: bool,
    pub(crate) challenger: Option<&'a WorkerProfile>,
    pub(crate) job: &'a Job,
    /// Receives a line for the person at each step.
    pub(crate) tell: &'a dyn Fn(&str),
}

/// Where a proof works.
struct Place {
    store: Store,
    folder: RunFolder,
    storage: Storage,
    /// Holds the store, where the person's own cannot be written.
    temporary: Option<TempDir>,
}

impl Place {
    fn in_store(store: Store) -> Result<Self> {
        let folder = store.create_beside(Beside::Proof, &Uuid::new_v4().to_string())?;
        Ok(Self { storage: folder.storage()?, store, folder, temporary: None })
    }

    /// Makes a place in the person's store, or else in a temporary one.
    fn anywhere(settings: &Settings) -> Result<Self> {
        if let Ok(place) = Store::of(settings).and_then(Self::in_store) {
            return Ok(place);
        }
        // An agent's sandbox lets us write only to the project and to the temporary folder.
        let temporary = files::private_temporary_folder()?;
        let place = Self::in_store(Store::new(temporary.path().canonicalize()?))?;
        Ok(Self { temporary: Some(temporary), ..place })
    }
}

impl ProofJob<'_> {
    /// Makes the proof, with secrets masked, and keeps it as the repository's last.
    pub(crate) fn prove(&self) -> Result<Proved> {
        let place = Place::anywhere(self.settings)?;
        let result = self.prove_in(&place).and_then(|proved| self.masked(proved));
        if let Ok(proved) = &result
            && !self.job.is_cancelled()
            && place.temporary.is_none()
        {
            let stored = self.secrets.masker.mask_all(self.stored(proved))?;
            saved_proof::keep(&stored, &place.folder, &place.store)?;
        } else {
            place.folder.remove()?;
        }
        result
    }

    fn masked(&self, mut proved: Proved) -> Result<Proved> {
        proved.evidence = self.secrets.masker.mask_all(proved.evidence)?;
        proved.probe = self.secrets.masker.mask_all(proved.probe)?;
        Ok(proved)
    }

    fn prove_in(&self, place: &Place) -> Result<Proved> {
        let Self { root, settings, secrets, tell, .. } = *self;
        let own_store = Store::of(settings).ok();
        let own_store = own_store.as_ref().unwrap_or(&place.store);
        let environment = child_environment(settings).marked(own_store.mark());

        let sandbox = |config: &RepoConfig, checks: &[Check]| {
            let repo_terms = SandboxTerms::new(config, self.no_sandbox);
            let terms = own_store.sandbox_terms(repo_terms, root, settings)?;
            for line in sections::gaps_in_the_sandbox(&terms, checks) {
                tell(&line);
            }
            Ok(place.folder.sandbox(&terms, root, secrets))
        };
        let task = secrets.masker.mask(self.task);
        let challenge = self.challenger.map(|profile| OneChallenge {
            profile,
            task: &task,
            checkout: root,
            folder: place.storage.copies.path(),
            job: self.job,
            tell,
        });

        Standalone {
            root,
            before: self.before,
            snapshots: &place.folder.snapshots(root, environment.clone())?.for_landing(),
            concessions: self.concessions,
            checks: self.checks,
            probes: self.probes,
            challenger: challenge.as_ref().map(|challenge| challenge as &dyn Challenger),
            storage: &place.storage,
            environment: &environment,
            sandbox: &sandbox,
            scanner: &secrets.scanner,
            job: self.job,
            announce: &|command: &Command, place: &str| tell(&format!("$ {command}   ({place})")),
        }
        .prove()
    }

    fn stored(&self, proved: &Proved) -> StoredProof {
        StoredProof {
            version: saved_proof::VERSION,
            repo: self.root.to_owned(),
            at: Timestamp::now(),
            task: self.task.to_owned(),
            base: match self.before {
                Before::Commit(base) => Some(base.commit.clone()),
                Before::Tree(_) => None,
            },
            is_partial: self.is_partial,
            span: proved.span.clone(),
            changes: proved.changes.clone(),
            checks: proved.checks.clone(),
            concessions: proved.concessions.clone(),
            evidence: proved.evidence.clone(),
        }
    }
}

/// Makes a copy of the project at `root` and leaves it idle, so that its first proof starts warm.
pub(crate) fn warm_up(root: &Path, config: &RepoConfig, settings: &Settings) -> Result<()> {
    let place = Place::in_store(Store::of(settings)?)?;
    let result = make_an_idle_copy(&place, root, config, settings);
    place.folder.remove()?;
    result
}

fn make_an_idle_copy(
    place: &Place,
    root: &Path,
    config: &RepoConfig,
    settings: &Settings,
) -> Result<()> {
    let environment = child_environment(settings);
    let job = Job::quiet(settings.masker());
    let snapshots = place.folder.snapshots(root, environment.clone())?.for_landing();
    let now = snapshots.take(None, Cause::Outside)?.snapshot;
    let copier = Copier::of_a_checkout(&snapshots, &place.storage, config, &environment, &job)?;
    copier.copy(&now, &Without::default())?;
    Ok(())
}
