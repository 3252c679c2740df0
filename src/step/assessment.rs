//! The answers to the five questions.

use std::collections::BTreeMap;

use serde_json::json;

use super::questions::{NEEDS_INFORMATION, NEEDS_TESTING, NEXT_ACTION, STUCK, TASK_COMPLETE};
use crate::protocol::{
    Action, Answer, Assessment, Evaluation, Judged, Likelihood, NextAction, Router,
};

impl NextAction {
    pub(crate) fn probability(&self) -> f64 {
        self.probabilities.get(&self.choice).copied().unwrap_or_default()
    }
}

impl Assessment {
    /// `None` if these are not the answers to [`super::questions()`].
    pub(crate) fn from_answers(answers: &BTreeMap<String, Answer>) -> Option<Self> {
        let likelihood = |name| match answers.get(name)? {
            Answer::Noul(probability) => Some(Likelihood { probability: *probability }),
            Answer::Choice { .. } => None,
        };
        let Answer::Choice { choice, probabilities, confidence } = answers.get(NEXT_ACTION)? else {
            return None;
        };
        let probabilities = probabilities
            .iter()
            .map(|(name, probability)| Some((Action::from_name(name)?, *probability)))
            .collect::<Option<_>>()?;
        let choice = Action::from_name(choice)?;
        Some(Self {
            task_complete: likelihood(TASK_COMPLETE)?,
            needs_more_information: likelihood(NEEDS_INFORMATION)?,
            needs_testing: likelihood(NEEDS_TESTING)?,
            stuck: likelihood(STUCK)?,
            next_action: NextAction { choice, probabilities, confidence: *confidence },
        })
    }

    /// The yes/no answers, by the name of their question.
    pub(crate) fn likelihoods(&self) -> [(&'static str, f64); 4] {
        [
            (TASK_COMPLETE, self.task_complete.probability),
            (NEEDS_INFORMATION, self.needs_more_information.probability),
            (NEEDS_TESTING, self.needs_testing.probability),
            (STUCK, self.stuck.probability),
        ]
    }

    /// The actions, likeliest first.
    pub(crate) fn ranking(&self) -> Vec<(Action, f64)> {
        let mut ranking: Vec<_> = self.next_action.probabilities.clone().into_iter().collect();
        ranking.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        ranking
    }
}

impl Judged {
    pub(crate) fn by_model(evaluation: &Evaluation) -> Option<Self> {
        Some(Self {
            provider: evaluation.provider.clone(),
            requested_model: evaluation.requested_model.clone(),
            served_model: evaluation.served_model.clone(),
            assessment: Assessment::from_answers(&evaluation.answers)?,
            model: evaluation.requested_model.clone(),
            latency_ms: evaluation.latency_ms,
            raw_answers: evaluation.raw_answers.clone(),
        })
    }

    pub(super) fn by_rules(router: &Router, assessment: Assessment) -> Self {
        let (provider, model) = match router {
            Router::Mock => ("mock", "mock/jev"),
            _ => ("rules", "rules"),
        };
        Self {
            provider: provider.into(),
            requested_model: model.into(),
            served_model: Some(model.into()),
            assessment,
            model: model.into(),
            latency_ms: 0,
            raw_answers: json!({ provider: true }),
        }
    }
}
