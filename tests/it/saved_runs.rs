//! `runs`, `show`, `undo`, `verify` and `prune`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{BINARY, BUG, FIX, LOOP, Ran, Sandbox};

const FINISH: [&str; 3] = ["approve"; 3];

fn finished(work: &str) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("{FIX}; {work}")]);
    sandbox.run_loop(&[], &FINISH).exits(0);
    sandbox
}

fn id_of(run: &Path) -> &str {
    run.file_name().unwrap().to_str().unwrap()
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn age(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    File::open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn runs_are_listed_newest_first_and_a_damaged_one_hides_no_other() {
    let sandbox = Sandbox::with_bug();
    sandbox.run(&["runs"], "").exits(0).says("no runs yet");
    sandbox.run(&["show"], "").exits(1).says("has no run");
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["stop"]);
    sandbox.run_loop(&[], &FINISH);
    let live = sandbox.start_loop(&[]);
    live.wait_for_card(1);
    let listed = sandbox.run(&["runs", "--json"], "").exits(0).json();
    assert_eq!(column(&listed, "status"), json!(["running", "finished", "stopped"]));
    let runs = sandbox.runs();
    let started = &sandbox.journal()[0]["started"];
    assert_eq!(
        listed[0],
        json!({
            "id": id_of(&runs[2]), "kind": "step", "status": "running", "repo": sandbox.repo,
            "task": "Fix add", "started": started, "taskId": id_of(&runs[2]),
        })
    );
    drop(live);

    fs::write(runs[0].join("journal.jsonl"), "{\"version\":99}\n").unwrap();
    let listed = sandbox.run(&["--list-runs", "--json"], "").exits(1).json();
    assert_eq!(column(&listed, "status"), json!(["unreadable", "interrupted", "finished"]));
    sandbox
        .run(&["--list-runs", "--plain"], "")
        .says("format version 99")
        .says(&id_of(&runs[1])[..8]);
    sandbox.run(&[&format!("--show-run={}", id_of(&runs[1]))], "").exits(0).says("finished");
    sandbox.run(&["show", "zz"], "").exits(1).says("`dev-agent runs` lists them");
}

#[test]
fn a_thousand_long_runs_are_listed_from_their_first_and_last_lines() {
    let sandbox = finished("");
    let run = sandbox.runs().remove(0);
    let journal = sandbox.journal();
    for number in 0..999 {
        let folder = run.with_file_name(format!("copy-{number}"));
        fs::create_dir(&folder).unwrap();
        // What lies between the two lines is a hole, which no reader of entries would get past.
        let file = File::create(folder.join("journal.jsonl")).unwrap();
        file.write_all_at(format!("{}\n", journal[0]).as_bytes(), 0).unwrap();
        file.write_all_at(format!("\n{}\n", journal.last().unwrap()).as_bytes(), 200_000).unwrap();
    }
    let listed = sandbox.run(&["runs", "--json"], "").exits(0).json();
    assert_eq!(column(&listed, "status"), json!(vec!["finished"; 1000]));
    sandbox.run(&["show", "copy-998"], "").exits(1).says("line 2 is damaged");
}

#[test]
fn show_gives_the_timeline_checks_change_and_usage() {
    let sandbox = finished("echo note >NOTES");
    let mut shown = sandbox.run(&["show", "--json"], "").exits(0).json();
    let timeline = shown["timeline"].take();
    assert_eq!(
        column(&timeline, "subject"),
        json!([
            "search",
            "read",
            "CALL_CODEX",
            "codex",
            "tree",
            "RUN_TESTS",
            "test",
            "proof",
            "FINISH",
            "run"
        ])
    );
    assert_eq!(
        column(&timeline, "authority"),
        json!(["reads", "reads", null, "card", null, null, "card", "card", null, null])
    );
    assert_eq!(shown.as_object_mut().unwrap().remove("proof").unwrap()["verdict"], "proven");
    assert!(shown["elapsedMs"].take().is_u64() && shown["started"].take().is_string());
    sandbox.commit();
    let file = |path, kind, removed| json!({ "path": path, "kind": kind, "from": null, "added": 1, "removed": removed });
    let expected = json!({
        "schemaVersion": 1, "id": id_of(&sandbox.runs()[0]), "kind": "step", "status": "finished",
        "exitCode": 0, "repo": sandbox.repo, "task": "Fix add", "started": null, "elapsedMs": null,
        "provenTree": sandbox.git(&["rev-parse", "HEAD^{tree}"]).trim(),
        "checks": [{ "name": "test", "status": "passed", "command": "sh test.sh", "note": null }],
        "flags": [],
        "changes": {
            "totalFiles": 2, "added": 2, "removed": 1,
            "files": [file("NOTES", "added", 0), file("add.sh", "modified", 1)],
        },
        "byProducts": [],
        "workerUsage": { "inputTokens": 100, "outputTokens": 20 },
        "modelUsage": { "inputTokens": 0, "outputTokens": 0 },
        "timeline": null,
        "replies": [{ "atMs": null, "seat": "codex", "engine": "codex", "text": "Done." }],
        "sessions": [], "follows": null,
    });
    assert!(shown["replies"][0]["atMs"].take().is_u64());
    assert_eq!(shown, expected);
    let text = sandbox.run(&["show"], "");
    text.says("passed  test  sh test.sh").says("100 tokens in, 20 out").says("by `--allow reads`");
    text.says("the agent changed 2 files +2 −1: NOTES, add.sh").says("dev-agent verify");
    sandbox.run(&["show", "--json", "--diff"], "").exits(2);
}

#[test]
fn an_unfinished_run_shows_what_failed_and_what_never_ran() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["echo note >NOTES"]);
    let status = || sandbox.run(&["show", "--json"], "").json()["checks"][0]["status"].clone();
    sandbox.run_loop(&[], &["stop"]);
    assert_eq!(status(), "pending");
    sandbox.run_loop(&[], &["approve", "approve", "stop"]);
    assert_eq!(status(), "failed");
    sandbox.run(&["show", "--markdown"], "").says("**Not proven.**").says("**failed**");
    sandbox.run(&["verify"], "").exits(1).says("has proven nothing").says("dev-agent resume");
}

