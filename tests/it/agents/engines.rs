//! Any engine as the worker, over its own stream or the Agent Client Protocol.

use std::fs;

use serde_json::json;

use super::{ENGINES, RIGHT, WRONG, mends, real};
use crate::support::{DRIVERS, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has};

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn an_acp_agent_is_refused_what_its_access_does_not_cover() {
    let turn =
        json!({"write": {"add.sh": RIGHT, ".git/hooks/pre-commit": "x"}, "shell": "touch ran"});
    let (sandbox, _model) = real("gemini", json!([turn, {"write": {"add.sh": WRONG}}]));
    let ran = sandbox.task(STEP_LOOP, "gemini", &[], &["approve"; 2]);
    ran.exits(0).says("Nothing confines it").says("The agent was denied permission: touch ran");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M add.sh\n");
    assert!(!sandbox.repo.join(".git/hooks/pre-commit").exists());

    sandbox.task(STEP_LOOP, "gemini", &["--read-only"], &["approve"]).exits(0);
    assert_eq!(sandbox.read("add.sh"), RIGHT);
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_users_own_acp_engine_works_and_goes_on_with_its_session() {
    for driver in DRIVERS {
        let turns = json!([{"write": {"add.sh": WRONG}, "text": "FIRST-REPLY"}, mends()]);
        let (sandbox, model) = real("opencode", turns);
        sandbox.user_config("[engines.oc]\ncommand = 'opencode acp --pure'\nprotocol = 'acp'\n");
        sandbox.task(driver, "oc", &[], &["approve"; 3]).exits(0).never_says("started a new one");
        assert_eq!(sandbox.read("add.sh"), RIGHT);
        assert_has(&model.body(1), r#""role":"assistant","content":"FIRST-REPLY""#);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_refusal_over_acp_is_named() {
    for (fault, kind) in [("usage_limit", "usage_limit"), ("auth", "not_logged_in")] {
        let (sandbox, _model) = real("gemini", json!([{ "fault": fault }]));
        sandbox.task(WORKFLOW_OF_ONE, "gemini", &[], &["approve"]).exits(3);
        assert_eq!(sandbox.outcomes("worked")[0]["fault"]["kind"], kind);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn doctor_accepts_each_cli_and_reaches_no_model() {
    let mut sandbox = Sandbox::with_bug();
    let models = ENGINES.map(|cli| sandbox.real(cli, json!([])));
    let report = sandbox.run(&["doctor"], "");
    for cli in ENGINES {
        report.exits(0).says(&format!("✓ {cli} "));
    }
    assert!(models.iter().all(|model| model.requests().is_empty()));
}

#[test]
#[ignore = "needs OpenCode 2, in the folder that DEV_AGENT_TEST_OPENCODE_2 names"]
fn doctor_says_that_opencode_2_will_not_work() {
    let (sandbox, _model) = real("opencode", json!([]));
    let folder = std::env::var("DEV_AGENT_TEST_OPENCODE_2").expect("DEV_AGENT_TEST_OPENCODE_2");
    fs::remove_file(sandbox.root.join("bin/opencode")).unwrap();
    sandbox.program("opencode", &format!("exec '{folder}/opencode' \"$@\""));
    let ran = sandbox.run(&["doctor", "--worker", "opencode"], "");
    ran.exits(1).says("rejects the flag --pure").says("opencode-ai@1").never_says("✓ opencode");
}
