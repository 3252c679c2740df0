//! What a person's review needs of the tree: diffs and files to look at, and acting on a part.

use anyhow::{Context, Result, bail, ensure};

use super::Executor;
use crate::diff::{Diff, FileDiff, Hunk};
use crate::git::Snapshots;
use crate::protocol::{ChangeKind, Part, Pointer, Snapshot, Span};
use crate::text::Masker;
use crate::view::{Trees, Until, format};

impl Trees for Executor {
    fn diff(&self, span: &Span, until: Until) -> Result<Diff> {
        let snapshots = &self.workdir()?.snapshots;
        let mut span = span.clone();
        if until == Until::Now {
            span.to.tree = snapshots.current_tree(&span.to)?;
        }
        let mut diff = snapshots.differ().diff(&span, &self.masker)?;
        if until != Until::EndOfSpan {
            diff.files.retain(|file| !is_a_placeholder(file));
        }
        snapshots.annotator().describe_for_review(&span, &mut diff)?;
        Ok(diff)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        read_file(&self.workdir()?.snapshots, snapshot, path)
    }
}

/// Reads diffs and files from the snapshots of a run that has ended.
pub(crate) struct SavedTrees {
    pub(crate) snapshots: Snapshots,
    pub(crate) masker: Masker,
}

impl Trees for SavedTrees {
    fn diff(&self, span: &Span, _: Until) -> Result<Diff> {
        let mut diff = self.snapshots.differ().diff(span, &self.masker)?;
        self.snapshots.annotator().describe_for_review(span, &mut diff)?;
        Ok(diff)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        read_file(&self.snapshots, snapshot, path)
    }
}

/// Whether `file` is one of the empty hidden files that a sandbox keeps in the tree while a command runs.
fn is_a_placeholder(file: &FileDiff) -> bool {
    file.hunks.is_empty()
        && !file.binary
        && file.change.kind == ChangeKind::Added
        && file.change.path.starts_with('.')
}

fn read_file(snapshots: &Snapshots, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
    snapshots.contents().file(snapshot, path)?.context("the file is gone, or too large")
}

impl Executor {
    /// Takes the file or hunk that `pointer` names out of the change, and returns what went.
    pub(super) fn drop_part(&self, pointer: &Pointer, spans: &[Span]) -> Result<Part> {
        let snapshots = &self.workdir()?.snapshots;
        let diff = snapshots.differ().diff(&pointer.change, &self.masker)?;
        let (file, part) = locate(&diff, pointer).context("Nothing was dropped")?;

        let not_dropped = || format!("{part} was not dropped");
        let hunk = hunk_to_drop(file, &part).with_context(not_dropped)?;
        snapshots
            .dropper()
            .drop_part(&pointer.change, spans, file, hunk)
            .with_context(not_dropped)?;

        let code = hunk.map(|hunk| file.quote(hunk.lines.iter())).unwrap_or_default();
        Ok(Part { code, ..part })
    }

    /// Finds the part of the change that a comment is about, with the code around its line.
    pub(super) fn quote(&self, pointer: &Pointer) -> Result<Part> {
        self.find_commented_part(pointer)
            .with_context(|| format!("Your comment `{}` was not taken", pointer.typed))
    }

    fn find_commented_part(&self, pointer: &Pointer) -> Result<Part> {
        let diff = self.workdir()?.snapshots.differ().diff(&pointer.change, &self.masker)?;
        let (file, part) = locate(&diff, pointer)?;
        ensure!(!part.comment.is_empty(), "write your comment after the path and line");
        let Some(line) = part.line else { return Ok(part) };

        let bytes = self.file(&pointer.change.to, &part.path).unwrap_or_default();
        let code = file
            .widened(&self.masker.decode(&bytes), usize::MAX)
            .quote_around(line)
            .with_context(|| format!("the file has no line {line}"))?;
        Ok(Part { code, ..part })
    }
}

fn locate<'a>(diff: &'a Diff, pointer: &Pointer) -> Result<(&'a FileDiff, Part)> {
    let Some(found) = diff.locate(&pointer.typed) else {
        let paths: Vec<_> = diff.files.iter().map(|file| file.change.path.clone()).collect();
        bail!("start with PATH or PATH:LINE, for a file of this change: {}", format::list(&paths));
    };
    Ok(found)
}

/// Returns the hunk that `part` names, or `None` if it names the whole file.
fn hunk_to_drop<'a>(file: &'a FileDiff, part: &Part) -> Result<Option<&'a Hunk>> {
    ensure!(part.comment.is_empty(), "name one file or line, and nothing after it");
    let Some(line) = part.line else { return Ok(None) };
    if let Some(hunk) = file.hunk_at(line) {
        return Ok(Some(hunk));
    }

    ensure!(!file.hunks.is_empty(), "it has no hunks, so name the file alone");
    let ranges: Vec<_> = file
        .hunks
        .iter()
        .map(|hunk| format!("{}-{}", hunk.numbers().start(), hunk.numbers().end()))
        .collect();
    bail!("there is no hunk at that line; the hunks are at lines {}", format::list(&ranges))
}
