//! What is set, and where. Of a key, only that it is set.

use anyhow::{Result, ensure};
use nix::unistd::{AccessFlags, access};
use serde_json::json;

use super::finding::{Finding, Health};
use crate::api::{Evaluator, with_default_budgets};
use crate::config::{Endpoint, Provider, Selection, Settings, Source, Sourced};
use crate::decision::Limits;
use crate::http;
use crate::protocol::{Engine, PerAgent, Router};
use crate::step::RunState;
use crate::view::format;

const SYNTHETIC_TASK: &str = "Fix the failing date parser test";

pub(super) fn decision(
    settings: &Settings,
    selection: &Result<Selection>,
    live: bool,
) -> Vec<Finding> {
    let selection = match selection {
        Ok(selection) => selection,
        Err(error) => return vec![Finding::new(Health::Fault, "provider", error)],
    };
    let mut findings = selected(selection);
    match settings.endpoint(&selection.router) {
        Ok(Some(endpoint)) => {
            findings.extend(reaching(&endpoint));
            findings.extend(live.then(|| match ask(settings, &selection.router) {
                Ok(answer) => Finding::ok("live", answer),
                Err(error) => Finding::new(Health::Fault, "live", error),
            }));
        }
        Ok(None) => findings.extend(live.then(|| Finding::ok("live", "the rules send nothing"))),
        Err(error) => findings.push(Finding::new(Health::Fault, "endpoint", error)),
    }
    for provider in Provider::ALL.into_iter().filter(|it| !it.key_variables().is_empty()) {
        let name = format!("{} key", provider.name());
        findings.push(key(&name, settings.key_source(provider)));
    }
    findings
}

fn selected(selection: &Selection) -> Vec<Finding> {
    let provider = |name: &str| Finding::ok("provider", name).set_by(selection.provider_source);
    match (&selection.router, &selection.note) {
        (_, Some(note)) => {
            let detail =
                format!("{note} That applies to `dev-agent run`. Other commands need --provider.");
            vec![Finding::new(Health::Warning, "provider", detail)]
        }
        (Router::Rules, _) => vec![provider("rules")],
        (Router::Mock, _) => vec![provider("mock")],
        (Router::Model { provider: name, model, accept_rounding }, _) => vec![
            provider(name),
            Finding::ok("model", model).set_by(selection.model_source),
            Finding::ok("rounding", if *accept_rounding { "accepted" } else { "rejected" })
                .set_by(selection.rounding_source),
        ],
    }
}

fn reaching(Endpoint { provider, address, .. }: &Endpoint) -> [Finding; 2] {
    let Limits { questions, safe_bytes } = Limits::of(*provider);
    let limits = format!("{questions} questions and about {} KB a request", safe_bytes / 1000);
    [Finding::ok("endpoint", &address.url).set_by(address.source), Finding::ok("limits", limits)]
}

fn key(name: &str, source: Option<Source>) -> Finding {
    match source {
        Some(source) => Finding::ok(name, "set").set_by(source),
        None => Finding::ok(name, "unset"),
    }
}

/// Sends nothing of the user's.
fn ask(settings: &Settings, router: &Router) -> Result<String> {
    let evaluator = Evaluator::new(settings, router.clone())?;
    let state = with_default_budgets(&RunState::new(SYNTHETIC_TASK, None, false));
    let (judged, usage) = http::block_on(evaluator.judge(&state, PerAgent::default()))?
        .map_err(|failure| anyhow::Error::msg(failure.message))?;
    ensure!(
        judged.assessment.next_action.confidence.is_some(),
        "the reply has no confidence value, so you would be asked at every step; choose another model"
    );
    let model = judged.served_model.unwrap_or(judged.requested_model);
    Ok(format!("{model} answered in {} ms ({})", judged.latency_ms, format::usage(usage)))
}

pub(super) fn general(settings: &Settings, worker: Option<&Sourced<Engine>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(path) = Settings::config_path() {
        let absent = if path.exists() { "" } else { ", which does not exist" };
        findings.push(Finding::ok("config.toml", format!("{}{absent}", path.display())));
    }
    findings.push(match run_folder(settings) {
        Ok(folder) => Finding::ok("runs", folder),
        Err(error) => Finding::new(Health::Fault, "runs", error),
    });
    findings.push(match worker {
        Some(Sourced { value, source }) => Finding::ok("worker", value.name()).set_by(*source),
        None => Finding::ok("worker", "either").set_by(Source::Default),
    });
    findings.push(match settings.allow() {
        [] => Finding::ok("allow", "nothing").set_by(Source::Default),
        kinds => Finding::ok("allow", json!(kinds).to_string()).set_by(Source::UserConfig),
    });
    let solo = settings.solo();
    findings.extend(solo.map(|it| Finding::ok("solo", it.name()).set_by(Source::UserConfig)));
    for site in [crate::protocol::GITHUB.to_owned()].into_iter().chain(settings.forge_sites()) {
        let name = if site == crate::protocol::GITHUB { "GitHub" } else { "forge" };
        match settings.forge(&site) {
            Ok(forge) => findings.extend(forge.into_iter().flat_map(|forge| {
                let source = if name == "GitHub" { forge.api.source } else { Source::UserConfig };
                let label = if name == "GitHub" { "GitHub token" } else { "forge token" };
                [
                    Finding::ok(name, forge.api.url).set_by(source),
                    key(label, forge.token.map(|token| token.source)),
                ]
            })),
            Err(error) => findings.push(Finding::new(Health::Warning, name, error)),
        }
    }
    for name in settings.ignored_in_env_file() {
        let detail = format!("{name} has no effect there; set it in the environment");
        findings.push(Finding::new(Health::Warning, "--env-file", detail));
    }
    findings
}

fn run_folder(settings: &Settings) -> Result<String> {
    let folder = settings.state_dir()?;
    let nearest = folder.ancestors().find(|it| it.exists());
    ensure!(
        nearest.is_some_and(|it| it.is_dir() && access(it, AccessFlags::W_OK).is_ok()),
        "cannot write to {}; set XDG_STATE_HOME to a folder that you can write",
        folder.display()
    );
    Ok(folder.display().to_string())
}

/// What the person has approved in `repo` by saying `always`.
pub(super) fn always(settings: &Settings, repo: &std::path::Path) -> Option<Finding> {
    let approvals = crate::run::Store::of(settings).ok()?.approvals(repo);
    let undo = format!("To be asked again, remove {}", approvals.path.display());
    match approvals.read() {
        Ok(approved) if approved.allow.is_empty() => None,
        Ok(approved) => {
            Some(Finding::ok("always", json!(approved.allow).to_string()).with_notes(vec![undo]))
        }
        Err(error) => Some(Finding::new(Health::Fault, "always", error)),
    }
}
