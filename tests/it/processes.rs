//! Nothing is left running, whatever a worker or a check does and however the run ends.
//!
//! Only Linux can promise that for a descendant that starts its own session.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Background, ESC, LOOP, Lifeline, Sandbox, wait_until};

/// Descendants that ignore TERM, leave the session, lose their parent, and keep writing.
const UNRULY: &str = r#"
    trap '' TERM
    setsid sleep 100 &
    (sleep 100 &)
    setsid sh -c 'for beat in $(seq 1000); do echo >>"$SANDBOX/beats"; sleep 0.1; done' &
    until [ -e "$SANDBOX/beats" ]; do sleep 0.01; done
    touch "$SANDBOX/ready"; wait"#;

const EDIT: &str = "echo '# edited' >>add.sh";
const TO_THE_CHECK: [&str; 2] = ["approve", "approve"];
const MIB: u64 = 1024 * 1024;

/// A loop whose worker edits, and whose one check runs `script`.
fn checking(script: &str) -> (Sandbox, Lifeline) {
    let sandbox = Sandbox::with_bug();
    sandbox.write("test.sh", format!("{}\n{script}\n", Lifeline::HOLD));
    sandbox.codex(&[EDIT]);
    let lifeline = sandbox.lifeline();
    (sandbox, lifeline)
}

/// A loop whose worker runs `script`.
fn working(script: &str) -> (Sandbox, Lifeline) {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("{}\n{script}", Lifeline::HOLD)]);
    let lifeline = sandbox.lifeline();
    (sandbox, lifeline)
}

/// Runs the check, and proves that `dev-agent` goes on to its next card with nothing else alive.
fn report_of(sandbox: &Sandbox, lifeline: &Lifeline) -> Value {
    let mut run = sandbox.start_loop(&TO_THE_CHECK);
    run.wait_for_card(3);
    assert!(!lifeline.is_held());
    run.answer("stop");
    run.finish().exits(0);
    sandbox.outcomes("ran").remove(0)
}

fn status_field(process: impl std::fmt::Display, name: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(name));
    line.and_then(|line| line.split_whitespace().next()).unwrap_or_default().to_owned()
}

fn peak_memory(run: &Background) -> u64 {
    status_field(run.id(), "VmHWM:").parse::<u64>().unwrap() * 1024
}

fn noted(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.root.join(name)).unwrap().trim().to_owned()
}

#[test]
#[ignore = "slow"]
fn a_signal_ends_every_descendant_before_we_exit() {
    let signals = [(Signal::SIGINT, 130), (Signal::SIGTERM, 143), (Signal::SIGHUP, 129)];
    std::thread::scope(|scope| {
        for (signal, code) in signals {
            for ((sandbox, lifeline), kind) in
                [(working(UNRULY), "worked"), (checking(UNRULY), "ran")]
            {
                scope.spawn(move || {
                    let run = sandbox.start_loop(&TO_THE_CHECK);
                    sandbox.wait_for_file("ready");
                    assert!(lifeline.is_held());
                    run.signal(signal);
                    run.finish().exits(code);
                    assert!(!lifeline.is_held(), "{signal}");
                    assert_eq!(sandbox.outcomes(kind)[0]["exit"], "cancelled");
                });
            }
        }
    });
}

#[test]
fn a_child_has_no_terminal_and_esc_ends_its_tree_but_not_the_run() {
    let (sandbox, lifeline) =
        working(&format!("(: >/dev/tty) || touch \"$SANDBOX/no-tty\"{UNRULY}"));
    let mut terminal = sandbox.terminal(&[&LOOP[..], &["--allow", "reads"]].concat());
    terminal.answer("Call ", "approve");
    sandbox.wait_for_file("ready");
    terminal.shows("Esc").press(ESC).card("Your input is needed");
    assert!(!lifeline.is_held() && sandbox.root.join("no-tty").exists());
    terminal.answer("Your input is needed", "stop").exits(0);
    assert_eq!(sandbox.outcomes("worked")[0]["exit"], "cancelled");
}

