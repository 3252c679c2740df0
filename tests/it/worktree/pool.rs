//! Copies are kept for later tasks, and nothing that was written in one survives.

use nix::sys::signal::Signal;

use super::{FINISH, project};
use crate::support::{FIX, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, wait_until};

fn idle_copies(sandbox: &Sandbox) -> usize {
    sandbox.root.join("home/dev-agent-worktrees/idle").read_dir().map_or(0, Iterator::count)
}

#[test]
fn a_later_task_gets_the_kept_copy_without_anything_that_an_agent_wrote() {
    let set_up = "mkdir -p node_modules/a; echo kept >node_modules/a/kept; echo first >node_modules/a/edited; sleep 0.05";
    let sandbox = project("node_modules *.local", "", set_up);
    let look = "{ ls -i node_modules/a/kept; cat node_modules/a/edited; ls -A . .git/hooks; git tag; } >>\"$SANDBOX/seen\"";
    let litter = "echo other >node_modules/a/edited; touch a.local .git/hooks/a; git tag a; mkdir empty; chmod 500 node_modules/a";
    sandbox.engine("b", &[&format!("{look}; {litter}; {FIX}")]);
    let mut seen = Vec::new();
    for driver in [STEP_LOOP, STEP_LOOP, WORKFLOW_OF_ONE] {
        sandbox.sh("git checkout -q add.sh; : >../seen");
        sandbox.task(driver, "b", &["--no-proof"], &["approve"; 2]).exits(0);
        seen.push(sandbox.sh("grep -vx traces ../seen"));
        assert_eq!((idle_copies(&sandbox), sandbox.copies_in_use().len()), (1, 0));
    }
    assert_eq!([&seen[1], &seen[2]], [&seen[0]; 2]);
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).says("for warm starts");
    assert_eq!(sandbox.sh("ls ../home/dev-agent-worktrees"), "");
}

#[test]
fn a_task_keeps_its_copy_through_a_pause_and_its_path_through_a_follow_up() {
    let sandbox = project("*.local", "", "");
    let note = "pwd >>\"$SANDBOX/places\"";
    sandbox.codex(&[
        &format!("{note}; {FIX}; touch a.local"),
        &format!("{note}; ls a.local && echo >>notes.txt"),
        note,
    ]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    sandbox.run(&["prove"], "").exits(0);
    sandbox.answering(&["resume", "--note", "Again"], &FINISH).exits(0).says("notes.txt");
    sandbox.answering(&["resume", "--note", "More"], &["approve", "stop"]).exits(0);
    assert_eq!(sandbox.sh("echo $(wc -l <../places) $(sort -u ../places | wc -l)"), "3 1");
}

#[test]
#[ignore = "slow"]
fn a_kill_while_the_copy_is_made_leaves_a_run_that_goes_on_and_a_pool_that_works() {
    let sandbox = project(
        "node_modules",
        "[ $(ls node_modules | wc -l) -eq 3000 ] || exit 9",
        "mkdir node_modules",
    );
    for number in 0..3000 {
        sandbox.write(&format!("node_modules/{number}"), "x");
    }
    sandbox.codex(&[FIX, FIX]);
    for signal in [Signal::SIGKILL, Signal::SIGINT] {
        sandbox.sh("git checkout -q add.sh; touch node_modules/*");
        let run = sandbox.start_loop(&[]);
        wait_until("the copy is begun", || !sandbox.copies_in_use().is_empty());
        run.signal(signal);
        run.finish();
        sandbox.answering(&["resume"], &FINISH).exits(0).says("Loop status: finished");
    }
}

#[test]
fn a_kept_copy_that_cannot_be_reset_is_discarded() {
    let sandbox = project("", "", FIX);
    sandbox.run(&["prove"], "").exits(0);
    sandbox.sh("cd ../home/dev-agent-worktrees/idle/*; rm -r tree; ln -s \"$SANDBOX/repo\" tree; echo nonsense >ledger");
    let before = sandbox.all_files();
    sandbox.run(&["prove"], "").exits(0);
    assert_eq!(sandbox.all_files(), before);
}

#[test]
fn prune_keeps_a_worktree_whose_work_did_not_land_though_the_run_passed() {
    let sandbox = project("", "", "");
    sandbox.engine("b", &[&format!("echo precious >>notes.txt; git stash -q; {FIX}")]);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0).says("The worktree is still there");
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).says("its work has not landed");
    assert_eq!(sandbox.copies_in_use().len(), 1);
    sandbox.run(&["prune", "--older-than", "0s", "--force"], "").exits(0);
    assert!(sandbox.copies_in_use().is_empty());
}
