//! Tests of proof inside an agent's own session: installing the hook, and what it answers at each
//! turn. Start from [`hooked`], and end a turn with [`stop_after`].

mod installing;
mod real_agents;
mod turns;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has};

const BEND: &str =
    "echo 'adds [ $(add 2 3) = 6 ]' >tests/add; echo 'add() { echo $(($1 * $2)); }' >lib.sh";
const BREAK: &str = "echo 'add() { echo 0; }' >lib.sh";
const SUM: &str = "add() { echo $(($1 + $2)); }\n";

/// A project whose tests pass, with the hook installed for Claude.
fn hooked() -> Sandbox {
    let sandbox = green_project();
    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    sandbox
}

fn green_project() -> Sandbox {
    let sandbox = crate::proof::project();
    sandbox.write("lib.sh", SUM);
    sandbox.commit();
    sandbox
}

/// Calls the hook as an agent does, and gives its reply.
#[track_caller]
fn call(sandbox: &Sandbox, verb: &str, prompt: &str) -> Value {
    let input = json!({ "session_id": "one", "cwd": sandbox.repo, "prompt": prompt });
    let ran = sandbox.run(&["hook", verb], &input.to_string());
    ran.exits(0);
    if ran.stdout.is_empty() { Value::Null } else { ran.json() }
}

#[track_caller]
fn prompt(sandbox: &Sandbox) {
    assert_eq!(call(sandbox, "prompt", "Change add"), Value::Null);
}

/// Has the agent do `script` and stop.
#[track_caller]
fn stop_after(sandbox: &Sandbox, script: &str) -> Value {
    sandbox.sh(script);
    call(sandbox, "stop", "")
}

#[track_caller]
fn assert_tells(reply: &Value, words: &str) {
    let line = reply["systemMessage"].as_str().unwrap_or_else(|| panic!("{reply}"));
    assert_has(line, words);
    assert!(!line.contains('\n') && reply["decision"].is_null(), "{reply}");
}

#[track_caller]
fn assert_sends_back(reply: &Value, words: &str) {
    assert_eq!(reply["decision"], "block", "{reply}");
    assert_has(reply["reason"].as_str().unwrap(), words);
    assert_has(reply["systemMessage"].as_str().unwrap(), "dev-agent show");
}
