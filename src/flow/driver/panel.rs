//! A review: every seat at once, then one list, then the votes, then the judge.

use super::findings::filed;
use super::judge::judge;
use super::prompt::{prompt_on_findings, step_prompt};
use super::seat::{call_on, consult, pause_on};
use super::state::FlowDriver;
use crate::core::{Call, Go, NoReply, Replied, Scope, together};
use crate::flow::reply::{Ballot, Grouping, Review, Side, Verdict, each_once};
use crate::protocol::{
    Access, Decider, Finding, FindingStatus, FlowDecision, Key, Place, Seat, Severity, StepIndex,
    StepKind, StepResult,
};
use crate::text::{count, first_line};

const MERGE: &str = "Several reviewers wrote these findings apart. Group those that name \
    one and the same problem. Do not judge them, and leave none out.";
const VOTE: &str = "Other reviewers raised these findings. Check each against the code, and \
    vote for it if the problem is real and worth fixing, or else against it.";

pub(super) fn panel_step(run: &FlowDriver, index: StepIndex) -> Go<StepResult> {
    let step = run.step(index);
    let seats = step.seats().iter().enumerate();
    let calls = seats.map(|(at, seat)| {
        call_on(seat, &step.id, Key::Review(at), step.access().unwrap_or(Access::Read))
    });
    review_by(run, index, &calls.collect::<Vec<_>>())
}

