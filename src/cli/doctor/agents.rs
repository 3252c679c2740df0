//! Which agents are installed, and what each would be called with.

use std::thread;

use super::finding::{Finding, Health};
use crate::config::{Settings, Source, WorkerSettings};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{Engine, Router, WorkerFault, WorkerProfile};
use crate::view::{describe_context, format};
use crate::worker::{self, Overrides, Profiles};

/// An agent that was asked for its version.
struct Probe {
    profile: WorkerProfile,
    /// For an agent from `config.toml`, this is the path of its program.
    version: Result<String, WorkerFault>,
}

/// A finding for each known agent. A broken one is a fault only if a run would have no other.
pub(super) fn findings(
    profiles: &Profiles<'_>,
    chosen: Option<&Engine>,
    router: &Router,
    environment: &Environment,
) -> Vec<Finding> {
    let probes = probe_all(profiles, environment);
    let candidates = candidates(&probes, chosen);
    let is_candidate = |probe: &Probe| candidates.contains(&probe.profile.engine);
    let has_an_agent = probes.iter().any(|probe| is_candidate(probe) && probe.version.is_ok());
    let lacks_an_agent = !has_an_agent && *router != Router::Mock;

    let mut findings = Vec::new();
    for probe in &probes {
        let is_needed = lacks_an_agent && is_candidate(probe);
        findings.push(finding(probe, is_needed, profiles.settings));
    }
    findings
}

fn probe_all(profiles: &Profiles<'_>, environment: &Environment) -> Vec<Probe> {
    let job = Job::quiet(profiles.settings.masker());
    let probe = |engine: Engine| {
        let profile = profiles.of(engine, &Overrides::default());
        Probe { version: worker::probe(&profile, environment, &job), profile }
    };
    thread::scope(|scope| {
        let engines = profiles.settings.engines();
        let threads: Vec<_> = engines.map(|engine| scope.spawn(|| probe(engine))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a probe does not panic")).collect()
    })
}

/// The agents that `run` may call: Codex and Claude, or a stand-in if neither is installed.
fn candidates(probes: &[Probe], chosen: Option<&Engine>) -> Vec<Engine> {
    if let Some(chosen) = chosen {
        return vec![chosen.clone()];
    }
    let usual = vec![Engine::Codex, Engine::Claude];
    let mut profiles = probes.iter().map(|probe| &probe.profile);
    match profiles.find(|profile| profile.installed && profile.engine.command().is_none()) {
        Some(first) if !usual.contains(&first.engine) => vec![first.engine.clone()],
        _ => usual,
    }
}

fn finding(probe: &Probe, is_needed: bool, settings: &Settings) -> Finding {
    let profile = &probe.profile;
    let name = profile.engine.name();
    let is_custom = profile.engine.command().is_some();
    let is_configured = is_custom || settings.worker_settings(name) != WorkerSettings::default();

    let version = match &probe.version {
        Ok(version) => version,
        Err(fault) if is_needed => return Finding::new(Health::Fault, name, &fault.message),
        Err(fault) if profile.installed || is_configured => {
            return Finding::new(Health::Warning, name, &fault.message);
        }
        Err(_) => return Finding::new(Health::Absent, name, "not installed, and not needed"),
    };
    let detail = if is_custom { version.clone() } else { describe(version, profile) };
    Finding::ok(name, detail)
        .set_by(if is_configured { Source::UserConfig } else { Source::Default })
        .with_notes(commands_hint(profile))
        .with_notes(describe_context(profile))
}

/// Whether the agent can run the tests itself, and what would let it.
fn commands_hint(profile: &WorkerProfile) -> Option<String> {
    if profile.has_a_sandbox() {
        return Some("Runs commands in its sandbox.".into());
    }
    if !profile.commands.is_empty() || profile.engine.command().is_some() {
        return None;
    }
    let hint = if profile.engine == Engine::Claude {
        "Runs no commands, since its sandbox needs bubblewrap and socat to work. Install them, \
         or say `let-test` at its card."
    } else {
        "Runs no commands, since it has no sandbox. `let-test` at its card allows the checks."
    };
    Some(hint.into())
}

fn describe(version: &str, profile: &WorkerProfile) -> String {
    let mut parts = vec![version.to_owned()];
    if let Some(model) = &profile.model {
        parts.push(format!("model {model}"));
    }
    if let Some(effort) = &profile.effort {
        parts.push(format!("effort {effort}"));
    }
    parts.push(format!("timeout {}", format::limit(profile.timeout_ms)));
    for (label, items) in
        [("args", &profile.args), ("pass_env", &profile.pass_env), ("commands", &profile.commands)]
    {
        if !items.is_empty() {
            parts.push(format!("{label} {}", format::list(items)));
        }
    }
    if let Some(key) = &profile.billed_to {
        parts.push(format!("billed to {key}"));
    }
    parts.join("; ")
}
