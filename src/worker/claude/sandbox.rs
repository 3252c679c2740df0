//! Claude Code's sandbox for its commands.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::ADAPTER;
use crate::job::Job;
use crate::process::{Environment, Launch};
use crate::text::Masker;
use crate::worker::context::in_project;

/// Whether the sandbox works on this machine.
pub(in crate::worker) fn is_available(environment: &Environment, masker: Masker) -> bool {
    if cfg!(target_os = "macos") {
        return Path::new("/usr/bin/sandbox-exec").exists();
    }
    // On Linux it needs two programs, and a system that lets the first make namespaces.
    let trial = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc socat -V";
    let launch = Launch {
        argv: &trial.split(' ').map(String::from).collect::<Vec<_>>(),
        dir: Path::new("/"),
        environment,
        input: "",
        merge_streams: true,
        timeout: Duration::from_secs(10),
    };
    which::which("bwrap").is_ok() && launch.run(&Job::quiet(masker), |_, _| {}).exit.is_success()
}

/// The sandbox's settings. Commands may write in `dir`, but not in git's folders or in
/// `read_only`, and they see no key.
pub(super) fn settings(dir: &Path, read_only: &[PathBuf]) -> Value {
    let denied = git_folders(dir).into_iter().chain(read_only.iter().cloned());
    let denied: Vec<_> = denied.map(|path| path.display().to_string()).collect();
    let keys = ADAPTER.keys.iter().map(|name| json!({ "name": name, "mode": "deny" }));
    json!({
        "enabled": true,
        // Otherwise commands would run unconfined, with only a warning.
        "failIfUnavailable": true,
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": false,
        "filesystem": { "denyWrite": denied },
        "credentials": { "envVars": keys.collect::<Vec<_>>() },
    })
}

/// `.git`, and for a linked worktree the folders that it leads to.
fn git_folders(dir: &Path) -> Vec<PathBuf> {
    let entry = in_project(dir, ".git").into_iter().find(|path| path.exists());
    let own = entry.as_deref().and_then(folder_named_in);
    let common = own.as_ref().and_then(|own| folder_named_in(&own.join("commondir")));
    [entry, own, common].into_iter().flatten().collect()
}

/// The folder that one of git's pointer files, `.git` or `commondir`, leads to.
fn folder_named_in(file: &Path) -> Option<PathBuf> {
    let line = fs::read_to_string(file).ok()?;
    let target = line.trim_start_matches("gitdir: ").trim_end_matches(['\r', '\n']);
    file.parent()?.join(target).canonicalize().ok()
}

/// Returns a function that removes what the sandbox leaves in `dir` from now on.
///
/// While a command runs, the sandbox keeps empty, read-only files in the place of settings that do
/// not exist. It leaves them there if it is killed.
pub(super) fn cleanup(dir: &Path) -> impl FnOnce() + use<> {
    let dir = dir.to_owned();
    let before = placeholders(&dir);
    let had_a_folder = dir.join(".claude").exists();
    move || {
        for path in placeholders(&dir).difference(&before) {
            let _ = fs::remove_file(path);
        }
        // Only an empty folder can be removed in this way.
        let _ = fs::remove_dir(dir.join(".claude/.cc-writes"));
        if !had_a_folder {
            let _ = fs::remove_dir(dir.join(".claude"));
        }
    }
}

fn placeholders(dir: &Path) -> BTreeSet<PathBuf> {
    let hidden =
        entries(dir).filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
    let candidates = hidden.chain(entries(&dir.join(".claude")));
    candidates.filter(is_placeholder).map(|entry| entry.path()).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_placeholder(entry: &fs::DirEntry) -> bool {
    const WRITABLE: u32 = 0o222;
    entry
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() == 0 && file.mode() & WRITABLE == 0)
}
