//! The worktree, as the surveys have found it.

use crate::protocol::{Cause, Changes, Flag, Snapshot, Span, Survey, TreeId};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tree {
    /// The commit that the change is made on.
    pub(super) base: String,
    /// From that commit's tree to the latest snapshot.
    pub(super) so_far: Option<Span>,
    /// How many surveys have found it moved.
    pub(super) moves: u32,
    /// Whatever ran since the last survey that may have changed it.
    pub(super) owed: Option<Cause>,
    /// As the last review saw it.
    pub(super) reviewed: Option<Snapshot>,
    /// What the latest step to change anything changed.
    pub(super) last_change: Option<Span>,
    pub(super) whole_run: Changes,
    pub(super) patch: String,
    pub(super) flags: Vec<Flag>,
    pub(super) by_products: Vec<String>,
    /// What agents wrote where git ignores it.
    pub(super) ignored: Vec<String>,
}

impl Tree {
    pub(super) fn on(commit: &str) -> Self {
        Self { base: commit.to_owned(), ..Self::default() }
    }

    pub(super) fn current(&self) -> Option<&Snapshot> {
        self.so_far.as_ref().map(|span| &span.to)
    }

    pub(super) fn id(&self) -> Option<&TreeId> {
        self.current().map(|snapshot| &snapshot.tree)
    }

    pub(super) fn surveyed(&mut self, survey: &Survey) {
        let now = &survey.snapshot;
        let so_far = self.so_far.get_or_insert_with(|| Span { from: now.clone(), to: now.clone() });
        self.moves += u32::from(so_far.to.tree != now.tree);
        (so_far.to, self.owed) = (now.clone(), None);
        if let Some(changes) = &survey.whole_run {
            (self.whole_run, self.patch) = (changes.clone(), survey.patch.clone());
        }
        if let Some(flags) = &survey.flags {
            self.flags = flags.clone();
        }
        self.by_products = survey.by_products.clone();
        self.ignored.retain(|path| !survey.no_longer_ignored.contains(path));
        self.ignored.extend(survey.newly_ignored.iter().cloned());
    }

    pub(super) fn rebased(&mut self, commit: &str, tree: &TreeId) {
        self.base = commit.to_owned();
        if let Some(so_far) = &mut self.so_far {
            so_far.from.tree = tree.clone();
        }
    }
}
