//! What cannot be established is said to be so, and is never taken for proof.

use super::{MEND_ADD, RUNNER, gist, project, prove};
use crate::support::{FIX, Sandbox};

/// The fix is real, and on the old code `trouble` happens first.
fn troubled(trouble: &str) -> Sandbox {
    let sandbox = project();
    sandbox.write("run.sh", format!("if grep -q ' - ' lib.sh; then {trouble}; fi\n{RUNNER}"));
    sandbox.write("dev-agent.toml", sandbox.read("dev-agent.toml") + "timeout = '2s'\n");
    sandbox.commit();
    sandbox.sh(MEND_ADD);
    sandbox
}

#[test]
#[ignore = "slow"]
fn each_trouble_is_named_and_gives_no_proof() {
    let fixes_itself = "mkdir \"$SANDBOX/once\" || echo 'add() { echo $(($1 + $2)); }' >>lib.sh";
    for (trouble, reason) in [
        ("sleep 60", "timed out"),
        ("echo 'listen EADDRINUSE :::3000'; exit 1", "port"),
        ("echo '<testsuite><test' >report.xml; exit 1", "report.xml cannot be read"),
        ("echo 'lib.sh: error: no such name'; exit 1", "does not build: lib.sh: error"),
        (fixes_itself, "`adds` is flaky"),
    ] {
        let proof = prove(&troubled(trouble), &[]);
        assert_eq!(gist(&proof), "passed", "{trouble}\n{proof:#}");
        assert!(
            proof["notEstablished"][0]["reason"].as_str().unwrap().contains(reason),
            "{proof:#}"
        );
    }
}

#[test]
fn with_an_existing_test_changed_it_is_doubtful() {
    let sandbox = troubled("echo 'address already in use'; exit 1");
    sandbox.sh("echo 'zero [ 0 = $(add 0 0) ]' >tests/zero");
    sandbox.run(&["prove"], "").exits(3).says("The tests changed").says("port");
}

#[test]
fn a_missing_report_gives_no_proof() {
    let sandbox = project();
    sandbox.sh(&format!("sed -i.old s/report.xml/other.xml/ dev-agent.toml; rm *.old; git commit -qam Other; {MEND_ADD}"));
    let proof = prove(&sandbox, &[]);
    assert_eq!(gist(&proof), "passed");
    assert_eq!(proof["notEstablished"][0]["reason"], "it left no report of its tests");
}

#[test]
fn a_test_that_fails_on_every_copy_is_a_doubt() {
    let sandbox = Sandbox::with_bug().in_place();
    sandbox.write("test.sh", "[ \"$PWD\" = \"$SANDBOX/repo\" ]");
    sandbox.commit();
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&[], &["approve"; 3]);
    ran.exits(0).says("Verdict: doubtful").says("passes here, and fails on a fresh copy");
}
