//! Whole runs on the full screen.

use nix::sys::signal::Signal;

use super::{FIX, WAIT, bug, go, said, start};
use crate::support::{
    CLOCK_RATE, END, ESC, HOME, LEFT, Lifeline, Pty, RIGHT, UP, approving, assert_has,
    assert_lacks, paste, wait_until,
};

/// On a kernel without Landlock, cards and endings say so.
const WITH_ROOM_FOR_A_WARNING: (u16, u16) = (80, 28);

#[test]
fn three_approvals_fix_a_bug_and_the_summary_stays_behind() {
    let sandbox = bug(&[FIX]);
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").resize(WITH_ROOM_FOR_A_WARNING);
    pty.answer("Call ", "a")
        .card("Run the checks")
        .press("2")
        .shows("+ add() { echo $(($1 + $2)); }");
    assert!(pty.written().contains("\x1b]2;Waiting for you: Run the checks"));
    pty.press("1")
        .answer("Run the checks", RIGHT)
        .answer("Accept the work", "approve")
        .exits(0)
        .shows("dev-agent undo");
    let ending = pty.screen();
    for part in [
        "✓ Finished",
        "1 file +1 −1",
        "│ Done.",
        "Verdict: proven",
        "5 steps in 0:",
        "100 tokens in",
    ] {
        assert_has(&ending, part);
    }
    assert_lacks(&ending, "generation");
    assert_eq!(said(&sandbox), ["approve"; 3]);
}

#[test]
fn a_rejection_runs_nothing_and_its_reason_reaches_the_worker() {
    let sandbox = bug(&[FIX]);
    let mut pty = start(&sandbox, &[]);
    pty.answer("Call ", "r keep it POSIX").shows("rejected").card("");
    assert_eq!(sandbox.worker_calls(), 0);
    pty.answer("", "codex").shows("You asked for this").answer("Call ", "a");
    pty.answer("Run the checks", "s").exits(0);
    assert!(sandbox.prompt(1).contains("keep it POSIX"));
}

#[test]
fn an_alternative_from_the_menu_shows_its_own_card() {
    let sandbox = bug(&[FIX]);
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").press(LEFT).shows("run the pending checks").press(UP).press("te\r");
    pty.answer("Run the checks", "s").exits(0);
    assert_eq!(said(&sandbox), ["RUN_TESTS", "stop"]);
}

#[test]
fn an_error_is_wrapped_between_words() {
    let sandbox = bug(&[]);
    sandbox.write("dev-agent.toml", "[[check]]\n");
    let mut pty = sandbox.terminal(&["run", "--mock", "Fix add"]);
    pty.exits(1);
    let written = pty.written();
    assert!(written.lines().count() > 1 && written.contains("`sandbox`"), "{written}");
    assert!(written.lines().all(|line| line.len() <= 80 || !line.contains(' ')), "{written}");
}

#[test]
fn undo_puts_the_file_back() {
    let sandbox = bug(&[FIX]);
    let before = sandbox.read("add.sh");
    let mut pty = start(&sandbox, &[]);
    pty.answer("Call ", "a").answer("Run the checks", "u").card("Undo the last");
    assert_ne!(sandbox.read("add.sh"), before);
    pty.answer("Undo the last", "a").answer("Your input is needed", "s").exits(0);
    assert_eq!(sandbox.read("add.sh"), before);
}

#[test]
fn a_flooding_check_can_be_given_time_and_cancelled_alone() {
    let sandbox = bug(&[FIX]);
    let lifeline = sandbox.lifeline();
    sandbox.write("test.sh", format!("{}; yes flood", Lifeline::HOLD));
    let mut pty = start(&sandbox, &[]);
    pty.answer("Call ", "a").answer("Run the checks", "a").shows("flood").shows("of 15:00");
    pty.press("+").shows("of 30:00").press(ESC).card("").shows("cancelled");
    assert!(!lifeline.is_held());
    pty.answer("", "s").exits(0);
}

#[test]
fn output_is_followed_scrolled_and_searched_and_its_step_opens_later() {
    let sandbox = bug(&[FIX]);
    sandbox.write("test.sh", format!("seq -f 'line %g.' 500; {WAIT}; echo the end"));
    let mut pty = start(&sandbox, &[]);
    pty.answer("Call ", "a").answer("Run the checks", "a").shows("line 500.");
    pty.press(HOME).shows("line 1.").press("/LINE 250\r").shows("line 251.");
    pty.press(END).shows("line 500.");
    go(&sandbox);
    pty.card("Accept the work").press("<<<").shows("May edit files here").press("s\r").exits(0);
}

