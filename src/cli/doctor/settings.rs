//! What is set, and where. Of a key, only that it is set.

use std::path::Path;

use anyhow::{Result, ensure};
use nix::unistd::{AccessFlags, access};
use serde_json::json;

use super::finding::{Finding, Health};
use crate::api::{Evaluator, with_default_budgets};
use crate::config::{Endpoint, Provider, Selection, Settings, Source, Sourced};
use crate::decision::Limits;
use crate::http;
use crate::protocol::{Engine, GITHUB, PerAgent, Router};
use crate::run::Store;
use crate::step::RunState;
use crate::view::format;

const SYNTHETIC_TASK: &str = "Fix the failing date parser test";

/// The report's lines about the decision model. With `live`, it is sent one request.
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
            findings.extend(endpoint_and_limits(&endpoint));
            if live {
                findings.push(match ask(settings, &selection.router) {
                    Ok(answer) => Finding::ok("live", answer),
                    Err(error) => Finding::new(Health::Fault, "live", error),
                });
            }
        }
        Ok(None) if live => findings.push(Finding::ok("live", "the rules send nothing")),
        Ok(None) => {}
        Err(error) => findings.push(Finding::new(Health::Fault, "endpoint", error)),
    }
    for provider in Provider::ALL {
        if provider.key_variables().is_empty() {
            continue;
        }
        let name = format!("{} key", provider.name());
        findings.push(match settings.key_source(provider) {
            Some(source) => Finding::ok(&name, "set").set_by(source),
            // A key that is needed and missing is a fault of the provider or the endpoint, above.
            None => Finding::new(Health::Irrelevant, &name, "unset"),
        });
    }
    findings
}

fn selected(selection: &Selection) -> Vec<Finding> {
    let provider = |name: &str| Finding::ok("provider", name).set_by(selection.provider_source);
    match &selection.router {
        Router::Rules => vec![provider("rules").with_note(
            "No key is needed: fixed rules choose each step. To have a model choose, set \
             TYPESAFE_API_KEY or give --provider.",
        )],
        Router::Mock => vec![provider("mock")],
        Router::Model { provider: name, model, accept_rounding } => vec![
            provider(name),
            Finding::ok("model", model).set_by(selection.model_source),
            Finding::ok("rounding", if *accept_rounding { "accepted" } else { "rejected" })
                .set_by(selection.rounding_source),
        ],
    }
}

fn endpoint_and_limits(endpoint: &Endpoint) -> [Finding; 2] {
    let Limits { questions, safe_bytes } = Limits::of(endpoint.provider);
    let limits = format!("{questions} questions and about {} KB a request", safe_bytes / 1000);
    let address = &endpoint.address;
    [Finding::ok("endpoint", &address.url).set_by(address.source), Finding::ok("limits", limits)]
}

/// Asks the model about a made-up task, so that nothing of the user's is sent.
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

/// The report's lines about `config.toml`, the saved runs and the forges.
pub(super) fn general(settings: &Settings, agent: Option<&Sourced<Engine>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(path) = Settings::config_path() {
        findings.push(if path.exists() {
            Finding::ok("config.toml", path.display())
        } else {
            let detail = format!("{}, which does not exist", path.display());
            Finding::new(Health::Absent, "config.toml", detail)
        });
    }
    findings.push(match run_folder(settings) {
        Ok(folder) => Finding::ok("runs", folder),
        Err(error) => Finding::new(Health::Fault, "runs", error),
    });
    findings.push(match agent {
        Some(Sourced { value, source }) => Finding::ok("worker", value.name()).set_by(*source),
        None => Finding::new(Health::Irrelevant, "worker", "either").set_by(Source::Default),
    });
    findings.push(match settings.allow() {
        [] => Finding::new(Health::Irrelevant, "allow", "nothing").set_by(Source::Default),
        kinds => Finding::ok("allow", json!(kinds).to_string()).set_by(Source::UserConfig),
    });
    if let Some(engine) = settings.solo() {
        findings.push(Finding::ok("solo", engine.name()).set_by(Source::UserConfig));
    }
    findings.extend(forge(settings, GITHUB));
    for site in settings.forge_sites() {
        findings.extend(forge(settings, &site));
    }
    for name in settings.ignored_in_env_file() {
        let detail = format!("{name} has no effect there; set it in the environment");
        findings.push(Finding::new(Health::Warning, "--env-file", detail));
    }
    findings
}

/// The address of the forge at `site`, and whether it has a token.
fn forge(settings: &Settings, site: &str) -> Vec<Finding> {
    let name = if site == GITHUB { "GitHub" } else { "forge" };
    let forge = match settings.forge(site) {
        Ok(Some(forge)) => forge,
        Ok(None) => return Vec::new(),
        Err(error) => return vec![Finding::new(Health::Warning, name, error)],
    };
    let source = if site == GITHUB { forge.api.source } else { Source::UserConfig };
    let token_name = format!("{name} token");
    let token = match forge.token {
        Some(token) => Finding::ok(&token_name, "set").set_by(token.source),
        None => Finding::new(Health::Absent, &token_name, "unset"),
    };
    vec![Finding::ok(name, forge.api.url).set_by(source), token]
}

fn run_folder(settings: &Settings) -> Result<String> {
    let folder = settings.state_dir()?;
    let nearest = folder.ancestors().find(|ancestor| ancestor.exists());
    ensure!(
        nearest.is_some_and(|path| path.is_dir() && access(path, AccessFlags::W_OK).is_ok()),
        "cannot write to {}; set XDG_STATE_HOME to a folder that you can write",
        folder.display()
    );
    Ok(folder.display().to_string())
}

/// What the person has approved in `repo` by saying `always`.
pub(super) fn always(settings: &Settings, repo: &Path) -> Option<Finding> {
    let approvals = Store::of(settings).ok()?.approvals(repo);
    match approvals.read() {
        Ok(approved) if approved.allow.is_empty() => None,
        Ok(approved) => {
            let note = format!("To be asked again, remove {}", approvals.path.display());
            Some(Finding::ok("always", json!(approved.allow).to_string()).with_note(note))
        }
        Err(error) => Some(Finding::new(Health::Fault, "always", error)),
    }
}
