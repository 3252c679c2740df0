//! The branch moves while the run works.

use std::fs;
use std::path::PathBuf;

use super::{Team, UP_TO_THE_QUESTION, YES};
use crate::support::MEND;

/// A run that waits at its question while `script` is committed on main.
fn overtaken(team: Team, script: &str) -> Team {
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.sh(&format!("{script}; git add -A; git commit -qm Theirs"));
    team
}

#[test]
fn the_change_is_merged_and_checked_again_and_the_yes_holds() {
    let team = overtaken(Team::building(MEND), "echo 1 >theirs; echo 'test -f theirs' >>test.sh");
    let checked = team.outcomes("ran").len();
    team.resume(&[], "approve\n").exits(0);
    assert_eq!(team.log("main"), "Change, Theirs, Fix add");
    assert_eq!(team.outcomes("ran").len(), checked + 1);

    team.run(&["verify", "--commit", "main"], "").exits(0).never_says("weakened");
    team.run(&["show", "--diff"], "").exits(0).says("add.sh").never_says("theirs");
    team.is_tidy();
}

#[test]
fn a_merge_that_breaks_a_check_does_not_land() {
    let team = overtaken(Team::building(MEND), "echo '[ $(add 2 2) = 0 ]' >>test.sh");
    team.resume(&[], "approve\nstop\n").says("test did not pass");
    assert_eq!(team.log("main"), "Change, Theirs");
}

#[test]
fn a_merge_that_changes_an_approved_file_is_asked_again() {
    let team = Team::building(&format!("{MEND}; echo ours >>list"));
    team.sh("seq 20 >list; git add -A; git commit -qm List");
    let team = overtaken(team, "{ echo theirs; seq 20; } >list");
    team.resume(&[], "approve\nstop\n").exits(3);
    assert_eq!(team.log("main"), "Change, List, Theirs");
    team.resume(&[], "approve\n").exits(0);
    assert_eq!(team.sh("grep '[a-z]' list"), "theirs\nours");
}

#[test]
fn a_conflict_touches_nothing_and_can_be_resolved_by_hand() {
    let team =
        overtaken(Team::building(MEND), "echo 'add() { expr $1 - $2; }' >add.sh; echo 1 >theirs");
    team.resume(&[], "approve\n")
        .exits(3)
        .says("conflicts with it in add.sh")
        .says("git merge main");
    let inside = format!("cd '{}'", team.worktree().display());
    assert_eq!(
        team.sh(&format!("git status --short; {inside}; sh test.sh; git status --short")),
        ""
    );

    team.sh(&format!("{inside}; git merge main || echo 'add() {{ expr $1 + $2; }}' >add.sh; git commit -qam Merge"));
    team.resume(&[], YES).exits(0).says("+add() { expr $1 + $2; }");
    assert_eq!(team.log("main"), "Change, Theirs, Fix add");
    assert_eq!(team.sh("git show --name-only --format="), "add.sh");
    assert_eq!(team.run(&["show", "--json"], "").json()["changes"]["totalFiles"], 1);
}

#[test]
fn a_conflict_can_be_left_on_the_runs_branch() {
    let team = overtaken(Team::building(MEND), "echo 'add() { :; }' >add.sh");
    team.resume(&[], "approve\n").exits(3);
    team.resume(&["--land", "branch"], "").exits(0);
    assert_eq!(
        [team.log("main"), team.log(&team.run_branch())],
        ["Change, Theirs", "Change, Fix add"]
    );
}

#[test]
fn a_commit_that_the_user_took_back_does_not_return() {
    let team = Team::building(&format!("{MEND}; git -C \"$SANDBOX/repo\" reset -q --hard HEAD^"));
    team.sh("echo 1 >regret; git add -A; git commit -qm Regret");
    team.unattended().exits(0);
    assert_eq!((&*team.log("main"), team.repo.join("regret").exists()), ("Change, Fix add", false));
}

#[test]
fn dependencies_that_a_merge_brings_are_installed_and_its_checks_are_no_tampering() {
    let manifest = r#"{"scripts": {"test": "sh test.sh"}}"#;
    let theirs =
        r#"{"scripts": {"test": "sh -e test.sh", "lint": "true"}, "dependencies": {"a": "1"}}"#;
    let team = Team::building(&format!(
        "{MEND}; cd \"$SANDBOX/repo\"; echo '{theirs}' >package.json; git commit -qam Theirs"
    ));
    team.program(
        "npm",
        r#"case $1 in install) echo >>"$SANDBOX/installed" ;; *) sh test.sh ;; esac"#,
    );
    team.sh(&format!(
        "rm dev-agent.toml; echo '{manifest}' >package.json; git add -A; git commit -qm Node"
    ));
    team.unattended().exits(0);
    assert_eq!((&*team.log("main"), team.count("installed")), ("Change, Node, Theirs, Fix add", 1));
}

#[test]
#[ignore = "slow"]
fn runs_at_the_same_time_land_one_after_another_and_none_merges_twice() {
    const RUNS: usize = 4;
    let together =
        format!("while [ $(wc -l <\"$SANDBOX/built\") -lt {RUNS} ]; do sleep 0.05; done");
    let team = Team::building(&format!("{MEND}; echo 1 >file-$$; {together}"));
    std::thread::scope(|scope| {
        for _ in 0..RUNS {
            scope.spawn(|| _ = team.unattended().exits(0));
        }
    });
    assert_eq!(team.log("main"), format!("Change{}", ", Fix add".repeat(RUNS)));
    let merges = |run: &PathBuf| {
        fs::read_to_string(run.join("journal.jsonl")).unwrap().matches("{\"merged\":").count()
    };
    let mut merges: Vec<_> = team.runs().iter().map(merges).collect();
    merges.sort();
    assert_eq!((merges, &*team.sh("git status --short")), (vec![0, 1, 1, 1], ""));
    team.is_tidy();
}
