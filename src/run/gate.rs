//! Nothing runs unapproved, and nothing red or unweighed is finished, landed or pushed. The gate
//! trusts no driver: it learns what was approved from the journal alone, and checks each request's
//! claim against that.

use crate::core::{RunRecord, Stretch};
use crate::protocol::{
    Access, Attendance, Authority, Cause, Check, Command, Decision, Effect, Ending, Event, Grant,
    Id, Install, LandRequest, Outcome, Plan, PullEffect, Reply, Request, Resumption, Route, Said,
    Seating, Setup, Status, StepDecision, TreeId, WatchRequest, Word, WorkerCall, WorkerReport,
};

/// Knows what a person has approved, and lets only that run.
#[derive(Debug)]
pub(crate) struct Gate {
    /// The last card, if it was approved.
    approved: Option<Approval>,
    /// A workflow's plan, with the installs that surveys have added and the checks that a person has.
    plan: Plan,
    plan_approved: bool,
    /// The last card's call, once a limit has refused it. The yes holds for one more try.
    refused: Option<WorkerCall>,
    /// The earlier run's tree that this run starts with. Making a copy of that runs nothing.
    adopted: Option<TreeId>,
}

/// A yes to a card.
#[derive(Debug)]
struct Approval {
    card: Id,
    /// The effects on the card that have not run yet.
    remaining: Vec<Effect>,
}

impl Gate {
    /// Starts with nothing approved, except the plan of a workflow that no person attends.
    pub(crate) fn new(setup: &Setup) -> Self {
        let flow = setup.work.flow();
        Self {
            approved: None,
            refused: None,
            adopted: flow.and_then(|flow| Some(flow.adoption.as_ref()?.tree.clone())),
            plan: setup.plan(),
            plan_approved: flow.is_some_and(|flow| flow.attendance != Attendance::Person),
        }
    }

    /// Learns from `event` what is approved now. `record` must not have taken it in yet.
    pub(crate) fn apply(&mut self, event: &Event, record: &RunRecord) {
        match event {
            Event::Resumed(resumption) => self.on_resume(resumption),
            Event::Decided(decision) => self.on_decision(decision, record),
            // What was skipped after a cancel must not be run behind a later card.
            Event::Asked(..) => {
                self.approved = None;
                self.refused = None;
            }
            Event::Answered(card, reply) => self.on_reply(*card, reply, record),
            Event::Began(_, Request { effect, authority: Authority::Card(_), .. }) => {
                if let Some(Approval { remaining, .. }) = &mut self.approved
                    && let Some(position) = remaining.iter().position(|other| other == effect)
                {
                    remaining.remove(position);
                }
            }
            Event::Ended(id, Outcome::Worked(report)) => {
                self.refused = call_refused_by_a_limit(*id, report, record);
            }
            Event::Ended(_, Outcome::Surveyed(survey)) => {
                self.plan
                    .commands
                    .extend(survey.installs.iter().map(|install| install.command.clone()));
            }
            _ => {}
        }
    }

    fn on_resume(&mut self, resumption: &Resumption) {
        self.approved = None;
        // The person has named these seats themselves.
        self.recast(&resumption.flow.seats);
        if let Some(attendance) = &resumption.flow.attendance {
            self.plan_approved |= *attendance != Attendance::Person;
        }
    }

    fn on_decision(&mut self, decision: &Decision, record: &RunRecord) {
        match decision {
            Decision::Recast(seating) => {
                if let Some((_, Reply::Said(said))) = &record.answered
                    && matches!(said.word, Word::Worker | Word::LetTest)
                {
                    self.recast(seating);
                }
            }
            // An agent's question showed the call that its answer leads to.
            Decision::Step(StepDecision::Proposed { candidate, .. }) => {
                if let Some(card) = record.conversations.answer_that_allows(&candidate.effects) {
                    self.approved = Some(Approval { card, remaining: candidate.effects.clone() });
                }
            }
            Decision::CallAgain(_) => {
                if let Some(call) = self.refused.take()
                    && let Some(approval) = &mut self.approved
                {
                    approval.remaining.push(Effect::Work(Box::new(call)));
                }
            }
            // A fallback is part of the profile that was approved.
            Decision::FellBack(seat) => {
                self.recast(&record.roster.fallback_of(seat));
                let Some(approval) = &mut self.approved else { return };
                for effect in &mut approval.remaining {
                    if let Effect::Work(call) = effect
                        && let Some(handed_over) = call.handed_over()
                    {
                        **call = handed_over;
                    }
                }
            }
            _ => {}
        }
    }

