//! The loop from end to end, through a pipe.

use serde_json::{Value, json};

use crate::support::{FIX, LOOP, MEND, Ran, Response, Sandbox, Server, WRONG_FIX};

fn actions(trace: &[Value]) -> Vec<&str> {
    trace.iter().filter_map(|line| line["proposal"]["selected"]["action"].as_str()).collect()
}

fn with_model(sandbox: &mut Sandbox, server: &Server, flags: &[&str], answers: &[&str]) -> Ran {
    sandbox.route_to(server);
    sandbox.run(&[&[".", "Fix add", "--orchestrate"], flags].concat(), &(answers.join("\n") + "\n"))
}

#[test]
fn a_failure_goes_back_for_repair_and_the_run_finishes() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, FIX]);
    let ran = sandbox.run(&LOOP, &"approve\n".repeat(7));
    ran.exits(0)
        .says("+add() { echo $(($1 + $2)); }")
        .says("Loop status: finished")
        .says("Iterations: 7");
    assert!(sandbox.prompt(2).contains("2 + 3 gave 6"));

    let trace = sandbox.trace();
    let route = "SEARCH_REPO READ_FILE CALL_CODEX RUN_TESTS CALL_CODEX RUN_TESTS FINISH";
    assert_eq!(actions(&trace).join(" "), route);
    assert_eq!(trace[3]["toolInput"]["script"], "test");
    assert_eq!(trace[3]["toolResult"]["exitCode"], 1);
    assert_eq!(trace[4]["toolInput"]["context"]["validation"]["summary"], "2 + 3 gave 6");
    assert_eq!(trace[4]["workerRequest"]["retryReason"], "failed_validation");
    let summary = &trace[6]["summary"];
    assert_eq!(summary["validation"]["checks"], json!([{ "script": "test", "status": "passed" }]));
    assert_eq!(
        (&summary["counts"]["approvals"], &summary["counts"]["workerRetries"]),
        (&json!(7), &json!(1))
    );
    assert_eq!(sandbox.git(&["status", "--short"]), " M add.sh\n");
}

#[test]
fn a_model_drives_the_same_run() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, FIX]);
    // Its first FINISH is premature, and its last is not sure enough to pass without a review.
    let server = Server::choosing(&[
        "SEARCH_REPO",
        "CALL_CODEX",
        "FINISH",
        "CALL_CODEX",
        "RUN_TESTS",
        "FINISH",
    ]);
    let answers = ["a", "a", "a", "a", "a", "FINISH", "a"];
    with_model(&mut sandbox, &server, &[], &answers)
        .exits(0)
        .says("The policy chose RUN_TESTS")
        .says("finished");
    assert_eq!(sandbox.trace()[5]["policy"]["completionReview"], "jev_finish");
    let state = &server.requests()[5].json()["state"];
    assert_eq!(state["progress"]["independentValidation"]["allRequiredPassed"], true);
    assert_eq!(state["progress"]["remainingIterations"], 3);
    assert_eq!(state["repo"].get("requiredValidationScripts"), None);
}

#[test]
fn mock_never_proposes_a_worker() {
    let sandbox = Sandbox::with_bug();
    sandbox
        .run(&[".", "Fix add", "--orchestrate", "--mock"], "a\na\na\nstop\n")
        .exits(0)
        .says("stopped")
        .never_says("dev-agent undo");
    assert_eq!(actions(&sandbox.trace()), ["SEARCH_REPO", "READ_FILE", "RUN_TESTS", "ASK_USER"]);
}

#[test]
fn nothing_runs_on_a_blank_a_stray_word_or_no_answer() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox
        .run_loop(&[], &["", "yes", "approve it", "finish", "claude"])
        .exits(1)
        .says("Loop status: stopped");
    assert_eq!(sandbox.worker_calls(), 0);
    let last = sandbox.trace().pop().unwrap();
    assert_eq!(last["promptStop"], json!({ "phase": "approval", "reason": "input_closed" }));
    assert_eq!((&last["approval"], &last["toolInput"]), (&Value::Null, &Value::Null));
}

