//! The supervisor: one read-only agent that briefs every other, within moves that the engine sets.

use super::scope::{Go, Scope};
use super::seat::Call;
use super::{FlowDriver, State};
use crate::protocol::{
    Access, Decider, Engine, FlowDecision, FlowSetup, Place, Return, Session, StepIndex,
    StepStatus, Usage, Visit, WorkerCall, WorkerReport,
};
use crate::text::{count, head_and_tail};

pub(super) const SPARE_VISITS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Supervision {
    pub(super) visits: u32,
    pub(super) extra_visits: u32,
    /// What has come back since the last visit: a heading, and the reply.
    pub(super) news: Vec<(String, String)>,
    pub(super) preparation: String,
    pub(super) result: String,
    /// Each visit's move and reason.
    pub(super) log: Vec<String>,
    pub(super) cancelled: Vec<Cancelled>,
    pub(super) session: Option<String>,
    /// What the CLI last reported for that session.
    session_usage: Usage,
}

/// Rounds that were not needed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cancelled {
    pub(super) edge: StepIndex,
    pub(super) rounds: std::ops::RangeInclusive<u32>,
    pub(super) reason: String,
}

impl Supervision {
    pub(super) fn hear(&mut self, flow: &FlowSetup, heading: String, reply: &str) {
        if flow.workflow.supervisor.is_some() {
            self.news.push((heading, head_and_tail(reply, 32 * 1024)));
        }
    }

    /// One call's share. In a resumed session Codex repeats the earlier tokens, and Claude the cost.
    pub(super) fn own_usage(&mut self, call: &WorkerCall, report: &WorkerReport) -> Usage {
        if call.session == Session::Discard || report.session.is_none() {
            return report.usage;
        }
        self.session.clone_from(&report.session);
        let (mut usage, earlier) =
            (report.usage, std::mem::replace(&mut self.session_usage, report.usage));
        match (&call.session, &call.profile.engine) {
            (Session::Resume(_), Engine::Codex) => {
                usage.input_tokens = usage.input_tokens.saturating_sub(earlier.input_tokens);
                usage.output_tokens = usage.output_tokens.saturating_sub(earlier.output_tokens);
            }
            (Session::Resume(_), Engine::Claude) => {
                usage.cost_usd =
                    usage.cost_usd.map(|usd| (usd - earlier.cost_usd.unwrap_or_default()).max(0.0));
            }
            _ => {}
        }
        usage
    }
}

impl FlowDriver {
    /// Whether the supervisor, if there is one, has let a ready step go.
    pub(super) fn is_released(&self, step: StepIndex) -> bool {
        match self.step(step).seats() {
            _ if self.flow.workflow.supervisor.is_none() => true,
            [] => self.supervision.visits > 0 && self.supervision.news.is_empty(),
            _ => self.steps[step].brief.is_some(),
        }
    }

    pub(super) fn visit_is_due(&self, ready: &[StepIndex]) -> bool {
        self.flow.workflow.supervisor.is_some()
            && (!ready.is_empty() || !self.supervision.news.is_empty() || self.edge().is_some())
    }

    pub(super) fn visits_are_spent(&self) -> bool {
        let Some(supervisor) = &self.flow.workflow.supervisor else { return false };
        let most =
            supervisor.visits.unwrap_or_else(|| self.visits_needed().saturating_add(SPARE_VISITS));
        self.supervision.visits >= most.saturating_add(self.supervision.extra_visits)
    }

    /// One at the start, and one after each run that the graph's loops allow a step.
    fn visits_needed(&self) -> u32 {
        let runs = |step: StepIndex| {
            let loops = self.indices().flat_map(|sender| {
                let edge =
                    self.step(sender).send_back.as_ref().filter(|it| it.by == Decider::Supervisor);
                let loops = edge
                    .map(|edge| (edge.to.clone(), edge.rounds))
                    .into_iter()
                    .chain(self.way_back(sender));
                loops.filter(move |(to, _)| self.graph.is_in_loop(to, sender, step))
            });
            loops.fold(1, |runs: u32, (_, rounds)| runs.saturating_mul(rounds))
        };
        self.indices().map(runs).fold(1, u32::saturating_add)
    }

    pub(super) fn edge(&self) -> Option<StepIndex> {
        self.in_state(State::Undecided).first().copied()
    }

    pub(super) fn rounds_left(&self, edge: StepIndex) -> u32 {
        let rounds = self.step(edge).send_back.as_ref().map_or(1, |edge| edge.rounds);
        rounds.saturating_sub(self.steps[edge].repeats + 1)
    }

    pub(super) fn visited(&mut self, visit: &Visit) {
        self.forget(Place::Visit);
        self.update_findings(&visit.waived);
        self.supervision.news.clear();
        self.supervision.visits += 1;
        let number = self.supervision.visits;
        self.supervision.log.push(format!(
            "{number} {}: {}",
            if visit.again { "again" } else { "go-on" },
            visit.reason
        ));
        if let Some(edge) = visit.edge {
            self.chose_at(edge, visit);
        }
        for (step, brief) in &visit.briefs {
            self.steps[*step].brief = Some(brief.clone());
            self.keep(
                format!("briefs/{}-{}.md", self.step(*step).id, self.steps[*step].runs + 1),
                brief,
            );
        }
        if number == 1 {
            self.supervision.preparation = visit.note.clone();
            self.keep("preparation.md".into(), &visit.note);
        } else if !visit.note.is_empty() {
            self.supervision.result = visit.note.clone();
            self.keep(
                "result.md".into(),
                &format!("{}\n\n## From the engine\n{}", visit.note, self.record()),
            );
        }
    }

    fn chose_at(&mut self, edge: StepIndex, visit: &Visit) {
        let round = self.steps[edge].repeats + 1;
        if visit.again {
            let to =
                self.step(edge).send_back.as_ref().map(|edge| edge.to.clone()).unwrap_or_default();
            self.returned(&Return { from: vec![edge], to });
            (self.steps[edge].repeats, self.steps[edge].sent) =
                (round, super::Allowance::default());
            return;
        }
        let rounds = round + 1..=round + self.rounds_left(edge);
        if !rounds.is_empty() {
            self.supervision.cancelled.push(Cancelled {
                edge,
                rounds,
                reason: visit.reason.clone(),
            });
        }
        let progress = &mut self.steps[edge];
        progress.state = State::Settled(if progress.result.passed {
            StepStatus::Pass
        } else {
            StepStatus::Fail
        });
    }
}

impl Scope<'_> {
    pub(super) fn visit(self) -> Go<FlowDecision> {
        let run = self.run;
        let Some(supervisor) = &run.flow.workflow.supervisor else { return Err(self.mismatch("")) };
        if run.visits_are_spent() {
            let reason = format!(
                "The supervisor has used its {}. A resume allows {SPARE_VISITS} more.",
                count(run.supervision.visits as usize, "visit")
            );
            return Err(self.pause(reason, ""));
        }
        let session = match supervisor.session {
            true => run.supervision.session.clone().map_or(Session::Keep, Session::Resume),
            false => Session::Discard,
        };
        let call = Call { session, ..Call::new("call", &supervisor.seat, Access::Read) };
        let visit = self.consult(
            &call,
            || run.supervisor_prompt(supervisor),
            |direction| run.legal(direction),
        )?;
        Ok(FlowDecision::Visited(Box::new(visit.map_err(|silence| self.pause_on([&silence]))?)))
    }
}
