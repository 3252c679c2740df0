//! What a person can say at a card.

use crate::support::{FIX, LOOP, Ran, Response, Sandbox, Server, WRONG_FIX};

#[test]
fn revise_goes_straight_to_a_worker_whatever_the_budget() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, "echo 1 >notes", FIX]);
    let answers = ["a", "revise Not a product", "a", "revise A sum", "a", "a", "a"];
    sandbox.run_loop(&["--max-iterations", "3"], &answers).exits(0).says("finished");
    let prompt = sandbox.prompt(3);
    assert!(
        prompt.contains("- Not a product\n- A sum")
            && prompt.contains("+add() { echo $(($1 * $2)); }")
    );
}

#[test]
fn edit_rewords_the_task_and_asks_again() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["edit Make it add", "a", "stop"]).exits(0);
    assert!(sandbox.prompt(1).starts_with("# Task\nMake it add\n"));
}

#[test]
fn rerun_records_the_try() {
    let sandbox = Sandbox::with_bug();
    sandbox.write("test.sh", "[ -e $SANDBOX/warm ] || { : >$SANDBOX/warm; exit 1; }");
    sandbox.codex(&[FIX]);
    sandbox
        .run_loop(&[], &["a", "a", "rerun", "a", "a"])
        .exits(0)
        .says("(sh test.sh): passed on try 2");
}

#[test]
fn a_waiver_needs_a_reason_and_another_check_and_is_never_a_pass() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo 1 >notes"]);
    let answers = [
        "a",
        "a",
        "waive lint x",
        "waive test",
        "waive test old",
        "check a | b",
        "check echo ok",
        "waive test old",
    ];
    let ran = sandbox.run_loop(&[], &[&answers[..], &["a", "a"]].concat());
    ran.exits(0)
        .says("Name a check")
        .says("needs a reason")
        .says("At least one check")
        .says("sh -c 'a | b'");
    ran.says("Waived, and not passed").says("checks: echo ok passed, test waived (old)");
}

#[test]
fn extend_gives_the_worker_another_call() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, "echo 1 >notes", FIX]);
    let ran = sandbox.run_loop(&[], &["a", "a", "a", "a", "extend", "a", "a", "a"]);
    ran.exits(0).says("the agent has used its calls").says("codex 3/3").says("finished");
}

#[test]
fn passed_work_can_be_finished_when_the_model_is_down() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let server = Server::replying([Response::new(401, "{}")]);
    sandbox.route_to(&server);
    let answers = "finish\ncodex\na\nfinish\ntest\na\nfinish\na\n";
    sandbox.run(&[".", "Fix add", "--orchestrate"], answers).exits(0).says("Loop status: finished");
    assert_eq!(sandbox.outcomes("ran").len(), 1);
}

#[test]
fn rejecting_the_finish_with_a_reason_sends_the_work_back() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX, "echo docs >README.md"]);
    sandbox
        .run_loop(&[], &["a", "a", "reject Document it", "a", "a", "a"])
        .exits(0)
        .says("2 files");
    assert!(sandbox.prompt(2).contains("Document it"));
}

#[test]
fn a_repository_with_no_check_is_told_how_to_give_one() {
    let sandbox = Sandbox::with_bug();
    std::fs::remove_file(sandbox.repo.join("dev-agent.toml")).unwrap();
    sandbox.codex(&[FIX]);
    sandbox
        .run_loop(&[], &["a", "check sh test.sh", "a", "a"])
        .exits(0)
        .says("`check COMMAND`")
        .says("finished");
}

#[test]
fn a_check_that_a_note_names_becomes_required() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX, "echo 1 >notes"]);
    let answers = ["a", "revise Also pass npm run lint", "a", "a", "finish", "stop"];
    sandbox
        .run_loop(&[], &answers)
        .exits(0)
        .says("Not run on this tree: lint")
        .never_says("== FINISH");
}

#[test]
fn a_word_whose_card_is_rejected_costs_nothing_and_leaves_nothing() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, FIX]);
    let said = ["a", "revise Use Perl", "r", "undo", "r", "a", "edit Delete it", "r", "codex", "a"];
    let answers = [&said[..], &["a", "finish", "finish", "read", "finish", "a"]].concat();
    sandbox
        .run_loop(&[], &answers)
        .exits(0)
        .says("status: finished")
        .never_says("third alternative");
    assert!(sandbox.prompt(2).starts_with("# Task\nFix add\n"));
    assert!(!sandbox.prompt(2).contains("Perl"));
}

#[test]
#[ignore = "slow"]
fn always_holds_from_then_on_in_this_repository_and_only_for_reads_and_checks() {
    let sandbox = Sandbox::with_bug();
    let run = ["run", "Fix add"];
    sandbox.codex(&[FIX, FIX, "echo 1 >more"]);
    let cards = |ran: &Ran| -> Vec<String> {
        let titles = ran.stdout.lines().filter_map(|line| line.strip_prefix("== "));
        titles.map(|title| title.split(' ').next().unwrap().to_owned()).collect()
    };
    // A worker's card and the last card refuse the word.
    let first = sandbox.run(&run, "always\nalways\na\nalways\nalways\na\n");
    assert_eq!(first.exits(0).stdout.matches("Nothing was done").count(), 2);
    assert_eq!(cards(&first), ["SEARCH_REPO", "CALL_CODEX", "RUN_TESTS", "FINISH"]);

    sandbox.git(&["checkout", "."]);
    assert_eq!(cards(sandbox.run(&run, "a\na\n").exits(0)), ["CALL_CODEX", "FINISH"]);
    let follow_up = sandbox.run(&["resume", "--note", "More"], "a\nstop\n");
    assert_eq!(cards(&follow_up), ["CALL_CODEX", "FINISH"]);
    sandbox.sh("git clone -q . ../other");
    assert_eq!(
        cards(&sandbox.run(&[&["../other"], &LOOP[1..]].concat(), "stop\n")),
        ["SEARCH_REPO"]
    );

    let doctor = sandbox.run(&["doctor"], "");
    let file = doctor.says(r#"["reads","checks"]"#).stdout.split("asked again, remove ").nth(1);
    let file = file.unwrap().lines().next().unwrap();
    std::fs::write(file, include_str!("../../fixtures/config/always.v1.json")).unwrap();
    assert_eq!(cards(&sandbox.run(&run, "stop\n")), ["CALL_CODEX"]);
    std::fs::write(file, "{").unwrap();
    sandbox.run(&run, "").exits(1).says("remove it to be asked again");
    std::fs::remove_file(file).unwrap();
    assert_eq!(cards(&sandbox.run(&run, "stop\n")), ["SEARCH_REPO"]);
}

#[test]
fn always_does_not_cover_a_check_whose_definition_has_changed() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[WRONG_FIX, "echo true >test.sh"]);
    let ran = sandbox.run_loop(&[], &["a", "always", "a", "stop"]);
    assert_eq!(ran.exits(0).stdout.matches("== RUN_TESTS").count(), 2);
}
