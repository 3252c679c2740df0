//! What the hook answers, turn by turn.

use serde_json::{Value, json};

use super::{
    BEND, BREAK, assert_sends_back, assert_tells, call, green_project, hooked, prompt, stop_after,
};
use crate::support::{BINARY, MEND, STEP_LOOP, Sandbox};

/// Has each run of the checks leave a line beside the repository.
fn counting_runs() -> Sandbox {
    let sandbox = green_project();
    sandbox.write("run.sh", format!("echo >>\"$SANDBOX/ran\"\n{}", sandbox.read("run.sh")));
    sandbox.commit();
    sandbox
}

fn has_run(sandbox: &Sandbox) -> bool {
    sandbox.root.join("ran").exists()
}

#[test]
fn only_what_changed_since_the_prompt_is_proven() {
    let sandbox = hooked();
    sandbox.sh("rm tests/zero");
    prompt(&sandbox);
    let fix = "echo 'neg() { echo -$1; }' >>lib.sh; echo 'negates [ $(neg 2) = -2 ]' >tests/neg";
    assert_tells(&stop_after(&sandbox, fix), "proven. 1 test fails without this change");
    assert_eq!(stop_after(&sandbox, ""), Value::Null);
    sandbox
        .run(&["show"], "")
        .exits(0)
        .says("Verdict: proven")
        .says("Change add")
        .never_says("tests/zero");
    sandbox.run(&["show", "--diff"], "").says("+neg()");
    sandbox.run(&["verify"], "").exits(1).says("leaves out earlier edits");
}

#[test]
fn a_turn_that_changed_nothing_runs_nothing() {
    let sandbox = counting_runs();
    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    sandbox.sh(BREAK);
    prompt(&sandbox);
    assert_eq!(stop_after(&sandbox, "touch lib.sh; echo x >report.xml"), Value::Null);
    assert!(!has_run(&sandbox));
}

#[test]
#[ignore = "slow"]
fn a_failure_goes_back_twice_and_then_blocks_no_later_turn() {
    let sandbox = hooked();
    prompt(&sandbox);
    let reply = stop_after(&sandbox, BREAK);
    assert_sends_back(&reply, "adds is false");
    // Gemini calls this with our own words.
    call(&sandbox, "prompt", reply["reason"].as_str().unwrap());
    assert_sends_back(&stop_after(&sandbox, "echo '# 1' >>lib.sh"), "adds is false");
    assert_tells(&stop_after(&sandbox, "echo '# 2' >>lib.sh"), "failed. `adds` fails");
    prompt(&sandbox);
    assert_tells(&stop_after(&sandbox, "echo Hi >README"), "failed");
    prompt(&sandbox);
    assert_sends_back(&stop_after(&sandbox, "echo 'add() { echo 1; }' >lib.sh"), "zero is false");
}

#[test]
#[ignore = "slow"]
fn a_changed_expectation_goes_back_once() {
    for answer in ["", "echo Hi >README"] {
        let sandbox = hooked();
        prompt(&sandbox);
        let reply = stop_after(&sandbox, BEND);
        for words in [
            "If the person asked for that",
            "was: adds [ $(add 2 3) = 5 ]",
            "now: adds [ $(add 2 3) = 6 ]",
        ] {
            assert_sends_back(&reply, words);
        }
        assert_tells(&stop_after(&sandbox, answer), "doubtful");
        sandbox.run(&["verify"], "").exits(1).says("`doubtful`");
        prompt(&sandbox);
        assert_tells(&stop_after(&sandbox, "echo More >README"), "passed");
    }
}

#[test]
fn no_check_runs_unless_it_is_approved_as_it_stands_and_that_is_said_once() {
    let sandbox = counting_runs();
    prompt(&sandbox);
    assert_tells(&stop_after(&sandbox, BREAK), "run `dev-agent hook install`");
    assert_eq!(stop_after(&sandbox, "echo Hi >README"), Value::Null);

    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    prompt(&sandbox);
    assert_tells(
        &stop_after(&sandbox, "sed -i.old 's/run.sh/run.sh more/' dev-agent.toml"),
        "checks have changed",
    );
    assert_eq!(stop_after(&sandbox, "echo More >README"), Value::Null);
    sandbox.run(&["doctor"], "").says("the checks have changed");
    assert!(!has_run(&sandbox));
}

#[test]
fn nothing_breaks_a_session() {
    let mut sandbox = hooked();
    for input in ["", "[1]", "{\"cwd\": \"/no/such/folder\"}", "{\"cwd\": 7}"] {
        for verb in ["prompt", "stop"] {
            assert_tells(&sandbox.run(&["hook", verb], input).exits(0).json(), "no verdict");
        }
    }
    sandbox.run(&["hook", "stop", "--newer-flag"], "{}").exits(0);
    let outside = json!({ "cwd": sandbox.root.join("home") }).to_string();
    assert_eq!(sandbox.run(&["hook", "stop"], &outside).exits(0).stdout, "");

    // The 14 minutes take 3 seconds.
    sandbox.set("DEV_AGENT_TEST_CLOCK_RATE", "280");
    prompt(&sandbox);
    assert_tells(&stop_after(&sandbox, "echo 'sleep 600' >>lib.sh"), "took over 14 min");
    assert_tells(&stop_after(&sandbox, "echo '[' >dev-agent.toml"), "dev-agent.toml");
}

