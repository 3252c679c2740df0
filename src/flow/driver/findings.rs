//! Giving findings their ids, and finding those that a step must answer.

use std::collections::BTreeSet;

use super::state::FlowDriver;
use crate::protocol::{Contract, Finding, FindingStatus, Remark, Step, StepIndex, StepKind};

/// How much of two summaries' words must be the same for them to be one finding.
const SAME_WORDS: f64 = 0.7;

/// The findings of one round of a step.
pub(super) struct Filing {
    /// The step's findings from earlier rounds, with the status that they have now.
    earlier: Vec<Finding>,
    pub(super) current: Vec<Finding>,
}

impl Filing {
    /// Returns all of them in the order in which the record must take them in.
    pub(super) fn into_findings(mut self) -> Vec<Finding> {
        self.earlier.append(&mut self.current);
        self.earlier
    }
}

/// Gives ids to the `remarks` of a step's current round, each of which comes with its seat's name.
/// One that was raised in an earlier round keeps its id.
pub(super) fn file_findings(
    run: &FlowDriver,
    index: StepIndex,
    remarks: impl Iterator<Item = (String, Remark)>,
) -> Filing {
    let step = run.step(index);
    let round = run.steps[index].runs;
    let is_gap = step.contract() == Some(Contract::Gaps);
    let needs_repro = !is_gap && requires_repro(step);
    let prefix = format!("{}{round}-", if is_gap { 'C' } else { 'R' });
    // Steps share the numbers of a round.
    let mut last_number = run
        .record
        .findings
        .iter()
        .filter(|finding| finding.round == round && finding.id.starts_with(&prefix))
        .count();

    let mut filing = Filing { earlier: run.record.findings.superseded(index), current: Vec::new() };
    for (seat, mut remark) in remarks {
        let is_unfiled = needs_repro && !has_repro(&remark);
        let status = if is_unfiled { FindingStatus::Unfiled } else { FindingStatus::Open };
        let id = if let Some(original) = original_of(run, index, &remark, status, &filing.current) {
            filing.earlier.push(original.now(FindingStatus::Superseded, &original.note));
            remark.summary = without_id(&remark.summary, &original.id).to_owned();
            original.id.clone()
        } else {
            last_number += 1;
            format!("{prefix}{last_number:02}")
        };
        filing.current.push(Finding {
            id,
            step: index,
            round,
            status,
            remark,
            raised_by: vec![seat],
            backed_by: Vec::new(),
            opposed_by: Vec::new(),
            note: String::new(),
            judged_act: None,
            sent: false,
        });
    }
    filing
}

/// Whether `step` counts a finding only if it says how to reproduce the problem.
pub(super) fn requires_repro(step: &Step) -> bool {
    matches!(
        step.kind,
        StepKind::Agent { require_repro: true, .. } | StepKind::Panel { require_repro: true, .. }
    )
}

/// Whether `remark` says how to reproduce the problem.
pub(super) fn has_repro(remark: &Remark) -> bool {
    remark.repro.as_ref().is_some_and(|repro| !repro.trim().is_empty())
}

/// The finding of an earlier round that `remark` repeats, unless one of `current` has taken its id.
/// A remark whose `status` is unfiled never replaces a finding that was filed.
fn original_of<'a>(
    run: &'a FlowDriver,
    index: StepIndex,
    remark: &Remark,
    status: FindingStatus,
    current: &[Finding],
) -> Option<&'a Finding> {
    run.record.findings.iter().rfind(|finding| {
        finding.step == index
            && finding.round < run.steps[index].runs
            && finding.status != FindingStatus::Merged
            && (status != FindingStatus::Unfiled || finding.status == FindingStatus::Unfiled)
            && current.iter().all(|other| other.id != finding.id)
            && is_the_same(finding, remark)
    })
}

/// Removes a leading `id` from `summary`, unless that is all of it.
fn without_id<'a>(summary: &'a str, id: &str) -> &'a str {
    let rest = summary.strip_prefix(id).unwrap_or_default().trim_start_matches([':', ' ']);
    if rest.is_empty() { summary } else { rest }
}

/// Whether `remark` names the `earlier` finding, as a reviewer is asked to, or repeats its words.
fn is_the_same(earlier: &Finding, remark: &Remark) -> bool {
    if remark.summary.starts_with(&earlier.id) {
        return true;
    }
    let old = first_line_words(&earlier.remark.summary);
    let new = first_line_words(&remark.summary);
    let overlap = old.intersection(&new).count() as f64 / old.union(&new).count().max(1) as f64;
    earlier.remark.file == remark.file && overlap >= SAME_WORDS
}

fn first_line_words(text: &str) -> BTreeSet<String> {
    let line = text.lines().next().unwrap_or_default();
    let words = line.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns the open findings that a `resolutions` step must answer.
pub(super) fn findings_for(run: &FlowDriver, step: StepIndex) -> Vec<&Finding> {
    let is_for_this_step = |finding: &&Finding| {
        let was_sent_here = finding.sent && run.step(finding.step).targets().contains(&step);
        was_sent_here || run.step(step).consumes.contains(&finding.step)
    };
    let open = run.record.findings.iter().filter(|finding| finding.status == FindingStatus::Open);
    open.filter(is_for_this_step).collect()
}
