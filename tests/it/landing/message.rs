//! The commit's message.

use super::{Team, YES};
use crate::support::MEND;

const CONVENTIONAL: &str =
    r#"head -1 "$1" | grep -q '^fix: ' || { echo 'type may not be empty'; exit 1; }"#;

fn message(team: &Team) -> String {
    team.sh("git log -1 --format=%B")
}

#[test]
fn it_says_why_and_what_and_keeps_the_tickets_references() {
    let team = Team::building(&format!(
        "{MEND}; echo 'The sign in add was wrong. This closes #9. Now it adds. [skip ci]'; echo"
    ));
    let ticket = "---\ntitle: Fix bug #12 in add\n---\nTotals are too low.\n\nFixes SHOP-142\n";
    team.beside("ticket.md", ticket);
    team.configure("signoff = true");
    let long = format!("true {}", "word ".repeat(30));
    let ran = team.deliver(&["--check", "sh test.sh", "--check", &long], YES);
    ran.exits(0).says("The commit's message, which gets your sign-off").says("│ Fixes SHOP-142");
    let expected = format!(
        "Fix bug #12 in add\n\nTotals are too low.\n\n\
         The sign in add was wrong. Now it adds. This changes add.sh.\n\nFixes SHOP-142\n\n\
         Workflow: flow\nPassed: sh test.sh\nPassed: {}…\nRun: {}\nSigned-off-by: Test <test@example.com>",
        &long[..91],
        team.journal()[0]["id"].as_str().unwrap()
    );
    assert_eq!(message(&team), expected);
}

#[test]
fn a_hook_that_will_refuse_it_is_heard_before_any_agent_is_paid() {
    let team = Team::building(MEND);
    team.hook("commit-msg", CONVENTIONAL);
    team.unattended().exits(1).says("type may not be empty").says("resume --message");
    team.resume(&["--message", "Still wrong"], "").exits(1).says("Still wrong");
    assert_eq!(team.count("built"), 0);
    team.resume(&["--message", "fix: add\n\nIt subtracted."], "").exits(0);
    assert_eq!(message(&team), "fix: add\n\nIt subtracted.");
}

#[test]
fn the_hook_is_tried_after_the_set_up_and_with_the_sign_off() {
    let team = Team::building(MEND);
    team.sh("echo tool >.git/info/exclude");
    team.configure("signoff = true\nsetup = ['touch tool']");
    team.hook("commit-msg", "test -f tool && grep -q ^Signed-off-by \"$1\"");
    team.deliver(&["--unattended", "--message", "fix: add"], "").exits(0);
    assert_eq!(message(&team), "fix: add\n\nSigned-off-by: Test <test@example.com>");
}

#[test]
fn a_person_can_replace_it_at_the_card_with_one_that_the_hook_takes() {
    let team = Team::building(MEND);
    team.hook("commit-msg", CONVENTIONAL);
    let answers = "approve\nmessage fix: add up\nmessage Wrong\nstop\n";
    team.deliver(&["--message", "fix: add"], answers).exits(3).says("so it was not accepted");
    team.resume(&[], YES).exits(0).says("│ fix: add up");
    assert_eq!((&*message(&team), team.count("built")), ("fix: add up", 1));
}

#[test]
fn a_new_message_replaces_a_commit_that_was_made_and_has_not_landed() {
    let team = Team::building(MEND);
    team.sh("echo mine >>add.sh");
    team.unattended().exits(3).says("in the way");
    team.sh("git checkout add.sh");
    team.resume(&["--message", "Better"], "").exits(0);
    assert_eq!(team.log("main"), "Change, Better");
}
