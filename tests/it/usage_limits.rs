//! Waiting for a usage limit to reset, and handing over to a fallback.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    BUG, DRIVERS, MEND, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, WRONG_FIX, assert_has, say, wait_until,
};

const SPENT: &str = "echo 'Usage limit reached.'";
const WAIT: [&str; 2] = ["--wait-for-limits", "8h"];

/// A minute's wait takes a fifth of a second.
fn hurried(calls: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::with_bug();
    sandbox.set("DEV_AGENT_TEST_CLOCK_RATE", "300");
    sandbox.engine("b", calls);
    sandbox
}

fn waits(sandbox: &Sandbox) -> Vec<i64> {
    let until = |entry: &Value| {
        entry["event"]["began"][1]["effect"]["wait"]["until"].as_str()?.parse().ok()
    };
    sandbox
        .journal()
        .iter()
        .filter_map(until)
        .map(|time: jiff::Timestamp| time.as_second())
        .collect()
}

fn with_fallback(sandbox: &Sandbox, from: &str, to: &str) {
    let config =
        fs::read_to_string(sandbox.root.join("home/.config/dev-agent/config.toml")).unwrap();
    sandbox.user_config(&format!("{config}\n[workers.{from}]\nfallback = '{to}'\n"));
}

#[test]
#[ignore = "slow"]
fn with_no_reset_time_it_backs_off_and_spends_no_round_and_no_card() {
    for driver in DRIVERS {
        let sandbox = hurried(&[&format!("echo half >notes; {SPENT}"), SPENT, SPENT, MEND]);
        let ran = sandbox.task(driver, "b", &WAIT, &["approve", "approve"]);
        ran.exits(0).says("waits for up to 8 h").says("b is at its usage limit; goes on at ");
        let waits = waits(&sandbox);
        assert_eq!((sandbox.calls("b"), waits[1] - waits[0], waits[2] - waits[1]), (4, 120, 240));
        assert_eq!(sandbox.read("notes"), "half\n");
        sandbox.run(&["verify"], "").exits(0);
    }
}

#[test]
fn a_limit_that_outlasts_the_wait_pauses_the_run() {
    let sandbox = hurried(&[SPENT]);
    let ran = sandbox.task(WORKFLOW_OF_ONE, "b", &["--wait-for-limits", "4m"], &["approve"]);
    ran.exits(3).says("lasts longer than --wait-for-limits");
    assert_eq!(sandbox.calls("b"), 3);
    sandbox.run(&["resume", "--wait-for-limits", "0s"], "").exits(3).says("--wait-for-limits 8h");
    assert_eq!(sandbox.calls("b"), 4);
}

#[test]
#[ignore = "slow"]
fn a_wait_can_be_stopped_and_goes_on_after_a_resume_with_no_call_between() {
    for (driver, signal) in
        DRIVERS.into_iter().flat_map(|driver| [(driver, Signal::SIGINT), (driver, Signal::SIGKILL)])
    {
        let mut sandbox = Sandbox::with_bug();
        sandbox.engine("b", &[SPENT, MEND]);
        let run = sandbox
            .start(&[&["run", "Fix add", "--worker", "b"], driver, &WAIT].concat(), &["approve"]);
        wait_until("it waits", || run.printed().contains("goes on at"));
        assert_has(&sandbox.run(&["inbox"], "").stdout, "b is at its usage limit; goes on at");
        run.signal(signal);
        run.finish();
        sandbox.write("mine.txt", "typed meanwhile");
        sandbox.set("DEV_AGENT_TEST_CLOCK_RATE", "300");
        sandbox.answering(&["resume"], &["approve", "approve"]).exits(0);
        let waits = waits(&sandbox);
        assert_eq!((sandbox.calls("b"), waits.len(), waits[0]), (2, 2, waits[1]));
    }
}

