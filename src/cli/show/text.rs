//! A run for the terminal.

use jiff::tz::TimeZone;

use super::report::{Report, kind_of};
use super::workflow::Workflow;
use crate::cli::output::columns;
use crate::cli::report::next_steps;
use crate::core::sections;
use crate::protocol::{Changes, Section, Tone, Usage};
use crate::task::Saved;
use crate::text::{safe_line, truncate};
use crate::view::format;

/// `--json` has all of a longer task.
pub(super) const TASK_LIMIT: usize = 2000;

pub(super) fn render(report: &Report, saved: &Saved) -> Vec<Section> {
    let (facts, ending) = (&report.facts, saved.journal.ending());
    let started = report.started.to_zoned_datetime(TimeZone::system());
    let mut about = vec![
        ["Run".to_owned(), report.id.clone()],
        ["Status".into(), report.status.into()],
        ["Repository".into(), report.repo.display().to_string()],
        ["Started".into(), started.strftime("%F %T %Z").to_string()],
        ["Took".into(), format::clock(report.elapsed_ms)],
    ];
    if let Some(Workflow { report: flow, commit, worktree, .. }) = &report.workflow {
        let worktree = worktree.as_ref().map(|path| path.display().to_string());
        let rows = [
            ("Workflow", Some(flow.name.clone())),
            ("Ticket", flow.ticket.clone()),
            ("Commit", commit.clone()),
            ("Worktree", worktree),
        ];
        about.extend(rows.into_iter().filter_map(|(name, value)| Some([name.into(), value?])));
    }
    about.extend(report.follows.iter().map(|id| ["Goes on from".into(), id.clone()]));
    about.extend(usage(report).map(|(name, usage)| [name.into(), usage]));
    let timeline = report.timeline.iter().map(|step| {
        [
            format::clock(step.at_ms),
            step.subject.clone(),
            format!("{}{}", step.detail, step.aside()),
        ]
    });
    let checks = facts.checks.iter().map(|check| {
        let command = check.command.as_ref().filter(|command| **command != check.name);
        let details: Vec<_> = command.into_iter().chain(&check.note).map(String::as_str).collect();
        [check.status.name().to_owned(), check.name.clone(), details.join(": ")]
    });

    let by_products = facts.by_products.iter().map(|path| safe_line(path));
    let mut sections = vec![
        Section::new("", Tone::Plain, columns(&about)),
        Section::quote("Task", &truncate(&report.task, TASK_LIMIT)),
        Section::new("Timeline", Tone::Plain, columns(&timeline.collect::<Vec<_>>())),
    ];
    sections.extend(report.conversation.replies());
    sections.push(Section::new("Checks", Tone::Plain, columns(&checks.collect::<Vec<_>>())));
    sections.extend(sections::verdict(&saved.record));
    sections.extend([
        changes(&facts.changes),
        Section::new("Left by checks, and not part of the change", Tone::Quiet, by_products),
    ]);
    if let Some(workflow) = &report.workflow {
        sections.extend(workflow.brief_sections());
        sections.extend(workflow.report.sections.iter().cloned());
        sections.extend(workflow.summary.iter().map(|it| Section::quote("How it ended", it)));
    } else {
        sections.push(sections::ignored(&saved.record));
    }
    sections.push(report.conversation.sessions());
    sections.extend(
        (!saved.is_live).then(|| next_steps(&saved.folder, saved.journal.header.kind, ending)),
    );
    sections
}

/// What was spent, by those that spent anything.
pub(super) fn usage(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let all =
        [("Workers", report.facts.worker_usage), ("Decision model", report.facts.model_usage)];
    let spent = all.into_iter().filter(|(_, usage)| *usage != Usage::default());
    spent.map(|(name, usage)| (name, format::usage(usage)))
}

pub(super) fn changes(changes: &Changes) -> Section {
    let files = changes.files.iter().map(|file| {
        let (kind, from) = kind_of(&file.kind);
        let path = from.map_or_else(|| file.path.clone(), |from| format!("{from} → {}", file.path));
        [kind.to_owned(), format!("+{} −{}", file.added, file.removed), path]
    });
    let mut lines = columns(&files.collect::<Vec<_>>());
    let more = changes.total_files.saturating_sub(lines.len());
    lines.extend((more > 0).then(|| format!("and {more} more")));
    Section::new(format!("The change: {}", format::changes(changes)), Tone::Plain, lines)
}
