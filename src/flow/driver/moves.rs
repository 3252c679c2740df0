//! The moves that are open to a supervisor, and holding its reply to them.

use jiff::Timestamp;

use super::apply::take_in;
use super::outline::outline_for_the_supervisor;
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
    /// The steps with seats that would be ready, and so need a brief.
    released: Vec<StepIndex>,
    /// The supervisor would have no later visit.
    is_last: bool,
}

/// The open blockers and majors that going on would leave behind while a round is left.
fn findings_to_waive(run: &FlowDriver) -> Vec<&Finding> {
    let Some(edge) = edge_with_a_round_left(run) else { return Vec::new() };
    run.record
        .findings
        .iter()
        .filter(|finding| {
            finding.status.is_unsettled() && finding.remark.severity <= Severity::Major
        })
        .filter(|finding| run.steps.is_in_round(edge, finding.step))
        .collect()
}

/// The step at which the supervisor may ask for another round, if there is one.
fn edge_with_a_round_left(run: &FlowDriver) -> Option<StepIndex> {
    run.steps.undecided_edge().filter(|edge| run.steps.rounds_left(*edge) > 0)
}

/// Plays `action` on a copy of the run, to see what it would lead to.
fn prospect(run: &FlowDriver, action: Move, waived: &[Finding]) -> Prospect {
    let visit = Visit {
        edge: run.steps.undecided_edge(),
        again: action == Move::Again,
        waived: waived.to_vec(),
        ..Visit::default()
    };
    let mut after = run.clone();
    play(&mut after, FlowDecision::Visited(Box::new(visit)));
    while let Some(skip) = next_skip(&after) {
        play(&mut after, skip);
    }

    let mut released = after.steps.ready();
    released.retain(|step| !run.step(*step).seats().is_empty());
    let only_asks_remain =
        after.steps.in_state(State::Pending).iter().all(|step| run.step(*step).is_ask());
    Prospect { released, is_last: after.steps.undecided_edge().is_none() && only_asks_remain }
}

fn play(run: &mut FlowDriver, decision: FlowDecision) {
    let event = Event::Decided(decision.into());
    take_in(run, &Entry { at: Timestamp::default(), ms: 0, event });
}

/// Describes the moves that are open now, for the supervisor's prompt.
pub(super) fn legal_moves(run: &FlowDriver) -> Vec<String> {
    let mut moves = vec![describe_move(run, "go-on", Move::GoOn)];
    if let Some(edge) = edge_with_a_round_left(run) {
        moves.push(describe_move(run, "again", Move::Again));
        moves.push(format!(
            "`again` starts another round. `go-on` cancels the {} left.",
            count(run.steps.rounds_left(edge) as usize, "round")
        ));
    }
    let ids: Vec<_> = findings_to_waive(run).iter().map(|finding| finding.id.as_str()).collect();
    if !ids.is_empty() {
        moves
            .push(format!("To go on, `waivers` must name {}, each with a reason.", ids.join(", ")));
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

fn describe_move(run: &FlowDriver, name: &str, action: Move) -> String {
    let prospect = prospect(run, action, &[]);
    let steps: Vec<_> = prospect.released.iter().map(|step| describe_step(run, *step)).collect();
    let briefs = if steps.is_empty() {
        "no brief is needed".into()
    } else {
        format!("give a brief for {}", steps.join(" and "))
    };
    let last = if prospect.is_last {
        ". This is your last visit, so write the result in `note`: what shipped, and what is left"
    } else {
        ""
    };
    format!("`{name}`: {briefs}{last}.")
}

fn describe_step(run: &FlowDriver, index: StepIndex) -> String {
    let step = run.step(index);
    let about = if step.about.is_empty() {
        outline_for_the_supervisor(run, step)
    } else {
        step.about.clone()
    };
    format!("`{}` ({about})", step.id)
}

/// Turns a supervisor's reply into a visit, or tells the supervisor why it is not legal.
pub(super) fn check_direction(run: &FlowDriver, direction: Direction) -> Result<Visit, String> {
    let again = direction.action == Move::Again;
    if again && edge_with_a_round_left(run).is_none() {
        return Err("`again` is not a legal move here".into());
    }
    let waived = waive(run, &direction.waivers)?;
    if !again {
        for Finding { id, .. } in findings_to_waive(run) {
            if waived.iter().all(|finding| finding.id != *id) {
                return Err(format!(
                    "{id} is open and a round is left, so waive it with a reason, or go again"
                ));
            }
        }
    }

    let prospect = prospect(run, direction.action, &waived);
    let mut briefs = Vec::new();
    for step in prospect.released {
        let id = &run.step(step).id;
        let Some(brief) = direction.briefs.iter().find(|brief| brief.step == *id) else {
            return Err(format!("the move releases `{id}`, which has no brief"));
        };
        briefs.push((step, brief.text.clone()));
    }

    let is_first = run.supervision.visits == 0;
    let has_a_note = !direction.note.trim().is_empty();
    if is_first && !has_a_note {
        return Err("the first visit must give the preparation in `note`".into());
    }
    let note = if !is_first && !prospect.is_last {
        String::new()
    } else if has_a_note {
        direction.note
    } else {
        direction.reason.clone()
    };
    let edge = run.steps.undecided_edge();
    Ok(Visit { edge, again, reason: direction.reason, briefs, waived, note })
}

/// The findings that `waivers` name, now skipped.
fn waive(run: &FlowDriver, waivers: &[WaivedFinding]) -> Result<Vec<Finding>, String> {
    let mut findings = Vec::new();
    for WaivedFinding { id, reason } in waivers {
        let mut open = run.record.findings.iter().filter(|finding| finding.status.is_unsettled());
        let Some(finding) = open.find(|finding| finding.id == *id) else {
            return Err(format!("`{}` is no open finding", truncate(id, 60)));
        };
        findings.push(finding.now(FindingStatus::Skipped, format!("by the supervisor: {reason}")));
    }
    Ok(findings)
}
