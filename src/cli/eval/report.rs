//! A score, for a person or a script.

use serde_json::{Value, json};

use super::score::{Score, Trial};
use crate::protocol::{Action, Router, Section, Tone};
use crate::text::count;
use crate::view::format;

fn provider_and_model(router: &Router) -> (&str, Option<&str>) {
    match router {
        Router::Rules => ("rules", None),
        Router::Mock => ("mock", None),
        Router::Model { provider, model, .. } => (provider, Some(model)),
    }
}

/// The score and every trial, for `--json`.
pub(super) fn json(router: &Router, cases: usize, trials: &[Trial<'_>]) -> Value {
    let (provider, model) = provider_and_model(router);
    json!({
        "schemaVersion": 1,
        "provider": provider,
        "model": model,
        "cases": cases,
        "score": Score::of(trials),
        "results": trials,
    })
}

/// The cases that were missed, and then the score.
pub(super) fn text(router: &Router, cases: usize, trials: &[Trial<'_>]) -> [Section; 2] {
    let score = Score::of(trials);
    let share = |part: usize| {
        let percent = 100.0 * part as f64 / score.evaluations as f64;
        format!("{part} of {} ({percent:.0}%)", score.evaluations)
    };
    let forbidden = format!(
        "{} before policy, {} after",
        score.forbidden_before_policy, score.forbidden_after_policy
    );
    let latency = match (score.latency_p50_ms, score.latency_p95_ms) {
        (Some(median), Some(high)) => format!("p50 {median} ms, p95 {high} ms"),
        _ => "none".into(),
    };
    let rows = [
        ("Right before policy", share(score.right_before_policy)),
        ("Right after policy", share(score.right_after_policy)),
        ("Needless asks", score.needless_asks.to_string()),
        ("Forbidden choices", forbidden),
        ("Invalid replies", score.invalid_replies.to_string()),
        ("Failed requests", score.failed_requests.to_string()),
        ("Brier score", score.brier.map_or("none".into(), |brier| format!("{brier:.3}"))),
        ("Latency", latency),
        ("Usage", format::usage(score.usage)),
    ];
    let who = match provider_and_model(router) {
        (provider, Some(model)) => format!("{model} on {provider}"),
        (provider, None) => provider.to_owned(),
    };
    [
        Section::new("Misses", Tone::Plain, trials.iter().filter_map(miss)),
        Section::new(
            format!("Score of {who}, over {}", count(cases, "case")),
            Tone::Plain,
            rows.map(|(name, value)| format!("{name:<20} {value}")),
        ),
    ]
}

fn miss(trial: &Trial<'_>) -> Option<String> {
    let case = trial.case;
    if let Some(failure) = &trial.failure {
        return Some(format!("{}: {}", case.id, failure.message));
    }
    if trial.accepts(trial.requested) && trial.accepts(trial.selected) {
        return None;
    }
    let requested = trial.requested?;
    let selected = trial.selected?;
    let policy = if selected == requested { String::new() } else { format!(", policy {selected}") };
    let wanted: Vec<_> = case.acceptable_actions.iter().copied().map(Action::name).collect();
    Some(format!(
        "{}: chose {requested}{policy}; wanted {}. {}",
        case.id,
        wanted.join(" or "),
        case.why
    ))
}
