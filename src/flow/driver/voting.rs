//! Making one list of a panel's findings: one seat merges the duplicates, and then every seat votes.

use super::prompt::prompt_on_findings;
use super::seat::{call_on, consult, pause_on};
use super::state::FlowDriver;
use crate::core::{Replied, Resumable, together};
use crate::flow::reply::{Ballot, Grouping, Side, Vote, each_once};
use crate::protocol::{Access, Finding, FindingStatus, Key, Place, Seat, StepIndex};

const MERGE: &str = "Several reviewers wrote these findings apart. Group those that name \
    one and the same problem. Do not judge them, and leave none out.";
const VOTE: &str = "Other reviewers raised these findings. Check each against the code, and \
    vote for it if the problem is real and worth fixing, or else against it.";

/// A seat that has given a review.
#[derive(Clone, Copy)]
pub(super) struct Voter<'a> {
    /// Its place in the panel, under which its calls are filed.
    pub(super) position: usize,
    pub(super) seat: &'a Seat,
}

/// Has `seat` group the step's open findings by problem, and returns them merged.
pub(super) fn merge(run: &FlowDriver, index: StepIndex, seat: &Seat) -> Resumable<Vec<Finding>> {
    let scope = run.at(Place::Step(index));
    let open = run.record.findings.open(index);
    if open.len() < 2 {
        return Ok(Vec::new());
    }

    let call = call_on(seat, "merge", Key::Merge, Access::Read);
    let accept = |Grouping { groups }| {
        each_once(groups.iter().flat_map(|group| &group.ids), &open)?;
        Ok(groups)
    };
    let groups = match consult(scope, &call, || prompt_on_findings(run, MERGE, &open), accept)? {
        Ok(groups) => groups,
        Err(no_reply) if no_reply.blocked => return Err(pause_on(scope, [&no_reply])),
        // A seat that errs leaves the findings apart, which loses none.
        Err(_) => Vec::new(),
    };

    let mut findings = Vec::new();
    for group in groups {
        let members = open.iter().copied().filter(|finding| group.ids.contains(&finding.id));
        findings.extend(merge_group(members.collect()));
    }
    Ok(findings)
}

/// Has one finding of `group` take in the others, their words included.
fn merge_group(mut group: Vec<&Finding>) -> Vec<Finding> {
    group.sort_by_key(|finding| finding.remark.severity);
    let Some(worst) = group.first().map(|finding| finding.remark.severity) else {
        return Vec::new();
    };
    // The lead is one from an earlier round, so that its id lasts, or else the most severe.
    group.sort_by_key(|finding| finding.id.starts_with(&format!("R{}-", finding.round)));
    let mut lead = group.remove(0).clone();
    lead.remark.severity = worst;

    let mut findings = Vec::new();
    for duplicate in group {
        absorb(&mut lead, duplicate);
        findings.push(duplicate.now(FindingStatus::Merged, format!("into {}", lead.id)));
    }
    findings.insert(0, lead);
    findings
}

fn absorb(lead: &mut Finding, duplicate: &Finding) {
    let mut new_seats = duplicate.raised_by.clone();
    new_seats.retain(|seat| !lead.raised_by.contains(seat));
    lead.raised_by.extend(new_seats);

    lead.remark.summary += &format!("\n  Also put as: {}", duplicate.remark.summary);
    if lead.remark.repro.is_none() {
        lead.remark.repro.clone_from(&duplicate.remark.repro);
    }
    if lead.remark.fix.is_none() {
        lead.remark.fix.clone_from(&duplicate.remark.fix);
    }
}

/// Has the `voters` vote on each other's findings, and returns the findings with the votes counted.
pub(super) fn vote(
    run: &FlowDriver,
    index: StepIndex,
    voters: &[Voter<'_>],
) -> Resumable<Vec<Finding>> {
    let open = run.record.findings.open(index);
    let ballots = together(voters.iter().map(|voter| ballot_of(run, index, *voter, &open)))?;
    let blocked: Vec<_> = ballots
        .iter()
        .filter_map(|ballot| ballot.as_ref().err())
        .filter(|no_reply| no_reply.blocked)
        .collect();
    if !blocked.is_empty() {
        return Err(pause_on(run.at(Place::Step(index)), blocked));
    }
    Ok(open.into_iter().map(|finding| count_votes(finding.clone(), voters, &ballots)).collect())
}

/// Asks `voter` about those of the `open` findings that it did not raise itself.
fn ballot_of(
    run: &FlowDriver,
    index: StepIndex,
    voter: Voter<'_>,
    open: &[&Finding],
) -> Resumable<Replied<Vec<Vote>>> {
    let mut findings = open.to_vec();
    findings.retain(|finding| !finding.raised_by.contains(&voter.seat.name));
    if findings.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let call = call_on(voter.seat, "vote", Key::Vote(voter.position), Access::Read);
    let accept = |Ballot { votes }| {
        each_once(votes.iter().map(|vote| &vote.id), &findings)?;
        Ok(votes)
    };
    consult(run.at(Place::Step(index)), &call, || prompt_on_findings(run, VOTE, &findings), accept)
}

/// Records the votes on `finding`, and drops it if it is outvoted and no blocker.
fn count_votes(
    mut finding: Finding,
    voters: &[Voter<'_>],
    ballots: &[Replied<Vec<Vote>>],
) -> Finding {
    for (voter, ballot) in voters.iter().zip(ballots) {
        // A seat that errs abstains, which drops nothing.
        let Ok(votes) = ballot else { continue };
        match votes.iter().find(|vote| vote.id == finding.id).map(|vote| vote.vote) {
            Some(Side::For) => finding.backed_by.push(voter.seat.name.clone()),
            Some(Side::Against) => finding.opposed_by.push(voter.seat.name.clone()),
            None => {}
        }
    }
    let is_outvoted = finding.opposed_by.len() > finding.support() && !finding.is_blocker();
    if is_outvoted { finding.now(FindingStatus::Dropped, "") } else { finding }
}
