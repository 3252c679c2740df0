//! No git command in a worktree reaches the user's repository, and the commit is still theirs.

use super::{Team, UP_TO_THE_QUESTION, YES};
use crate::support::MEND;

const THEIRS: &str = "git for-each-ref | grep -v heads/main; git stash list; cat .git/config
    ls .git/hooks; cat .git/hooks/* 2>/dev/null; git worktree list | wc -l";

#[test]
fn whatever_an_agent_a_set_up_or_a_check_does_with_git_stays_in_the_worktree() {
    let meddle = "git stash; git stash pop; git stash clear; git tag -d v1; git tag v2
        git branch -D other; git push --all; git push origin :other; git gc -q --prune=now
        git config user.name Agent; git config core.autocrlf true; git config commit.gpgSign true
        hook=$(git rev-parse --git-path hooks)/pre-commit; printf '#!/bin/sh\\nexit 1' >$hook
        chmod +x $hook";
    let team =
        Team::building(&format!("{meddle}\n{MEND}; printf 'a\\r\\n' >dos; git switch -c mine"));
    team.program("meddle", &meddle.replace("git stash;", ""));
    team.write("test.sh", format!("meddle\n{}", team.read("test.sh")));
    team.sh("git commit -qa --amend --no-edit");
    team.configure("setup = ['meddle']");
    team.sh(
        "git tag v1; git branch other; git clone -q --bare . ../far; git remote add origin ../far
        echo '# unfinished' >>test.sh; git stash -q",
    );
    team.hook("pre-commit", "echo >>\"$SANDBOX/hooked\"");
    let before = team.sh(THEIRS);
    team.unattended().exits(0);
    assert_eq!(team.sh(THEIRS), before);
    assert_eq!(team.sh("git show --name-only --format=%an"), "Test\n\nadd.sh\ndos");
    assert_eq!((team.git(&["show", "HEAD:dos"]), team.count("hooked")), ("a\r\n".into(), 1));
    assert_eq!(team.sh("git -C ../far branch --list other"), "  other");
}

#[test]
fn a_set_up_does_not_install_hooks_in_the_users_global_folder() {
    let team = Team::building(MEND);
    team.sh("mkdir ../hooks; git config --global core.hooksPath \"$SANDBOX/hooks\"");
    team.configure("setup = [['sh', '-c', 'touch $(git rev-parse --git-path hooks)/pre-push']]");
    team.unattended().exits(0);
    assert_eq!(team.sh("ls ../hooks"), "");
}

#[test]
fn the_worktree_has_the_history_and_the_tags() {
    let team =
        Team::building(&format!("git describe --tags >version && git diff --quiet main && {MEND}"));
    team.sh("git tag v1");
    team.unattended().exits(0);
    assert_eq!(team.read("version"), "v1\n");
}

#[test]
#[ignore = "slow"]
fn a_run_that_merged_and_paused_outlives_the_users_gc() {
    let team = Team::building(MEND);
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.sh("sed -i.old '1i\\\n# Adds.' test.sh; rm test.sh.old; git commit -qam Moved; echo mine >>add.sh");
    team.resume(&[], YES).exits(3).says("in the way");
    team.sh("git checkout add.sh; git commit -q --amend -m Rewritten
        git reflog expire --expire=now --all; git gc -q --prune=now");
    team.resume(&[], YES).exits(0);
    assert_eq!(team.log("main"), "Change, Rewritten, Fix add");
    team.sh("git fsck");
}

#[test]
fn an_agent_that_checks_out_main_does_not_undo_what_others_commit() {
    let team = Team::building(&format!("git checkout -q main; {MEND}"));
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.sh("echo 1 >theirs; git add theirs; git commit -qm Theirs");
    team.resume(&[], YES).exits(0);
    assert_eq!(team.sh("git show --name-only --format=; cat theirs"), "add.sh\n1");
}

#[test]
#[ignore = "slow"]
fn settings_that_depend_on_the_branch_or_the_folder_apply_as_in_the_checkout() {
    for (condition, flags, author) in [
        ("onbranch:main", &[][..], "Work"),
        ("gitdir:**/repo/.git", &[], "Work"),
        ("onbranch:feature/**", &["--branch", "feature/add"], "Work"),
        ("onbranch:main", &["--branch", "feature/add"], "Test"),
        ("gitdir:**/dev-agent-worktrees/", &[], "Test"),
    ] {
        let team = Team::building(MEND);
        team.sh(&format!(
            "git config --file ../home/work user.name Work
            git config --global 'includeIf.{condition}.path' work"
        ));
        team.deliver(&[&["--unattended"], flags].concat(), "").exits(0);
        assert_eq!(team.sh("git log --all --grep Fix --format=%an"), author, "{condition}");
    }
}

#[test]
#[ignore = "slow"]
fn hooks_see_the_branch_that_the_commit_is_for() {
    let team = Team::building(MEND);
    team.hook(
        "pre-commit",
        "git branch --show-current | grep ^feature/ && git remote get-url origin",
    );
    team.sh("git remote add origin ../far; git switch -qc feature/a");
    team.unattended().exits(0);
    assert_eq!(team.log("feature/a"), "Change, Fix add");

    team.sh("git switch -q main");
    team.unattended().exits(3).says("--branch NAME");
    team.resume(&["--branch", "feature/a"], "").exits(3).says("feature/a is there already");
    team.resume(&["--branch", "feature/b"], "").exits(0).says("on feature/b");
    assert_eq!([team.log("main"), team.log("feature/b")], ["Change", "Change, Fix add"]);
    team.is_tidy();
}

#[test]
fn a_branch_that_cannot_be_made_is_refused_before_the_run() {
    let team = Team::building(MEND);
    for (name, cause) in
        [("main", "there already"), ("main/a", "there already"), ("a..b", "does not allow")]
    {
        team.deliver(&["--branch", name], "").exits(2).says(cause);
    }
    team.deliver(&["--branch", "a", "--land", "current"], "").exits(2).says("leave out --land");
    assert!(team.runs().is_empty());
}

#[test]
fn verify_looks_at_a_delivered_branch_until_it_is_merged() {
    let team = Team::building(MEND);
    team.deliver(&["--unattended", "--land", "branch"], "").exits(0);
    let branch = team.run_branch();
    team.run(&["verify"], "").exits(0).says(&format!("the branch {branch}"));
    team.sh(&format!("git switch -q {branch}; echo >>add.sh"));
    team.run(&["verify"], "").exits(1).says("the working tree");
    team.sh("git commit -qam More; git switch -q main");
    team.run(&["verify"], "").exits(1).says("add.sh");
}

#[test]
fn a_stash_that_was_made_in_the_worktree_outlives_the_landing() {
    let team = Team::building(&format!("echo mine >idea; git stash -qu; {MEND}"));
    team.unattended().exits(0).says("The worktree is still there").says("a stash");
    team.resume(&[], "").exits(1).says("has passed");
    assert_eq!(
        team.sh("cd ../home/dev-agent-worktrees/* && git stash pop >/dev/null && cat idea"),
        "mine"
    );
    team.resume(&[], "").exits(1);
    assert_eq!(team.sh("cat ../home/dev-agent-worktrees/*/idea"), "mine");
    team.run(&["prune", "--older-than", "0s", "--force"], "").exits(0);
    assert_eq!(team.sh("ls ../home/dev-agent-worktrees"), "");
}
