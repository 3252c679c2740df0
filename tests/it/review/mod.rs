//! Tests of reviewing a change, in both drivers: what the card says, and acting on a part.
//! [`building`] scripts the change, and [`reviewing`] answers its cards.

mod parts;
mod reading;
mod rounds;

use crate::support::{MEND, Ran, STEP_LOOP, Sandbox};

/// Lines 1 to 30, so that an edit at each end makes two hunks.
fn numbered(end_of_line: &str) -> String {
    (1..=30).map(|line| format!("line {line}")).collect::<Vec<_>>().join(end_of_line)
}

/// A repository with the bug and `files`, whose builder mends the bug and then runs one of `calls`.
fn building(files: &[(&str, &str)], calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.commit();
    let calls: Vec<_> = calls.iter().map(|call| format!("{MEND}\n{call}")).collect();
    sandbox.engine("pi", &calls.iter().map(String::as_str).collect::<Vec<_>>());
    sandbox
}

/// Approves the first call, and then gives `answers`. A worker's own card, which only the step loop
/// has, is answered where `CALL` stands.
fn reviewing(sandbox: &Sandbox, driver: &[&str], answers: &[&str]) -> Ran {
    let answers = answers.iter().filter(|answer| **answer != CALL || driver == STEP_LOOP);
    let answers = answers.map(|answer| if *answer == CALL { "approve" } else { answer });
    sandbox.task(driver, "pi", &[], &["approve"].into_iter().chain(answers).collect::<Vec<_>>())
}

const CALL: &str = "approve the call";

/// What was printed for the last card.
fn last_card(ran: &Ran) -> &str {
    let (before, _) = ran.stdout.rsplit_once("\nChoices\n").unwrap();
    &before[before.rfind("\n== ").unwrap()..]
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| match rest.split_once(part) {
        Some((_, rest)) => rest,
        None => panic!("no {part:?} in its place in:\n{text}"),
    });
}
