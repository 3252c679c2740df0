//! Whether the hook is registered, and may run this repository's checks.

use std::path::Path;

use anyhow::Result;

use super::finding::{Finding, Health};
use crate::config::Settings;
use crate::run::{Store, top_level};
use crate::task::hook::{Approval, HookedAgent, Level, ProjectChecks, Registration};
use crate::task::project_around;
use crate::view::format;

pub(super) fn finding(repo: &Path, settings: &Settings) -> Finding {
    state(repo, settings).unwrap_or_else(|error| Finding::new(Health::Warning, "hook", error))
}

fn state(repo: &Path, settings: &Settings) -> Result<Finding> {
    let mut places = Vec::new();
    for level in [Level::User].into_iter().chain(top_level(repo).map(Level::Project)) {
        for agent in HookedAgent::ALL {
            if let Some(registration) =
                Registration::read(agent, level).ok().filter(Registration::is_whole)
            {
                places.push(format!("{}: {}", agent.name(), format::from_home(&registration.path)));
            }
        }
    }
    if places.is_empty() {
        return Ok(Finding::ok(
            "hook",
            "not installed; `dev-agent hook install` proves your own agent's turns",
        ));
    }
    let (health, detail) = match ProjectChecks::of(&project_around(repo))?
        .approval(&Store::of(settings)?)?
    {
        Approval::Holds => (Health::Ok, "installed, and these checks are approved"),
        Approval::Outdated => {
            (Health::Warning, "the checks have changed; approve them with `dev-agent hook install`")
        }
        Approval::None => {
            (Health::Warning, "installed, but not approved here; run `dev-agent hook install`")
        }
    };
    Ok(Finding::new(health, "hook", detail).with_notes(places))
}
