//! A proof in Markdown.
//!
//! Outside text goes only into code spans and fences. Escaping would not do: a forge still turns
//! `\@name` into a mention, and `closes \#1` into an order.

use super::verdict::{FLAKY, INTENDED, KNOWN_FAILURES, OLD_FAILURES};
use crate::protocol::{CheckOutcome, Concern, Evidence, Failure, Probe};
use crate::text::{code_span as code, fenced, safe};

/// How much one list may hold. A pull request's description has room for about 65,000 characters.
const ITEMS_LISTED: usize = 100;
const LIST_BYTES: usize = 4000;

/// The verdict, the checks with their failures, and what probing found.
pub(crate) fn proof_as_markdown(evidence: &Evidence, probe: Option<&Probe>) -> String {
    let mut blocks = vec![verdict_of(evidence), section("Checks", &evidence.checks, check_item)];
    let failures = evidence.checks.iter().flat_map(|check| &check.failures);
    let failures: Vec<_> = failures.flat_map(Failure::lines).collect();
    if !failures.is_empty() {
        blocks.push(fenced(&safe(&failures.join("\n"))));
    }
    if let Some(probe) = probe.map(Probe::section) {
        blocks.push(section(&probe.heading, &probe.lines, |line| code(line)));
    }
    blocks.join("\n\n")
}

/// The verdict, and a list for each kind of finding behind it.
pub(crate) fn verdict_of(evidence: &Evidence) -> String {
    let Evidence { tests, concerns, not_established, unchecked, .. } = evidence;
    let challenge_tests = match &evidence.challenge {
        Some(challenge) => challenge.tests.as_slice(),
        None => &[],
    };
    let green_item = |test: &String| {
        if tests.did_not_build.contains(test) {
            format!("{}, which did not import or compile before", code(test))
        } else {
            code(test)
        }
    };
    let mut blocks = vec![
        format!("### Verdict: {}\n\n{}", evidence.verdict.name(), evidence.summary()),
        evidence.who_tested_it().unwrap_or_default(),
        section("Changed code that no detected test covers", unchecked, |path| code(path)),
        section("Concerns", concerns, concern_item),
        section("From red to green", &tests.red_to_green, green_item),
        section("The challenge", challenge_tests, |test| {
            format!("{}: {}", code(&test.test), test.outcome())
        }),
        section(INTENDED, &evidence.acknowledged, concern_item),
        section(OLD_FAILURES, &tests.old_failures, |name| code(name)),
        section(KNOWN_FAILURES, &tests.known_failures, |name| code(name)),
        section(FLAKY, &tests.flaky, |name| code(name)),
        section("Not established", not_established, |gap| code(&gap.to_string())),
    ];
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

/// As many of `total` items as fit, under `heading`. It is empty if there are none.
pub(crate) fn list(heading: &str, items: impl Iterator<Item = String>, total: usize) -> String {
    let mut room = LIST_BYTES;
    let mut listed = Vec::new();
    for item in items.take(ITEMS_LISTED) {
        if item.len() <= room {
            room -= item.len();
            listed.push(item);
        }
    }
    if total > listed.len() {
        listed.push(format!("and {} more", total - listed.len()));
    }
    if listed.is_empty() { String::new() } else { format!("{heading}- {}", listed.join("\n- ")) }
}

fn section<T>(title: &str, items: &[T], item: impl Fn(&T) -> String) -> String {
    list(&format!("#### {title}\n\n"), items.iter().map(item), items.len())
}

fn check_item(check: &CheckOutcome) -> String {
    format!("{} ({}): {}", code(&check.name), code(&check.command), check.status.name())
}

fn concern_item(concern: &Concern) -> String {
    let mut item = code(&concern.headline());
    for line in &concern.before {
        item += &format!("\n  - was: {}", code(line));
    }
    for line in &concern.after {
        item += &format!("\n  - now: {}", code(line));
    }
    item
}
