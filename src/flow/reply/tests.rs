//! Replies as agents write them, and the schemas that they are given.

use serde_json::{Value, json};

use super::{
    Ballot, Direction, Form, Gaps, Grouping, Move, Report, Requirements, Resolutions, Review,
    Verdict, outline, parse, schema, schema_for,
};
use crate::protocol::{Engine, Exit, FaultKind, Severity, WorkerFault, WorkerReport};

const YES: &str = r#"{"verdict": "approve", "findings": []}"#;
const NO: &str =
    "{\"verdict\": \"changes-requested\",\r\n \"summary\": \"``` {\", \"findings\": []}";
const LINTER: &str = r#"{"status": "pass", "findings": []}"#;

fn read<T: Form>(text: impl ToString) -> Result<T, String> {
    let fault = WorkerFault { kind: FaultKind::Failed, message: String::new() };
    parse(&WorkerReport { text: text.to_string(), ..WorkerReport::of_fault(Exit::Code(0), fault) })
}

#[test]
fn the_last_object_counts_whatever_is_quoted() {
    let quotes = [YES, NO, LINTER, "{ a(); }", "{\"cut\": [", "{\"name\": 1}", "```", "{"];
    let endings =
        ["@", "```json\n@\n```", "  ~~~\n  @\n  ~~~\n", "So: `@`.", "@\n> {\"findings\": 1}"];
    for (own, verdict) in [(YES, Verdict::Approve), (NO, Verdict::ChangesRequested)] {
        let signed =
            format!("```\n{LINTER}\n```\n```json\n{own}\n```\nSee:\n```\n{{\"a\": 1}}\n```");
        assert_eq!(read::<Review>(signed).unwrap().verdict, verdict);
        for (quote, ending) in quotes.iter().flat_map(|quote| endings.map(|end| (quote, end))) {
            for start in
                ["".into(), format!("{quote}\nHm.\n"), format!("It says\n```\n{quote}\n```\n")]
            {
                let text = start + &ending.replace('@', own);
                assert_eq!(
                    read::<Review>(&text).map(|review| review.verdict),
                    Ok(verdict),
                    "{text}"
                );
            }
        }
    }
    let goal = |met| json!({"requirements": [{"text": "a", "met": met}]});
    let goals: Requirements = read(format!("```\n{}\n```\n{}", goal(true), goal(false))).unwrap();
    assert!(!goals.requirements[0].met);
}

#[test]
fn a_quotation_or_a_malformed_object_is_no_answer() {
    let quoted = format!("```json\n{YES}\n```\n");
    for text in [
        "",
        "Looks good, I approve.",
        &format!("I would not say {YES}"),
        &format!("I could say:\n{YES}\nBut I do not."),
        &format!("> {YES}"),
        &format!("```\n{LINTER}\n```\nThe linter is wrong."),
        &format!("The linter is wrong:\n```json\n{LINTER}\n```"),
        &format!("```\n$ lint\n{LINTER}\n```"),
        &format!("{NO}\nAlthough the linter says:\n```\n{LINTER}\n```"),
        &format!("{NO}\nThe last review was wrong to say\n{quoted}about it."),
        &format!("{quoted}**Verdict**: no."),
        &format!("{quoted}{}", &NO[..40]),
        &format!("{quoted}{}", NO.replace('"', "'")),
        &format!("{quoted}{{\"review\": {NO}}}"),
        &format!("{quoted}{{\"findings\": []}}"),
        &"{\"a\":".repeat(500),
        r#"{"verdict":"approve"}"#,
        r#"{"verdict":"maybe","findings":[]}"#,
        r#"{"verdict":"approve","status":"revise","findings":[]}"#,
        r#"{"verdict":"changes-requested","verdict":"approve","findings":[]}"#,
        r#"{"verdict":"approve","findings":"a blocker"}"#,
        r#"{"verdict":"approve","findings":[{"severity":"blocker","summary":" "}]}"#,
    ] {
        assert!(read::<Review>(text).is_err(), "{text}");
    }
}

#[test]
fn a_value_whose_meaning_is_plain_is_read() {
    for (line, number) in [(json!("12"), Some(12)), (json!("L7-9"), Some(7)), (json!("n/a"), None)]
    {
        let finding = json!({"severity": "Should_Fix", "summary": "s", "line": line, "file": null,
            "evidence": "e", "repro": ["a", 1], "fix": "", "recommendation": "f"});
        let review: Review = read(json!({"status": "revise", "findings": finding})).unwrap();
        let remark = &review.findings[0];
        assert_eq!((review.verdict, remark.severity), (Verdict::ChangesRequested, Severity::Major));
        assert_eq!((remark.line, remark.repro.as_deref()), (number, Some("e\na\n1")));
        assert_eq!((remark.fix.as_deref(), &remark.file), (Some("f"), &None));
    }
    assert!(read::<Review>(r#"{"Verdict":"APPROVED","status":"pass","findings":null}"#).is_ok());
    let goal: Requirements = read(r#"{"requirements":[{"text":"a","met":"false"}]}"#).unwrap();
    assert!(!goal.requirements[0].met);
    assert_eq!(read::<Report>(r#"{"summary":"s","files":"a","ci":null}"#).unwrap().files, ["a"]);
    assert_eq!(read::<Direction>(r#"{"move":"go_on","reason":"r"}"#).unwrap().action, Move::GoOn);
}

/// The rules of OpenAI's strict mode, and that every field is explained.
fn assert_strict(schema: &Value) {
    let allowed = "type enum items properties required additionalProperties description";
    assert!(
        schema.as_object().unwrap().keys().all(|key| allowed.split(' ').any(|word| word == key))
    );
    match schema::type_of(schema) {
        "array" => assert_strict(&schema["items"]),
        "object" => {
            let fields = schema["properties"].as_object().unwrap();
            assert_eq!(schema["required"], json!(fields.keys().collect::<Vec<_>>()));
            assert_eq!(schema["additionalProperties"], false);
            assert!(fields.values().all(|field| field["description"].is_string()), "{schema}");
            for field in fields.values() {
                assert_strict(field);
            }
        }
        other => assert!(["string", "integer", "boolean"].contains(&other), "{schema}"),
    }
}

#[test]
fn every_schema_for_codex_is_strict_and_every_outline_is_as_pinned() {
    fn checked<T: Form>() -> String {
        let schema = schema_for::<T>(&Engine::Codex);
        assert_eq!(schema["type"], "object");
        assert_strict(&schema);
        format!("requires {}\n{}", schema_for::<T>(&Engine::Claude)["required"], outline::<T>())
    }
    let outlines = [
        checked::<Review>(),
        checked::<Requirements>(),
        checked::<Resolutions>(),
        checked::<Gaps>(),
        checked::<Report>(),
        checked::<Grouping>(),
        checked::<Ballot>(),
        checked::<Direction>(),
    ];
    insta::assert_snapshot!("outlines", outlines.concat());
}
