//! Tests of the front ends, used through a real terminal. [`bug`] makes a project with a scripted
//! agent, and [`start`] runs it on a terminal.

mod cards;
mod given_back;
mod journeys;
mod no_accidental_yes;
mod plain;
mod review;
mod talk;

use serde_json::Value;

use crate::support::{LOOP, Pty, Sandbox};

const FIX: &str = "echo 'add() { echo $(($1 + $2)); }' >add.sh";
/// Lets a test say when a script may go on, by calling [`go`].
const WAIT: &str = r#"until [ -e "$SANDBOX/go" ]; do sleep 0.05; done"#;

/// A repository with a bug, and a worker that runs one of `calls` each time.
fn bug(calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(calls);
    sandbox
}

/// Starts the loop, whose first card is then the worker's.
fn start(sandbox: &Sandbox, flags: &[&str]) -> Pty {
    sandbox.terminal(&[&LOOP[..], &["--allow", "reads"], flags].concat())
}

fn go(sandbox: &Sandbox) {
    std::fs::write(sandbox.root.join("go"), "").unwrap();
}

/// What the journal says that the person said, a word and its text each.
fn said(sandbox: &Sandbox) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let journal = sandbox.journal();
    let said = journal.iter().filter_map(|entry| entry["event"]["answered"][1].get("said"));
    let line = |said: &Value| {
        let word = said["word"].get("action").unwrap_or(&said["word"]);
        format!("{} {}", text(word), text(&said["text"])).trim_end().to_owned()
    };
    said.map(line).collect()
}
