//! What lands, where, and what happens to the user's own files.

use super::{Team, YES};
use crate::support::MEND;

/// Every file's checksum and every index entry, but for `add.sh`.
const FINGERPRINT: &str = "{ find . -path ./.git -prune -o -type f -exec cksum {} + | sort
    git ls-files --stage; git stash list; } | grep -v add.sh";

#[test]
fn staged_unstaged_untracked_and_ignored_files_survive() {
    let team = Team::building(MEND);
    team.sh("echo .env >.gitignore; echo 1 >both; echo 1 >edited; echo 1 >gone; git add -A
        git commit -qm Files; git config merge.autoStash true
        echo 2 >both; echo new >staged; git add both staged; echo 3 >both; echo 2 >edited; rm gone
        echo mine >'notes é.txt'; echo KEY=1 >.env");
    let before = (team.sh(FINGERPRINT), team.sh("git status --short"));
    team.deliver(&[], YES).exits(0).says("uncommitted edits are left out").says("Landed");

    assert_eq!((team.sh(FINGERPRINT), team.sh("git status --short")), before);
    assert_eq!(team.log("main"), "Change, Files, Fix add");
    assert_eq!(team.sh("git show --name-only --format='%an, %cn'"), "Test, Test\n\nadd.sh");
    team.sh("sh test.sh; git fsck --no-dangling");
    team.is_tidy();
}

#[test]
fn nothing_in_the_way_is_overwritten_or_stashed() {
    let cases = [
        ("echo '# mine' >>add.sh", "add.sh", "git checkout add.sh"),
        ("echo '# mine' >>add.sh; git add add.sh", "add.sh", "git checkout HEAD add.sh"),
        ("echo '# mine' >new", "new", "rm new"),
        ("echo '# mine' >local", "local", "rm local"),
    ];
    for (edit, path, clear) in cases {
        let team = Team::building(&format!("{MEND}; : >.gitignore; echo 1 >new; echo 1 >local"));
        team.sh("echo local >.gitignore; git add -A; git commit -qm Ignore");
        team.configure("not_needed = ['local']");
        team.sh(&format!("git config merge.autoStash true; {edit}"));
        let before = (team.sh(FINGERPRINT), team.read("add.sh"));
        team.unattended().exits(3).says("is in the way").says(path).says("--land branch");
        assert_eq!((team.sh(FINGERPRINT), team.read("add.sh")), before);
        assert_eq!(team.log("main"), "Change, Ignore");

        team.sh(clear);
        team.resume(&[], "").exits(0);
        assert_eq!((&*team.log("main"), team.count("built")), ("Change, Ignore, Fix add", 1));
    }
}

#[test]
fn an_agents_own_commits_are_squashed_and_by_products_stay_behind() {
    let team = Team::building(&format!(
        "{MEND}; git commit -qam One; git switch -qc elsewhere
        echo 1 >tool; chmod +x tool; ln -s tool link; git add -A; git commit -qm Two; git rm -q old"
    ));
    team.sh("echo 1 >old; echo 'date >junit.xml' >>test.sh; git add -A; git commit -qm Report");
    // The SHA-256 of "1\n", and of the link's target.
    team.deliver(&[], YES)
        .exits(0)
        .says("100755 4355a46b19d3  tool")
        .says("120000 7c9bbe5ec9b3  link");
    assert_eq!(team.log("main"), "Change, Report, Fix add");
    assert_eq!(
        team.sh("git show --name-status --no-renames --format="),
        "M\tadd.sh\nA\tlink\nD\told\nA\ttool"
    );
    assert_eq!(team.sh("git status --short"), "");
}

#[test]
fn it_lands_on_the_branch_that_it_started_from() {
    let team = Team::building(&format!("{MEND}; git -C \"$SANDBOX/repo\" switch -qc other"));
    team.unattended().exits(0).says("on main");
    assert_eq!([team.log("main"), team.log("HEAD")], ["Change, Fix add", "Change"]);
    assert_eq!(team.sh("git status --short --branch"), "## other");

    let mut team = Team::building(MEND);
    team.sh("git worktree add -qb feature ../linked");
    team.0.repo = team.root.join("linked");
    team.unattended().exits(0).says("on feature");
    assert_eq!([team.log("feature"), team.log("main")], ["Change, Fix add", "Change"]);
    assert_eq!(team.sh("sh test.sh; git status --short"), "");
    team.is_tidy();
}

#[test]
#[ignore = "slow"]
fn with_no_branch_to_move_it_pauses_and_can_stop_at_its_own() {
    let rebase = "git commit -q --allow-empty -m Mine; git rebase -q --exec false HEAD^ || :";
    let cases = [
        ("git switch -q --detach", ":", "detached HEAD"),
        (":", "git switch -qc other; git branch -qD main", "main is gone"),
        (":", rebase, "being rebased"),
    ];
    for (before, meanwhile, cause) in cases {
        let team = Team::building(&format!("{MEND}; cd \"$SANDBOX/repo\"; {meanwhile}"));
        team.sh(before);
        team.unattended().exits(3).says(cause).says("--land branch");
        let ended = team.resume(&["--land", "branch", "--json"], "").exits(0).json();
        let branch = team.run_branch();
        assert_eq!(ended["commit"], team.sh(&format!("git rev-parse {branch}")));
        assert!(team.log(&branch).ends_with(", Fix add") && !team.log("HEAD").contains("Fix add"));
        assert!(!team.worktree().exists());
    }
}

#[test]
fn a_yes_is_void_once_a_byte_or_a_mode_differs() {
    for edit in ["echo '# later' >>add.sh", "chmod +x add.sh"] {
        let team = Team::building(MEND);
        let arguments = team.arguments(&[]);
        let mut run = team.start(&arguments, &["approve"]);
        run.wait_for_card(2);
        team.sh(&format!("cd '{}'; {edit}", team.worktree().display()));
        run.answer("approve");
        run.finish().exits(3).says("does not count");
        assert_eq!(team.log("main"), "Change");

        let checked = team.outcomes("ran").len();
        team.resume(&[], "").exits(3).says("APPROVE");
        assert_eq!(team.outcomes("ran").len(), checked + 1);
        team.resume(&[], YES).exits(0);
        team.sh("test -x add.sh || grep -q later add.sh");
    }
}

#[test]
fn an_edit_after_the_yes_does_not_land_on_it() {
    let team = Team::building(MEND);
    team.sh("echo '# mine' >>add.sh");
    team.deliver(&[], YES).exits(3).says("is in the way");
    team.sh(&format!(
        "git checkout add.sh; echo '# later' >>'{}/add.sh'",
        team.worktree().display()
    ));
    team.resume(&[], "stop\n").exits(3).says("+# later");
    assert_eq!(team.log("main"), "Change");
}

#[test]
fn a_run_in_a_subfolder_checks_there_and_lands_all_that_it_changed() {
    let mut team = Team::building(&format!("{MEND}; echo 2 >../../shared"));
    team.sh("mkdir -p 'packages/my api'; git mv *.* 'packages/my api'; echo 1 >shared
        git add -A; git commit -qm Move");
    team.0.repo = team.repo.join("packages/my api");
    team.deliver(&[], YES).exits(0).says("../../shared");
    assert_eq!(team.sh("git show --name-only --format="), "packages/my api/add.sh\nshared");
    team.run(&["verify"], "").exits(0);
    team.is_tidy();
}

#[test]
fn a_run_that_changed_nothing_makes_no_commit() {
    let team = Team::building(":");
    team.sh(&format!("{MEND}; git commit -qam Mended"));
    assert!(team.deliver(&["--unattended", "--json"], "").exits(0).json()["commit"].is_null());
    assert_eq!(team.log("main"), "Change, Mended");
    team.is_tidy();
}
