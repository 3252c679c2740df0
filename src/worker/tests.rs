//! Recorded streams and odd output, from the bytes to the report.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::call::report;
use super::listener::Listener;
use crate::job::{Job, Live};
use crate::process::{Finished, Stream};
use crate::protocol::Engine::{Claude, Codex, OpenCode};
use crate::protocol::FaultKind::{
    AtCapacity, Failed, FlagRejected, ModelRefused, NoCredit, NotLoggedIn, UsageLimit,
};
use crate::protocol::{Access, Engine, Exit, Session, WorkerCall, WorkerProfile, WorkerReport};
use crate::text::Masker;

const KEY: &str = "sk-very/secret";

/// The report and the activity of a call that printed this, a few bytes at a time.
fn replay(engine: Engine, stdout: &str, stderr: &str, code: i32) -> (WorkerReport, Vec<String>) {
    let activity = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&activity);
    let job = Job::new(Masker::new([KEY.into()]), move |live| {
        if let Live::Activity(line) = live {
            seen.lock().unwrap().push(line.to_owned());
        }
    });
    let mut listener = Listener::new(&engine, Path::new("/repo"), &job);
    for chunk in stdout.as_bytes().chunks(7) {
        listener.push(Stream::Stdout, chunk);
    }
    listener.push(Stream::Stderr, stderr.as_bytes());
    let call = WorkerCall {
        schema: Some(json!({})),
        session: Session::Keep,
        ..WorkerCall::new(WorkerProfile::new(engine), Access::Write, String::new())
    };
    let argv = ["cli", "--format", "json", "--pure"].map(String::from);
    let finished = Finished { exit: Exit::Code(code), leftovers: Vec::new() };
    let report = report(&call, &argv, finished, listener.finish(), || "1.2.3".into());
    (report, activity.lock().unwrap().clone())
}

fn recorded(engine: Engine, name: &str, code: i32) -> (WorkerReport, Vec<String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/worker-streams");
    let stream = std::fs::read_to_string(folder.join(format!("{}/{name}.jsonl", engine.name())));
    replay(engine, &stream.unwrap(), "", code)
}

fn custom() -> Engine {
    Engine::Custom { name: "pi".into(), command: vec!["pi".into()] }
}

#[test]
fn an_edit_gives_activity_a_reply_and_usage() {
    let reply = "Fixed add() in src/add.js.";
    for (engine, steps, dollars) in [
        (Codex, ["edit src/add.js", "run git status --short"], None),
        (Claude, ["read src/add.js", "write src/add.js"], Some("0.0012")),
        (OpenCode, ["read src/add.js", "write src/add.js"], Some("0.0000")),
    ] {
        let (report, activity) = recorded(engine, "edit", 0);
        assert_eq!(activity, [steps[0], steps[1], reply]);
        assert_eq!((report.fault, report.reached_model, &*report.text), (None, true, reply));
        assert_eq!((report.usage.input_tokens, report.usage.output_tokens), (300, 60));
        assert_eq!(report.usage.cost_usd.map(|cost| format!("{cost:.4}")).as_deref(), dollars);
        assert!(report.session.is_some() && report.warnings.is_empty());
    }
    assert_eq!(recorded(Codex, "recovered", 0).0.fault, None);
}

#[test]
fn structured_output_is_only_what_the_cli_itself_gave() {
    let verdict =
        json!({"verdict": "fail", "findings": ["src/add.js:1 subtracts instead of adding"]});
    assert_eq!(recorded(Codex, "review", 0).0.structured.as_ref(), Some(&verdict));
    assert_eq!(recorded(Claude, "review", 0).0.structured.as_ref(), Some(&verdict));
    for (engine, name) in [(OpenCode, "review"), (Claude, "review-invalid")] {
        let (report, _) = recorded(engine, name, 0);
        assert!(report.structured.is_none() && report.text.starts_with("{\"verdict\""));
    }
}