#[test]
fn the_keeper_ends_the_tree_and_itself_when_we_are_killed() {
    let (sandbox, lifeline) = working(&format!("echo $PPID >\"$SANDBOX/keeper\"\n{UNRULY}"));
    let run = sandbox.start_loop(&["approve"]);
    sandbox.wait_for_file("ready");
    assert!(lifeline.is_held());
    run.signal(Signal::SIGKILL);
    wait_until("the tree is gone", || !lifeline.is_held());
    let keeper = noted(&sandbox, "keeper");
    wait_until("the keeper is gone", || matches!(&*status_field(&keeper, "State:"), "" | "Z"));
}

#[test]
fn term_comes_first_so_that_a_check_can_clean_up() {
    let (sandbox, _lifeline) =
        checking(r#"trap 'echo cleaned; exit' TERM; sleep 100 & touch "$SANDBOX/ready"; wait"#);
    let run = sandbox.start_loop(&TO_THE_CHECK);
    sandbox.wait_for_file("ready");
    run.signal(Signal::SIGINT);
    run.finish().exits(130);
    assert!(sandbox.outcomes("ran")[0]["output"].as_str().unwrap().ends_with("cleaned\n"));
}

#[test]
fn a_deadline_ends_a_check_even_one_that_stopped_its_keeper() {
    let (sandbox, lifeline) = checking(&format!("kill -STOP $PPID\n{UNRULY}"));
    sandbox.write("dev-agent.toml", sandbox.read("dev-agent.toml") + "timeout = \"1s\"\n");
    assert_eq!(report_of(&sandbox, &lifeline)["exit"], "timed_out");
}

#[test]
fn a_deadline_ends_a_worker() {
    let (sandbox, lifeline) = working(UNRULY);
    sandbox.user_config("[workers.codex]\ntimeout = \"1s\"\n");
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0).says("raise `timeout`");
    assert!(!lifeline.is_held());
    assert_eq!(sandbox.outcomes("worked")[0]["fault"]["kind"], "timed_out");
}

#[test]
fn a_daemon_that_holds_the_pipe_is_ended_and_named() {
    let (sandbox, lifeline) = checking(
        r#"setsid sleep 600 & until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.01; done"#,
    );
    let report = report_of(&sandbox, &lifeline);
    assert_eq!((&report["exit"], &report["leftovers"]), (&json!({"code": 0}), &json!(["sleep"])));
}

#[test]
fn a_check_that_signals_its_group_reaches_only_itself() {
    let (sandbox, lifeline) = checking("sleep 100 & kill 0");
    assert_eq!(report_of(&sandbox, &lifeline)["exit"], json!({"signal": 15}));
}

#[test]
fn a_check_that_keeps_respawning_is_caught() {
    // It stops by itself once the sandbox is gone.
    let (sandbox, lifeline) = checking("trap '' TERM; setsid sh test.sh &");
    assert_eq!(report_of(&sandbox, &lifeline)["exit"], json!({"code": 0}));
}

#[test]
fn a_check_that_kills_its_keeper_fails_and_leaves_nothing() {
    let (sandbox, lifeline) = checking("trap '' TERM; setsid sleep 100 & kill -9 $PPID; exit 0");
    assert_eq!(report_of(&sandbox, &lifeline)["exit"], json!({"signal": 9}));
}

#[test]
fn a_check_that_exits_0_because_its_keeper_got_term_has_not_passed() {
    let (sandbox, lifeline) = checking("trap 'exit 0' TERM; sleep 100 & kill $PPID; wait");
    assert_eq!(report_of(&sandbox, &lifeline)["exit"], "cancelled");
}

