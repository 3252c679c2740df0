//! One decision: inspect, ask, apply the policy, print. Nothing runs.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::command_line::DirectArgs;
use super::failure::NotEvaluated;
use super::flags::WithoutKey;
use super::output;
use crate::api::Evaluator;
use crate::parallel::both;
use crate::protocol::{Engine, Judged, PerAgent, PolicyChoice, Router, Section, Tone};
use crate::run::child_environment_with;
use crate::run::{self, TraceFile};
use crate::step::{self, CALLS_PER_WORKER, Facts, ModelState, RunState, policy, trace};
use crate::text::{redact, redact_json};
use crate::{config, http, worker};

/// Asks the model once about the task of the form without a command, and prints its decision.
pub(super) fn run(args: DirectArgs) -> Result<ExitCode> {
    let (repo, task) = args.repo_and_task()?;
    let flags = &args.flags;
    let settings = flags.provider.settings()?;
    let worker = flags.worker(&settings)?.map(|engine| engine.slot());
    let router = flags.provider.select(&settings, WithoutKey::Fail)?.router;
    let evaluator = Evaluator::new(&settings, router.clone())?;
    let environment = child_environment_with(&router, &settings);
    let config = config::repo::load(&repo, &flags.check)?;
    let (inspection, secrets) = both(
        || run::inspect(&repo, &task, &config, Some(&environment)),
        || run::Secrets::of(&repo, &settings),
    );

    let mut state = RunState::new(&task, worker, flags.codex_network());
    state.inspected(&repo, &inspection);
    let state = secrets.masker.mask_all(state)?;
    let iterations = flags.max_iterations.unwrap_or(step::DEFAULT_ITERATIONS);
    let model_state = ModelState::of(&state, iterations, PerAgent::from_fn(|_| CALLS_PER_WORKER));
    let installed = PerAgent::from_fn(|agent| worker::is_installed(&Engine::from(agent)));
    let (judged, _) =
        http::block_on(evaluator.judge(&model_state, installed))?.map_err(NotEvaluated)?;
    let choice = policy::decide(&Facts::of_run(&state, |_| CALLS_PER_WORKER), &judged.assessment);

    let mut decision = as_json(&state, &router, &judged, &choice);
    if !args.no_trace {
        let now = Timestamp::now();
        let path = TraceFile::name(Path::new("."), now, &Uuid::new_v4().to_string());
        let run_id = path.file_stem().unwrap_or_default().to_string_lossy();
        TraceFile::open(&path, &environment)?
            .append(&trace::decision_line(&run_id, now, &state, &judged, &choice))?;
        decision["tracePath"] = json!(path);
    }
    redact_json(&mut decision, &redact);
    if args.json {
        output::json(&decision)?;
    } else {
        output::sections(&as_text(&decision, &judged, &choice, &inspection.project.notes))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(state: &RunState, router: &Router, judged: &Judged, choice: &PolicyChoice) -> Value {
    let common = &state.common;
    let mut decision = json!({
        "schemaVersion": 1,
        "status": "unexecuted",
        "mode": if *router == Router::Mock { "mock" } else { "live" },
        "repo": common.repo,
        "task": common.task,
        "assessment": judged.assessment,
        "policy": choice,
        "model": judged.model,
        "provider": judged.provider,
        "requestedModel": judged.requested_model,
        "servedModel": judged.served_model,
        "latencyMs": judged.latency_ms,
        "workerSelection": common.worker_selection,
        "codexNetworkAccess": common.codex_network_access.then_some(true),
    });
    if let Some(fields) = decision.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    decision
}

fn as_text(
    decision: &Value,
    judged: &Judged,
    choice: &PolicyChoice,
    notes: &[String],
) -> Vec<Section> {
    let assessment = &judged.assessment;
    let likelihoods =
        assessment.likelihoods().map(|(name, value)| format!("{name:<21} {value:.2}"));
    let ranking =
        assessment.ranking().into_iter().map(|(action, value)| format!("{action:<21} {value:.2}"));
    let confidence = match assessment.next_action.confidence {
        Some(confidence) => format!("{confidence:.2}"),
        None => "not given".into(),
    };
    let override_mark = if choice.overridden { " (override)" } else { "" };
    let policy = [
        format!("Requested: {}", choice.requested),
        format!("Selected: {}{override_mark}", choice.selected),
        choice.reason.to_string(),
    ];
    vec![
        Section::new("", Tone::Plain, facts(decision)),
        Section::new("Assessment", Tone::Plain, likelihoods),
        Section::new(format!("Next action (confidence {confidence})"), Tone::Plain, ranking),
        Section::new("Policy", Tone::Plain, policy),
        Section::new("About the checks", Tone::Quiet, notes),
        Section::new("", Tone::Plain, ["Status: unexecuted. To act on it, add --orchestrate."]),
    ]
}

/// A line for each plain field that the `decision` has.
fn facts(decision: &Value) -> Vec<String> {
    let fields = [
        ("Repository", &decision["repo"]["root"]),
        ("Task", &decision["task"]),
        ("Mode", &decision["mode"]),
        ("Provider", &decision["provider"]),
        ("Model", &decision["requestedModel"]),
        ("Served model", &decision["servedModel"]),
        ("Latency (ms)", &decision["latencyMs"]),
        ("Agent", &decision["workerSelection"]),
        ("Codex network", &decision["codexNetworkAccess"]),
        ("Trace", &decision["tracePath"]),
    ];
    let mut lines = Vec::new();
    for (name, value) in fields {
        match value {
            Value::Null => {}
            Value::String(text) => lines.push(format!("{name}: {text}")),
            other => lines.push(format!("{name}: {other}")),
        }
    }
    lines
}
