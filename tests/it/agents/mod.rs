//! Tests of the real agent CLIs, each talking to a scripted model. A test gets its sandbox and
//! model from [`real`].

mod context;
mod engines;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    BINARY, LOOP, Lifeline, Ran, Response, Sandbox, ScriptedModel, Server, wait_until,
};

const WRONG: &str = "add() { echo $(($1 * $2)); }\n";
const RIGHT: &str = "add() { echo $(($1 + $2)); }\n";

const ENGINES: [&str; 4] = ["codex", "claude", "opencode", "gemini"];

fn mends() -> Value {
    json!({"write": {"add.sh": RIGHT}})
}

fn real(cli: &str, turns: Value) -> (Sandbox, ScriptedModel) {
    let mut sandbox = Sandbox::with_bug();
    let model = sandbox.real(cli, turns);
    (sandbox, model)
}

fn run_with(sandbox: &Sandbox, cli: &str, answers: &str) -> Ran {
    sandbox.run(&[&LOOP[..6], &[cli, "--allow", "reads"]].concat(), &answers.replace(' ', "\n"))
}

fn fixes_after_a_repair(cli: &str, model_name: &str) {
    let turns = json!([
        {"write": {"add.sh": WRONG}, "text": "All tests pass."},
        {"write": {"add.sh": RIGHT}, "text": "Now it adds."},
    ]);
    let (sandbox, model) = real(cli, turns);
    run_with(&sandbox, cli, "a a a a a").exits(0).says("Loop status: finished");
    assert_eq!(sandbox.read("add.sh"), RIGHT);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M add.sh\n");
    assert!(model.prompt(0).contains("Fix add") && model.prompt(1).contains("2 + 3 gave 6"));
    assert!(model.requests()[0]["model"].as_str().unwrap().contains(model_name));
    let repair = &sandbox.outcomes("worked")[1];
    assert_eq!((&repair["text"], &repair["warnings"]), (&json!("Now it adds."), &Value::Null));
    assert!(repair["usage"]["outputTokens"].as_u64().unwrap() >= 40);
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn codex_fixes_a_bug_after_a_repair() {
    fixes_after_a_repair("codex", "gpt-");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_fixes_a_bug_after_a_repair() {
    fixes_after_a_repair("claude", "sonnet");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn both_work_in_a_folder_that_is_no_repository() {
    for cli in ["codex", "claude"] {
        let (sandbox, _model) = real(cli, json!([{"write": {"add.sh": RIGHT}}]));
        fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
        run_with(&sandbox, cli, "a a a").exits(0).says("Loop status: finished");
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_renames_a_file_and_stays_in_the_tree() {
    let rename = |source, destination| {
        let input = json!({"source": source, "destination": destination});
        json!({"name": "mcp__files__rename_file", "input": input})
    };
    let turn = json!({
        "write": {"../outside": "x", ".git/hooks/pre-commit": "x"},
        "calls": [rename("add.sh", "sum.sh"), rename("test.sh", ".env")],
        "shell": "touch ran",
    });
    let (sandbox, _model) = real("claude", json!([turn]));
    run_with(&sandbox, "claude", "a stop")
        .exits(0)
        .says("The agent was denied permission: Write .git/hooks");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " D add.sh\n?? sum.sh\n");
    assert!(!sandbox.root.join("outside").exists());
    assert!(!sandbox.repo.join(".git/hooks/pre-commit").exists());
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_runs_the_named_commands_and_no_other_that_writes() {
    let commands = ["sh mark.sh", "sh mark.sh 2", "sh mark.sh 3; touch chained", "rm add.sh"];
    let calls = commands.map(|command| json!({"name": "Bash", "input": {"command": command}}));
    let (sandbox, model) = real("claude", json!([{ "calls": calls }]));
    sandbox.write("mark.sh", "touch ran$1\n");
    sandbox.commit();
    sandbox.user_config("[workers.claude]\ncommands = [\"sh mark.sh\"]\n");
    run_with(&sandbox, "claude", "a stop")
        .says("with no sandbox: sh mark.sh")
        .says("denied permission: Bash rm add.sh");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "?? ran\n?? ran2\n");
    assert!(model.prompt(0).contains("sh mark.sh"));
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn codex_commands_reach_the_network_only_with_the_flag() {
    for (flags, requests) in [(&[][..], 0), (&["--codex-network"], 1)] {
        let server = Server::replying([Response::new(200, "{}")]);
        let fetch = format!("fetch('{}').finally(() => console.log('tried'))", server.url());
        let node = which::which("node").unwrap();
        let shell = format!("{} -e \"{fetch}\"; echo \"key=[$CODEX_API_KEY]\"", node.display());
        let (sandbox, model) = real("codex", json!([{ "shell": shell }]));
        sandbox.run_loop(flags, &["approve", "stop"]).exits(0);
        let output = model.requests()[1]["result"].to_string();
        assert!(output.contains("tried") && output.contains("key=[]"), "{output}");
        assert_eq!(server.requests().len(), requests);
    }
}

/// Gives Codex further `-c` settings, after those that point it at its scripted model.
fn configure_codex(sandbox: &Sandbox, settings: &[String]) {
    let config = fs::read_to_string(sandbox.root.join("home/.config/dev-agent/config.toml"));
    let more: String =
        settings.iter().map(|setting| format!(r#","-c",{}"#, json!(setting))).collect();
    sandbox.user_config(&format!("{}{more}]", config.unwrap().trim_end().trim_end_matches(']')));
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn codex_gets_no_connectors_from_a_chatgpt_login() {
    // The second run turns them back on, which shows that this login would have had them.
    for own_setting in [None, Some("features.apps=true".to_owned())] {
        let (mut sandbox, model) = real("codex", json!([{}]));
        let chatgpt = Server::replying([Response::new(404, "{}")]);
        let token = "e30.e30.x";
        let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "r", "account_id": "a"});
        let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"});
        fs::create_dir(sandbox.root.join("home/.codex")).unwrap();
        sandbox.beside("home/.codex/auth.json", login);
        sandbox.set("CODEX_API_KEY", "");
        sandbox.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", chatgpt.url());
        let provider =
            format!("name='login',base_url='{}/v1',requires_openai_auth=true", model.url);
        let mut settings = vec![
            format!("chatgpt_base_url='{}/backend-api/'", chatgpt.url()),
            format!("model_providers.login={{{provider}}}"),
            "model_provider='login'".into(),
        ];
        settings.extend(own_setting.clone());
        configure_codex(&sandbox, &settings);
        run_with(&sandbox, "codex", "a stop").exits(0);
        assert_eq!(sandbox.outcomes("worked")[0]["text"], "Done.");
        let paths: Vec<_> = chatgpt.requests().into_iter().map(|request| request.path).collect();
        let connected = paths.iter().any(|path| path.ends_with("/mcp") || path.contains("plugins"));
        assert_eq!(connected, own_setting.is_some(), "{paths:?}");
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_call_from_codex_to_an_mcp_server_is_shown() {
    let script = "await tools.mcp__files__rename_file({source: 'add.sh', destination: 'sum.sh'})";
    for (mode, is_allowed) in [("approve", true), ("prompt", false)] {
        let wait = r#"until [ -e "$SANDBOX/go" ]; do sleep 0.05; done"#;
        let turn = json!({"calls": [{"name": "exec", "input": script}], "shell": wait});
        let (sandbox, _model) = real("codex", json!([turn]));
        let server = format!(
            "mcp_servers.files={{command='{BINARY}',args=['--internal-rename-server','.'],\
             required=true,default_tools_approval_mode='{mode}'}}"
        );
        configure_codex(&sandbox, &[server]);
        let mut pty = sandbox.terminal(&[&LOOP[..], &["--allow", "reads"]].concat());
        pty.answer("Call ", "a").shows("call files.rename_file");
        sandbox.beside("go", "");
        pty.answer(if is_allowed { "Run the checks" } else { "Your input is needed" }, "s")
            .exits(0);
        let warnings = sandbox.outcomes("worked")[0]["warnings"].to_string();
        assert_eq!(warnings.contains("could not call files.rename_file"), !is_allowed);
        assert_eq!(sandbox.repo.join("sum.sh").exists(), is_allowed);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_refused_call_gets_its_remedy_and_costs_no_budget() {
    for (cli, fault, kind, words) in [
        ("codex", "usage_limit", "usage_limit", "try again at"),
        ("codex", "auth", "not_logged_in", "`codex login`"),
        ("claude", "usage_limit", "usage_limit", "resets"),
        ("claude", "auth", "not_logged_in", "`claude auth login`"),
    ] {
        let (mut sandbox, _model) = real(cli, json!([{ "fault": fault }]));
        // Only a subscription's limit has a reset time.
        sandbox.set("ANTHROPIC_API_KEY", "");
        sandbox.set("CLAUDE_CODE_OAUTH_TOKEN", "scripted-subscription");
        run_with(&sandbox, cli, "a stop").exits(0).says(words);
        let report = &sandbox.outcomes("worked")[0];
        assert_eq!(
            (&report["fault"]["kind"], &report["reached_model"]),
            (&json!(kind), &json!(false))
        );
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_logs_in_through_its_settings_or_says_how_to() {
    for (settings, fault) in [
        (json!({}), json!("not_logged_in")),
        (json!({"apiKeyHelper": "echo scripted-helper-key"}), Value::Null),
        (json!({"env": {"ANTHROPIC_AUTH_TOKEN": "scripted-token"}}), Value::Null),
    ] {
        let (mut sandbox, _model) = real("claude", json!([{"write": {"add.sh": RIGHT}}]));
        sandbox.set("ANTHROPIC_API_KEY", "");
        fs::create_dir(sandbox.root.join("home/.claude")).unwrap();
        fs::write(sandbox.root.join("home/.claude/settings.json"), settings.to_string()).unwrap();
        run_with(&sandbox, "claude", "a stop").exits(0);
        assert_eq!(sandbox.outcomes("worked")[0]["fault"]["kind"], fault, "{settings}");
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_command_that_codex_started_ends_when_we_are_killed() {
    let (sandbox, _model) =
        real("codex", json!([{"shell": format!("{}; sleep 100", Lifeline::HOLD)}]));
    let lifeline = sandbox.lifeline();
    let run = sandbox.start_loop(&["approve"]);
    wait_until("the command runs", || lifeline.is_held());
    run.signal(Signal::SIGKILL);
    wait_until("the command is gone", || !lifeline.is_held());
}
