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
    /// The files that the latest search found, best first.
    pub(crate) hits: Vec<Hit>,
    /// Oldest first.
    notes: Vec<Note>,
    /// The checks that the issue names, and then one more if it names too many.
    named_by_the_issue: Vec<String>,
    /// The checks that all the notes together name, and then one more if they name too many.
    named_by_notes: Vec<String>,
    /// The checks that were named in the runs that this one follows.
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
        let mut brief = Self { instruction: setup.task.clone(), ..Self::default() };
        if let Some(earlier) = &setup.follows {
            brief.earlier_tasks.clone_from(&earlier.tasks);
            brief.named_earlier.clone_from(&earlier.named_checks);
        }
        brief
    }

    /// Returns the person's notes, answers and reasons, oldest first.
    pub(crate) fn said(&self) -> Vec<&str> {
        self.notes.iter().map(|note| note.text.as_str()).collect()
    }

    /// Whether the person has already said exactly this.
    pub(super) fn has_note(&self, text: &str) -> bool {
        self.notes.iter().any(|note| note.text == text)
    }

    /// Returns the names of the checks that the issue or a person has asked for.
    pub(crate) fn named_checks(&self) -> impl Iterator<Item = &str> {
        let by_the_issue = self.named_by_the_issue.iter().take(NAMED_LIMIT);
        let by_notes = self.named_by_notes.iter().take(NAMED_LIMIT);
        self.named_earlier.iter().chain(by_the_issue).chain(by_notes).map(String::as_str)
    }

    /// Whether the issue or the notes name more checks than a run tracks.
    pub(super) fn names_too_many_checks(&self) -> bool {
        self.named_by_the_issue.len() > NAMED_LIMIT || self.named_by_notes.len() > NAMED_LIMIT
    }

    /// Records the issue that the run has read, and the checks that it names.
    pub(super) fn set_issue(&mut self, issue: &Issue) {
        self.named_by_the_issue = issue.named_scripts();
        self.issue = Some(issue.clone());
    }

    /// Adds what a person said, unless it is empty. Any check that it names becomes required.
    pub(super) fn add_note(&mut self, text: &str) {
        if !text.is_empty() {
            self.notes.push(Note { text: text.to_owned(), is_a_reason: false });
            self.find_named_checks();
        }
    }

    /// Adds the reason that a person gave for a rejection. It makes no check required.
    pub(super) fn add_reason(&mut self, text: String) {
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
    /// Returns the checks that the title and the body name, and then one more if they name too
    /// many.
    pub(crate) fn named_scripts(&self) -> Vec<String> {
        // Comments are left out: anyone can write one, and it would bind the run.
        named_scripts([&*self.title, &*self.body], NAMED_LIMIT + 1)
    }
}
