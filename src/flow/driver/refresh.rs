//! Looking at the worktree after somebody else may have changed it, and installing what it needs.

use crate::core::{Bounds, Resumable, Scope, Stretch};
use crate::protocol::{Cause, Command, Install, Key, SlotName};
use crate::text::truncate_start;

/// Looks at the tree, and installs the dependencies that a merge or a person's edit brought.
pub(super) fn refresh(scope: Scope<'_>, cause: Cause, bounds: &Bounds) -> Resumable<()> {
    let (_, stretch) = scope.survey_within(Key::Look, cause, bounds)?;
    install_for(scope, &Key::Install.into(), stretch)
}

/// Does the same after we have moved the worktree to other files, and files it under `name`.
pub(super) fn refresh_as(scope: Scope<'_>, name: Key) -> Resumable<()> {
    let stretch = scope.survey(name, Cause::Outside)?;
    install_for(scope, &name.then(Key::Install), stretch)
}

/// Runs the `commands` that set a new worktree up. If one fails, it returns what to tell the person.
pub(super) fn set_up(scope: Scope<'_>, commands: &[Command]) -> Resumable<Option<String>> {
    let installs: Vec<_> = commands.iter().cloned().map(Install::of).collect();
    let failure = scope.install(&installs, Cause::Check)?;
    Ok(failure.map(|output| format!("The set-up failed.\n{}", truncate_start(&output, 2000))))
}

fn install_for(scope: Scope<'_>, slot: &SlotName, stretch: &Stretch) -> Resumable<()> {
    let Some(output) = scope.install_as(slot, &stretch.installs, Cause::Install)? else {
        return Ok(());
    };
    let output = truncate_start(&output, 2000);
    let reason = format!("The install failed; run it in the worktree, and resume.\n{output}");
    Err(scope.pause(reason, slot))
}
