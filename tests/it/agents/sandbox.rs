//! Running the tests: in Claude's sandbox where there is one, and with `let-test` where there is none.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{RIGHT, real};
use crate::support::{
    DRIVERS, STEP_LOOP, Sandbox, ScriptedModel, WORKFLOW_OF_ONE, assert_has, assert_lacks,
    wait_until,
};

fn with_a_sandbox(turns: Value) -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = real("claude", turns);
    fs::remove_file(sandbox.root.join("bin/socat")).unwrap();
    (sandbox, model)
}

#[test]
#[ignore = "needs the real agent CLIs, python3, bubblewrap and socat"]
fn claude_runs_the_tests_in_a_sandbox_that_keeps_git_and_its_key_from_them() {
    for driver in DRIVERS {
        let shell = "sh test.sh && echo GREEN; touch \"$HOME/outside\"; git branch made; \
                     echo \"key=[$ANTHROPIC_API_KEY]\"";
        let (sandbox, model) =
            with_a_sandbox(json!([{"write": {"add.sh": RIGHT}, "shell": shell}]));
        let ran = sandbox.task(driver, "claude", &[], &["approve"; 2]);
        ran.exits(0).says("in its sandbox").never_says("let-test");
        assert_lacks(&model.prompt(0), "Run no checks");
        let output = model.requests().last().unwrap()["result"].to_string();
        for part in ["GREEN", "key=[]", "Read-only file system"] {
            assert_has(&output, part);
        }
        assert!(!sandbox.root.join("home/outside").exists());
        assert_eq!(sandbox.git(&["branch", "--list", "made"]), "");
        assert!(!sandbox.repo.join(".claude").exists());
        assert!(!sandbox.outcomes("ran").is_empty(), "the agent's own run is no proof");
    }
}

#[test]
#[ignore = "needs the real agent CLIs, python3, bubblewrap and socat"]
fn a_sandbox_that_is_stopped_leaves_no_file_or_process() {
    let (sandbox, _model) = with_a_sandbox(json!([{"shell": "touch began; sleep 100"}]));
    let run = sandbox.start(&["run", "Fix add", "--allow", "reads"], &["approve"]);
    wait_until("the worker has begun", || {
        !sandbox.sh("find ../home/dev-agent-worktrees -name began || :").is_empty()
    });
    run.signal(Signal::SIGTERM);
    run.finish().exits(143);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "?? began\n");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn let_test_allows_the_checks_and_nothing_else() {
    for (cli, driver) in
        [("claude", STEP_LOOP), ("opencode", WORKFLOW_OF_ONE), ("gemini", STEP_LOOP)]
    {
        let tool = if cli == "claude" {
            "Bash"
        } else if cli == "gemini" {
            "run_shell_command"
        } else {
            "bash"
        };
        let run =
            |command| json!({"name": tool, "input": {"command": command, "description": "x"}});
        let turn = json!({"calls": [run("sh test.sh"), run("touch made")]});
        let (sandbox, model) = real(cli, json!([turn]));
        let ran = sandbox.task(driver, cli, &[], &["let-test", "approve", "stop"]);
        ran.says("let the agent run the checks itself").says("The agent was denied permission: ");
        assert_has(&model.prompt(0), "You may run these commands, and no others: sh test.sh");
        assert_has(&model.body(0), "2 + 3 gave -1");
        assert_lacks(&sandbox.run(&["show", "--diff"], "").stdout, "made");
    }
}
