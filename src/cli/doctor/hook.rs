//! Whether the hook is registered, and may run this repository's checks.

use std::path::Path;

use anyhow::Result;

use super::finding::{Finding, Health};
use crate::config::Settings;
use crate::run::{Store, top_level};
use crate::task::hook::{Approval, HookedAgent, Level, ProjectChecks, Registration};
use crate::task::project_around;
use crate::view::format;

/// The report's line about the hook.
pub(super) fn finding(repo: &Path, settings: &Settings) -> Finding {
    examine(repo, settings).unwrap_or_else(|error| Finding::new(Health::Warning, "hook", error))
}

fn examine(repo: &Path, settings: &Settings) -> Result<Finding> {
    let registrations = registrations(repo);
    if registrations.is_empty() {
        let detail = "not installed; `dev-agent hook install` proves your own agent's turns";
        return Ok(Finding::new(Health::Absent, "hook", detail));
    }
    let checks = ProjectChecks::of(&project_around(repo))?;
    let (health, detail) = match checks.approval(&Store::of(settings)?)? {
        Approval::Holds => (Health::Ok, "installed, and these checks are approved"),
        Approval::Outdated => {
            (Health::Warning, "the checks have changed; approve them with `dev-agent hook install`")
        }
        Approval::None => {
            (Health::Warning, "installed, but not approved here; run `dev-agent hook install`")
        }
    };
    Ok(Finding::new(health, "hook", detail).with_notes(registrations))
}

/// Each agent that has the hook, with the file that holds it.
fn registrations(repo: &Path) -> Vec<String> {
    let mut levels = vec![Level::User];
    if let Some(top) = top_level(repo) {
        levels.push(Level::Project(top));
    }
    let mut lines = Vec::new();
    for level in levels {
        for agent in HookedAgent::ALL {
            if let Ok(registration) = Registration::read(agent, level)
                && registration.is_whole()
            {
                lines.push(format!("{}: {}", agent.name(), format::from_home(&registration.path)));
            }
        }
    }
    lines
}
