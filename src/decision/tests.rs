use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::denial::Denial;
use super::{reply, request};
use crate::config::{Endpoint, Provider, Settings};
use crate::protocol::{Answer, Criteria, EvaluationFailure, Query, Question, QuestionKind, Router};
use crate::text::Masker;

const NATIVE: &str = r#"{"model":"m-1","answers":{"done":{"type":"noul","noul":0.25},"next":{"type":"choice","choice":"a","probabilities":{"a":0.7,"b":0.2,"c":0.1},"confidence":0.55}},"usage":{"input_tokens":9,"output_tokens":null,"cost":0.5}}"#;
const OPENAI: &str = r#"{"model":"m-1","answers":[{"type":"predicate","name":"done","probability":0.25},{"type":"choice","name":"next","choice":"a","probabilities":[{"value":"a","probability":0.7},{"value":"b","probability":0.2},{"value":"c","probability":0.1}],"confidence":0.55}]}"#;

/// Nothing here sends a request.
fn endpoint(provider: Provider, accept_rounding: bool) -> Endpoint {
    let router = Router::Model { provider: "local".into(), model: "m".into(), accept_rounding };
    let local = Settings::from_variables([].into()).endpoint(&router).unwrap().unwrap();
    Endpoint { provider, ..local }
}

fn question(name: &str, options: &[impl ToString]) -> Question {
    let kind = match options {
        [] => QuestionKind::Noul(None),
        _ => QuestionKind::Choice(options.iter().map(|o| (o.to_string(), "Do.".into())).collect()),
    };
    Question { name: name.into(), instructions: "Say.".into(), kind }
}

fn questions() -> [Question; 2] {
    [question("done", &[""; 0]), question("next", &["a", "b", "c"])]
}

fn decode(
    provider: Provider,
    rounding: bool,
    body: &str,
) -> Result<reply::Reply, EvaluationFailure> {
    Ok(reply::decode(&endpoint(provider, rounding), &questions(), body.as_bytes())?)
}

/// `stage category`, and then the field or the sum.
fn verdict(result: Result<reply::Reply, EvaluationFailure>) -> String {
    let Err(failure) = result else { return "ok".into() };
    assert!(!failure.message.contains("THEIRS"), "{}", failure.message);
    let diagnostic = json!(failure.diagnostic);
    let words = diagnostic.as_object().unwrap().values().skip(1).map(Value::to_string);
    words.collect::<Vec<_>>().join(" ").replace('"', "")
}

