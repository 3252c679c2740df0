//! Finding the user's hooks.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Git;
use crate::process::Environment;

/// The folder of the hooks that run in `checkout`. A relative `core.hooksPath` means the checkout's
/// own hooks, which no agent can have edited.
pub(super) fn hooks_of(checkout: &Git) -> Result<PathBuf> {
    Ok(checkout.with_hooks().path(&["--git-path", "hooks"])?)
}

/// Whether the repository around `repo` has a hook that judges a commit's message.
pub(crate) fn has_a_message_hook(repo: &Path, environment: &Environment) -> bool {
    has_a_hook(repo, &["commit-msg"], environment)
}

/// Whether the repository around `repo` has any of these hooks, as a file or in its settings.
pub(crate) fn has_a_hook(repo: &Path, names: &[&str], environment: &Environment) -> bool {
    let git = Git::new(repo, environment.clone());
    let has_a_file =
        hooks_of(&git).is_ok_and(|hooks| names.iter().any(|name| hooks.join(name).exists()));
    has_a_file || names.iter().any(|name| git.with_hooks().run(&["hook", "list", name]).is_ok())
}
