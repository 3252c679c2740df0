//! No secret is in anything that we write or send.

use std::os::unix::fs::PermissionsExt;

use super::{IN_A_VARIABLE, IN_THE_ENV_FILE, assert_has_no_secret, private_key, project, token};
use crate::support::{FIX, Server, WRONG_FIX, assert_has};

fn all_secrets() -> String {
    format!("{IN_A_VARIABLE} {IN_THE_ENV_FILE} {}\n{}", token(), private_key())
}

#[test]
fn what_a_failing_test_prints_reaches_no_prompt_journal_trace_or_provider() {
    let mut sandbox = project();
    sandbox.beside("printed", all_secrets() + "Mode: development");
    sandbox.write("test.sh", "cat \"$SANDBOX/printed\"; exit 1");
    sandbox.commit();
    sandbox.codex(&[WRONG_FIX, FIX]);
    sandbox.set("DEV_AGENT_LOG", "debug");
    let provider = Server::choosing(&["CALL_CODEX", "RUN_TESTS", "CALL_CODEX", "ASK_USER"]);
    sandbox.route_to(&provider);
    let ran = sandbox.answering(&["run", "Fix add"], &["approve", "approve", "approve", "stop"]);

    assert_has(&sandbox.prompt(2), "[REDACTED] [REDACTED] [REDACTED]");
    assert_has(&sandbox.prompt(2), "Mode: development");
    assert_has_no_secret(&(ran.stdout + &sandbox.prompt(2)));
    for request in provider.requests() {
        assert_has_no_secret(&request.json().to_string());
    }
    assert_has_no_secret(
        &sandbox.sh("find traces ~/.local/state -type f -exec cat {} + | tr -cd '[:print:]'"),
    );
    let trace = sandbox.repo.join(sandbox.sh("ls traces/*.jsonl"));
    assert_eq!(trace.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_builders_reply_brings_none_into_the_commit_or_the_pull_request() {
    let sandbox = project();
    sandbox.beside("reply", format!("It now adds, as I tried with {}", all_secrets()));
    sandbox.engine("b", &[&format!("{FIX}; cat \"$SANDBOX/reply\"")]);
    let ran = sandbox.deliver_alone(&["--unattended", "--land", "pr", "--branch", "fix"], &[]);
    assert_has_no_secret(&ran.exits(0).says("as I tried with").stdout);
    let message = sandbox.git(&["log", "-1", "fix"]);
    assert_has(&message, "[REDACTED]");
    assert_has_no_secret(&message);
}

#[test]
fn a_value_that_the_project_contains_is_not_masked() {
    let mut sandbox = project();
    sandbox.set("POSTGRES_PASSWORD", "postgres");
    sandbox.write("test.sh", "echo The password postgres was refused.; exit 1");
    sandbox.commit();
    sandbox.run(&["prove"], "").exits(1).says("The password postgres was refused.");
}

#[test]
fn a_value_that_names_the_commit_or_the_branch_does_not_break_the_run() {
    let sandbox = project();
    sandbox.sh("git switch -qc work-12-ab; echo \"BUILT=$(git rev-parse HEAD)\" >.env; echo ON=work-12-ab >>.env");
    sandbox.engine("b", &[FIX]);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0).says("on work-12-ab");
}
