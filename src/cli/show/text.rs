//! A run for the terminal.

use jiff::tz::TimeZone;

use super::report::{Report, kind_of};
use super::timeline::Step;
use crate::cli::output::columns;
use crate::cli::report::next_steps;
use crate::core::{CheckResult, sections};
use crate::protocol::{Changes, Section, Tone, Usage};
use crate::task::SavedRun;
use crate::text::{safe_line, truncate};
use crate::view::format;

/// `--json` has all of a longer task.
pub(super) const TASK_LIMIT: usize = 2000;

/// The whole report, in sections.
pub(super) fn render(report: &Report, saved: &SavedRun) -> Vec<Section> {
    let facts = &report.facts;
    let timeline: Vec<_> = report.timeline.iter().map(timeline_row).collect();
    let checks: Vec<_> = facts.checks.iter().map(check_row).collect();
    let by_products = facts.by_products.iter().map(|path| safe_line(path));

    let mut sections = vec![
        Section::new("", Tone::Plain, columns(&about(report))),
        Section::quote("Task", &truncate(&report.task, TASK_LIMIT)),
        Section::new("Timeline", Tone::Plain, columns(&timeline)),
    ];
    sections.extend(report.conversation.replies());
    sections.push(Section::new("Checks", Tone::Plain, columns(&checks)));
    sections.extend(sections::verdict(&saved.record));
    sections.push(changes(&facts.changes));
    sections.push(Section::new(
        "Left by checks, and not part of the change",
        Tone::Quiet,
        by_products,
    ));
    if let Some(workflow) = &report.workflow {
        sections.extend(workflow.brief_sections());
        sections.extend(workflow.report.sections.iter().cloned());
        if let Some(summary) = &workflow.summary {
            sections.push(Section::quote("How it ended", summary));
        }
    } else {
        sections.push(sections::ignored(&saved.record));
    }
    sections.push(report.conversation.sessions());
    if !saved.is_live {
        let journal = &saved.journal;
        sections.push(next_steps(&saved.folder, journal.header.kind, journal.ending()));
    }
    sections
}

/// The opening table: a name and a value in each row.
fn about(report: &Report) -> Vec<[String; 2]> {
    let started = report.started.to_zoned_datetime(TimeZone::system());
    let mut rows = vec![
        ["Run".to_owned(), report.id.clone()],
        ["Status".into(), report.status.into()],
        ["Repository".into(), report.repo.display().to_string()],
        ["Started".into(), started.strftime("%F %T %Z").to_string()],
        ["Took".into(), format::clock(report.elapsed_ms)],
    ];
    if let Some(workflow) = &report.workflow {
        rows.push(["Workflow".into(), workflow.report.name.clone()]);
        if let Some(ticket) = &workflow.report.ticket {
            rows.push(["Ticket".into(), ticket.clone()]);
        }
        if let Some(commit) = &workflow.commit {
            rows.push(["Commit".into(), commit.clone()]);
        }
        if let Some(worktree) = &workflow.worktree {
            rows.push(["Worktree".into(), worktree.display().to_string()]);
        }
    }
    if let Some(id) = &report.follows {
        rows.push(["Goes on from".into(), id.clone()]);
    }
    let facts = &report.facts;
    for (name, usage) in [("Agents", facts.worker_usage), ("Decision model", facts.model_usage)] {
        if usage != Usage::default() {
            rows.push([name.into(), format::usage(usage)]);
        }
    }
    rows
}

fn timeline_row(step: &Step) -> [String; 3] {
    [format::clock(step.at_ms), step.subject.clone(), step.plain_detail() + &step.aside()]
}

fn check_row(check: &CheckResult) -> [String; 3] {
    let mut details = Vec::new();
    if let Some(command) = &check.command
        && *command != check.name
    {
        details.push(command.as_str());
    }
    if let Some(note) = &check.note {
        details.push(note);
    }
    [check.status.name().to_owned(), check.name.clone(), details.join(": ")]
}

/// The files that changed, each with its count of lines.
pub(super) fn changes(changes: &Changes) -> Section {
    let mut rows = Vec::new();
    for file in &changes.files {
        let (kind, old_path) = kind_of(&file.kind);
        let path = match old_path {
            Some(old_path) => format!("{old_path} → {}", file.path),
            None => file.path.clone(),
        };
        rows.push([kind.to_owned(), format!("+{} −{}", file.added, file.removed), path]);
    }
    let mut lines = columns(&rows);
    let more = changes.total_files.saturating_sub(lines.len());
    if more > 0 {
        lines.push(format!("and {more} more"));
    }
    Section::new(format!("The change: {}", format::changes(changes)), Tone::Plain, lines)
}
