//! Reviewing a change on the full screen.

use super::FIX;
use crate::support::{BUG, DRIVERS, Pty, STEP_LOOP, Sandbox, assert_has, assert_lacks};

const DOWN: &str = "\x1b[B";

/// At the last card, with two hunks in `notes.txt`, and a lockfile.
fn at_the_review(driver: &[&str], revision: &str) -> (Sandbox, Pty) {
    let sandbox = Sandbox::with_bug();
    sandbox.sh("seq -f 'line %g' 60 >notes.txt");
    sandbox.commit();
    let build =
        format!("{FIX}; sed -i 's/^line 2$/TOP/; s/^line 50$/END/' notes.txt; echo LOCKED >x.lock");
    sandbox.engine("pi", &[&build, revision]);
    let mut pty = sandbox.terminal(&[&["run", "Fix add", "--worker", "pi"], driver].concat());
    pty.answer(if driver == STEP_LOOP { "Call " } else { "Start the workflow" }, "a")
        .card(title(driver));
    (sandbox, pty)
}

fn title(driver: &[&str]) -> &'static str {
    if driver == STEP_LOOP { "Accept the work" } else { "Review the work" }
}

#[track_caller]
fn points_at(pty: &mut Pty, text: &str) {
    pty.until(&format!("the cursor at {text:?}"), |screen| {
        screen.lines().any(|line| line.contains('▶') && line.contains(text))
            && screen.contains("[approve]")
    });
}

#[test]
#[ignore = "slow"]
fn a_hunk_is_dropped_and_a_line_commented_on_under_the_cursor() {
    for driver in DRIVERS {
        let (sandbox, mut pty) = at_the_review(driver, "echo NEW >>notes.txt");
        pty.press("2").press(DOWN).press(DOWN).press(" ]");
        points_at(&mut pty, "@@ -47,7");
        pty.press("drop\r").shows("drop notes.txt:47").press("\r");
        pty.until("the hunk is gone", |screen| {
            screen.contains("Diff +3 −2") && screen.contains("[approve]")
        });
        pty.press("/TOP\r").shows("end the search").press("\x1b").shows("Tab panes");
        points_at(&mut pty, "+ TOP");
        pty.press("comment Why shout?\r").shows("↑ You: Why shout?");
        points_at(&mut pty, "+ TOP");
        pty.shows("1 comment to send").press("a\r").shows("Your 1 comment will not be sent");
        pty.press("revise\r\r");
        (driver == STEP_LOOP).then(|| pty.answer("Call ", "a"));

        let screen = pty.shows("since your last look").card(title(driver)).screen();
        assert!(screen.contains("Diff +1 −0") && !screen.contains("Steps"), "{screen}");
        pty.press("2]")
            .press(DOWN)
            .press("drop")
            .shows("take back --new notes.txt:")
            .press("\x15=")
            .shows("Diff +4 −2");
        pty.press("a\r").exits(0);
        assert_has(&sandbox.prompt_of("pi", 2), "notes.txt:2 Why shout?");
        assert!(
            sandbox.read("notes.txt").contains("TOP") && !sandbox.read("notes.txt").contains("END")
        );
    }
}

#[test]
fn files_unfold_widen_and_stand_side_by_side() {
    let (_sandbox, mut pty) = at_the_review(STEP_LOOP, "");
    assert_lacks(&pty.press("2}}}").shows("Space opens it").screen(), "LOCKED");
    pty.press(" ").shows("+ LOCKED").press("{").press(DOWN);
    assert_lacks(&pty.shows("line 5\u{20}").screen(), "line 12");
    pty.press(" ").shows("line 12").resize((170, 40));
    pty.until("two sides", |screen| {
        screen.lines().any(|line| line.contains("- line 2 ") && line.contains("+ TOP"))
    });
    pty.press("|").until("one column", |screen| {
        !screen.lines().any(|line| line.contains("- line 2 ") && line.contains("+ TOP"))
    });
}

#[test]
fn an_open_card_stops_claiming_proof_while_the_files_differ() {
    let (sandbox, mut pty) = at_the_review(STEP_LOOP, "");
    let fixed = sandbox.read("add.sh");
    pty.shows("Verdict: proven");
    sandbox.write("add.sh", BUG);
    let screen = pty.shows("Files changed while this card was open").screen();
    assert!(!screen.contains("proven") && !screen.contains("Passed on"), "{screen}");
    sandbox.write("add.sh", fixed);
    pty.shows("Verdict: proven").press("a\r").exits(0);
}
