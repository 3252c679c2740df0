//! An attempt reaches the checkout whole, or not at all.

use nix::sys::signal::Signal;

use super::{FINISH, meanwhile, project};
use crate::support::{BUG, FIX, Sandbox, assert_has};

const MINE: &str = "add() { echo $(($2 + $1)); }\n";

/// The worker's first call conflicts with what the person does meanwhile.
fn conflicting(second_call: &str) -> Sandbox {
    let sandbox = project("", "", "");
    let theirs = meanwhile("echo 'add() { echo $(($2 + $1)); }' >add.sh");
    sandbox.codex(&[&format!("{FIX}; echo new >new.txt; {theirs}"), second_call]);
    sandbox
}

#[test]
fn after_a_conflict_their_files_stay_and_the_attempt_is_kept_through_a_stop_and_a_prune() {
    let sandbox = conflicting("");
    let ran = sandbox.run_loop(&[], &["approve", "stop"]);
    ran.exits(0).says("add.sh: you both changed the same lines").says("has not reached your files");
    assert_eq!(sandbox.sh("git status --short"), " M add.sh");
    assert_eq!(sandbox.read("add.sh"), MINE);
    sandbox.run(&["undo"], "").exits(0).says("None of the edits");
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).says("Removed no run");

    sandbox.sh("git checkout add.sh");
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0).says("Loop status: finished");
    assert_eq!((sandbox.read("new.txt"), sandbox.worker_calls()), ("new\n".into(), 1));
}

#[test]
fn a_conflicting_attempt_can_be_applied_with_markers() {
    let sandbox = conflicting("");
    sandbox.run_loop(&[], &["approve", "apply", "stop"]).exits(0);
    let merged = sandbox.read("add.sh");
    assert_eq!(
        merged,
        format!("<<<<<<< yours\n{MINE}=======\nadd() {{ echo $(($1 + $2)); }}\n>>>>>>> agent\n")
    );
    assert_eq!(sandbox.read("new.txt"), "new\n");
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.sh("git status --short"), " M add.sh");
    assert_eq!(sandbox.read("add.sh"), MINE);
}

#[test]
fn undo_takes_the_markers_out_of_a_file_that_both_added() {
    let sandbox = project("", "", "");
    let theirs = meanwhile("printf 'same\\nmine\\n' >new.txt");
    sandbox.codex(&[&format!("printf 'same\\nagent\\n' >new.txt; {theirs}")]);
    sandbox.run_loop(&[], &["approve", "apply", "stop"]).exits(0);
    assert_has(&sandbox.read("new.txt"), "<<<<<<< yours");
    for _twice in 0..2 {
        sandbox.run(&["undo"], "");
        assert_eq!(sandbox.read("new.txt"), "same\nmine\n");
    }
}

#[test]
fn a_conflicting_attempt_can_be_discarded() {
    let sandbox = conflicting("");
    sandbox
        .run_loop(&[], &["approve", "discard", "test", "approve", "approve"])
        .exits(0)
        .says("The last attempt was undone")
        .says("status: finished");
    assert_eq!(
        (sandbox.sh("git status --short"), sandbox.read("add.sh")),
        (" M add.sh".into(), MINE.into())
    );
    sandbox.run(&["undo"], "").exits(0).says("None of the edits");
}

#[test]
fn a_conflicting_attempt_can_be_sent_back_and_the_worker_finds_both_versions() {
    let sandbox =
        conflicting("cp add.sh \"$SANDBOX/found\"; echo 'add() { expr $1 + $2; }' >add.sh");
    sandbox
        .run_loop(&[], &["approve", "revise", "approve", "approve", "approve"])
        .exits(0)
        .says("status: finished");
    assert_has(&sandbox.sh("cat ../found"), &format!("<<<<<<< yours\n{MINE}"));
    assert_has(&sandbox.prompt(2), "Merge them\n- add.sh");
    assert_eq!(sandbox.sh("cat add.sh new.txt"), "add() { expr $1 + $2; }\nnew");
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(
        (sandbox.sh("git status --short"), sandbox.read("add.sh")),
        (" M add.sh".into(), MINE.into())
    );
}

