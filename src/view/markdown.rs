//! A proof in Markdown.
//!
//! Outside text goes only into code spans and fences. Escaping would not do: a forge still turns
//! `\@name` into a mention, and `closes \#1` into an order.

use crate::protocol::{Concern, Evidence, Failure, Probe};
use crate::text::{code_span as code, fenced, safe};

/// How much one list may hold. A pull request's description has room for about 65,000 characters.
const ITEMS_LISTED: usize = 100;
const LIST_BYTES: usize = 4000;

pub(crate) fn proof_as_markdown(evidence: &Evidence, probe: Option<&Probe>) -> String {
    let checks = evidence
        .checks
        .iter()
        .map(|it| format!("{} ({}): {}", code(&it.name), code(&it.command), it.status.name()));
    let failures: Vec<_> =
        evidence.checks.iter().flat_map(|it| &it.failures).flat_map(Failure::lines).collect();
    let failures = (!failures.is_empty()).then(|| fenced(&safe(&failures.join("\n"))));
    let probe = probe.map(Probe::section).map(|it| {
        list(
            &format!("#### {}\n\n", it.heading),
            it.lines.iter().map(|line| code(line)),
            it.lines.len(),
        )
    });
    let blocks = [verdict_of(evidence), list("#### Checks\n\n", checks, evidence.checks.len())];
    blocks.into_iter().chain(failures).chain(probe).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn verdict_of(evidence: &Evidence) -> String {
    let Evidence { tests, concerns, not_established, .. } = evidence;
    let concern = |it: &Concern| {
        let lines = Concern { before: Vec::new(), after: Vec::new(), ..it.clone() }.lines();
        let sides = [("was", &it.before), ("now", &it.after)].into_iter();
        let sides = sides.flat_map(|(when, lines)| {
            lines.iter().map(move |line| format!("\n  - {when}: {}", code(line)))
        });
        code(&lines.concat()) + &sides.collect::<String>()
    };
    let green = tests.red_to_green.iter().map(|test| {
        format!(
            "{}{}",
            code(test),
            if tests.did_not_build.contains(test) {
                ", which did not import or compile before"
            } else {
                ""
            }
        )
    });
    let blocks = [
        format!("### Verdict: {}\n\n{}", evidence.verdict.name(), evidence.summary()),
        list(
            "#### Changed code that no detected test covers\n\n",
            evidence.unchecked.iter().map(|it| code(it)),
            evidence.unchecked.len(),
        ),
        list("#### Concerns\n\n", concerns.iter().map(concern), concerns.len()),
        list("#### From red to green\n\n", green, tests.red_to_green.len()),
        list(
            "#### Not established\n\n",
            not_established.iter().map(|it| code(&it.to_string())),
            not_established.len(),
        ),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn list(heading: &str, items: impl Iterator<Item = String>, total: usize) -> String {
    let mut room = LIST_BYTES;
    let fits = |item: &String| room.checked_sub(item.len()).map(|left| room = left).is_some();
    let mut items: Vec<_> = items.take(ITEMS_LISTED).filter(fits).collect();
    let more = total.saturating_sub(items.len());
    items.extend((more > 0).then(|| format!("and {more} more")));
    if items.is_empty() { String::new() } else { format!("{heading}- {}", items.join("\n- ")) }
}