#[test]
fn each_recorded_failure_is_told_apart() {
    for (engine, name, code, kind, reached_model, words) in [
        (Codex, "auth", 1, NotLoggedIn, false, "`codex login`"),
        (Codex, "usage-limit", 1, UsageLimit, false, "try again at 6:18 PM"),
        (Codex, "server-error", 1, Failed, false, "high demand"),
        (Codex, "terminated", 1, Failed, true, "exit 1"),
        (Claude, "auth", 1, NotLoggedIn, false, "401"),
        (Claude, "not-logged-in", 1, NotLoggedIn, false, "`claude auth login`"),
        (Claude, "usage-limit", 1, UsageLimit, false, "resets 6:21pm (UTC)"),
        (Claude, "server-error", 1, Failed, false, "500"),
        (Claude, "interrupted", 0, Failed, true, "exited 0 without finishing"),
        (OpenCode, "auth", 1, NotLoggedIn, false, "`opencode auth login`"),
        (OpenCode, "usage-limit", 1, UsageLimit, false, "Usage limit reached"),
        (OpenCode, "server-error", 1, Failed, false, "Internal server error"),
    ] {
        let (report, _) = recorded(engine, name, code);
        let fault = report.fault.unwrap();
        assert_eq!((fault.kind, report.reached_model), (kind, reached_model), "{}", fault.message);
        assert!(fault.message.contains(words), "{}", fault.message);
    }
}

#[test]
fn success_takes_both_the_event_and_the_status() {
    for engine in [Codex, Claude, OpenCode] {
        assert_eq!(recorded(engine.clone(), "edit", 1).0.fault.unwrap().kind, Failed);
        let (report, _) = replay(engine, "{\"type\":7}\n[]\n{\"type\":\"result\"}", "", 0);
        assert!(report.fault.unwrap().kind == Failed && report.reached_model);
    }
}

#[test]
fn a_limit_notice_is_no_success_however_it_is_printed() {
    let as_result = |text| json!({"type": "result", "is_error": false, "result": text}).to_string();
    for notice in [
        "You’ve hit your usage limit. Try at 6 PM.",
        "Claude AI usage limit reached|17",
        "You're out of extra usage · resets 9am (UTC)",
    ] {
        for (engine, stdout, stderr) in [
            (Codex, notice, ""),
            (Codex, "", notice),
            (Claude, &as_result(notice), ""),
            (custom(), notice, ""),
        ] {
            let (report, _) = replay(engine, stdout, stderr, 0);
            assert_eq!((report.fault.unwrap().kind, report.reached_model), (UsageLimit, false));
        }
    }
    for reply in ["Usage limit reached errors are now retried.", "Fixed the usage limit check."] {
        assert_eq!(replay(Claude, &as_result(reply), "", 0).0.fault, None);
    }
}

#[test]
fn a_rejected_flag_is_named_with_the_version() {
    for (engine, stderr, flag) in [
        (Codex, "WARNING: x\nerror: unexpected argument '--ephemeral' found", "--ephemeral"),
        (Codex, "error: invalid value 'x' for '--sandbox <MODE>'", "--sandbox"),
        (Codex, "error: the argument '--model <M>' cannot be used multiple times", "--model"),
        (Claude, "error: unknown option '--restricted'", "--restricted"),
        (
            Claude,
            "error: option '--permission-mode <m>' argument 'x' is invalid",
            "--permission-mode",
        ),
        (OpenCode, "ERRORS\n  Unrecognized flag: --pure in command opencode run", "--pure"),
        (OpenCode, "Options:\n  -h, --help  show help\n      --format  format", "--pure"),
    ] {
        let (report, _) = replay(engine, "", stderr, 2);
        let fault = report.fault.unwrap();
        assert_eq!((fault.kind, report.reached_model), (FlagRejected, false));
        assert!(fault.message.contains(&format!("(1.2.3) rejects the flag {flag}.")), "{fault:?}");
    }
}

