//! Giving findings their ids, and finding those that a step must answer.

use std::collections::BTreeSet;

use super::state::FlowDriver;
use crate::protocol::{Contract, Finding, FindingStatus, Remark, StepIndex, StepKind};

/// How much of two summaries' words must be the same for them to be one finding.
const SAME_WORDS: f64 = 0.7;

/// Gives ids to what seats have raised in a step's current round. One that comes back keeps its id.
/// The step's earlier findings come first, with the status that they have now.
pub(super) fn filed(
    run: &FlowDriver,
    index: StepIndex,
    raised: impl Iterator<Item = (String, Remark)>,
) -> [Vec<Finding>; 2] {
    let (step, round, known) = (run.step(index), run.steps[index].runs, &run.record.findings);
    let is_gap = step.contract() == Some(Contract::Gaps);
    let prefix = format!("{}{round}-", if is_gap { 'C' } else { 'R' });
    let mut taken =
        known.iter().filter(|it| it.round == round && it.id.starts_with(&prefix)).count();
    let needs_repro = !is_gap
        && matches!(
            step.kind,
            StepKind::Agent { require_repro: true, .. }
                | StepKind::Panel { require_repro: true, .. }
        );
    let (mut earlier, mut new) = (known.superseded(index), Vec::<Finding>::new());
    for (seat, mut remark) in raised {
        let is_unfiled = needs_repro && remark.repro.as_ref().is_none_or(|it| it.trim().is_empty());
        let before = known.iter().rfind(|it| {
            it.step == index
                && it.round < round
                && it.status != FindingStatus::Merged
                && (!is_unfiled || it.status == FindingStatus::Unfiled)
                && new.iter().all(|other| other.id != it.id)
                && is_the_same(it, &remark)
        });
        if let Some(before) = before {
            earlier.push(before.now(FindingStatus::Superseded, &before.note));
            let rest =
                remark.summary.strip_prefix(&before.id).map(|it| it.trim_start_matches([':', ' ']));
            remark.summary = rest.filter(|it| !it.is_empty()).unwrap_or(&remark.summary).to_owned();
        }
        taken += usize::from(before.is_none());
        new.push(Finding {
            id: before.map_or_else(|| format!("{prefix}{taken:02}"), |it| it.id.clone()),
            step: index,
            round,
            status: if is_unfiled { FindingStatus::Unfiled } else { FindingStatus::Open },
            remark,
            raised_by: vec![seat],
            backed_by: Vec::new(),
            opposed_by: Vec::new(),
            note: String::new(),
            judged_act: None,
            sent: false,
        });
    }
    [earlier, new]
}

/// A reviewer is asked to name a finding that still stands. One that does not repeats its words.
fn is_the_same(earlier: &Finding, remark: &Remark) -> bool {
    let words = |text: &str| -> BTreeSet<String> {
        let words = text.lines().next().unwrap_or_default().split(|it: char| !it.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (old, new) = (words(&earlier.remark.summary), words(&remark.summary));
    let shared = old.intersection(&new).count() as f64 / old.union(&new).count().max(1) as f64;
    remark.summary.starts_with(&earlier.id)
        || earlier.remark.file == remark.file && shared >= SAME_WORDS
}

/// The open findings that a `resolutions` step must answer.
pub(super) fn findings_for(run: &FlowDriver, step: StepIndex) -> Vec<&Finding> {
    let was_sent_here = |it: &Finding| {
        it.sent && run.step(it.step).send_back.as_ref().is_some_and(|edge| edge.to.contains(&step))
    };
    let is_given = |it: &&Finding| run.step(step).consumes.contains(&it.step) || was_sent_here(it);
    run.record
        .findings
        .iter()
        .filter(|it| it.status == FindingStatus::Open)
        .filter(is_given)
        .collect()
}
