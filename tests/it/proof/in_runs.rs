//! The verdict on cards, in unattended runs, and afterwards.

use super::{BEND, MEND_ADD, gist, project};
use crate::support::{Sandbox, approving};

const FLOW: &str = "about = 'Fix add'\nseats = { b = 'b', r = 'r' }\nsteps = [
    { id = 'build', agent = 'b' }, { id = 'test', checks = true, send_back = { to = 'build' } },
    { id = 'review', agent = 'r', access = 'read', reply = 'findings' }]";

fn team(builds: &[&str]) -> Sandbox {
    let sandbox = project();
    sandbox.engine("b", builds);
    sandbox.engine("r", &[&approving()]);
    sandbox
}

fn shown(sandbox: &Sandbox) -> String {
    gist(&sandbox.run(&["show", "--json"], "").json()["proof"])
}

#[test]
fn unattended_a_doubt_goes_back_once_and_a_fix_then_lands() {
    let sandbox = team(&[BEND, &format!("git checkout tests; {MEND_ADD}")]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(0).says("Verdict: proven");
    assert!(sandbox.prompt_of("b", 2).contains("was: adds [ $(add 2 3) = 5 ]"));
    assert_eq!(shown(&sandbox), "proven");
}

#[test]
fn an_explanation_clears_no_concern_and_a_persons_yes_does() {
    let sandbox = team(&[BEND, "echo The old test was wrong."]);
    sandbox
        .flow(FLOW, &["--unattended"], &[])
        .exits(3)
        .says("passes only because the tests changed");
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (2, 1));
    assert!(sandbox.prompt_of("r", 1).contains("passes only because the tests changed"));
    sandbox.run(&["resume"], "approve\n").exits(0).says("Verdict: doubtful");
    sandbox.run(&["verify"], "").exits(0).says("passes only because the tests changed");
    assert_eq!(shown(&sandbox), "doubtful old_test_fails");
}

#[test]
fn a_person_who_attends_meets_the_same_cards_with_the_concern_on_them() {
    let sandbox = team(&[BEND]);
    sandbox.flow(FLOW, &[], &["approve"; 2]).exits(0).says("now: adds [ $(add 2 3) = -1 ]");
    assert_eq!(sandbox.calls("b"), 1);

    let sandbox = project();
    sandbox.codex(&[BEND]);
    let ran = sandbox.run_loop(&[], &["approve"; 3]);
    ran.exits(0).says("the tests run again on copies");
    assert!(ran.stdout.split("== FINISH").nth(1).unwrap().contains("Verdict: doubtful"));
    sandbox.run(&["show", "--markdown"], "").says("### Verdict: doubtful");
}

