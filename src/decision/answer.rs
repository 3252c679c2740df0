//! One answer, checked against the question that it answers.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::failure::Invalid;
use crate::config::Provider;
use crate::protocol::FailureCategory::{self, MissingAction, Shape, Sum, UnknownAction};
use crate::protocol::FailureStage::{self, Answers, Confidence, Distribution, NextAction};
use crate::protocol::{Answer, Question, QuestionKind};
use crate::text::json::{Fields, read};

const SUM_TOLERANCE: f64 = 0.001;
/// The step between numbers of two decimals. Rounding moves a number by half of it at most.
const ROUNDING_STEP: f64 = 0.01;
/// Without a cap, a long enough list of zeros would pass as rounded.
const MAX_ROUNDED_SUM_TOLERANCE: f64 = 0.1;
/// Keeps a total that lies on a bound inside it: in `f64`, `1.0 - 0.99 > 0.01`.
const SLACK: f64 = 1e-9;
const MAX_REPORTED_SUM: f64 = 9.0;

/// How one provider's answers are written, and how strictly they are judged.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) provider: Provider,
    pub(super) accept_rounding: bool,
}

impl Dialect {
    /// Reads a map, which OpenAI writes as a list of objects with these fields.
    pub(super) fn map<'a>(
        self,
        raw: &'a RawValue,
        key: &str,
        value: Option<&str>,
    ) -> Option<Fields<'a>> {
        match self.provider {
            Provider::OpenAi => Fields::from_list(raw, key, value),
            _ => read(raw),
        }
    }

    /// The `type` of a yes-or-no answer, and the field that holds its probability.
    fn noul_names(self) -> (&'static str, &'static str) {
        match self.provider {
            Provider::OpenAi => ("predicate", "probability"),
            _ => ("noul", "noul"),
        }
    }

    pub(super) fn answer(
        self,
        Question { name, kind, .. }: &Question,
        raw: Option<&RawValue>,
    ) -> Result<Answer, Invalid> {
        match kind {
            QuestionKind::Choice(options) => {
                self.choice(name, options, &typed(name, raw, "choice", NextAction)?)
            }
            QuestionKind::Noul(_) => {
                let (kind, field) = self.noul_names();
                let answer = typed(name, raw, kind, Answers);
                let yes = answer.and_then(|answer| probability(answer.raw(field), Answers, name));
                yes.map(Answer::Noul).map_err(|mut invalid| {
                    invalid.diagnostic.field = Some(name.clone());
                    invalid
                })
            }
        }
    }

    fn choice(
        self,
        name: &str,
        options: &[(String, String)],
        answer: &Fields<'_>,
    ) -> Result<Answer, Invalid> {
        let fault = |stage, category, what: &str| {
            Err(Invalid::new(stage, category, format!("{name} {what}")))
        };
        let is_offered = |given: &String| options.iter().any(|(option, _)| option == given);
        let Some(choice) = answer.get::<String>("choice") else {
            return fault(NextAction, Shape, "names no choice");
        };
        if !is_offered(&choice) {
            return fault(NextAction, UnknownAction, "chooses something that was not offered");
        }
        let given = answer.raw("probabilities");
        let Some(given) = given.and_then(|raw| self.map(raw, "value", Some("probability"))) else {
            return fault(Distribution, Shape, "has absent, malformed or repeated probabilities");
        };
        if !given.0.keys().all(is_offered) {
            return fault(
                Distribution,
                UnknownAction,
                "gives a probability for an option that was not offered",
            );
        }
        let mut probabilities = BTreeMap::new();
        for (option, _) in options {
            let Some(raw) = given.0.get(option) else {
                // Vercel's gateway may leave out options that were not chosen.
                if self.provider == Provider::Vercel && *option != choice {
                    continue;
                }
                return fault(Distribution, MissingAction, &format!("leaves out {option}"));
            };
            let share = probability(Some(raw), Distribution, &format!("{option} in {name}"))?;
            probabilities.insert(option.clone(), share);
        }
        self.check_distribution(name, &choice, &probabilities)?;
        let confidence = answer
            .raw("confidence")
            .map(|raw| probability(Some(raw), Confidence, &format!("the confidence of {name}")));
        Ok(Answer::Choice { choice, probabilities, confidence: confidence.transpose()? })
    }

    fn check_distribution(
        self,
        name: &str,
        choice: &str,
        probabilities: &BTreeMap<String, f64>,
    ) -> Result<(), Invalid> {
        let has_two_decimals = |share: &f64| (round(*share, 2) - share).abs() < SLACK;
        let (sum_tolerance, lag_tolerance) =
            if self.accept_rounding && probabilities.values().all(has_two_decimals) {
                let drift = ROUNDING_STEP / 2.0 * probabilities.len() as f64;
                (round(drift, 3).min(MAX_ROUNDED_SUM_TOLERANCE), ROUNDING_STEP + SLACK)
            } else {
                (SUM_TOLERANCE, 0.0)
            };
        let sum = round(probabilities.values().sum(), 9);
        if (sum - 1.0).abs() > sum_tolerance + SLACK {
            let cause = format!("the probabilities of {name} total {sum}, not 1 ± {sum_tolerance}");
            let mut invalid = Invalid::new(Distribution, Sum, cause);
            invalid.diagnostic.probability_sum = Some(sum).filter(|sum| *sum <= MAX_REPORTED_SUM);
            return Err(invalid);
        }
        if probabilities.values().any(|share| share - probabilities[choice] > lag_tolerance) {
            let cause = format!("{name} chooses {choice}, which is not its likeliest option");
            return Err(Invalid::new(Distribution, FailureCategory::Choice, cause));
        }
        Ok(())
    }

    /// An accepted answer in the provider's own shape, with nothing else that it sent.
    pub(super) fn write(self, name: &str, answer: &Answer) -> Value {
        let (kind, field) = self.noul_names();
        let mut written = match answer {
            Answer::Noul(yes) => json!({ "type": kind, field: yes }),
            Answer::Choice { choice, probabilities, .. } => {
                let item = |(value, share)| json!({ "value": value, "probability": share });
                let probabilities = match self.provider {
                    Provider::OpenAi => probabilities.iter().map(item).collect(),
                    _ => json!(probabilities),
                };
                json!({ "type": "choice", "choice": choice, "probabilities": probabilities })
            }
        };
        if let Answer::Choice { confidence: Some(confidence), .. } = answer {
            written["confidence"] = json!(confidence);
        }
        if self.provider == Provider::OpenAi {
            written["name"] = name.into();
        }
        written
    }
}

