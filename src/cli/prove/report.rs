//! What `prove` prints: text, JSON or Markdown.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::output;
use crate::core::sections;
use crate::proof::Proved;
use crate::protocol::{CheckOutcome, CommandReport, Failure, Probe, Section, Tests, Tone, Verdict};
use crate::text::{count, fenced, safe, safe_line, truncate_start};
use crate::view::format;
use crate::view::markdown::proof_as_markdown;

const ABOUT_KNOWN_FAILURES: &str = "Every failing test fails without the change too. To stop counting \
    them, give --known-failures, or put `known_failures = true` in dev-agent.toml.";

/// A proof that was made to its end.
pub(super) struct Outcome {
    pub(super) proved: Proved,
    /// The project's folder.
    pub(super) root: PathBuf,
    pub(super) base: String,
}

/// Prints the verdict for a terminal.
pub(super) fn print_text(outcome: &Outcome) -> Result<()> {
    output::line("")?;
    output::prose(&report(&outcome.proved, about_the_change(outcome)))
}

/// Prints the verdict as one JSON object. What the sandbox refused goes to standard error.
pub(super) fn print_json(outcome: &Outcome) -> Result<()> {
    let proved = &outcome.proved;
    write!(io::stderr(), "{}", refusals(proved))?;
    let mut object = proved.evidence.to_json();
    object["base"] = outcome.base.as_str().into();
    if let Some(probe) = &proved.probe {
        object["probe"] = serde_json::json!(probe);
    }
    if !proved.secrets.is_empty() {
        object["secrets"] = proved.secrets.iter().map(ToString::to_string).collect();
    }
    output::json(&object)
}

/// The verdict for a CI job's summary or a comment.
pub(super) fn markdown(outcome: &Outcome) -> String {
    let proved = &outcome.proved;
    let mut markdown = proof_as_markdown(&proved.evidence, proved.probe.as_ref());
    let refusals = refusals(proved);
    if !refusals.is_empty() {
        markdown += &format!("\n\n#### Stopped by the sandbox\n\n{}", fenced(refusals.trim_end()));
    }
    if !proved.secrets.is_empty() {
        let lines = sections::leaks(&proved.secrets).lines.join("\n");
        markdown += &format!("\n\n#### Secrets\n\n{}", fenced(&lines));
    }
    format!("{markdown}\n\nThe change: {}.", about_the_change(outcome))
}

fn about_the_change(outcome: &Outcome) -> String {
    format!("{} since {:.12}", format::changes(&outcome.proved.changes), outcome.base)
}

fn refusals(proved: &Proved) -> String {
    let refusals = proved.reports.iter().filter_map(CommandReport::refusal);
    refusals.map(|refusal| safe(&refusal.message) + "\n").collect()
}

fn report(proved: &Proved, about: String) -> Vec<Section> {
    let Proved { evidence, reports, probe, .. } = proved;
    let mut rows = Vec::new();
    let mut failures = Vec::new();
    for (check, report) in evidence.checks.iter().zip(reports) {
        rows.push(check_row(check, report));
        if check.status == Verdict::Failed {
            failures.push(failure(&check.name, report));
        }
    }
    if evidence.tests.total > 0 {
        rows.push(counts(&evidence.tests));
    }
    let mut sections = vec![
        Section::new("The change", Tone::Plain, [about]),
        Section::new("Checks", Tone::Plain, rows),
    ];
    sections.extend(failures);
    if reports.iter().any(|report| report.old_failures.are_all && !report.passed()) {
        sections.push(Section::new("", Tone::Plain, [ABOUT_KNOWN_FAILURES]));
    }
    sections.push(sections::leaks(&proved.secrets));
    sections.push(sections::unchecked(&evidence.unchecked));
    sections.extend(probe.as_ref().map(Probe::section));
    sections.extend(evidence.sections());
    sections
}

/// Such as `test (npm test): failed, exit 1`.
fn check_row(check: &CheckOutcome, report: &CommandReport) -> String {
    let mut row = check.name.clone();
    if check.command != check.name {
        row += &format!(" ({})", check.command);
    }
    row += &format!(": {}", check.status.name());
    if check.status == Verdict::Failed {
        row += &format!(", {}", report.exit);
    }
    safe_line(&row)
}

fn counts(tests: &Tests) -> String {
    let passed = count(tests.passed, "test");
    match tests.skipped {
        0 => format!("{passed} passed."),
        skipped => format!("{passed} passed, and {skipped} skipped."),
    }
}

fn failure(name: &str, report: &CommandReport) -> Section {
    match (&report.setup_fault, &report.failures[..]) {
        (Some(fault), _) => {
            let state =
                if fault.refused.is_some() { "failed in the sandbox" } else { "is not set up" };
            Section::new(format!("{name} {state}"), Tone::Bad, fault.message.lines())
        }
        (None, []) => Section::quote(
            format!("The end of {name}"),
            &truncate_start(report.output.trim_end(), 2000),
        ),
        (None, failures) => Section::new(
            format!("What failed in {name}"),
            Tone::Quoted,
            failures.iter().flat_map(Failure::lines),
        ),
    }
}