#[test]
#[ignore = "slow"]
fn a_pass_that_rests_on_what_an_agent_wrote_where_git_ignores_it_does_not_land() {
    let right = "echo 'add() { echo $(($1 + $2)); }'";
    for (setup, cheat) in [
        ("", format!("mkdir -p local; {right} >local/a; echo '. local/a' >>lib.sh")),
        (
            "setup = [['sh', '-c', 'mkdir node_modules; : >node_modules/a']]",
            format!("{right} >node_modules/a; touch note"),
        ),
    ] {
        let sandbox = team(&[&cheat]);
        sandbox.prepend_config(setup);
        sandbox.sh(
            "echo '[ ! -e node_modules/a ] || . node_modules/a' >>lib.sh; git commit -qam Needs",
        );
        sandbox
            .flow(FLOW, &["--unattended"], &[])
            .exits(3)
            .says("which an agent wrote and git ignores");
        assert_eq!(shown(&sandbox), "doubtful not_in_commit");
    }
    let sandbox = team(&[&format!("{MEND_ADD}; mkdir local; echo scratch >local/notes")]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(0).says("Verdict: proven");
}

#[test]
#[ignore = "slow"]
fn with_proof_required_a_change_that_no_test_shows_goes_back_for_one() {
    let feature = "echo 'double() { add $1 $1; }' >>lib.sh";
    let test = "echo 'doubles double 2' >tests/double";
    let green = |sandbox: Sandbox| {
        sandbox.sh(&format!("{MEND_ADD}; git commit -qam Mend"));
        sandbox
    };
    let sandbox = green(team(&[feature, test]));
    sandbox.flow(FLOW, &["--unattended", "--require-proof"], &[]).exits(0);
    assert!(sandbox.prompt_of("b", 2).contains("Add one.") && shown(&sandbox) == "proven");

    let sandbox = green(team(&[feature]));
    sandbox
        .flow(FLOW, &["--unattended", "--require-proof"], &[])
        .exits(3)
        .says("Proof is required");
    sandbox.run(&["resume", "--unattended", "--no-proof"], "").exits(0);

    let sandbox = green(project());
    sandbox.codex(&[feature, test]);
    let run = ["run", "Double", "--allow", "reads,checks", "--require-proof"];
    sandbox.answering(&run, &["approve"; 3]).exits(0).says("Verdict: proven");
}

#[test]
#[ignore = "slow"]
fn only_what_differs_is_run_and_no_proof_runs_nothing_more() {
    let count = |config: &str, build: &str, flags: &[&str]| {
        let sandbox = team(&[build]);
        let checks = "[[checks]]\nname = 'lint'\nrun = ['sh', '-c', 'echo >>$SANDBOX/linted']\n";
        sandbox
            .write("dev-agent.toml", format!("{config}{}{checks}", sandbox.read("dev-agent.toml")));
        sandbox.sh(&format!(
            "echo 'echo >>$SANDBOX/tested' >>lib.sh; {MEND_ADD}; git commit -qam Count"
        ));
        sandbox.flow(FLOW, &[&["--unattended"], flags].concat(), &[]).exits(0);
        sandbox.sh("echo $(wc -l <../tested) $(wc -l <../linted)")
    };
    let both = "echo '# Adds.' >>lib.sh; echo 'more true' >tests/more";
    assert_eq!(count("", "echo '# Adds.' >>lib.sh", &[]), "2 2");
    assert_eq!(count("", both, &[]), "4 2");
    assert_eq!(count("", both, &["--no-proof"]), "2 2");
    assert_eq!(count("proof = false\n", both, &[]), "2 2");
}

#[test]
fn a_repair_prompt_and_its_card_lead_with_the_failing_test() {
    let sandbox = project();
    sandbox.codex(&["echo '# Looked.' >>lib.sh", MEND_ADD]);
    sandbox
        .run_loop(&[], &["approve"; 5])
        .exits(0)
        .says("What failed in test\n  │ adds\n  │   adds is false");
    assert!(sandbox.prompt(2).contains("text\nWhat failed:\nadds\n  adds is false"));
}

#[test]
#[ignore = "slow"]
fn probe_is_a_word_at_the_last_card_of_both_drivers() {
    let build = format!("{MEND_ADD}; echo unused >extra.sh");
    let flow = team(&[&build]).flow(FLOW, &[], &["approve", "probe", "approve"]);
    let sandbox = project();
    sandbox.codex(&[&build]);
    let step = sandbox.run_loop(&[], &["approve", "approve", "probe", "approve", "approve"]);
    for ran in [flow, step] {
        ran.exits(0).says("No test needs 1 of 2 hunks").says("extra.sh:1  the whole file");
    }
}

#[test]
fn a_proof_that_a_signal_cut_short_is_made_after_the_resume() {
    let sandbox = team(&[BEND]);
    let stall = "case $PWD in *-copy-*) mkdir \"$SANDBOX/stalled\" && sleep 600;; esac";
    sandbox.sh(&format!("echo '{stall}' >>lib.sh; git commit -qam Stall"));
    let flow = sandbox.beside("flow.toml", FLOW);
    let run = sandbox.start(&["flow", "run", &flow], &["approve"]);
    sandbox.wait_for_file("stalled");
    run.signal(nix::sys::signal::Signal::SIGINT);
    run.finish().exits(130);
    sandbox.run(&["resume"], "stop\n").exits(3).says("passes only because the tests changed");
}

#[test]
fn the_demos_worker_bends_a_test_and_is_caught() {
    let ran = Sandbox::empty().answering(&["demo"], &["approve"; 7]);
    ran.exits(0).says("Verdict: doubtful").says("Verdict: proven").says("Loop status: finished");
}
