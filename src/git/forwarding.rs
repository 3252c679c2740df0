//! Methods that only forward to a part of [`Snapshots`] or of [`Worktree`]. Call the part instead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::{Binaries, Conflict, Console, Markers, MovedSubmodule, Snapshots, TreePaths, Worktree};
use crate::diff::{Diff, FileDiff, Hunk};
use crate::process::Writes;
use crate::protocol::{
    Changes, Command, CommandReport, EarlierWork, Fingerprint, LandRequest, Landing, Leak,
    Snapshot, Span, TreeId, UndoReport,
};
use crate::text::{Masker, Scanner};

impl Snapshots {
    pub(crate) fn changes(&self, span: &Span) -> Result<Changes> {
        self.differ().changes(span)
    }

    pub(crate) fn changes_on_disk(&self, span: &Span) -> Result<Changes> {
        self.differ().changes_on_disk(span)
    }

    pub(crate) fn diff(&self, span: &Span, masker: &Masker) -> Result<Diff> {
        self.differ().diff(span, masker)
    }

    pub(crate) fn patch(&self, span: &Span, binaries: Binaries) -> Result<Vec<u8>> {
        self.differ().patch(span, binaries)
    }

    pub(crate) fn changed_matching(&self, span: &Span, patterns: &[String]) -> Result<Vec<String>> {
        self.differ().changed_matching(span, patterns)
    }

    pub(crate) fn differences_between(
        &self,
        snapshot: &Snapshot,
        to: Snapshot,
    ) -> Result<Vec<String>> {
        self.differ().differences_between(snapshot, to)
    }

    pub(crate) fn differences_from(
        &self,
        snapshot: &Snapshot,
        other: &TreeId,
    ) -> Result<Vec<String>> {
        self.differ().differences_from(snapshot, other)
    }

    pub(crate) fn unlike(&self, snapshot: &Snapshot, other: &Snapshot) -> Result<Vec<String>> {
        self.differ().unlike(snapshot, other)
    }

    pub(crate) fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Option<Vec<u8>>> {
        self.contents().file(snapshot, path)
    }

    pub(crate) fn fingerprints(&self, span: &Span) -> Result<Vec<Fingerprint>> {
        self.contents().fingerprints(span)
    }

    pub(crate) fn collect(
        &self,
        span: &Span,
        patterns: &[String],
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        self.contents().collect(span, patterns, folder)
    }

    pub(crate) fn unmet(&self, snapshot: &Snapshot, patterns: &[String]) -> Result<Vec<String>> {
        self.contents().unmet(snapshot, patterns)
    }

    pub(crate) fn moved_submodules(&self, span: &Span) -> Result<Vec<MovedSubmodule>> {
        self.both_ends().moved_submodules(span)
    }

    pub(crate) fn write_both_ends(
        &self,
        span: &Span,
        folders: [&Path; 2],
    ) -> Result<Vec<(PathBuf, String)>> {
        self.both_ends().write(span, folders[0], folders[1])
    }

    pub(crate) fn describe_for_review(&self, span: &Span, diff: &mut Diff) -> Result<()> {
        self.annotator().describe_for_review(span, diff)
    }

    pub(crate) fn added_secrets(&self, span: &Span, scanner: &Scanner) -> Result<Vec<Leak>> {
        self.leaks().added_secrets(span, scanner)
    }

    pub(crate) fn leaks_in_history(
        &self,
        commits: &[String; 2],
        private: &[&str],
        scanner: &Scanner,
    ) -> Result<Vec<Leak>> {
        self.leaks().leaks_in_history(commits, private, scanner)
    }

    pub(crate) fn less_what_stays_out(
        &self,
        spans: Vec<Span>,
        last: &Snapshot,
    ) -> Result<Vec<Span>> {
        self.leaks().less_what_stays_out(spans, last)
    }

    pub(crate) fn exposed(&self, first: &Snapshot, now: &Snapshot) -> Result<Vec<Leak>> {
        self.leaks().exposed(first, now)
    }

    pub(crate) fn undo(&self, spans: &[Span], only: &[String]) -> Result<UndoReport> {
        self.undoer().undo(spans, only)
    }

    pub(crate) fn preview_undo(&self, spans: &[Span], only: &[String]) -> Result<UndoReport> {
        self.undoer().preview_undo(spans, only)
    }

