//! The last things that an agent said and did in one call, for the transcript.

use crate::protocol::AgentEvent;
use crate::text::truncate;

/// How many events are kept. The call's log has them all.
const MAX_EVENTS: usize = 100;
const MAX_REMARK: usize = 4000;

/// The newest events of a call, the oldest first.
#[derive(Default)]
pub(super) struct Events {
    kept: Vec<AgentEvent>,
    /// Beside each event, the stream's name for it if it is a command.
    ids: Vec<Option<String>>,
}

impl Events {
    /// The events that are kept at this moment.
    pub(super) fn so_far(&self) -> &[AgentEvent] {
        &self.kept
    }

    /// Records something that the agent said.
    pub(super) fn said(&mut self, words: &str) {
        self.push(AgentEvent::Said(truncate(words, MAX_REMARK)), None);
    }

    /// Records a tool call that is not a command.
    pub(super) fn did(&mut self, line: String) {
        self.push(AgentEvent::Did(line), None);
    }

    /// Records the start of a command, which the stream knows by `id`.
    pub(super) fn started(&mut self, id: String, command: String) {
        self.push(AgentEvent::Ran { command, succeeded: None }, Some(id));
    }

    /// Records how the command `id` ended, if it is still kept.
    pub(super) fn finished(&mut self, id: &str, has_succeeded: bool) {
        if let Some(index) = self.ids.iter().rposition(|known| known.as_deref() == Some(id))
            && let AgentEvent::Ran { succeeded, .. } = &mut self.kept[index]
        {
            *succeeded = Some(has_succeeded);
        }
    }

    /// Returns the events without the agent's last words, which the report has in full.
    pub(super) fn before_the_reply(mut self) -> Vec<AgentEvent> {
        if let Some(index) =
            self.kept.iter().rposition(|event| matches!(event, AgentEvent::Said(_)))
        {
            self.kept.remove(index);
        }
        self.kept
    }

    fn push(&mut self, event: AgentEvent, id: Option<String>) {
        if self.kept.len() == MAX_EVENTS {
            self.kept.remove(0);
            self.ids.remove(0);
        }
        self.kept.push(event);
        self.ids.push(id);
    }
}

/// What a CLI's shell was given to run, as in `/bin/bash -lc 'npm test'`.
pub(super) fn without_the_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script])
            if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") =>
        {
            script.clone()
        }
        _ => command.to_owned(),
    }
}
