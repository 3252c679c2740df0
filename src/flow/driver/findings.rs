//! Giving findings their ids, and finding those that a step must answer.

use super::FlowDriver;
use crate::protocol::*;

/// Gives ids to what seats have raised in a step's current round.
pub(super) fn filed(
    run: &FlowDriver,
    index: StepIndex,
    raised: impl Iterator<Item = (String, Remark)>,
) -> Vec<Finding> {
    let (step, round) = (run.step(index), run.steps[index].runs);
    let is_gap = step.contract() == Some(Contract::Gaps);
    let prefix = format!("{}{round}-", if is_gap { 'C' } else { 'R' });
    let taken =
        run.record.findings.iter().filter(|finding| finding.id.starts_with(&prefix)).count();
    let needs_repro = !is_gap
        && matches!(
            step.kind,
            StepKind::Agent { require_repro: true, .. }
                | StepKind::Panel { require_repro: true, .. }
        );
    let file = |((seat, remark), number): ((String, Remark), usize)| {
        let lacks_repro = remark.repro.as_ref().is_none_or(|repro| repro.trim().is_empty());
        Finding {
            id: format!("{prefix}{number:02}"),
            step: index,
            round,
            standing: if needs_repro && lacks_repro {
                FindingStatus::Unfiled
            } else {
                FindingStatus::Open
            },
            remark,
            raised_by: vec![seat],
            backed_by: Vec::new(),
            opposed_by: Vec::new(),
            note: String::new(),
            judged_act: None,
            sent: false,
        }
    };
    raised.zip(taken + 1..).map(file).collect()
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
        .filter(|it| it.standing == FindingStatus::Open)
        .filter(is_given)
        .collect()
}
