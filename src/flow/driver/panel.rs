//! A review: every seat at once, then one list, then the votes, then the judge.

use super::findings::{file_findings, has_repro, requires_repro};
use super::judge::judge;
use super::prompt::step_prompt;
use super::seat::{call_on, consult, pause_on};
use super::state::FlowDriver;
use super::steps::is_decided_by;
use super::voting::{Voter, merge, vote};
use crate::core::{Call, NoReply, Resumable, Scope, together};
use crate::flow::reply::{Review, Verdict};
use crate::protocol::{
    Access, Decider, Finding, FlowDecision, Key, Place, Remark, Severity, StepIndex, StepKind,
    StepResult,
};
use crate::text::{count, first_line};

/// What came back from a panel's seats.
struct Replies<'a> {
    reviews: Vec<(Voter<'a>, Review)>,
    /// Why each of the other seats gave no review.
    failures: Vec<NoReply>,
}

/// Has every seat of the step at `index` review the change, and returns how the step ended.
pub(super) fn panel_step(run: &FlowDriver, index: StepIndex) -> Resumable<StepResult> {
    let step = run.step(index);
    let access = step.access().unwrap_or(Access::Read);
    let calls: Vec<_> = step
        .seats()
        .iter()
        .enumerate()
        .map(|(position, seat)| call_on(seat, &step.id, Key::Review(position), access))
        .collect();
    review_by(run, index, &calls)
}

/// Takes the reviews that `calls` give through every stage, and returns how the step ended.
pub(super) fn review_by(
    run: &FlowDriver,
    index: StepIndex,
    calls: &[Call<'_>],
) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    let step = run.step(index);
    let (agree, synthesise) = match step.kind {
        StepKind::Panel { agree, synthesise, .. } => (agree, synthesise),
        _ => (1, false),
    };

    let replies = Replies::gather(run, index, calls)?;
    let approvals = replies.approvals(requires_repro(step));
    let could_still_agree = approvals < agree && approvals + replies.failures.len() >= agree;
    if could_still_agree || replies.failures.iter().any(|failure| failure.blocked) {
        return Err(pause_on(scope, &replies.failures));
    }
    once(scope, Key::Filed, || Ok(file_findings(run, index, replies.remarks()).into_findings()))?;

    let tally = format!("{approvals} of {} approve", calls.len());
    if approvals >= agree {
        return Ok(replies.result(true, &tally, &run.record.findings.open(index)));
    }

    let voters: Vec<_> = replies.reviews.iter().map(|(voter, _)| *voter).collect();
    if synthesise && voters.len() > 1 {
        once(scope, Key::Merged, || merge(run, index, voters[0].seat))?;
        once(scope, Key::Voted, || vote(run, index, &voters))?;
    }

    let open = run.record.findings.open(index);
    let result = if !open.is_empty() && is_decided_by(step, Decider::Judge) {
        judge(run, index, &tally)?
    } else {
        replies.result(synthesise && open.is_empty(), &tally, &open)
    };
    // Neither a vote nor the judge can stand in for a review that was never validly given.
    if result.passed && voters.len() < agree {
        let reasons: Vec<_> = replies.failures.iter().map(|failure| &*failure.reason).collect();
        return Err(scope.pause(reasons.join("\n"), Key::All));
    }
    Ok(result)
}

impl<'a> Replies<'a> {
    /// Makes all the `calls` side by side.
    fn gather(run: &FlowDriver, index: StepIndex, calls: &[Call<'a>]) -> Resumable<Self> {
        let scope = run.at(Place::Step(index));
        let answers = together(
            calls.iter().map(|call| consult(scope, call, || step_prompt(run, index), Ok)),
        )?;

        let mut replies = Self { reviews: Vec::new(), failures: Vec::new() };
        for (position, answer) in answers.into_iter().enumerate() {
            let voter = Voter { position, seat: calls[position].seat };
            match answer {
                Ok(review) => replies.reviews.push((voter, review)),
                Err(no_reply) => replies.failures.push(no_reply),
            }
        }
        Ok(replies)
    }

    fn approvals(&self, needs_repro: bool) -> usize {
        self.reviews.iter().filter(|(_, review)| is_favourable(review, needs_repro)).count()
    }

    /// Every finding of every review, each with its seat's name.
    fn remarks(&self) -> impl Iterator<Item = (String, Remark)> {
        self.reviews.iter().flat_map(|(voter, review)| {
            review.findings.iter().map(|remark| (voter.seat.name.clone(), remark.clone()))
        })
    }

    /// The step's result where no judge has ruled.
    fn result(&self, passed: bool, tally: &str, open: &[&Finding]) -> StepResult {
        let mut opinions = Vec::new();
        let mut dissent = Vec::new();
        for (voter, review) in &self.reviews {
            let seat = &voter.seat.name;
            if !review.summary.is_empty() {
                opinions.push(format!("{seat}: {}", review.summary));
            }
            if review.verdict != Verdict::Approve && review.findings.is_empty() {
                dissent.push(format!("{seat}: {}", first_line(&review.summary, 300)));
            }
        }
        opinions.extend(self.failures.iter().map(|failure| failure.reason.clone()));

        let summary = format!("{tally}, {}", count(open.len(), "finding"));
        let reply = format!("{}\n{}", opinions.join("\n"), Finding::listed(open.iter().copied()));
        StepResult { dissent, ..StepResult::new(passed, summary, reply.trim()) }
    }
}

/// Whether `review` approves, and files no blocker.
fn is_favourable(review: &Review, needs_repro: bool) -> bool {
    let files_a_blocker = review
        .findings
        .iter()
        .any(|remark| remark.severity == Severity::Blocker && (!needs_repro || has_repro(remark)));
    review.verdict == Verdict::Approve && !files_a_blocker
}

/// Runs a `stage` that changes findings and records them under `name`, unless that has been done.
fn once(
    scope: Scope<'_>,
    name: Key,
    stage: impl FnOnce() -> Resumable<Vec<Finding>>,
) -> Resumable<()> {
    if scope.has(name) {
        return Ok(());
    }
    Err(FlowDecision::Noted(scope.slot(name), stage()?).into())
}
