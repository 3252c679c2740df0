//! `eval`, and the library's evaluator.

use dev_agent::{Error, Evaluator};
use serde_json::{Value, json};

use crate::support::{KEY, Response, Sandbox, Server, decision};

const BUILT_IN: &str = include_str!("../../src/cli/eval/cases.json");

/// A file of cases that all have the state of a fresh task.
fn cases(count: usize) -> Value {
    let state = serde_json::from_str::<Value>(BUILT_IN).unwrap()["cases"][0]["state"].clone();
    let case = |number| {
        json!({
            "id": format!("case-{number}"), "state": state, "expectedAnswers": { "stuck": true },
            "acceptableActions": ["SEARCH_REPO"], "forbiddenActions": ["FINISH", "CALL_CODEX"],
        })
    };
    json!({ "cases": (1..=count).map(case).collect::<Vec<_>>() })
}

#[test]
fn each_kind_of_result_is_counted() {
    let mut unsure = decision("SEARCH_REPO");
    unsure["answers"]["nextAction"]["confidence"] = json!(0.1);
    unsure["answers"]["stuck"]["noul"] = json!(0.5);
    let clear = ["SEARCH_REPO", "FINISH", "CALL_CODEX"].map(Response::choosing);
    let others = [Response::ok(unsure), Response::ok("{}"), Response::new(422, "")];
    let server = Server::replying(clear.into_iter().chain(others));
    let mut sandbox = Sandbox::empty();
    sandbox.route_to(&server);
    sandbox.write("cases.json", format!("\u{feff}{:#}", cases(3)).replace('\n', "\r\n"));
    let report =
        sandbox.run(&["eval", "cases.json", "--repeat", "2", "--json"], "").exits(0).json();
    let score = &report["score"];
    for (name, expected) in [
        ("evaluations", 6),
        ("rightBeforePolicy", 2),
        ("rightAfterPolicy", 1),
        ("needlessAsks", 1),
        ("forbiddenBeforePolicy", 2),
        ("forbiddenAfterPolicy", 1),
        ("invalidReplies", 1),
        ("failedRequests", 1),
    ] {
        assert_eq!(score[name], expected, "{name}");
    }
    let brier = (3.0 * 0.98_f64.powi(2) + 0.25) / 4.0;
    assert!((score["brier"].as_f64().unwrap() - brier).abs() < 1e-9);
    assert_eq!(score["usage"], json!({ "inputTokens": 4800, "outputTokens": 240 }));
    assert_eq!(report["results"][1]["selected"], "RUN_TESTS");
    let sent = server.requests().remove(0);
    assert_eq!(sent.json()["state"], cases(1)["cases"][0]["state"]);
    assert!(!sent.body.contains("case-1") && !sent.body.contains("acceptable"));
}

#[test]
fn a_set_up_that_cannot_work_stops_it_early() {
    let mut sandbox = Sandbox::empty();
    let server = Server::replying([Response::new(401, "")]);
    sandbox.route_to(&server);
    sandbox.run(&["eval"], "").exits(1).says("stopped after 3 of").says("rejected the key");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_bad_file_of_cases_is_refused_with_its_fault() {
    let sandbox = Sandbox::empty();
    let good = cases(1).to_string();
    for (text, fault) in [
        ("id,state".to_owned(), "should be JSON"),
        (r#"{"version": 2, "cases": 0}"#.to_owned(), "version 2"),
        (cases(0).to_string(), "no cases"),
        (good.replace(r#"["SEARCH_REPO"]"#, r#"["SEARCH"]"#), "cases[0].acceptableActions[0]"),
        (good.replace(r#"["SEARCH_REPO"]"#, r#"["FINISH"]"#), "accepts and forbids FINISH"),
        (good.replace("forbiddenActions", "forbidden"), "unknown field `forbidden`"),
        (good.replace(r#""stuck""#, r#""Stuck""#), "labels `Stuck`"),
    ] {
        sandbox.write("cases.json", text);
        sandbox.run(&["eval", "cases.json", "--provider", "rules"], "").exits(1).says(fault);
    }
}

/// The manual's table must have the row that the rules score today.
fn assert_the_manual_has_the_score(arguments: &[&str]) {
    let arguments = [&["eval", "--provider", "rules", "--json"], arguments].concat();
    let report = Sandbox::empty().run(&arguments, "").exits(0).json();
    let score = &report["score"];
    let counts = ["evaluations", "rightBeforePolicy", "rightAfterPolicy", "needlessAsks"];
    let counts = counts.map(|name| score[name].to_string()).join(" | ");
    let forbidden = &score["forbiddenAfterPolicy"];
    let brier = score["brier"].as_f64().unwrap();
    let row = format!("| {counts} | {forbidden} | {brier:.3} |");
    assert!(
        include_str!("../../docs/providers.md").contains(&row),
        "docs/providers.md lacks {row}"
    );
}

#[test]
fn the_rules_score_what_the_manual_says_on_our_cases() {
    assert_the_manual_has_the_score(&[]);
}

#[test]
#[ignore = "reads cases that others labelled, from ../shared"]
fn the_rules_score_what_the_manual_says_on_the_published_cases() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/decision-cases.json");
    assert_the_manual_has_the_score(&[path]);
}

#[tokio::test]
async fn the_library_evaluates_a_state_and_reports_each_kind_of_error() {
    let server = Server::replying([Response::choosing("CALL_CLAUDE"), Response::new(402, "")]);
    let variables = [("ROUTER_BASE_URL", server.url()), ("TYPESAFE_API_KEY", KEY.into())];
    let evaluator = Evaluator::from_variables(variables).unwrap();
    assert!(!format!("{evaluator:?}").contains(KEY));

    let state =
        json!({ "task": format!("Use {KEY}, password=abc"), "iteration": 3, "codexCalls": 2 });
    let evaluation = evaluator.evaluate(&state).await.unwrap();
    assert_eq!((evaluation.next_action(), evaluation.confidence()), ("CALL_CLAUDE", Some(0.82)));
    let probabilities = ["CALL_CLAUDE", "stuck", "other"].map(|name| evaluation.probability(name));
    assert_eq!(probabilities, [Some(0.84), Some(0.02), None]);
    assert_eq!(json!(evaluation)["servedModel"], "jev-1.14.0");
    let sent = &server.requests()[0].json()["state"];
    assert_eq!(sent["task"], "Use [REDACTED], password=[REDACTED]");
    assert_eq!(sent["progress"]["remainingIterations"], 6);
    assert_eq!(sent["progress"]["priorEvidence"]["remainingCalls"]["codex"], 0);

    let refused = evaluator.evaluate(&state).await;
    assert!(
        matches!(refused, Err(Error::Evaluation { failure, .. }) if failure["code"] == "billing")
    );
    for state in [json!("Fix"), json!({ "task": "Fix", "iteration": "one" })] {
        assert!(matches!(evaluator.evaluate(&state).await, Err(Error::State(_))));
    }
    let unknown = Evaluator::from_variables([("ROUTER_PROVIDER", "jev")]);
    assert!(matches!(unknown, Err(Error::Configuration(_))));
}
