//! What happens next in the run as a whole.

use super::scope::{Go, Pending, together};
use super::{FlowDriver, State};
use crate::core::Next;
use crate::protocol::{
    Attendance, Authority, Contract, Effect, FlowDecision, Halt, Place, Request, Status, StepIndex,
    StepKind, StepStatus,
};

impl FlowDriver {
    pub(super) fn choose(&self) -> Go<FlowDecision> {
        let is_keeping = self.running().any(|request| request.slot.is_none());
        if let Some((name, text)) = self.to_keep.front().cloned().filter(|_| !is_keeping) {
            return Err(
                Request::new("keep", Effect::Keep { name, text }, Authority::Observe).into()
            );
        }
        if is_keeping {
            return Err(Pending::wait());
        }
        if self.halt.is_some() || self.signal.is_some() {
            // Calls that are running have been paid for, so they end first.
            return Err(match self.open.is_empty() {
                true => Pending(Box::new(Next::End(self.ending()))),
                false => Pending::wait(),
            });
        }
        if self.resuming.is_some() {
            return self.catch_up();
        }
        if !self.opened {
            return self.at(Place::Opening).open();
        }

        let running = self.in_state(State::Running);
        let advance = |step: &StepIndex| {
            Err::<(), _>(self.advance(*step).map_or_else(|pending| pending, Pending::from))
        };
        if let Err(pending) = together(running.iter().map(advance))
            && !pending.is_wait()
        {
            return Err(pending);
        }
        if let Some(decision) = self.handle_failures(running.is_empty())? {
            return Ok(decision);
        }
        if let Some(skip) = self.next_skip() {
            return Ok(skip);
        }
        let ready = self.ready();
        if let Some(step) = ready.iter().copied().find(|step| self.may_start(*step, &running)) {
            return Ok(self.start(step));
        }
        if !running.is_empty() {
            Err(Pending::wait())
        } else if self.visit_is_due(&ready) {
            self.at(Place::Visit).visit()
        } else {
            self.at(Place::Landing).land()
        }
    }

    fn advance(&self, index: StepIndex) -> Go<FlowDecision> {
        let scope = self.at(Place::Step(index));
        let result = match &self.step(index).kind {
            StepKind::Ask(question) => return scope.approve(index, question),
            StepKind::Run(command) => scope.run_step(index, command)?,
            StepKind::Checks(checks) => scope.checks_step(checks)?,
            StepKind::Agent { seat, access, .. } => scope.agent_step(index, seat, *access)?,
            StepKind::Panel { .. } => scope.panel_step(index)?,
        };
        Ok(FlowDecision::Ended(index, Box::new(result)))
    }

    /// The pending steps whose needs have all ended.
    pub(super) fn ready(&self) -> Vec<StepIndex> {
        let is_settled = |need: &StepIndex| matches!(self.steps[*need].state, State::Settled(_));
        let mut pending = self.in_state(State::Pending);
        pending.retain(|step| self.step(*step).needs.iter().all(is_settled));
        pending
    }

    pub(super) fn next_skip(&self) -> Option<FlowDecision> {
        self.ready()
            .into_iter()
            .find_map(|index| Some(FlowDecision::Skipped(index, self.reason_to_skip(index)?)))
    }

    fn reason_to_skip(&self, index: StepIndex) -> Option<String> {
        let step = self.step(index);
        if let Some(when) = step.when {
            let (wanted, verb) =
                if when.passed { (StepStatus::Pass, "pass") } else { (StepStatus::Fail, "fail") };
            if self.steps[when.step].state != State::Settled(wanted) {
                return Some(format!("{} did not {verb}", self.step(when.step).id));
            }
        }
        let has_nothing_to_do =
            || self.findings_for(index).is_empty() && self.steps[index].feedback.is_empty();
        match step.kind {
            StepKind::Ask(_) if self.flow.attendance == Attendance::Unattended => {
                Some("unattended".into())
            }
            _ if step.contract() == Some(Contract::Resolutions) && has_nothing_to_do() => {
                Some("nothing to fix".into())
            }
            _ => None,
        }
    }

    fn may_start(&self, step: StepIndex, running: &[StepIndex]) -> bool {
        let shares = |step: &StepIndex| {
            !self.step(*step).seats().is_empty() && !self.step(*step).is_builder()
        };
        let has_room = running.is_empty()
            || (running.len() < self.flow.parallel && shares(&step) && running.iter().all(shares));
        has_room && self.is_released(step)
    }

    fn start(&self, step: StepIndex) -> FlowDecision {
        let ceiling = self.flow.ceilings.steps;
        if self.step_runs < ceiling {
            return FlowDecision::Started(step);
        }
        let reason = format!(
            "The ceiling of {ceiling} step runs is reached. Resume with a higher --max-steps."
        );
        FlowDecision::Halted(Halt::new(Status::Paused, reason))
    }
}
