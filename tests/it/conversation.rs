//! Talking to a worker: questions, follow-ups, images, and work that no check covers.

use std::fs;

use serde_json::json;

use crate::support::{
    BUG, DRIVERS, MEND, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, WRONG_FIX, assert_has, meet, pixel,
    say,
};

const NOTES: &str = "echo Adds. >NOTES.md";

fn with_engine(calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("pi", calls);
    sandbox
}

fn id_of(run: &std::path::Path) -> &str {
    run.file_name().unwrap().to_str().unwrap()
}

#[test]
#[ignore = "slow"]
fn an_engine_with_no_session_gets_the_whole_prompt_for_a_repair() {
    for driver in DRIVERS {
        let sandbox = with_engine(&[WRONG_FIX, MEND]);
        sandbox.task(driver, "pi", &[], &["approve"; 3]).exits(0).says("with your rights");
        let repair = sandbox.prompt_of("pi", 2);
        for part in ["Fix add", "2 + 3 gave 6", "$1 * $2"] {
            assert_has(&repair, part);
        }
    }
    let ran = with_engine(&[]).task(STEP_LOOP, "pie", &[], &[]);
    ran.exits(2).says("pi").says("[engines.pie]");
}

#[test]
#[ignore = "slow"]
fn two_tasks_run_side_by_side_in_one_repository() {
    let sandbox = Sandbox::with_bug();
    sandbox.sh(MEND);
    sandbox.commit();
    sandbox.engine("a", &[&format!("{}; echo a >a.txt", meet("a", "b"))]);
    sandbox.engine("b", &[&format!("{}; echo b >b.txt", meet("b", "a"))]);
    std::thread::scope(|scope| {
        for engine in ["a", "b"] {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox.task(WORKFLOW_OF_ONE, engine, &[], &["approve"; 3]).exits(0);
            });
        }
    });
    assert_eq!(sandbox.git(&["diff", "--name-only", "HEAD~2"]), "a.txt\nb.txt\n");
}

#[test]
#[ignore = "slow"]
fn a_follow_up_is_a_linked_run_that_leaves_the_first_as_it_was() {
    for driver in DRIVERS {
        let sandbox = with_engine(&[&format!("{MEND}; echo FIRST-REPLY"), NOTES]);
        sandbox.task(driver, "pi", &[], &["approve"; 2]).exits(0).says("--note TEXT");
        (driver == STEP_LOOP).then(|| sandbox.commit());
        let first = sandbox.runs().remove(0);
        let journal = fs::read(first.join("journal.jsonl")).unwrap();
        sandbox.run(&["resume"], "").exits(1).says("--note");

        sandbox.answering(&["resume", "--note", "Now write notes"], &["approve"; 2]).exits(0);
        let prompt = sandbox.prompt_of("pi", 2);
        for part in ["Now write notes", "Fix add", "FIRST-REPLY"] {
            assert_has(&prompt, part);
        }
        let shown = sandbox.run(&["show", "--json"], "").json();
        assert_eq!([&shown["follows"], &shown["task"]], [id_of(&first), "Now write notes"]);
        assert_eq!(shown["changes"]["totalFiles"], 2);
        assert_eq!(fs::read(first.join("journal.jsonl")).unwrap(), journal);
        let commit = if driver == STEP_LOOP { "HEAD" } else { "HEAD~" };
        sandbox.run(&["verify", id_of(&first), "--commit", commit], "").exits(0);
        sandbox.run(&["verify"], "").exits(0);
    }
}

#[test]
#[ignore = "slow"]
fn a_follow_up_to_a_delivered_branch_adds_a_commit_to_that_branch() {
    let sandbox = with_engine(&[MEND, NOTES]);
    let ticket = sandbox.beside("ticket.md", "# Fix add\n");
    let args = ["flow", "run", "one-builder", &ticket, "--solo", "pi", "--unattended"];
    sandbox.run(&[&args[..], &["--branch", "sums"]].concat(), "").exits(0);
    sandbox.run(&["resume", "--note", "Write notes"], "").exits(0);
    assert_eq!(sandbox.git(&["log", "--format=%s", "main..sums"]), "Write notes\nFix add\n");
    assert_eq!((sandbox.commits(), sandbox.git(&["status", "--porcelain"])), (1, String::new()));
}

