//! The two kinds of command that are confined.

/// What a command is run for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Checking the project, which needs no login.
    Check,
    /// Fetching dependencies. This keeps a registry's settings and logins, and may add to a
    /// toolchain's packages.
    Install,
}