    fn on_reply(&mut self, id: Id, reply: &Reply, record: &RunRecord) {
        if reply.is_yes() {
            if let Some((open_id, card)) = &record.card
                && *open_id == id
            {
                self.approved = Some(Approval { card: id, remaining: card.runs.clone() });
                self.plan_approved |= card.plan.as_ref() == Some(&self.plan);
            }
            return;
        }

        match reply {
            // The word names exactly what is to go, so it is its own approval.
            Reply::Said(Said { word: Word::Drop, text }) => {
                let remaining = match record.tree.task_so_far() {
                    Some(change) => vec![record.drop_of(text, change)],
                    None => Vec::new(),
                };
                self.approved = Some(Approval { card: id, remaining });
            }
            Reply::Said(Said { word: Word::Check, text }) => {
                self.plan.commands.extend(record.checks.meant_by(text).map(|check| check.command));
            }
            _ => {}
        }
    }

    fn recast(&mut self, seating: &Seating) {
        for (seat, _) in &mut self.plan.seats {
            seat.recast(seating);
        }
    }

    /// Whether the authority that `request` claims really covers its effect.
    pub(crate) fn admits(&self, request: &Request, record: &RunRecord) -> bool {
        let effect = &request.effect;
        let is_signalled = record.signal.is_some();
        match &request.authority {
            Authority::Observe => {
                effect.only_looks() && !(is_signalled && matches!(effect, Effect::Evaluate(_)))
            }
            Authority::Protect => undoes_only(effect, record, |stretch, only| {
                stretch.changed_protected_paths() && stretch.protect == only
            }),
            Authority::Worktree => match effect {
                Effect::OpenWorktree => record.tree.workplace.is_private,
                exchange => record.tree.workplace.due_exchange().as_ref() == Some(exchange),
            },
            _ if is_signalled => false,
            Authority::Plan => {
                self.is_adopting(effect) || (self.plan_approved && self.is_planned(effect, record))
            }
            Authority::Card(card) => self.approved.as_ref().is_some_and(|approval| {
                approval.card == *card && approval.remaining.contains(effect)
            }),
            Authority::Standing(allow) => {
                record.consent.allowed.contains(allow)
                    && record.has_standing_approval(&[*allow], effect)
            }
        }
    }

    /// Whether a person has just asked for `grant`. Nothing else widens the sandbox.
    pub(crate) fn admits_grant(grant: &Grant, record: &RunRecord) -> bool {
        let Some((_, Reply::Said(said))) = &record.answered else { return false };
        said.word == Word::Allow
            && Grant::parse(&said.text).is_ok_and(|typed| typed.subject() == grant.subject())
    }

    /// Whether the record bears out what `ending` says of the work.
    pub(crate) fn admits_ending(ending: &Ending, record: &RunRecord) -> bool {
        let proof = record.proof_of_the_tree();
        match ending.status {
            Status::Finished => {
                record.may_finish().is_ok()
                    && record.standing().checks_pass()
                    && proof.is_some()
                    && ending.proof == proof
            }
            Status::Unchecked => {
                record.accepted_without_proof().is_some() && ending.proof.is_none()
            }
            Status::Pass => ending.proof == proof,
            _ => ending.proof.is_none(),
        }
    }

    fn may_run(&self, command: &Command, record: &RunRecord) -> bool {
        // A person who names one of the project's checks in a note has asked for it to run.
        self.plan.commands.contains(command)
            || record.named_checks().any(|check| check.command == *command)
    }

    fn is_adopting(&self, effect: &Effect) -> bool {
        let Some(adopted) = &self.adopted else { return false };
        match effect {
            Effect::Pull(effect) => {
                matches!(&**effect, PullEffect::Adopt { tree, .. } if tree == adopted)
            }
            effect => *effect == Effect::OpenWorktree,
        }
    }

