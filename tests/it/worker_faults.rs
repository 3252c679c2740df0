//! A worker that is missing, refused or spent, and the way on from there.

use std::fs;

use serde_json::json;

use crate::support::{
    DRIVERS, FIX, MEND, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has, assert_lacks, say,
};

const LIMIT: &str = "echo \"You've hit your usage limit. Try again at 6:18 PM.\"; exit 0";

#[test]
fn a_built_in_workflow_is_staffed_from_what_is_installed() {
    let sandbox = Sandbox::with_bug();
    let ticket = sandbox.beside("ticket.md", "# Fix add\n");
    sandbox.codex(&[]);
    let ran = sandbox.answering(&["deliver", &ticket], &["reject"]);
    ran.says("claude is not installed, so `builder` is filled by codex.");
    sandbox.program("claude", "");
    let ran = sandbox.answering(&["deliver", &ticket], &["reject"]);
    ran.says("opencode is not installed, so `reviewers` is filled by claude and codex (2 seats).");
    let named = sandbox.run(&["deliver", &ticket, "--seat", "goal=opencode"], "");
    named.exits(1).says("not installed: opencode");
}

#[test]
#[ignore = "slow"]
fn a_refusal_of_the_account_or_the_model_pauses_with_its_remedy() {
    for (message, remedy) in [
        ("Your workspace is out of credits. Add credits to continue.", "has no credit left"),
        (
            "The 'gpt-9' model is not supported when using Codex with a ChatGPT account.",
            "cannot use this model",
        ),
        ("Selected model is at capacity. Please try a different model.", "model is busy"),
    ] {
        let sandbox = Sandbox::with_bug();
        let failure = json!({"type": "turn.failed", "error": {"message": message}});
        sandbox.codex(&[&format!("{}; exit 1", say(failure)), FIX]);
        sandbox
            .task(WORKFLOW_OF_ONE, "codex", &[], &["approve"])
            .exits(3)
            .says(remedy)
            .says(message);
        assert_eq!(sandbox.worker_calls(), 1);
        sandbox.answering(&["resume"], &["approve"]).exits(0);
    }
}

#[test]
fn a_limit_is_known_by_its_notice_and_not_by_a_word() {
    for (script, is_a_limit) in [
        ("echo editing src/quota.rs; echo 'rate_limit.rs: panic' >&2; exit 101", false),
        ("echo \"You're out of extra usage · resets 9am (UTC)\"", true),
    ] {
        let sandbox = Sandbox::with_bug();
        sandbox.engine("pi", &[script]);
        let ran = sandbox.task(STEP_LOOP, "pi", &[], &["approve", "stop"]);
        assert_eq!(ran.stdout.contains("is at its usage limit"), is_a_limit, "{}", ran.stdout);
        assert!(!sandbox.outcomes("worked")[0]["fault"].is_null());
    }
}

#[test]
#[ignore = "slow"]
fn a_spent_worker_is_replaced_at_the_card_or_on_resume() {
    let spent = || {
        let sandbox = Sandbox::with_bug();
        sandbox.codex(&[LIMIT]);
        sandbox.engine("pi", &[MEND]);
        sandbox
    };
    let answers = ["approve", "worker nobody", "worker pi", "approve", "approve"];
    let ran = spent().task(STEP_LOOP, "codex", &[], &answers);
    ran.exits(0).says("worker AGENT").says("nobody").says("Loop status: finished");
    for driver in DRIVERS {
        let sandbox = spent();
        sandbox.task(driver, "codex", &[], &["approve", "stop"]);
        sandbox.answering(&["resume", "--worker", "pi"], &["approve"; 2]).exits(0);
        assert_eq!((sandbox.worker_calls(), sandbox.calls("pi")), (1, 1));
        sandbox.run(&["verify"], "").exits(0);
    }
}

#[test]
fn codex_keeps_its_login_store_and_chooses_its_own_model() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[r#"echo "$@" >"$SANDBOX/args""#]);
    let config = "\u{feff}cli_auth_credentials_store = 'keyring'\r\nmodel = 'mine'\r\n";
    sandbox.beside("home/.codex/config.toml", config);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    let args = fs::read_to_string(sandbox.root.join("args")).unwrap();
    assert_has(&args, r#"-c cli_auth_credentials_store="keyring""#);
    assert_lacks(&args, "--model");
}

#[test]
fn an_unattended_run_says_which_key_pays() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.set("CODEX_API_KEY", "sk-billed-key");
    let ticket = sandbox.beside("ticket.md", "# Fix add\n");
    let ran = sandbox.run(&["flow", "run", "one-builder", &ticket, "--unattended"], "");
    ran.exits(0).says("codex: Billed to the API key in CODEX_API_KEY");
}
