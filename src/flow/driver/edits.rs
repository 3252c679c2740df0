//! What a step changed: holding that to its `protect` and `writes`, and installing what it needs.

use super::state::FlowDriver;
use crate::core::{Edits, Resumable, Scope};
use crate::protocol::{Cause, Effect, Key, Outcome, Place, StepIndex, StepResult};
use crate::view::format;

/// Adds a step's edits to its `result`, and fails that if they broke a rule or cannot be installed.
pub(super) fn account_for_edits(
    run: &FlowDriver,
    index: StepIndex,
    cause: Cause,
    result: StepResult,
) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    let edits = scope.settle_edits(cause, &run.steps.bounds(index))?;
    let mut faults = broken_bounds(&edits);
    let mut install_failure = None;
    if run.steps.graph.is_closing(index) {
        faults.extend(collect_artefacts(scope, &edits, &run.step(index).writes)?);
    } else {
        // Even a step that failed leaves a manifest that the next one needs installed.
        install_failure = scope.install(&edits.installs, Cause::Install)?;
    }
    if install_failure.is_some() {
        faults.push("its dependencies could not be installed".to_owned());
    }

    let result = with_edits(result, &edits);
    if faults.is_empty() {
        return Ok(result);
    }
    let summary = faults.join("; ");
    let reply =
        [result.reply, format!("The step failed: {summary}."), install_failure.unwrap_or_default()];
    Ok(StepResult { passed: false, summary, reply: reply.join("\n").trim().to_owned(), ..result })
}

/// The ways in which `edits` went against the step's `writes` and `protect`.
fn broken_bounds(edits: &Edits<'_>) -> Vec<String> {
    let mut faults = Vec::new();
    if !edits.missing.is_empty() {
        faults.push(format!("it did not write {}", edits.missing.join(", ")));
    }
    let protected_paths = edits.protected_paths();
    if !protected_paths.is_empty() {
        faults.push(format!(
            "it changed protected paths, which were put back: {}",
            format::list(&protected_paths)
        ));
    }
    faults
}

fn with_edits(mut result: StepResult, edits: &Edits<'_>) -> StepResult {
    let changes = edits.changes();
    let protected_paths = edits.protected_paths();
    result.change = edits.span();
    result.files =
        changes.paths().map(str::to_owned).filter(|path| !protected_paths.contains(path)).collect();
    if result.summary.is_empty() {
        result.summary = match result.change {
            Some(_) => format::changes(&changes),
            None => "changed nothing".into(),
        };
    }
    result
}

/// Saves what a step after the last `ask` wrote in the run's folder, and takes it out of the
/// worktree so that it does not land. Returns a fault if the step changed anything else.
fn collect_artefacts(
    scope: Scope<'_>,
    edits: &Edits<'_>,
    writes: &[String],
) -> Resumable<Option<String>> {
    let Some(span) = edits.span() else { return Ok(None) };
    let collect = || Effect::Collect { span, globs: writes.to_vec() };
    let Outcome::Kept(artefacts) = scope.effect(Key::Collect, "artefacts", collect)? else {
        return Err(scope.mismatch(Key::Collect));
    };

    let mut watched_spans = Vec::new();
    let mut unwatched_spans = Vec::new();
    let mut changed_other_paths = false;
    for stretch in edits.stretches.iter() {
        if stretch.cause == Cause::Unwatched {
            unwatched_spans.push(stretch.span.clone());
        } else {
            watched_spans.push(stretch.span.clone());
            changed_other_paths |= stretch.changes.total_files > artefacts.len();
        }
    }

    if !watched_spans.is_empty() {
        scope.put_back(Key::Restore, &watched_spans, &[])?;
    }
    // The rest of what we did not watch may be the person's.
    if !unwatched_spans.is_empty() && !writes.is_empty() {
        scope.put_back(&Key::Restore.then(Key::Again), &unwatched_spans, writes)?;
    }
    if !changed_other_paths {
        return Ok(None);
    }
    Ok(Some("after the approval it changed paths outside its `writes`, which were put back".into()))
}
