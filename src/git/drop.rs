//! Taking back the run's change to one file, or to one hunk of it.

use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::Snapshots;
use super::disk::Stamper;
use super::manifest::Stamp;
use super::repo_path::RepoPath;
use super::restore::Restore;
use super::undo::{FileState, Recorded};
use crate::diff::take_back::{Side, without_edits, without_hunk};
use crate::diff::{FileDiff, Hunk};
use crate::protocol::Span;

/// A file as it is, and as it would be if the run had never touched it.
struct History {
    name: RepoPath,
    stamp: Option<Stamp>,
    now: FileState,
    without_the_run: FileState,
    began: SystemTime,
}

impl Snapshots {
    /// `file` is from the diff of `change`, and `spans` are the stretches that were the run's own.
    pub(crate) fn drop_part(
        &self,
        change: &Span,
        spans: &[Span],
        file: &FileDiff,
        hunk: Option<&Hunk>,
    ) -> Result<()> {
        let new = self.history(&file.change.path, change, spans)?;
        let old = (file.old_path() != file.change.path)
            .then(|| self.history(file.old_path(), change, spans));
        let old = old.transpose()?;
        ensure!(
            old.is_none() || new.without_the_run == FileState::Absent,
            "it was renamed, and you have edited it too"
        );
        let origin = &old.as_ref().unwrap_or(&new).without_the_run;
        let writes = match (hunk, origin, &new.now) {
            (Some(hunk), FileState::File(_, before), FileState::File(mode, now))
                if mode.is_file() =>
            {
                let shown = |end, path| {
                    self.file(end, path)?.context("it is too large to drop one hunk of it")
                };
                let shown =
                    [shown(&change.from, file.old_path())?, shown(&change.to, &file.change.path)?];
                let [old_lines, new_lines] = hunk.ranges();
                let bytes = without_hunk(
                    &Side { shown: &shown[0], lines: old_lines, real: before },
                    &Side { shown: &shown[1], lines: new_lines, real: now },
                );
                let bytes = bytes.context(
                    "that hunk is not on disk as the diff shows it; drop the whole file",
                )?;
                vec![(&new, FileState::File(*mode, bytes))]
            }
            // The one hunk of a file that was added or deleted is all of it.
            _ => old.iter().chain([&new]).map(|it| (it, it.without_the_run.clone())).collect(),
        };
        ensure!(
            writes.iter().any(|(history, wanted)| history.now != *wanted),
            "the run did not make that change, or you have edited those lines since; to have an \
             earlier run's change taken back, say `revise`"
        );
        // A file that was renamed comes back before its new name goes.
        for (History { name, stamp, began, .. }, wanted) in writes {
            let file =
                if let FileState::File(mode, bytes) = wanted { Some((mode, bytes)) } else { None };
            Restore { name: name.clone(), now: *stamp, file, began: *began }.make(self)?;
        }
        Ok(())
    }

    fn history(&self, path: &str, change: &Span, spans: &[Span]) -> Result<History> {
        let (top, prefix) = (&self.repository.top, &self.repository.prefix);
        let changed = self.changed(&change.from.tree, &change.to.tree)?;
        let name = changed.into_iter().find(|name| name.seen_from(prefix) == path);
        let name = name.filter(|name| self.knows_the_authors || name.path().starts_with(prefix));
        let name = name.context("it is outside the folder that the run works in")?;
        let steps = self.steps(spans)?.remove(&name).unwrap_or_default();
        let shown = Recorded::of(&self.store.load(change.to.serial)?, &name);
        let blobs = self.blobs(steps.iter().flat_map(|it| [&it.from, &it.to]).chain([&shown]))?;
        let state = |side| match self.state(side, &blobs)? {
            FileState::Unknown(reason, _) => bail!("{reason}"),
            known => Ok(known),
        };
        let stamp = Stamper::new(top).stamp(&name)?;
        let now = FileState::on_disk(&top.join(name.path()), stamp, &steps);
        ensure!(now == state(&shown)?, "it has changed since the card showed it; look at it again");
        let mut without_the_run = now.clone();
        for step in steps.iter().rev() {
            without_the_run = step_back(state(&step.from)?, &state(&step.to)?, without_the_run);
        }
        let began = steps.first().map_or_else(SystemTime::now, |step| step.began);
        Ok(History { name, stamp, now, without_the_run, began })
    }
}

/// `now`, less the step from `from` to `to`. Only text can be taken apart.
fn step_back(from: FileState, to: &FileState, now: FileState) -> FileState {
    fn text(state: &FileState) -> Option<&[u8]> {
        match state {
            FileState::Absent => Some(&[]),
            FileState::File(mode, bytes) if mode.is_file() && !bytes.contains(&0) => Some(bytes),
            _ => None,
        }
    }
    match (&now, to, [&from, to, &now].map(text)) {
        _ if now == *to => from,
        (
            FileState::File(mode, _),
            FileState::File(mode_then, _),
            [Some(before), Some(after), Some(bytes)],
        ) => {
            let mode = match &from {
                FileState::File(first, _) if mode == mode_then => first,
                _ => mode,
            };
            FileState::File(*mode, without_edits(before, after, bytes))
        }
        _ => now,
    }
}
