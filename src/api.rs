//! The public evaluator: the step loop's five questions, asked outside a run.

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::{RouterFlags, Settings};
use crate::decision;
use crate::protocol::{Action, EvaluationFailure, Judged, PerAgent, Query, Router, Usage};
use crate::step::{self, CALLS_PER_WORKER, DEFAULT_ITERATIONS, ModelState, RunState, router};
use crate::text::{Masker, redact_json};

/// Asks one decision model what a coding run should do next.
///
/// ```
/// use dev_agent::Evaluator;
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), dev_agent::Error> {
/// // `std::env::vars()` would select the provider that the environment names.
/// let evaluator = Evaluator::from_variables([("ROUTER_PROVIDER", "rules")])?;
/// let evaluation = evaluator.evaluate(&json!({ "task": "Fix the cart total" })).await?;
/// assert_eq!(evaluation.next_action(), "SEARCH_REPO");
/// assert!(evaluation.probability("taskComplete") < Some(0.5));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Evaluator {
    router: Router,
    /// Absent for the rules.
    model: Option<decision::Evaluator>,
    masker: Masker,
}

/// A validated answer. It serializes as the `evaluation` of a trace.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Evaluation(Judged);

/// Why there is no [`Evaluation`]. No message holds a key, or any text of the provider's.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The variables select no provider that can be used.
    #[error("{0}")]
    Configuration(String),
    /// The JSON is not a state.
    #[error("{0}")]
    State(String),
    /// The request failed, or its reply was rejected.
    #[error("{message}")]
    #[non_exhaustive]
    Evaluation {
        /// The cause, and what to do.
        message: String,
        /// The `failure` of `--json`, whose `code` is a word such as `timeout` or `rate_limit`.
        failure: Value,
    },
}

impl Evaluator {
    /// Resolves the provider, model and key, once, from the variables in `.env.schema`.
    /// No file is read, and nothing is sent.
    pub fn from_variables(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, Error> {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let settings = Settings::from_variables(variables.collect());
        let misconfigured = |error: anyhow::Error| Error::Configuration(error.to_string());
        let selection = settings.select(&RouterFlags::default()).map_err(misconfigured)?;
        Self::new(&settings, selection.router).map_err(misconfigured)
    }

    /// Evaluates a run's state, as a trace records it. Only `task` is required. It is bounded and
    /// redacted before it is sent.
    ///
    /// This needs a Tokio runtime with time and I/O enabled. Dropping the future cancels it.
    pub async fn evaluate(&self, state: &Value) -> Result<Evaluation, Error> {
        let mut state = state.clone();
        redact_json(&mut state, &|text| self.masker.mask(text));
        if !state["task"].is_string() {
            return Err(Error::State("the state must be a JSON object with a `task`".into()));
        }
        let mut state: RunState = serde_json::from_value(state)
            .map_err(|error| Error::State(format!("the state is malformed: {error}")))?;
        state.common.iteration = state.common.iteration.max(1);

        let installed = PerAgent::from_fn(|_| true);
        match self.judge(&with_default_budgets(&state), installed).await {
            Ok((judged, _)) => Ok(Evaluation(judged)),
            Err(EvaluationFailure { diagnostic, message }) => {
                Err(Error::Evaluation { message, failure: json!(diagnostic) })
            }
        }
    }

    /// Makes an evaluator for `router`, with the keys and addresses in `settings`.
    pub(crate) fn new(settings: &Settings, router: Router) -> anyhow::Result<Self> {
        let model = settings.endpoint(&router)?.map(decision::Evaluator::new);
        Ok(Self { router, model, masker: settings.masker() })
    }

    /// Asks the model or the rules about `state`. Only the rules are told which agents are
    /// `installed`.
    pub(crate) async fn judge(
        &self,
        state: &ModelState,
        installed: PerAgent<bool>,
    ) -> Result<(Judged, Usage), EvaluationFailure> {
        let Some(model) = &self.model else {
            return Ok((router::judge(&self.router, state, installed), Usage::default()));
        };
        let query = Query { state: state.to_json(&self.router), questions: step::questions() };
        let evaluation = model.ask(&query, &self.masker).await?;
        let judged = Judged::by_model(&evaluation).expect("answers are checked against questions");
        Ok((judged, evaluation.usage))
    }
}

/// Returns what a model is sent of `state`, for a run that no flag or `extend` has lengthened.
pub(crate) fn with_default_budgets(state: &RunState) -> ModelState {
    let common = &state.common;
    let calls = PerAgent {
        codex: CALLS_PER_WORKER.saturating_sub(common.codex_calls),
        claude: CALLS_PER_WORKER.saturating_sub(common.claude_calls),
    };
    let iterations = (DEFAULT_ITERATIONS + 1).saturating_sub(common.iteration);
    ModelState::of(state, iterations, calls)
}

impl Evaluation {
    /// The chosen action, such as `RUN_TESTS`. No policy has checked it.
    pub fn next_action(&self) -> &str {
        self.0.assessment.next_action.choice.name()
    }

    /// The probability of an action, or of yes to `taskComplete`, `needsMoreInformation`,
    /// `needsTesting` or `stuck`.
    pub fn probability(&self, name: &str) -> Option<f64> {
        let assessment = &self.0.assessment;
        if let Some(action) = Action::from_name(name) {
            return assessment.next_action.probabilities.get(&action).copied();
        }
        let (_, probability) =
            assessment.likelihoods().into_iter().find(|(question, _)| *question == name)?;
        Some(probability)
    }

    /// How concentrated the choice is, on the provider's own scale, if it says.
    pub fn confidence(&self) -> Option<f64> {
        self.0.assessment.next_action.confidence
    }
}
