//! A project that is tied to its path, and working in the checkout itself.

use super::project;
use crate::support::{FIX, STEP_LOOP, assert_has};

#[test]
fn a_check_that_is_tied_to_the_checkout_is_not_blamed_on_the_agent() {
    for check in [
        r#"[ "$PWD" = "$SANDBOX/repo" ] || exit 1"#,
        r#"[ "$PWD" = "$(cat place.local)" ] || { cat place.local; exit 2; }"#,
    ] {
        let sandbox = project("*.local", check, "pwd >place.local");
        sandbox.codex(&[FIX]);
        let ran = sandbox.run_loop(&[], &["approve", "approve", "in-place", "approve", "approve"]);
        ran.exits(0).says("seems to work only there").says("Loop status: finished");
        assert_eq!(sandbox.worker_calls(), 1);
        assert!(sandbox.copies_in_use().is_empty());
    }
}

#[test]
fn a_failure_that_the_change_caused_goes_to_the_worker_though_it_names_the_checkout() {
    let sandbox = project("", "[ ! -e broken ] || { echo \"$SANDBOX/repo\"; exit 7; }", "");
    sandbox.codex(&["touch broken"]);
    sandbox
        .run_loop(&[], &["approve", "approve", "stop"])
        .never_says("only there")
        .says("failed on the current code");
}

#[test]
fn in_place_nothing_is_reverted_or_pushed_without_a_card() {
    let sandbox =
        project("", "", "git init -q --bare ../remote.git; git remote add origin ../remote.git");
    sandbox.prepend_config("protect = ['notes.txt']");
    sandbox.sh("git commit -qam Protect; git push -q origin main");
    sandbox.engine(
        "b",
        &[&format!("[ \"$PWD\" = \"$SANDBOX/repo\" ] && {FIX}; echo mine >>notes.txt")],
    );
    sandbox
        .task(STEP_LOOP, "b", &["--in-place"], &["approve"; 2])
        .exits(0)
        .says("the edit may be yours\n  notes.txt");
    let edited = sandbox.all_files();
    assert_has(&sandbox.read("notes.txt"), "mine");

    sandbox.run(&["pr", "--unattended"], "").exits(3).says("edits of your own may be part of it");
    assert_eq!(sandbox.sh("git -C ../remote.git branch --format='%(refname:short)'"), "main");
    let id = sandbox.runs()[0].file_name().unwrap().to_str().unwrap().to_owned();
    sandbox.run(&["undo", &id], "").exits(1).says("+mine").says("nothing was undone");
    assert_eq!(sandbox.all_files(), edited);
    sandbox.run(&["undo", &id], "approve\n").exits(0);
    assert_eq!(sandbox.sh("git status --short"), "");
}

#[test]
fn a_copy_that_would_not_fit_names_the_largest_folders_and_offers_to_work_in_place() {
    let sandbox = project("big-*", "", "");
    let disk = nix::sys::statvfs::statvfs(&sandbox.root).unwrap();
    let gibibytes = (disk.blocks_available() as u128 * disk.fragment_size() as u128) >> 30;
    // Each is just under the size at which it would be linked, and takes no room here.
    for number in 0..gibibytes * 2 + 8 {
        let file = std::fs::File::create(sandbox.repo.join(format!("big-{number}"))).unwrap();
        file.set_len((1 << 30) - 4096 * (number as u64 + 1)).unwrap();
    }
    sandbox.codex(&[FIX]);
    let ran =
        sandbox.task(STEP_LOOP, "codex", &["--no-proof"], &["in-place", "approve", "approve"]);
    ran.exits(0).says("are big-0 (1023 MiB), big-1").says("not_needed").says("status: finished");
    assert!(sandbox.copies_in_use().is_empty());
}
