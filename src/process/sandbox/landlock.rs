//! The sandbox on Linux.
//!
//! Landlock has no rule that denies. So a path is hidden by allowing each of its siblings, and
//! those of the folders above it. Its name stays visible, and a sibling that is made later cannot
//! be read.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io, thread};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, path_beneath_rules,
};
use nix::libc;
use nix::sys::statfs::{FsType, statfs};
use nix::unistd::geteuid;

use super::enclosure::Enclosure;

/// The first version lets no file be moved to another folder, which every build tool does.
const OLDEST: ABI = ABI::V2;
/// Later versions also restrict what a test may do with a terminal, a socket or a signal.
const NEWEST: ABI = ABI::V3;
const DEVICES: &str = "null zero full random urandom tty ptmx pts shm mqueue dri kvm fuse nvidiactl \
    nvidia-uvm nvidia0";
/// `SYS_PTRACE`, `SYS_ADMIN` and `PERFMON`. With any of them, root can read the variables of a
/// process outside the sandbox.
const PRYING_CAPABILITIES: [libc::c_ulong; 3] = [19, 21, 38];
/// The file system of Windows' drives under WSL.
const PLAN_9: FsType = FsType(0x0102_1997);

/// Says why files cannot be confined for the project in `checkout`, if they cannot.
pub(super) fn lacks(checkout: &Path) -> Option<String> {
    if ruleset().is_err() {
        return Some("this system has no Landlock (Linux 5.19)".into());
    }
    let is_on_windows = statfs(checkout).is_ok_and(|disk| disk.filesystem_type() == PLAN_9);
    is_on_windows.then(|| "Landlock does not work on a Windows drive".into())
}

/// Starts `program` in `enclosure`. `prepare` gives it its arguments and its other settings.
pub(in crate::process) fn spawn(
    enclosure: &Enclosure,
    program: &OsStr,
    prepare: impl FnOnce(&mut Command),
) -> io::Result<Child> {
    let mut command = Command::new(program);
    prepare(&mut command);
    // Landlock binds one thread and its children, so the keeper itself stays free to clear up.
    let confined = || {
        confine_this_thread(enclosure)?;
        command.spawn()
    };
    let started = thread::scope(|scope| scope.spawn(confined).join());
    started.unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be applied")))
}

fn confine_this_thread(enclosure: &Enclosure) -> io::Result<()> {
    for capability in PRYING_CAPABILITIES {
        // SAFETY: the call takes no pointer. It fails for an ordinary user, who has none to drop.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
    }
    match restrict(enclosure) {
        Ok(RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced) => Ok(()),
        Ok(RulesetStatus::NotEnforced) => Err(io::Error::other("the sandbox was not enforced")),
        Err(error) => Err(io::Error::other(format!(
            "the sandbox could not be applied ({error}); to run without it, give --no-sandbox"
        ))),
    }
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .create()
}

fn restrict(enclosure: &Enclosure) -> Result<RulesetStatus, RulesetError> {
    let mut readable: Vec<_> = enclosure.readable_though_hidden().cloned().collect();
    add_all_but_the_hidden(Path::new("/"), &enclosure.hidden, &mut readable);
    let devices = DEVICES.split(' ').map(|name| Path::new("/dev").join(name));
    // Chromium's own sandbox writes its maps of user ids here. Root could write the kernel's
    // settings.
    let processes = if geteuid().is_root() { None } else { Some("/proc") };

    let everything = AccessFs::from_all(NEWEST);
    let status = ruleset()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
        .add_rules(path_beneath_rules(&enclosure.write, everything))?
        .add_rules(path_beneath_rules(devices, everything))?
        .add_rules(path_beneath_rules(processes, AccessFs::WriteFile | AccessFs::Truncate))?
        .restrict_self()?;
    Ok(status.ruleset)
}

/// Adds the fewest paths that cover all of `path` except for what is `hidden`.
fn add_all_but_the_hidden(path: &Path, hidden: &[PathBuf], readable: &mut Vec<PathBuf>) {
    if hidden.iter().any(|hidden| hidden == path) {
        return;
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        readable.push(path.to_owned());
        return;
    }
    for name in names_in(path, hidden) {
        add_all_but_the_hidden(&path.join(name), hidden, readable);
    }
}

/// What `folder` holds, less its links: a rule for a link would open its target. A folder that
/// cannot be listed, as `/home` often cannot, is known to hold the way to each `hidden` path.
fn names_in(folder: &Path, hidden: &[PathBuf]) -> BTreeSet<OsString> {
    let Ok(entries) = fs::read_dir(folder) else {
        let next_names =
            hidden.iter().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
        return next_names.map(OsStr::to_owned).collect();
    };
    let is_no_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| !kind.is_symlink());
    entries.flatten().filter(is_no_link).map(|entry| entry.file_name()).collect()
}