#[test]
fn endless_output_costs_no_memory_and_can_be_cancelled() {
    let (sandbox, lifeline) = checking(r#"yes | head -c 100000000; touch "$SANDBOX/ready"; yes"#);
    let mut run = sandbox.start_loop(&["approve"]);
    run.wait_for_card(2);
    let before = peak_memory(&run);
    run.answer("approve");
    sandbox.wait_for_file("ready");
    assert!(peak_memory(&run) < before + 16 * MIB);
    run.signal(Signal::SIGINT);
    run.finish().exits(130);
    assert!(!lifeline.is_held());
    let report = &sandbox.outcomes("ran")[0];
    assert!(report["output"].as_str().unwrap().len() <= 32 * 1024);
    let log = fs::metadata(report["log"].as_str().unwrap()).unwrap();
    assert!((63 * MIB..=64 * MIB).contains(&log.len()));
}

#[test]
fn a_workers_result_is_read_after_a_line_of_100_mb() {
    let (sandbox, _lifeline) = working(&format!("{EDIT}; head -c 100000000 /dev/zero; echo"));
    let mut run = sandbox.start_loop(&[]);
    run.wait_for_card(1);
    let before = peak_memory(&run);
    run.answer("approve");
    run.wait_for_card(2);
    assert!(peak_memory(&run) < before + 32 * MIB);
    let report = &sandbox.outcomes("worked")[0];
    assert_eq!((&report["fault"], &report["text"]), (&Value::Null, &json!("Done.")));
}

/// Starts a check that waits for a file, and presses Ctrl-Z.
fn suspended() -> (Sandbox, Lifeline, Background) {
    let (sandbox, lifeline) = checking(
        r#"setsid sleep 100 & echo $! >"$SANDBOX/stray"; touch "$SANDBOX/ready"
           until [ -e "$SANDBOX/go" ]; do sleep 0.01; done"#,
    );
    let run = sandbox.start_loop(&TO_THE_CHECK);
    sandbox.wait_for_file("ready");
    run.signal(Signal::SIGTSTP);
    for process in [run.id().to_string(), noted(&sandbox, "stray")] {
        wait_until("it is stopped", || status_field(&process, "State:") == "T");
    }
    (sandbox, lifeline, run)
}

#[test]
fn ctrl_z_stops_the_children_and_the_clock() {
    const PAUSE_MS: i64 = 500;
    let (sandbox, _lifeline, run) = suspended();
    fs::write(sandbox.root.join("go"), "").unwrap();
    std::thread::sleep(Duration::from_millis(2 * PAUSE_MS as u64));
    run.signal(Signal::SIGCONT);
    run.wait_for_card(3);
    assert_eq!(sandbox.outcomes("ran")[0]["exit"], json!({"code": 0}));
    let lag = |entry: &Value| {
        let wall: Timestamp = entry["at"].as_str().unwrap().parse().unwrap();
        wall.as_millisecond() - entry["ms"].as_i64().unwrap()
    };
    let journal = sandbox.journal();
    assert!(lag(journal.last().unwrap()) - lag(&journal[1]) >= PAUSE_MS);
}

#[test]
fn a_stopped_tree_still_ends_when_we_are_killed() {
    let (_sandbox, lifeline, run) = suspended();
    run.signal(Signal::SIGKILL);
    wait_until("the tree is gone", || !lifeline.is_held());
}

#[test]
fn a_key_is_masked_across_writes_colour_and_the_excerpts_cut() {
    const KEY: &str = "sk-0123456789abcdef";
    let (mut sandbox, lifeline) = checking(
        r#"printf 'first sk-0123'; sleep 0.1; echo 456789abcdef
           for line in $(seq 5000); do printf %s "$CODEX_API_KEY"; done
           printf 'sk\033[1m-0123456789abcdef last'; exit 1"#,
    );
    sandbox.set("CODEX_API_KEY", KEY);
    sandbox.user_config("[sandbox]\nenv = ['CODEX_API_KEY']");
    let report = report_of(&sandbox, &lifeline);
    let output = report["output"].as_str().unwrap();
    assert!(output.starts_with("first [REDACTED]\n") && output.ends_with("[REDACTED] last"));
    assert!(output.contains("left out") && !output.contains("sk-") && !output.contains("cdef"));
    assert!(!fs::read_to_string(report["log"].as_str().unwrap()).unwrap().contains(KEY));
}