#[test]
fn the_instruction_is_reworded_in_the_editor_before_it_is_approved() {
    let mut sandbox = bug(&[FIX]);
    sandbox
        .program("my-editor", r#"printf 'Addition? '; read more; echo "$(cat "$2") $more" >"$2""#);
    sandbox.set("EDITOR", "my-editor --wait");
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").resize(WITH_ROOM_FOR_A_WARNING);
    pty.card("Call ").press("edit\r").shows("edit Fix add").press("\x07").shows("Addition?");
    assert!(pty.is_given_back());
    pty.press("gently\r").shows("edit Fix add gently").press("\x1b\r");
    pty.press(&paste("in\rPOSIX sh")).press("\r").shows("│ POSIX sh");
    pty.answer("Call ", "a").answer("Run the checks", "s").exits(0);
    assert!(sandbox.prompt(1).contains("Fix add gently\nin\nPOSIX sh"));
}

#[test]
fn every_size_redraws_while_streaming_and_at_a_card() {
    let sandbox = bug(&[FIX]);
    sandbox.write("test.sh", r#"until [ -e "$SANDBOX/go" ]; do echo 漢字; sleep 0.02; done"#);
    let mut pty = start(&sandbox, &[]);
    let resize = |pty: &mut Pty, large: &str, small: &str| {
        pty.resize((200, 50))
            .until("50 rows", |screen| screen.lines().last().unwrap().contains("keys"));
        pty.shows(large).resize((20, 5)).shows("Enlarge").resize((1, 1));
        pty.until("one cell", |screen| screen.trim() == small);
        pty.resize((80, 24)).shows(large);
    };
    pty.answer("Call ", "a").answer("Run the checks", "a").shows("漢字");
    resize(&mut pty, "漢字", "W");
    go(&sandbox);
    resize(pty.card("Accept the work"), "Passed on this tree", "A");
    pty.answer("Accept the work", "a").exits(0);
}

#[test]
fn escapes_in_output_and_in_a_diff_are_only_text() {
    let escapes = r"\033[31m\033[3J\033]52;c;eA==\007\033[6n\342\200\256";
    for flags in [&[][..], &["--plain"]] {
        let sandbox = bug(&[&format!("printf 'one{escapes}\\rtwo\\n' >note.txt")]);
        let check =
            format!("printf '\\033[6n' >/dev/tty; printf 'x\\r{escapes}seen\\n'; {WAIT}; exit 1");
        sandbox.write("test.sh", check);
        let mut pty = start(&sandbox, &[flags, &["--allow", "checks"]].concat());
        if flags.is_empty() {
            pty.answer("Call ", "a").shows("<U+202E>seen").press("2");
        } else {
            go(&sandbox);
            pty.shows("\n>\n").press("a\r");
        }
        wait_until("the diff is shown", || {
            pty.written().contains("^[[3J^[]52;c;eA==^G^[[6n<U+202E>^Mtwo")
        });
        pty.press("\x03").exits(130);
        for obeyed in ["\x1b[3J", "\x1b]52", "\x1b[6n", "\u{202e}"] {
            assert!(!pty.written().contains(obeyed), "{obeyed:?}");
        }
    }
}

#[test]
fn a_long_workflow_keeps_its_current_step_in_sight_and_each_seat_has_its_tokens() {
    let sandbox = bug(&[FIX]);
    for name in ["x", "y"] {
        sandbox.engine(name, &[&format!("{WAIT}; {}", approving())]);
    }
    let later: String = (1..30).map(|n| format!("{{ id = 'later-{n}', run = 'true' }},")).collect();
    let flow = format!(
        "seats = {{ builder = 'codex', both = ['x', 'y'] }}
         steps = [{{ id = 'build', agent = 'builder' }}, {{ id = 'review', panel = 'both' }}, {later}]"
    );
    let mut pty = sandbox.terminal(&["flow", "run", &sandbox.beside("flow.toml", flow)]);
    pty.answer("Start the workflow", "a").until("both seats, side by side", |screen| {
        screen.lines().any(|line| line.contains("both.1 (x)") && line.contains("both.2 (y)"))
    });
    pty.press("4").shows("Steps 1–").shows("│ ▸ review").shows("2 of 2 must approve");
    pty.resize((170, 50)).shows("1 call  120 tok");
    pty.signal(Signal::SIGTERM).exits(143);
}

#[test]
fn the_keys_are_listed_on_request_and_the_window_title_follows_the_run() {
    let sandbox = bug(&[WAIT]);
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").press("?").shows("closes this list").press("a");
    pty.answer("Call ", "a");
    wait_until("the title changes", || pty.written().contains("\x1b]2;Running codex"));
    assert!(pty.written().contains("\x1b]2;Waiting for you: Call "));
    assert_eq!(said(&sandbox), ["approve"]);
}

#[test]
#[ignore = "slow"]
fn a_card_after_long_work_rings_and_an_unanswered_one_times_out() {
    let mut sandbox = bug(&[&format!("sleep {}; {FIX}", 10 / CLOCK_RATE)]);
    sandbox.hurry();
    let mut pty = start(&sandbox, &["--prompt-timeout", "5s"]);
    pty.answer("Call ", "a").exits(1);
    assert!(pty.written().contains("\x1b]9;dev-agent: Run the checks"));
    assert_eq!(said(&sandbox), ["approve"]);
}
