//! The moves that are open to a supervisor, and holding its reply to them.

use super::apply::take_in;
use super::outline::outline;
use super::skips::next_skip;
use super::state::FlowDriver;
use super::steps::State;
use crate::flow::reply::{Direction, Move, WaivedFinding};
use crate::protocol::{
    Entry, Event, Finding, FindingStatus, FlowDecision, Severity, StepIndex, Visit,
};
use crate::text::{count, truncate};

/// What a move would lead to.
struct Prospect {
    released: Vec<StepIndex>,
    is_last: bool,
}

/// The open blockers and majors that going on would leave behind while a round is left.
fn must_be_named(run: &FlowDriver) -> Vec<&Finding> {
    let Some(edge) = run.steps.edge().filter(|edge| run.steps.rounds_left(*edge) > 0) else {
        return Vec::new();
    };

    let matters = |it: &&Finding| it.status.is_unsettled() && it.remark.severity <= Severity::Major;
    run.record
        .findings
        .iter()
        .filter(matters)
        .filter(|it| run.steps.is_in_round(edge, it.step))
        .collect()
}

fn prospect(run: &FlowDriver, again: bool, waived: &[Finding]) -> Prospect {
    let mut after = run.clone();
    let mut decision = Some(FlowDecision::Visited(Box::new(Visit {
        edge: run.steps.edge(),
        again,
        waived: waived.to_vec(),
        ..Visit::default()
    })));
    while let Some(event) = decision.map(|it| Event::Decided(it.into())) {
        take_in(&mut after, &Entry { at: Default::default(), ms: 0, event });
        decision = next_skip(&after);
    }
    let mut released = after.steps.ready();
    released.retain(|step| !run.step(*step).seats().is_empty());
    let is_work = |step: &StepIndex| !run.step(*step).is_ask();
    Prospect {
        released,
        is_last: after.steps.edge().is_none()
            && !after.steps.in_state(State::Pending).iter().any(is_work),
    }
}

/// The moves, as the supervisor is told them.
pub(super) fn legal_moves(run: &FlowDriver) -> Vec<String> {
    let describe = |name: &str, again| {
        let prospect = prospect(run, again, &[]);
        let steps: Vec<_> = prospect.released.iter().map(|step| run.step(*step)).collect();
        let steps: Vec<_> = steps
            .iter()
            .map(|step| {
                format!(
                    "`{}` ({})",
                    step.id,
                    if step.about.is_empty() { outline(run, step) } else { step.about.clone() }
                )
            })
            .collect();
        let briefs = if steps.is_empty() {
            "no brief is needed".into()
        } else {
            format!("give a brief for {}", steps.join(" and "))
        };
        let last = if prospect.is_last {
            ". This is your last visit, so write the result in `note`: \
             what shipped, and what is left"
        } else {
            ""
        };
        format!("`{name}`: {briefs}{last}.")
    };
    let mut moves = vec![describe("go-on", false)];
    let rounds_left = run.steps.edge().map_or(0, |edge| run.steps.rounds_left(edge));
    if rounds_left > 0 {
        moves.push(describe("again", true));
        moves.push(format!(
            "`again` starts another round. `go-on` cancels the {} left.",
            count(rounds_left as usize, "round")
        ));
    }
    let named: Vec<_> = must_be_named(run).iter().map(|finding| finding.id.as_str()).collect();
    if !named.is_empty() {
        moves.push(format!(
            "To go on, `waivers` must name {}, each with a reason.",
            named.join(", ")
        ));
    }
    if run.supervision.visits == 0 {
        moves.push(
            "This is your first visit. Read the task and the repository's instruction files, \
             and write in `note` the acceptance criteria, the risks, and a focus for each role."
                .into(),
        );
    }
    moves
}

pub(super) fn legal(run: &FlowDriver, direction: Direction) -> Result<Visit, String> {
    let (edge, again) = (run.steps.edge(), direction.action == Move::Again);
    if again && edge.is_none_or(|edge| run.steps.rounds_left(edge) == 0) {
        return Err("`again` is not a legal move here".into());
    }
    let waive = |waiver: &WaivedFinding| {
        let finding =
            run.record.findings.iter().find(|it| it.id == waiver.id && it.status.is_unsettled());
        let finding =
            finding.ok_or_else(|| format!("`{}` is no open finding", truncate(&waiver.id, 60)))?;
        Ok(finding.now(FindingStatus::Skipped, format!("by the supervisor: {}", waiver.reason)))
    };
    let waived = direction.waivers.iter().map(waive).collect::<Result<Vec<_>, String>>()?;
    let mut unnamed =
        must_be_named(run).into_iter().filter(|it| waived.iter().all(|waived| waived.id != it.id));
    if let Some(finding) = unnamed.next().filter(|_| !again) {
        return Err(format!(
            "{} is open and a round is left, so waive it with a reason, or go again",
            finding.id
        ));
    }
    let prospect = prospect(run, again, &waived);
    let brief = |step: &StepIndex| {
        let id = &run.step(*step).id;
        let brief = direction.briefs.iter().find(|brief| brief.step == *id);
        brief
            .map(|brief| (*step, brief.text.clone()))
            .ok_or_else(|| format!("the move releases `{id}`, which has no brief"))
    };
    let briefs = prospect.released.iter().map(brief).collect::<Result<_, _>>()?;
    if run.supervision.visits == 0 && direction.note.trim().is_empty() {
        return Err("the first visit must give the preparation in `note`".into());
    }
    let note = match run.supervision.visits == 0 || prospect.is_last {
        true if direction.note.trim().is_empty() => direction.reason.clone(),
        true => direction.note,
        false => String::new(),
    };
    Ok(Visit { edge, again, reason: direction.reason, briefs, waived, note })
}
