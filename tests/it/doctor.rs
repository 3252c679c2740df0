//! `doctor`.

use serde_json::{Value, json};

use crate::support::{KEY, Response, Sandbox, Server, decision};

fn ready() -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[]);
    sandbox
}

fn finding<'a>(report: &'a Value, group: &str, name: &str) -> &'a Value {
    let mut findings = report[group].as_array().unwrap().iter();
    findings
        .find(|finding| finding["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {report:#}"))
}

#[test]
fn each_setting_has_its_source_and_nothing_is_sent_or_run() {
    let mut sandbox = ready();
    let server = Server::choosing(&["READ_FILE"]);
    sandbox.set("ROUTER_BASE_URL", server.url());
    sandbox.set("ROUTER_MODEL", "typesafe/jev-9");
    sandbox.user_config("provider = 'openrouter'\n[workers.codex]\nmodel = 'terra'\n");
    sandbox.write("keys", format!("OPENROUTE_API_KEY={KEY}\nCODEX_API_KEY=abcdefgh\n"));
    sandbox.write("test.sh", "touch ran\n");
    let flags = ["doctor", "--env-file", "keys", "--accept-rounding"];
    let ran = sandbox.run(&[&flags[..], &["--json"]].concat(), "");
    let report = ran.exits(0).never_says(KEY).json();
    for (group, name, detail, source) in [
        ("decision", "provider", "openrouter", "config.toml"),
        ("decision", "model", "typesafe/jev-9", "ROUTER_MODEL"),
        ("decision", "rounding", "accepted", "--accept-rounding"),
        ("decision", "endpoint", "/api/alpha/decisions", "ROUTER_BASE_URL"),
        ("decision", "openrouter key", "set", "OPENROUTE_API_KEY in --env-file"),
        ("workers", "codex", "0.177.3; model terra", "config.toml"),
    ] {
        let found = finding(&report, group, name);
        assert!(found["detail"].as_str().unwrap().contains(detail), "{found}");
        assert_eq!([&found["status"], &found["source"]], ["ok", source]);
    }
    assert_eq!(finding(&report, "decision", "typesafe key")["detail"], "unset");
    let text = sandbox.run(&flags, "");
    text.exits(0)
        .says("sh test.sh")
        .says("git version")
        .says("Ready, with 1 warning.")
        .never_says(KEY);
    text.says("CODEX_API_KEY has no effect there");
    assert!(server.requests().is_empty() && !sandbox.repo.join("ran").exists());
}

#[test]
fn live_sends_one_state_that_is_not_the_users() {
    let mut unsure = decision("READ_FILE");
    unsure["answers"]["nextAction"]["confidence"] = json!(null);
    let replies = [Response::choosing("READ_FILE"), Response::new(401, ""), Response::ok(unsure)];
    let mut sandbox = ready();
    let server = Server::replying(replies);
    sandbox.route_to(&server);
    sandbox.run(&["doctor", "--live"], "").exits(0).says("jev-1.14.0 answered");
    let [request] = &server.requests()[..] else { panic!("not one request") };
    assert!(!request.body.contains("add.sh") && request.json()["state"]["repo"]["root"] == "");
    sandbox.run(&["doctor", "--live"], "").exits(1).says("Check TYPESAFE_API_KEY");
    sandbox.run(&["doctor", "--live"], "").exits(1).says("no confidence");
}

#[test]
fn a_missing_key_is_a_fault_only_for_a_provider_that_is_wanted() {
    let mut sandbox = ready();
    let server = Server::choosing(&["READ_FILE"]);
    sandbox.set("ROUTER_BASE_URL", server.remote_url("https"));
    sandbox.run(&["doctor"], "").exits(0).says("fixed rules");
    sandbox.run(&["doctor", "--live"], "").exits(1).says("set TYPESAFE_API_KEY");
    sandbox.run(&["doctor", "--provider", "vercel"], "").exits(1).says("set AI_GATEWAY_API_KEY");
    sandbox.run(&["doctor", "--provider", "jev"], "").exits(1).says("--provider names no provider");
}

#[test]
fn a_worker_is_a_fault_only_if_the_run_would_have_none() {
    let sandbox = Sandbox::with_bug();
    sandbox.run(&["doctor"], "").exits(1).says("npm install -g @openai/codex");
    sandbox.run(&["doctor", "--mock"], "").exits(0);
    sandbox.codex(&[]);
    sandbox.run(&["doctor"], "").exits(0);
    sandbox.run(&["doctor", "--worker", "claude"], "").exits(1).says("✗ claude");
    sandbox.program(
        "codex",
        "[ \"$1\" = --version ] && { echo codex-cli 0.1.0; exit; }\n\
         echo \"error: unexpected argument '--ephemeral' found\" >&2; exit 2",
    );
    sandbox.run(&["doctor"], "").exits(1).says("--ephemeral").says("0.1.0");
}

#[test]
fn what_would_stop_a_run_in_this_repository_is_named() {
    let mut sandbox = ready();
    let checks = "[[checks]]\nrun = 'no-such-runner a'\n[[checks]]\nrun = 'no-such-runner b'\n";
    sandbox.write("dev-agent.toml", checks);
    sandbox.run(&["doctor"], "").exits(1).says("no-such-runner is not found").says("1 problem");
    sandbox.write("dev-agent.toml", "[[check]]\n");
    sandbox.run(&["doctor"], "").exits(1).says("line 1: unknown field `check`");
    sandbox.write("dev-agent.toml", "[[checks]]\nrun = 'sh test.sh'\ndir = 'bakend'\n");
    sandbox.run(&["doctor"], "").exits(0).says("there is no folder bakend");
    sandbox.write("dev-agent.toml", "");
    sandbox.run(&["doctor"], "").exits(0).says("no run can be proven");
    sandbox.set("XDG_STATE_HOME", sandbox.repo.join("add.sh").display().to_string());
    sandbox.run(&["doctor"], "").exits(1).says("set XDG_STATE_HOME");
    sandbox.set("PATH", sandbox.root.join("tmp").display().to_string());
    sandbox.run(&["doctor"], "").exits(1).says("git could not be started");
}

#[test]
fn it_opens_with_whether_a_run_can_start_and_says_nothing_of_keys_that_are_not_needed() {
    let sandbox = Sandbox::with_bug();
    let report = sandbox.run(&["doctor"], "");
    assert!(report.stdout.starts_with("Not ready: 1 problem to fix.\n\nTo fix\n  ✗ codex"));
    report.says("One working agent is enough.");

    sandbox.codex(&[]);
    let report = sandbox.run(&["doctor"], "");
    assert!(report.stdout.starts_with("Ready. "), "{}", report.stdout);
    report.never_says("typesafe key").never_says("\n  ! ").says("- GitHub token unset");
}
