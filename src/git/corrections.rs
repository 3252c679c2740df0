//! The person's edits to a run's own lines, such as a conflict that they resolved.
//!
//! A pull request leaves the person's edits out. Without these it would hold lines that they removed
//! before they accepted the work.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::differ::Differ;
use super::repo_path::RepoPath;
use super::repository::{Repository, is_missing};
use super::tree::{Index, TreeEdits, entries};
use crate::diff::take_back::revises_the_edits;
use crate::protocol::{Snapshot, Span, TreeId};

/// The files in which a person has corrected a run's work.
#[derive(Default)]
pub(crate) struct Corrections {
    pub(crate) paths: Vec<String>,
    /// What to do to the proposal so that it has those files as they were accepted.
    pub(crate) spans: Vec<Span>,
}

/// Compares a proposal with the work that was accepted.
pub(crate) struct CorrectionFinder<'a> {
    pub(super) repository: &'a Repository,
    pub(super) differ: Differ<'a>,
    pub(super) scratch_folder: &'a Path,
}

impl CorrectionFinder<'_> {
    /// Finds the files whose change from `committed` to `proposed` is not what was accepted. `work`
    /// runs from the start of the work to the accepted tree, and `own` are the run's parts of that.
    pub(crate) fn find(
        &self,
        committed: &TreeId,
        proposed: &TreeId,
        work: &Span,
        own: &[Span],
    ) -> Result<Corrections> {
        let start = work.from.tree.in_git();
        let accepted = work.to.tree.in_git();
        let candidates = self.candidates(committed, proposed, &accepted, own)?;
        let mut names = self.corrected_among(&candidates, committed, proposed, &accepted)?;
        if names.is_empty() {
            return Ok(Corrections::default());
        }
        for [old, new] in self.differ.renames(proposed, &accepted)? {
            if names.contains(&old) {
                names.insert(new);
            }
        }

        let mut spans = Vec::new();
        // The run's own edits to these files come out, and their whole change goes in.
        for (tree, source) in [(proposed, committed), (&start, &accepted)] {
            let from = Snapshot { tree: tree.clone(), ..work.to.clone() };
            let to = Snapshot { tree: self.with_files_of(tree, source, &names)?, ..from.clone() };
            spans.push(Span { from, to });
        }
        let paths = names.iter().map(|name| self.repository.shown(name)).collect();
        Ok(Corrections { paths, spans })
    }

    /// Lists the files that the run edited, that the proposal changes, and that were accepted in
    /// another form.
    fn candidates(
        &self,
        committed: &TreeId,
        proposed: &TreeId,
        accepted: &TreeId,
        own: &[Span],
    ) -> Result<Vec<RepoPath>> {
        let mut names = self.differ.changed(proposed, accepted)?;
        if names.is_empty() {
            return Ok(names);
        }
        let mut edited = BTreeSet::new();
        for span in own {
            edited.extend(self.differ.changed_in(span)?);
        }
        let in_the_proposal: BTreeSet<_> =
            self.differ.changed(committed, proposed)?.into_iter().collect();
        names.retain(|name| edited.contains(name) && in_the_proposal.contains(name));
        Ok(names)
    }

    /// Returns those of the `candidates` in which the person has edited the run's own work.
    fn corrected_among(
        &self,
        candidates: &[RepoPath],
        committed: &TreeId,
        proposed: &TreeId,
        accepted: &TreeId,
    ) -> Result<BTreeSet<RepoPath>> {
        let names: Vec<_> = candidates.iter().collect();
        let before = self.repository.ids_in(committed, &names)?;
        let after = self.repository.ids_in(proposed, &names)?;
        let later = self.repository.ids_in(accepted, &names)?;
        let ids = before.iter().chain(&after).chain(&later).map(String::as_str);
        let blobs = self.repository.blobs(&ids.filter(|id| !is_missing(id)).collect())?;

        let mut corrected = BTreeSet::new();
        for (index, name) in candidates.iter().enumerate() {
            let bytes_in = |ids: &[String]| blobs.get(ids.get(index)?);
            let is_corrected = match (bytes_in(&before), bytes_in(&after), bytes_in(&later)) {
                (Some(before), Some(after), Some(later)) => revises_the_edits(before, after, later),
                // Any edit to a file that the run added counts, and so does removing or restoring one.
                (_, after, later) => after != later,
            };
            if is_corrected {
                corrected.insert(name.clone());
            }
        }
        Ok(corrected)
    }

    /// Returns `tree` with the files `names` as `source` has them.
    fn with_files_of(
        &self,
        tree: &TreeId,
        source: &TreeId,
        names: &BTreeSet<RepoPath>,
    ) -> Result<TreeId> {
        let mut edits = TreeEdits::default();
        let mut absent = names.clone();
        for entry in entries(&self.repository.git, source)? {
            if absent.remove(&entry.name) {
                edits.set(&entry.name, &entry.mode, &entry.id);
            }
        }
        edits.remove.extend(absent);
        Index::of(Some(tree), self.repository, self.scratch_folder)?.edit(edits)
    }
}