#[test]
fn an_alternative_needs_its_own_yes_and_a_third_is_a_rejection() {
    let sandbox = Sandbox::with_bug();
    sandbox
        .run(&LOOP, "command\na\nread\nsearch\ntest\nstop\n")
        .exits(0)
        .says("only twice in one step");
    let trace = sandbox.trace();
    assert_eq!(trace[0]["toolInput"]["diagnostic"], "git_status");
    assert_eq!(
        trace[0]["approval"]["history"],
        json!([{ "kind": "alternative", "action": "RUN_COMMAND" }, { "kind": "approve" }])
    );
    assert_eq!(
        (&trace[1]["approval"]["kind"], &trace[1]["toolResult"]),
        (&json!("reject"), &Value::Null)
    );
}

#[test]
fn a_reason_and_a_clarification_reach_the_model_and_the_worker() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let server = Server::choosing(&["CALL_CODEX", "ASK_USER", "CALL_CODEX"]);
    let answers = ["reject keep the name", "a", "let token = next()", "a", "stop"];
    with_model(&mut sandbox, &server, &[], &answers).exits(0);
    let sent = server.requests()[2].json()["state"].to_string();
    assert!(sent.contains("keep the name") && sent.contains("let token = [REDACTED]"));
    assert!(
        sandbox.prompt(1).contains("keep the name")
            && sandbox.prompt(1).contains("let token = next()")
    );
}

#[test]
fn a_failed_evaluation_is_traced_and_can_be_recovered_from() {
    let mut sandbox = Sandbox::with_bug();
    let down = || Response::new(401, "{}");
    let server = Server::replying([down(), Response::choosing("SEARCH_REPO"), down()]);
    with_model(&mut sandbox, &server, &[], &["approve", "continue", "a", "stop"])
        .exits(1)
        .says("evaluation_failed");
    let trace = sandbox.trace();
    let recoveries: Vec<_> =
        trace.iter().map(|line| json!([line["iteration"], line["recovery"]])).collect();
    let expected = json!([
        [1, { "available": true }], [1, { "available": true, "decision": "continue" }], [2, null],
        [3, { "available": true }], [3, { "available": true, "decision": "stop" }],
    ]);
    assert_eq!(json!(recoveries), expected);
    assert_eq!(trace[0]["failure"]["code"], "authentication");
    with_model(&mut sandbox, &server, &["--max-iterations", "1"], &[])
        .exits(1)
        .says("iteration_limit");
}

#[test]
fn budgets_bind_the_model() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo 1 >>notes", "echo 2 >>notes"]);
    let server = Server::choosing(&["CALL_CODEX"]);
    let ran = with_model(&mut sandbox, &server, &[], &["a"; 14]);
    ran.exits(1)
        .says("has used its calls")
        .says("Loop status: iteration_limit")
        .says("Iterations: 8");
    assert_eq!((sandbox.worker_calls(), server.requests().len()), (2, 8));
    assert_eq!(sandbox.trace()[7]["summary"]["counts"]["evaluations"], 8);
}

#[test]
fn standing_approvals_leave_two_prompts_and_lapse_with_the_definition() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX, "echo true >test.sh"]);
    sandbox.run_loop(&["--allow", "checks"], &["a", "a"]).exits(0).says("finished");
    assert_eq!(sandbox.trace()[3]["approval"]["standing"], "checks");

    sandbox
        .run_loop(&["--allow", "checks"], &["a", "stop"])
        .exits(0)
        .says("== RUN_TESTS")
        .says("weakened");
    assert_eq!(sandbox.outcomes("ran"), Vec::<Value>::new());
}

