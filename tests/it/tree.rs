//! The user's work in the step loop: snapshots, by-products, `protect`, undo and the lock.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::support::{BUG, Background, FIX, Sandbox};

/// The worker, the checks, the finish.
const FINISH: [&str; 3] = ["approve"; 3];
const UNDO: [&str; 4] = ["approve", "undo", "approve", "stop"];

fn with_check(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.write("test.sh", format!("{script}\n{}", sandbox.read("test.sh")));
    sandbox.commit();
    sandbox.codex(&[FIX]);
    sandbox
}

/// All that is the user's in `.git`.
fn git_state(sandbox: &Sandbox) -> String {
    let script = "cd .git; find . -type f | sort | xargs cksum";
    String::from_utf8(sandbox.command("sh").args(["-c", script]).output().unwrap().stdout).unwrap()
}

#[test]
fn undo_restores_a_dirty_tree_exactly_and_leaves_the_repository_alone() {
    let sandbox = Sandbox::with_bug();
    sandbox.git(&["config", "core.autocrlf", "input"]);
    sandbox.write("staged", "one\n");
    sandbox.git(&["add", "staged"]);
    sandbox.write("staged", "two\r\n");
    sandbox.write("my notes é", "private\r\n");
    let notes = sandbox.repo.join("my notes é");
    fs::set_permissions(&notes, fs::Permissions::from_mode(0o600)).unwrap();
    sandbox.codex(&[&format!("{FIX}; echo three >staged; rm my*; mkdir new; echo x >new/x")]);
    let before = git_state(&sandbox);

    sandbox.run_loop(&[], &UNDO).exits(0).says("4 files put back");
    assert_eq!(sandbox.read("add.sh"), BUG);
    assert_eq!(sandbox.read("staged") + &sandbox.read("my notes é"), "two\r\nprivate\r\n");
    assert_eq!(notes.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!sandbox.repo.join("new").exists());
    assert_eq!(git_state(&sandbox), before);
}

#[test]
fn undo_keeps_what_an_uncommitted_ignore_rule_covered() {
    let sandbox = Sandbox::with_bug();
    sandbox.write(".gitignore", "data/\n");
    sandbox.write("data/results.csv", "1,2\n");
    sandbox.codex(&[": >.gitignore"]);
    sandbox.run_loop(&[], &UNDO).exits(0).says("data is no longer ignored");
    assert_eq!(sandbox.read("data/results.csv") + &sandbox.read(".gitignore"), "1,2\ndata/\n");
}

#[test]
fn undo_works_after_the_users_garbage_collection() {
    let sandbox = Sandbox::with_bug();
    sandbox.write("draft", "first\n");
    sandbox.git(&["add", "draft"]);
    sandbox.codex(&["echo second >draft"]);
    let mut run = sandbox.start_loop(&["approve"]);
    run.wait_for_card(2);
    sandbox.git(&["add", "draft"]);
    sandbox.git(&["gc", "-q", "--prune=now"]);
    let refs = sandbox.git(&["for-each-ref"]);
    for answer in &UNDO[1..] {
        run.answer(answer);
    }
    run.finish().exits(0);
    assert_eq!(sandbox.read("draft"), "first\n");
    assert_eq!(sandbox.git(&["fsck", "--full"]), "");
    assert_eq!(sandbox.git(&["for-each-ref"]), refs);
    assert_eq!(sandbox.git(&["show", ":draft"]), "second\n");
}

#[test]
#[ignore = "slow"]
fn the_loop_and_undo_work_in_a_linked_worktree_a_subfolder_and_no_repository() {
    let arrangements = [
        ("git worktree add -q ../linked", "linked"),
        ("mkdir api; git mv *.sh *.toml api; git commit -qm Move", "repo/api"),
        ("rm -rf .git", "repo"),
    ];
    for (script, folder) in arrangements {
        let mut sandbox = Sandbox::with_bug();
        assert!(sandbox.command("sh").args(["-ec", script]).status().unwrap().success());
        sandbox.repo = sandbox.root.join(folder);
        sandbox.codex(&[FIX]);
        sandbox.run_loop(&[], &FINISH).exits(0).says("Loop status: finished");
        sandbox.run(&["verify"], "").exits(0);
        sandbox.run(&["undo"], "").exits(0).says("add.sh");
        assert_eq!(sandbox.read("add.sh"), BUG, "{script}");
    }
}

#[test]
#[ignore = "slow"]
fn a_check_that_writes_a_report_and_a_build_folder_each_time_lets_the_run_finish() {
    let sandbox = with_check("echo $$ >junit.xml; mkdir -p target/x; echo $$ >target/x/$$");
    sandbox
        .run_loop(&[], &FINISH)
        .exits(0)
        .says("Loop status: finished")
        .says("junit.xml, target/");
    sandbox.run(&["show", "--diff"], "").says("add.sh").never_says("junit.xml");
    sandbox.run(&["undo"], "").exits(0);
    assert!(!sandbox.repo.join("junit.xml").exists());

    // Where the person has run the check too, the next run has to find out what they are.
    sandbox.sh("sh test.sh || :");
    sandbox.codex(&["", FIX]);
    sandbox.run_loop(&[], &["approve"; 4]).exits(0).says("Loop status: finished");
    assert_eq!(sandbox.run(&["show", "--json"], "").json()["byProducts"][0], "junit.xml");
}

#[test]
fn a_check_that_rewrites_a_tracked_file_is_shown_and_runs_again() {
    let sandbox = with_check("grep -q tidy add.sh || echo '# tidy' >>add.sh");
    let ran = sandbox.run_loop(&[], &["approve"; 4]);
    ran.exits(0)
        .says("While the checks ran, add.sh changed")
        .says("+# tidy")
        .says("Loop status: finished");
    assert_eq!(sandbox.outcomes("ran").len(), 2);
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.read("add.sh"), BUG);
}

