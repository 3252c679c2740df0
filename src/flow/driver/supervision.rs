//! What the supervisor has been told, and what it has said.

use super::steps::{Excerpt, State, Steps};
use crate::protocol::{StepIndex, StepResult, Visit};
use crate::text::head_and_tail;

/// The supervisor's visits so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Supervision {
    pub(super) visits: u32,
    /// How many in all, once a resume has allowed more than the workflow does.
    pub(super) allowed: u32,
    /// The replies of the steps that have ended since the last visit.
    pub(super) news: Vec<Excerpt>,
    /// Its note at the first visit.
    pub(super) preparation: String,
    /// Its note at the last visit.
    pub(super) result: String,
    /// Each visit's move and reason.
    pub(super) log: Vec<String>,
    pub(super) cancelled: Vec<Cancelled>,
}

/// Rounds that were not needed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cancelled {
    pub(super) edge: StepIndex,
    pub(super) rounds: std::ops::RangeInclusive<u32>,
    pub(super) reason: String,
}

impl Supervision {
    /// Keeps the `result` of the step with the id `step` for the next visit.
    pub(super) fn add_news(&mut self, step: &str, result: &StepResult) {
        let verdict = if result.passed { "passed" } else { "failed" };
        let heading = format!("`{step}` {verdict}: {}", result.summary);
        self.news.push(Excerpt::new(heading, head_and_tail(&result.reply, 32 * 1024)));
    }

    /// Records `visit`, and carries out its move on `steps`.
    pub(super) fn apply_visit(&mut self, visit: &Visit, steps: &mut Steps) {
        self.news.clear();
        self.visits += 1;
        let action = if visit.again { "again" } else { "go-on" };
        self.log.push(format!("{} {action}: {}", self.visits, visit.reason));

        match visit.edge {
            Some(edge) if visit.again => steps.repeat_round(edge),
            Some(edge) => self.go_on(edge, &visit.reason, steps),
            None => {}
        }
        for (step, brief) in &visit.briefs {
            steps[*step].brief = Some(brief.clone());
        }

        if self.visits == 1 {
            self.preparation = visit.note.clone();
        } else if !visit.note.is_empty() {
            self.result = visit.note.clone();
        }
    }

    /// Settles the step at `edge`, and cancels the rounds that it has left.
    fn go_on(&mut self, edge: StepIndex, reason: &str, steps: &mut Steps) {
        let round = steps[edge].repeats + 1;
        let rounds = round + 1..=round + steps.rounds_left(edge);
        if !rounds.is_empty() {
            self.cancelled.push(Cancelled { edge, rounds, reason: reason.to_owned() });
        }
        steps[edge].state = State::Settled(steps.status_of(edge));
    }
}