#[test]
fn each_of_many_checks_runs_from_one_card_and_counts() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let lines: Vec<_> =
        ["false".to_owned()].into_iter().chain((0..11).map(|at| format!("echo {at}"))).collect();
    let flags: Vec<_> = lines.iter().flat_map(|line| ["--check", line]).collect();
    sandbox.run_loop(&flags, &["a", "a", "stop"]).exits(0).says("Failed on this tree: false");
    assert_eq!(
        sandbox.trace().iter().filter(|line| line["toolResult"]["action"] == "RUN_TESTS").count(),
        12
    );
}

#[test]
fn it_works_without_a_repository_and_before_the_first_commit() {
    for init in [false, true] {
        let sandbox = Sandbox::with_bug();
        std::fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
        if init {
            sandbox.git(&["init", "-q"]);
        }
        sandbox.codex(&[FIX]);
        sandbox.run_loop(&[], &["a"; 3]).exits(0).says("1 file +1 −1").says("finished");
    }
}

#[test]
fn a_rehearsal_needs_no_agent_and_a_run_names_the_persons_own() {
    let sandbox = Sandbox::with_bug();
    let ran = sandbox.run(&["run", "--mock", "Fix add"], "a\na\na\nstop\n");
    ran.exits(0).says("This is a rehearsal").says("Check test").never_says("The agent is");
    sandbox.user_config("[engines.pi]\ncommand = 'sh'");
    sandbox.run(&["run", "Fix add"], "").exits(1).says("to use your own, add `--worker pi`");
}

#[test]
fn run_uses_what_is_at_hand_and_says_so() {
    let sandbox = Sandbox::with_bug();
    sandbox.run(&["run", "Fix add"], "").exits(1).says("no agent is installed");
    sandbox.codex(&[FIX]);
    sandbox.user_config("allow = ['reads', 'checks']");
    let task = format!("Fix add\n\n{}The end.", "Some detail. ".repeat(2000));
    let file = sandbox.root.join("tâche 1.md");
    std::fs::write(&file, format!("\u{feff}\r\n{}\r\n", task.replace('\n', "\r\n"))).unwrap();
    let ran =
        sandbox.run(&["run", "--file", file.to_str().unwrap(), "--worker-model", "mini"], "a\na\n");
    ran.exits(0)
        .says("fixed rules choose")
        .says("The agent is codex[high]:mini")
        .says("dev-agent verify");
    assert!(sandbox.prompt(1).starts_with(&format!("# Task\n{task}\n\n")));

    std::fs::write(&file, "x".repeat(256 * 1024 + 1)).unwrap();
    sandbox.run(&["run", "--file", file.to_str().unwrap()], "").exits(1).says("limit of 256 KiB");
}

#[test]
fn the_demo_needs_only_sh_and_git() {
    let mut sandbox = Sandbox::empty();
    std::os::unix::fs::symlink("/bin/sh", sandbox.root.join("bin/sh")).unwrap();
    sandbox.set("PATH", sandbox.root.join("bin").display().to_string());
    let ran = sandbox.run(&["demo"], &"a\n".repeat(7));
    ran.exits(0)
        .says("a recording stands in")
        .says("FAIL  -250")
        .says("Verdict: proven")
        .says("Loop status: finished");
    assert_eq!(std::fs::read_dir(sandbox.root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn from_a_folder_with_no_checks_the_project_above_is_worked_on() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.write("notes/ticket.md", "# Fix add");
    sandbox.codex(&[FIX]);
    sandbox.engine("b", &[MEND]);
    sandbox.repo.push("notes");
    sandbox.run(&["run", "Fix add", "--allow", "reads"], "a\na\na\n").exits(0).says("finished");
    sandbox.git(&["checkout", ".."]);
    let flow = "inputs.t.type = 'ticket'\nseats.b = 'b'\nsteps = [{ id = 'b', agent = 'b' }]";
    sandbox.flow(flow, &["ticket.md", "--unattended"], &[]).exits(0).says("`sh test.sh` passed");
}
