//! What is confined on this machine, for this repository.

use std::path::Path;

use anyhow::Result;

use super::finding::{Finding, Health};
use crate::checks;
use crate::config::{self, Settings};
use crate::core::sections::gaps_in_the_sandbox;
use crate::protocol::SandboxTerms;
use crate::run::{Secrets, Store};

const MECHANISM: &str = if cfg!(target_os = "macos") { "Seatbelt" } else { "Landlock" };

/// The report's lines about what checks can read, write and see.
pub(super) fn findings(repo: &Path, settings: &Settings) -> Vec<Finding> {
    examine(repo, settings)
        .unwrap_or_else(|error| vec![Finding::new(Health::Fault, "sandbox", error)])
}

fn examine(repo: &Path, settings: &Settings) -> Result<Vec<Finding>> {
    // A fault in this file, or in the standing approvals, is reported with the repository.
    let config = config::repo::load(repo, &[]).unwrap_or_default();
    let Ok(store) = Store::of(settings) else { return Ok(Vec::new()) };
    if store.approvals(repo).read().is_err() {
        return Ok(Vec::new());
    }
    let terms = store.sandbox_terms(SandboxTerms::new(&config, false), repo, settings)?;

    let mut findings = Vec::new();
    if terms.why_not_confined().is_none() {
        let detail =
            format!("{MECHANISM}: checks write only to the project, a TMPDIR and tool caches");
        let note = "They cannot read credential stores or saved runs. The network is open.";
        findings.push(Finding::ok("files", detail).with_note(note));
    }
    if !terms.rules().off {
        let mut withheld = Secrets::of(repo, settings).variables;
        withheld.retain(|name| !terms.rules().env.contains(name));
        let names = if withheld.is_empty() {
            "no variables, since none of yours looks secret".into()
        } else {
            withheld.join(", ")
        };
        findings.push(Finding::ok("withheld", names));
    }
    let allowed: Vec<_> = terms.own.grants().iter().map(ToString::to_string).collect();
    if !allowed.is_empty() {
        let mut finding = Finding::ok("you allow", allowed.join(", "));
        let record = store.approvals(repo).path;
        if record.exists() {
            finding = finding.with_note(format!("What `allow` added is in {}", record.display()));
        }
        findings.push(finding);
    }
    for gap in gaps_in_the_sandbox(&terms, &checks::detect(repo, &config).checks) {
        findings.push(Finding::new(Health::Warning, "open", gap));
    }
    Ok(findings)
}
