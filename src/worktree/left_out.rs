//! What the original has and a copy lacks, for a person to read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::text::safe_line;

const EXAMPLES: usize = 5;

/// Why a copy lacks a file. The card lists the reasons in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    Secret,
    TooLarge,
    TiedToItsPath,
    LinkedWorktree,
    NotAFile,
    Unreadable,
    NotNeeded,
}

/// The paths that a copy lacks, from the top, by the reason.
#[derive(Default)]
pub(crate) struct LeftOut(BTreeMap<Reason, BTreeSet<PathBuf>>);

impl LeftOut {
    pub(super) fn add(&mut self, reason: Reason, path: &Path) {
        self.0.entry(reason).or_default().insert(path.to_owned());
    }

    /// The files that may hold a secret.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.get(&Reason::Secret).into_iter().flatten()
    }

    /// A sentence for each reason, with the first few of its paths.
    pub(crate) fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for (reason, paths) in &self.0 {
            let examples =
                paths.iter().take(EXAMPLES).map(|path| safe_line(&path.to_string_lossy()));
            let mut list = examples.collect::<Vec<_>>().join(", ");
            if paths.len() > EXAMPLES {
                list += &format!(" and {} more", paths.len() - EXAMPLES);
            }
            sentences.push(format!("{}: {list}.", reason.in_words()));
        }
        sentences
    }
}

impl Reason {
    fn in_words(self) -> &'static str {
        match self {
            Self::Secret => "Files that may hold a secret, and that `copy` does not name",
            Self::TooLarge => "Over 1 GiB, so only linked, and read-only for checks",
            Self::TiedToItsPath => "Build folders that work only where they were made",
            Self::LinkedWorktree => "Other worktrees of a repository",
            Self::NotAFile => "Sockets and pipes",
            Self::Unreadable => "Files that cannot be read",
            Self::NotNeeded => "Listed in `not_needed`",
        }
    }
}
