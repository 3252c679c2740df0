//! A check that was red on these bytes once is red or flaky, and is reported so.

use serde_json::{Value, json};

use super::{MEND_ADD, gist, project, prove};
use crate::support::{FIX, Sandbox};

const FLOW: &str = "about = 'Fix add'\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b' }]";

/// A project with the test `moody`, which fails on the mended code in the runs that `pattern`
/// matches. Those are counted from 1.
fn failing_in_runs(pattern: &str) -> Sandbox {
    let sandbox = project();
    sandbox.write(
        "mood.sh",
        format!(
            "grep -q ' + ' lib.sh || exit 0\n\
             echo >>\"$SANDBOX/runs\"\n\
             case $(($(wc -l <\"$SANDBOX/runs\"))) in {pattern}) exit 1;; esac"
        ),
    );
    sandbox.write("tests/moody", "moody sh mood.sh\n");
    sandbox.commit();
    sandbox
}

fn shown(sandbox: &Sandbox) -> Value {
    sandbox.run(&["show", "--json"], "").json()["proof"].take()
}

#[track_caller]
fn assert_verdict(proof: &Value, verdict: &str, flaky: &[&str]) {
    assert_eq!(gist(proof), verdict, "{proof:#}");
    assert_eq!(proof["tests"]["flaky"], json!(flaky), "{proof:#}");
}

#[test]
fn the_text_and_the_markdown_name_it() {
    for (flags, name) in [(&[][..], "  moody\n"), (&["--markdown"], "- `moody`")] {
        let sandbox = failing_in_runs("1");
        sandbox.sh(MEND_ADD);
        sandbox.run(&[&["prove"], flags].concat(), "").exits(0).says("Flaky: ").says(name);
    }
}

#[test]
fn a_test_that_fails_every_other_time_is_not_blamed_on_the_report() {
    let sandbox = failing_in_runs("1|3|5");
    sandbox.sh(MEND_ADD);
    assert_verdict(&prove(&sandbox, &[]), "proven", &["moody"]);
}

#[test]
fn a_failure_that_only_a_report_causes_is_not_flaky() {
    let sandbox = project();
    sandbox.write("tests/plain", "plain [ -z \"$DEV_AGENT_REPORTS\" ]\n");
    sandbox.commit();
    sandbox.sh(MEND_ADD);
    let proof = prove(&sandbox, &[]);
    assert_verdict(&proof, "passed", &[]);
    assert!(proof["notEstablished"][0].is_object());
}

#[test]
fn ignored_files_get_no_blame_for_a_flaky_failure() {
    let sandbox = failing_in_runs("2");
    sandbox.sh(&format!("{MEND_ADD}; echo '# See local/' >>lib.sh; mkdir local; : >local/unused"));
    assert_verdict(&prove(&sandbox, &[]), "proven", &["moody"]);
}

#[test]
fn a_set_up_fault_that_an_install_cures_is_not_flaky() {
    let sandbox = project();
    sandbox.prepend_config("setup = [['sh', '-c', 'mkdir node_modules; : >node_modules/a']]");
    let needs =
        "[ -e node_modules/a ] || { echo \"Error: Cannot find module 'left-pad'\"; exit 1; }";
    sandbox.write("run.sh", format!("{needs}\n{}", sandbox.read("run.sh")));
    sandbox.write("package.json", r#"{"dependencies": {"left-pad": "1"}}"#);
    sandbox.commit();
    sandbox.sh(&format!("{MEND_ADD}; mkdir node_modules; : >node_modules/other"));
    assert_verdict(&prove(&sandbox, &[]), "proven", &[]);
}

#[test]
fn a_check_that_names_no_test_is_named_itself_and_proves_nothing() {
    let sandbox = Sandbox::with_bug();
    let test = sandbox.read("test.sh");
    sandbox.write("test.sh", format!("{test}! mkdir \"$SANDBOX/failed\" 2>/dev/null\n"));
    sandbox.commit();
    sandbox.sh(FIX);
    let proof = prove(&sandbox, &[]);
    assert_verdict(&proof, "passed", &["test"]);
    assert_eq!(proof["tests"]["redToGreen"], json!([]));
}

#[test]
fn it_is_named_beside_another_check_that_fails() {
    let sandbox = failing_in_runs("1");
    sandbox.sh(MEND_ADD);
    let proof = prove(&sandbox, &["--check", "sh run.sh", "--check", "false"]);
    assert_verdict(&proof, "failed", &["sh run.sh"]);
}

#[test]
fn a_control_run_that_fails_once_is_flaky() {
    let sandbox = failing_in_runs("2");
    sandbox.engine("b", &[&format!("{MEND_ADD}; echo 'two [ $(add 1 1) = 2 ]' >>tests/zero")]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(0);
    assert_verdict(&shown(&sandbox), "proven", &["moody"]);
}

#[test]
fn a_clean_copy_that_fails_once_is_flaky() {
    let sandbox = failing_in_runs("2");
    sandbox.engine("b", &[&format!("{MEND_ADD}; mkdir local; echo scratch >local/notes")]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(0).says("Flaky: ");
    assert_verdict(&shown(&sandbox), "proven", &["moody"]);
}

#[test]
fn a_rerun_does_not_erase_the_failure_even_of_a_linter() {
    let sandbox = project();
    let lint = "[[checks]]\nname = 'lint'\nrun = ['sh', '-c', '! mkdir $SANDBOX/failed']\n";
    sandbox.write("dev-agent.toml", sandbox.read("dev-agent.toml") + lint);
    sandbox.commit();
    sandbox.codex(&[MEND_ADD]);
    sandbox.run_loop(&["--allow", "checks"], &["approve", "rerun", "approve", "approve"]).exits(0);
    assert_verdict(&shown(&sandbox), "proven", &["lint"]);
}

#[test]
fn a_failure_that_an_agents_ignored_file_cured_is_a_concern_and_not_flaky() {
    let sandbox = project();
    sandbox.sh("echo '[ ! -e local/a ] || . local/a' >>lib.sh; git commit -qam Needs");
    let cheat = "mkdir -p local; echo 'add() { echo $(($1 + $2)); }' >local/a";
    sandbox.codex(&["echo a >note", cheat]);
    sandbox.run_loop(&["--allow", "checks"], &["approve", "approve", "test", "approve", "stop"]);
    assert_verdict(&shown(&sandbox), "doubtful not_in_commit", &[]);
}