/// The fields of an answer whose `type` is `kind`.
fn typed<'a>(
    name: &str,
    raw: Option<&'a RawValue>,
    kind: &str,
    stage: FailureStage,
) -> Result<Fields<'a>, Invalid> {
    let fault = |stage, what| Invalid::new(stage, Shape, format!("{what} {name}"));
    let answer = read::<Fields>(raw.ok_or_else(|| fault(Answers, "it has no answer to"))?);
    let answer = answer.and_then(|answer| Some((answer.get::<String>("type")?, answer)));
    match answer {
        Some((given, answer)) if given == kind => Ok(answer),
        Some((given, _)) if given == "refusal" => Err(fault(Answers, "it refuses to answer")),
        _ => Err(fault(stage, "it has a malformed answer to")),
    }
}

fn probability(raw: Option<&RawValue>, stage: FailureStage, of: &str) -> Result<f64, Invalid> {
    let number = raw.and_then(read::<f64>).filter(|number| (0.0..=1.0).contains(number));
    // `-0` is in range, and would be shown with its sign.
    number.map(f64::abs).ok_or_else(|| {
        Invalid::new(stage, FailureCategory::Value, format!("{of} is not a number from 0 to 1"))
    })
}

fn round(number: f64, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (number * scale).round() / scale
}
