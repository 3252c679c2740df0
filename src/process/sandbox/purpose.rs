//! The two kinds of command that are confined.

/// What a command is run for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Check,
    /// It keeps a registry's settings and logins, and may add to a toolchain's packages.
    Install,
}