#[test]
fn what_a_person_edits_during_a_wait_stays_theirs() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.set("DEV_AGENT_TEST_CLOCK_RATE", "20");
    sandbox.engine("b", &[SPENT, MEND]);
    let run = sandbox.start(
        &[&["run", "Fix add", "--worker", "b"], STEP_LOOP, &WAIT].concat(),
        &["approve", "approve"],
    );
    wait_until("it waits", || run.printed().contains("goes on at"));
    sandbox.write("mine.txt", "typed meanwhile");
    run.finish().exits(0);
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(
        (sandbox.read("add.sh"), sandbox.read("mine.txt")),
        (BUG.into(), "typed meanwhile".into())
    );
}

#[test]
#[ignore = "slow"]
fn a_fallback_is_on_the_card_takes_over_and_is_named_in_the_record() {
    for driver in DRIVERS {
        let sandbox = hurried(&[SPENT]);
        sandbox.engine("spare", &[WRONG_FIX, MEND]);
        with_fallback(&sandbox, "b", "spare");
        let ran = sandbox.task(driver, "b", &[], &["approve"; 3]);
        ran.exits(0)
            .says("its fallback takes over: spare")
            .says("b was at its limit, so spare took over");
        assert_eq!((sandbox.calls("b"), sandbox.calls("spare"), waits(&sandbox).len()), (1, 2, 0));
        assert_has(&sandbox.prompt_of("spare", 1), "Fix add");
        sandbox.run(&["show"], "").says("its fallback agent takes over").says("spare");
    }
    let sandbox = hurried(&[]);
    with_fallback(&sandbox, "b", "b");
    sandbox.task(STEP_LOOP, "b", &[], &[]).exits(1).says("its own fallback");
}

#[test]
fn a_run_that_had_built_nothing_goes_on_from_the_newest_commit() {
    let sandbox = hurried(&[SPENT, &format!("cp helper seen; {MEND}")]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["approve"]).exits(3);
    sandbox.write("helper", "landed meanwhile");
    sandbox.commit();
    let ran = sandbox.answering(&["resume", "--json"], &["approve"]);
    assert_has(&ran.exits(0).steps(), "build pass 1");
    assert_eq!(sandbox.git(&["show", "--name-only", "--format="]), "add.sh\nseen\n");
    assert_eq!(sandbox.read("seen"), "landed meanwhile");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn the_reset_time_is_read_from_the_real_clis() {
    for (cli, zone) in [("codex", "Asia/Tokyo"), ("opencode", "UTC")] {
        let mut sandbox = Sandbox::with_bug();
        let _model = sandbox.real(cli, json!([{"fault": "usage_limit", "fault_count": 100}]));
        sandbox.set("TZ", zone);
        let run = sandbox
            .detach(&[&["run", "Fix add", "--worker", cli, "--worktree"][..], &WAIT].concat());
        run.approve("PLAN");
        let began = std::time::Instant::now();
        while waits(&sandbox).is_empty() {
            assert!(began.elapsed().as_secs() < 300, "{}", run.row());
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().cast_signed();
        assert!(
            (3590..3665).contains(&(waits(&sandbox)[0] - now)),
            "{cli}: {:?} at {now}",
            waits(&sandbox)
        );
    }
}

#[test]
fn claudes_own_event_gives_the_reset_time() {
    let sandbox = Sandbox::with_bug();
    let event = |status, at: u64| json!({"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": at}});
    let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 5000;
    let result = json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "You've hit your limit · resets 9am (UTC)"});
    let lines = [event("rejected", reset), event("allowed_warning", 1), result].map(say);
    sandbox.program("claude", &format!("cat >/dev/null\n{}\nexit 1", lines.join("\n")));
    let run = sandbox
        .detach(&[&["run", "Fix add", "--worker", "claude", "--worktree"][..], &WAIT].concat());
    run.approve("PLAN");
    wait_until("it waits", || waits(&sandbox) == [reset.cast_signed()]);
}