#[test]
fn outside_text_stays_text_in_every_form() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!(
        r#"{FIX}; printf '\033[2J sk-0123456789\n' >"$(printf '@all `x`\n# \033[H')""#
    )]);
    let mut arguments = LOOP;
    arguments[1] = "Fix add\n```\n<img src=x> closes #1 \x1b[2J";
    sandbox.run(&[&arguments[..], &["--allow", "reads"]].concat(), &"approve\n".repeat(3)).exits(0);
    sandbox.set("OPENROUTER_API_KEY", "sk-0123456789");
    for form in
        [&["show"][..], &["show", "--json"], &["show", "--diff"], &["runs"], &["undo", "--dry-run"]]
    {
        sandbox
            .run(form, "")
            .exits(0)
            .never_says("\x1b")
            .never_says("sk-0123456789")
            .never_says("\n# ");
    }
    let markdown = sandbox.run(&["show", "--markdown"], "");
    markdown.says("````text\nFix add\n```\n<img src=x> closes #1 ^[[2J\n````\n");
    markdown.says("- `` @all `x`^J# ^[[H ``: added").never_says(sandbox.repo.to_str().unwrap());
}

#[test]
fn undo_takes_back_the_run_and_its_patch_brings_it_back() {
    let sandbox = finished(r"printf '\0\1' >binary; printf 'a\r\n' >dos; chmod +x test.sh");
    let patch = sandbox.run(&["show", "--diff"], "").stdout;
    sandbox.run(&["undo", "--dry-run"], "").exits(0).says("Would put back 4 files");
    sandbox.run(&["verify"], "").exits(0);
    sandbox.run(&["undo"], "").exits(0).says("Put back 4 files");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.run(&["undo"], "").exits(0).says("None of the edits");
    fs::write(sandbox.root.join("patch"), patch).unwrap();
    sandbox.git(&["apply", "../patch"]);
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
fn undo_leaves_what_a_person_edited_during_or_after_the_run() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("{FIX}; echo theirs >later")]);
    let mut run = sandbox.start_loop(&["approve"]);
    run.wait_for_card(2);
    sandbox.write("during", "mine\n");
    for answer in ["approve", "stop"] {
        run.answer(answer);
    }
    run.finish();
    sandbox.write("later", "mine\n");
    sandbox.run(&["undo"], "").exits(1).says("later: it was edited afterwards");
    assert_eq!(
        ["add.sh", "during", "later"].map(|path| sandbox.read(path)),
        [BUG, "mine\n", "mine\n"]
    );
}

