//! Inspecting, searching and reading, through the loop.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

/// Approves a search and a read, and gives the files that each touched.
fn search_and_read(sandbox: &Sandbox, task: &str) -> (Ran, [Value; 2]) {
    let ran = sandbox.run(&[".", task, "--orchestrate", "--mock"], "a\na\nstop\n");
    ran.exits(0);
    let trace = sandbox.trace();
    (ran, [0, 1].map(|step| trace[step]["toolResult"]["files"].clone()))
}

#[test]
fn the_file_that_defines_a_name_or_holds_an_error_is_read_first() {
    let sandbox = Sandbox::with_files(&[
        ("CHANGELOG.md", "parsePort now says: port is out of range"),
        ("a.test.js", "parsePort(-1) // port is out of range\nparsePort(0)"),
        ("src/main.js", "listen(parsePort(argument))"),
        ("src/text.js", "export function parsePort(text) {}"),
        ("src/validate.js", "throw new Error('port is out of range')"),
    ]);
    for (task, expected) in [
        ("Fix parsePort for an empty argument", "src/text.js"),
        ("It says \"port is out of range\" for 65535", "src/validate.js"),
    ] {
        let (_, [found, read]) = search_and_read(&sandbox, task);
        assert_eq!((&found[0], read), (&json!(expected), json!([expected])), "{task}");
    }
}

#[test]
fn a_secret_is_neither_found_nor_read_even_when_the_task_names_it() {
    let secret = "dbHost hunter2";
    let sandbox = Sandbox::with_files(&[
        (".env.local", secret),
        ("config/Secrets/db.txt", secret),
        ("tls.pem", secret),
        ("db.js", "connect(dbHost)"),
    ]);
    symlink(".env.local", sandbox.repo.join("settings.txt")).unwrap();
    let (ran, files) = search_and_read(&sandbox, "Fix dbHost in .env.local and settings.txt");
    assert_eq!(files, [json!(["db.js"]), json!(["db.js"])]);
    ran.never_says("hunter2");
    assert!(!json!([sandbox.journal(), sandbox.trace()]).to_string().contains("hunter2"));
}

#[test]
fn the_status_has_the_user_s_files_and_none_of_our_traces() {
    let sandbox = Sandbox::with_files(&[("a.txt", "a"), ("traces/kept.txt", "")]);
    sandbox.write("a.txt", "b");
    sandbox.write("traces/theirs.jsonl", "");
    let decide = || sandbox.run(&[".", "Fix a", "--mock", "--json"], "").exits(0).json();
    decide();
    let repo = &decide()["repo"];
    assert_eq!(repo["gitStatus"], json!([" M a.txt", "?? traces/theirs.jsonl"]));
    assert_eq!(repo["gitBranch"], "main");
    assert_eq!(repo["topLevelFiles"], json!(["a.txt", "traces/"]));
}
