//! Decision-only mode, and the command line's own rules.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{BINARY, FIX, Ran, Sandbox, json_lines};

fn shop() -> Sandbox {
    let manifest = r#"{"scripts":{"test":"node --test"}}"#;
    Sandbox::with_files(&[("package.json", manifest), ("package-lock.json", "{}")])
}

#[test]
fn json_has_the_promised_fields() {
    let sandbox = shop();
    let decision = sandbox
        .run(&["--", ".", "Fix", "cart totals ", "--mock", "--json", "--json", "--no-trace"], "")
        .exits(0)
        .json();
    let mut shares = json!({});
    for action in
        "READ_FILE READ_ISSUE RUN_COMMAND RUN_TESTS CALL_CODEX CALL_CLAUDE ASK_USER FINISH"
            .split(' ')
    {
        shares[action] = json!(0.04);
    }
    shares["SEARCH_REPO"] = json!(0.68);
    let expected = json!({
        "schemaVersion": 1, "status": "unexecuted", "mode": "mock", "task": "Fix cart totals",
        "repo": {
            "root": sandbox.repo, "packageManager": "npm", "scripts": ["test"], "validationScripts": ["test"],
            "requiredValidationScripts": ["test"], "validationScriptCoverage": { "test": ["test"] },
            "gitBranch": "main", "gitStatus": [], "topLevelFiles": ["package-lock.json", "package.json"],
        },
        "assessment": {
            "taskComplete": { "probability": 0.02 }, "needsMoreInformation": { "probability": 0.08 },
            "needsTesting": { "probability": 0.09 }, "stuck": { "probability": 0.01 },
            "nextAction": { "choice": "SEARCH_REPO", "probabilities": shares, "confidence": 0.71 },
        },
        "policy": { "requested": "SEARCH_REPO", "selected": "SEARCH_REPO", "override": false, "reason": "No rule objects." },
        "model": "mock/jev", "provider": "mock", "requestedModel": "mock/jev", "servedModel": "mock/jev", "latencyMs": 0,
    });
    assert_eq!(decision, expected);
    assert!(!sandbox.repo.join("traces").exists());
    assert!(sandbox.runs().is_empty());
}

#[test]
fn a_decision_is_traced_out_of_gits_sight() {
    let sandbox = shop();
    let args =
        [".", "Fix it, password=hunter2", "--mock", "--json", "--worker=codex", "--codex-network"];
    let decision = sandbox.run(&args, "").exits(0).never_says("hunter2").json();
    assert_eq!(
        (&decision["workerSelection"], &decision["codexNetworkAccess"]),
        (&json!("codex"), &json!(true))
    );
    let [line] = &sandbox.trace()[..] else { panic!("not one line") };
    assert_eq!(decision["tracePath"], format!("traces/{}.jsonl", line["runId"].as_str().unwrap()));
    assert_eq!(line["state"]["task"], "Fix it, password=[REDACTED]");
    assert_eq!(line["evaluation"]["rawAnswers"], json!({ "mock": true }));
    assert_eq!(sandbox.git(&["status", "--short"]), "");
    sandbox
        .run(&[".", "Fix it", "--mock"], "")
        .exits(0)
        .says("Selected: SEARCH_REPO")
        .says("unexecuted");
}

#[test]
fn the_sample_traces_have_the_fields_of_real_ones() {
    let fields = |line: &Value| line.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let sample = |name| json_lines(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(name));
    let sandbox = Sandbox::with_bug();
    sandbox.run(&[".", "Fix add", "--mock"], "").exits(0);
    assert_eq!(fields(&sandbox.trace()[0]), fields(&sample("traces/sample-v1.jsonl")[0]));
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a"; 3]).exits(0);
    let last = |lines: Vec<Value>| fields(lines.last().unwrap());
    assert_eq!(last(sandbox.trace()), last(sample("traces/sample-v2.jsonl")));
}

#[test]
fn usage_errors_exit_2_and_show_the_usage() {
    let sandbox = Sandbox::empty();
    let long = "😀".repeat(2001);
    let cases: [&[&str]; 16] = [
        &[],
        &["."],
        &[".", " "],
        &[".", &long],
        &[".", "x", "--frob"],
        &[".", "x", "--worker"],
        &[".", "x", "--worker", "codex", "--worker=codex"],
        &[".", "x", "--codex-network", "--codex-network"],
        &[".", "x", "--codex-network", "--worker", "claude"],
        &[".", "x", "--orchestrate", "--no-trace"],
        &[".", "x", "--max-iterations", "0"],
        &[".", "x", "--check", "a | b"],
        &[".", "x", "--orchestrate", "--save-run"],
        &["--help", "."],
        &["--version", "--mock"],
        &["--resume", "1", "--list-runs"],
    ];
    for args in cases {
        let ran = sandbox.run(args, "");
        assert_eq!(ran.exits(2).says("Usage:").stdout, "", "{args:?}");
    }
    sandbox.run(&[".", "x", "--worker", "gemeni"], "").exits(2).says("did you mean `gemini`?");
    let error: Value =
        serde_json::from_str(&sandbox.run(&[".", "x", "--orchestrate", "--json"], "").stderr)
            .unwrap();
    assert_eq!((&error["error"]["kind"], &error["exitCode"]), (&json!("usage"), &json!(2)));
    assert_eq!(
        sandbox.run(&["--version"], "").exits(0).stdout,
        concat!(env!("CARGO_PKG_VERSION"), "\n")
    );
    sandbox.run(&["-h"], "").exits(0).says("--orchestrate");
}

#[test]
fn a_folder_or_a_task_may_look_like_something_else() {
    let sandbox = Sandbox::empty();
    sandbox.write("demo/a.txt", "");
    sandbox.run(&["demo", "Fix it"], "").exits(2).says("write ./demo");
    let decision = sandbox
        .run(&["./demo", "--mock", "--json", "run", "--", "--json", "--resume"], "")
        .exits(0)
        .json();
    assert_eq!(decision["task"], "run --json --resume");
}

#[test]
fn bad_surroundings_are_named_and_never_panic() {
    let sandbox = Sandbox::empty();
    sandbox.run(&["nowhere", "x", "--mock"], "").exits(1).says("nowhere is not a directory");
    sandbox.run(&[".", "x"], "").exits(1).says("TYPESAFE_API_KEY").says("--provider rules");

    sandbox.write("package.json", "{ not json");
    sandbox.run(&[".", "x", "--mock", "--no-trace"], "").exits(0).says("package.json");

    sandbox.write("traces", "a file");
    assert_eq!(
        sandbox.run(&[".", "x", "--mock"], "").exits(1).says("cannot write the trace").stdout,
        ""
    );
    sandbox.run(&[".", "x", "--mock", "--orchestrate"], "").exits(1).says("cannot write the trace");
}

#[test]
fn a_closed_stdout_is_no_panic() {
    let sandbox = Sandbox::with_bug();
    for (flag, code) in [("--json", 0), ("--orchestrate", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(BINARY);
        command.args([".", "x", "--mock", flag]).stdin(Stdio::null()).stdout(writer);
        Ran::from(command.output().unwrap()).exits(code).never_says("panicked");
    }
}
