//! The whole task: a run's own change together with the earlier work that it builds on. The
//! verdict, the list of files and the diff at a card are all of this.

use crate::protocol::{EarlierWork, Setup, Span, TaskChange, TreeId};

/// The earlier work of a run that has any.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskLog {
    pub(crate) earlier: Option<EarlierWork>,
    /// As last surveyed. Absent until a survey has taken `earlier` out of the run's current base.
    pub(super) change: Option<TaskChange>,
    /// The earlier work or the base has changed since the last survey.
    pub(crate) is_stale: bool,
}

impl TaskLog {
    pub(super) fn new(setup: &Setup) -> Self {
        // A pull request holds just what its base lacks, whichever run made that.
        let earlier = match setup.work.flow().and_then(|flow| flow.pull.as_ref()) {
            Some(terms) => terms.carried_work.clone(),
            None => setup.follows.as_ref().and_then(|earlier| earlier.work.clone()),
        };
        Self { is_stale: earlier.is_some(), earlier, change: None }
    }

    /// Returns the tree that the task began with, if the run builds on earlier work.
    pub(crate) fn origin(&self) -> Option<&TreeId> {
        self.change.as_ref().map(|change| &change.origin)
    }

    /// Replaces the earlier work, and has the next survey work out the task's change afresh.
    pub(super) fn build_on(&mut self, earlier: Option<EarlierWork>) {
        if self.earlier != earlier {
            *self = Self { earlier, change: None, is_stale: true };
        }
    }

    /// Takes in that the run's own change, which was `own`, now has a newer base.
    pub(super) fn rebased(&mut self, own: &Span) {
        let Some(change) = self.change.take() else { return };
        self.is_stale = true;
        // This run keeps both of these trees, even if the earlier runs have been pruned.
        if let Some(earlier) = &mut self.earlier {
            earlier.from = change.origin;
            earlier.to = own.from.tree.clone();
        }
    }

    /// Forgets the earlier work, so that a round of fixes for an open pull request is weighed
    /// against what its reviewers have seen.
    pub(super) fn published(&mut self) {
        self.earlier = None;
    }

    /// Takes in the task's change from a survey. With none, the last one still holds.
    pub(super) fn surveyed(&mut self, change: Option<&TaskChange>) {
        self.is_stale = false;
        if change.is_some() {
            self.change = change.cloned();
        }
    }
}
