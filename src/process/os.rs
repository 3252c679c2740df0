//! What differs between systems. Only Linux can adopt a descendant whose parent has died.

pub(super) use system::{adopt_orphans, children_of, name_of, own_program, widen};

#[cfg(target_os = "linux")]
mod system {
    use std::path::PathBuf;
    use std::{fs, io};

    use nix::fcntl::{FcntlArg, fcntl};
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

    /// This very build, even after an upgrade has replaced its file.
    pub fn own_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// Enlarges a pipe, so that a fast writer is not blocked while we handle its output.
    pub fn widen(pipe: &io::PipeReader) {
        let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(512 * 1024));
    }
}

#[cfg(target_os = "macos")]
mod system {
    pub use std::env::current_exe as own_program;

    use nix::libc;
    use nix::unistd::Pid;

    pub fn adopt_orphans(_adopt: bool) {}

    pub fn widen(_pipe: &std::io::PipeReader) {}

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
