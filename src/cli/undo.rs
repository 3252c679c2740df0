//! `undo`: taking back a whole run's edits after it has ended.

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::flags::RunArg;
use super::output;
use crate::git::Snapshots;
use crate::protocol::{
    Cause, Event, Landing, Outcome, RunKind, Section, Span, Tone, UndoReport, Word,
};
use crate::task::Saved;
use crate::text::{count, safe_line};

/// The one word that is read is far shorter.
const ANSWER_LIMIT: u64 = 1024;

#[derive(Args)]
pub(super) struct UndoArgs {
    #[command(flatten)]
    run: RunArg,
    /// Say what would be put back, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &UndoArgs) -> Result<ExitCode> {
    let saved = Saved::find(&args.run)?;
    let id = saved.folder.short_id();
    ensure!(!saved.is_live, "run {id} is still going; say `undo` at its card, or stop it first");
    ensure!(saved.journal.header.kind == RunKind::Step, instead_of_undoing_a_workflow(&saved));
    let snapshots = saved.snapshots()?;
    let _lock = saved.store.lock(&saved.journal.setup.repo)?;
    let stretches = saved.record.tree.stretches.iter().map(|it| (it.span.clone(), it.cause));
    let mut spans = Vec::new();
    for (span, cause) in stretches.chain(saved.unrecorded(&snapshots)?) {
        let is_wanted = match cause {
            Cause::Outside => false,
            Cause::Unwatched if !span.moved() => false,
            Cause::Unwatched => {
                show_unwatched(&saved, &snapshots, &span)?;
                args.dry_run || is_approved(id)?
            }
            _ => true,
        };
        spans.extend(is_wanted.then_some(span));
    }
    let report = match args.dry_run {
        true => snapshots.preview_undo(&spans)?,
        false => snapshots.undo(&spans, &[])?,
    };
    // A run that can be resumed will see for itself what has become of its edits.
    if !args.dry_run && saved.is_complete() && !report.restored.is_empty() {
        saved.folder.mark_as_undone()?;
    }
    output::sections(&sections(&saved, &report, args.dry_run))?;
    Ok(if report.kept.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn instead_of_undoing_a_workflow(saved: &Saved) -> String {
    let id = saved.folder.short_id();
    let landed = saved.journal.events().rev().find_map(|event| match event {
        Event::Ended(_, Outcome::Landed(Landing::Landed { commit, branch })) => {
            Some((commit, branch))
        }
        _ => None,
    });
    match landed {
        Some((commit, branch)) => {
            format!(
                "run {id} is a workflow, and landed a commit; on {branch}, run `git revert {commit}`"
            )
        }
        None => format!(
            "run {id} is a workflow that has landed nothing, so it has not changed your checkout; \
             `dev-agent prune --force` removes old runs with their worktrees"
        ),
    }
}

fn show_unwatched(saved: &Saved, snapshots: &Snapshots, span: &Span) -> Result<()> {
    let diff = snapshots.diff(span, &saved.masker())?.to_string();
    let warning = "The run died before it recorded its last edits, so they cannot be told from any \
                   that you have made since.";
    output::sections(&[
        Section::new("", Tone::Warning, [warning]),
        Section::quote("All of this would be taken back too", &diff),
    ])?;
    output::line("")
}

fn is_approved(id: &str) -> Result<bool> {
    output::write("Type `approve` to take it back, or `reject` to undo only the rest.\n> ")?;
    let mut answer = String::new();
    io::stdin().lock().take(ANSWER_LIMIT).read_line(&mut answer)?;
    let word = [Word::Approve, Word::Reject].into_iter().find(|it| it.is_spelled(answer.trim()));
    ensure!(word.is_some(), "nothing was undone; `dev-agent resume {id}` continues the run");
    Ok(word == Some(Word::Approve))
}

fn sections(
    saved: &Saved,
    UndoReport { restored, kept }: &UndoReport,
    dry_run: bool,
) -> Vec<Section> {
    let id = saved.folder.short_id();
    let verb = if dry_run { "Would put back" } else { "Put back" };
    let done = match restored.len() {
        0 if kept.is_empty() => Section::new(
            "",
            Tone::Plain,
            [format!("None of the edits of run {id} are in the working tree.")],
        ),
        number => {
            let heading = format!(
                "{verb} {} in {}",
                count(number, "file"),
                saved.journal.setup.repo.display()
            );
            Section::new(heading, Tone::Plain, restored.iter().map(|path| safe_line(path)))
        }
    };
    let kept = kept.iter().map(|(path, reason)| safe_line(&format!("{path}: {reason}")));
    vec![
        done,
        Section::new("Not put back", Tone::Warning, kept),
        Section::new("During the run", Tone::Warning, &saved.record.tree.head_moves),
    ]
}
