//! The supervisor: one read-only agent that briefs every other, within moves that the engine sets.

use serde::{Deserialize, Serialize};

use super::findings::{Finding, Standing};
use super::scope::{Go, Scope};
use super::seat::Call;
use super::{Decision, FlowDriver, Return, State};
use crate::flow::reply::{Direction, Move, Severity};
use crate::protocol::{
    Access, Engine, FlowSetup, Place, Session, StepIndex, StepKind, StepStatus, Usage, WorkerCall,
    WorkerReport, is_default,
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
    session: Option<String>,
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

/// A legal move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Visit {
    /// The step at whose edge it chose, if any.
    edge: Option<StepIndex>,
    again: bool,
    reason: String,
    briefs: Vec<(StepIndex, String)>,
    #[serde(skip_serializing_if = "is_default")]
    waived: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    note: String,
}

/// What a move would lead to.
struct Prospect {
    released: Vec<StepIndex>,
    is_last: bool,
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
                let edge = self
                    .step(sender)
                    .send_back
                    .as_ref()
                    .filter(|it| it.by == crate::protocol::Decider::Supervisor);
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

    fn edge(&self) -> Option<StepIndex> {
        self.in_state(State::Undecided).first().copied()
    }

    fn rounds_left(&self, edge: StepIndex) -> u32 {
        let rounds = self.step(edge).send_back.as_ref().map_or(1, |edge| edge.rounds);
        rounds.saturating_sub(self.steps[edge].repeats + 1)
    }

    /// The open blockers and majors that going on would leave behind while a round is left.
    fn must_be_named(&self) -> Vec<&Finding> {
        let Some(edge) = self.edge().filter(|edge| self.rounds_left(*edge) > 0) else {
            return Vec::new();
        };
        let to = self.step(edge).send_back.as_ref().map_or(&[][..], |edge| &edge.to);
        let matters =
            |it: &&Finding| it.standing.is_unsettled() && it.remark.severity <= Severity::Major;
        self.findings
            .iter()
            .filter(matters)
            .filter(|it| self.graph.is_in_loop(to, edge, it.step))
            .collect()
    }

    fn prospect(&self, again: bool, waived: &[Finding]) -> Prospect {
        let mut after = self.clone();
        after.visited(&Visit {
            edge: self.edge(),
            again,
            waived: waived.to_vec(),
            ..Visit::default()
        });
        while let Some(skip) = after.next_skip() {
            after.decided(&skip);
        }
        let mut released = after.ready();
        released.retain(|step| !self.step(*step).seats().is_empty());
        let is_work = |step: &StepIndex| !matches!(self.step(*step).kind, StepKind::Ask(_));
        Prospect {
            released,
            is_last: after.edge().is_none() && !after.in_state(State::Pending).iter().any(is_work),
        }
    }

    /// The moves, as the supervisor is told them.
    pub(super) fn legal_moves(&self) -> Vec<String> {
        let describe = |name: &str, again| {
            let prospect = self.prospect(again, &[]);
            let steps: Vec<_> = prospect.released.iter().map(|step| self.step(*step)).collect();
            let steps: Vec<_> = steps
                .iter()
                .map(|step| {
                    format!(
                        "`{}` ({})",
                        step.id,
                        if step.about.is_empty() { self.outline(step) } else { step.about.clone() }
                    )
                })
                .collect();
            let briefs = if steps.is_empty() {
                "no brief is needed".into()
            } else {
                format!("give a brief for {}", steps.join(" and "))
            };
            let last = if prospect.is_last {
                ". This is your last visit, so write the result in `note`: what shipped, and what is left"
            } else {
                ""
            };
            format!("`{name}`: {briefs}{last}.")
        };
        let mut moves = vec![describe("go-on", false)];
        let rounds_left = self.edge().map_or(0, |edge| self.rounds_left(edge));
        if rounds_left > 0 {
            moves.push(describe("again", true));
            moves.push(format!(
                "`again` starts another round. `go-on` cancels the {} left.",
                count(rounds_left as usize, "round")
            ));
        }
        let named: Vec<_> =
            self.must_be_named().iter().map(|finding| finding.id.as_str()).collect();
        if !named.is_empty() {
            moves.push(format!(
                "To go on, `waivers` must name {}, each with a reason.",
                named.join(", ")
            ));
        }
        if self.supervision.visits == 0 {
            moves.push(
                "This is your first visit. Read the task and the repository's instruction files, and write in \
                 `note` the acceptance criteria, the risks, and a focus for each role."
                    .into(),
            );
        }
        moves
    }

    fn legal(&self, direction: Direction) -> Result<Visit, String> {
        let (edge, again) = (self.edge(), direction.action == Move::Again);
        if again && edge.is_none_or(|edge| self.rounds_left(edge) == 0) {
            return Err("`again` is not a legal move here".into());
        }
        let waive = |waiver: &crate::flow::reply::Pardon| {
            let finding =
                self.findings.iter().find(|it| it.id == waiver.id && it.standing.is_unsettled());
            let finding = finding.ok_or_else(|| {
                format!("`{}` is no open finding", crate::text::truncate(&waiver.id, 60))
            })?;
            Ok(finding.now(Standing::Skipped, format!("by the supervisor: {}", waiver.reason)))
        };
        let waived = direction.waivers.iter().map(waive).collect::<Result<Vec<_>, String>>()?;
        let mut unnamed = self
            .must_be_named()
            .into_iter()
            .filter(|it| waived.iter().all(|waived| waived.id != it.id));
        if let Some(finding) = unnamed.next().filter(|_| !again) {
            return Err(format!(
                "{} is open and a round is left, so waive it with a reason, or go again",
                finding.id
            ));
        }
        let prospect = self.prospect(again, &waived);
        let brief = |step: &StepIndex| {
            let id = &self.step(*step).id;
            let brief = direction.briefs.iter().find(|brief| brief.step == *id);
            brief
                .map(|brief| (*step, brief.text.clone()))
                .ok_or_else(|| format!("the move releases `{id}`, which has no brief"))
        };
        let briefs = prospect.released.iter().map(brief).collect::<Result<_, _>>()?;
        if self.supervision.visits == 0 && direction.note.trim().is_empty() {
            return Err("the first visit must give the preparation in `note`".into());
        }
        let note = match self.supervision.visits == 0 || prospect.is_last {
            true if direction.note.trim().is_empty() => direction.reason.clone(),
            true => direction.note,
            false => String::new(),
        };
        Ok(Visit { edge, again, reason: direction.reason, briefs, waived, note })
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
    pub(super) fn visit(self) -> Go<Decision> {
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
        Ok(Decision::Visited(Box::new(visit.map_err(|silence| self.pause_on([&silence]))?)))
    }
}
