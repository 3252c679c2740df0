//! The marks by which a pull request remembers which comments we have answered.
//!
//! Each reply of ours ends in a hidden line that lists what it answers. So the forge itself
//! remembers, and neither a kill nor a second run answers anything twice.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::protocol::ReviewComment;

const MARK_START: &str = "<!-- dev-agent answers ";
const MARK_END: &str = "-->";

/// The ids of the comments and commits that our replies have answered.
pub(super) struct Answered(BTreeSet<String>);

impl Answered {
    /// Collects the marks in the comments of `our_login`. Those of anyone else could be forged.
    pub(super) fn from_marks<'a>(
        comments: impl Iterator<Item = &'a ReviewComment>,
        our_login: &str,
    ) -> Self {
        let mut ids = BTreeSet::new();
        for comment in comments {
            if comment.author == our_login
                && let Some(marked) = marked_ids(&comment.text)
            {
                ids.extend(marked.split_whitespace().map(str::to_owned));
            }
        }
        Self(ids)
    }

    /// Whether `comment`, as it now reads, has been answered.
    pub(super) fn has_comment(&self, comment: &ReviewComment) -> bool {
        // A reply that names no version, as those of release 0.1.0, answers every version.
        let any_version = comment.id.split('.').next().unwrap_or_default();
        self.0.contains(&comment.id) || self.0.contains(any_version)
    }

    /// Whether a reply has been posted for `commit`.
    pub(super) fn has_commit(&self, commit: &str) -> bool {
        self.0.contains(commit)
    }
}

/// Ends `text` with the mark of a reply to these `ids`, which are separated by spaces.
pub(super) fn with_a_mark(text: &str, ids: &str) -> String {
    format!("{text}\n\n{MARK_START}{ids} {MARK_END}")
}

/// Whether `text` ends in the mark of a reply.
pub(super) fn has_a_mark(text: &str) -> bool {
    marked_ids(text).is_some()
}

fn marked_ids(text: &str) -> Option<&str> {
    let last_line = text.trim_end().lines().next_back()?;
    last_line.strip_prefix(MARK_START)?.strip_suffix(MARK_END)
}

/// Adds a hash of a comment's text to its id, so that an edit needs a new answer.
pub(super) fn add_version(comment: &mut ReviewComment) {
    // Bots edit their comments at every push.
    if !comment.author.ends_with("[bot]") {
        let digest = Sha256::digest(comment.text.trim());
        comment.id += &format!(".{}", hex::encode(&digest[..4]));
    }
}