#[test]
fn a_key_is_masked_before_any_cut_even_when_escaped() {
    let text = format!("{}{KEY}", "x".repeat(290));
    let event = json!({"type": "text", "part": {"text": text}}).to_string().replace('/', r"\/");
    let stderr = format!("{}sk-very\x1b[0m/secret", "x".repeat(16 * 1024 - 8));
    let (report, activity) = replay(OpenCode, &event, &stderr, 1);
    assert!(report.text.ends_with("[REDACTED]"));
    assert!(!format!("{report:?}{activity:?}").contains("sk-very"));
}

#[test]
fn trouble_that_fails_nothing_is_still_reported() {
    let command = |output| {
        let item = json!({"type": "command_execution", "aggregated_output": output});
        json!({"type": "item.completed", "item": item})
    };
    let stream = [command("bwrap: no"), command("listen EPERM"), json!({"type": "turn.completed"})];
    let (report, _) = replay(Codex, &stream.map(|event| event.to_string()).join("\r\n"), "", 0);
    assert!(report.fault.is_none() && report.loopback_denied);
    assert_eq!(report.warnings, ["Codex's sandbox could not start a command: bwrap: no"]);
}

#[test]
fn a_custom_engines_reply_is_its_stdout() {
    let (report, _) = replay(custom(), "\x1b[1m{\"a\": 1}\x1b[0m\r\n", "thinking", 0);
    assert_eq!((report.fault, &*report.text, report.structured), (None, "{\"a\": 1}", None));
    let fault = replay(custom(), "", "it broke\n", 3).0.fault.unwrap();
    assert!(fault.message.starts_with("pi failed (exit 3): it broke."), "{}", fault.message);
}

#[test]
fn a_refusal_by_the_service_has_its_own_kind_and_remedy() {
    let unsupported =
        r#"{"detail":"The 'x' model is not supported when using Codex with a ChatGPT account."}"#;
    for (message, kind, remedy) in [
        ("Your workspace is out of credits. Add credits to continue.", NoCredit, "Add credit,"),
        ("You hit your spend cap set in your workspace.", NoCredit, "Add credit,"),
        (unsupported, ModelRefused, "[workers.codex]"),
        ("Selected model is at capacity. Please try a different model.", AtCapacity, "Try again"),
        ("Quota exceeded. Check your plan and billing details.", UsageLimit, "Wait for it"),
        ("exceeded retry limit, last status: 429 Too Many Requests", UsageLimit, "Wait for it"),
    ] {
        let event = json!({"type": "turn.failed", "error": {"message": message}});
        let (report, _) = replay(Codex, &event.to_string(), "", 1);
        let fault = report.fault.unwrap();
        assert_eq!((fault.kind, report.reached_model), (kind, false), "{message}");
        assert!(fault.message.contains(remedy), "{}", fault.message);
    }
}

#[test]
fn a_crash_is_a_crash_whatever_the_work_was_about() {
    let earlier = "ok: returns 429 Too Many Requests\nok: a\nok: b\nSegmentation fault";
    for output in [
        "editing src/quota.rs",
        "editing src/login.rs",
        "adding a rate limit",
        "handling unauthorized users",
        earlier,
    ] {
        for (stdout, stderr) in [(output, ""), ("", output)] {
            assert_eq!(
                replay(custom(), stdout, stderr, 139).0.fault.unwrap().kind,
                Failed,
                "{output}"
            );
        }
    }
    let fault = replay(custom(), "editing a.rs\nError: quota exceeded", "", 1).0.fault;
    assert_eq!(fault.unwrap().kind, UsageLimit);
}

#[test]
fn a_reply_is_shown_whole() {
    let item = json!({ "type": "agent_message", "text": "I fixed it.\n\nThe sign was wrong." });
    let (_, activity) =
        replay(Codex, &format!("{}\n", json!({ "type": "item.completed", "item": item })), "", 0);
    assert_eq!(activity, ["I fixed it.\n\nThe sign was wrong."]);
}
