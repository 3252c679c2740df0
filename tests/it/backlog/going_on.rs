//! Whoever finishes a ticket's run goes on with its backlog.

use std::fs;

use super::night::{SPENT, landed, linked};
use super::{backlog, deliver, deliver_answering, lines, statuses};
use crate::support::{Sandbox, assert_has, wait_until};

const RESUME: &str = "\x12";
const DISCARD: &str = "\x18";

/// It meets the limit on its first call, and then makes `file`.
fn limited_once(file: &str) -> String {
    format!(r#"mkdir "$SANDBOX/tried-{file}" && {{ {SPENT}; }}; touch {file}"#)
}

fn is_filed(sandbox: &Sandbox, number: usize) -> bool {
    sandbox.repo.join(format!("tickets/done/{number:02}.md")).exists()
}

fn wait_for_every_process(sandbox: &Sandbox) {
    let records = sandbox.runs()[0].join("../../backlogs");
    for entry in fs::read_dir(records).unwrap() {
        fs::File::open(entry.unwrap().path()).unwrap().lock().unwrap();
    }
}

#[test]
#[ignore = "slow"]
fn a_resumed_ticket_is_filed_and_what_waited_for_it_is_listed_and_then_built() {
    let sandbox = linked(&[
        ("touch bad".into(), vec![]),
        (limited_once("two"), vec![]),
        ("cp two three".into(), vec![2]),
    ]);
    sandbox.program("close", r#"basename "$1" >>"$SANDBOX/closed""#);
    let ran = deliver(&sandbox, &["tickets", "--keep-going", "--finish", "close"]);
    assert_eq!(statuses(&ran), "fail paused pending");
    let rows = sandbox.tasks();
    assert!(
        rows[2].contains("Ticket 3") && rows[2].ends_with("waits for \"Ticket 2\""),
        "{rows:#?}"
    );

    let calls_before = lines(&sandbox, "built").len();

    // It keeps to the backlog's branch, wherever the person has gone since.
    sandbox.git(&["switch", "-qc", "elsewhere"]);
    let resumed = sandbox.run(&["resume", "--json"], "");
    assert_eq!(resumed.exits(0).json()["status"], "pass");
    sandbox.git(&["switch", "-q", "main"]);
    assert_eq!(landed(&sandbox, "main"), [2, 3]);
    assert!(is_filed(&sandbox, 2) && is_filed(&sandbox, 3));
    assert_eq!(lines(&sandbox, "closed"), ["02.md", "03.md"]);
    assert_eq!(
        lines(&sandbox, "built").len(),
        calls_before + 2,
        "the failed ticket is left to the person"
    );
    assert_eq!(sandbox.tasks().len(), 3);
}

#[test]
#[ignore = "slow"]
fn a_resume_builds_nothing_that_was_edited_renamed_reverted_or_added_since() {
    for (change, expected) in [
        ("echo More. >>tickets/02.md", &[1, 2, 3][..]),
        ("git mv tickets/02.md tickets/02-x.md; sed -i s/02/02-x/ tickets/03.md", &[1, 2]),
        ("git revert --no-edit HEAD HEAD~", &[1, 2, 3]),
        (r"printf '# Ticket 4\n\n$ touch four\n' >tickets/04.md", &[1, 2, 3]),
    ] {
        let sandbox = linked(&[
            ("touch one".into(), vec![]),
            (limited_once("two") + "; echo x >>list", vec![]),
            ("touch three".into(), vec![2]),
        ]);
        deliver(&sandbox, &["tickets"]).exits(3);
        sandbox.sh(&format!("{change}; git add -A; git commit -q --allow-empty -m Change"));
        sandbox.run(&["resume"], "").exits(0);
        assert_eq!(landed(&sandbox, "main"), expected, "{change}");
    }
}

#[test]
#[ignore = "slow"]
fn a_follow_up_delivers_the_ticket_that_had_landed_nothing() {
    let sandbox = linked(&[("true", vec![]), ("touch two", vec![1])]);
    assert_eq!(statuses(deliver(&sandbox, &["tickets"]).exits(3)), "pass pending");
    sandbox.program("builder", "cat >/dev/null; echo x >>list; echo Done.");
    sandbox.run(&["resume", "--note", "Do it"], "").exits(0);
    assert!(is_filed(&sandbox, 1) && is_filed(&sandbox, 2));
    assert_eq!((sandbox.read("list"), sandbox.tasks().len()), ("x\nx\n".into(), 2));
}

#[test]
#[ignore = "slow"]
fn a_stacked_ticket_starts_afresh_on_the_work_that_it_needs() {
    let sandbox = linked(&[("touch one".into(), vec![]), (limited_once("two"), vec![1])]);
    deliver(&sandbox, &["tickets", "--land", "branch"]).exits(3);
    let again = sandbox.run(&["resume", "--afresh", "--json"], "").exits(0).json();
    assert_eq!(landed(&sandbox, again["commit"].as_str().unwrap()), [1, 2]);
}

#[test]
fn a_trackers_ticket_is_closed_by_the_resume_that_lands_it() {
    let sandbox = backlog(&[limited_once("one"), "touch two".into()]);
    sandbox.program("open", r#"ls tickets/0* | grep -vFf "$SANDBOX/closed"; true"#);
    sandbox.program("close", r#"echo "$1" >>"$SANDBOX/closed""#);
    sandbox.beside("closed", "");
    deliver(&sandbox, &["--next", "open", "--finish", "close"]).exits(3);
    sandbox.run(&["resume"], "").exits(0);
    assert_eq!(lines(&sandbox, "closed"), ["tickets/01.md", "tickets/02.md"]);
}

#[test]
#[ignore = "slow"]
fn a_ticket_that_needs_the_work_of_two_processes_starts_once_both_have_landed() {
    let slow =
        r#"touch "$SANDBOX/began"; until [ -e "$SANDBOX/go" ]; do sleep 0.05; done; touch two"#;
    let sandbox = linked(&[
        (r#"touch bad; [ -e "$SANDBOX/mended" ] && mv bad one"#, vec![]),
        (slow, vec![]),
        ("cat one two >three", vec![1, 2]),
    ]);
    let flags = ["tickets", "--keep-going", "--unattended"];
    let night = sandbox.start(&super::arguments(&sandbox, &flags), &[]);
    sandbox.wait_for_file("began");
    let failed = sandbox.inbox().into_iter().find(|row| row["status"] == "fail").unwrap();
    sandbox.beside("mended", "");
    sandbox.run(&["resume", failed["id"].as_str().unwrap(), "--note=Try again"], "").exits(0);
    assert!(is_filed(&sandbox, 1));
    sandbox.beside("go", "");
    night.finish().exits(0);
    assert_eq!(landed(&sandbox, "main"), [1, 2, 3]);
}

#[test]
#[ignore = "slow"]
fn a_builder_cannot_remove_or_rewrite_another_ticket() {
    for trespass in ["rm tickets/02.md", "echo '# Nothing' >tickets/02.md"] {
        let sandbox = backlog(&[&format!("touch one; {trespass}"), "touch two"]);
        let ran = deliver(&sandbox, &["tickets", "--keep-going"]);
        assert_eq!(statuses(ran.exits(1).says("protected paths")), "fail pass");
        assert_has(&sandbox.read("tickets/done/02.md"), "touch two");
    }
}

#[test]
#[ignore = "slow"]
fn a_discarded_ticket_is_skipped_with_a_word_until_it_is_edited() {
    let sandbox = backlog(&["touch one"]);
    deliver_answering(&sandbox, &["tickets"], &["approve", "stop"]).exits(3);
    sandbox
        .terminal(&[])
        .shows("Ticket 1")
        .press(DISCARD)
        .press(DISCARD)
        .shows("has left the inbox");
    let ran = deliver(&sandbox, &["tickets"]);
    assert_eq!(statuses(ran.exits(0).says("You discarded its run")), "skipped");
    assert_eq!(lines(&sandbox, "built").len(), 1);
    sandbox.write("tickets/01.md", "# Ticket 1\n\n$ touch other\n");
    assert_eq!(statuses(deliver(&sandbox, &["tickets"]).exits(0)), "pass");
}

#[test]
fn the_tickets_of_a_stopped_backlog_are_discarded_brought_back_and_started_from_the_inbox() {
    let sandbox = backlog(&["true", "touch two"]);
    sandbox.write("tickets/01.md", "---\nfile: one\n---\n# Misspelt");
    assert_eq!(statuses(&deliver(&sandbox, &["tickets"])), "error pending");
    fs::remove_file(sandbox.repo.join("tickets/01.md")).unwrap();
    sandbox.commit();
    let mut inbox = sandbox.terminal(&[]);
    inbox.shows("its backlog stopped").press(DISCARD).press(DISCARD).shows("There are no runs yet");
    inbox.press("\x02").shows("its backlog stopped").press(RESUME).shows("Landed");
    wait_for_every_process(&sandbox);
    assert!(is_filed(&sandbox, 2));
}

#[test]
#[ignore = "thirty whole runs"]
fn a_night_of_thirty_tickets_is_finished_from_the_inbox_alone() {
    let ticket = |number: usize| {
        let file = format!("f{number}");
        let needs = if number > 4 { vec![number - 4] } else { Vec::new() };
        let seen: String =
            needs.iter().map(|need| format!("test -e f{need} || exit 1; ")).collect();
        let work = if number % 7 == 3 { limited_once(&file) } else { format!("touch {file}") };
        (seen + &work, needs)
    };
    let sandbox = linked(&(1..=30).map(ticket).collect::<Vec<_>>());
    deliver(&sandbox, &["tickets", "--jobs", "3"]).exits(3);
    assert_eq!(sandbox.tasks().len(), 30);

    let delivered = || sandbox.tasks().iter().filter(|row| row.contains("Landed")).count();
    for _ in 0..4 {
        if delivered() == 30 {
            break;
        }
        let before = delivered();
        sandbox.terminal(&[]).shows("stuck").shows("Ctrl-R").press(RESUME).shows("Resumed run");
        wait_until("a ticket is filed", || {
            fs::read_dir(sandbox.repo.join("tickets/done")).is_ok_and(|done| done.count() > before)
        });
        wait_for_every_process(&sandbox);
    }
    let mut order = landed(&sandbox, "main");
    order.sort_unstable();
    assert_eq!(order, (1..=30).collect::<Vec<_>>());
    assert!((1..=30).all(|number| is_filed(&sandbox, number)));
    assert_eq!((delivered(), sandbox.tasks().len()), (30, 30));
}
