//! What is checked out: a branch, its commit and that commit's tree.

use serde::{Deserialize, Serialize};

use super::Git;
use crate::protocol::TreeId;

/// What is checked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Absent when detached.
    pub(super) branch: Option<String>,
    /// Absent before the first commit.
    pub(super) commit: Option<String>,
    pub(super) tree: Option<TreeId>,
}

impl Head {
    /// Describes the switch, if `now` is on another branch, or is detached at another commit.
    pub(crate) fn switch_to(&self, now: &Self) -> Option<String> {
        let is_detached_elsewhere = now.branch.is_none() && self.commit != now.commit;
        if self.branch == now.branch && !is_detached_elsewhere {
            return None;
        }
        Some(format!("The checkout was switched from {} to {}", self.place(), now.place()))
    }

    /// The tree of the commit that is checked out now, if that is another one, made before `time`.
    pub(crate) fn left_for_an_older_commit(
        &self,
        git: &Git,
        time: jiff::Timestamp,
    ) -> Option<TreeId> {
        let line = git.line(&["log", "-1", "--no-show-signature", "--format=%H %T %ct"]).ok()?;
        let words: Vec<_> = line.split(' ').collect();
        let [commit, tree, commit_time] = words[..] else { return None };
        let is_older = commit_time.parse::<i64>().ok()? < time.as_second();
        let is_another = self.commit.as_deref() != Some(commit);
        (is_older && is_another).then(|| TreeId(tree.to_owned()))
    }

    /// Whether its commit has exactly the files of `tree`.
    pub(crate) fn has(&self, tree: &TreeId) -> bool {
        self.tree.as_ref() == Some(&tree.in_git())
    }

    /// The start of the commit's id, for a person to read.
    pub(super) fn short_commit(&self) -> String {
        match &self.commit {
            Some(commit) => commit.chars().take(10).collect(),
            None => "no commit".into(),
        }
    }

    fn place(&self) -> String {
        match &self.branch {
            Some(branch) => format!("branch {branch}"),
            None => format!("a detached HEAD at {}", self.short_commit()),
        }
    }
}
