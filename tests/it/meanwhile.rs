//! What a check's report says of the files that changed while it ran, where the person can edit too.

use serde_json::{Value, json};

use crate::support::{FIX, Sandbox};

/// Runs the check `rounds` times, with `script` at its start, and gives each `changed_meanwhile`.
fn reported(work: &str, script: &str, rounds: usize) -> Value {
    let sandbox = Sandbox::with_bug().in_place();
    let script = format!("echo >>$SANDBOX/rounds; {script}\nexit 1\n");
    sandbox.write("test.sh", script);
    sandbox.write("dist/out", "built\n");
    sandbox.commit();
    sandbox.codex(&[&format!("{FIX}; {work}")]);
    let answers = [&["approve"][..], &["run_tests", "approve"].repeat(rounds), &["stop"]].concat();
    sandbox.run_loop(&[], &answers);
    let reports = sandbox.outcomes("ran");
    reports
        .iter()
        .map(|report| report.get("changed_meanwhile").cloned().unwrap_or(json!([])))
        .collect()
}

#[test]
fn a_stash_and_its_pop_are_reported_every_time() {
    let stash = "git stash -qu; git stash pop -q";
    for (work, paths) in [
        (":", json!(["add.sh"])),
        ("echo 1 >new", json!(["add.sh", "new"])),
        ("git rm -qr dist", json!(["add.sh", "dist/out"])),
    ] {
        assert_eq!(reported(work, stash, 2), json!([paths, paths]), "{work}");
    }
}

#[test]
#[ignore = "slow"]
fn an_edit_that_is_taken_back_is_reported_however_brief() {
    for (script, path) in [
        ("cp add.sh ../t; echo >add.sh; cp ../t add.sh", "add.sh"),
        ("cp -p add.sh ../t; echo >>add.sh; cp -p ../t add.sh", "add.sh"),
        ("sed -i.old s/+/-/ add.sh; mv add.sh.old add.sh", "add.sh"),
        ("mv add.sh ../t; mv ../t add.sh", "add.sh"),
        // It is taken back during a later check, before any snapshot.
        ("echo >>add.sh", "add.sh"),
    ] {
        assert_eq!(reported(":", script, 1), json!([[path]]), "{script}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux counts the writes")]
#[ignore = "slow"]
fn a_touch_the_same_bytes_and_by_products_are_not_reported() {
    for script in [
        "touch add.sh; touch -m add.sh; chmod g-r add.sh",
        "cp add.sh t; cat t >add.sh; touch add.sh",
        "cp add.sh t; mv t add.sh",
        "echo 1 >report; echo $$ >report; mkdir -p tmp; echo >tmp/a; rm -r tmp; echo >dist/more",
    ] {
        assert_eq!(reported(":", script, 2), json!([[], []]), "{script}");
    }
}

#[test]
fn a_check_that_rebuilds_a_file_each_time_is_reported_once() {
    let rebuild = "rm -r dist; mkdir dist; echo built >dist/out";
    assert_eq!(reported(":", rebuild, 3), json!([["dist/out"], [], []]));
}

#[test]
fn the_same_edit_in_two_checks_running_is_not_taken_for_their_habit() {
    let elsewhere = "(cd $SANDBOX/repo; cp add.sh ../t; echo >>add.sh; cp ../t add.sh)";
    assert_eq!(reported(":", elsewhere, 2), json!([["add.sh"], ["add.sh"]]));
}
