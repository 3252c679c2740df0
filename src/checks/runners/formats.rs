//! The reports that RSpec, Dart and .NET write, each in a form of its own.

use std::collections::HashMap;

use serde_json::Value;

use super::State;
use super::found::{Found, message};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds to `found` the examples in RSpec's JSON.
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

/// Adds to `found` the tests in Dart's report, which has one event in JSON on each line.
pub(super) fn dart(report: &str, found: &mut Found) {
    let events: Vec<Value> = report.lines().flat_map(serde_json::from_str).collect();
    found.tests.get_or_insert_default();

    let mut files = HashMap::new();
    let mut tests = HashMap::new();
    let mut errors = HashMap::new();
    for event in &events {
        let id = event["testID"].as_u64();
        match text(&event["type"]) {
            "suite" => {
                files.insert(event["suite"]["id"].as_u64(), text(&event["suite"]["path"]));
            }
            "testStart" => {
                tests.insert(event["test"]["id"].as_u64(), &event["test"]);
            }
            "error" => {
                errors.entry(id).or_insert(text(&event["error"]));
            }
            "testDone" if event["hidden"] != true => {
                let Some(test) = tests.get(&id) else { continue };
                // Loading a file counts as a test in no group, which is hidden unless it fails.
                if test["groupIDs"].as_array().is_none_or(Vec::is_empty) {
                    found.unbuilt = true;
                    continue;
                }
                let state = if event["skipped"] == true {
                    State::Skipped
                } else if event["result"] == "success" {
                    State::Passed
                } else {
                    State::Failed(message(errors.get(&id).unwrap_or(&"").lines()))
                };
                let file = files.get(&test["suiteID"].as_u64()).unwrap_or(&"");
                found.add(file, text(&test["name"]), state);
            }
            _ => {}
        }
    }
}

/// Adds to `found` the tests in the XML that `dotnet test` writes.
pub(super) fn trx(report: &str, found: &mut Found) -> Result<(), roxmltree::Error> {
    let document = roxmltree::Document::parse(report.trim_start())?;
    found.tests.get_or_insert_default();
    for result in document.descendants().filter(|node| node.has_tag_name("UnitTestResult")) {
        let state = match result.attribute("outcome") {
            Some("Passed") => State::Passed,
            Some("NotExecuted") => State::Skipped,
            _ => {
                let error = result.descendants().find(|node| node.has_tag_name("Message"));
                let error = error.and_then(|node| node.text()).unwrap_or_default();
                State::Failed(message(error.lines()))
            }
        };

        // The arguments of a case can hold dots too.
        let full_name = result.attribute("testName").unwrap_or_default();
        let method = full_name.split('(').next().unwrap_or_default();
        match method.rfind('.') {
            Some(dot) => found.add(&full_name[..dot], &full_name[dot + 1..], state),
            None => found.add("", full_name, state),
        };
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
