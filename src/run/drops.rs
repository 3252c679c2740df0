//! Keeping what a person has dropped out of a builder's next attempt.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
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
    pub(super) fn keeping_out(
        &self,
        drops: &[Span],
        work: impl FnOnce() -> Result<WorkerReport>,
    ) -> Result<WorkerReport> {
        let root = &self.workdir()?.root;
        let files = self.files_changed_by(drops)?;
        let mut report = work()?;
        for file in files {
            let now = read(root, &file.path);
            let name = safe_line(&file.path);
            let Some(wanted) = file.without_the_drop(now.as_deref()) else {
                if now.is_some()
                    && file.without_the_part.is_none()
                    && file.before_the_call.is_none()
                {
                    report.warnings.push(format!(
                        "You dropped {name}. It is there again with other contents, so it was left for you to see."
                    ));
                }
                continue;
            };
            // In the checkout itself, the person may be the one who wrote it.
            let warning = if self.is_in_a_worktree() {
                file.write(root, wanted).with_context(|| {
                    format!("what you dropped could not be taken out of {name}")
                })?;
                format!(
                    "The builder wrote again what you dropped from {name}, so it was dropped again. \
                     To let it stay next time, say `lift {name}`."
                )
            } else {
                format!(
                    "What you dropped from {name} is there again. If the builder wrote it, drop it again."
                )
            };
            report.warnings.push(warning);
        }
        Ok(report)
    }

    fn files_changed_by(&self, drops: &[Span]) -> Result<Vec<DroppedFrom>> {
        let workdir = self.workdir()?;
        let mut files = Vec::new();
        for drop in drops {
            let mut paths = Vec::new();
            for change in workdir.snapshots.changes(drop)?.files {
                if let ChangeKind::Renamed { from } = change.kind {
                    paths.push(from);
                }
                paths.push(change.path);
            }
            for path in paths {
                files.push(DroppedFrom {
                    with_the_part: workdir.snapshots.file(&drop.from, &path)?,
                    without_the_part: workdir.snapshots.file(&drop.to, &path)?,
                    before_the_call: read(&workdir.root, &path),
                    permissions: fs::metadata(workdir.root.join(&path))
                        .ok()
                        .map(|file| file.permissions()),
                    path,
                });
            }
        }
        Ok(files)
    }
}

/// What a file must become.
enum Wanted {
    Absent,
    Bytes(Vec<u8>),
}

impl DroppedFrom {
    /// Nothing, if the dropped part has not come back in the file as it is `now`.
    fn without_the_drop(&self, now: Option<&[u8]>) -> Option<Wanted> {
        if now == self.before_the_call.as_deref() {
            return None;
        }
        match (&self.with_the_part, &self.without_the_part, &self.before_the_call, now) {
            // With other contents it may be the person's own file, moved there at their wish.
            (Some(dropped), None, None, Some(now)) if has_the_same_lines(dropped, now) => {
                Some(Wanted::Absent)
            }
            (None, Some(_), Some(before), None) => Some(Wanted::Bytes(before.clone())),
            (Some(with), Some(without), Some(before), Some(now)) => {
                without_what_was_dropped(&Rewritten { with, without, before, now })
                    .map(Wanted::Bytes)
            }
            _ => None,
        }
    }

    fn write(&self, root: &Path, wanted: Wanted) -> std::io::Result<()> {
        let full = root.join(&self.path);
        let permissions =
            fs::metadata(&full).ok().map(|file| file.permissions()).or(self.permissions.clone());
        let Wanted::Bytes(bytes) = wanted else { return fs::remove_file(full) };
        files::write_below(root, Path::new(&self.path), &bytes)?;
        permissions.map_or(Ok(()), |permissions| fs::set_permissions(full, permissions))
    }
}

fn has_the_same_lines(one: &[u8], other: &[u8]) -> bool {
    let is_no_return = |byte: &&u8| **byte != b'\r';
    one.iter().filter(is_no_return).eq(other.iter().filter(is_no_return))
}

/// A file below `root` that no link leads to.
fn read(root: &Path, path: &str) -> Option<Vec<u8>> {
    let mut parts = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
    if parts.any(|part| root.join(part).is_symlink()) {
        return None;
    }
    fs::read(root.join(path)).ok()
}
