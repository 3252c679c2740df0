//! Nothing runs unapproved. The gate trusts no driver: it learns what was approved from the journal
//! alone, and checks each request's claim against that.

use std::collections::BTreeMap;

use crate::protocol::{
    Access, Allow, Attendance, Authority, Check, Effect, Event, FlagKind, Id, Install, Outcome,
    Plan, Reply, Request, Said, Word, Work,
};

#[derive(Debug, Default)]
pub(super) struct Gate {
    standing: Vec<Allow>,
    protect: Vec<String>,
    /// What each open card shows.
    shown: BTreeMap<Id, Vec<Effect>>,
    /// What each approved card has left to run.
    approved: BTreeMap<Id, Vec<Effect>>,
    /// A workflow's plan, with the installs that surveys have since called for.
    plan: Plan,
    plan_approved: bool,
    /// The open card that shows the plan.
    plan_card: Option<Id>,
    checks_redefined: bool,
    signalled: bool,
}

impl Gate {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Started(setup) => {
                (self.standing, self.protect) = (setup.allow.clone(), setup.config.protect.clone());
                if let Work::Flow(flow) = &setup.work {
                    (self.plan, self.plan_approved) =
                        (flow.plan(), flow.attendance != Attendance::Person);
                }
            }
            Event::Resumed(resumption) => {
                (self.approved, self.signalled) = (BTreeMap::new(), false);
                // The person has named these seats themselves.
                self.plan.seats.iter_mut().for_each(|(seat, _)| resumption.flow.recast(seat));
                self.plan_approved |=
                    resumption.flow.attendance.as_ref().is_some_and(|it| *it != Attendance::Person);
            }
            Event::Signalled(_) => self.signalled = true,
            Event::Asked(id, card) => {
                // What was skipped after a cancel must not be run behind a later card.
                self.approved.clear();
                self.shown.insert(*id, card.runs.clone());
                self.plan_card = (card.plan.as_ref() == Some(&self.plan)).then_some(*id);
            }
            Event::Answered(id, reply) => {
                if let (Some(runs), Reply::Said(Said { word: Word::Approve, .. })) =
                    (self.shown.remove(id), reply)
                {
                    self.approved.insert(*id, runs);
                    self.plan_approved |= self.plan_card == Some(*id);
                }
            }
            Event::Began(_, Request { effect, authority: Authority::Card(card), .. }) => {
                if let Some(left) = self.approved.get_mut(card)
                    && let Some(at) = left.iter().position(|it| it == effect)
                {
                    left.remove(at);
                }
            }
            Event::Ended(_, Outcome::Surveyed(survey)) => {
                self.plan.commands.extend(survey.installs.iter().map(|it| it.command.clone()));
                if let Some(flags) = &survey.flags {
                    self.checks_redefined =
                        flags.iter().any(|flag| flag.kind == FlagKind::DefinitionChanged);
                }
            }
            _ => {}
        }
    }

    pub(super) fn admits(&self, Request { effect, authority, .. }: &Request) -> bool {
        match authority {
            Authority::Observe => match effect {
                Effect::Survey(_) | Effect::Fingerprint(_) | Effect::Keep { .. } => true,
                Effect::Evaluate(_) => !self.signalled,
                _ => false,
            },
            Authority::Protect => {
                matches!(effect, Effect::Undo { only, .. } if !only.is_empty() && *only == self.protect)
            }
            _ if self.signalled => false,
            Authority::Plan => self.plan_approved && self.is_planned(effect),
            Authority::Card(card) => {
                self.approved.get(card).is_some_and(|left| left.contains(effect))
            }
            Authority::Standing(allow) => {
                self.standing.contains(allow)
                    && effect.allowed_by() == Some(*allow)
                    && !(*allow == Allow::Checks && self.checks_redefined)
            }
        }
    }

    fn is_planned(&self, effect: &Effect) -> bool {
        match effect {
            Effect::Work(call) => self.plan.seats.iter().any(|(seat, access)| {
                seat.profile == call.profile && [*access, Access::Read].contains(&call.access)
            }),
            Effect::Check(Check { command, .. }) | Effect::Install(Install { command, .. }) => {
                self.plan.commands.contains(command)
            }
            Effect::OpenWorktree
            | Effect::Undo { .. }
            | Effect::Collect { .. }
            | Effect::Land(_) => true,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Card, Resumption, Signal};

    const CARD: Id = Id(1);

    fn check(line: &str, authority: Authority) -> Request {
        Request::new("", Effect::Check(Check::from_line(line).unwrap()), authority)
    }

    fn gate_after(reply: Reply, later: &[Event]) -> Gate {
        let card =
            Card { runs: vec![check("make test", Authority::Observe).effect], ..Card::default() };
        let mut gate = Gate { standing: vec![Allow::Reads], ..Gate::default() };
        let events = [Event::Asked(CARD, card), Event::Answered(CARD, reply)];
        events.iter().chain(later).for_each(|event| gate.apply(event));
        gate
    }

    #[test]
    fn a_yes_admits_what_the_card_showed_and_nothing_else() {
        let gate = gate_after(Reply::Said(Word::Approve.into()), &[]);
        assert!(gate.admits(&check("make test", Authority::Card(CARD))));
        assert!(!gate.admits(&check("make deploy", Authority::Card(CARD))));
        for claim in [
            Authority::Card(Id(2)),
            Authority::Observe,
            Authority::Protect,
            Authority::Plan,
            Authority::Standing(Allow::Reads),
            Authority::Standing(Allow::Checks),
        ] {
            assert!(!gate.admits(&check("make test", claim)), "{claim:?}");
        }
    }

    #[test]
    fn only_a_yes_counts_and_only_once() {
        let request = check("make test", Authority::Card(CARD));
        for reply in [Reply::Void, Reply::Withdrawn, Reply::Said(Word::Reject.into())] {
            assert!(!gate_after(reply, &[]).admits(&request));
        }
        for later in [
            Event::Began(Id(2), request.clone()),
            Event::Resumed(Resumption::default()),
            Event::Signalled(Signal::Terminate),
            Event::Asked(Id(2), Card::default()),
        ] {
            assert!(!gate_after(Reply::Said(Word::Approve.into()), &[later]).admits(&request));
        }
    }
}
