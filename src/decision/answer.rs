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
    /// Reads a map. OpenAI writes one as a list of objects, with the fields `key` and `value`.
    pub(super) fn read_map<'a>(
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

    /// Reads the answer to a question, and checks it. `raw` is absent if the reply has none.
    pub(super) fn read_answer(
        self,
        Question { name, kind, .. }: &Question,
        raw: Option<&RawValue>,
    ) -> Result<Answer, Invalid> {
        match kind {
            QuestionKind::Choice(options) => {
                self.read_choice(name, options, &fields_of_type(name, raw, "choice", NextAction)?)
            }
            QuestionKind::Noul(_) => self.read_noul(name, raw).map_err(|mut invalid| {
                invalid.diagnostic.field = Some(name.clone());
                invalid
            }),
        }
    }

    fn read_noul(self, name: &str, raw: Option<&RawValue>) -> Result<Answer, Invalid> {
        let (kind, field) = self.noul_names();
        let answer = fields_of_type(name, raw, kind, Answers)?;
        probability(answer.raw(field), Answers, name).map(Answer::Noul)
    }

    fn read_choice(
        self,
        name: &str,
        options: &[(String, String)],
        answer: &Fields<'_>,
    ) -> Result<Answer, Invalid> {
        let Some(choice) = answer.get::<String>("choice") else {
            return Err(fault_in(name, NextAction, Shape, "names no choice"));
        };
        if !is_offered(&choice, options) {
            let what = "chooses something that was not offered";
            return Err(fault_in(name, NextAction, UnknownAction, what));
        }

        let probabilities = self.read_probabilities(name, options, &choice, answer)?;
        self.check_distribution(name, &choice, &probabilities)?;

        let confidence = match answer.raw("confidence") {
            Some(raw) => {
                Some(probability(Some(raw), Confidence, &format!("the confidence of {name}"))?)
            }
            None => None,
        };
        Ok(Answer::Choice { choice, probabilities, confidence })
    }

    fn read_probabilities(
        self,
        name: &str,
        options: &[(String, String)],
        choice: &str,
        answer: &Fields<'_>,
    ) -> Result<BTreeMap<String, f64>, Invalid> {
        let raw = answer.raw("probabilities");
        let Some(fields) = raw.and_then(|raw| self.read_map(raw, "value", Some("probability")))
        else {
            let what = "has absent, malformed or repeated probabilities";
            return Err(fault_in(name, Distribution, Shape, what));
        };
        if !fields.0.keys().all(|option| is_offered(option, options)) {
            let what = "gives a probability for an option that was not offered";
            return Err(fault_in(name, Distribution, UnknownAction, what));
        }

        let mut probabilities = BTreeMap::new();
        for (option, _) in options {
            let Some(raw) = fields.0.get(option) else {
                // Vercel's gateway may leave out options that were not chosen.
                if self.provider == Provider::Vercel && option != choice {
                    continue;
                }
                return Err(fault_in(
                    name,
                    Distribution,
                    MissingAction,
                    &format!("leaves out {option}"),
                ));
            };
            let share = probability(Some(raw), Distribution, &format!("{option} in {name}"))?;
            probabilities.insert(option.clone(), share);
        }
        Ok(probabilities)
    }

    /// Checks that `probabilities` total 1, and that `choice` is the likeliest option.
    fn check_distribution(
        self,
        name: &str,
        choice: &str,
        probabilities: &BTreeMap<String, f64>,
    ) -> Result<(), Invalid> {
        let is_rounded =
            self.accept_rounding && probabilities.values().all(|share| has_two_decimals(*share));

        let sum = round(probabilities.values().sum(), 9);
        let sum_tolerance =
            if is_rounded { rounding_drift(probabilities.len()) } else { SUM_TOLERANCE };
        if (sum - 1.0).abs() > sum_tolerance + SLACK {
            let cause = format!("the probabilities of {name} total {sum}, not 1 ± {sum_tolerance}");
            let mut invalid = Invalid::new(Distribution, Sum, cause);
            invalid.diagnostic.probability_sum = (sum <= MAX_REPORTED_SUM).then_some(sum);
            return Err(invalid);
        }

        let lag_tolerance = if is_rounded { ROUNDING_STEP + SLACK } else { 0.0 };
        if probabilities.values().any(|share| share - probabilities[choice] > lag_tolerance) {
            let cause = format!("{name} chooses {choice}, which is not its likeliest option");
            return Err(Invalid::new(Distribution, FailureCategory::Choice, cause));
        }
        Ok(())
    }

    /// Writes an accepted answer in the provider's own shape, with nothing else that it sent.
    pub(super) fn write(self, name: &str, answer: &Answer) -> Value {
        let (kind, field) = self.noul_names();
        let mut object = match answer {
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
            object["confidence"] = json!(confidence);
        }
        if self.provider == Provider::OpenAi {
            object["name"] = name.into();
        }
        object
    }
}

/// The fields of an answer whose `type` is `kind`.
fn fields_of_type<'a>(
    name: &str,
    raw: Option<&'a RawValue>,
    kind: &str,
    stage: FailureStage,
) -> Result<Fields<'a>, Invalid> {
    let fault = |stage, what| Invalid::new(stage, Shape, format!("{what} {name}"));
    let malformed = || fault(stage, "it has a malformed answer to");
    let raw = raw.ok_or_else(|| fault(Answers, "it has no answer to"))?;
    let answer = read::<Fields>(raw).ok_or_else(malformed)?;
    match answer.get::<String>("type").as_deref() {
        Some(actual) if actual == kind => Ok(answer),
        Some("refusal") => Err(fault(Answers, "it refuses to answer")),
        _ => Err(malformed()),
    }
}

/// Says `what` is wrong with the answer to the question `name`.
fn fault_in(name: &str, stage: FailureStage, category: FailureCategory, what: &str) -> Invalid {
    Invalid::new(stage, category, format!("{name} {what}"))
}

fn is_offered(name: &str, options: &[(String, String)]) -> bool {
    options.iter().any(|(option, _)| option == name)
}

/// Reads a number from 0 to 1. An error calls it `subject`.
fn probability(raw: Option<&RawValue>, stage: FailureStage, subject: &str) -> Result<f64, Invalid> {
    match raw.and_then(read::<f64>) {
        // `-0` is in range, and would be shown with its sign.
        Some(number) if (0.0..=1.0).contains(&number) => Ok(number.abs()),
        _ => {
            let cause = format!("{subject} is not a number from 0 to 1");
            Err(Invalid::new(stage, FailureCategory::Value, cause))
        }
    }
}

fn has_two_decimals(number: f64) -> bool {
    (round(number, 2) - number).abs() < SLACK
}

/// How far rounding to two decimals can move the total of `count` probabilities.
fn rounding_drift(count: usize) -> f64 {
    let drift = ROUNDING_STEP / 2.0 * count as f64;
    round(drift, 3).min(MAX_ROUNDED_SUM_TOLERANCE)
}

fn round(number: f64, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (number * scale).round() / scale
}
