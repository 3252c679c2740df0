//! Finding an engine by the name that a person gave.

use anyhow::{Result, ensure};

use super::usage::Usage;
use crate::config::Settings;
use crate::flow::file::{SeatSpec, unknown};
use crate::protocol::{Engine, WorkerProfile};
use crate::worker::{Overrides, Profiles};

/// The engine of this name, which is built in or defined in `config.toml`.
pub(crate) fn engine(name: &str, settings: &Settings) -> Result<Engine, Usage> {
    if let Some(engine) = settings.engine(name) {
        return Ok(engine);
    }
    let engines: Vec<_> = settings.engines().collect();
    let known: Vec<_> = engines.iter().map(Engine::name).collect();
    let mistake = unknown("agent", name, &known);
    Err(Usage::new(format!("{mistake} (to add one, write [engines.{name}] in config.toml)")))
}

/// The worker that the person named, or else the one that `config.toml` chooses.
pub(crate) fn chosen_worker(
    given_name: Option<&str>,
    settings: &Settings,
) -> Result<Option<Engine>> {
    match given_name {
        Some(name) => Ok(Some(engine(name, settings)?)),
        None => Ok(settings.worker()),
    }
}

/// The challenger that the person named, or else the one that `config.toml` chooses.
pub(crate) fn chosen_challenger(
    given_name: Option<&str>,
    profiles: &Profiles<'_>,
) -> Result<Option<WorkerProfile>> {
    let Some(name) = given_name.or(profiles.settings.challenger()) else { return Ok(None) };
    installed_profile(profiles, &plain_seat(name)).map(Some)
}

/// The profile for a workflow's seat. The error is text, for the file's list of mistakes.
pub(super) fn seat_profile(
    profiles: &Profiles<'_>,
    spec: &SeatSpec,
) -> Result<WorkerProfile, String> {
    let engine = engine(&spec.engine, profiles.settings).map_err(|mistake| mistake.to_string())?;
    let overrides =
        Overrides { model: spec.model.clone(), effort: spec.effort.clone(), network: false };
    Ok(profiles.of(engine, &overrides))
}

/// As [`seat_profile`], for an engine that a run is to switch to, which must be installed.
pub(super) fn installed_profile(profiles: &Profiles<'_>, spec: &SeatSpec) -> Result<WorkerProfile> {
    let profile = seat_profile(profiles, spec).map_err(Usage::new)?;
    ensure!(profile.installed, "{} is not installed; install it, or name another", spec.engine);
    Ok(profile)
}

/// A seat for the engine of this name, with its usual model and effort.
pub(super) fn plain_seat(engine: &str) -> SeatSpec {
    SeatSpec { engine: engine.into(), effort: None, model: None }
}
