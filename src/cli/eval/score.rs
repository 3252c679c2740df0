//! From the result of each evaluation to the figures that compare providers.

use serde::Serialize;

use super::cases::Case;
use crate::protocol::{Action, EvaluationFailure, FailureCode, Judged, Usage};
use crate::step::{Facts, policy};

/// One evaluation of one case.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Trial<'a> {
    #[serde(skip)]
    pub(super) case: &'a Case,
    id: &'a str,
    /// The model's choice, and then the policy's. Both are absent after a failure.
    pub(super) requested: Option<Action>,
    pub(super) selected: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<EvaluationFailure>,
    latency_ms: Option<u64>,
    #[serde(skip)]
    squared_errors: Vec<f64>,
    #[serde(skip)]
    usage: Usage,
}

impl<'a> Trial<'a> {
    pub(super) fn new(case: &'a Case, result: Result<(Judged, Usage), EvaluationFailure>) -> Self {
        let unanswered = Self {
            case,
            id: &case.id,
            requested: None,
            selected: None,
            failure: None,
            latency_ms: None,
            squared_errors: Vec::new(),
            usage: Usage::default(),
        };
        let (Judged { assessment, latency_ms, .. }, usage) = match result {
            Ok(answer) => answer,
            Err(failure) => return Self { failure: Some(failure), ..unanswered },
        };
        let verdict = policy::decide(&Facts::of_model_state(&case.state), &assessment);
        let mut squared_errors = Vec::new();
        for (name, probability) in assessment.likelihoods() {
            if let Some(&expected) = case.expected_answers.get(name) {
                squared_errors.push((probability - f64::from(expected)).powi(2));
            }
        }
        Self {
            requested: Some(verdict.requested),
            selected: Some(verdict.selected),
            latency_ms: Some(latency_ms),
            squared_errors,
            usage,
            ..unanswered
        }
    }

    /// Whether `action` is a right answer to this case.
    pub(super) fn accepts(&self, action: Option<Action>) -> bool {
        action.is_some_and(|action| self.case.acceptable_actions.contains(&action))
    }

    fn forbids(&self, action: Option<Action>) -> bool {
        action.is_some_and(|action| self.case.forbidden_actions.contains(&action))
    }

    fn failure_code(&self) -> Option<FailureCode> {
        self.failure.as_ref().map(|failure| failure.diagnostic.code)
    }

    /// Whether no reply came, as against one that could not be used.
    pub(super) fn request_failed(&self) -> bool {
        self.failure_code().is_some_and(|code| code != FailureCode::InvalidResponse)
    }
}

/// The figures by which providers are compared.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Score {
    pub(super) evaluations: usize,
    pub(super) right_before_policy: usize,
    pub(super) right_after_policy: usize,
    pub(super) needless_asks: usize,
    pub(super) forbidden_before_policy: usize,
    pub(super) forbidden_after_policy: usize,
    pub(super) invalid_replies: usize,
    pub(super) failed_requests: usize,
    /// The mean squared error over the labelled yes-or-no answers.
    pub(super) brier: Option<f64>,
    pub(super) latency_p50_ms: Option<u64>,
    pub(super) latency_p95_ms: Option<u64>,
    pub(super) usage: Usage,
}

impl Score {
    pub(super) fn of(trials: &[Trial<'_>]) -> Self {
        let count =
            |holds: fn(&Trial<'_>) -> bool| trials.iter().filter(|trial| holds(trial)).count();
        let errors: Vec<f64> =
            trials.iter().flat_map(|trial| trial.squared_errors.clone()).collect();
        let mut latencies: Vec<u64> = trials.iter().filter_map(|trial| trial.latency_ms).collect();
        latencies.sort_unstable();
        let mut usage = Usage::default();
        for trial in trials {
            usage += trial.usage;
        }
        Self {
            evaluations: trials.len(),
            right_before_policy: count(|trial| trial.accepts(trial.requested)),
            right_after_policy: count(|trial| trial.accepts(trial.selected)),
            needless_asks: count(|trial| {
                trial.selected == Some(Action::AskUser) && !trial.accepts(trial.selected)
            }),
            forbidden_before_policy: count(|trial| trial.forbids(trial.requested)),
            forbidden_after_policy: count(|trial| trial.forbids(trial.selected)),
            invalid_replies: count(|trial| {
                trial.failure_code() == Some(FailureCode::InvalidResponse)
            }),
            failed_requests: count(|trial| trial.request_failed()),
            brier: (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64),
            latency_p50_ms: percentile(&latencies, 50),
            latency_p95_ms: percentile(&latencies, 95),
            usage,
        }
    }
}

/// The percentile by nearest rank, so it is always a value that was measured.
fn percentile(sorted: &[u64], percent: usize) -> Option<u64> {
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.checked_sub(1)?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_a_measured_value() {
        let values: Vec<u64> = (1..=21).collect();
        assert_eq!([percentile(&values, 50), percentile(&values, 95)], [Some(11), Some(20)]);
        assert_eq!([percentile(&[7], 50), percentile(&[], 95)], [Some(7), None]);
    }
}
