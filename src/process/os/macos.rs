//! Processes on macOS, from `ps` and libproc. It adopts no orphans, and watches no files.

pub use std::env::current_exe as own_program;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::libc;
use nix::unistd::Pid;

/// Does nothing, since macOS cannot adopt orphans.
pub fn adopt_orphans(_adopt: bool) {}

/// Does nothing, since macOS cannot enlarge a pipe.
pub fn widen(_pipe: &std::io::PipeReader) {}

/// The parent of `process`, and the name that `process` was started under.
pub fn parent_and_argv0(process: Pid) -> Option<(Pid, String)> {
    let arguments = ["-o", "ppid=,args=", "-p", &process.to_string()];
    let listed = std::process::Command::new("/bin/ps").args(arguments).output().ok()?;
    let line = String::from_utf8_lossy(&listed.stdout);
    let mut words = line.split_whitespace();
    let parent = words.next()?.parse().ok().filter(|id| *id != process.as_raw())?;
    Some((Pid::from_raw(parent), words.next()?.to_owned()))
}

/// Whether `process` is stopped, as by Ctrl-Z.
pub fn is_stopped(process: Pid) -> bool {
    let arguments = ["-o", "state=", "-p", &process.to_string()];
    let listed = std::process::Command::new("/bin/ps").args(arguments).output();
    listed.is_ok_and(|listed| listed.stdout.trim_ascii().starts_with(b"T"))
}

/// The process at the other end of `socket`.
pub fn peer_of(socket: &std::os::unix::net::UnixStream) -> std::io::Result<Pid> {
    use nix::sys::socket::{getsockopt, sockopt};
    Ok(Pid::from_raw(getsockopt(socket, sockopt::LocalPeerPid)?))
}

/// Whether a process of this name is running. Here one that runs in any folder counts.
pub fn is_running_in(name: &str, _folders: &[PathBuf]) -> bool {
    let found = std::process::Command::new("pgrep").args(["-x", name]).output();
    !found.is_ok_and(|found| found.status.code() == Some(1))
}

/// A record of what happens to files, of which there is never one here.
pub enum Writes {}

impl Writes {
    /// Returns nothing, since no folder can be watched.
    pub fn in_folders<'a>(_: &Path, _: impl Iterator<Item = &'a OsStr>) -> Option<Self> {
        None
    }

    /// Can never be called.
    pub fn counted(self) -> HashMap<PathBuf, u32> {
        match self {}
    }

    /// Can never be called.
    pub fn are_new(&self) -> bool {
        match *self {}
    }
}

/// Lists the children of `parent`.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let mut ids = [0 as libc::pid_t; 4096];
    let size = size_of_val(&ids) as libc::c_int;
    // SAFETY: the call writes at most `size` bytes, which is the size of `ids`.
    unsafe { libc::proc_listchildpids(parent.as_raw(), ids.as_mut_ptr().cast(), size) };
    ids.into_iter().take_while(|&id| id > 0).map(Pid::from_raw).collect()
}

/// The short name of the program that `process` runs.
pub fn name_of(process: Pid) -> Option<String> {
    let mut name = [0_u8; 64];
    let size = name.len() as u32;
    // SAFETY: the call writes at most `size` bytes, which is the size of `name`.
    let length = unsafe { libc::proc_name(process.as_raw(), name.as_mut_ptr().cast(), size) };
    let name = name.get(..usize::try_from(length).ok().filter(|&length| length > 0)?)?;
    Some(String::from_utf8_lossy(name).into_owned())
}
