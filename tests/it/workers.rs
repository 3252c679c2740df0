//! Workers played by small programs, for what a real CLI cannot be made to do.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{BINARY, LOOP, Sandbox};

const FIX: &str = "echo 'add() { echo $(($1 + $2)); }' >add.sh";
const LIMIT: &str = "echo \"You've hit your usage limit. Try again at 6:18 PM.\"; exit 0";

fn noted(sandbox: &Sandbox, name: &str) -> Vec<String> {
    fs::read_to_string(sandbox.root.join(name)).unwrap().lines().map(Into::into).collect()
}

#[test]
fn a_worker_may_read_stdin_to_its_end_and_stay_silent() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("cat; sleep 2; {FIX}")]);
    sandbox.write("test.sh", format!("cat\n{}", sandbox.read("test.sh")));
    let mut run = sandbox.start_loop(&[]);
    for card in 1..=3 {
        run.wait_for_card(card);
        run.answer("approve");
    }
    run.finish().exits(0).says("Loop status: finished");
    assert!(sandbox.prompt(1).contains("Fix add"));
}

#[test]
fn a_usage_limit_that_exits_0_costs_no_call_and_can_be_resumed() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[LIMIT, LIMIT, FIX]);
    let ran = sandbox.run_loop(&[], &["approve", "codex", "approve", "stop"]);
    ran.exits(0).says("Try again at 6:18 PM").never_says("codex 1/2");
    let resumed = sandbox.run(&["resume"], "codex\napprove\napprove\napprove\n");
    resumed.exits(0).says("Loop status: finished");
    let kinds: Vec<_> =
        sandbox.outcomes("worked").iter().map(|report| report["fault"]["kind"].clone()).collect();
    assert_eq!(kinds, [json!("usage_limit"), json!("usage_limit"), Value::Null]);
}

#[test]
fn a_rejected_flag_is_named_with_the_version_and_not_retried() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo \"error: unexpected argument '--ignore-rules' found\" >&2; exit 2"]);
    let ran = sandbox.run_loop(&[], &["approve", "stop"]);
    ran.exits(0).says("codex (codex-cli 0.177.3) rejects the flag --ignore-rules");
    assert_eq!(sandbox.worker_calls(), 1);
}

#[test]
fn a_worker_that_has_gone_missing_gets_its_install_command() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[]);
    let mut run = sandbox.start_loop(&[]);
    run.wait_for_card(1);
    fs::remove_file(sandbox.root.join("bin/codex")).unwrap();
    run.answer("approve\nstop");
    run.finish().exits(0).says("npm install -g @openai/codex");
    assert_eq!(sandbox.outcomes("worked")[0]["reached_model"], false);
}

#[test]
fn exit_0_without_the_success_event_is_a_failure() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo 'the stream broke' >&2; exit 0"]);
    let ran = sandbox.run_loop(&[], &["approve", "stop"]);
    ran.exits(0).says("exited 0 without finishing: the stream broke");
}

#[test]
fn a_call_that_changed_nothing_is_told_apart_and_its_daemon_named() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["sleep 100 &"]);
    let ran = sandbox.run_loop(&[], &["approve", "stop"]);
    ran.exits(0).says("The agent changed nothing").says("codex 1/2");
    if cfg!(target_os = "linux") {
        ran.says("The agent left processes behind, which were ended: ");
    }
}

#[test]
fn the_users_settings_reach_the_cli_and_the_card() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[r#"printf '%s\n' "$@" >"$SANDBOX/args""#]);
    sandbox.user_config("[workers.codex]\nmodel = \"m1\"\neffort = \"low\"\nargs = [\"--oss\"]\n");
    sandbox.set("CODEX_API_KEY", "sk-billed-key");
    let ran = sandbox.run_loop(&[], &["approve", "stop"]);
    ran.says("codex[low]:m1").says("--oss").says("Billed to the API key in CODEX_API_KEY");
    let args = noted(&sandbox, "args").join(" ");
    for expected in ["--model m1", "model_reasoning_effort=\"low\"", "--oss"] {
        assert!(args.contains(expected), "{args}");
    }
}

