//! Processes and file events on Linux, from `/proc` and inotify.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;

/// Sets whether a descendant whose parent dies becomes a child of this process.
pub fn adopt_orphans(adopt: bool) {
    // Where the kernel refuses, the process group still holds most descendants.
    let _ = nix::sys::prctl::set_child_subreaper(adopt);
}

/// Lists the children of `parent`.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw).collect()
}

/// The short name of the program that `process` runs.
pub fn name_of(process: Pid) -> Option<String> {
    let name = fs::read(format!("/proc/{process}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
}

/// The parent of `process`, and the name that `process` was started under.
pub fn parent_and_argv0(process: Pid) -> Option<(Pid, String)> {
    let stat =
        String::from_utf8_lossy(&fs::read(format!("/proc/{process}/stat")).ok()?).into_owned();
    let (_, after_the_name) = stat.rsplit_once(')')?;
    let parent = after_the_name.split_whitespace().nth(1)?.parse().ok()?;

    let command_line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let argv0 = command_line.split(|byte| *byte == 0).next().unwrap_or_default();
    Some((Pid::from_raw(parent), String::from_utf8_lossy(argv0).into_owned()))
}

/// Whether `process` is stopped, as by Ctrl-Z.
pub fn is_stopped(process: Pid) -> bool {
    let stat = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    String::from_utf8_lossy(&stat).rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('T'))
}

/// The process at the other end of `socket`.
pub fn peer_of(socket: &UnixStream) -> io::Result<Pid> {
    Ok(Pid::from_raw(getsockopt(socket, sockopt::PeerCredentials)?.pid()))
}

/// A path that starts this very build, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Enlarges a pipe, so that a fast writer is not blocked while we handle its output.
pub fn widen(pipe: &io::PipeReader) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(512 * 1024));
}

/// Whether a process of this name works in one of `folders`, or below it.
pub fn is_running_in(name: &str, folders: &[PathBuf]) -> bool {
    let Ok(entries) = fs::read_dir("/proc") else { return true };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&id| name_of(Pid::from_raw(id)).as_deref() == Some(name))
        .filter_map(|id| fs::read_link(format!("/proc/{id}/cwd")).ok())
        .any(|dir| folders.iter().any(|folder| dir.starts_with(folder)))
}

/// The kernel's record of what happens to the files in some folders.
pub struct Writes {
    queue: Inotify,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl Writes {
    /// Starts to watch `folders`, which are below `top`. Those that cannot be watched are left out.
    pub fn in_folders<'a>(top: &Path, folders: impl Iterator<Item = &'a OsStr>) -> Option<Self> {
        let queue = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        let events = AddWatchFlags::IN_MODIFY
            | AddWatchFlags::IN_CLOSE_WRITE
            | AddWatchFlags::IN_ATTRIB
            | AddWatchFlags::IN_CREATE
            | AddWatchFlags::IN_DELETE
            | AddWatchFlags::IN_MOVE;
        let mut watched = HashMap::new();
        for folder in folders {
            if let Ok(watch) = queue.add_watch(&top.join(folder), events) {
                watched.insert(watch, folder.into());
            }
        }
        Some(Self { queue, folders: watched })
    }

    /// Counts how often each path was written, made, moved or removed. One that was only touched
    /// has a zero, and one of which nothing is known is absent.
    pub fn counted(self) -> HashMap<PathBuf, u32> {
        let mut counts = HashMap::new();
        let mut being_written = HashSet::new();
        for event in std::iter::from_fn(|| self.queue.read_events().ok()).flatten() {
            if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                // Events were lost, so a count is certain only where it is already more than one.
                counts.retain(|_, count| *count > 1);
                break;
            }
            let Some(folder) = self.folders.get(&event.wd) else { continue };
            let Some(name) = event.name else { continue };
            let path = folder.join(name);
            let counts_as_one = match event.mask.difference(AddWatchFlags::IN_ISDIR) {
                AddWatchFlags::IN_ATTRIB => false,
                AddWatchFlags::IN_MODIFY => being_written.insert(path.clone()),
                AddWatchFlags::IN_CLOSE_WRITE => {
                    being_written.remove(&path);
                    false
                }
                _ => true,
            };
            *counts.entry(path).or_default() += u32::from(counts_as_one);
        }
        // The kernel takes some milliseconds to close the queue.
        std::thread::spawn(move || drop(self));
        counts
    }

    /// Whether there were any writes since this was last asked.
    pub fn are_new(&self) -> bool {
        std::iter::from_fn(|| self.queue.read_events().ok()).take(1000).count() > 0
    }
}
