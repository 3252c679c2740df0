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

/// On Linux it needs two programs, and a system that lets the first make namespaces.
pub(in crate::worker) fn is_available(environment: &Environment, masker: Masker) -> bool {
    if cfg!(target_os = "macos") {
        return Path::new("/usr/bin/sandbox-exec").exists();
    }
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

/// Commands may write in `dir`, but not in git's folders or in `read_only`, and see no key.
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
    let follow = |file: PathBuf| {
        let line = fs::read_to_string(&file).ok()?;
        let target = line.trim_start_matches("gitdir: ").trim_end_matches(['\r', '\n']);
        file.parent()?.join(target).canonicalize().ok()
    };
    let entry = in_project(dir, ".git").into_iter().find(|path| path.exists());
    let own = entry.clone().and_then(follow);
    let common = own.as_ref().and_then(|own| follow(own.join("commondir")));
    [entry, own, common].into_iter().flatten().collect()
}

/// While a command runs, the sandbox keeps empty, read-only files in the place of settings that do
/// not exist. It leaves them there if it is killed. This gives what removes them after a call.
pub(super) fn sweeper(dir: &Path) -> impl FnOnce() + use<> {
    let (dir, before) = (dir.to_owned(), placeholders(dir));
    let had_a_folder = dir.join(".claude").exists();
    move || {
        placeholders(&dir).difference(&before).for_each(|path| drop(fs::remove_file(path)));
        // Only an empty folder can be removed in this way.
        let _ = fs::remove_dir(dir.join(".claude/.cc-writes"));
        let _ = (!had_a_folder).then(|| fs::remove_dir(dir.join(".claude")));
    }
}

fn placeholders(dir: &Path) -> BTreeSet<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let hidden = entries(dir).filter(|it| it.file_name().as_encoded_bytes().starts_with(b"."));
    let is_one = |entry: &fs::DirEntry| {
        entry.metadata().is_ok_and(|it| it.is_file() && it.len() == 0 && it.mode() & 0o222 == 0)
    };
    hidden.chain(entries(&dir.join(".claude"))).filter(is_one).map(|it| it.path()).collect()
}