#[test]
#[ignore = "slow"]
fn a_follow_up_takes_the_first_runs_folder_and_no_other_run_touches_it() {
    let note_the_folder = |edit| format!("pwd >>\"$SANDBOX/folders\"; {edit}");
    let sandbox = with_engine(&[&note_the_folder(MEND), &note_the_folder(NOTES)]);
    sandbox.task(WORKFLOW_OF_ONE, "pi", &[], &["approve"; 2]).exits(0);
    let first = sandbox.runs().remove(0);
    let follow_up = ["resume", id_of(&first), "--note", "Write notes"];
    for _ in 0..2 {
        sandbox.answering(&follow_up, &["approve", "stop"]).exits(3);
    }
    let folders = fs::read_to_string(sandbox.root.join("folders")).unwrap();
    let folders: Vec<_> = folders.lines().collect();
    assert!(folders[0] == folders[1] && folders[1] != folders[2], "{folders:?}");
    sandbox.run(&["resume", id_of(&first)], "").exits(1);
    sandbox.run(&["prune", "--older-than", "0s"], "");
    assert!(!first.exists());
    assert!(folders.iter().all(|folder| std::path::Path::new(folder).join("NOTES.md").exists()));
    sandbox.answering(&["resume", id_of(&sandbox.runs()[0])], &["approve"]).exits(0);
    assert_eq!(sandbox.read("NOTES.md"), "Adds.\n");
}

#[test]
fn a_note_on_an_unfinished_loop_goes_to_the_worker() {
    let sandbox = with_engine(&[MEND, NOTES]);
    sandbox.task(STEP_LOOP, "pi", &[], &["approve", "stop"]).exits(0);
    let ran = sandbox.answering(&["resume", "--note", "Write notes too"], &["approve"; 2]);
    ran.exits(0).says("Loop status: finished");
    assert_has(&sandbox.prompt_of("pi", 2), "Write notes too");
    assert_eq!(sandbox.runs().len(), 1);
}

#[test]
fn a_read_only_run_prints_the_whole_answer_and_can_be_asked_more() {
    let sandbox = with_engine(&["seq -f 'Reason %g.' 400", "echo Because."]);
    let ran = sandbox.task(&["--read-only"], "pi", &[], &["approve"]);
    ran.exits(0).says("Reason 1.").says("Reason 200.").says("Reason 400.");
    ran.says("Loop status: answered");
    assert!(sandbox.outcomes("ran").is_empty());
    sandbox.run(&["show"], "").says("What pi said").says("Reason 200.");
    sandbox.run(&["verify"], "").exits(1).says("proven nothing");
    sandbox.answering(&["resume", "--note", "Why?"], &["approve"]).exits(0).says("Because.");
}

#[test]
fn an_edit_during_a_read_only_call_is_thrown_away_unless_it_may_be_the_persons() {
    let sandbox = with_engine(&[&format!("{MEND}; echo Fixed.")]);
    sandbox.task(&["--read-only"], "pi", &[], &["approve"]).says("pi changed add.sh in its copy");
    assert_eq!(sandbox.read("add.sh"), BUG);
    sandbox
        .task(&["--read-only", "--in-place"], "pi", &[], &["approve"])
        .says("by you or by pi: add.sh");
    assert_ne!(sandbox.read("add.sh"), BUG);
}

#[test]
fn accept_ends_a_run_only_where_there_is_no_check() {
    let sandbox = Sandbox::with_files(&[("README.md", "Ads.\n")]);
    sandbox.engine("pi", &["echo Adds. >README.md"]);
    let ran = sandbox.task(STEP_LOOP, "pi", &[], &["approve", "accept", "accept only a typo"]);
    ran.exits(0).says("accept REASON").says("Loop status: unchecked").says("only a typo");
    assert_eq!(sandbox.run(&["runs", "--json"], "").json()[0]["status"], "unchecked");
    sandbox.run(&["verify"], "").exits(1).says("proven nothing");

    let checked = with_engine(&[WRONG_FIX]);
    let ran = checked.task(STEP_LOOP, "pi", &[], &["approve", "accept good enough", "stop"]);
    ran.exits(0).says("Loop status: stopped").never_says("accept REASON");
}

#[test]
fn piped_answers_meet_no_question_card() {
    let sandbox = with_engine(&["echo 'Shall I (1) mend it or (2) leave it?'", MEND]);
    let ran = sandbox.task(STEP_LOOP, "pi", &[], &["approve", "revise 1", "approve", "approve"]);
    ran.exits(0).says("(1) mend it or (2) leave it?").never_says("has a question");
    ran.says("Loop status: finished");
}

#[test]
fn a_tickets_images_are_copied_and_a_broken_link_is_named() {
    let sandbox = with_engine(&[&format!("cp \"$DEV_AGENT_IMAGES\" \"$SANDBOX/seen\"; {MEND}")]);
    let links =
        "![now](<shots/écran 1.png>)\r\n![gone](gone.png) ![far](https://example.com/a.png)";
    let ticket = sandbox.beside("tickets/1.md", format!("# Fix add\r\n\r\n{links}"));
    fs::write(sandbox.beside("tickets/shots/écran 1.png", ""), pixel()).unwrap();
    let args = ["flow", "run", "one-builder", &ticket, "--solo", "pi"];
    let ran = sandbox.answering(&args, &["stop"]);
    ran.says("Images that are sent: shots/écran 1.png").says("linked image gone.png is left out");
    fs::remove_dir_all(sandbox.root.join("tickets/shots")).unwrap();
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0);
    assert_eq!(fs::read(sandbox.root.join("seen")).unwrap(), pixel());
}

