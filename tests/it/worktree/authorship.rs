//! What the person edits while a step runs is never taken for the run's.

use super::{FINISH, meanwhile, project};
use crate::support::{BUG, FIX, Sandbox};

const EDIT: &str = "echo mine >>notes.txt; echo mine >ideas.txt";

#[track_caller]
fn assert_has_the_edits(sandbox: &Sandbox) {
    assert_eq!(sandbox.sh("tail -n 1 notes.txt; cat ideas.txt"), "mine\nmine");
}

#[test]
fn protect_puts_back_only_what_the_worker_did() {
    let sandbox = project("", "", "");
    sandbox.prepend_config("protect = ['*.txt']");
    sandbox.codex(&[&format!("{FIX}; echo theirs >rules.txt; {}", meanwhile(EDIT))]);
    sandbox.run_loop(&[], &FINISH).exits(0).says("which were put back: rules.txt\n");
    assert_has_the_edits(&sandbox);
    assert!(!sandbox.repo.join("rules.txt").exists());
}

#[test]
fn undo_leaves_what_was_edited_during_the_worker_or_a_check() {
    for is_during_the_check in [false, true] {
        let once = format!("[ -e \"$SANDBOX/repo/ideas.txt\" ] || {}", meanwhile(EDIT));
        let sandbox = project("", if is_during_the_check { &once } else { "" }, "");
        sandbox.codex(&[&format!("{FIX}; {}", if is_during_the_check { ":" } else { &once })]);
        let ran = sandbox.run_loop(&[], &["approve"; 4]);
        ran.exits(0).says("Changed outside this run: ideas.txt, notes.txt");
        sandbox.run(&["verify"], "").exits(0);
        sandbox.run(&["undo"], "").exits(0).says("Put back 1 file");
        assert_eq!(sandbox.read("add.sh"), BUG);
        assert_has_the_edits(&sandbox);
    }
}

#[test]
fn drop_takes_only_the_workers_lines_of_a_file_that_both_edited() {
    let sandbox = project("", "", "");
    sandbox
        .codex(&[&format!("{FIX}; sed -i.old s/one/1/ notes.txt; rm *.old; {}", meanwhile(EDIT))]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    assert_eq!(sandbox.read("notes.txt"), "1\ntwo\nthree\nfour\nfive\nmine\n");
    sandbox.answering(&["resume"], &["drop notes.txt", "stop"]).exits(0);
    assert_eq!(sandbox.read("notes.txt"), "one\ntwo\nthree\nfour\nfive\nmine\n");
}

#[test]
fn so_does_undo_and_the_last_card_says_whose_edits_are_whose() {
    let sandbox = project("", "", "");
    sandbox
        .codex(&[&format!("{FIX}; sed -i.old s/one/1/ notes.txt; rm *.old; {}", meanwhile(EDIT))]);
    sandbox.run_loop(&[], &FINISH).exits(0).says("With your own edits");
    for _twice in 0..2 {
        sandbox.run(&["undo"], "").exits(0);
        assert_eq!(sandbox.read("notes.txt"), "one\ntwo\nthree\nfour\nfive\nmine\n");
    }
}

fn with_a_remote() -> Sandbox {
    let script = "git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -q origin main";
    project("", "", script)
}

#[test]
#[ignore = "slow"]
fn a_pull_request_has_the_persons_corrections_and_none_of_their_other_edits() {
    let sandbox = with_a_remote();
    sandbox.sh("echo before >>notes.txt");
    let work = "sed -i.old s/one/agent/ notes.txt; rm *.old; echo debug >scratch; echo a >new.txt; echo '# debug' >>add.sh";
    let clash = meanwhile("sed -i.old s/one/mine/ notes.txt; rm *.old");
    sandbox.codex(&[&format!("{FIX}; {work}; {clash}")]);
    sandbox.run_loop(&[], &["approve", "apply", "stop"]).exits(0);
    sandbox.write("notes.txt", "both\ntwo\nthree\nfour\nfive\nbefore\n");
    sandbox.sh(
        "rm scratch; echo b >>new.txt; sed -i.old /debug/d add.sh; rm *.old; echo mine >ideas.txt",
    );
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0).says("Loop status: finished");

    let ran = sandbox.run(&["pr", "--unattended", "--branch", "fix"], "");
    ran.exits(0).says("It has your own edits to add.sh, new.txt, notes.txt, scratch");
    ran.says("Your own edits to ideas.txt are left out");
    let pushed = |command: &str| sandbox.sh(&format!("git -C ../remote.git {command}"));
    assert_eq!(pushed("diff --name-only main fix"), "add.sh\nnew.txt\nnotes.txt");
    assert_eq!(pushed("show fix:new.txt"), "a\nb");
    assert_eq!(pushed("show fix:notes.txt"), "both\ntwo\nthree\nfour\nfive");
    assert_eq!(pushed("show fix:add.sh"), sandbox.sh("cat add.sh"));

    let first = sandbox.runs()[0].file_name().unwrap().to_str().unwrap()[..8].to_owned();
    sandbox.run(&["undo"], "").exits(1).says(&format!("`dev-agent undo {first}`"));
}

