//! The words that have something run, or that point at a part of the change.

use super::context::{Context, Errand};
use crate::core::record::{Due, Gap, RunRecord, Standing};
use crate::core::sections;
use crate::protocol::{Check, Choice, Effect, LeakKind, Section, Tone, Word};
use crate::view::format;

pub(super) const UNDO_A_DROP: &str = "Undo the drop";

pub(super) fn offer_undo(context: &Context<'_>) -> Option<Choice> {
    let attempt = context.record.tree.attempts.last()?;
    if context.record.turns.current.is_for(Word::Undo) {
        return None;
    }
    if attempt.is_a_drop {
        return Some(
            Choice::likely(Word::Undo, "bring back what you last dropped").labelled(UNDO_A_DROP),
        );
    }
    Some(Choice::likely(Word::Undo, "take back the last attempt"))
}

pub(super) fn undo(record: &RunRecord, _: &str) -> Result<Errand, String> {
    let attempt = record.tree.attempts.last().ok_or("There is no attempt to undo.")?;
    let doubt = attempt.unwatched.then_some(
        "Any edits that you made during this attempt, or before the run was resumed, are part of it. \
         Look at the diff before you say yes.",
    );
    let heading = if attempt.is_a_drop { "Your last drop" } else { "The last attempt" };
    Ok(Errand {
        effects: vec![Effect::Undo { spans: attempt.spans.clone(), only: Vec::new() }],
        title: "UNDO",
        headline: "Undo the last attempt",
        sections: vec![
            Section::new("", Tone::Warning, doubt),
            Section::new(heading, Tone::Plain, [format::changes_in(&attempt.changes)]),
            sections::uncovered(record),
        ],
        diff: attempt.span(),
    })
}

pub(super) fn offer_probe(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let is_open = record.standing().checks_pass()
        && record.tree.task_change().is_some()
        && !record.turns.current.is_for(Word::Probe);
    is_open.then(|| Choice::other(Word::Probe, "find the hunks that no test needs"))
}

pub(super) fn probe(record: &RunRecord, _: &str) -> Result<Errand, String> {
    Ok(Errand {
        effects: vec![Effect::Probe(record.proof_request())],
        title: "PROBE",
        headline: "Look for changes that no test needs",
        ..Errand::default()
    })
}

pub(super) fn offer_rerun(context: &Context<'_>) -> Option<Choice> {
    let standing = context.record.standing();
    if standing != Standing::Failed && !context.lacks_a_set_up() && !lacks_a_whole_proof(standing) {
        return None;
    }
    let likely = context.is_stuck() || standing.proof_failure().is_some();
    Some(Choice { likely, ..Choice::other(Word::Rerun, "run the checks again on the same tree") })
}

/// Whether the checks pass, and their proof has not been made to its end.
fn lacks_a_whole_proof(standing: Standing<'_>) -> bool {
    match standing {
        Standing::Pending(Due::Proof) | Standing::NotEstablished(Gap::ProofFailed(_)) => true,
        Standing::Verdict(evidence) => evidence.cancelled,
        _ => false,
    }
}

pub(super) fn rerun(record: &RunRecord, _: &str) -> Result<Errand, String> {
    let checklist = record.checklist();
    let checks: Vec<&Check> = if lacks_a_whole_proof(record.standing()) {
        checklist.checks().collect()
    } else {
        checklist.due(|_| true)?
    };
    Ok(Errand {
        effects: checks.into_iter().cloned().map(Effect::Check).collect(),
        title: "RUN_TESTS",
        headline: "Run the checks",
        ..Errand::default()
    })
}

pub(super) fn offer_baseline(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let failed = record.checklist().failed();
    if failed.is_empty() {
        return None;
    }
    let is_unexplained = failed.iter().any(|name| !record.checks.baselines.contains_key(name));
    let is_a_repair = record.turns.current.seat().is_some();
    let likely = if record.is_a_workflow() {
        is_unexplained
    } else {
        context.is_stuck() || (is_a_repair && is_unexplained)
    };
    Some(Choice {
        likely,
        ..Choice::other(Word::Baseline, "see whether it failed before this run too")
    })
}

/// `only` names one failed check, or is empty for all of them.
pub(super) fn baseline(record: &RunRecord, only: &str) -> Result<Errand, String> {
    let mut effects = Vec::new();
    for run in record.checklist().red_runs() {
        if let Some(span) = record.tree.task_so_far()
            && (only.is_empty() || run.check.name == only)
        {
            effects.push(Effect::Baseline { check: run.check.clone(), on: span.from });
        }
    }
    if effects.is_empty() {
        return Err("No such check has failed on this tree.".into());
    }
    Ok(Errand {
        effects,
        title: "BASELINE",
        headline: "Run the check on the original code",
        ..Errand::default()
    })
}

pub(super) fn offer_drop(context: &Context<'_>) -> Option<Choice> {
    context.record.tree.task_change()?;
    let has_a_secret =
        context.record.tree.leaks().any(|leak| matches!(leak.kind, LeakKind::Secret(_)));
    let likely =
        has_a_secret || (context.is_stuck() && !context.record.unmet_challenge().is_empty());
    Some(Choice {
        likely,
        ..Choice::other(Word::Drop, "take back one file, or the hunk at one line")
    })
}

pub(super) fn offer_comment(context: &Context<'_>) -> Option<Choice> {
    context.record.tree.task_change()?;
    let help = "comment on a line, for the next `revise`";
    context.can_revise.then(|| Choice::other(Word::Comment, help))
}
