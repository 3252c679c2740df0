//! From what a person and a repository allow to the sandbox that their checks run in.

use std::path::Path;

use anyhow::Result;

use super::lock::top_level;
use super::secrets::Secrets;
use super::{RunFolder, Store};
use crate::config::Settings;
use crate::process::{Sandbox, why_unconfined};
use crate::protocol::SandboxTerms;

impl Store {
    /// Completes the `asked` terms with the person's own rules for `repo`, and with what this
    /// machine lacks.
    pub(crate) fn sandbox_terms(
        &self,
        asked: SandboxTerms,
        repo: &Path,
        settings: &Settings,
    ) -> Result<SandboxTerms> {
        let mut own = settings.sandbox()?;
        for grant in self.approvals(repo).read()?.sandbox.grants() {
            own.add(&grant);
        }
        Ok(SandboxTerms { own, lacking: why_unconfined(checkout_of(repo)), ..asked })
    }
}

impl RunFolder {
    /// Builds the sandbox for the project in `repo`, unless `terms` turn it off.
    pub(crate) fn sandbox(
        &self,
        terms: &SandboxTerms,
        repo: &Path,
        secrets: &Secrets,
    ) -> Option<Sandbox> {
        let rules = terms.rules();
        if rules.off {
            return None;
        }
        Some(Sandbox {
            rules,
            secrets: secrets.variables.clone(),
            not_needed: terms.not_needed.clone(),
            checkout: checkout_of(repo).to_owned(),
            state: self.state().to_owned(),
            confines_files: terms.lacking.is_none(),
        })
    }
}

fn checkout_of(repo: &Path) -> &Path {
    top_level(repo).unwrap_or(repo)
}
