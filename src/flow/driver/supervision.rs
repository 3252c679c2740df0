//! What the supervisor has been told, and what it has said.

use super::steps::{State, Steps};
use crate::protocol::{StepIndex, StepResult, Visit};
use crate::text::head_and_tail;

/// The supervisor's visits so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Supervision {
    pub(super) visits: u32,
    /// How many in all, once a resume has allowed more than the workflow does.
    pub(super) allowed: u32,
    /// What has come back since the last visit: a heading, and the reply.
    pub(super) news: Vec<(String, String)>,
    pub(super) preparation: String,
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
    pub(super) fn hear(&mut self, step: &str, result: &StepResult) {
        let verdict = if result.passed { "passed" } else { "failed" };
        let heading = format!("`{step}` {verdict}: {}", result.summary);
        self.news.push((heading, head_and_tail(&result.reply, 32 * 1024)));
    }

    pub(super) fn visited(&mut self, visit: &Visit, steps: &mut Steps) {
        self.news.clear();
        self.visits += 1;
        let action = if visit.again { "again" } else { "go-on" };
        self.log.push(format!("{} {action}: {}", self.visits, visit.reason));
        match visit.edge {
            Some(edge) if visit.again => steps.repeated(edge),
            Some(edge) => {
                let round = steps[edge].repeats + 1;
                let (rounds, reason) =
                    (round + 1..=round + steps.rounds_left(edge), visit.reason.clone());
                self.cancelled.extend((!rounds.is_empty()).then_some(Cancelled {
                    edge,
                    rounds,
                    reason,
                }));
                steps[edge].state = State::Settled(steps.status_of(edge));
            }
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
}
