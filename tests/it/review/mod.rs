//! Reviewing a change, in both drivers: what the card says, and acting on a part.

mod parts;
mod reading;
mod rounds;

use crate::support::*;

/// Lines 1 to 30, so that an edit at each end makes two hunks.
fn numbered(end_of_line: &str) -> String {
    Vec::from_iter((1..=30).map(|line| format!("line {line}"))).join(end_of_line)
}

/// A repository with the bug and `files`, whose builder mends the bug and then runs one of `calls`.
fn building(files: &[(&str, &str)], calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.commit();
    let calls: Vec<_> = calls.iter().map(|call| format!("{MEND}\n{call}")).collect();
    sandbox.engine("pi", &Vec::from_iter(calls.iter().map(String::as_str)));
    sandbox
}

/// Approves the first call, and then gives `answers`. A worker's own card, which only the step loop
/// has, is answered where `CALL` stands.
fn reviewing(sandbox: &Sandbox, driver: &[&str], answers: &[&str]) -> Ran {
    let answers = answers.iter().filter(|it| **it != CALL || driver == STEP_LOOP);
    let answers = answers.map(|it| if *it == CALL { "approve" } else { it });
    sandbox.task(driver, "pi", &[], &Vec::from_iter(["approve"].into_iter().chain(answers)))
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
