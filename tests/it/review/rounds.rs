//! A second look, and findings that last from one round to the next.

use serde_json::json;

use super::{CALL, assert_in_order, building, last_card, numbered, reviewing};
use crate::support::{DRIVERS, MEND, Sandbox, approving, assert_lacks, say};

const FLOW: &str = "steps = [
    { id = 'build', agent = 'pi' },
    { id = 'goal', agent = 'z', access = 'read', reply = 'requirements' },
    { id = 'review', panel = 'x', send_back = { to = 'build', by = 'judge' } },
]
about = 'Make add add'
seats = { pi = 'pi', x = 'x', z = 'z' }";

fn asking_for(findings: serde_json::Value) -> String {
    say(json!({ "verdict": "changes-requested", "findings": findings }))
}

fn reviewed(reviews: &[&str]) -> Sandbox {
    let sandbox = building(&[], &["echo I made it add up."]);
    sandbox.engine(
        "z",
        &[&say(json!({"requirements": [{"text": "It adds", "met": true, "evidence": "e"}]}))],
    );
    sandbox.engine("x", reviews);
    sandbox
}

#[test]
#[ignore = "slow"]
fn after_a_note_only_what_is_new_is_shown_with_the_builders_reply() {
    for driver in DRIVERS {
        let second = "sed -i 's/^200$/TWO HUNDRED/' big; echo I could not do the second half.";
        let sandbox = building(&[], &["seq 400 >big", second, "echo It is fine as it is."]);
        let ran = reviewing(&sandbox, driver, &["revise Spell out 200 and 300", CALL, "stop"]);
        let card = last_card(&ran);
        let parts = [
            "Your note\n  │ Spell out",
            "could not do the second half",
            "since your last look",
            "+TWO HUNDRED",
        ];
        assert_in_order(card, &parts);
        assert_lacks(card, "+399");

        let ran = sandbox.answering(&["resume", "--note", "Try again"], &["approve", "stop"]);
        assert_in_order(
            last_card(&ran),
            &["Try again", "It is fine as it is.", "Nothing has changed since your note."],
        );
    }
}

#[test]
fn the_card_has_all_that_a_person_needs_in_order() {
    let finding = json!({
        "severity": "minor", "file": "./add.sh", "line": 1,
        "summary": "No quotes.\nA second line.", "repro": "add '1 1' 2", "fix": "Quote it.",
    });
    let sandbox = reviewed(&[&asking_for(json!([finding])), &approving()]);
    let ran = sandbox.flow(FLOW, &[], &["approve", "revise fix r1-01", "approve"]);
    let (_, card) = ran.exits(0).stderr.split_once("== APPROVE").unwrap();
    let whole = ["R1-01 [minor]", "A second line.", "Repro: add '1 1' 2", "Fix: Quote it."];
    let rest = [
        "I made it add up.",
        "The task",
        "Make add add",
        "Met: It adds",
        "The commit's message",
        "The change",
        "+add()",
    ];
    assert_in_order(card, &[&["Verdict: proven"][..], &whole, &rest, &whole].concat());
    assert_in_order(&sandbox.prompt_of("pi", 2), &whole);
    assert_lacks(ran.stderr.rsplit_once("== APPROVE").unwrap().1, "still open");
}

#[test]
fn a_finding_that_comes_back_keeps_its_id() {
    let major = |summary| json!({ "severity": "major", "file": "add.sh", "summary": summary });
    let rounds = [
        asking_for(json!([major("A large sum wraps round."), major("No quotes.")])),
        asking_for(json!([
            major("It has no comment."),
            major("A large sum still wraps round"),
            major("R1-02: Still bare.")
        ])),
        approving(),
    ];
    let sandbox = reviewed(&rounds.each_ref().map(String::as_str));
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(0);
    assert_in_order(&sandbox.prompt_of("x", 2), &["start its summary with its id", "R1-02"]);
    let second = [
        "R2-01 [major] add.sh It has no",
        "R1-01 [major] add.sh A large sum still",
        "R1-02 [major] add.sh Still bare.",
    ];
    assert_in_order(&sandbox.prompt_of("pi", 3), &second);
}

#[test]
fn the_last_card_has_the_whole_change_if_the_note_came_before_it() {
    let sandbox = building(&[], &["echo FIRST >one", "echo SECOND >two"]);
    let answers = ["approve", "revise And two", "approve", "approve", "stop"];
    let ran = sandbox.task(&["--allow", "reads"], "pi", &[], &answers);
    assert_in_order(last_card(&ran), &["FINISH", "+FIRST", "+SECOND"]);
    assert_lacks(last_card(&ran), "since your last look");
}

#[test]
fn a_finding_follows_its_line_through_a_drop() {
    let finding = json!({ "severity": "nit", "summary": "Loud", "file": "text", "line": 30, "repro": "look" });
    let sandbox = reviewed(&[&asking_for(json!([finding]))]);
    sandbox.write("text", numbered("\n"));
    sandbox.commit();
    sandbox.engine(
        "pi",
        &[&format!(r"{MEND}; sed -i 's/^line 2$/a\nb\nc\nd\ne\nf/; s/^line 25$/HERE/' text")],
    );
    let ran = sandbox.flow(FLOW, &[], &["approve", "drop text:2", "stop"]);
    assert_in_order(&ran.stderr, &["text:30 Loud", "== APPROVE", "text:25 Loud"]);
}
