//! A filter that fails or hangs, a full disk, and git killed together with us.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::{Team, YES};
use crate::support::{BINARY, Lifeline, MEND, wait_until};

/// Every file with its mode and checksum, every folder, the index, and what is left in `.git`.
const CHECKOUT: &str = "find . -path ./.git -prune -o -type f -exec cksum {} + -o -print | sort
    find . -name '*.lock' -o -name 'dev-agent-*'; git ls-files --stage; git rev-parse HEAD";

/// The change edits, adds and deletes files, and git writes `z.dat` last, through `smudge`.
fn with_a_smudge_filter(smudge: &str) -> Team {
    let work = "rm gone; mkdir -p new/deep; echo 1 >new/deep/file; echo 2 >z.dat";
    let team = Team::building(&format!("{MEND}; {work}"));
    team.program(
        "smudge",
        &format!("[ -e \"$SANDBOX/mended\" ] || [ ! \"$PWD\" -ef \"$SANDBOX/repo\" ] || {{ {smudge}; }}; cat"),
    );
    team.sh("echo 1 | tee gone mine >z.dat; echo '*.dat filter=f' >.gitattributes; git add -A
        git commit -qm Files; echo 2 >mine; git config filter.f.clean cat
        git config filter.f.smudge smudge; git config filter.f.required true");
    team
}

#[track_caller]
fn lands_on_resume(team: &Team) {
    team.sh("touch ../mended");
    team.resume(&[], "").exits(0);
    assert_eq!(team.log("main"), "Change, Files, Fix add");
    assert_eq!(
        team.sh("git status --short; find . -name '*.lock' -o -name 'dev-agent-*'"),
        " M mine"
    );
    team.is_tidy();
}

/// Starts a run whose process id is in `$SANDBOX/pid`, and waits for it.
fn run_to_be_killed(team: &Team) -> Option<i32> {
    let mut command = team.command("sh");
    command.args(["-c", r#"echo $$ >"$SANDBOX/pid"; exec "$@""#, "sh", BINARY]);
    command.args(team.arguments(&["--unattended"])).output().unwrap().status.code()
}

const KILL_BOTH: &str = r#"kill -9 $(cat "$SANDBOX/pid") 0"#;

#[test]
#[ignore = "slow"]
fn a_fast_forward_that_fails_midway_leaves_the_checkout_as_it_was() {
    let lock =
        "touch .git/refs/heads/main.lock; (sleep 0.5; rm .git/refs/heads/main.lock) >&- 2>&- & :";
    for fault in ["exit 1", "kill -9 0", "echo 2 >z.dat; truncate -s 1 z.dat; exit 1", lock] {
        let team = with_a_smudge_filter(fault);
        let before = team.sh(CHECKOUT);
        team.unattended().exits(3).says("they are as they were").never_says("Commit it");
        wait_until("the checkout is as it was", || team.sh(CHECKOUT) == before);
        lands_on_resume(&team);
    }
}

#[test]
fn a_fast_forward_that_is_killed_with_us_is_finished_and_a_later_edit_is_kept() {
    let team = with_a_smudge_filter(KILL_BOTH);
    assert_eq!(run_to_be_killed(&team), None);
    team.sh("test -e .git/index.lock; test ! -e gone; echo '# mine' >>add.sh; touch ../mended");
    team.resume(&[], "").exits(3).says("is in the way");
    team.sh("grep mine add.sh; git checkout add.sh");
    assert_eq!(team.sh("git status --short"), " M mine");
    lands_on_resume(&team);
}

#[test]
#[ignore = "slow"]
fn a_lock_that_is_not_ours_stays() {
    let team = with_a_smudge_filter(":");
    team.sh("touch .git/index.lock");
    team.unattended().exits(3).says("index.lock");
    team.resume(&[], "").exits(3).says("index.lock");
    team.sh("rm .git/index.lock");
    lands_on_resume(&team);

    // After a kill, a person removes our lock, and their own git takes it.
    let team = with_a_smudge_filter(KILL_BOTH);
    run_to_be_killed(&team);
    team.sh("rm .git/index.lock; touch ../mended");
    team.program(
        "editor",
        r#"touch ../editing; until [ -e ../edited ]; do sleep 0.05; done; exit 1"#,
    );
    let mut theirs = team
        .command("git")
        .args(["commit", "-qa"])
        .env("GIT_EDITOR", "editor")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    team.wait_for_file("editing");
    let resumed = team.resume(&[], "");
    let is_still_locked = team.repo.join(".git/index.lock").exists();
    team.sh("touch ../edited");
    theirs.wait().unwrap();
    assert!(is_still_locked && resumed.code == Some(3), "{resumed:?}");
    lands_on_resume(&team);
}

#[test]
#[ignore = "slow"]
fn the_locks_of_a_git_that_is_killed_with_us_do_not_block_a_resume() {
    let real = which::which("git").unwrap().display().to_string();
    let own = "touch .git/index.lock .git/HEAD.lock .git/refs/heads/main.lock";
    for (word, leave) in [
        ("-u", own.to_owned()),
        ("--mixed", format!("{own} \"$SANDBOX/repo/.git/packed-refs.lock\"")),
        ("--no-autostash", "cd .git; touch ORIG_HEAD.lock HEAD.lock refs/heads/main.lock".into()),
    ] {
        let team = with_a_smudge_filter(":");
        team.sh("rm ../bin/git");
        team.program("git", &format!(
            r#"case " $* " in *' {word} '*) [ -e "$SANDBOX/mended" ] || {{ {leave}; {KILL_BOTH}; }}; esac
            exec '{real}' "$@""#
        ));
        assert_eq!(run_to_be_killed(&team), None, "{leave}");
        lands_on_resume(&team);
    }
}

#[test]
#[ignore = "slow"]
fn a_filter_that_hangs_is_ended_by_a_second_signal_or_by_our_death() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        let team = Team::building(&format!("{MEND}; echo 1 >z.dat"));
        let hang = format!("{}; trap '' TERM; touch \"$SANDBOX/hung\"; sleep 600", Lifeline::HOLD);
        team.program("clean", &format!("[ -e \"$SANDBOX/mended\" ] || {{ {hang}; }}; cat"));
        team.sh("echo '*.dat filter=f' >.gitattributes; git add -A; git commit -qm Files
            git config filter.f.clean clean");
        let lifeline = team.lifeline();
        let run = team.start(&team.arguments(&["--unattended"]), &[]);
        team.wait_for_file("hung");
        run.signal(signal);
        if signal != Signal::SIGKILL {
            wait_until("it is heard", || {
                team.journal().iter().any(|entry| entry["event"].get("signalled").is_some())
            });
            run.signal(signal);
        }
        run.finish();
        wait_until("the filter is gone", || !lifeline.is_held());
        team.sh("touch ../mended");
        team.resume(&[], YES).exits(0);
        assert_eq!(team.sh("git show --name-only --format="), "add.sh\nz.dat");
    }
}

#[test]
fn a_failure_that_the_run_died_of_is_not_repeated() {
    let team = with_a_smudge_filter("exit 1");
    team.unattended().exits(3);
    // On a full disk, nothing could have been written after the failure.
    let journal = team.runs()[0].join("journal.jsonl");
    let text = fs::read_to_string(&journal).unwrap();
    let failure = text.find(r#"{"failed":"#).unwrap();
    fs::write(journal, &text[..failure + text[failure..].find('\n').unwrap() + 9]).unwrap();
    lands_on_resume(&team);
}
