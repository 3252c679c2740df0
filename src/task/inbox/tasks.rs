//! Which runs are one task: a run with its follow-ups and its pull request, or every try at one ticket.

use std::collections::HashMap;

use super::scan::Entry;
use crate::view::Activity;

/// The runs that a person sees as one piece of work.
pub(super) struct Task<'a> {
    /// That of its first run, even if that has been removed.
    id: &'a str,
    /// Oldest first, and never none.
    pub(super) runs: Vec<&'a Entry>,
}

/// The tasks of `entries`, oldest first.
pub(super) fn tasks<'a>(entries: &[&'a Entry]) -> Vec<Task<'a>> {
    let mut oldest_first = entries.to_vec();
    oldest_first.sort_by_key(|entry| entry.header.as_ref().map(|header| header.started));
    let mut tasks: Vec<Task<'_>> = Vec::new();
    let mut index_by_run = HashMap::new();
    let mut index_by_ticket = HashMap::new();
    for entry in oldest_first {
        let header = entry.header.as_ref();
        let follows = header.and_then(|header| header.follows.as_deref());
        // A file's name can be used again for other work, which then has another title.
        let ticket =
            header.and_then(|header| Some((&header.repo, header.ticket.as_ref()?, &header.task)));

        let index = if let Some(index) = follows.and_then(|run| index_by_run.get(run)) {
            *index
        } else if let Some(index) = ticket.and_then(|ticket| index_by_ticket.get(&ticket)) {
            *index
        } else {
            tasks.push(Task { id: follows.unwrap_or(&entry.folder.id), runs: Vec::new() });
            tasks.len() - 1
        };
        tasks[index].runs.push(entry);

        index_by_run.insert(entry.folder.id.as_str(), index);
        if let Some(run) = follows {
            index_by_run.insert(run, index);
        }
        if let Some(ticket) = ticket {
            index_by_ticket.insert(ticket, index);
        }
    }
    tasks
}

/// For each run's id, the id of its task.
pub(crate) fn task_ids<'a>(entries: &[&'a Entry]) -> HashMap<&'a str, &'a str> {
    let mut ids = HashMap::new();
    for task in tasks(entries) {
        ids.extend(task.runs.iter().map(|run| (run.folder.id.as_str(), task.id)));
    }
    ids
}

impl<'a> Task<'a> {
    /// The run that speaks for it: one that waits, or else one that works, or else the newest. A task
    /// that was discarded has none.
    pub(super) fn lead(&self) -> Option<&'a Entry> {
        let listed = self.runs.iter().copied().filter(|run| !run.is_discarded);
        listed.max_by_key(|run| (run.activity() == Activity::Waiting, run.is_live()))
    }
}
