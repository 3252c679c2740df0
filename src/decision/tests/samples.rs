//! Whole replies, each with the outcome that its `index.json` expects.

use std::path::Path;

use serde_json::Value;

use super::*;
use crate::decision::denial::Denial;

/// The questions that a recorded reply answers.
fn questions_of(body: &Value) -> Vec<Question> {
    let entries = |map: &Value, key: &str| -> Vec<(String, Value)> {
        let named = |item: &Value| (item[key].as_str().unwrap().to_owned(), item.clone());
        match map {
            Value::Array(items) => items.iter().map(named).collect(),
            _ => map.as_object().cloned().unwrap_or_default().into_iter().collect(),
        }
    };
    let ask = |(name, answer): (String, Value)| {
        let options = entries(&answer["probabilities"], "value");
        question(&name, &options.into_iter().map(|(option, _)| option).collect::<Vec<_>>())
    };
    entries(&body.get("result").unwrap_or(body)["answers"], "name").into_iter().map(ask).collect()
}

fn outcome(provider: Provider, status: u16, mut body: Value) -> &'static str {
    // We ask for no scores, so one would count as an extra answer.
    if let Some(Value::Object(answers)) = body.pointer_mut("/result/answers") {
        answers.retain(|_, answer| answer["type"] != "score");
    }
    let (questions, bytes) = (questions_of(&body), body.to_string().into_bytes());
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
    let samples = index.as_array().unwrap().iter().filter(|sample| sample["provider"] != "github");
    let check = |sample: &&Value| {
        let text = |field: &str| sample[field].as_str().unwrap();
        let provider = Provider::from_name(&text("provider").replace("ollama", "local")).unwrap();
        let found =
            outcome(provider, sample["status"].as_u64().unwrap() as u16, read(text("file")));
        let expected = text("expect").replace("not_our_route", "invalid_response");
        assert_eq!(found, expected, "{}", text("file"));
    };
    samples.inspect(check).count()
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
