//! Looking at the worktree after somebody else may have changed it.

use crate::core::{Bounds, Go, Scope, Stretch};
use crate::protocol::{Cause, Key, SlotName};
use crate::text::truncate_start;

/// Looks at the tree, and installs the dependencies that a merge or a person's edit brought.
pub(super) fn look_afresh(scope: Scope<'_>, claimed: Cause, bounds: &Bounds) -> Go<()> {
    install_for(scope, &Key::Install.into(), scope.survey_within(Key::Look, claimed, bounds)?.1)
}

/// The same, after a move of our own to other files.
pub(super) fn look_afresh_as(scope: Scope<'_>, name: Key) -> Go<()> {
    install_for(scope, &name.then(Key::Install), scope.survey(name, Cause::Outside)?)
}

fn install_for(scope: Scope<'_>, under: &SlotName, stretch: &Stretch) -> Go<()> {
    let Some(output) = scope.install_as(under, &stretch.installs, Cause::Install)? else {
        return Ok(());
    };
    let output = truncate_start(&output, 2000);
    let reason = format!("The install failed; run it in the worktree, and resume.\n{output}");
    Err(scope.pause(reason, under))
}
