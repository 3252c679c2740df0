//! A run for a pull request.
//!
//! Outside text goes only into code spans and fences. Escaping would not do: a forge still turns
//! `\@name` into a mention, and `closes \#1` into an order.

use super::report::{CheckRow, CheckStatus, Report, kind_of};
use super::text::{TASK_LIMIT, usage};
use super::workflow::Workflow;
use crate::protocol::{Concern, Evidence, Failure, Probe, Section, Tone, Verdict};
use crate::text::{code_span as code, fenced, safe, truncate};
use crate::view::format;

/// A pull request's description has room for about 65,000 characters.
const ITEMS_LISTED: usize = 100;

pub(super) fn render(report: &Report) -> String {
    let facts = &report.facts;
    let verdict = match &report.proven_tree {
        Some(tree) if report.workflow.is_some() => {
            format!("The tree {} passed these checks.", code(&tree.0))
        }
        Some(tree) => format!("A person accepted the tree {}, after these checks.", code(&tree.0)),
        None => format!("**Not proven.** The run's status is {}.", code(report.status)),
    };
    let files = facts.changes.files.iter().map(|file| {
        let (kind, from) = kind_of(&file.kind);
        let from = from.map(|from| format!(" from {}", code(from))).unwrap_or_default();
        format!("{}: {kind}{from}, +{} −{}", code(&file.path), file.added, file.removed)
    });
    let timeline = report.timeline.iter().map(|step| {
        let (time, aside) = (format::clock(step.at_ms), step.aside());
        format!("{time} {}: {}{aside}", code(&step.subject), code(&step.detail))
    });
    let flags = facts.flags.iter().map(|flag| code(&flag.to_string()));
    let spent: String = usage(report).map(|(name, usage)| format!(" {name}: {usage}.")).collect();
    let blocks = [
        format!("### Task\n\n{}", fenced(&safe(&truncate(&report.task, TASK_LIMIT)))),
        format!("### Checks\n\n{verdict}"),
        list("", facts.checks.iter().map(check), facts.checks.len()),
        match facts.proof.as_ref().filter(|it| it.verdict != Verdict::Failed) {
            Some(evidence) => verdict_of(evidence),
            None => list("### The checks may have been weakened\n\n", flags, facts.flags.len()),
        },
        format!("### The change: {}", format::changes(&facts.changes)),
        list("", files, facts.changes.total_files),
        report.workflow.as_ref().map(workflow).unwrap_or_default(),
        format!(
            "<details><summary>Timeline</summary>\n\n{}\n\n</details>",
            list("", timeline, report.timeline.len())
        ),
        format!(
            "dev-agent run {} took {}.{spent}",
            code(&report.id),
            format::clock(report.elapsed_ms)
        ),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

pub(in crate::cli) fn proof_as_markdown(evidence: &Evidence, probe: Option<&Probe>) -> String {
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

fn verdict_of(evidence: &Evidence) -> String {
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

fn workflow(workflow: &Workflow) -> String {
    let section = |Section { heading, tone, lines }: &Section| match tone {
        Tone::Quoted => format!(
            "#### {}\n\n{}",
            code(heading),
            fenced(&safe(&truncate(&lines.join("\n"), TASK_LIMIT)))
        ),
        _ => list(&format!("#### {heading}\n\n"), lines.iter().map(|line| code(line)), lines.len()),
    };
    let commit = workflow.commit.iter().map(|commit| format!("It landed as {}.", code(commit)));
    let briefs: Vec<_> = workflow.brief_sections().map(|brief| section(&brief)).collect();
    let briefs = (!briefs.is_empty()).then(|| {
        format!("<details><summary>Briefs</summary>\n\n{}\n\n</details>", briefs.join("\n\n"))
    });
    let blocks =
        [format!("### The workflow {}", code(&workflow.report.name))].into_iter().chain(commit);
    blocks
        .chain(workflow.report.sections.iter().map(section))
        .chain(briefs)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn check(CheckRow { name, status, command, note }: &CheckRow) -> String {
    let command = command.as_ref().filter(|command| *command != name);
    let command = command.map(|command| format!(" ({})", code(command))).unwrap_or_default();
    let note = note.as_ref().map(|note| format!(", {}", code(note))).unwrap_or_default();
    let emphasis = if *status == CheckStatus::Passed { "" } else { "**" };
    format!("{}{command}: {emphasis}{}{emphasis}{note}", code(name), status.name())
}

fn list(heading: &str, items: impl Iterator<Item = String>, total: usize) -> String {
    let mut items: Vec<_> = items.take(ITEMS_LISTED).collect();
    let more = total.saturating_sub(items.len());
    items.extend((more > 0).then(|| format!("and {more} more")));
    if items.is_empty() { String::new() } else { format!("{heading}- {}", items.join("\n- ")) }
}
