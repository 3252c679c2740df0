//! A workflow works wherever git does.

use super::{Team, UP_TO_THE_QUESTION, YES};
use crate::support::MEND;

/// The run pauses, the branch moves, and the change is merged onto it and lands.
#[track_caller]
fn lands_on_a_moved_branch(team: &Team) {
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.sh("echo 1 >theirs; git add theirs; git commit -qm Theirs");
    team.resume(&[], YES).exits(0);
    assert!(team.log("HEAD").ends_with("Theirs, Fix add") && team.read("add.sh").contains('+'));
    assert_eq!(team.sh("git status --short"), "");
    team.run(&["verify"], "").exits(0);
    team.is_tidy();
}

#[test]
#[ignore = "slow"]
fn in_each_layout_of_a_repository() {
    let bare =
        "git clone -q --bare . ../bare; cd ../bare; git config extensions.worktreeConfig true
        git worktree add -q ../linked main; git -C ../linked config --worktree core.bare false";
    let files =
        "mv .git ../old; git init -q --object-format=sha256; git add -A; git commit -qm Change";
    for (script, folder) in [
        ("git init -q --separate-git-dir ../apart", "repo"),
        (bare, "linked"),
        (
            "git commit -q --allow-empty -m Two; git clone -q --depth 1 \"file://$PWD\" ../shallow",
            "shallow",
        ),
        ("git clone -q --shared . ../borrower", "borrower"),
        (
            "mkdir far; : >far/away; git add -A; git commit -qm Far; git sparse-checkout set --cone near",
            "repo",
        ),
        (files, "repo"),
        ("git branch dev-agent", "repo"),
        ("git switch -qc dev-agent", "repo"),
        ("git config merge.verifySignatures true", "repo"),
    ] {
        println!("{script}");
        let mut team = Team::building(MEND);
        team.sh(script);
        team.0.repo = team.root.join(folder);
        lands_on_a_moved_branch(&team);
    }
}

#[test]
fn beside_a_branch_called_dev_agent_the_delivered_one_has_a_hyphen() {
    let team = Team::building(MEND);
    team.sh("git branch dev-agent");
    team.deliver(&["--unattended", "--land", "branch"], "").exits(0);
    assert_eq!(team.log(&team.run_branch().replace('/', "-")), "Change, Fix add");
}

#[test]
fn a_filter_finds_its_key_and_its_store_in_gits_folder() {
    let team = Team::building(&format!("grep -q plain a.secret && {MEND}; echo new >b.secret"));
    team.program(
        "vault",
        r#"store=$(git rev-parse --git-dir)/vault; [ -f "$store/key" ] || exit 1
        if [ "$1" = smudge ]; then cat "$store/objects/$(cat)"; exit; fi
        text=$(cat); id=$(echo "$text" | cksum | tr -d ' '); echo "$id"
        [ -f "$store/objects/$id" ] || echo "$text" >"$store/objects/$id""#,
    );
    team.sh("mkdir -p .git/vault/objects; : >.git/vault/key; git config filter.vault.required true
        git config filter.vault.clean 'vault clean'; git config filter.vault.smudge 'vault smudge'
        echo '*.secret filter=vault' >.gitattributes; echo plain >a.secret; git add -A; git commit -qm Key");
    lands_on_a_moved_branch(&team);
    assert_eq!(team.read("b.secret"), "new\n");
    assert!(!team.sh("git show HEAD:b.secret").contains("new"));
}

#[test]
#[ignore = "slow"]
fn a_read_only_folder_goes_with_the_worktree() {
    let mut team = Team::building(MEND);
    team.sh("echo cache >.gitignore; echo 'mkdir -p cache/a; touch cache/a/b; chmod -R a-w cache' >>test.sh
        git add -A; git commit -qm Cache");
    // Root can remove anything, unless it gives that up.
    if nix::unistd::geteuid().is_root() {
        let binary = team.binary.display().to_string();
        team.program(
            "humble",
            &format!("exec setpriv --bounding-set -dac_override '{binary}' \"$@\""),
        );
        team.0.binary = team.root.join("bin/humble");
    }
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.run(&["prune", "--older-than", "0s", "--force"], "").exits(0);
    team.unattended().exits(0).never_says("still there");
    assert!(team.copies_in_use().is_empty());
    team.builds("touch notes");
    team.unattended().exits(0);
}

#[test]
fn a_git_that_is_too_old_is_named_before_the_run() {
    let team = Team::building(MEND);
    let git = team.sh("readlink ../bin/git; rm ../bin/git");
    team.program(
        "git",
        &format!(
            "case \"$*\" in *--version) echo git version 2.25.1;; *) exec {git} \"$@\";; esac"
        ),
    );
    team.unattended().exits(1).says("needs 2.34 or later");
    team.run(&["doctor"], "").exits(1).says("needs 2.34 or later");
    assert!(team.runs().is_empty());
}

#[test]
#[ignore = "needs git 2.34, in DEV_AGENT_TEST_OLD_GIT"]
fn with_the_oldest_git() {
    let team = Team::building(MEND);
    team.sh(&format!("ln -sf '{}' ../bin/git", std::env::var("DEV_AGENT_TEST_OLD_GIT").unwrap()));
    assert!(team.sh("git --version").contains("2.34"));
    team.configure("signoff = true");
    lands_on_a_moved_branch(&team);

    team.builds("echo ours >theirs");
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.sh("echo 2 >theirs; git commit -qam Again");
    team.resume(&[], YES).exits(3).says("conflicts with it in theirs");
    team.resume(&["--branch", "ours"], YES).exits(0);
}

#[test]
fn with_another_state_folder_the_worktree_is_still_in_the_home_folder() {
    let mut team = Team::building(&format!("{MEND}; pwd >\"$SANDBOX/where\""));
    team.0.set("XDG_STATE_HOME", team.root.join(".state").display().to_string());
    team.unattended().exits(0);
    assert!(team.sh("cat ../where").contains("home/dev-agent-worktrees/"));
}
