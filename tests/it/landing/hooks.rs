//! The commit is the user's: their identity, signature and hooks.

use std::fs;

use super::{Team, YES};
use crate::support::{Lifeline, MEND};

const SIGNS: &str = r#"cat >/dev/null; echo '[GNUPG:] BEGIN_SIGNING' >&2; echo '[GNUPG:] SIG_CREATED D' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\n\nsigned\n-----END PGP SIGNATURE-----\n'"#;

#[test]
fn a_hook_that_refuses_pauses_the_run_and_the_builder_can_be_told() {
    let team = Team::building(&format!(
        "{MEND}; grep -q 'Add a licence' \"$SANDBOX/prompt\" && echo MIT >LICENSE"
    ));
    team.hook("pre-commit", "date >litter; test -f LICENSE || { echo 'no licence'; exit 1; }");
    team.unattended().exits(3).says("refused the commit").says("no licence");
    assert_eq!(team.log("--all"), "Change");
    assert!(!team.worktree().join("litter").exists());

    team.resume(&["--note", "Add a licence"], "").exits(0);
    assert_eq!(team.sh("git show --name-only --format="), "LICENSE\nadd.sh");
}

#[test]
fn what_a_hook_rewrites_never_lands() {
    let team = Team::building(MEND);
    team.hook("pre-commit", "echo '# formatted' >>add.sh; git add add.sh");
    team.deliver(&[], YES).exits(3).says("hook rewrote the change (add.sh)");
    assert_eq!(team.log("--all"), "Change");
    assert!(!fs::read_to_string(team.worktree().join("add.sh")).unwrap().contains("formatted"));

    // The files are as they were, so the yes still holds.
    team.sh("rm .git/hooks/pre-commit");
    team.resume(&[], "").exits(0);
    assert!(!team.read("add.sh").contains("formatted"));
}

#[test]
fn relative_hooks_are_the_checkouts_and_see_none_of_our_settings() {
    let team = Team::building(&format!("{MEND}; echo 'exit 1' >hooks/commit-msg"));
    team.hook("commit-msg", r#"printf '\nHooked: %s\n' "${LC_ALL-none}" >>"$1""#);
    team.sh("mkdir hooks; mv .git/hooks/commit-msg hooks; git add -A; git commit -qm Hooks
        git config core.hooksPath hooks");
    team.unattended().exits(0);
    assert!(team.sh("git log -1 --format=%B").ends_with("Hooked: none"));
}

#[test]
fn a_missing_identity_or_signature_is_found_before_any_agent_is_paid() {
    let team = Team::building(MEND);
    team.sh("git config --global --remove-section user; git config user.useConfigOnly true");
    team.unattended().exits(1).says("does not know who you are").says("user.email");
    team.is_tidy();

    team.program("signer", "echo 'no secret key' >&2; exit 2");
    team.sh("git config user.name Me; git config user.email me@example.com
        git config commit.gpgSign true; git config gpg.program signer");
    team.resume(&[], "").exits(1).says("cannot sign").says("no secret key");
    team.is_tidy();
    assert_eq!(team.count("built"), 0);

    team.program("signer", SIGNS);
    team.resume(&[], "").exits(0);
    let commit = team.sh("git cat-file commit main");
    assert!(commit.contains("author Me") && commit.contains("gpgsig"), "{commit}");
}

#[test]
fn a_hook_ends_with_the_run() {
    let team = Team::building(MEND);
    let lifeline = team.lifeline();
    team.hook("pre-commit", &format!("{}; : >\"$SANDBOX/hooked\"; sleep 600", Lifeline::HOLD));
    let run = team.start(&team.arguments(&["--unattended"]), &[]);
    team.wait_for_file("hooked");
    run.signal(nix::sys::signal::Signal::SIGTERM);
    run.finish().exits(143);
    assert!(!lifeline.is_held());

    team.sh("rm .git/hooks/pre-commit");
    team.resume(&[], "").exits(0);
    assert_eq!(team.log("main"), "Change, Fix add");
}

#[test]
#[ignore = "needs git 2.56, in DEV_AGENT_TEST_NEW_GIT"]
fn hooks_in_gits_settings_run_for_the_commit_and_for_nothing_else() {
    let team = Team::building(MEND);
    team.sh(&format!("ln -sf '{}' ../bin/git", std::env::var("DEV_AGENT_TEST_NEW_GIT").unwrap()));
    team.sh(r#"git config hook.lint.event pre-commit; git config hook.lint.command 'echo no licence; test -f "$SANDBOX/licence"'
        git config hook.style.event commit-msg; git config hook.style.command 'grep -q ^fix:'
        git config --global hook.mine.event pre-commit; git config --global hook.mine.command 'echo >>"$SANDBOX/mine"'
        git config --global hook.noisy.command 'echo >>"$SANDBOX/noise" #'
        for event in reference-transaction post-index-change post-checkout post-merge; do git config --global --add hook.noisy.event $event; done"#);
    team.unattended().says("commit-msg hook");
    assert_eq!((team.count("built"), team.count("noise")), (0, 0));

    team.resume(&["--message", "fix: add"], "")
        .exits(3)
        .says("refused the commit")
        .says("no licence");
    team.sh("touch ../licence; rm -f ../mine ../noise");
    team.resume(&[], "").exits(0);
    assert_eq!(team.count("mine"), 1);
    assert!(team.count("noise") < 10, "only `git commit` itself raises these");
    assert_eq!(team.sh("git log -1 --format=%s"), "fix: add");
}
