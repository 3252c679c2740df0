//! Which checks a hook may run: those that were there when a person installed it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::protocol::{Check, Command, RepoConfig};
use crate::run::{HookApproval, Store};
use crate::{checks, config};

/// All that a proof could run in one project, as its files now say.
pub(crate) struct ProjectChecks {
    pub(crate) root: PathBuf,
    pub(crate) required: Vec<Check>,
    pub(crate) install: Vec<Command>,
    pub(crate) config: RepoConfig,
}

/// Whether a person has approved a project's checks as they now are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Approval {
    Holds,
    /// The checks or the settings are not those that were approved.
    Outdated,
    None,
}

impl ProjectChecks {
    /// Reads the checks of the project at `root`.
    pub(crate) fn of(root: &Path) -> Result<Self> {
        let config = config::repo::load(root, &[])?;
        let mut project = checks::detect(root, &config);
        project.checks.retain(|check| project.required.contains(&check.name));
        Ok(Self {
            root: root.to_owned(),
            required: project.checks,
            install: project.install,
            config,
        })
    }

    fn digest(&self) -> Result<String> {
        let json = serde_json::to_vec(&(&self.required, &self.install, &self.config))?;
        Ok(hex::encode(Sha256::digest(json)))
    }

    /// Lets the hooks run these checks, for as long as they stay the same.
    pub(crate) fn approve(&self, store: &Store) -> Result<()> {
        let digest = self.digest()?;
        store.approvals(&self.root).update_hook_approval(|hook| {
            hook.projects.insert(self.root.clone(), digest);
            hook.told_of = None;
        })
    }

    /// Compares these checks with those that were approved for the project.
    pub(crate) fn approval(&self, store: &Store) -> Result<Approval> {
        let projects = store.approvals(&self.root).read()?.hook.projects;
        Ok(match projects.get(&self.root) {
            Some(digest) if *digest == self.digest()? => Approval::Holds,
            Some(_) => Approval::Outdated,
            None => Approval::None,
        })
    }

    /// Records that the person is being told that these checks are not approved, and returns
    /// whether this is the first time.
    pub(super) fn record_a_warning(&self, store: &Store) -> Result<bool> {
        let approvals = store.approvals(&self.root);
        let hook_approval = approvals.read()?.hook;
        // A repository that was never approved is mentioned once, however its checks change.
        let subject =
            Some(if hook_approval.projects.is_empty() { String::new() } else { self.digest()? });
        if hook_approval.told_of == subject {
            return Ok(false);
        }
        approvals.update_hook_approval(|hook| hook.told_of = subject)?;
        Ok(true)
    }
}

/// Finds the approved project that an agent in `folder` works on: the nearest around it, or else
/// any of its repository.
pub(super) fn approved_project(folder: &Path, store: &Store) -> Result<Option<PathBuf>> {
    let projects = store.approvals(folder).read()?.hook.projects;
    if let Some(nearest) = folder.ancestors().find(|above| projects.contains_key(*above)) {
        return Ok(Some(nearest.to_owned()));
    }
    Ok(projects.into_keys().next())
}

/// Takes back what was approved in the repository around `folder`, and gives whether anything was.
pub(crate) fn withdraw(folder: &Path, store: &Store) -> Result<bool> {
    let was_approved = approved_project(folder, store)?.is_some();
    if was_approved {
        store.approvals(folder).update_hook_approval(|hook| *hook = HookApproval::default())?;
    }
    Ok(was_approved)
}
