//! A run is still of use after its project's folder was renamed.

use std::fs;

use crate::support::{BUG, FIX, LOOP, MEND, Sandbox};

const YES: &str = "a\na\na\na\n";
const FLOW: &str = "about = 'Fix add'\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b' }]";

fn id_of(sandbox: &Sandbox) -> String {
    sandbox.journal()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_loop_is_shown_resumed_and_undone_with_or_without_git() {
    for has_git in [true, false] {
        let mut sandbox = Sandbox::with_bug();
        if !has_git {
            fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
        }
        sandbox.codex(&[FIX]);
        sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
        sandbox.rename_repo("renamed");
        sandbox.run(&["show", "--diff"], "").exits(0).says("$1 + $2");
        sandbox.run(&["resume"], YES).exits(0).says("Loop status: finished");
        sandbox.run(&["verify"], "").exits(0);
        sandbox.run(&["undo"], "").exits(0);
        assert_eq!((sandbox.read("add.sh").as_str(), sandbox.worker_calls()), (BUG, 1));
        assert!(!sandbox.root.join("repo").exists());
    }
}

#[test]
fn a_packages_run_is_found_from_the_top() {
    let mut sandbox = Sandbox::with_files(&[("packages/add/add.sh", BUG)]);
    sandbox.codex(&[FIX]);
    let args = [&["packages/add"], &LOOP[1..], &["--allow", "reads", "--check", "true"]].concat();
    sandbox.run(&args, "approve\nstop\n").exits(0);
    sandbox.rename_repo("renamed");
    sandbox.run(&["undo"], "").exits(0).says("Put back 1 file");
    assert_eq!(sandbox.read("packages/add/add.sh"), BUG);
}

#[test]
fn a_workflow_lands_in_the_renamed_folder_though_a_clone_has_its_old_name() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.engine("b", &[MEND]);
    sandbox.flow(FLOW, &[], &["approve", "stop"]).exits(3);
    sandbox.rename_repo("renamed");
    sandbox.run(&["show", "--diff"], "").exits(0).says("$1 + $2");
    sandbox.git(&["clone", "-q", ".", "../repo"]);
    sandbox.run(&["resume", &id_of(&sandbox)], YES).exits(0);
    assert_eq!((sandbox.commits(), sandbox.calls("b")), (2, 1));
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
    fs::remove_dir_all(sandbox.root.join("repo")).unwrap();
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
fn a_clone_is_not_taken_for_the_project() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.engine("b", &[MEND]);
    sandbox.flow(FLOW, &[], &["approve", "stop"]).exits(3);
    let workflow = id_of(&sandbox);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    sandbox.rename_repo("renamed");
    sandbox.git(&["clone", "-q", ".", "../clone"]);
    sandbox.repo = sandbox.root.join("clone");
    sandbox.run(&["resume"], "").exits(1).says("has no run");
    for id in [workflow, id_of(&sandbox)] {
        sandbox.run(&["resume", &id], "").exits(1).says("inside its new place");
    }
}
