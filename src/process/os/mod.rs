//! What differs between systems: listing processes, adopting orphans, and watching files.
//!
//! `linux` and `macos` have the same items, and callers use them through this module. Only Linux
//! can adopt a descendant whose parent has died.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::io;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
pub(crate) use self::system::{Writes, is_running_in};
pub(super) use self::system::{
    adopt_orphans, children_of, is_stopped, name_of, own_program, parent_and_argv0, peer_of, widen,
};

/// The path that this program was started from. After an upgrade, the new build is there.
pub(crate) fn installed_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // This is how Linux names a file that has been replaced.
    match path.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
        Some(replaced) => Ok(replaced.into()),
        None => Ok(path),
    }
}
