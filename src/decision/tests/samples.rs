//! Whole replies, each with the outcome that its `index.json` expects.

use std::path::Path;

use serde_json::Value;

use super::{endpoint, question};
use crate::config::Provider;
use crate::decision::denial::Denial;
use crate::decision::reply;
use crate::protocol::{EvaluationFailure, Question};

/// The questions that a recorded reply answers.
fn questions_of(body: &Value) -> Vec<Question> {
    let reply = body.get("result").unwrap_or(body);
    let mut questions = Vec::new();
    for (name, answer) in entries(&reply["answers"], "name") {
        let probabilities = entries(&answer["probabilities"], "value");
        let options: Vec<_> = probabilities.into_iter().map(|(option, _)| option).collect();
        questions.push(question(&name, &options));
    }
    questions
}

/// The entries of an object, or of a list whose items have their name under `key`.
fn entries(map: &Value, key: &str) -> Vec<(String, Value)> {
    match map {
        Value::Array(items) => items
            .iter()
            .map(|item| (item[key].as_str().unwrap().to_owned(), item.clone()))
            .collect(),
        _ => map.as_object().cloned().unwrap_or_default().into_iter().collect(),
    }
}

fn outcome(provider: Provider, status: u16, mut body: Value) -> &'static str {
    // We ask for no scores, so one would count as an extra answer.
    if let Some(Value::Object(answers)) = body.pointer_mut("/result/answers") {
        answers.retain(|_, answer| answer["type"] != "score");
    }
    let questions = questions_of(&body);
    let bytes = body.to_string().into_bytes();
    let decode = |rounding| reply::decode(&endpoint(provider, rounding), &questions, &bytes);
    match Denial::of(status, Some(&bytes)) {
        Some(denial) if denial.is_transient() => "retry",
        Some(Denial::Key) => "authentication",
        Some(Denial::Access) => "access",
        Some(Denial::Billing) => "billing",
        Some(Denial::TooLarge) => "too_large",
        Some(Denial::BadRequest) => "bad_request",
        Some(other) => panic!("{other:?}"),
        None => match (decode(false).map_err(EvaluationFailure::from), decode(true)) {
            (Ok(_), _) => "accept",
            (_, Ok(_)) => "accept_only_with_accept_rounding",
            (Err(failure), _) if failure.message.contains("refuses") => "refusal",
            _ => "invalid_response",
        },
    }
}

/// Returns how many were checked. GitHub's samples are tested through the binary.
fn check_samples(folder: &str) -> usize {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let read = |name: &str| -> Value {
        serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap()
    };
    let index = read("index.json");
    let mut samples = index.as_array().unwrap().clone();
    samples.retain(|sample| sample["provider"] != "github");
    for sample in &samples {
        let text = |field: &str| sample[field].as_str().unwrap();
        let provider = Provider::from_name(&text("provider").replace("ollama", "local")).unwrap();
        let actual =
            outcome(provider, sample["status"].as_u64().unwrap() as u16, read(text("file")));
        let expected = text("expect").replace("not_our_route", "invalid_response");
        assert_eq!(actual, expected, "{}", text("file"));
    }
    samples.len()
}

#[test]
fn each_sample_reply_gets_its_expected_outcome() {
    assert_eq!(check_samples("fixtures/provider-replies"), 11);
}

#[test]
#[ignore = "reads replies that others recorded, from ../shared"]
fn each_recorded_reply_gets_its_expected_outcome() {
    assert!(check_samples("../shared/data/provider-replies") >= 22);
}
