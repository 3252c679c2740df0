//! What a resume keeps, what it does again, and what it looks at first.

use super::scope::{Go, Held};
use super::{FlowDriver, Resuming, State};
use crate::protocol::{
    Attendance, Cause, FlowDecision, FlowResumption, Place, Reply, Return, Status, Step, StepIndex,
    StepKind, Supervisor, Word,
};

impl FlowDriver {
    pub(super) fn resumed(&mut self, changes: &FlowResumption) {
        (self.signal, self.paused_since_approval) = (None, true);
        let halt = self.halt.take();
        if let Some(landed) = halt.as_ref().filter(|halt| halt.status == Status::Pass) {
            self.halt = Some(landed.clone());
            return;
        }
        let is_recast = self.recast(changes);
        for retry in halt.iter().flat_map(|halt| &halt.retry) {
            // A second ask continues the first one's session, which another engine cannot.
            let name =
                retry.name.strip_suffix(".again").filter(|_| is_recast).unwrap_or(&retry.name);
            self.memos.retain(|slot, _| slot.place != retry.place || !is_under(&slot.name, name));
        }
        // What a person is shown, and what lands, must be of the tree as it is now.
        for step in self.in_state(State::Running) {
            let answer = self.at(Place::Step(step)).memo("answer").map(|memo| &memo.held);
            let is_answered =
                matches!(answer, Some(Held::Reply(Reply::Said(said))) if said.word != Word::Stop);
            if matches!(self.step(step).kind, StepKind::Ask(_)) && !is_answered {
                self.forget(Place::Step(step));
            }
        }
        if !self.at(Place::Landing).has("ready") {
            self.forget(Place::Landing);
        }
        self.forget(Place::Resuming);

        let flow = &mut self.flow;
        let asks = halt.as_ref().filter(|halt| halt.needs_person).map(|_| Attendance::Person);
        flow.attendance = changes.attendance.clone().or(asks).unwrap_or(flow.attendance.clone());
        flow.judge = changes.judge.clone().unwrap_or(flow.judge.clone());
        flow.land = changes.land.unwrap_or(flow.land);
        flow.ceilings.calls = changes.max_calls.unwrap_or(flow.ceilings.calls);
        flow.ceilings.steps = changes.max_steps.unwrap_or(flow.ceilings.steps);
        flow.ceilings.cost_usd = changes.max_cost.or(flow.ceilings.cost_usd);
        self.supervision.extra_visits +=
            u32::from(halt.is_some() && self.visits_are_spent()) * super::supervisor::SPARE_VISITS;
        self.hear(changes.note.as_deref().unwrap_or_default());

        if let Some(halt) = halt.as_ref().filter(|_| changes.note.is_some())
            && halt.retry.iter().any(|slot| slot.place == Place::Landing)
            && let Some(builder) = self.last_builder()
        {
            self.steps[builder].feedback.push(("Why nothing landed".into(), halt.reason.clone()));
        }

        let earlier = self.resuming.unwrap_or(Resuming { after_failure: false, with_note: false });
        self.resuming = Some(Resuming {
            after_failure: earlier.after_failure
                || halt.is_some_and(|halt| halt.status == Status::Fail),
            with_note: earlier.with_note || changes.note.is_some(),
        });
    }

    /// Whether any seat has changed.
    fn recast(&mut self, changes: &FlowResumption) -> bool {
        let (before, workflow) = (self.flow.plan(), &mut self.flow.workflow);
        workflow.steps.iter_mut().flat_map(Step::seats_mut).for_each(|seat| changes.recast(seat));
        if let Some(Supervisor { seat, .. }) = &mut workflow.supervisor {
            let engine = seat.profile.engine.clone();
            changes.recast(seat);
            self.supervision.session.take_if(|_| seat.profile.engine != engine);
        }
        self.flow.plan() != before
    }

    fn last_builder(&self) -> Option<StepIndex> {
        self.graph.builders.iter().copied().rfind(|step| self.steps[*step].runs > 0)
    }

    /// What a resume calls for before anything else runs.
    pub(super) fn catch_up(&self) -> Go<FlowDecision> {
        let Some(resuming) = self.resuming.filter(|_| self.tree.so_far.is_some()) else {
            return Ok(FlowDecision::Resumed);
        };
        // A builder's step looks at its own edits, and a landing that had begun finishes first.
        let is_landing = self.at(Place::Landing).has("ready");
        if self.tree.owed != Some(Cause::Worker) && !is_landing {
            self.at(Place::Resuming).look_afresh(self.tree.owed.unwrap_or(Cause::Outside))?;
        }
        let failing = self.in_state(State::Failing);
        if resuming.after_failure && !failing.is_empty() {
            return Ok(FlowDecision::Granted { steps: failing, note: String::new() });
        }
        // A note needs a builder to read it, so the last one runs again unless one is about to.
        let mut builders = self.graph.builders.iter();
        let all_done = builders.all(|step| matches!(self.steps[*step].state, State::Settled(_)));
        let goes_back_anyway = failing.iter().any(|step| self.way_back(*step).is_some());
        let last = self.last_builder();
        match last.filter(|_| resuming.with_note && all_done && !goes_back_anyway && !is_landing) {
            Some(builder) => {
                Ok(FlowDecision::Returned(Return { from: Vec::new(), to: vec![builder] }))
            }
            None => Ok(FlowDecision::Resumed),
        }
    }
}

/// Whether a slot's name is `prefix`, or continues it after a dot.
fn is_under(name: &str, prefix: &str) -> bool {
    prefix.is_empty()
        || name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
