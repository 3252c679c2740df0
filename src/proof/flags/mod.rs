//! The text flags: signs that a change makes the checks pass for the wrong reason.
//!
//! They come from reading the diff, before any check has run. They inform a person at once, and the
//! verdict turns those that its runs do not answer into concerns. [`flags()`] is the way in.

mod definitions;
mod edit;
mod settings;
mod suites;
#[cfg(test)]
mod tests;

use self::edit::Edit;
use crate::checks::{Side, Texts};
use crate::diff::Diff;
use crate::protocol::{Flag, Project};

/// Returns the flags for `diff`, given the project as it was detected `before` it and as it is
/// `now`.
pub(crate) fn flags(diff: &Diff, before: &Project, now: &Project, texts: &Texts<'_>) -> Vec<Flag> {
    let edits: Vec<_> = diff.files.iter().map(|file| Edit::new(&file.change, texts)).collect();
    let mut flags = definitions::flags(&edits, before, now);
    for edit in &edits {
        let is_flagged = flags.iter().any(|flag| flag.path == edit.path(Side::New));
        if !is_flagged {
            flags.extend(settings::flag(edit, before));
        }
    }
    flags.extend(suites::flags(&edits));
    flags
}
