//! The words that have something run, or that point at a part of the change.

use super::context::{Context, Errand};
use crate::core::record::{Due, Gap, RunRecord, Standing};
use crate::core::sections;
use crate::protocol::{Check, Choice, Effect, LeakKind, Section, Tone, Word};
use crate::view::format;

/// The label of `undo` when what it would take back is the person's own `drop`.
pub(super) const UNDO_A_DROP: &str = "Undo the drop";

/// Offers `undo` once there is an attempt or a drop to take back.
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

/// Plans taking back the last attempt or drop.
pub(super) fn undo(record: &RunRecord, _: &str) -> Result<Errand, String> {
    let attempt = record.tree.attempts.last().ok_or("There is no attempt to undo.")?;
    let warning = attempt.unwatched.then_some(
        "Any edits that you made during this attempt, or before the run was resumed, are part of it. \
         Look at the diff before you say yes.",
    );
    let heading = if attempt.is_a_drop { "Your last drop" } else { "The last attempt" };
    Ok(Errand {
        effects: vec![Effect::Undo { spans: attempt.spans.clone(), only: Vec::new() }],
        title: "UNDO",
        headline: if attempt.is_a_drop { "Undo your last drop" } else { "Undo the last attempt" },
        sections: vec![
            Section::new("", Tone::Warning, warning),
            Section::new(heading, Tone::Plain, [format::changes_in(&attempt.changes)]),
            sections::uncovered(record),
        ],
        diff: attempt.span(),
    })
}

/// Offers `probe` for a change whose checks pass.
pub(super) fn offer_probe(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let can_probe = record.standing().checks_pass()
        && record.tree.task_change().is_some()
        && !record.turns.current.is_for(Word::Probe);
    can_probe.then(|| Choice::other(Word::Probe, "find the hunks that no test needs"))
}

/// Plans running the tests without one hunk at a time.
pub(super) fn probe(record: &RunRecord, _: &str) -> Result<Errand, String> {
    Ok(Errand {
        effects: vec![Effect::Probe(record.proof_request())],
        title: "PROBE",
        headline: "Look for changes that no test needs",
        ..Errand::default()
    })
}

/// Offers `rerun` where running the checks or the proof again could give another result.
pub(super) fn offer_rerun(context: &Context<'_>) -> Option<Choice> {
    let standing = context.record.standing();
    if standing != Standing::Failed
        && !context.has_a_setup_fault()
        && !lacks_a_whole_proof(standing)
    {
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

/// Plans running the checks that have not passed, or all of them if the proof is incomplete.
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

/// Offers `baseline` while a required check is red.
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

/// Plans running the failed checks on the tree that the task began with. `only` names one of them,
/// or is empty for all.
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

/// Offers `drop` once there is a change. It is in sight if that holds a secret, or a challenger's
/// test that the run is stuck on.
pub(super) fn offer_drop(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    record.tree.task_change()?;
    let has_a_secret = record.tree.leaks().any(|leak| matches!(leak.kind, LeakKind::Secret(_)));
    let likely = has_a_secret || (context.is_stuck() && !record.unmet_challenge().is_empty());
    let help = "take back one file, or the hunk at one line";
    Some(Choice { likely, ..Choice::other(Word::Drop, help) })
}

/// Offers `comment` where there is a change, and a `revise` to send the comment with.
pub(super) fn offer_comment(context: &Context<'_>) -> Option<Choice> {
    if context.record.tree.task_change().is_none() || !context.can_revise {
        return None;
    }
    Some(Choice::other(Word::Comment, "comment on a line, for the next `revise`"))
}
