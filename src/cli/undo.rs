//! `undo`: taking back a whole run's edits after it has ended, and taking that back in turn.

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::flags::RunArg;
use super::output;
use crate::git::Snapshots;
use crate::protocol::{
    Cause, Event, Landing, Outcome, RunKind, Section, Span, Tone, UndoReport, Word,
};
use crate::run::Undone;
use crate::task::SavedRun;
use crate::text::{count, literal_glob, safe_line};

/// The one word that is read is far shorter.
const ANSWER_LIMIT: u64 = 1024;

#[derive(Args)]
pub(super) struct UndoArgs {
    #[command(flatten)]
    run: RunArg,
    /// Say what would be put back, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Bring back what the last undo took away
    #[arg(long)]
    redo: bool,
}

/// The `undo` command.
pub(super) fn run(args: &UndoArgs) -> Result<ExitCode> {
    let saved = SavedRun::find(&args.run)?;
    let id = saved.folder.short_id();
    ensure!(!saved.is_live, "run {id} is still going; say `undo` at its card, or stop it first");
    ensure!(saved.journal.header.kind == RunKind::Step, instead_of_undoing_a_workflow(&saved));
    let snapshots = saved.snapshots()?;
    let _lock = saved.store.lock(&saved.journal.setup.repo)?;
    let report = if args.redo {
        redo(&saved, &snapshots, args.dry_run)?
    } else {
        undo(&saved, &snapshots, args.dry_run)?
    };
    output::sections(&sections(&saved, &report, args))?;
    Ok(if report.kept.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn undo(saved: &SavedRun, snapshots: &Snapshots, is_dry_run: bool) -> Result<UndoReport> {
    let spans = spans_to_undo(saved, snapshots, is_dry_run)?;
    let preview = snapshots.undoer().preview_undo(&spans, &[])?;
    if is_dry_run || preview.restored.is_empty() {
        return Ok(preview);
    }
    let tree = &saved.record.tree;
    let from =
        snapshots.take(tree.workplace.checkout().or(tree.current()), Cause::Outside)?.snapshot;
    let report = snapshots.undoer().undo(&spans, &[])?;
    let to = snapshots.take(Some(&from), Cause::Outside)?.snapshot;
    saved.folder.note_undo(&Undone { span: Span { from, to }, paths: report.restored.clone() })?;
    // A run that can be resumed will see for itself what has become of its edits.
    if saved.is_complete() {
        saved.folder.mark_as_undone()?;
    }
    Ok(report)
}

/// Some of the changes that were made during a run.
struct Edits {
    span: Span,
    /// Whether the person's own may be among them.
    may_be_theirs: bool,
}

/// What the run did. Where the person's own edits may be among that, they are shown it and asked.
fn spans_to_undo(saved: &SavedRun, snapshots: &Snapshots, is_dry_run: bool) -> Result<Vec<Span>> {
    let tree = &saved.record.tree;
    let kept = tree.workplace.kept_change();
    let mut edits = Vec::new();
    for stretch in tree.own_stretches() {
        // What the worktree still keeps is not in the checkout.
        if kept.as_ref().is_none_or(|kept| stretch.span.to.serial <= kept.from.serial) {
            let may_be_theirs = stretch.cause == Cause::Unwatched
                || (stretch.is_in_place && saved.chose_to_work_in_place());
            edits.push(Edits { span: stretch.span.clone(), may_be_theirs });
        }
    }
    if !tree.workplace.is_private
        && let Some((span, Cause::Unwatched)) = saved.unrecorded(snapshots)?
    {
        edits.push(Edits { span, may_be_theirs: true });
    }
    edits.retain(|edits| edits.span.moved() || !edits.may_be_theirs);
    let doubtful: Vec<_> =
        edits.iter().filter(|edits| edits.may_be_theirs).map(|edits| edits.span.clone()).collect();
    if !doubtful.is_empty() {
        show_doubtful(saved, snapshots, &doubtful)?;
        if !is_dry_run && !is_approved()? {
            edits.retain(|edits| !edits.may_be_theirs);
        }
    }
    Ok(edits.into_iter().map(|edits| edits.span).collect())
}

fn redo(saved: &SavedRun, snapshots: &Snapshots, is_dry_run: bool) -> Result<UndoReport> {
    let id = saved.folder.short_id();
    let Undone { span, paths } = last_undo(saved).with_context(|| {
        format!("nothing of run {id} has been undone; name the run that you mean")
    })?;
    let only: Vec<_> = paths.iter().map(|path| literal_glob(path)).collect();
    if is_dry_run {
        return snapshots.undoer().preview_undo(&[span], &only);
    }
    let report = snapshots.undoer().undo(&[span], &only)?;
    if report.kept.is_empty() {
        saved.folder.forget_undo()?;
    }
    Ok(report)
}

/// The last undo by this command, or else the last at one of the run's cards.
fn last_undo(saved: &SavedRun) -> Option<Undone> {
    if let Some(undone) = saved.folder.last_undo() {
        return Some(undone);
    }
    let span = saved.record.tree.last_undo.clone()?;
    Some(Undone { span, paths: Vec::new() })
}

fn instead_of_undoing_a_workflow(saved: &SavedRun) -> String {
    let id = saved.folder.short_id();
    if saved.journal.setup.work.flow().is_some_and(|flow| flow.adoption.is_some())
        && let Some(earlier) = saved.run_before()
        && earlier.journal.header.kind == RunKind::Step
    {
        return format!(
            "run {id} only proposes the change of run {earlier}; to take that change out of your \
             files, run `dev-agent undo {earlier}`, which leaves the pull request as it is",
            earlier = earlier.folder.short_id()
        );
    }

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

fn show_doubtful(saved: &SavedRun, snapshots: &Snapshots, spans: &[Span]) -> Result<()> {
    let masker = saved.masker();
    let mut diff = String::new();
    for span in spans {
        diff += &snapshots.differ().diff(span, &masker)?.to_string();
    }
    let warning = if saved.chose_to_work_in_place() {
        "The run worked in your checkout itself, so its edits cannot be told from any that you made meanwhile."
    } else {
        "The run died before it recorded its last edits, so they cannot be told from any that you have made since."
    };
    output::sections(&[
        Section::new("", Tone::Warning, [warning]),
        Section::quote("All of this would be taken back", &diff),
    ])?;
    output::line("")
}

fn is_approved() -> Result<bool> {
    output::write("Type `approve` to take it back, or `reject` to undo only the rest.\n> ")?;
    let mut answer = String::new();
    io::stdin().lock().take(ANSWER_LIMIT).read_line(&mut answer)?;
    if Word::Approve.is_spelled(answer.trim()) {
        return Ok(true);
    }
    ensure!(
        Word::Reject.is_spelled(answer.trim()),
        "nothing was undone; run this again, and type `approve`"
    );
    Ok(false)
}

fn sections(saved: &SavedRun, report: &UndoReport, args: &UndoArgs) -> Vec<Section> {
    let kept = report.kept.iter().map(|(path, reason)| safe_line(&format!("{path}: {reason}")));
    let mut sections = vec![
        what_was_restored(saved, report, args),
        Section::new("Not put back", Tone::Warning, kept),
        Section::new("During the run", Tone::Warning, &saved.record.tree.head_moves),
    ];
    if !args.redo && !args.dry_run && !report.restored.is_empty() {
        let id = saved.folder.short_id();
        let hint = format!("`dev-agent undo --redo {id}` brings the run's edits back.");
        sections.push(Section::new("", Tone::Quiet, [hint]));
    }
    sections
}

fn what_was_restored(saved: &SavedRun, report: &UndoReport, args: &UndoArgs) -> Section {
    if report.restored.is_empty() && report.kept.is_empty() {
        let line = if args.redo {
            "The working tree has all that the last undo took away.".into()
        } else {
            format!("None of the edits of run {} are in the working tree.", saved.folder.short_id())
        };
        return Section::new("", Tone::Plain, [line]);
    }
    let verb = match (args.redo, args.dry_run) {
        (false, true) => "Would put back",
        (false, false) => "Put back",
        (true, true) => "Would bring back the run's edits to",
        (true, false) => "Brought back the run's edits to",
    };
    let files = count(report.restored.len(), "file");
    let heading = format!("{verb} {files} in {}", saved.journal.setup.repo.display());
    Section::new(heading, Tone::Plain, report.restored.iter().map(|path| safe_line(path)))
}
