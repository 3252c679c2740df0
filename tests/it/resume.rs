//! A run survives a stop, a limit, a full disk and `kill -9`.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{BINARY, FIX, KILL_AFTER, Lifeline, Ran, Sandbox, Sweep, wait_until};

const YES: &str = "a\na\na\na\na\na\na\na\na\na\n";

/// A worker that may be called again, as after a kill, and a check that counts its runs.
fn counted() -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.write(
        "test.sh",
        format!(
            "{}\ncase $PWD in *-copy-*) ;; *) echo >>$SANDBOX/checked; esac\n{}",
            Lifeline::HOLD,
            sandbox.read("test.sh")
        ),
    );
    sandbox.commit();
    let call = format!("{}\n{FIX}\necho note >notes", Lifeline::HOLD);
    sandbox.codex(&[call.as_str(); 3]);
    sandbox
}

fn events(journal: &[Value], kind: &str) -> Vec<Value> {
    journal.iter().filter_map(|entry| entry["event"].get(kind).cloned()).collect()
}

/// Resumes until the run has finished, and judges the whole journal.
fn finish_and_judge(sandbox: &Sandbox, lifeline: &Lifeline) {
    wait_until("nothing is left running", || !lifeline.is_held());
    if sandbox.journal().last().unwrap()["event"]["closed"]["status"] != "finished" {
        sandbox.run(&["resume"], YES).exits(0).says("Loop status: finished");
    }
    assert_eq!(sandbox.git(&["status", "--short"]), " M add.sh\n?? notes\n");
    sandbox.run(&["verify"], "").exits(0);

    let journal = sandbox.journal();
    let ended = events(&journal, "ended");
    let mut cards = Vec::new();
    let checked = fs::read_to_string(sandbox.root.join("checked")).unwrap().lines().count();
    for (effect, really_ran) in [("work", sandbox.worker_calls()), ("check", checked)] {
        let begun: Vec<_> = events(&journal, "began")
            .into_iter()
            .filter(|began| began[1]["effect"].get(effect).is_some())
            .collect();
        let completed = begun
            .iter()
            .filter(|began| ended.iter().any(|end| end[0] == began[0] && end[1] != "interrupted"));
        assert_eq!(completed.count(), 1, "{effect} ran again after it had ended");
        assert!(really_ran <= begun.len(), "{effect} ran unrecorded");
        cards.extend(begun.iter().map(|began| began[1]["authority"]["card"].as_u64().unwrap()));
    }
    assert!(cards.is_sorted_by(|earlier, later| earlier < later), "an approval was used twice");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told when to die")]
fn a_kill_after_some_journal_writes_loses_nothing() {
    kill_after_journal_writes(Sweep::Seeded(4));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_after_any_journal_write_loses_nothing() {
    kill_after_journal_writes(Sweep::Every);
}

fn kill_after_journal_writes(sweep: Sweep) {
    let whole = counted();
    let _lifeline = whole.lifeline();
    whole.run_loop(&[], &["a"; 3]).exits(0);
    // The journal appears only once its first two lines are written.
    for writes in sweep.over(3..=whole.journal().len()) {
        let mut sandbox = counted();
        let lifeline = sandbox.lifeline();
        sandbox.set(KILL_AFTER, writes.to_string());
        assert_eq!(sandbox.run_loop(&[], &["a"; 3]).code, None);
        if writes % 2 == 0 {
            sandbox.set(KILL_AFTER, (1 + writes % 5).to_string());
            sandbox.run(&["resume"], YES);
        }
        sandbox.set(KILL_AFTER, "never");
        finish_and_judge(&sandbox, &lifeline);
    }
}

#[test]
fn work_that_a_killed_call_completed_is_checked_though_the_next_call_adds_nothing() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("{FIX}; touch $SANDBOX/fixed; sleep 60"), "true"]);
    let run = sandbox.start_loop(&["a"]);
    sandbox.wait_for_file("fixed");
    run.signal(Signal::SIGKILL);
    run.finish();
    sandbox.run(&["resume"], YES).exits(0).says("Loop status: finished").never_says("ASK_USER in");
}

#[test]
fn a_kill_at_some_instants_loses_nothing() {
    kill_at_instants(Sweep::Seeded(2));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_at_any_instant_loses_nothing() {
    kill_at_instants(Sweep::Seeded(20));
}

fn kill_at_instants(sweep: Sweep) {
    for delay in sweep.over(0..=330) {
        let sandbox = counted();
        let lifeline = sandbox.lifeline();
        let run = sandbox.start_loop(&["a"; 2]);
        wait_until("the journal exists", || !sandbox.runs().is_empty());
        std::thread::sleep(Duration::from_millis(delay as u64));
        run.signal(Signal::SIGKILL);
        run.finish();
        finish_and_judge(&sandbox, &lifeline);
    }
}

#[test]
fn partial_edits_are_shown_and_can_be_undone() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo half >add.sh; : >$SANDBOX/edited; sleep 600"]);
    let run = sandbox.start_loop(&["a"]);
    sandbox.wait_for_file("edited");
    run.signal(Signal::SIGKILL);
    run.finish();
    sandbox
        .run(&["resume"], "undo\na\nstop\n")
        .exits(0)
        .says("+half")
        .says("interrupted")
        .says("codex 1/2");
    assert_eq!((sandbox.git(&["status", "--short"]), sandbox.worker_calls()), (String::new(), 1));
}

