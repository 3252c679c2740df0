//! What may be finished or landed when a proof fails, is still due, or is asked for at a card.

use super::{BEND, MEND_ADD, project};
use crate::support::{DRIVERS, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has};

/// The test `adds` reads a fixture, which git checks out through a filter that is required. The
/// builder bends the fixture, and the filter fails from then on.
fn with_a_proof_that_fails() -> Sandbox {
    let sandbox = project();
    sandbox.sh(r#"mkdir fixtures; echo 5 >fixtures/sum
        echo 'adds [ $(add 2 3) = $(cat fixtures/sum) ]' >tests/add
        echo 'fixtures/* filter=vault' >.gitattributes
        git config filter.vault.clean cat
        git config filter.vault.smudge "test ! -e '$SANDBOX/locked' && cat"
        git config filter.vault.required true
        git add -A; git commit -qm Fixture"#);
    sandbox.engine("b", &["echo -1 >fixtures/sum; echo '# Seen.' >>lib.sh; touch $SANDBOX/locked"]);
    sandbox
}

#[test]
fn unattended_a_proof_that_fails_is_a_pause_and_a_resume_makes_it_again() {
    let sandbox = with_a_proof_that_fails();
    let ran = sandbox.deliver_alone(&["--unattended"], &[]);
    ran.exits(3).says("could not be run on the old and the new code");
    assert_eq!(sandbox.commits(), 2);
    sandbox.run(&["verify"], "").exits(1);

    sandbox.sh("rm ../locked");
    sandbox.run(&["resume"], "stop\n").says("Verdict: doubtful");
    assert_eq!(sandbox.commits(), 2);
}

#[test]
#[ignore = "slow"]
fn a_person_takes_work_whose_proof_failed_only_with_a_reason_and_it_is_never_verified() {
    for driver in DRIVERS {
        let sandbox = with_a_proof_that_fails();
        let answers = ["approve", "approve", "approve", "stop"];
        sandbox.task(driver, "b", &[], &answers).says("could not be run on the old and the new");
        assert_eq!(sandbox.commits(), 2);
        assert_ne!(sandbox.run(&["show", "--json"], "").json()["status"], "finished");

        // The checkout cannot take the commit while its filter fails.
        let resume: &[&str] =
            if driver == STEP_LOOP { &["resume"] } else { &["resume", "--land", "branch"] };
        sandbox.answering(resume, &["accept The vault is down."]).exits(0);
        sandbox.run(&["verify"], "").exits(1);
        sandbox.run(&["show", "--markdown"], "").says("Accepted without proof");
    }
}

fn with_a_red_lint() -> Sandbox {
    let sandbox = project();
    let lint = "[[checks]]\nname = 'lint'\nrun = ['sh', '-c', 'test -e \"$SANDBOX/mended\"']\n";
    sandbox.write("dev-agent.toml", sandbox.read("dev-agent.toml") + lint);
    sandbox.commit();
    sandbox
}

#[test]
fn a_waiver_does_not_skip_the_proof_of_the_other_checks() {
    let sandbox = with_a_red_lint();
    sandbox.engine("b", &[BEND]);
    let answers = ["approve", "waive lint old debt", "stop"];
    sandbox.task(STEP_LOOP, "b", &[], &answers).says("Verdict: doubtful");
    sandbox.run(&["verify"], "").exits(1);
}

#[test]
#[ignore = "slow"]
fn baseline_and_rerun_work_at_a_workflows_card() {
    let sandbox = with_a_red_lint();
    sandbox.engine("b", &[MEND_ADD, ":"]);
    let ran = sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["approve", "baseline", "approve", "stop"]);
    ran.says("red before this run");

    sandbox.sh("touch ../mended");
    let ran = sandbox.answering(&["resume"], &["rerun", "approve", "approve"]);
    ran.exits(0).says("Verdict: proven");
    assert_eq!(sandbox.commits(), 3);
}

#[test]
#[ignore = "slow"]
fn a_check_that_a_note_names_is_required_by_both_drivers() {
    for driver in DRIVERS {
        let scripts = r#"{"scripts": {"test": "true", "lint:strict": "false"}}"#;
        let sandbox = Sandbox::with_files(&[("package.json", scripts), ("a.js", "")]);
        sandbox.program("npm", "echo \"$*\" >>\"$SANDBOX/npm\"; [ \"$2\" != lint:strict ]");
        sandbox.engine("b", &["echo '// A line.' >>a.js"]);
        let note = "revise Also make npm run lint:strict pass";
        sandbox.task(driver, "b", &[], &["approve", note, "approve", "approve", "stop"]);

        assert_has(&sandbox.sh("cat ../npm"), "run lint:strict");
        let shown = sandbox.run(&["show", "--json"], "").json();
        let checks = shown["checks"].as_array().unwrap();
        assert!(checks.iter().any(|check| check["name"] == "lint:strict"), "{shown:#}");
        assert_eq!(sandbox.commits(), 1);
        sandbox.run(&["verify"], "").exits(1);
    }
}
