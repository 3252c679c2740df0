//! One fault at a time in a good reply, and what a request holds.

use serde_json::{Value, json};

use super::{NATIVE, OPENAI, decode, endpoint, question, questions};
use crate::config::Provider;
use crate::decision::{reply, request};
use crate::protocol::{Answer, Criteria, EvaluationFailure, Query, Question, QuestionKind};
use crate::text::Masker;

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
    let noul = QuestionKind::Noul(Some(Criteria { yes: key(), no: key() }));
    let choice = QuestionKind::Choice(vec![("z".into(), key()), ("a".into(), key())]);
    let ask = |name: &str, kind| Question { name: name.into(), instructions: key(), kind };
    let query = Query {
        state: json!({ "task": [key()] }),
        questions: vec![ask("p", noul), ask("q", choice)],
    };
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