pub(super) fn review_by(run: &FlowDriver, index: StepIndex, calls: &[Call<'_>]) -> Go<StepResult> {
    let (scope, step) = (run.at(Place::Step(index)), run.step(index));
    let (agree, synthesise, needs_repro) = match step.kind {
        StepKind::Panel { agree, synthesise, require_repro, .. } => {
            (agree, synthesise, require_repro)
        }
        _ => (1, false, matches!(step.kind, StepKind::Agent { require_repro: true, .. })),
    };
    let heard: Vec<Replied<Review>> =
        together(calls.iter().map(|call| consult(scope, call, || step_prompt(run, index), Ok)))?;
    let reviews = || {
        calls.iter().zip(&heard).filter_map(|(call, it)| Some((&call.seat.name, it.as_ref().ok()?)))
    };
    let silences: Vec<&NoReply> = heard.iter().filter_map(|it| it.as_ref().err()).collect();
    let approvals = reviews().filter(|(_, review)| is_favourable(review, needs_repro)).count();
    let could_still_agree = approvals < agree && approvals + silences.len() >= agree;
    if could_still_agree || silences.iter().any(|silence| silence.blocked) {
        return Err(pause_on(scope, silences));
    }
    once(scope, Key::Filed, || {
        let raised = reviews()
            .flat_map(|(seat, it)| it.findings.iter().map(|remark| (seat.clone(), remark.clone())));
        Ok(filed(run, index, raised).concat())
    })?;

    let tally = format!("{approvals} of {} approve", calls.len());
    let opinions = reviews()
        .filter(|(_, it)| !it.summary.is_empty())
        .map(|(seat, it)| format!("{seat}: {}", it.summary));
    let opinions: Vec<_> = opinions.chain(silences.iter().map(|it| it.reason.clone())).collect();
    let with_findings = |passed| {
        let open = run.record.findings.open(index);
        let reply = format!("{}\n{}", opinions.join("\n"), Finding::listed(open.iter().copied()));
        let summary = format!("{tally}, {}", count(open.len(), "finding"));
        let dissent =
            reviews().filter(|(_, it)| it.verdict != Verdict::Approve && it.findings.is_empty());
        let dissent = dissent.map(|(seat, it)| format!("{seat}: {}", first_line(&it.summary, 300)));
        StepResult { dissent: dissent.collect(), ..StepResult::new(passed, summary, reply.trim()) }
    };
    if approvals >= agree {
        return Ok(with_findings(true));
    }

    let voters: Vec<_> = calls
        .iter()
        .map(|call| call.seat)
        .enumerate()
        .filter(|(at, _)| heard[*at].is_ok())
        .collect();
    if synthesise && voters.len() > 1 {
        once(scope, Key::Merged, || merge(run, index, voters[0].1))?;
        once(scope, Key::Voted, || vote(run, index, &voters))?;
    }
    let is_judged = step.send_back.as_ref().is_some_and(|edge| edge.by == Decider::Judge);
    let result = match run.record.findings.open(index).is_empty() {
        true => with_findings(synthesise),
        false if is_judged => judge(run, index, &tally)?,
        false => with_findings(false),
    };
    // Neither a vote nor the judge can stand in for a review that was never validly given.
    if result.passed && voters.len() < agree {
        return Err(scope.pause(
            silences.iter().map(|it| it.reason.as_str()).collect::<Vec<_>>().join("\n"),
            Key::All,
        ));
    }
    Ok(result)
}

/// A seat that errs leaves the findings apart, which loses none.
fn merge(run: &FlowDriver, index: StepIndex, first: &Seat) -> Go<Vec<Finding>> {
    let (scope, open) = (run.at(Place::Step(index)), run.record.findings.open(index));
    if open.len() < 2 {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = open.iter().map(|finding| finding.id.clone()).collect();
    let accept = |Grouping { groups }| {
        each_once(groups.iter().flat_map(|it| &it.ids), &ids).map(|()| groups)
    };
    let call = call_on(first, "merge", Key::Merge, Access::Read);
    let groups = match consult(scope, &call, || prompt_on_findings(run, MERGE, &open), accept)? {
        Err(silence) if silence.blocked => return Err(pause_on(scope, [&silence])),
        heard => heard.unwrap_or_default(),
    };
    let members =
        |ids: &[String]| open.iter().copied().filter(|it| ids.contains(&it.id)).collect::<Vec<_>>();
    Ok(groups.iter().flat_map(|group| merged(members(&group.ids))).collect())
}

/// A seat that errs abstains, which drops nothing.
fn vote(run: &FlowDriver, index: StepIndex, voters: &[(usize, &Seat)]) -> Go<Vec<Finding>> {
    let (scope, open) = (run.at(Place::Step(index)), run.record.findings.open(index));
    let ballots = together(voters.iter().map(|(at, voter)| {
        let theirs: Vec<_> =
            open.iter().copied().filter(|it| !it.raised_by.contains(&voter.name)).collect();
        if theirs.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let ids: Vec<_> = theirs.iter().map(|finding| finding.id.clone()).collect();
        let accept =
            |Ballot { votes }| each_once(votes.iter().map(|vote| &vote.id), &ids).map(|()| votes);
        let call = call_on(voter, "vote", Key::Vote(*at), Access::Read);
        consult(scope, &call, || prompt_on_findings(run, VOTE, &theirs), accept)
    }))?;
    let blocked: Vec<_> =
        ballots.iter().filter_map(|it| it.as_ref().err()).filter(|it| it.blocked).collect();
    if !blocked.is_empty() {
        return Err(pause_on(scope, blocked));
    }
    let counted = open.into_iter().cloned().map(|mut finding| {
        for ((_, voter), votes) in voters.iter().zip(&ballots) {
            match votes.iter().flatten().find(|vote| vote.id == finding.id).map(|vote| vote.vote) {
                Some(Side::For) => finding.backed_by.push(voter.name.clone()),
                Some(Side::Against) => finding.opposed_by.push(voter.name.clone()),
                None => {}
            }
        }
        let is_outvoted = finding.opposed_by.len() > finding.support() && !finding.is_blocker();
        if is_outvoted { finding.now(FindingStatus::Dropped, "") } else { finding }
    });
    Ok(counted.collect())
}

fn is_favourable(review: &Review, needs_repro: bool) -> bool {
    let blocks = review.findings.iter().filter(|remark| remark.severity == Severity::Blocker);
    let mut filed = blocks.filter(|it| {
        !needs_repro || it.repro.as_ref().is_some_and(|repro| !repro.trim().is_empty())
    });
    review.verdict == Verdict::Approve && filed.next().is_none()
}

/// One of a group takes in the others, their words included: one that has come back from an earlier
/// round, so that its id lasts, or else the most severe.
fn merged(mut group: Vec<&Finding>) -> Vec<Finding> {
    group.sort_by_key(|finding| finding.remark.severity);
    let Some(worst) = group.first().map(|it| it.remark.severity) else { return Vec::new() };
    group.sort_by_key(|finding| finding.id.starts_with(&format!("R{}-", finding.round)));
    let (mut lead, others) = (group[0].clone(), &group[1..]);
    lead.remark.severity = worst;
    for other in others {
        let new_seats: Vec<_> =
            other.raised_by.iter().filter(|seat| !lead.raised_by.contains(seat)).cloned().collect();
        lead.raised_by.extend(new_seats);
        lead.remark.summary += &format!("\n  Also put as: {}", other.remark.summary);
        lead.remark.repro = lead.remark.repro.take().or_else(|| other.remark.repro.clone());
        lead.remark.fix = lead.remark.fix.take().or_else(|| other.remark.fix.clone());
    }
    let others: Vec<_> = others
        .iter()
        .map(|other| other.now(FindingStatus::Merged, format!("into {}", lead.id)))
        .collect();
    [vec![lead], others].concat()
}

/// Does a stage that changes findings, unless it has been done.
fn once(scope: Scope<'_>, name: Key, stage: impl FnOnce() -> Go<Vec<Finding>>) -> Go<()> {
    if scope.has(name) {
        Ok(())
    } else {
        Err(FlowDecision::Noted(scope.slot(name), stage()?).into())
    }
}
