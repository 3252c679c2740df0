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
use crate::process::Environment;
use crate::protocol::{Engine, Judged, PerAgent, PolicyChoice, Router, Section, Tone};
use crate::run::{self, TraceFile};
use crate::step::policy::{self};
use crate::step::{self, CALLS_PER_WORKER, Facts, ModelState, RunState, trace};
use crate::text::{redact, redact_json};
use crate::{config, http, worker};

pub(super) fn run(args: DirectArgs) -> Result<ExitCode> {
    let (repo, task) = args.repo_and_task()?;
    let flags = &args.flags;
    let settings = flags.provider.settings()?;
    let worker = flags.worker(&settings)?.map(|engine| engine.slot());
    let router = flags.provider.select(&settings, WithoutKey::Fail)?.router;
    let evaluator = Evaluator::new(&settings, router.clone())?;
    let environment = Environment::hiding(settings.hidden_variables(&router));
    let inspection =
        run::inspect(&repo, &task, &config::repo::load(&repo, &flags.check)?, Some(&environment));

    let mut state = RunState::new(&task, worker, flags.codex_network());
    state.inspected(&repo, &inspection);
    let state = run::Secrets::of(&repo, &settings).masker.mask_all(state)?;
    let iterations = flags.max_iterations.unwrap_or(step::DEFAULT_ITERATIONS);
    let model_state = ModelState::of(&state, iterations, PerAgent::from_fn(|_| CALLS_PER_WORKER));
    let installed = PerAgent::from_fn(|it| worker::is_installed(&Engine::from(it)));
    let (judged, _) =
        http::block_on(evaluator.judge(&model_state, installed))?.map_err(NotEvaluated)?;
    let verdict = policy::decide(&Facts::of_run(&state, |_| CALLS_PER_WORKER), &judged.assessment);

    let mut decision = as_json(&state, &router, &judged, &verdict);
    if !args.no_trace {
        let now = Timestamp::now();
        let path = TraceFile::name(Path::new("."), now, &Uuid::new_v4().to_string());
        let run_id = path.file_stem().unwrap_or_default().to_string_lossy();
        TraceFile::open(&path, &environment)?
            .append(&trace::decision_line(&run_id, now, &state, &judged, &verdict))?;
        decision["tracePath"] = json!(path);
    }
    redact_json(&mut decision, &redact);
    match args.json {
        true => output::json(&decision)?,
        false => {
            output::sections(&as_text(&decision, &judged, &verdict, &inspection.project.notes))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(
    RunState { common, .. }: &RunState,
    router: &Router,
    judged: &Judged,
    verdict: &PolicyChoice,
) -> Value {
    let mut decision = json!({
        "schemaVersion": 1,
        "status": "unexecuted",
        "mode": if *router == Router::Mock { "mock" } else { "live" },
        "repo": common.repo,
        "task": common.task,
        "assessment": judged.assessment,
        "policy": verdict,
        "model": judged.model,
        "provider": judged.provider,
        "requestedModel": judged.requested_model,
        "servedModel": judged.served_model,
        "latencyMs": judged.latency_ms,
        "workerSelection": common.worker_selection,
        "codexNetworkAccess": common.codex_network_access.then_some(true),
    });
    decision
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    decision
}

fn as_text(
    decision: &Value,
    judged: &Judged,
    verdict: &PolicyChoice,
    notes: &[String],
) -> Vec<Section> {
    let facts = [
        ("Repository", &decision["repo"]["root"]),
        ("Task", &decision["task"]),
        ("Mode", &decision["mode"]),
        ("Provider", &decision["provider"]),
        ("Model", &decision["requestedModel"]),
        ("Served model", &decision["servedModel"]),
        ("Latency (ms)", &decision["latencyMs"]),
        ("Worker", &decision["workerSelection"]),
        ("Codex network", &decision["codexNetworkAccess"]),
        ("Trace", &decision["tracePath"]),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
        format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    });
    let assessment = &judged.assessment;
    let likelihoods =
        assessment.likelihoods().map(|(name, value)| format!("{name:<21} {value:.2}"));
    let ranking =
        assessment.ranking().into_iter().map(|(action, value)| format!("{action:<21} {value:.2}"));
    let confidence =
        assessment.next_action.confidence.map_or("not given".into(), |it| format!("{it:.2}"));
    let policy = [
        format!("Requested: {}", verdict.requested),
        format!(
            "Selected: {}{}",
            verdict.selected,
            if verdict.overridden { " (override)" } else { "" }
        ),
        verdict.reason.to_string(),
    ];
    vec![
        Section::new("", Tone::Plain, facts),
        Section::new("Assessment", Tone::Plain, likelihoods),
        Section::new(format!("Next action (confidence {confidence})"), Tone::Plain, ranking),
        Section::new("Policy", Tone::Plain, policy),
        Section::new("About the checks", Tone::Quiet, notes),
        Section::new("", Tone::Plain, ["Status: unexecuted. To act on it, add --orchestrate."]),
    ]
}
