//! Keeping what a person has dropped out of a builder's next attempt.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

use super::Executor;
use super::links::read_without_links;
use crate::diff::take_back::{Rewritten, without_what_was_dropped};
use crate::files;
use crate::protocol::{ChangeKind, Span, WorkerReport};
use crate::text::safe_line;

/// A file that a drop changed. Each text is absent where there was no such file.
struct DroppedFrom {
    path: String,
    with_the_part: Option<Vec<u8>>,
    without_the_part: Option<Vec<u8>>,
    before_the_call: Option<Vec<u8>>,
    permissions: Option<fs::Permissions>,
}

impl Executor {
    /// Does `work`, and takes out again whatever it wrote of what the `drops` took out.
    pub(super) fn keeping_drops_out(
        &self,
        drops: &[Span],
        work: impl FnOnce() -> Result<WorkerReport>,
    ) -> Result<WorkerReport> {
        let root = &self.workdir()?.root;
        let files = self.files_changed_by(drops)?;
        let mut report = work()?;
        for file in files {
            if let Some(warning) = self.drop_again(&file, root)? {
                report.warnings.push(warning);
            }
        }
        Ok(report)
    }

    /// Takes the dropped part out of `file` if it has come back. Returns what the person must be told.
    fn drop_again(&self, file: &DroppedFrom, root: &Path) -> Result<Option<String>> {
        let now = read_without_links(root, &file.path);
        let name = safe_line(&file.path);
        let Some(contents) = file.without_the_drop(now.as_deref()) else {
            let was_dropped_whole =
                file.without_the_part.is_none() && file.before_the_call.is_none();
            if was_dropped_whole && now.is_some() {
                return Ok(Some(format!(
                    "You dropped {name}. It is there again with other contents, so it was left for you to see."
                )));
            }
            return Ok(None);
        };

        // In the checkout itself, the person may be the one who wrote it.
        if !self.is_in_a_worktree() {
            return Ok(Some(format!(
                "What you dropped from {name} is there again. If the agent wrote it, drop it again."
            )));
        }
        file.write(root, contents)
            .with_context(|| format!("what you dropped could not be taken out of {name}"))?;
        Ok(Some(format!(
            "The agent put back what you dropped from {name}, so it was dropped again. \
             To let it stay next time, say `lift {name}`."
        )))
    }

    fn files_changed_by(&self, drops: &[Span]) -> Result<Vec<DroppedFrom>> {
        let workdir = self.workdir()?;
        let mut files = Vec::new();
        for drop in drops {
            let mut paths = Vec::new();
            for change in workdir.snapshots.differ().changes(drop)?.files {
                if let ChangeKind::Renamed { from } = change.kind {
                    paths.push(from);
                }
                paths.push(change.path);
            }

            for path in paths {
                files.push(DroppedFrom {
                    with_the_part: workdir.snapshots.contents().file(&drop.from, &path)?,
                    without_the_part: workdir.snapshots.contents().file(&drop.to, &path)?,
                    before_the_call: read_without_links(&workdir.root, &path),
                    permissions: permissions_of(&workdir.root.join(&path)),
                    path,
                });
            }
        }
        Ok(files)
    }
}

/// What a file must become.
enum Contents {
    Absent,
    Bytes(Vec<u8>),
}

impl DroppedFrom {
    /// Returns what the file must become, if the dropped part has come back in it as it is `now`.
    fn without_the_drop(&self, now: Option<&[u8]>) -> Option<Contents> {
        if now == self.before_the_call.as_deref() {
            return None;
        }
        match (&self.with_the_part, &self.without_the_part, &self.before_the_call, now) {
            // With other contents it may be the person's own file, moved there at their wish.
            (Some(dropped), None, None, Some(now)) if has_the_same_lines(dropped, now) => {
                Some(Contents::Absent)
            }
            (None, Some(_), Some(before), None) => Some(Contents::Bytes(before.clone())),
            (Some(with), Some(without), Some(before), Some(now)) => {
                without_what_was_dropped(&Rewritten { with, without, before, now })
                    .map(Contents::Bytes)
            }
            _ => None,
        }
    }

    fn write(&self, root: &Path, contents: Contents) -> io::Result<()> {
        let full_path = root.join(&self.path);
        let Contents::Bytes(bytes) = contents else { return fs::remove_file(full_path) };

        let permissions = permissions_of(&full_path).or_else(|| self.permissions.clone());
        files::write_below(root, Path::new(&self.path), &bytes)?;
        if let Some(permissions) = permissions {
            fs::set_permissions(full_path, permissions)?;
        }
        Ok(())
    }
}

fn permissions_of(path: &Path) -> Option<fs::Permissions> {
    Some(fs::metadata(path).ok()?.permissions())
}

fn has_the_same_lines(one: &[u8], other: &[u8]) -> bool {
    let is_no_return = |byte: &&u8| **byte != b'\r';
    one.iter().filter(is_no_return).eq(other.iter().filter(is_no_return))
}
