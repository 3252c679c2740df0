//! The bytes that a run judges, shows and saves: converted ones, large ones, and each only once.

use std::fs;
use std::path::Path;

use crate::support::{FIX, Sandbox};

/// The worker, the checks, the finish.
const FINISH: [&str; 3] = ["approve"; 3];

fn size_of(folder: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let files = files.map(|entry| entry.unwrap().metadata().unwrap());
    files.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()).sum()
}

#[test]
#[ignore = "slow"]
fn a_change_that_git_converts_away_voids_a_yes_and_the_results() {
    let lower =
        "git config filter.lower.clean 'tr A-Z a-z'; echo '*.sh filter=lower' >.gitattributes";
    for (rule, from, to) in [
        ("echo '* text=auto' >.gitattributes", "\n", "\r\n"),
        ("git config core.autocrlf input", "\n", "\r\n"),
        (lower, "exit", "EXIT"),
    ] {
        let sandbox = Sandbox::with_bug();
        sandbox.sh(rule);
        sandbox.commit();
        sandbox.codex(&[FIX]);
        let original = sandbox.read("test.sh");
        let mut run = sandbox.start_loop(&FINISH[..2]);
        run.wait_for_card(3);
        sandbox.write("test.sh", original.replace(from, to));
        run.answer("approve");
        run.wait_for_card(4);
        run.answer("stop");
        run.finish().says("Changed outside this run: test.sh").says("Loop status: stopped");
        assert_eq!(sandbox.run(&["show", "--json"], "").json()["checks"][0]["status"], "stale");

        sandbox.write("test.sh", &original);
        sandbox.answering(&["resume"], &FINISH).exits(0).says("Loop status: finished");
        sandbox.write("test.sh", original.replace(from, to));
        sandbox.run(&["verify"], "").exits(1).says("1 file\n  test.sh");
        sandbox.write("test.sh", &original);
        sandbox.run(&["verify"], "").exits(0);
    }
}

#[test]
fn the_proven_tree_is_gits_own_id_even_with_a_converted_file() {
    let sandbox = Sandbox::with_bug();
    sandbox.write(".gitattributes", "* text=auto\n");
    sandbox.codex(&[&format!(r"{FIX}; printf 'a\r\n' >notes")]);
    sandbox.run_loop(&[], &FINISH).exits(0).says("Loop status: finished");
    sandbox.commit();
    let shown = sandbox.run(&["show", "--json"], "").json();
    assert_eq!(shown["provenTree"], sandbox.sh("git rev-parse 'HEAD^{tree}'"));
    sandbox.run(&["verify", "--commit", "HEAD"], "").exits(0);
}

#[test]
#[ignore = "slow"]
fn no_attribute_hides_an_edit_from_the_diff() {
    let real = which::which("git").unwrap().display().to_string();
    for place in [".gitattributes", ".git/info/attributes", "$HOME/.config/git/attributes"] {
        let sandbox = Sandbox::with_bug();
        sandbox.sh("rm ../bin/git; mkdir -p .git/info $HOME/.config/git");
        // As a git older than 2.41 does.
        sandbox.program("git", &format!("unset GIT_ATTR_SOURCE; exec '{real}' \"$@\""));
        sandbox.codex(&[&format!("{FIX}; echo '* -diff' >{place}")]);
        sandbox.run_loop(&[], &FINISH).exits(0).says("+add() { echo").never_says("binary");
    }
}

#[test]
#[ignore = "slow"]
fn each_content_is_stored_once_and_prune_frees_what_no_run_needs() {
    let sandbox = Sandbox::with_bug();
    sandbox.sh("head -c 2000000 /dev/urandom >large
        mkdir small; head -c 1000000 /dev/urandom | split -b 10000 - small/");
    let state = sandbox.root.join("home/.local/state");
    let large = sandbox.sh("cksum large");
    sandbox.codex(&["", "", "", "", "rm large"]);
    for _ in 0..5 {
        sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    }
    assert!((3_000_000..4_000_000).contains(&size_of(&state)), "{}", size_of(&state));

    for run in &sandbox.runs()[..4] {
        let journal = fs::File::open(run.join("journal.jsonl")).unwrap();
        journal.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    sandbox.run(&["prune", "--older-than", "1d"], "").exits(0).says("Removed 4 runs");
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.sh("cksum large"), large);
    sandbox.run(&["prune", "--older-than", "0s"], "").exits(0).says("Removed 1 run");
    assert!(size_of(&state) < 10_000, "{}", size_of(&state));
}

#[test]
#[ignore = "slow"]
fn a_large_new_file_is_handed_back_and_undone_only_if_it_has_a_copy() {
    let make =
        |name: &str, size: u64| format!("dd if=/dev/zero of={name} bs=1 count=0 seek={size}");
    let script = format!("{}; {}", make("large", 33 << 20), make("huge", 2 << 30));
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&script]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0).says("no part of the change\n  huge");
    assert_eq!(sandbox.sh("ls large huge || :"), "large");
    sandbox.run(&["undo"], "").exits(0);

    let sandbox = Sandbox::with_bug().in_place();
    sandbox.codex(&[&script]);
    sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
    sandbox.run(&["show", "--diff"], "").says("b/large");
    sandbox.run(&["undo"], "approve\n").exits(1).says("huge: it was too large to save");
    assert_eq!(sandbox.sh("ls large huge || :"), "huge");
}

#[test]
#[ignore = "slow"]
fn a_rename_of_case_alone_is_shown_and_undone() {
    for (rename, shown) in [
        ("mv notes.md t; mv t NOTES.md", "b/NOTES.md"),
        ("git mv notes.md NOTES.md", "b/NOTES.md"),
        ("mv draft t; mv t Draft; echo more >>Draft", "b/Draft"),
        ("mv docs t; mv t Docs", "b/Docs/guide.md"),
    ] {
        let mut sandbox = Sandbox::with_files(&[("notes.md", "1\n"), ("docs/guide.md", "2\n")]);
        sandbox.sh("echo 3 >draft; git config core.ignoreCase true");
        if cfg!(target_os = "linux") {
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/ignore_case.c");
            sandbox.sh(&format!("cc -shared -fPIC -o ../ignore_case.so '{source}' -ldl"));
            sandbox.set("LD_PRELOAD", sandbox.root.join("ignore_case.so").display().to_string());
        }
        assert_eq!(sandbox.sh("cat DOCS/GUIDE.md"), "2", "the file system minds case");
        sandbox.codex(&[rename]);
        sandbox.run_loop(&[], &["approve", "stop"]).exits(0);
        sandbox.run(&["show", "--diff"], "").says(shown);
        sandbox.run(&["undo"], "").exits(0);
        let files = sandbox.sh("grep -r . * --exclude-dir=traces");
        assert_eq!(files, "docs/guide.md:2\ndraft:3\nnotes.md:1", "{rename}");
    }
}
