//! What the diagnostic log says of a journal: a line for each entry, without its prompts or output.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use tracing::debug;

use crate::protocol::{Entry, Event, Id, Outcome, Reply};

/// Logs the entries of one run.
pub(super) struct EventLog {
    /// The start of the run's id, since a backlog has many runs in one log.
    run: String,
    /// The cards and effects that have not ended.
    open: BTreeMap<Id, Opened>,
}

struct Opened {
    label: String,
    ms: u64,
}

impl EventLog {
    /// Starts logging the journal at `path`, whose folder has the run's id as its name.
    pub(super) fn of(path: &Path) -> Self {
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        Self { run: folder.to_string_lossy().chars().take(8).collect(), open: BTreeMap::new() }
    }

    /// Logs an entry that has just been written.
    pub(super) fn add(&mut self, entry: &Entry) {
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return;
        }
        let run = self.run.clone();
        match &entry.event {
            Event::Started(setup) => {
                let kind = kind_of(&setup.work.kind());
                debug!(run, kind, repo = %setup.repo.display(), "event started");
            }
            Event::Resumed(_) => debug!(run, "event resumed"),
            Event::Decided(decision) => debug!(run, kind = kind_of(decision), "event decided"),
            Event::Asked(id, card) => {
                self.open.insert(*id, Opened { label: card.title.clone(), ms: entry.ms });
                debug!(run, id = id.0, label = card.title, "event asked");
            }
            Event::Answered(id, reply) => {
                let (label, ms) = self.close(*id, entry.ms);
                let reply = match reply {
                    Reply::Said(said) => kind_of(&said.word),
                    other => kind_of(other),
                };
                debug!(run, id = id.0, reply, ms, label, "event answered");
            }
            Event::Told(_) => debug!(run, "event told"),
            Event::Began(id, request) => {
                self.open.insert(*id, Opened { label: request.label.clone(), ms: entry.ms });
                let effect = kind_of(&request.effect);
                let authority = kind_of(&request.authority);
                debug!(run, id = id.0, effect, authority, label = request.label, "event began");
            }
            Event::Ended(id, outcome) => {
                let (label, ms) = self.close(*id, entry.ms);
                let cause = if let Outcome::Failed(cause) = outcome { Some(cause) } else { None };
                debug!(run, id = id.0, outcome = kind_of(outcome), ms, label, cause, "event ended");
            }
            Event::Signalled(signal) => debug!(run, signal = kind_of(signal), "event signalled"),
            Event::Closed(ending) => {
                let status = ending.status.name();
                debug!(run, status, exit = ending.exit_code, ms = entry.ms, "event closed");
            }
        }
    }

    /// The label of a card or an effect, and how long it took, unless an earlier process began it.
    fn close(&mut self, id: Id, now_ms: u64) -> (Option<String>, Option<u64>) {
        match self.open.remove(&id) {
            Some(opened) => (Some(opened.label), Some(now_ms.saturating_sub(opened.ms))),
            None => (None, None),
        }
    }
}

/// The name under which the journal stores this variant of an enum.
fn kind_of(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(Value::String(name)) => name,
        Ok(Value::Object(fields)) => fields.keys().next().cloned().unwrap_or_default(),
        _ => String::new(),
    }
}
