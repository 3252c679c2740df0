//! What a person's review needs of the tree: diffs and files to look at, and acting on a part.

use anyhow::{Context, Result, bail, ensure};

use super::Executor;
use crate::diff::{Diff, FileDiff};
use crate::protocol::{ChangeKind, Part, Pointer, Snapshot, Span};
use crate::view::{Trees, Until, format};

impl Trees for Executor {
    fn diff(&self, span: &Span, until: Until) -> Result<Diff> {
        let snapshots = &self.workdir()?.snapshots;
        let mut span = span.clone();
        if until == Until::Now {
            span.to.tree = snapshots.current_tree(&span.to)?;
        }
        let mut diff = snapshots.diff(&span, &self.masker)?;
        // A sandbox keeps empty hidden files in the tree for as long as a command runs.
        let is_a_placeholder = |FileDiff { change, hunks, binary, .. }: &FileDiff| {
            hunks.is_empty()
                && !binary
                && change.kind == ChangeKind::Added
                && change.path.starts_with('.')
        };
        diff.files.retain(|file| until == Until::EndOfSpan || !is_a_placeholder(file));
        snapshots.describe_for_review(&span, &mut diff)?;
        Ok(diff)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        self.workdir()?.snapshots.file(snapshot, path)?.context("the file is gone, or too large")
    }
}

/// The snapshots of a run that has ended.
pub(crate) struct SavedTrees {
    pub(crate) snapshots: crate::git::Snapshots,
    pub(crate) masker: crate::text::Masker,
}

impl Trees for SavedTrees {
    fn diff(&self, span: &Span, _: Until) -> Result<Diff> {
        let mut diff = self.snapshots.diff(span, &self.masker)?;
        self.snapshots.describe_for_review(span, &mut diff)?;
        Ok(diff)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        self.snapshots.file(snapshot, path)?.context("the file is gone, or too large")
    }
}

impl Executor {
    pub(super) fn drop_part(&self, pointer: &Pointer, spans: &[Span]) -> Result<Part> {
        let snapshots = &self.workdir()?.snapshots;
        let diff = snapshots.diff(&pointer.change, &self.masker)?;
        let (file, part) = locate(&diff, pointer).context("Nothing was dropped")?;
        let drop = || {
            ensure!(part.comment.is_empty(), "name one file or line, and nothing after it");
            let hunk = part.line.map(|line| file.hunk_at(line).with_context(|| no_hunk(file)));
            let hunk = hunk.transpose()?;
            snapshots.drop_part(&pointer.change, spans, file, hunk)?;
            Ok(hunk.map(|hunk| file.quote(hunk.lines.iter())).unwrap_or_default())
        };
        let code = drop().with_context(|| format!("{part} was not dropped"))?;
        Ok(Part { code, ..part })
    }

    pub(super) fn quote(&self, pointer: &Pointer) -> Result<Part> {
        let find = || {
            let diff = self.workdir()?.snapshots.diff(&pointer.change, &self.masker)?;
            let (file, part) = locate(&diff, pointer)?;
            ensure!(!part.comment.is_empty(), "write your comment after the path and line");
            let Some(line) = part.line else { return Ok(part) };
            let text =
                self.masker.decode(&self.file(&pointer.change.to, &part.path).unwrap_or_default());
            let code = file.widened(&text, usize::MAX).quote_around(line);
            Ok(Part { code: code.with_context(|| format!("the file has no line {line}"))?, ..part })
        };
        find().with_context(|| format!("Your comment `{}` was not taken", pointer.typed))
    }
}

fn locate<'a>(diff: &'a Diff, pointer: &Pointer) -> Result<(&'a FileDiff, Part)> {
    let Some(found) = diff.locate(&pointer.typed) else {
        let paths: Vec<_> = diff.files.iter().map(|file| file.change.path.clone()).collect();
        bail!("start with PATH or PATH:LINE, for a file of this change: {}", format::list(&paths));
    };
    Ok(found)
}

fn no_hunk(file: &FileDiff) -> String {
    let lines = file
        .hunks
        .iter()
        .map(|hunk| format!("{}-{}", hunk.numbers().start(), hunk.numbers().end()));
    match lines.collect::<Vec<_>>() {
        lines if lines.is_empty() => "it has no hunks, so name the file alone".into(),
        lines => format!(
            "there is no hunk at that line; the hunks are at lines {}",
            format::list(&lines)
        ),
    }
}