#[test]
fn a_stopped_card_is_asked_again_after_another_task() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo other >notes", FIX]);
    sandbox.run_loop(&[], &["reject Mind the sign", "stop"]).exits(0).says("dev-agent resume");
    let first = sandbox.journal()[0]["id"].as_str().unwrap().to_owned();
    sandbox.run_loop(&[], &["a", "stop"]).exits(0);

    sandbox
        .run(&[&format!("--resume={first}"), "--plain"], "")
        .exits(1)
        .says("Changed outside this run: notes")
        .says("== CALL_CODEX");
    assert_eq!(sandbox.worker_calls(), 1);
    sandbox.run(&["resume", &first[..8]], YES).exits(0).says("finished");
    assert!(sandbox.prompt(2).contains("Mind the sign"));
    sandbox.run(&["resume", &first], "").exits(1).says("has finished");
}

#[test]
fn a_result_stands_only_while_the_tree_does() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a", "a", "stop"]).exits(0);
    sandbox.run(&["resume"], "stop\n").exits(0).says("== FINISH");
    sandbox.write("notes", "mine");
    sandbox
        .run(&["resume"], "stop\n")
        .exits(0)
        .says("Not run since notes changed")
        .never_says("== FINISH");
}

#[test]
fn a_run_at_its_limit_goes_on_with_a_higher_one() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&["--max-iterations", "1"], &["a"]).exits(1).says("--max-iterations N");
    sandbox.run(&["resume"], YES).exits(1).says("iteration_limit");
    sandbox.run(&["resume", "--max-iterations", "3"], YES).exits(0).says("finished");
}

#[test]
fn a_prompt_that_timed_out_is_no_yes() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&["--prompt-timeout", "1s"], &["stop"]).exits(0);
    let mut command = sandbox.command(BINARY);
    let (idle, _held_open) = std::io::pipe().unwrap();
    Ran::from(command.arg("resume").stdin(idle).output().unwrap()).exits(1).says("in time");
    assert_eq!(sandbox.trace().pop().unwrap()["promptStop"]["reason"], "input_timeout");
    assert_eq!(sandbox.worker_calls(), 0);
}

#[test]
fn a_live_run_cannot_be_resumed() {
    let sandbox = Sandbox::with_bug();
    let run = sandbox.start_loop(&[]);
    run.wait_for_card(1);
    sandbox.run(&["resume"], "").exits(1).says("still going");
}

#[test]
fn a_torn_line_is_dropped_and_a_newer_version_refused() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a", "stop"]).exits(0);
    let path = sandbox.runs()[0].join("journal.jsonl");
    fs::File::options().append(true).open(&path).unwrap().write_all(b"{\"at\":\"20\xe6").unwrap();
    sandbox.run(&["resume"], "a\nstop\n").exits(0).says("== FINISH");

    let id = sandbox.journal()[0]["id"].as_str().unwrap().to_owned();
    fs::write(
        &path,
        fs::read_to_string(&path).unwrap().replacen("\"version\":3", "\"version\":99", 1),
    )
    .unwrap();
    sandbox.run(&["resume", &id], "").exits(1).says("format version 99").says("upgrade");
}

#[test]
fn a_journal_that_cannot_grow_stops_the_run_before_the_next_effect() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["stop"]).exits(0);
    // A limit on file size fails writes as a full disk does, and needs no privilege.
    let bytes = fs::metadata(sandbox.runs()[0].join("journal.jsonl")).unwrap().len() + 2800;
    // Not through `ulimit`, whose unit differs from shell to shell.
    let limit = move || Ok(setrlimit(Resource::RLIMIT_FSIZE, bytes, bytes)?);
    let mut command = sandbox.command("sh");
    // SAFETY: `setrlimit` is one system call, and the closure allocates nothing.
    unsafe { command.args(["-c", "trap '' XFSZ; echo a | \"$0\" resume", BINARY]).pre_exec(limit) };
    let ran = Ran::from(command.output().unwrap());
    ran.exits(1).says("cannot write the journal");
    assert_eq!(sandbox.worker_calls(), 0);
    sandbox.run(&["resume"], YES).exits(0).says("finished");
}

#[test]
fn run_and_resume_end_with_one_json_object_and_record_the_cost_limit() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let run = ["run", "Fix add", "--allow", "reads", "--json", "--max-cost", "2.50"];
    let stopped = sandbox.run(&run, "stop\n");
    let id = sandbox.journal()[0]["id"].clone();
    let object = |status| serde_json::json!({ "schemaVersion": 1, "run": id, "status": status });
    assert_eq!(stopped.exits(0).says("Loop status: stopped").json(), object("stopped"));
    let finished = sandbox.run(&["resume", "--json", "--max-cost", "4"], YES);
    assert_eq!(finished.exits(0).json(), object("finished"));

    let journal = sandbox.journal();
    assert_eq!(events(&journal, "started")[0]["work"]["step"]["max_cost"], 2.5);
    assert_eq!(events(&journal, "resumed")[0]["flow"]["max_cost"], 4.0);
    sandbox.run(&["run", "Fix add", "--max-cost", "0"], "").exits(2).says("an amount");
}