    pub(crate) fn drop_part(
        &self,
        change: &Span,
        spans: &[Span],
        file: &FileDiff,
        hunk: Option<&Hunk>,
    ) -> Result<()> {
        self.dropper().drop_part(change, spans, file, hunk)
    }

    pub(crate) fn merge_in(
        &self,
        change: &Span,
        seen: &Snapshot,
        protect: &[String],
        markers: Markers,
    ) -> Result<Vec<Conflict>> {
        self.merger().merge_in(change, seen, protect, markers)
    }

    pub(crate) fn paths(&self, snapshot: &Snapshot) -> Result<TreePaths> {
        self.twin().paths(snapshot)
    }

    pub(crate) fn correct_copy(&self, top: &Path, snapshot: &Snapshot) -> Result<()> {
        self.twin().correct_copy(top, snapshot)
    }

    pub(crate) fn adopt(&self, original: &Snapshot) -> Result<Snapshot> {
        self.twin().adopt(original)
    }

    pub(crate) fn overwrite(&self, span: &Span) -> Result<Vec<PathBuf>> {
        self.twin().overwrite(span)
    }

    pub(crate) fn watch<T>(
        &self,
        snapshot: &Snapshot,
        check: &Command,
        run: impl FnOnce() -> T,
        on_a_copy: impl FnOnce(Vec<String>) -> Result<Vec<String>>,
    ) -> Result<(T, Vec<String>)> {
        self.watcher().watch(snapshot, check, run, on_a_copy)
    }

    pub(crate) fn writes(&self, snapshot: &Snapshot) -> Result<Option<Writes>> {
        self.watcher().writes(snapshot)
    }

    pub(crate) fn origin(&self, work: &EarlierWork, base: &TreeId) -> Result<TreeId> {
        self.origins().origin(work, base)
    }

    pub(crate) fn keep(&self, tree: &TreeId, own: &TreeId) -> Result<()> {
        self.origins().keep(tree, own)
    }

    pub(crate) fn drop_stale_bytecode(&self, snapshot: &Snapshot) -> Result<()> {
        self.bytecode().drop_stale(snapshot)
    }
}

impl Worktree {
    pub(crate) fn move_files(&self, from: &str, to: &str) -> Result<()> {
        self.mover().move_files(from, to)
    }

    pub(crate) fn move_to(&self, from: &str, to: &str) -> Result<Landing> {
        self.mover().move_to(from, to)
    }

    pub(crate) fn move_to_the_tip(&self, base: &str) -> Result<Option<Landing>> {
        self.mover().move_to_the_tip(base)
    }

    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        self.ignored_files().list()
    }

    pub(crate) fn require_no_copy_in(
        &self,
        request: &LandRequest,
        copy: &[String],
        snapshots: &Snapshots,
    ) -> Result<()> {
        self.ignored_files().require_no_copy_in(request, copy, snapshots)
    }

    pub(crate) fn original(&self, neighbour: &Path) -> PathBuf {
        self.neighbours().original(neighbour)
    }

    pub(crate) fn accept_neighbours(&self) {
        self.neighbours().accept();
    }

    pub(crate) fn edited_neighbours(&self, neighbours: &[PathBuf]) -> Vec<PathBuf> {
        self.neighbours().edited(neighbours)
    }

    pub(crate) fn lacking_neighbours(&self, text: &str) -> BTreeSet<PathBuf> {
        self.neighbours().lacking(text)
    }

    pub(crate) fn keeps_the_commit_saying(
        &self,
        line: &str,
        since: Timestamp,
        head: &str,
    ) -> Result<bool> {
        self.tickets().keeps_the_commit_saying(line, since, head)
    }

    pub(crate) fn has_file(&self, commit: &str, path: &Path) -> Result<bool> {
        self.tickets().has_file(commit, path)
    }

    pub(crate) fn holds(&self, commit: &str, path: &Path) -> Result<bool> {
        self.tickets().holds(commit, path)
    }

    pub(crate) fn try_message(
        &self,
        message: (&str, bool),
        target: &str,
        console: &Console<'_>,
    ) -> Result<CommandReport> {
        self.committer(console).try_message(message.0, message.1, target)
    }
}
