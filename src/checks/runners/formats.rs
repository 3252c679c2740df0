//! The reports that RSpec, Dart and .NET write, each in a form of its own.

use std::collections::HashMap;

use serde_json::Value;

use super::{Found, State, message};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn rspec(report: &str, found: &mut Found) -> serde_json::Result<()> {
    let report: Value = serde_json::from_str(report)?;
    found.tests.get_or_insert_default();
    found.unbuilt |= report["summary"]["errors_outside_of_examples_count"].as_u64() > Some(0);
    for example in report["examples"].as_array().into_iter().flatten() {
        let state = match text(&example["status"]) {
            "passed" => State::Passed,
            "failed" => State::Failed(message(text(&example["exception"]["message"]).lines())),
            _ => State::Skipped,
        };
        let file = text(&example["file_path"]).trim_start_matches("./");
        found.add(file, text(&example["full_description"]), state);
    }
    Ok(())
}

/// One event a line. Loading a file counts as a test, which is hidden unless it fails.
pub(super) fn dart(report: &str, found: &mut Found) {
    let (mut files, mut tests, mut errors) = (HashMap::new(), HashMap::new(), HashMap::new());
    let events: Vec<Value> = report.lines().flat_map(serde_json::from_str).collect();
    found.tests.get_or_insert_default();
    for event in &events {
        let id = event["testID"].as_u64();
        match (text(&event["type"]), tests.get(&id)) {
            ("suite", _) => {
                _ = files.insert(event["suite"]["id"].as_u64(), text(&event["suite"]["path"]))
            }
            ("testStart", _) => _ = tests.insert(event["test"]["id"].as_u64(), &event["test"]),
            ("error", _) => _ = errors.entry(id).or_insert(text(&event["error"])),
            ("testDone", Some(test)) if event["hidden"] != true => {
                let state = match text(&event["result"]) {
                    _ if test["groupIDs"].as_array().is_none_or(Vec::is_empty) => {
                        found.unbuilt = true;
                        continue;
                    }
                    _ if event["skipped"] == true => State::Skipped,
                    "success" => State::Passed,
                    _ => State::Failed(message(errors.get(&id).unwrap_or(&"").lines())),
                };
                found.add(
                    files.get(&test["suiteID"].as_u64()).unwrap_or(&""),
                    text(&test["name"]),
                    state,
                );
            }
            _ => {}
        }
    }
}

pub(super) fn trx(report: &str, found: &mut Found) -> Result<(), roxmltree::Error> {
    let document = roxmltree::Document::parse(report.trim_start())?;
    found.tests.get_or_insert_default();
    for result in document.descendants().filter(|it| it.has_tag_name("UnitTestResult")) {
        let said =
            result.descendants().find(|it| it.has_tag_name("Message")).and_then(|it| it.text());
        let state = match result.attribute("outcome") {
            Some("Passed") => State::Passed,
            Some("NotExecuted") => State::Skipped,
            _ => State::Failed(message(said.unwrap_or_default().lines())),
        };
        // The arguments of a case can hold dots too.
        let whole = result.attribute("testName").unwrap_or_default();
        let dot = whole.split('(').next().and_then(|it| it.rfind('.'));
        let (suite, name) = dot.map_or(("", whole), |at| (&whole[..at], &whole[at + 1..]));
        found.add(suite, name, state);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gist(found: Found) -> Vec<String> {
        let tests = found.tests.into_iter().flatten();
        tests.map(|(id, state)| format!("{} {state:?}", id.name)).collect()
    }

    #[test]
    fn darts_events_give_a_result_for_each_test_and_none_for_loading() {
        let report = r#"{"type":"suite","suite":{"id":0,"path":"test/a_test.dart"}}
            {"type":"testStart","test":{"id":1,"name":"loading","suiteID":0,"groupIDs":[]}}
            {"type":"testDone","testID":1,"result":"success","hidden":true}
            {"type":"testStart","test":{"id":3,"name":"adds","suiteID":0,"groupIDs":[2]}}
            {"type":"error","testID":3,"error":"Expected: <5>"}
            {"type":"testDone","testID":3,"result":"failure","hidden":false}"#;
        let mut found = Found::default();
        dart(report, &mut found);
        assert_eq!(gist(found), [r#"adds Failed("Expected: <5>")"#]);
    }

    #[test]
    fn a_trx_file_gives_a_result_for_each_case() {
        let report = r#"<TestRun><Results><UnitTestResult testName="Shop.Sum.Adds(a: 1.5)" outcome="Passed"/>
            <UnitTestResult testName="Shop.Sum.Later" outcome="NotExecuted"/></Results></TestRun>"#;
        let mut found = Found::default();
        trx(report, &mut found).unwrap();
        assert_eq!(gist(found), ["Adds(a: 1.5) Passed", "Later Skipped"]);
    }
}
