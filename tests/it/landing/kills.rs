//! `kill -9` at any point of a whole run, which merges before it lands.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{Team, YES};
use crate::support::{BINARY, KILL_AFTER, Lifeline, MEND, Ran, Sweep, wait_until};

/// Somebody else commits on main while the builder works. All of it can be done twice.
fn overtaken() -> (Team, Lifeline) {
    // Their git is the builder's child, so a kill ends it too, and can leave its locks and half its work.
    let theirs =
        r#"cd "$SANDBOX/repo"; find .git -name '*.lock' -delete; git checkout -qf -B main theirs"#;
    let team = Team::building(&format!("{}; {MEND}; echo note >notes; {theirs}", Lifeline::HOLD));
    team.sh(&format!(
        "echo '{}; case $PWD in *-copy-*) ;; *) echo >>\"$SANDBOX/checked\"; esac' | cat - test.sh >new; mv new test.sh; git commit -qam Count
        git switch -qc theirs; echo 1 >theirs; git add -A; git commit -qm Theirs; git switch -q main",
        Lifeline::HOLD
    ));
    team.hook("pre-commit", Lifeline::HOLD);
    let lifeline = team.lifeline();
    (team, lifeline)
}

/// Resumes unless the run has passed, and judges the repository and the whole journal.
#[track_caller]
fn finish_and_judge(team: &Team, lifeline: &Lifeline) {
    wait_until("nothing is left running", || !lifeline.is_held());
    if team.journal().last().unwrap()["event"]["closed"]["status"] == "pass" {
        team.resume(&[], "").exits(1).says("has passed");
    } else {
        team.resume(&[], YES).exits(0);
    }
    assert_eq!(team.log("main"), "Change, Count, Theirs, Fix add");
    assert_eq!(team.sh("git show --name-only --format=; git status --short"), "add.sh\nnotes");
    team.run(&["verify"], "").exits(0);
    team.is_tidy();

    let journal = team.journal();
    let events =
        |kind: &'static str| journal.iter().filter_map(move |entry| entry["event"].get(kind));
    let has_ended = |began: &&Value| {
        events("ended").any(|ended| ended[0] == began[0] && ended[1] != "interrupted")
    };
    // The check runs at the start, after the builder and after the merge.
    for (effect, times, tally) in [("work", 1, "built"), ("check", 3, "checked")] {
        let begun = || events("began").filter(|began| began[1]["effect"].get(effect).is_some());
        assert_eq!(
            begun().filter(has_ended).count(),
            times,
            "{effect} ran again after it had ended"
        );
        assert!(team.count(tally) <= begun().count(), "{effect} ran unrecorded");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told when to die")]
#[ignore = "slow"]
fn a_kill_after_some_journal_writes_lands_the_same_commit_once() {
    kill_after_journal_writes(Sweep::Seeded(3));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_after_any_journal_write_lands_the_same_commit_once() {
    kill_after_journal_writes(Sweep::Every);
}

fn kill_after_journal_writes(sweep: Sweep) {
    let (whole, _lifeline) = overtaken();
    whole.deliver(&[], YES).exits(0);
    // The journal appears only once its first two lines are written.
    for writes in sweep.over(3..=whole.journal().len()) {
        let (mut team, lifeline) = overtaken();
        team.0.set(KILL_AFTER, writes.to_string());
        assert_eq!(team.deliver(&[], YES).code, None);
        if writes % 2 == 0 {
            team.0.set(KILL_AFTER, (1 + writes % 7).to_string());
            team.resume(&[], YES);
        }
        team.0.set(KILL_AFTER, "never");
        finish_and_judge(&team, &lifeline);
    }
}

#[test]
#[ignore = "slow"]
fn a_kill_at_some_git_commands_that_write_lands_the_same_commit_once() {
    kill_at_git_commands(Sweep::Seeded(2));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_at_any_git_command_that_writes_lands_the_same_commit_once() {
    kill_at_git_commands(Sweep::Every);
}

fn kill_at_git_commands(sweep: Sweep) {
    let (whole, _lifeline, ran) = killed_at_git_command(0);
    ran.exits(0);
    let commands = whole.count("writes");
    assert!(commands >= 10, "only {commands} commands were counted");
    for nth in sweep.over(1..=commands) {
        let (team, lifeline, ran) = killed_at_git_command(nth);
        assert_eq!(ran.code, None);
        finish_and_judge(&team, &lifeline);
    }
}

/// Counts from 1. The git that was starting lives on, slowly, so the resumed run has to wait for it.
fn killed_at_git_command(nth: usize) -> (Team, Lifeline, Ran) {
    let real = which::which("git").unwrap().display().to_string();
    let writes = ["worktree", "update-ref", "reset", "--reset", "commit", "--no-autostash"];
    let writes = writes.map(|word| format!("*' {word} '*")).join("|");
    let (team, lifeline) = overtaken();
    team.sh("rm ../bin/git");
    team.program("git", &format!(
        r#"case " $* " in {writes})
            echo >>"$SANDBOX/writes"
            if [ $(wc -l <"$SANDBOX/writes") -eq {nth} ] && mv "$SANDBOX/pid" "$SANDBOX/killed"; then
                kill -9 $(cat "$SANDBOX/killed"); sleep 0.2
            fi
        esac
        exec '{real}' "$@""#
    ));
    let mut command = team.command("sh");
    command.args(["-c", r#"echo $$ >"$SANDBOX/pid"; exec "$@""#, "sh", BINARY]);
    let ran = command.args(team.arguments(&["--unattended"])).output().unwrap().into();
    (team, lifeline, ran)
}

#[test]
#[ignore = "slow"]
fn a_kill_at_some_instants_lands_the_same_commit_once() {
    kill_at_instants(Sweep::Seeded(2));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_at_any_instant_lands_the_same_commit_once() {
    kill_at_instants(Sweep::Seeded(16));
}

fn kill_at_instants(sweep: Sweep) {
    for delay in sweep.over(0..=560) {
        let (team, lifeline) = overtaken();
        let run = team.start(&team.arguments(&[]), &["approve"; 2]);
        wait_until("the journal exists", || !team.runs().is_empty());
        std::thread::sleep(Duration::from_millis(delay as u64));
        run.signal(Signal::SIGKILL);
        run.finish();
        finish_and_judge(&team, &lifeline);
    }
}
