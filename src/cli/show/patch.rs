//! A change as a patch that `git apply` takes.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;

use crate::git::{Binaries, Snapshots};
use crate::protocol::Span;
use crate::task::SavedRun;
use crate::text::{Masker, safe};

/// The whole change of a run.
pub(super) fn patch(saved: &SavedRun) -> Result<String> {
    let snapshots = saved.snapshots()?;
    let Some((whole, reaches_up_to_now)) = saved.whole_change()? else { return Ok(String::new()) };
    if reaches_up_to_now {
        let note = "the run died before it recorded its last edits, so this diff includes everything up to now";
        writeln!(io::stderr(), "dev-agent: {note}")?;
    }
    patch_of(&whole, &snapshots, &saved.masker())
}

/// The change in `span`, with secrets masked. A terminal gets only the names of binary files.
pub(super) fn patch_of(span: &Span, snapshots: &Snapshots, masker: &Masker) -> Result<String> {
    let binaries =
        if io::stdout().is_terminal() { Binaries::NamedOnly } else { Binaries::Included };
    let patch = snapshots.differ().patch(span, binaries)?;
    let patch = masker.mask_patch(&String::from_utf8_lossy(&patch));
    // A carriage return at a line's end hides nothing, and `git apply` needs it.
    Ok(patch.split("\r\n").map(safe).collect::<Vec<_>>().join("\r\n"))
}