#[test]
#[ignore = "slow"]
fn a_rename_during_a_run_is_a_correction_and_one_that_is_committed_afterwards_is_not() {
    let sandbox = with_a_remote();
    sandbox.codex(&[&format!("{FIX}; echo six >>notes.txt; echo new >draft"), "echo more >more"]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    sandbox.sh("mv draft final");
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0);
    sandbox.answering(&["resume", "--note", "More"], &FINISH).exits(0);
    sandbox.sh("git checkout -q notes.txt; git mv notes.txt moved.txt; git commit -qm Move; git push -q origin main");

    sandbox.run(&["pr", "--unattended", "--branch", "fix"], "").exits(0);
    let pushed = |command: &str| sandbox.sh(&format!("git -C ../remote.git {command}"));
    assert_eq!(pushed("diff --name-only main fix"), "add.sh\nfinal\nmore\nmoved.txt");
    assert!(pushed("show fix:moved.txt").ends_with("six"));
}

#[test]
#[ignore = "slow"]
fn an_unattended_pull_request_has_none_of_the_persons_files() {
    let sandbox = with_a_remote();
    let work = "sed -i.old s/one/1/ notes.txt; rm *.old";
    sandbox.codex(&[&format!("{FIX}; {work}; {}", meanwhile(EDIT))]);
    sandbox.run_loop(&[], &FINISH).exits(0);
    sandbox.run(&["pr", "--unattended", "--branch", "fix"], "").exits(0);
    assert_eq!(sandbox.sh("git -C ../remote.git diff --name-only main fix"), "add.sh\nnotes.txt");
    assert_eq!(sandbox.sh("git -C ../remote.git show fix:notes.txt"), "1\ntwo\nthree\nfour\nfive");
}

#[test]
fn redo_takes_back_the_last_undo_of_either_kind() {
    let sandbox = project("", "", "");
    sandbox.codex(&[&format!("{FIX}; rm notes.txt; echo new >'a [b].txt'")]);
    sandbox.run_loop(&[], &FINISH).exits(0);
    let files = || sandbox.sh("ls; cat add.sh");
    let done = files();
    sandbox.run(&["undo", "--redo"], "").exits(1).says("has been undone");
    sandbox.run(&["undo"], "").exits(0).says("a [b].txt").says("undo --redo");
    sandbox.run(&["undo"], "").exits(0).says("None of the edits");
    sandbox.run(&["undo", "--redo", "--dry-run"], "").exits(0).says("Would bring back");
    assert_eq!(sandbox.read("add.sh"), BUG);
    sandbox.run(&["undo", "--redo"], "").exits(0).says("3 files");
    assert_eq!(files(), done);
    sandbox.run(&["verify"], "").exits(0);

    let sandbox = project("", "", "");
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["approve", "undo", "approve", "stop"]).exits(0);
    sandbox.run(&["undo", "--redo"], "").exits(0);
    assert_ne!(sandbox.read("add.sh"), BUG);
}

#[test]
fn lockfiles_snapshots_and_generated_source_join_the_change_and_other_leavings_do_not() {
    let check = "mkdir -p __snapshots__; for file in Cargo.lock __snapshots__/a.snap src/made.js coverage.json run.log \
                 guarded/b.snap; do echo made >$file; done";
    let sandbox =
        project("", check, "mkdir src guarded; : >src/a.js; : >package.json; : >guarded/a.snap");
    sandbox.prepend_config("protect = ['guarded']");
    sandbox.commit();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["approve"; 4]).exits(0).says("Loop status: finished");
    assert_eq!(
        sandbox.sh("git status --short -uall"),
        " M add.sh\n?? Cargo.lock\n?? __snapshots__/a.snap\n?? src/made.js"
    );
}

#[test]
fn a_pass_that_rests_on_a_check_rewriting_a_protected_file_does_not_count() {
    let sandbox = project("", "echo blessed >notes.txt", "");
    sandbox.prepend_config("protect = ['notes.txt']");
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&[], &["approve", "approve", "approve", "stop"]);
    ran.says("notes.txt changed, so its result does not count").never_says("FINISH");
    assert!(sandbox.read("notes.txt").starts_with("one"));
}

#[test]
fn a_file_that_the_agent_has_git_ignore_is_not_said_to_be_deleted() {
    let sandbox = project("", "", "echo mine >local.txt");
    sandbox
        .codex(&[&format!("{FIX}; printf 'local.txt\\nnotes.txt\\n' >.gitignore; rm notes.txt")]);
    let ran = sandbox.run_loop(&[], &FINISH);
    ran.exits(0).says("local.txt (now ignored by git)").never_says("local.txt (deleted)");
    ran.says("notes.txt (deleted)");
    assert_eq!(sandbox.read("local.txt"), "mine\n");
}
