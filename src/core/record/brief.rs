//! What the work is meant to be: the task, its issue, and all that a person has said since.

use super::named::{NAMED_LIMIT, named_scripts};
use crate::protocol::{Hit, Issue, Setup};

/// What an agent is told in full, whichever driver calls it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Brief {
    /// The task, or the person's edit of it.
    pub(crate) instruction: String,
    /// The tasks of the runs that this one follows, oldest first.
    pub(crate) earlier_tasks: Vec<String>,
    pub(crate) issue: Option<Issue>,
    /// Those of the latest search, best first.
    pub(crate) hits: Vec<Hit>,
    /// Oldest first.
    notes: Vec<Note>,
    /// The checks that the issue names, and then one more if it names too many.
    named_by_the_issue: Vec<String>,
    /// The same for the notes, all together.
    named_by_notes: Vec<String>,
    /// Those that were named in the runs that this one follows.
    named_earlier: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Note {
    text: String,
    /// A check that a reason for a rejection names is not thereby required.
    is_a_reason: bool,
}

impl Brief {
    pub(super) fn new(setup: &Setup) -> Self {
        let named_earlier = setup.follows.iter().flat_map(|earlier| &earlier.named_checks);
        Self {
            instruction: setup.task.clone(),
            earlier_tasks: setup.follows.iter().flat_map(|earlier| earlier.tasks.clone()).collect(),
            named_earlier: named_earlier.cloned().collect(),
            ..Self::default()
        }
    }

    /// Notes, answers and reasons, oldest first.
    pub(crate) fn said(&self) -> Vec<&str> {
        self.notes.iter().map(|note| note.text.as_str()).collect()
    }

    pub(super) fn has_heard(&self, text: &str) -> bool {
        self.notes.iter().any(|note| note.text == text)
    }

    /// The names of the checks that the issue or a person has asked for.
    pub(crate) fn named_checks(&self) -> impl Iterator<Item = &str> {
        let by_the_issue = self.named_by_the_issue.iter().take(NAMED_LIMIT);
        let by_notes = self.named_by_notes.iter().take(NAMED_LIMIT);
        self.named_earlier.iter().chain(by_the_issue).chain(by_notes).map(String::as_str)
    }

    pub(super) fn names_too_many_checks(&self) -> bool {
        self.named_by_the_issue.len() > NAMED_LIMIT || self.named_by_notes.len() > NAMED_LIMIT
    }

    pub(super) fn read(&mut self, issue: &Issue) {
        self.named_by_the_issue = issue.named_scripts();
        self.issue = Some(issue.clone());
    }

    pub(super) fn hear(&mut self, text: &str) {
        if !text.is_empty() {
            self.notes.push(Note { text: text.to_owned(), is_a_reason: false });
            self.find_named_checks();
        }
    }

    pub(super) fn hear_a_reason(&mut self, text: String) {
        self.notes.push(Note { text, is_a_reason: true });
    }

    /// Forgets the last `count` notes.
    pub(super) fn take_back(&mut self, count: usize) {
        self.notes.truncate(self.notes.len().saturating_sub(count));
        self.find_named_checks();
    }

    fn find_named_checks(&mut self) {
        let requests = self.notes.iter().filter(|note| !note.is_a_reason);
        self.named_by_notes = named_scripts(requests.map(|note| &*note.text), NAMED_LIMIT + 1);
    }
}

impl Issue {
    /// The checks that it names, and then one more if it names too many. Comments are left out:
    /// anyone can write one, and it would bind the run.
    pub(crate) fn named_scripts(&self) -> Vec<String> {
        named_scripts([&*self.title, &*self.body], NAMED_LIMIT + 1)
    }
}