#[test]
fn each_fault_in_a_native_reply_has_its_diagnostic() {
    let done = r#""done":{"type":"noul","noul":0.25},"#;
    for (from, to, expected) in [
        (NATIVE, "THEIRS", "json shape"),
        (NATIVE, "[]", "json shape"),
        (r#""usage""#, r#""answers""#, "json shape"),
        (r#""answers""#, r#""THEIRS""#, "answers shape"),
        (done, "", "answers shape done"),
        (done, &done.repeat(2), "answers shape"),
        (done, &format!(r#"{done}"d\u006fne":1,"#), "answers shape"),
        (done, &format!(r#"{done}"THEIRS":1,"#), "answers shape"),
        (r#""type":"noul""#, r#""type":"refusal""#, "answers shape done"),
        (r#""type":"noul""#, r#""type":"THEIRS""#, "answers shape done"),
        ("0.25", "1.01", "answers value done"),
        ("0.25", "1e999", "answers value done"),
        ("0.25", r#""0.25""#, "answers value done"),
        ("0.25", "1", "ok"),
        (r#""type":"choice""#, r#""type":"score""#, "next_action shape"),
        (r#""choice":"a""#, r#""choice":"a","choice":"a""#, "next_action shape"),
        (r#""choice":"a""#, r#""choice":"THEIRS""#, "next_action unknown_action"),
        (r#""choice":"a""#, r#""choice":"b""#, "distribution choice"),
        (r#""probabilities""#, r#""THEIRS""#, "distribution shape"),
        (r#""c":0.1"#, r#""c":0.1,"c":0.1"#, "distribution shape"),
        (r#""c":0.1"#, r#""c":0.1,"THEIRS":0"#, "distribution unknown_action"),
        (r#"0.2,"c":0.1"#, "0.3", "distribution missing_action"),
        (r#"0.2,"c":0.1"#, r#"0.4,"c":-0.1"#, "distribution value"),
        ("0.7", "0.69", "distribution sum 0.99"),
        ("0.7", "0.6989", "distribution sum 0.9989"),
        ("0.7", "0.699", "ok"),
        ("0.7", "0.701", "ok"),
        ("0.55", "55", "confidence value"),
        (r#""m-1""#, "1", "model shape"),
        ("m-1", "THEIRS is a sentence", "model value"),
        ("0.5}", r#""THEIRS"}"#, "ok"),
    ] {
        let body = NATIVE.replace(from, to);
        assert_ne!(body, NATIVE);
        assert_eq!(verdict(decode(Provider::TypeSafe, false, &body)), expected, "{body}");
    }
}

#[test]
fn openai_lists_are_held_to_the_same_rules() {
    let answers = |provider, body| decode(provider, false, body).unwrap().answers;
    assert_eq!(answers(Provider::OpenAi, OPENAI), answers(Provider::TypeSafe, NATIVE));
    for (from, to, expected) in [
        (r#""name":"next""#, r#""name":"done""#, "answers shape"),
        (r#""name":"done""#, r#""name":"THEIRS""#, "answers shape done"),
        ("predicate", "refusal", "answers shape done"),
        (r#""value":"c""#, r#""value":"b""#, "distribution shape"),
        (r#""value":"c""#, r#""value":"THEIRS""#, "distribution unknown_action"),
    ] {
        let body = OPENAI.replace(from, to);
        assert_eq!(verdict(decode(Provider::OpenAi, false, &body)), expected, "{body}");
    }
}

#[test]
fn what_is_absent_stays_absent() {
    let body = NATIVE.replace("0.55", "null").replace(r#"0.2,"c":0.1"#, "0.3");
    let reply = decode(Provider::Vercel, false, &body).unwrap();
    let probabilities = [("a".into(), 0.7), ("b".into(), 0.3)].into();
    let expected = Answer::Choice { choice: "a".into(), probabilities, confidence: None };
    assert_eq!((&reply.answers["next"], reply.served_model), (&expected, None));
    let unweighed = body.replace(r#""choice":"a""#, r#""choice":"c""#);
    assert_eq!(verdict(decode(Provider::Vercel, false, &unweighed)), "distribution missing_action");
}

#[test]
fn a_negative_zero_loses_its_sign() {
    let reply = decode(Provider::TypeSafe, false, &NATIVE.replace("0.25", "-0")).unwrap();
    assert_eq!(reply.raw_answers["done"]["noul"].to_string(), "0.0");
}

#[test]
fn rounding_excuses_only_what_it_explains() {
    for (shares, is_excused) in [
        ([0.69, 0.2, 0.1], true),
        ([0.71, 0.2, 0.1], true),
        ([0.44, 0.45, 0.11], true),
        ([0.68, 0.2, 0.1], false),
        ([0.691, 0.2, 0.1], false),
        ([0.44, 0.46, 0.1], false),
    ] {
        let [a, b, c] = shares;
        let body = NATIVE.replace(r#"0.7,"b":0.2,"c":0.1"#, &format!(r#"{a},"b":{b},"c":{c}"#));
        let strict = decode(Provider::TypeSafe, false, &body).unwrap_err();
        assert_eq!(strict.message.contains("--accept-rounding"), is_excused, "{shares:?}");
        let kept = decode(Provider::TypeSafe, true, &body).ok();
        let kept = kept.map(|reply| reply.raw_answers["next"]["probabilities"].clone());
        assert_eq!(kept, is_excused.then(|| json!({ "a": a, "b": b, "c": c })));
    }
    let options: Vec<usize> = (0..250).collect();
    let zeros: Value = options.iter().map(|option| (option.to_string(), 0)).collect();
    let answer = json!({ "type": "choice", "choice": "0", "probabilities": zeros });
    let body = json!({ "answers": { "q": answer } }).to_string();
    let lenient = endpoint(Provider::TypeSafe, true);
    assert!(reply::decode(&lenient, &[question("q", &options)], body.as_bytes()).is_err());
}

#[test]
fn a_request_has_no_key_and_keeps_to_the_limits() {
    let masker = Masker::new([r#"sk-"quoted""#.into()]);
    let key = || r#"a sk-"quoted" b"#.to_owned();
    let kinds = [
        QuestionKind::Noul(Some(Criteria { yes: key(), no: key() })),
        QuestionKind::Choice(vec![("z".into(), key()), ("a".into(), key())]),
    ];
    let ask = |(kind, name): (_, &str)| Question { name: name.into(), instructions: key(), kind };
    let asked = kinds.into_iter().zip(["p", "q"]).map(ask).collect();
    let query = Query { state: json!({ "task": [key()] }), questions: asked };
    for provider in Provider::ALL {
        let encode = |query: &Query| request::encode(provider, "m", query, &masker);
        let body = encode(&query).unwrap();
        assert_eq!(body.matches("[REDACTED]").count(), 7, "{body}");
        assert!(body.find(r#""z""#) < body.find(r#""a""#), "options keep their order");
        let many = Query { questions: vec![questions()[0].clone(); 201], ..query.clone() };
        assert!(encode(&many).unwrap_err().message.contains("questions, not 201"));
        let large = Query { state: "x".repeat(200_000).into(), ..query.clone() };
        assert!(encode(&large).unwrap_err().message.contains("over the limit"));
    }
}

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

const SCRAPS: [&str; 20] = [
    "",
    "0",
    "1",
    "-0",
    "-",
    "e9",
    "0.01",
    "1e-400",
    "null",
    "true",
    "[]",
    "{}",
    ",",
    "\"",
    "\\ud800",
    "\"a\"",
    "\"b\":0,",
    "\"error\":1,",
    "THEIRS",
    "\"THEIRS \"",
];

/// Replaces tokens of a good reply, so that most mutants get past the JSON parser's first byte.
fn mutant(good: &str, edits: &[(prop::sample::Index, usize, bool)]) -> String {
    let mut tokens: Vec<_> = good.split_inclusive([':', ',', '{', '[']).map(String::from).collect();
    for (place, scrap, replaces) in edits {
        let token = place.get_mut(&mut tokens);
        let end = if *replaces { token.trim_end_matches([':', ',', '}', ']']).len() } else { 0 };
        token.replace_range(..end, SCRAPS[*scrap]);
    }
    tokens.concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// `PROPTEST_CASES` turns this into a longer fuzz.
    #[test]
    fn a_mutated_reply_is_sound_or_rejected_and_never_quoted(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..SCRAPS.len(), any::<bool>()), 1..4),
        status in 200_u16..600,
        rounding: bool,
    ) {
        let wrapped = format!(r#"{{"result":{NATIVE},"success":true}}"#);
        let forms =
            [(Provider::Vercel, NATIVE), (Provider::OpenAi, OPENAI), (Provider::Cloudflare, &wrapped)];
        for (provider, good) in forms {
            let body = mutant(good, &edits);
            if let Some(denial) = Denial::of(status, Some(body.as_bytes())) {
                let failure = denial.explain(&endpoint(provider, false), status, Some(Duration::MAX));
                prop_assert!(!failure.message.contains("THEIRS"));
            }
            let reply = match decode(provider, rounding, &body) {
                Ok(reply) => reply,
                Err(failure) => {
                    prop_assert!(!json!(failure).to_string().contains("THEIRS"));
                    continue;
                }
            };
            let kept = json!([reply.answers, reply.raw_answers]).to_string();
            prop_assert!(!kept.contains("THEIRS") && !kept.contains(":-"), "{kept}");
            let Answer::Choice { choice, probabilities, .. } = &reply.answers["next"] else {
                panic!("{body}")
            };
            prop_assert!((probabilities.values().sum::<f64>() - 1.0).abs() < 0.016, "{body}");
            prop_assert!(probabilities.values().all(|share| *share < probabilities[choice] + 0.011));
        }
    }
}
