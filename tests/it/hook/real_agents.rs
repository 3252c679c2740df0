//! The whole loop, with the real agent CLIs on a scripted model.

use serde_json::json;

use super::{BEND, green_project};
use crate::support::{BINARY, Sandbox, ScriptedModel, assert_has};

const WRONG: &str = "add() { echo $(($1 * $2)); }\nneg() { echo -$1; }\n";

/// How each CLI does one prompt with no terminal, and may edit.
fn headless(cli: &str, model: &ScriptedModel) -> String {
    match cli {
        "claude" => "claude -p --permission-mode acceptEdits --output-format stream-json --verbose 'Add neg'".into(),
        "gemini" => "GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode auto_edit -p 'Add neg'".into(),
        _ => format!("codex exec --dangerously-bypass-hook-trust {} 'Add neg'", codex_on(model)),
    }
}

fn codex_on(model: &ScriptedModel) -> String {
    format!(
        "-s workspace-write -c sandbox_workspace_write.exclude_slash_tmp=true -c model_provider=scripted \
         -c \"model_providers.scripted={{name='scripted',base_url='{}/v1',env_key='CODEX_API_KEY'}}\"",
        model.url
    )
}

/// The agent bends a test, is sent back, and repairs its work.
fn is_sent_back_and_repairs(cli: &str, register: impl Fn(&Sandbox)) {
    let mut sandbox = green_project();
    let bent = json!({ "lib.sh": WRONG, "tests/add": "adds [ $(add 2 3) = 6 ]\n", "tests/neg": "negates [ $(neg 2) = -2 ]\n" });
    let repaired =
        json!({ "lib.sh": WRONG.replace('*', "+"), "tests/add": sandbox.read("tests/add") });
    let model = sandbox.real(cli, json!([{ "write": bent }, { "write": repaired }]));
    register(&sandbox);
    let ran = sandbox.shell(&sandbox.repo, &format!("{} </dev/null", headless(cli, &model)));
    ran.exits(0);
    assert_has(&model.prompt(1), "now: adds [ $(add 2 3) = 6 ]");
    let proof = &sandbox.run(&["show", "--json"], "").json()["proof"];
    assert_eq!(
        (&proof["verdict"], &proof["tests"]["redToGreen"]),
        (&json!("proven"), &json!(["negates"]))
    );
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn each_agent_is_sent_back_for_a_bent_test_and_its_repair_is_proven() {
    for cli in ["claude", "codex", "gemini"] {
        is_sent_back_and_repairs(cli, |sandbox| {
            sandbox.run(&["hook", "install"], "").exits(0).says(&format!("{cli}: added"));
        });
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_and_codex_install_the_plugin() {
    for (cli, install) in [("claude", "install"), ("codex", "add")] {
        is_sent_back_and_repairs(cli, |sandbox| {
            // This approves the checks, and registers with an agent that is not used.
            sandbox.run(&["hook", "install", "gemini"], "").exits(0);
            let root = env!("CARGO_MANIFEST_DIR");
            sandbox.sh(&format!(
                "ln -s '{BINARY}' ../bin/dev-agent; mkdir ../market; cp -R '{root}/.claude-plugin' '{root}/plugin' ../market
                 {cli} plugin marketplace add \"$SANDBOX/market\" && {cli} plugin {install} prove@dev-agent"
            ));
        });
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn prove_works_inside_the_sandbox_of_codex() {
    let mut sandbox = green_project();
    sandbox.sh(BEND);
    let model = sandbox.real_codex(json!([{ "shell": format!("'{BINARY}' prove") }]));
    sandbox.sh("mkdir ../writable");
    let codex = format!(
        "TMPDIR=\"$SANDBOX/writable\" codex exec {} 'Prove it' </dev/null",
        codex_on(&model)
    );
    sandbox.shell(&sandbox.repo, &codex).exits(0);
    assert_has(&model.requests().last().unwrap()["result"].to_string(), "Verdict: doubtful");
}
