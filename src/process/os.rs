//! What differs between systems. Only Linux can adopt a descendant whose parent has died.

pub(crate) use system::{Writes, is_running_in};
pub(super) use system::{
    adopt_orphans, children_of, is_stopped, name_of, own_program, parent_and_argv0, peer_of, widen,
};

/// The path that this program was started from. After an upgrade, the new build is there.
pub(crate) fn installed_program() -> std::io::Result<std::path::PathBuf> {
    let path = std::env::current_exe()?;
    // This is how Linux names a file that has been replaced.
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.map(Into::into).unwrap_or(path))
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::{HashMap, HashSet};
    use std::ffi::OsStr;
    use std::os::unix::net::UnixStream;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::sys::inotify::{AddWatchFlags as Kind, InitFlags, Inotify, WatchDescriptor};
    use nix::sys::socket::{getsockopt, sockopt};
    use nix::unistd::Pid;

    pub fn adopt_orphans(adopt: bool) {
        // Where the kernel refuses, the process group still holds most descendants.
        let _ = nix::sys::prctl::set_child_subreaper(adopt);
    }

    pub fn children_of(parent: Pid) -> Vec<Pid> {
        let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
        let lists: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        lists.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw).collect()
    }

    pub fn name_of(process: Pid) -> Option<String> {
        let name = fs::read(format!("/proc/{process}/comm")).ok()?;
        Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
    }

    pub fn parent_and_argv0(process: Pid) -> Option<(Pid, String)> {
        let stat =
            String::from_utf8_lossy(&fs::read(format!("/proc/{process}/stat")).ok()?).into_owned();
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        let first = line.split(|byte| *byte == 0).next().unwrap_or_default();
        Some((Pid::from_raw(parent), String::from_utf8_lossy(first).into_owned()))
    }

    pub fn is_stopped(process: Pid) -> bool {
        let stat = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
        String::from_utf8_lossy(&stat)
            .rsplit_once(") ")
            .is_some_and(|(_, rest)| rest.starts_with('T'))
    }

    pub fn peer_of(socket: &UnixStream) -> io::Result<Pid> {
        Ok(Pid::from_raw(getsockopt(socket, sockopt::PeerCredentials)?.pid()))
    }

    /// This very build, even after an upgrade has replaced its file.
    pub fn own_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// Enlarges a pipe, so that a fast writer is not blocked while we handle its output.
    pub fn widen(pipe: &io::PipeReader) {
        let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(512 * 1024));
    }

    /// Whether a process of this name works in one of `folders`, or below it.
    pub fn is_running_in(name: &str, folders: &[PathBuf]) -> bool {
        let Ok(all) = fs::read_dir("/proc") else { return true };
        let ids = all.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let named = ids.filter(|&id| name_of(Pid::from_raw(id)).is_some_and(|it| it == name));
        let mut places = named.filter_map(|id| fs::read_link(format!("/proc/{id}/cwd")).ok());
        places.any(|place| folders.iter().any(|folder| place.starts_with(folder)))
    }

    /// The kernel's record of what happens to the files in some folders.
    pub struct Writes(Inotify, HashMap<WatchDescriptor, PathBuf>);

    impl Writes {
        pub fn in_folders<'a>(
            top: &Path,
            folders: impl Iterator<Item = &'a OsStr>,
        ) -> Option<Self> {
            let queue = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
            let kinds = Kind::IN_MODIFY | Kind::IN_CLOSE_WRITE | Kind::IN_ATTRIB;
            let kinds = kinds | Kind::IN_CREATE | Kind::IN_DELETE | Kind::IN_MOVE;
            let watch = |it: &OsStr| Some((queue.add_watch(&top.join(it), kinds).ok()?, it.into()));
            let folders = folders.filter_map(watch).collect();
            Some(Self(queue, folders))
        }

        /// How often each path was written, made, moved or removed. One that was only touched has
        /// a zero, and one of which nothing is known is absent.
        pub fn counted(self) -> HashMap<PathBuf, u32> {
            let (mut counts, mut modified) = (HashMap::new(), HashSet::new());
            for event in std::iter::from_fn(|| self.0.read_events().ok()).flatten() {
                if event.mask.contains(Kind::IN_Q_OVERFLOW) {
                    counts.retain(|_, count| *count > 1);
                    break;
                }
                let Some((folder, name)) = self.1.get(&event.wd).zip(event.name) else { continue };
                let path = folder.join(name);
                let counts_as_one = match event.mask.difference(Kind::IN_ISDIR) {
                    Kind::IN_ATTRIB => false,
                    Kind::IN_MODIFY => modified.insert(path.clone()),
                    Kind::IN_CLOSE_WRITE => {
                        modified.remove(&path);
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

        /// Whether there were any since this was last asked.
        pub fn are_new(&self) -> bool {
            std::iter::from_fn(|| self.0.read_events().ok()).take(1000).count() > 0
        }
    }
}

#[cfg(target_os = "macos")]
mod system {
    pub use std::env::current_exe as own_program;

    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::path::{Path, PathBuf};

    use nix::libc;
    use nix::unistd::Pid;

    pub fn adopt_orphans(_adopt: bool) {}

    pub fn widen(_pipe: &std::io::PipeReader) {}

    pub fn parent_and_argv0(process: Pid) -> Option<(Pid, String)> {
        let arguments = ["-o", "ppid=,args=", "-p", &process.to_string()];
        let listed = std::process::Command::new("/bin/ps").args(arguments).output().ok()?;
        let line = String::from_utf8_lossy(&listed.stdout);
        let mut words = line.split_whitespace();
        let parent = words.next()?.parse().ok().filter(|id| *id != process.as_raw())?;
        Some((Pid::from_raw(parent), words.next()?.to_owned()))
    }

    pub fn is_stopped(process: Pid) -> bool {
        let arguments = ["-o", "state=", "-p", &process.to_string()];
        let listed = std::process::Command::new("/bin/ps").args(arguments).output();
        listed.is_ok_and(|listed| listed.stdout.trim_ascii().starts_with(b"T"))
    }

    pub fn peer_of(socket: &std::os::unix::net::UnixStream) -> std::io::Result<Pid> {
        use nix::sys::socket::{getsockopt, sockopt};
        Ok(Pid::from_raw(getsockopt(socket, sockopt::LocalPeerPid)?))
    }

    /// One that runs anywhere counts.
    pub fn is_running_in(name: &str, _folders: &[PathBuf]) -> bool {
        let found = std::process::Command::new("pgrep").args(["-x", name]).output();
        !found.is_ok_and(|found| found.status.code() == Some(1))
    }

    pub enum Writes {}

    impl Writes {
        pub fn in_folders<'a>(_: &Path, _: impl Iterator<Item = &'a OsStr>) -> Option<Self> {
            None
        }

        pub fn counted(self) -> HashMap<PathBuf, u32> {
            match self {}
        }

        pub fn are_new(&self) -> bool {
            match *self {}
        }
    }

    pub fn children_of(parent: Pid) -> Vec<Pid> {
        let mut ids = [0 as libc::pid_t; 4096];
        let size = size_of_val(&ids) as libc::c_int;
        // SAFETY: the call writes at most `size` bytes, which is the size of `ids`.
        unsafe { libc::proc_listchildpids(parent.as_raw(), ids.as_mut_ptr().cast(), size) };
        ids.into_iter().take_while(|&id| id > 0).map(Pid::from_raw).collect()
    }

    pub fn name_of(process: Pid) -> Option<String> {
        let mut name = [0_u8; 64];
        let size = name.len() as u32;
        // SAFETY: the call writes at most `size` bytes, which is the size of `name`.
        let length = unsafe { libc::proc_name(process.as_raw(), name.as_mut_ptr().cast(), size) };
        let name = name.get(..usize::try_from(length).ok().filter(|&length| length > 0)?)?;
        Some(String::from_utf8_lossy(name).into_owned())
    }
}
