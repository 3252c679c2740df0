//! `DEV_AGENT_LOG=debug`: what the log holds, and what it never does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use regex::Regex;

use crate::support::{KEY, MEND, Ran, Sandbox, Server, assert_has, assert_lacks};

const NOTICE: &str = "dev-agent: the diagnostic log is ";

fn logging() -> Sandbox {
    let mut sandbox = Sandbox::with_bug();
    sandbox.set("DEV_AGENT_LOG", "debug");
    sandbox
}

/// The log that a command named, which it must do exactly once.
#[track_caller]
fn log_path(ran: &Ran) -> PathBuf {
    let paths: Vec<_> = ran.stderr.lines().filter_map(|line| line.strip_prefix(NOTICE)).collect();
    assert_eq!(paths.len(), 1, "{}", ran.stderr);
    paths[0].into()
}

#[track_caller]
fn log_of(ran: &Ran) -> String {
    fs::read_to_string(log_path(ran)).unwrap()
}

#[test]
fn it_tells_of_a_run_its_children_and_its_requests_and_holds_no_key() {
    let mut sandbox = logging();
    sandbox.codex(&[MEND]);
    let server = Server::choosing(&["CALL_CODEX", "RUN_TESTS", "FINISH"]);
    sandbox.route_to(&server);
    let task = format!("Fix add, as {KEY} and https://me:hunter2@example.com show");
    let check = format!("sh test.sh {KEY}");
    let ran = sandbox.run(&[".", &task, "--orchestrate", "--check", &check], "a\na\nfinish\na\n");
    ran.exits(0).never_says("child started");

    let log = log_of(&ran);
    for pattern in [
        r#"command started version=\S+ dir=\S+/repo arguments=\. "Fix add, as \[REDACTED\] "#,
        r"event started run=\w{8} kind=step",
        r"event answered run=\w{8} id=\d+ reply=approve ms=\d+ label=\S",
        r"event began run=\w{8} id=\d+ effect=work authority=card label=\S",
        r"event ended run=\w{8} id=\d+ outcome=worked ms=\d+ label=\S",
        r"event closed run=\w{8} status=finished exit=0",
        r"child ended \(exit 0\) ms=\d+ dir=\S+/repo argv=git ",
        r"child ended \(exit 0\) ms=\d+ dir=\S+/repo argv=sh test.sh \[REDACTED\]",
        r"request ended \(status 200\) ms=\d+ method=POST address=http://127\.0\.0\.1:\d+/",
        r"command ended",
    ] {
        assert!(Regex::new(pattern).unwrap().is_match(&log), "no {pattern} in\n{log}");
    }
    assert_eq!(log.matches("Z event ").count(), sandbox.journal().len() - 1);
    for secret in [KEY, "hunter2", "Bearer"] {
        assert_lacks(&log, secret);
    }
    let mode = fs::metadata(log_path(&ran)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_key_that_only_an_env_file_names_is_masked_even_if_that_file_is_a_pipe() {
    let sandbox = logging();
    let task = format!("Fix {KEY}");
    for flag in [&["--env-file", "/dev/stdin"][..], &["--env-file=/dev/stdin"]] {
        let arguments = [&[".", &task, "--mock", "--json", "--no-trace"], flag].concat();
        let ran = sandbox.run(&arguments, &format!("OPENROUTER_API_KEY={KEY}\n"));
        assert_eq!(ran.exits(0).json()["task"], "Fix [REDACTED]");
        assert_has(&log_of(&ran), "\"Fix [REDACTED]\"");
        assert_lacks(&log_of(&ran), KEY);
    }
}

#[test]
fn a_failure_is_logged_and_outside_text_stays_on_its_line() {
    let mut sandbox = logging();
    sandbox.set("GH_TOKEN", KEY);
    sandbox.user_config("not toml");
    let note = format!("one\ntwo\x1b[2J\u{202e}{KEY}");
    let ran = sandbox.run(&["resume", "--note", &note, "--env-file", "missing"], "");
    ran.exits(1);
    let log = log_of(&ran);
    assert_has(&log, "\"one^Jtwo^[[2J<U+202E>[REDACTED]\"");
    assert_has(&log, "command failed error=cannot read --env-file missing");
    assert_eq!(log.lines().count(), 2);
}

#[test]
fn a_detached_run_has_one_log_which_prune_takes_only_once_the_run_has_ended() {
    let mut sandbox = logging();
    sandbox.engine("b", &[MEND]);
    let ran = sandbox.run(&["run", "Fix add", "--worker", "b", "--allow", "reads", "--detach"], "");
    let path = log_path(ran.exits(0));
    sandbox.set("DEV_AGENT_LOG", "off");
    let run = sandbox.detached(ran.stdout.trim());
    run.card("CALL_");
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).never_says("diagnostic");
    assert_has(&fs::read_to_string(&path).unwrap(), "event began");
    sandbox.run(&["answer", &run.id, "stop"], "").exits(0);
    run.ends_as("stopped");
    // The log is held until the process has gone.
    fs::File::open(&path).unwrap().lock_shared().unwrap();

    sandbox.run(&["prune", "--older-than", "1h"], "").exits(0).never_says("diagnostic");
    let dry_run = sandbox.run(&["prune", "--older-than", "0s", "--dry-run"], "");
    dry_run.says("Would remove 1 diagnostic log.");
    assert!(path.exists());
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).says("Removed 1 diagnostic log.");
    assert!(!path.exists());
}

#[test]
fn only_debug_turns_it_on_and_an_unknown_value_is_refused() {
    let mut sandbox = Sandbox::empty();
    for value in ["", "off"] {
        sandbox.set("DEV_AGENT_LOG", value);
        assert_eq!(sandbox.run(&["runs"], "").exits(0).stderr, "");
    }
    sandbox.set("DEV_AGENT_LOG", "verbose");
    sandbox.run(&["runs"], "").exits(1).says("DEV_AGENT_LOG must be `debug` or `off`");
    assert!(!sandbox.root.join("home/.local/state/dev-agent/logs").exists());
}
