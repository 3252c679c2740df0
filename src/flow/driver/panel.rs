//! A review: every seat at once, then one list, then the votes, then the judge.

use super::scope::{Go, Scope, together};
use super::seat::{Call, Heard, Silence};
use crate::flow::reply::{Ballot, Grouping, Review, Side, Verdict, each_once};
use crate::protocol::{
    Access, Decider, Finding, FindingStatus, FlowDecision, Severity, StepIndex, StepKind,
    StepResult,
};
use crate::text::{count, first_line};

const MERGE: &str = "Several reviewers wrote these findings apart. Group those that name \
    one and the same problem. Do not judge them, and leave none out.";
const VOTE: &str = "Other reviewers raised these findings. Check each against the code, and \
    vote for it if the problem is real and worth mending, or else against it.";

impl Scope<'_> {
    pub(super) fn panel_step(self, index: StepIndex) -> Go<StepResult> {
        let step = self.run.step(index);
        let seats = step.seats().iter().enumerate();
        let calls = seats.map(|(at, seat)| {
            Call::new(format!("review{at}"), seat, step.access().unwrap_or(Access::Read))
        });
        self.review_by(index, &calls.collect::<Vec<_>>())
    }

    pub(super) fn review_by(self, index: StepIndex, calls: &[Call<'_>]) -> Go<StepResult> {
        let (run, step) = (self.run, self.run.step(index));
        let (agree, synthesise, needs_repro) = match step.kind {
            StepKind::Panel { agree, synthesise, require_repro, .. } => {
                (agree, synthesise, require_repro)
            }
            _ => (1, false, matches!(step.kind, StepKind::Agent { require_repro: true, .. })),
        };
        let heard: Vec<Heard<Review>> =
            together(calls.iter().map(|call| self.consult(call, || run.prompt(index), Ok)))?;
        let reviews = || {
            calls
                .iter()
                .zip(&heard)
                .filter_map(|(call, it)| Some((&call.seat.name, it.as_ref().ok()?)))
        };
        let silences: Vec<&Silence> = heard.iter().filter_map(|it| it.as_ref().err()).collect();
        let approvals = reviews().filter(|(_, review)| is_favourable(review, needs_repro)).count();
        let could_still_agree = approvals < agree && approvals + silences.len() >= agree;
        if could_still_agree || silences.iter().any(|silence| silence.blocked) {
            return Err(self.pause_on(silences));
        }
        self.once("filed", || {
            let raised = reviews().flat_map(|(seat, it)| {
                it.findings.iter().map(|remark| (seat.clone(), remark.clone()))
            });
            Ok([run.superseded(index), run.filed(index, raised)].concat())
        })?;

        let tally = format!("{approvals} of {} approve", calls.len());
        let opinions = reviews()
            .filter(|(_, it)| !it.summary.is_empty())
            .map(|(seat, it)| format!("{seat}: {}", it.summary));
        let opinions: Vec<_> =
            opinions.chain(silences.iter().map(|it| it.reason.clone())).collect();
        let with_findings = |passed| {
            let open = run.open_findings(index);
            let reply =
                format!("{}\n{}", opinions.join("\n"), Finding::listed(open.iter().copied()));
            let summary = format!("{tally}, {}", count(open.len(), "finding"));
            let dissent = reviews()
                .filter(|(_, it)| it.verdict != Verdict::Approve && it.findings.is_empty());
            let dissent =
                dissent.map(|(seat, it)| format!("{seat}: {}", first_line(&it.summary, 300)));
            StepResult {
                dissent: dissent.collect(),
                ..StepResult::new(passed, summary, reply.trim())
            }
        };
        if approvals >= agree {
            return Ok(with_findings(true));
        }

        let voters: Vec<_> =
            calls.iter().zip(&heard).filter(|(_, it)| it.is_ok()).map(|(call, _)| call).collect();
        if synthesise && voters.len() > 1 {
            self.once("merged", || self.merge(index, voters[0]))?;
            self.once("voted", || self.vote(index, &voters))?;
        }
        let is_judged = step.send_back.as_ref().is_some_and(|edge| edge.by == Decider::Judge);
        let result = match run.open_findings(index).is_empty() {
            true => with_findings(synthesise),
            false if is_judged => self.judge(index, &tally)?,
            false => with_findings(false),
        };
        // Neither a vote nor the judge can stand in for a review that was never validly given.
        if result.passed && voters.len() < agree {
            return Err(self.pause(
                silences.iter().map(|it| it.reason.as_str()).collect::<Vec<_>>().join("\n"),
                "",
            ));
        }
        Ok(result)
    }

    /// Does a stage that changes findings, unless it has been done.
    fn once(self, name: &str, stage: impl FnOnce() -> Go<Vec<Finding>>) -> Go<()> {
        if self.has(name) {
            Ok(())
        } else {
            Err(FlowDecision::Noted(self.slot(name), stage()?).into())
        }
    }

    /// A seat that errs leaves the findings apart, which loses none.
    fn merge(self, index: StepIndex, first: &Call<'_>) -> Go<Vec<Finding>> {
        let open = self.run.open_findings(index);
        if open.len() < 2 {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = open.iter().map(|finding| finding.id.clone()).collect();
        let accept = |Grouping { groups }| {
            each_once(groups.iter().flat_map(|it| &it.ids), &ids).map(|()| groups)
        };
        let call = Call::new("merge", first.seat, Access::Read);
        let groups =
            match self.consult(&call, || self.run.prompt_on_findings(MERGE, &open), accept)? {
                Err(silence) if silence.blocked => return Err(self.pause_on([&silence])),
                heard => heard.unwrap_or_default(),
            };
        let members = |ids: &[String]| {
            open.iter().copied().filter(|it| ids.contains(&it.id)).collect::<Vec<_>>()
        };
        Ok(groups.iter().flat_map(|group| merged(members(&group.ids))).collect())
    }

    /// A seat that errs abstains, which drops nothing.
    fn vote(self, index: StepIndex, voters: &[&Call<'_>]) -> Go<Vec<Finding>> {
        let open = self.run.open_findings(index);
        let ballots = together(voters.iter().map(|voter| {
            let theirs: Vec<_> = open
                .iter()
                .copied()
                .filter(|it| !it.raised_by.contains(&voter.seat.name))
                .collect();
            if theirs.is_empty() {
                return Ok(Ok(Vec::new()));
            }
            let ids: Vec<_> = theirs.iter().map(|finding| finding.id.clone()).collect();
            let accept = |Ballot { votes }| {
                each_once(votes.iter().map(|vote| &vote.id), &ids).map(|()| votes)
            };
            let call = Call::new(format!("vote-{}", voter.name), voter.seat, Access::Read);
            self.consult(&call, || self.run.prompt_on_findings(VOTE, &theirs), accept)
        }))?;
        let blocked: Vec<_> =
            ballots.iter().filter_map(|it| it.as_ref().err()).filter(|it| it.blocked).collect();
        if !blocked.is_empty() {
            return Err(self.pause_on(blocked));
        }
        let counted = open.into_iter().cloned().map(|mut finding| {
            for (voter, votes) in voters.iter().zip(&ballots) {
                match votes
                    .iter()
                    .flatten()
                    .find(|vote| vote.id == finding.id)
                    .map(|vote| vote.vote)
                {
                    Some(Side::For) => finding.backed_by.push(voter.seat.name.clone()),
                    Some(Side::Against) => finding.opposed_by.push(voter.seat.name.clone()),
                    None => {}
                }
            }
            let is_outvoted = finding.opposed_by.len() > finding.support() && !finding.is_blocker();
            if is_outvoted { finding.now(FindingStatus::Dropped, "") } else { finding }
        });
        Ok(counted.collect())
    }
}

fn is_favourable(review: &Review, needs_repro: bool) -> bool {
    let blocks = review.findings.iter().filter(|remark| remark.severity == Severity::Blocker);
    let mut filed = blocks.filter(|it| {
        !needs_repro || it.repro.as_ref().is_some_and(|repro| !repro.trim().is_empty())
    });
    review.verdict == Verdict::Approve && filed.next().is_none()
}

/// The most severe of a group takes in the others, their words included.
fn merged(mut group: Vec<&Finding>) -> Vec<Finding> {
    group.sort_by_key(|finding| finding.remark.severity);
    let Some((lead, others)) = group.split_first() else { return Vec::new() };
    let mut lead = (*lead).clone();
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