#[test]
fn the_edits_of_a_killed_worker_are_shown_before_they_are_undone() {
    let sandbox = Sandbox::with_bug().in_place();
    sandbox.codex(&["echo half >half; touch \"$SANDBOX/begun\"; sleep 600"]);
    let run = sandbox.start_loop(&["approve"]);
    sandbox.wait_for_file("begun");
    run.signal(Signal::SIGKILL);
    run.finish();
    sandbox.run(&["show"], "").exits(0).says("interrupted").says("dev-agent resume");
    sandbox.run(&["show", "--diff"], "").says("+half").says("everything up to now");
    for answer in ["", "\n", "no\n"] {
        sandbox.run(&["undo"], answer).exits(1).says("+half").says("nothing was undone");
        assert_eq!(sandbox.read("half"), "half\n");
    }
    sandbox.run(&["undo"], "approve\n").exits(0);
    assert!(!sandbox.repo.join("half").exists());
}

#[test]
fn verify_passes_only_the_very_tree_that_was_accepted() {
    let sandbox = finished("");
    sandbox.run(&["verify"], "").exits(0).says("Verified").says("test: sh test.sh");
    sandbox.run(&["verify", "--commit", "HEAD"], "").exits(1).says("1 file\n  add.sh");
    sandbox.commit();
    sandbox.write("extra", "");
    sandbox.run(&["verify"], "").exits(1).says("1 file\n  extra");
    sandbox.run(&["verify", "--commit", "HEAD"], "").exits(0);
    sandbox.run(&["verify", "--commit=--all"], "").exits(1).says("knows no commit `--all`");
    fs::remove_file(sandbox.repo.join("extra")).unwrap();
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
fn a_waiver_stands_in_verify_and_show() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let answers = ["approve", "waive false it is always red", "approve", "approve"];
    sandbox.run_loop(&["--check", "sh test.sh", "--check", "false"], &answers).exits(0);
    sandbox.run(&["verify"], "").exits(0).says("Waived, and not passed\n  false: it is always red");
    sandbox.run(&["show", "--markdown"], "").says("`false`: **waived**, `it is always red`");
}

#[test]
fn verify_works_from_gits_hooks() {
    let sandbox = finished("");
    sandbox.program("pre-commit", &format!("'{BINARY}' verify"));
    sandbox.program(
        "pre-push",
        &format!(
            "while read -r _ commit _ _; do\n case $commit in *[!0]*) '{BINARY}' verify --commit \"$commit\" || exit ;; esac\ndone"
        ),
    );
    sandbox.git(&["config", "core.hooksPath", "../bin"]);
    sandbox.git(&["init", "-q", "--bare", "../remote"]);
    sandbox.git(&["commit", "-qam", "Fix"]);
    sandbox.git(&["push", "-q", "../remote", "main"]);
    sandbox.write("add.sh", BUG);
    sandbox.git(&["commit", "-qam", "Break", "--no-verify"]);
    let push = sandbox.command("git").args(["push", "../remote", "main"]).output().unwrap();
    Ran::from(push).exits(1).says("Not verified");
}

#[test]
fn prune_removes_old_runs_but_no_live_one_and_no_unreadable_one_unless_forced() {
    let sandbox = finished("");
    sandbox.run_loop(&[], &["stop"]);
    sandbox.run_loop(&[], &["stop"]);
    let live = sandbox.start_loop(&[]);
    live.wait_for_card(1);
    let [old, damaged, recent, running] = &sandbox.runs()[..] else { panic!("four runs") };
    let stillborn = old.with_file_name("stillborn");
    fs::create_dir(&stillborn).unwrap();
    age(&stillborn, 31);
    fs::write(damaged.join("journal.jsonl"), "?\n").unwrap();
    for run in [old, damaged, running] {
        age(&run.join("journal.jsonl"), 31);
    }
    let prune =
        |flags: &[&str]| sandbox.run(&[&["prune", "--older-than", "30d"], flags].concat(), "");
    let left = || [old, &stillborn, damaged, recent, running].map(|run| run.exists());

    prune(&["--dry-run"]).exits(0).says("Would remove 2 runs");
    assert_eq!(left(), [true; 5]);
    prune(&[]).exits(0).says("Removed 2 runs").says("still running").says("--force removes it");
    assert_eq!(left(), [false, false, true, true, true]);
    prune(&["--force"]).exits(0);
    assert_eq!(left(), [false, false, false, true, true]);
    sandbox.run(&["prune", "--older-than", "30"], "").exits(2).says("30d");
    sandbox.run(&["prune"], "").exits(2);
}

#[test]
fn an_empty_id_names_no_run_and_a_committed_by_product_is_explained() {
    let sandbox = Sandbox::with_bug().in_place();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&["--check", "touch report.xml"], &["a"; 3]).exits(0);
    sandbox.run(&["undo", ""], "").exits(1).says("id is empty");
    sandbox.commit();
    sandbox.run(&["verify"], "").exits(1).says("A check left report.xml");
}
