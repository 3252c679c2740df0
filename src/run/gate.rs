//! Nothing runs unapproved, and nothing red or unweighed is finished, landed or pushed. The gate
//! trusts no driver: it learns what was approved from the journal alone, and checks each request's
//! claim against that.

use crate::core::{RunRecord, Stretch};
use crate::protocol::{
    Access, Attendance, Authority, Cause, Check, Command, Decision, Effect, Ending, Event, Grant,
    Id, Install, LandRequest, Outcome, Plan, PullEffect, Reply, Request, Resumption, Route, Said,
    Seat, Seating, Setup, Status, StepDecision, TreeId, WatchRequest, Word, WorkerCall,
};

#[derive(Debug)]
pub(crate) struct Gate {
    /// The last card, if it was approved, and what it has left to run.
    approved: Option<(Id, Vec<Effect>)>,
    /// A workflow's plan, with the installs that surveys and the checks that a person have added.
    plan: Plan,
    plan_approved: bool,
    /// The last card's call, once a limit has refused it. The yes holds for one more try.
    refused: Option<WorkerCall>,
    /// The earlier run's tree that this run starts with. Making a copy of that runs nothing.
    adopted: Option<TreeId>,
}

impl Gate {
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

    /// `record` must not have taken in `event` yet.
    pub(crate) fn apply(&mut self, event: &Event, record: &RunRecord) {
        match event {
            Event::Resumed(Resumption { flow, .. }) => {
                self.approved = None;
                // The person has named these seats themselves.
                self.recast(&flow.seats);
                self.plan_approved |=
                    flow.attendance.as_ref().is_some_and(|it| *it != Attendance::Person);
            }
            Event::Decided(Decision::Recast(seating)) => {
                if let Some((_, Reply::Said(said))) = &record.answered
                    && matches!(said.word, Word::Worker | Word::LetTest)
                {
                    self.recast(seating);
                }
            }
            Event::Ended(id, Outcome::Worked(report)) => {
                self.refused = match record.running.get(id).map(|it| &it.request) {
                    Some(Request {
                        effect: Effect::Work(call),
                        authority: Authority::Card(_),
                        ..
                    }) => report.met_a_limit().then(|| (**call).clone()),
                    _ => None,
                };
            }
            // An agent's question showed the call that its answer leads to.
            Event::Decided(Decision::Step(StepDecision::Proposed { candidate, .. })) => {
                if let Some(card) = record.conversations.answer_that_allows(&candidate.effects) {
                    self.approved = Some((card, candidate.effects.clone()));
                }
            }
            Event::Decided(Decision::CallAgain(_)) => {
                if let Some(((_, left), call)) = self.approved.as_mut().zip(self.refused.take()) {
                    left.push(Effect::Work(Box::new(call)));
                }
            }
            // A fallback is part of the profile that was approved.
            Event::Decided(Decision::FellBack(seat)) => {
                self.recast(&record.roster.fallback_of(seat));
                for effect in self.approved.iter_mut().flat_map(|(_, left)| left) {
                    if let Effect::Work(call) = effect
                        && let Some(handed_over) = call.handed_over()
                    {
                        **call = handed_over;
                    }
                }
            }
            // What was skipped after a cancel must not be run behind a later card.
            Event::Asked(..) => (self.approved, self.refused) = (None, None),
            Event::Answered(id, reply) if reply.is_yes() => {
                if let Some((_, card)) = record.card.as_ref().filter(|(open, _)| open == id) {
                    self.approved = Some((*id, card.runs.clone()));
                    self.plan_approved |= card.plan.as_ref() == Some(&self.plan);
                }
            }
            // The word names exactly what is to go, so it is its own approval.
            Event::Answered(id, Reply::Said(Said { word: Word::Drop, text })) => {
                let drop = record.tree.task_so_far().map(|change| record.drop_of(text, change));
                self.approved = Some((*id, drop.into_iter().collect()));
            }
            Event::Answered(_, Reply::Said(Said { word: Word::Check, text })) => {
                self.plan.commands.extend(record.checks.meant_by(text).map(|it| it.command));
            }
            Event::Began(_, Request { effect, authority: Authority::Card(_), .. }) => {
                if let Some((_, left)) = &mut self.approved
                    && let Some(at) = left.iter().position(|it| it == effect)
                {
                    left.remove(at);
                }
            }
            Event::Ended(_, Outcome::Surveyed(survey)) => {
                self.plan.commands.extend(survey.installs.iter().map(|it| it.command.clone()));
            }
            _ => {}
        }
    }

    fn recast(&mut self, seating: &Seating) {
        self.plan.seats.iter_mut().for_each(|(seat, _)| seat.recast(seating));
    }

    pub(crate) fn admits(
        &self,
        Request { effect, authority, .. }: &Request,
        record: &RunRecord,
    ) -> bool {
        let is_signalled = record.signal.is_some();
        match authority {
            Authority::Observe => {
                effect.only_looks() && !(is_signalled && matches!(effect, Effect::Evaluate(_)))
            }
            Authority::Protect => undoes_only(effect, record, |stretch, only| {
                stretch.is_trespass() && stretch.protect == only
            }),
            Authority::Worktree => match effect {
                Effect::OpenWorktree => record.tree.workplace.is_private,
                exchange => record.tree.workplace.due_exchange().as_ref() == Some(exchange),
            },
            _ if is_signalled => false,
            Authority::Plan => {
                self.is_adopting(effect) || (self.plan_approved && self.is_planned(effect, record))
            }
            Authority::Card(card) => {
                self.approved.as_ref().is_some_and(|(id, left)| id == card && left.contains(effect))
            }
            Authority::Standing(allow) => {
                record.consent.allowed.contains(allow) && record.stands_approved(&[*allow], effect)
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

    /// A person who names one of the project's checks in a note has asked for it to run.
    fn may_run(&self, command: &Command, record: &RunRecord) -> bool {
        self.plan.commands.contains(command)
            || record.named_checks().any(|check| check.command == *command)
    }

    fn is_adopting(&self, effect: &Effect) -> bool {
        self.adopted.as_ref().is_some_and(|adopted| match effect {
            Effect::Pull(effect) => {
                matches!(&**effect, PullEffect::Adopt { tree, .. } if tree == adopted)
            }
            effect => *effect == Effect::OpenWorktree,
        })
    }

    fn is_planned(&self, effect: &Effect, record: &RunRecord) -> bool {
        match effect {
            Effect::Work(call) => self.plan.seats.iter().any(|(seat, access)| {
                seat.profile == call.profile && [*access, Access::Read].contains(&call.access)
            }),
            Effect::Challenge(call) => {
                let is_seated = |(seat, access): &(Seat, Access)| {
                    seat.profile == call.profile && *access == Access::Scratch
                };
                record.challenge.wanted.as_ref() == Some(&call.profile)
                    || self.plan.seats.iter().any(is_seated)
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
                && log.accepted.iter().all(|it| it == proposal)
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
    let stretch = |span| record.tree.stretches.iter().rfind(|stretch| stretch.span == span);
    spans.iter().all(|span| stretch(span.clone()).is_some_and(|stretch| may_go(stretch, only)))
}