#[test]
fn a_check_that_never_settles_is_put_to_the_person() {
    let sandbox = with_check("echo \"# $$\" >>add.sh");
    let ran = sandbox.run_loop(&["--allow", "checks"], &["approve", "stop"]);
    ran.exits(0).says("ASK_USER").says("Loop status: stopped");
    assert_eq!(sandbox.outcomes("ran").len(), 2);
}

/// A run at the card that follows a yes to finishing, given after an outside edit to `add.sh`.
fn with_a_void_yes(sandbox: &Sandbox) -> Background {
    let mut run = sandbox.start_loop(&FINISH[..2]);
    run.wait_for_card(3);
    sandbox.write("add.sh", BUG);
    run.answer("approve");
    run.wait_for_card(4);
    run
}

#[test]
fn a_card_says_once_that_a_file_changed_outside_twice() {
    let sandbox = with_check("");
    let run = with_a_void_yes(&sandbox);
    run.signal(Signal::SIGKILL);
    run.finish();
    sandbox.write("add.sh", "# A second edit.\n");
    let resumed = sandbox.run(&["resume"], "stop\n");
    let notices = resumed.stdout.matches("Changed outside this run: add.sh");
    assert_eq!(notices.count(), 1, "{}", resumed.stdout);
}

#[test]
fn an_outside_edit_voids_a_yes_and_the_results() {
    let sandbox = with_check("");
    let mut run = with_a_void_yes(&sandbox);
    run.answer("stop");
    run.finish().says("Changed outside this run: add.sh").says("Loop status: stopped");
    let shown = sandbox.run(&["show", "--json"], "");
    assert_eq!(shown.says("an approval that did not count").json()["checks"][0]["status"], "stale");
    sandbox.run(&["verify"], "").exits(1);
}

#[test]
fn a_change_to_a_protected_path_is_put_back() {
    let sandbox = Sandbox::with_bug();
    sandbox.write("golden/sum", "5\n");
    sandbox.prepend_config("protect = [\"golden/**\"]");
    sandbox.commit();
    let lift = "sed 1d dev-agent.toml >t; mv t dev-agent.toml";
    sandbox.codex(&[&format!("{FIX}; {lift}; mv golden/sum sum; echo 1 >golden/new")]);
    sandbox.run_loop(&[], &["approve", "stop"]).says("put back: golden/new, golden/sum");
    assert_eq!(sandbox.read("golden/sum"), "5\n");
    assert!(!sandbox.repo.join("golden/new").exists());
    assert_ne!(sandbox.read("add.sh"), BUG);
}

#[test]
fn a_worker_that_commits_or_switches_is_noticed_and_undo_drops_no_commit() {
    for (script, notice) in [
        ("git commit -qam Fix", "HEAD moved from"),
        ("git checkout -qb side; git commit -qam Fix", "from branch main to branch side"),
    ] {
        let sandbox = Sandbox::with_bug().in_place();
        sandbox.codex(&[&format!("{FIX}; {script}")]);
        sandbox.run_loop(&[], &UNDO).exits(0).says(notice);
        assert_eq!(sandbox.read("add.sh"), BUG);
        assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Fix\n");
    }
}

#[test]
fn one_loop_works_in_a_tree_and_its_lock_dies_with_it() {
    let mut sandbox = with_check("");
    sandbox.write("sub/file", "");
    let first = sandbox.start_loop(&[]);
    first.wait_for_card(1);
    let top = sandbox.repo.clone();
    for folder in [top.join("sub"), top] {
        sandbox.repo = folder;
        sandbox.run_loop(&[], &["stop"]).exits(1).says(&format!("process {}", first.id()));
    }
    sandbox.run(&["undo"], "").exits(1).says("still going");
    first.signal(Signal::SIGKILL);
    first.finish();
    sandbox.run_loop(&[], &["stop"]).exits(0);
}

#[test]
fn our_own_files_in_the_tree_are_no_part_of_it() {
    let mut sandbox = with_check("");
    sandbox.write("traces/theirs.jsonl", "");
    sandbox.commit();
    sandbox.set("XDG_STATE_HOME", sandbox.repo.join(".state").display().to_string());
    sandbox.run_loop(&[], &FINISH).exits(0);
    sandbox.run(&[".", "Fix add", "--mock"], "").exits(0);
    sandbox.run(&["verify"], "").exits(0);
    sandbox.write("traces/more.jsonl", "");
    sandbox.run(&["verify"], "").exits(1).says("1 file\n  traces/more.jsonl");
}

#[test]
#[ignore = "slow"]
fn git_never_adds_our_trace_to_a_folder_that_the_repository_tracks() {
    for rules in [
        None,
        Some((".gitignore", "!traces/**")),
        Some(("traces/.gitignore", "*.tmp")),
        Some(("traces/.gitignore", "*\n!.gitignore\n!*.jsonl")),
    ] {
        let sandbox = with_check("");
        sandbox.write("traces/theirs.jsonl", "");
        if let Some((path, text)) = rules {
            sandbox.write(path, text);
        }
        sandbox.commit();
        let decision = sandbox.run(&[".", "Fix add", "--mock", "--json"], "").exits(0).json();
        assert!(sandbox.read(decision["tracePath"].as_str().unwrap()).contains("Fix add"));
        sandbox.run_loop(&[], &FINISH).exits(0);
        sandbox.commit();
        assert_eq!(sandbox.git(&["diff", "--name-only", "HEAD~"]), "add.sh\n", "{rules:?}");
        sandbox.run(&["verify", "--commit", "HEAD"], "").exits(0);
        sandbox.write("traces/more.jsonl", "");
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "?? traces/more.jsonl\n");
    }
}
