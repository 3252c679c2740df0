//! Adding what only the runner knows to its driver's view.

use super::Runner;
use crate::core::Begun;
use crate::protocol::{Access, Effect, Ending, Engine, Id};
use crate::view::{FrontEnd, Running, TranscriptItem, View, format, next_steps};

impl Runner {
    /// Draws the run as it stands on `screen`.
    pub(super) fn show(&self, screen: &dyn FrontEnd) {
        let record = &self.record;
        let mut view = View {
            run: self.executor.folder.id.clone(),
            elapsed_ms: self.elapsed_ms(),
            running: record
                .running
                .iter()
                .filter_map(|(id, begun)| self.running(*id, begun))
                .collect(),
            transcript: self.transcript(),
            card: record.card.clone(),
            dealt_with: record.review.dealt_with.clone(),
            answered: record.answered.clone(),
            verdict: record.ending.as_ref().and_then(Ending::verdict).cloned(),
            next: self.next_commands(),
            glance: record.glance(),
            limits: record.limits.in_force().cloned().collect(),
            annotations: record.annotations(),
            patience_ms: self.executor.setup.prompt_timeout_ms,
            ..self.driver.view()
        };
        if let Some(watcher) = &self.edit_watcher
            && let Some(edits) = &watcher.edits
        {
            view = view.outdated_by(edits);
        }
        screen.show(view);
    }

    /// Lists the commands to suggest once the run has ended, each with what it is for.
    fn next_commands(&self) -> Vec<(String, String)> {
        let Some(ending) = &self.record.ending else { return Vec::new() };
        let id = self.executor.folder.short_id();
        let steps = next_steps(id, self.executor.setup.work.kind(), Some(ending));
        steps.into_iter().map(|(command, why)| (command, why.to_owned())).collect()
    }

    fn running(&self, id: Id, begun: &Begun) -> Option<Running> {
        let effect = &begun.request.effect;
        let extra_ms = self.jobs.get(&id)?.extension().as_millis() as u64;
        let label = match effect {
            Effect::Wait(limit) => {
                format!("{}; goes on at {}", limit.words(), format::moment(limit.until))
            }
            _ => begun.request.label.clone(),
        };
        let is_transcribed = match effect {
            Effect::Work(call) => !matches!(call.profile.engine, Engine::Custom { .. }),
            _ => false,
        };

        Some(Running {
            id,
            label,
            is_a_wait: effect.is_a_wait(),
            is_landing: matches!(effect, Effect::Land(_)),
            is_editing: matches!(effect, Effect::Work(call) if call.access == Access::Write),
            is_transcribed,
            began_ms: begun.ms,
            timeout_ms: effect.timeout_ms().map(|timeout| timeout + extra_ms),
        })
    }

    fn transcript(&self) -> Vec<TranscriptItem> {
        let running = &self.record.running;
        let events = self.live_events.read(|id| running.contains_key(id));
        let mut calls = Vec::new();
        for (id, begun) in running {
            if matches!(begun.request.effect, Effect::Work(_) | Effect::Challenge(_)) {
                let events = events.get(id).map(Vec::as_slice).unwrap_or_default();
                calls.push((&begun.request, events));
            }
        }
        self.record.transcript.with(calls)
    }
}