#[test]
fn a_file_that_is_no_image_is_refused_before_anything_runs() {
    let sandbox = with_engine(&[MEND]);
    let key = sandbox.beside("key.png", "-----BEGIN PRIVATE KEY-----");
    for (path, cause) in [(&*key, "PNG"), ("none.png", "No such file"), ("/dev/zero", "")] {
        let ran = sandbox.task(STEP_LOOP, "pi", &["--image", path], &[]);
        ran.exits(2).says("cannot use the image").says(cause);
    }
    assert_eq!(json!(sandbox.runs()), json!([]));
}

/// A `claude` that prints one of `results` each time, in one session.
fn claude_with(results: &[serde_json::Value]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    let opening = say(json!({ "type": "system", "subtype": "init", "session_id": "s1" }));
    let mut cases = String::new();
    for (result, call) in results.iter().zip(1..) {
        cases += &format!("{call}) {};;\n", say(result));
    }
    sandbox.program(
        "claude",
        &format!(
            "[ \"$1\" = --version ] && exit\n\
             for word; do case $word in *.json) cat \"$word\" >>\"$SANDBOX/servers\";; esac; done\n\
             cat >/dev/null; echo \"$*\" | tr -d '\\n' >>\"$SANDBOX/calls\"; echo >>\"$SANDBOX/calls\"\n\
             call=$(($(wc -l <\"$SANDBOX/calls\"))); echo $call >count; {opening}\n\
             case $call in\n{cases}esac"
        ),
    );
    sandbox
}

fn costing(usd: Option<f64>) -> serde_json::Value {
    json!({ "type": "result", "is_error": false, "result": "Done.", "total_cost_usd": usd })
}

#[test]
fn each_call_of_a_session_has_its_own_cost_even_after_one_that_reports_none() {
    let sandbox = claude_with(&[costing(Some(1.0)), costing(None), costing(Some(1.5))]);
    let answers = ["approve", "revise Again", "approve", "revise Once more", "approve", "stop"];
    sandbox.task(&["--allow", "reads"], "claude", &[], &answers).exits(0);
    assert_eq!(sandbox.run(&["show", "--json"], "").json()["workerUsage"]["costUsd"], 1.5);
    sandbox.run(&["show"], "").says("$0.50");
}

#[test]
fn a_session_that_the_service_refuses_is_replaced_with_a_warning() {
    let refusal = json!({
        "type": "result", "is_error": true, "api_error_status": 400,
        "result": "API Error: 400 due to tool use concurrency issues.",
    });
    let sandbox = claude_with(&[costing(None), refusal, costing(None)]);
    let ran = sandbox.task(
        &["--allow", "reads"],
        "claude",
        &[],
        &["approve", "revise Again", "approve", "stop"],
    );
    ran.says("could not be resumed, so it started a new one");
    let calls = fs::read_to_string(sandbox.root.join("calls")).unwrap();
    assert_eq!(
        calls.lines().map(|call| call.contains("--resume")).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[test]
fn the_card_says_so_when_the_rules_turn_to_another_engine() {
    let sandbox = claude_with(&[]);
    sandbox.codex(&[WRONG_FIX, "echo 1 >other"]);
    let ran = sandbox
        .answering(&[&["run", "Fix add"], STEP_LOOP].concat(), &["approve", "approve", "stop"]);
    ran.says("This goes to claude, and no longer to codex, which has used its calls.");
}

#[test]
#[cfg(target_os = "linux")]
fn the_rename_tool_is_found_after_an_upgrade_in_mid_run() {
    use crate::support::BINARY;

    let sandbox = claude_with(&[costing(None), costing(None)]);
    sandbox.sh(&format!("cp '{BINARY}' \"$SANDBOX/bin/own\""));
    sandbox.write("test.sh", "rm \"$SANDBOX/bin/own\"; exit 1");
    sandbox.sh("printf 'approve\\napprove\\nstop\\n' | own run 'Fix add' --worker claude --allow reads,checks --no-sandbox");
    let servers = fs::read_to_string(sandbox.root.join("servers")).unwrap();
    assert!(!sandbox.root.join("bin/own").exists());
    assert_eq!(servers.matches("bin/own\"").count(), 2, "{servers}");
}
