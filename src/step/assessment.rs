//! Reading the answers to the five questions, from a model or from the fixed rules.

use std::collections::BTreeMap;

use serde_json::json;

use super::questions::{NEEDS_INFORMATION, NEEDS_TESTING, NEXT_ACTION, STUCK, TASK_COMPLETE};
use crate::protocol::{
    Action, Answer, Assessment, Evaluation, Judged, Likelihood, NextAction, Router,
};

impl NextAction {
    /// Returns the probability of the action that was chosen.
    pub(crate) fn probability(&self) -> f64 {
        self.probabilities.get(&self.choice).copied().unwrap_or_default()
    }
}

impl Assessment {
    /// Reads a model's answers. Returns `None` if they do not answer [`super::questions()`].
    pub(crate) fn from_answers(answers: &BTreeMap<String, Answer>) -> Option<Self> {
        let Answer::Choice { choice, probabilities, confidence } = answers.get(NEXT_ACTION)? else {
            return None;
        };
        let probabilities = probabilities
            .iter()
            .map(|(name, probability)| Some((Action::from_name(name)?, *probability)))
            .collect::<Option<_>>()?;
        let choice = Action::from_name(choice)?;

        Some(Self {
            task_complete: likelihood(answers, TASK_COMPLETE)?,
            needs_more_information: likelihood(answers, NEEDS_INFORMATION)?,
            needs_testing: likelihood(answers, NEEDS_TESTING)?,
            stuck: likelihood(answers, STUCK)?,
            next_action: NextAction { choice, probabilities, confidence: *confidence },
        })
    }

    /// Returns the yes/no answers, each with the name of its question.
    pub(crate) fn likelihoods(&self) -> [(&'static str, f64); 4] {
        [
            (TASK_COMPLETE, self.task_complete.probability),
            (NEEDS_INFORMATION, self.needs_more_information.probability),
            (NEEDS_TESTING, self.needs_testing.probability),
            (STUCK, self.stuck.probability),
        ]
    }

    /// Returns the actions with their probabilities, likeliest first.
    pub(crate) fn ranking(&self) -> Vec<(Action, f64)> {
        let mut ranking: Vec<_> = self.next_action.probabilities.clone().into_iter().collect();
        ranking.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        ranking
    }
}

fn likelihood(answers: &BTreeMap<String, Answer>, question: &str) -> Option<Likelihood> {
    match answers.get(question)? {
        Answer::Noul(probability) => Some(Likelihood { probability: *probability }),
        Answer::Choice { .. } => None,
    }
}

impl Judged {
    /// Reads a model's evaluation. Returns `None` if it does not answer the five questions.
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

    /// Gives the fixed rules' `assessment` the same form as a model's.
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
