//! What a pass says of the tree that lands, in workflows of less usual shapes.

use super::{BUILD, UNATTENDED, team, workflow};
use crate::support::{BUG, MEND, assert_has, review, say};

const TEST: &str = "id = 'test', run = 'sh test.sh', send_back = { to = 'build' }";
const ANY_CHECK: &str = "[[checks]]\nrun = 'true'\n";

#[test]
fn a_command_that_judged_the_finished_work_must_hold_after_a_merge() {
    let sandbox = team();
    sandbox.write("dev-agent.toml", ANY_CHECK);
    sandbox.commit();
    sandbox.flow(&workflow(&[BUILD, TEST]), &[], &["approve", "stop"]).exits(3);
    sandbox.write("test.sh", "exit 1");
    sandbox.commit();
    sandbox.run(&["resume", "--unattended"], "").exits(1).says("`test` failed");
    assert_eq!(sandbox.read("add.sh"), BUG);
}

#[test]
fn a_command_that_a_builder_follows_or_that_edits_speaks_only_of_its_moment() {
    let sandbox = team();
    sandbox.write("dev-agent.toml", "");
    sandbox.commit();
    let red = "id = 'red', run = ['sh', '-c', '! sh test.sh']";
    let stamp = "id = 'stamp', run = ['sh', '-c', 'echo >>add.sh']";
    let ran = sandbox.flow(&workflow(&[red, BUILD, stamp, TEST]), UNATTENDED, &[]);
    assert_eq!(ran.exits(0).steps(), "red pass 1, build pass 1, stamp pass 1, test pass 1");
}

#[test]
fn a_question_before_the_builder_shows_the_plan_and_needs_no_green_check() {
    let sandbox = team();
    sandbox.engine("z", &["echo Swap the sign."]);
    let plan = "id = 'plan', agent = 'z', access = 'read'";
    let steps = [plan, "id = 'go', ask = 'Good plan?'", BUILD, "id = 'land', ask = 'Land it?'"];
    let ran = sandbox.flow(&workflow(&steps), &[], &["approve"; 3]);
    assert_has(ran.exits(0).stderr.split("Good plan?").nth(1).unwrap(), "Swap the sign.");
    assert_has(ran.stderr.split("Land it?").nth(1).unwrap(), "Passed on this tree");
}

#[test]
fn ignored_files_that_an_agent_wrote_stand_on_the_card_and_in_the_record() {
    let sandbox = team();
    sandbox.write(".gitignore", "lib/\n__pycache__/\n");
    sandbox.commit();
    sandbox.engine("b", &[&format!("{MEND}; mkdir lib __pycache__; touch lib/x __pycache__/y")]);
    let ran = sandbox.flow(&workflow(&[BUILD]), &[], &["approve"; 2]);
    ran.exits(0).never_says("__pycache__");
    assert_eq!(ran.stderr.matches("no part of the change\n  lib/x").count(), 2, "{}", ran.stderr);
}

#[test]
#[ignore = "slow"]
fn a_file_that_copy_brought_never_lands() {
    for (exposure, warning) in
        [(": >.gitignore", ".env is no longer ignored"), ("git add -f .env", ".env was ignored")]
    {
        let sandbox = team();
        sandbox.write("dev-agent.toml", format!("copy = ['.env']\n{ANY_CHECK}"));
        sandbox.write(".gitignore", ".env\n");
        sandbox.write(".env", "SECRET=1");
        sandbox.commit();
        sandbox.engine(
            "b",
            &[&format!("{MEND}; {exposure}"), "git reset -q; git checkout .gitignore"],
        );
        let flags = ["--unattended", "--land", "branch"];
        sandbox.flow(&workflow(&[BUILD]), &flags, &[]).exits(3).says(warning);
        if exposure.contains("add") {
            sandbox.answering(&["resume"], &["approve"]).exits(3).says(".env came from `copy`");
        }
        sandbox.run(&["resume", "--unattended", "--note", "Mend that."], "").exits(0);
        assert_has(&sandbox.prompt_of("b", 2), ".env ");
        assert_eq!(sandbox.git(&["log", "--all", "--format=%s", "--", ".env"]), "");
    }
}

#[test]
fn a_file_that_a_check_only_parses_is_not_its_definition() {
    let sandbox = team();
    sandbox.write("dev-agent.toml", "[[checks]]\nrun = 'sh -n add.sh'\n");
    sandbox.flow(&workflow(&[BUILD]), UNATTENDED, &[]).exits(0);
}

#[test]
fn a_blocker_that_a_fixer_put_off_waits_for_a_person() {
    let sandbox = team();
    sandbox.engine("x", &[&say(review(&[("blocker", "It eats data.")]))]);
    sandbox.engine("z", &[&say(super::supervisor::resolved("R1-01", "deferred"))]);
    let steps = [
        BUILD,
        "id = 'r', panel = 'x', optional = true",
        "id = 'fix', agent = 'z', reply = 'resolutions'",
    ];
    sandbox.flow(&workflow(&steps), UNATTENDED, &[]).exits(3).says("A person must approve this");
}

#[test]
fn a_reviewer_that_objects_and_files_nothing_is_quoted_on_the_card() {
    let sandbox = team();
    let no = r#"{"verdict": "changes-requested", "summary": "It eats data.", "findings": []}"#;
    sandbox.engine("x", &[&say(no)]);
    let flow = workflow(&[BUILD, "id = 'r', panel = 'xy', synthesise = true"]);
    sandbox.flow(&flow, &[], &["approve", "stop"]).exits(3).says("r, xy.1: It eats data.");
}

#[test]
fn the_plan_warns_of_a_branch_that_can_never_be_taken() {
    let steps = [BUILD, TEST, "id = 'odd', run = 'true', when = { step = 'test', is = 'fail' }"];
    let sandbox = team();
    let flow = workflow(&steps);
    sandbox
        .run(&["flow", "check", &sandbox.beside("f.toml", &flow)], "")
        .exits(0)
        .says("`odd` never runs");
    sandbox.flow(&flow, &[], &["stop"]).exits(3).says("`odd` never runs");
}