#[test]
fn children_get_the_proxy_and_the_ca_but_only_the_keys_that_are_passed() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!(r#"env >"$SANDBOX/worker"; {FIX}"#)]);
    sandbox.write("test.sh", r#"env >"$SANDBOX/check""#);
    sandbox.user_config("[workers.codex]\npass_env = [\"OPENROUTER_API_KEY\"]\n");
    let inherited = ["HTTPS_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];
    for name in inherited.iter().chain(&["OPENROUTER_API_KEY", "TYPESAFE_API_KEY", "GH_TOKEN"]) {
        sandbox.set(name, format!("value-of-{name}"));
    }
    sandbox.run_loop(&[], &["approve", "approve", "stop"]).exits(0);
    for (child, passed) in [("worker", true), ("check", false)] {
        let has = |name: &str| noted(&sandbox, child).contains(&format!("{name}=value-of-{name}"));
        assert!(inherited.into_iter().all(has), "{child}");
        assert!(!has("TYPESAFE_API_KEY") && !has("GH_TOKEN"), "{child}");
        assert_eq!(has("OPENROUTER_API_KEY"), passed, "{child}");
    }
}

#[test]
fn claude_gets_its_login_from_the_users_settings_and_nothing_else() {
    const NOTE_SETTINGS: &str = r#"{ echo "$GATEWAY"; for word; do
        [ "$last" = --settings ] && cat "$word"; echo "$word"; last=$word; done; } >"$SANDBOX/args""#;
    let clean = "{\n\"apiKeyHelper\": \"get-key\",\n\
                 \"gcpAuthRefresh\": \"gcp-login\", \"proxyAuthHelper\": \"proxy-login\",\n\"env\": {\"GATEWAY\": \"é\"},\n\
                 \"permissions\": {\"allow\": [\"Bash\"]}\n}\n";
    let call_with = |settings: &str| {
        let sandbox = Sandbox::with_bug();
        sandbox.program("claude", NOTE_SETTINGS);
        fs::create_dir(sandbox.root.join("home/.claude")).unwrap();
        fs::write(sandbox.root.join("home/.claude/settings.json"), settings).unwrap();
        let args = [&LOOP[..6], &["claude", "--allow", "reads"]].concat();
        (sandbox.run(&args, "approve\nstop\n"), sandbox)
    };
    for settings in [clean.into(), format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n"))] {
        let (ran, sandbox) = call_with(&settings);
        ran.says("Billed to the API key in apiKeyHelper");
        let args = noted(&sandbox, "args").join(" ");
        assert!(args.starts_with("é ") && args.contains(r#""apiKeyHelper":"get-key""#), "{args}");
        assert!(args.contains("gcp-login") && args.contains("proxy-login"), "{args}");
        assert!(!args.contains("Bash") && !args.contains("GATEWAY"), "{args}");
    }
    call_with("{\"env\": ").0.says("settings.json, which may hold its login");
}

#[test]
fn the_rename_server_allows_eight_attempts_bad_ones_included() {
    let sandbox = Sandbox::with_bug();
    let mut command = sandbox.command(BINARY);
    command.args(["--internal-rename-server", "."]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut id = 0;
    let mut ask = move |method: &str, params: Value| {
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(requests, "{request}").unwrap();
        serde_json::from_str::<Value>(&replies.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    let client = json!({"name": "test", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    assert_eq!(ask("tools/list", json!({}))["tools"][0]["name"], "rename_file");

    let mut rename = move |arguments: Value| {
        let result = ask("tools/call", json!({"name": "rename_file", "arguments": arguments}));
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let extra = json!({"source": "add.sh", "destination": "b.sh", "force": true});
    assert!(rename(extra).contains("unknown field `force`"));
    for _ in 0..6 {
        assert!(rename(json!({"source": "add.sh", "destination": "test.sh"})).contains("exists"));
    }
    assert!(rename(json!({"source": "add.sh", "destination": "b.sh"})).starts_with("Renamed"));
    assert!(rename(json!({"source": "b.sh", "destination": "c.sh"})).contains("all 8 attempts"));
    assert!(sandbox.repo.join("b.sh").exists());
    drop(rename);
    assert!(server.wait().unwrap().success());
}
