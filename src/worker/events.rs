//! The last things that an agent said and did in one call, for the transcript.

use crate::protocol::AgentEvent;
use crate::text::truncate;

/// The call's log has them all.
const KEPT: usize = 100;
const LONGEST_REMARK: usize = 4000;

#[derive(Default)]
pub(super) struct Events {
    kept: Vec<AgentEvent>,
    /// Beside each event, the stream's name for it if it is a command.
    ids: Vec<Option<String>>,
}

impl Events {
    pub(super) fn so_far(&self) -> &[AgentEvent] {
        &self.kept
    }

    pub(super) fn said(&mut self, words: &str) {
        self.push(AgentEvent::Said(truncate(words, LONGEST_REMARK)), None);
    }

    pub(super) fn did(&mut self, line: String) {
        self.push(AgentEvent::Did(line), None);
    }

    pub(super) fn started(&mut self, id: String, command: String) {
        self.push(AgentEvent::Ran { command, succeeded: None }, Some(id));
    }

    pub(super) fn finished(&mut self, id: &str, has_succeeded: bool) {
        let at = self.ids.iter().rposition(|known| known.as_deref() == Some(id));
        if let Some(AgentEvent::Ran { succeeded, .. }) = at.map(|at| &mut self.kept[at]) {
            *succeeded = Some(has_succeeded);
        }
    }

    /// All but its last words, which the report has in full.
    pub(super) fn before_the_reply(mut self) -> Vec<AgentEvent> {
        if let Some(at) = self.kept.iter().rposition(|event| matches!(event, AgentEvent::Said(_))) {
            self.kept.remove(at);
        }
        self.kept
    }

    fn push(&mut self, event: AgentEvent, id: Option<String>) {
        if self.kept.len() == KEPT {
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
