//! A refusal is told to the person, and never to the builder as a bug in the code.

use super::{adding_to_the_test, at_home, in_the_home, prove_after, test_that};
use crate::support::{DRIVERS, FIX, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has};

const NEEDS_A_CACHE: &str = "mkdir -p ~/.cache/tool/a";
const ITS_LINE: &str = "write = [\"~/.cache/tool\"]";

fn with_a_builder_whose_test_needs_a_cache() -> Sandbox {
    let sandbox = at_home();
    sandbox.sh("mkdir ~/.cache");
    test_that(&sandbox, "");
    sandbox.engine("b", &[&adding_to_the_test(NEEDS_A_CACHE), "rm tests/fixture.sh"]);
    sandbox
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn an_unattended_run_pauses_with_the_line_and_goes_on_once_that_is_there() {
    let sandbox = with_a_builder_whose_test_needs_a_cache();
    sandbox.deliver_alone(&["--unattended"], &[]).exits(3).says(ITS_LINE);
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (1, 2));

    sandbox.write(
        "dev-agent.toml",
        format!("{}[sandbox]\n{ITS_LINE}", sandbox.read("dev-agent.toml")),
    );
    sandbox.run(&["resume"], "").exits(0).says("Verdict: proven");
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (1, 3));
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn allow_at_the_card_holds_for_later_runs_of_the_repository() {
    for driver in DRIVERS {
        let sandbox = with_a_builder_whose_test_needs_a_cache();
        let answers = ["approve", "allow cache", "allow ~/.cache/tool", "approve"];
        let ran = sandbox.task(driver, "b", &[], &answers);
        ran.exits(0)
            .says("The sandbox did not let it write ~/.cache/tool")
            .says("Give a path that starts");
        assert_eq!(sandbox.calls("b"), 1);

        sandbox.sh("rm -r ~/.cache/tool; echo a >note");
        sandbox.run(&["prove"], "").exits(0);
        sandbox.run(&["doctor"], "").says("write ~/.cache/tool");
    }
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn the_person_can_send_it_back_instead() {
    for (driver, answers) in [
        (STEP_LOOP, &["approve", "revise Leave my home alone.", "approve", "approve"][..]),
        (WORKFLOW_OF_ONE, &["approve", "revise Leave my home alone.", "approve"]),
    ] {
        let sandbox = with_a_builder_whose_test_needs_a_cache();
        sandbox.task(driver, "b", &[], answers).exits(0).says("Verdict: proven");
        assert_has(&sandbox.prompt_of("b", 2), "Leave my home alone.");
        assert!(!sandbox.root.join("home/.cache/tool").exists());
    }
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_refusal_of_the_unchanged_code_comes_before_any_agent_is_paid() {
    let sandbox = at_home();
    test_that(&sandbox, "cat ~/.aws/credentials");
    sandbox.engine("b", &[FIX]);
    sandbox.deliver_alone(&[], &["approve", "stop"]).exits(3).says("read = [\"~/.aws\"]");
    assert_eq!(sandbox.calls("b"), 0);
    sandbox.answering(&["resume"], &["allow ~/.aws", "approve"]).exits(0);
    sandbox.run(&["doctor"], "").says("read ~/.aws").never_says("write ~/.aws");
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn an_install_that_is_refused_can_be_allowed() {
    let sandbox = at_home();
    sandbox.prepend_config("setup = [['sh', '-c', 'echo a >~/notes/installed']]");
    sandbox.commit();
    sandbox.engine("b", &[FIX]);
    sandbox.deliver_alone(&[], &["approve", "allow ~/notes", "approve"]).exits(0);
    assert_eq!(in_the_home(&sandbox, "notes/installed").unwrap(), "a\n");
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_denial_that_names_no_path_is_a_refusal_only_if_the_unchanged_code_meets_it_too() {
    let vague = "touch ~/notes/a 2>/dev/null || { echo 'Os { kind: PermissionDenied }'; exit 1; }";
    let sandbox = at_home();
    test_that(&sandbox, vague);
    sandbox.engine("b", &[FIX]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "stop"]).says("on the unchanged code too");
    sandbox.run(&["prove"], "").exits(1).says("on the unchanged code too");

    let sandbox = at_home();
    test_that(&sandbox, "");
    sandbox.engine("b", &[&adding_to_the_test(vague), "rm tests/fixture.sh"]);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0);
    assert_eq!(sandbox.calls("b"), 2);
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn prove_prints_the_line() {
    for flags in [&[][..], &["--json"], &["--markdown"]] {
        let sandbox = at_home();
        sandbox.sh("mkdir ~/.cache");
        prove_after(&sandbox, NEEDS_A_CACHE, flags).exits(1).says(ITS_LINE);
    }
}