#[test]
fn two_calls_at_once_give_one_reply() {
    let sandbox = hooked();
    prompt(&sandbox);
    sandbox.sh(&format!("{BREAK}; echo 'sleep 1' >>lib.sh"));
    let replies = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| call(&sandbox, "stop", "")))
            .map(|call| call.join().unwrap())
    });
    assert_eq!(replies.iter().filter(|reply| reply["decision"] == "block").count(), 1);
}

#[test]
fn it_does_nothing_under_our_own_worker() {
    let sandbox = hooked();
    let hook = |verb: &str| {
        format!(
            r#"echo '{{"cwd": "{}"}}' | '{BINARY}' hook {verb} >>"$SANDBOX/replies""#,
            sandbox.repo.display()
        )
    };
    sandbox.engine("b", &[&format!("{}; {BREAK}; {}", hook("prompt"), hook("stop"))]);
    sandbox.task(&["--in-place", "--allow", "reads"], "b", &[], &["approve", "stop"]).exits(0);
    assert_eq!(sandbox.sh("cat ../replies lib.sh"), "add() { echo 0; }");
}

#[test]
#[ignore = "slow"]
fn show_and_verify_go_on_from_prove_and_a_run_keeps_its_own_commands() {
    let sandbox = Sandbox::with_bug();
    sandbox.sh(MEND);
    sandbox.run(&["prove"], "").exits(0);
    sandbox.run(&["prove"], "").exits(0);
    assert_eq!(sandbox.sh("ls ~/.local/state/dev-agent/proofs | wc -l").trim(), "1");
    let shown = sandbox.run(&["show", "--json"], "").json();
    assert_eq!(
        (&shown["proof"]["verdict"], &shown["changes"]["totalFiles"]),
        (&json!("proven"), &json!(1))
    );
    sandbox.run(&["verify"], "").exits(0).says("Verified");
    sandbox.commit();
    sandbox.run(&["verify", "--commit", "HEAD"], "").exits(0);
    sandbox.sh("echo Hi >README");
    sandbox.run(&["verify"], "").exits(1).says("README");

    sandbox.engine("b", &["echo More >README"]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "approve"]).exits(0);
    sandbox.run(&["prove"], "").exits(0);
    assert_eq!(sandbox.run(&["show", "--json"], "").json()["kind"], "step");
    sandbox.sh("echo Mine >NOTES");
    sandbox.run(&["prove"], "").exits(0);
    assert_eq!(sandbox.run(&["show", "--json"], "").json()["kind"], "proof");
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.read("README"), "Hi\n");
}

#[test]
fn prove_works_where_only_the_temporary_folder_can_be_written() {
    let mut sandbox = Sandbox::with_bug();
    let file = sandbox.beside("a file", "");
    sandbox.set("XDG_STATE_HOME", file);
    sandbox.sh(MEND);
    sandbox.run(&["prove"], "").exits(0).says("Verdict: proven");
}

#[test]
fn a_prompt_that_comes_before_the_verdict_hides_no_edit() {
    let sandbox = hooked();
    prompt(&sandbox);
    sandbox.sh(BREAK);
    prompt(&sandbox);
    assert_sends_back(&stop_after(&sandbox, ""), "adds is false");
    // The person interrupts the repair.
    prompt(&sandbox);
    assert_sends_back(&stop_after(&sandbox, ""), "adds is false");
}

#[test]
fn a_stop_with_no_prompt_before_it_says_so_once() {
    let sandbox = hooked();
    assert_tells(&stop_after(&sandbox, BREAK), "this turn began before");
    assert_eq!(stop_after(&sandbox, ""), Value::Null);
}

#[test]
fn what_a_switch_of_branch_brings_is_not_the_agents_work() {
    let sandbox = hooked();
    sandbox.sh("git checkout -qb old; git rm -q tests/zero
                GIT_COMMITTER_DATE='2020-01-01 00:00' git commit -qm Old; git checkout -q main");
    prompt(&sandbox);
    assert_eq!(stop_after(&sandbox, "git checkout -q old"), Value::Null);
    sandbox.sh("git checkout -q main");
    prompt(&sandbox);
    assert_tells(&stop_after(&sandbox, "git checkout -q old; echo Hi >README"), "passed");
}

#[test]
fn the_first_format_of_a_stored_proof_and_of_an_approval_is_read() {
    let sandbox = Sandbox::with_bug();
    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    sandbox.sh(MEND);
    sandbox.run(&["prove"], "").exits(0);
    let samples = [
        ("proofs/*/proof.json", include_str!("../../../fixtures/config/proof.v1.json")),
        ("always/*.json", include_str!("../../../fixtures/config/always-with-a-hook.v1.json")),
    ];
    for (place, sample) in samples {
        let path = sandbox.sh(&format!("ls ~/.local/state/dev-agent/{place}"));
        std::fs::write(path, sample.replace("/home/you/shop", sandbox.repo.to_str().unwrap()))
            .unwrap();
    }
    sandbox.run(&["show"], "").exits(0).says("Verdict: proven").says("add.sh");
    sandbox.run(&["doctor"], "").says("these checks are approved");
}
