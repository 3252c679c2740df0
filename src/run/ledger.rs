//! What the runner itself keeps of the journal: what is open, and what the tree last was.

use std::collections::BTreeMap;

use super::executor::Past;
use crate::protocol::{Card, Effect, Entry, Event, Id, Landing, Outcome, Reply, Section};
use crate::view::Running;

#[derive(Default)]
pub(super) struct Ledger {
    last_id: u32,
    pub(super) card: Option<(Id, Card)>,
    pub(super) answered: Option<(Id, Reply)>,
    /// The last section of the ending's report.
    pub(super) verdict: Option<Section>,
    pub(super) running: BTreeMap<Id, Open>,
    pub(super) past: Past,
}

pub(super) struct Open {
    pub(super) shown: Running,
    /// A survey is never cancelled, since a run must know what it leaves behind.
    pub(super) may_be_cancelled: bool,
}

impl Ledger {
    pub(super) fn next_id(&self) -> Id {
        Id(self.last_id + 1)
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Asked(id, card) => (self.last_id, self.card) = (id.0, Some((*id, card.clone()))),
            Event::Answered(id, reply) => {
                (self.card, self.answered) = (None, Some((*id, reply.clone())))
            }
            Event::Closed(ending) => self.verdict = ending.report.last().cloned(),
            Event::Resumed(_) => self.verdict = None,
            Event::Began(id, request) => {
                let timeout_ms = request.effect.timeout_ms();
                let shown = Running {
                    id: *id,
                    label: request.label.clone(),
                    is_landing: matches!(request.effect, Effect::Land(_)),
                    began_ms: entry.ms,
                    timeout_ms,
                };
                let may_be_cancelled = !matches!(request.effect, Effect::Survey(_));
                self.last_id = id.0;
                self.running.insert(*id, Open { shown, may_be_cancelled });
            }
            Event::Ended(id, outcome) => {
                self.running.remove(id);
                let past = &mut self.past;
                match outcome {
                    Outcome::Surveyed(survey) => {
                        (past.snapshot, past.just_merged) = (Some(survey.snapshot.clone()), false);
                        if past.first_project.is_none() {
                            past.first_project =
                                survey.inspection.as_ref().map(|it| it.project.clone());
                        }
                    }
                    Outcome::Landed(Landing::Merged { base, .. }) => {
                        (past.merged_onto, past.just_merged) = (Some(base.clone()), true);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