    fn is_planned(&self, effect: &Effect, record: &RunRecord) -> bool {
        match effect {
            Effect::Work(call) => self.plan.seats.iter().any(|(seat, access)| {
                seat.profile == call.profile && [*access, Access::Read].contains(&call.access)
            }),
            Effect::Challenge(call) => {
                let is_in_the_plan = self.plan.seats.iter().any(|(seat, access)| {
                    seat.profile == call.profile && *access == Access::Scratch
                });
                is_in_the_plan || record.challenge.wanted.as_ref() == Some(&call.profile)
            }
            Effect::Check(Check { command, .. }) | Effect::Install(Install { command, .. }) => {
                self.may_run(command, record)
            }
            Effect::Baseline { check, on } => {
                self.may_run(&check.command, record)
                    && record.tree.task_so_far().is_some_and(|span| span.from == *on)
            }
            Effect::Prove(request) | Effect::Probe(request) => {
                let checks = request.checks.iter().map(|check| &check.command);
                checks.chain(&request.install).all(|command| self.may_run(command, record))
            }
            Effect::Land(LandRequest { snapshot, base, .. }) => {
                Some(snapshot) == record.tree.current()
                    && *base == record.tree.base
                    && record.may_finish().is_ok()
            }
            // Where the person may have edited too, only what a step was to write is taken back.
            Effect::Undo { .. } => {
                undoes_only(effect, record, |stretch, only| match stretch.cause {
                    Cause::Outside => false,
                    Cause::Unwatched => !only.is_empty(),
                    _ => true,
                })
            }
            Effect::CatchUp { base } => *base == record.tree.base && record.tree.change().is_none(),
            Effect::Pull(effect) => may_reach_out(effect, record),
            Effect::OpenWorktree | Effect::TryMessage { .. } | Effect::Collect { .. } => true,
            _ => false,
        }
    }
}

/// Returns the call that ended as `id`, if a card approved it and a usage limit refused it.
fn call_refused_by_a_limit(
    id: Id,
    report: &WorkerReport,
    record: &RunRecord,
) -> Option<WorkerCall> {
    let request = &record.running.get(&id)?.request;
    match (&request.effect, request.authority) {
        (Effect::Work(call), Authority::Card(_)) if report.met_a_limit() => Some((**call).clone()),
        _ => None,
    }
}

/// Only the commit that landed is pushed, only the text that was shown is sent, and only by the route
/// that was shown.
fn may_reach_out(effect: &PullEffect, record: &RunRecord) -> bool {
    let log = &record.pull;
    let Some(terms) = &log.terms else { return false };
    let is_ours = |route: &Route| *route == terms.route;
    match effect {
        PullEffect::Adopt { .. } => false,
        PullEffect::Fetch { route, .. } | PullEffect::Watch(WatchRequest { route, .. }) => {
            is_ours(route)
        }
        PullEffect::MoveTo { from, .. } => log.is_published && Some(from) == log.commit.as_ref(),
        PullEffect::Rerun { route, .. } => is_ours(route) && terms.watch.is_some(),
        PullEffect::Push { route, commit, filing, .. } => {
            is_ours(route)
                && Some(commit) == log.commit.as_ref()
                && (filing.is_none() || *filing == terms.filing)
                && record.may_finish().is_ok()
        }
        PullEffect::Send { proposal, .. } => {
            is_ours(&proposal.route)
                && log.accepted.iter().all(|accepted| accepted == proposal)
                && record.may_finish().is_ok()
        }
    }
}

/// Whether `effect` is an undo, and each of its spans is a stretch that `may_go` with its globs.
fn undoes_only(
    effect: &Effect,
    record: &RunRecord,
    may_go: impl Fn(&Stretch, &[String]) -> bool,
) -> bool {
    let Effect::Undo { spans, only } = effect else { return false };
    spans.iter().all(|span| {
        let stretch = record.tree.stretches.iter().rfind(|stretch| stretch.span == *span);
        stretch.is_some_and(|stretch| may_go(stretch, only))
    })
}