#[test]
#[ignore = "slow"]
fn every_kind_of_clash_is_a_conflict_and_none_loses_a_byte() {
    for (ours, theirs, reason) in [
        ("rm notes.txt", "echo mine >>notes.txt", "you changed it, and the run deleted it"),
        ("echo more >>notes.txt", "rm notes.txt", "you deleted it, and the run changed it"),
        ("echo a >new", "echo b >new", "the same lines"),
        ("printf 'a\\0' >new", "printf 'b\\0' >new", "cannot be merged as text"),
        ("ln -s a new", "ln -s b new", "cannot be merged as text"),
        ("echo a >new", "mkdir new; echo b >new/b", "could not be written"),
        ("mkdir new; echo a >new/a", "echo b >new", "new/a"),
        (": >.gitignore; echo a >late.local", "echo b >late.local", "which git ignores"),
        ("git init -q inner; git -C inner commit -q --allow-empty -m A", ":", "nested repository"),
    ] {
        let sandbox = project("*.local", "", "");
        let list = "find . -type f -not -path './.git/*' -not -path './traces/*' | sort | xargs cksum >../files";
        sandbox.codex(&[&format!("{FIX}; {ours}; {}", meanwhile(&format!("{theirs}; {list}")))]);
        sandbox
            .run_loop(&[], &["approve", "discard", "stop"])
            .exits(0)
            .says(reason)
            .never_says("still differs");
        assert_eq!(sandbox.all_files(), sandbox.sh("cat ../files"), "{ours}");
    }
}

#[test]
fn a_switch_of_branch_holds_the_attempt_until_the_person_is_back() {
    let sandbox = project("", "", "");
    sandbox.codex(&[&format!("{FIX}; {}", meanwhile("git switch -qc other"))]);
    let mut run = sandbox.start_loop(&["approve"]);
    run.wait_for_card(2);
    assert_has(&run.printed(), "switched from branch main to branch other");
    assert_eq!(sandbox.read("add.sh"), BUG);
    sandbox.sh("git switch -q main");
    for answer in ["continue", "approve", "approve"] {
        run.answer(answer);
    }
    run.finish().exits(0).says("Loop status: finished");
}

#[test]
fn a_new_branch_that_is_made_at_a_card_holds_nothing_up() {
    let sandbox = project("", "[ $(git branch --show-current) = fix ] || exit 1", "");
    sandbox.codex(&[FIX]);
    let mut run = sandbox.start_loop(&[]);
    run.wait_for_card(1);
    sandbox.sh("git switch -qc fix");
    for answer in FINISH {
        run.answer(answer);
    }
    run.finish().exits(0).says("Loop status: finished");
}

#[test]
fn what_a_worker_had_done_comes_back_when_it_is_stopped_or_killed_and_resumed() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = project("", "", "");
        sandbox.codex(&["echo half >half; touch \"$SANDBOX/begun\"; sleep 600"]);
        let run = sandbox.start_loop(&["approve"]);
        sandbox.wait_for_file("begun");
        run.signal(signal);
        run.finish();
        sandbox.write("ideas.txt", "mine\n");
        sandbox.run(&["show", "--diff"], "").says("+half");
        if signal == Signal::SIGKILL {
            sandbox.run(&["prune", "--older-than", "0s"], "").says("has not reached your files");
            sandbox.answering(&["resume"], &["stop"]);
        }
        assert_eq!(sandbox.read("half"), "half\n");
        sandbox.run(&["undo"], "").exits(0);
        assert_eq!(sandbox.sh("git status --short"), "?? ideas.txt");
    }
}

#[test]
fn a_worktree_that_is_lost_is_made_again_with_the_change_that_it_kept() {
    let sandbox = conflicting("");
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    sandbox.sh("git checkout add.sh; rm -r ../home/dev-agent-worktrees");
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0).says("Loop status: finished");
    assert_eq!(sandbox.sh("git status --short"), " M add.sh\n?? new.txt");
}

#[test]
fn damage_to_a_worktree_is_not_handed_back_unasked() {
    let sandbox = project("", "", "");
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    std::fs::remove_file(sandbox.loops_worktree().join("notes.txt")).unwrap();
    for answers in [&["stop"][..], &["discard", "approve", "approve"]] {
        sandbox.answering(&["resume"], answers).exits(0).says("changed its worktree: notes.txt");
        assert_eq!(sandbox.sh("git status --short"), " M add.sh");
    }
}

#[test]
fn modes_links_line_ends_and_odd_names_come_back_exactly() {
    let edit = r#"chmod +x add.sh; printf 'a\r\n' >'é x.txt'; ln -s add.sh link; rm notes.txt; mkdir notes.txt; : >notes.txt/in"#;
    let sandbox = project("", "", "git config core.autocrlf input");
    sandbox.codex(&[&format!("{FIX}; {edit}")]);
    sandbox.run_loop(&[], &FINISH).exits(0);
    assert_eq!(sandbox.sh("test -x add.sh; test -f notes.txt/in; readlink link"), "add.sh");
    assert_eq!(sandbox.read("é x.txt"), "a\r\n");
}

#[test]
fn a_folder_without_git_works() {
    let sandbox = project("*.local", "[ -f a.local ] || exit 1", ": >a.local; rm -rf .git");
    sandbox.codex(&[&format!("{FIX}; {}", meanwhile("echo mine >ideas.txt"))]);
    sandbox.run_loop(&[], &FINISH).exits(0).says("Verdict: proven");
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.read("add.sh") + &sandbox.read("ideas.txt"), format!("{BUG}mine\n"));
}
