//! The guard: one shell that ends our tools' process groups if we die. A keeper for each call of
//! git would cost more than the call.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use nix::unistd::Pid;

use super::children::{TrackedChild, detach_cheaply};

/// Each line lists the groups that are running, as `GROUP:SECONDS`. The kernel closes the pipe
/// however we die, and the last line then counts.
const SCRIPT: &str = r#"
while read -r line; do groups=$line; done
for each in $groups; do
    group=-${each%:*} left=${each#*:}
    {
        while [ $left -gt 0 ] && kill -0 $group; do sleep 1; left=$((left - 1)); done
        kill -TERM $group && sleep 1 && kill -KILL $group
    } &
done"#;

struct Guard {
    shell: Option<TrackedChild>,
    /// Each running group, with the seconds that it has to finish after our death.
    groups: Vec<(Pid, u8)>,
}

static GUARD: Mutex<Guard> = Mutex::new(Guard { shell: None, groups: Vec::new() });

/// A group that the guard knows of until this is dropped.
pub(super) struct Guarded(Pid);

impl Guarded {
    /// Tells the guard of `group`, which after our death has `seconds` to finish by itself.
    pub(super) fn new(group: Pid, seconds: u8) -> Self {
        update_groups(|groups| groups.push((group, seconds)));
        Self(group)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        update_groups(|groups| groups.retain(|(group, _)| *group != self.0));
    }
}

/// Applies `change` to the list of groups, and sends the new list to the shell.
fn update_groups(change: impl FnOnce(&mut Vec<(Pid, u8)>)) {
    let Guard { shell, groups } = &mut *GUARD.lock().unwrap_or_else(PoisonError::into_inner);
    change(groups);

    // A tool works just as well without a guard, so a failure only means that we try again next
    // time.
    if shell.is_none() {
        *shell = start_shell().ok();
    }
    let line: String =
        groups.iter().map(|(group, seconds)| format!("{group}:{seconds} ")).collect();
    if let Some(running) = shell
        && let Some(pipe) = &mut running.child.stdin
        && pipe.write_all(format!("{line}\n").as_bytes()).is_err()
    {
        *shell = None;
    }
}

fn start_shell() -> io::Result<TrackedChild> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT]).current_dir("/").env_clear();
    if let Some(path) = std::env::var_os("PATH") {
        command.env("PATH", path);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    detach_cheaply(&mut command);
    TrackedChild::spawn(&mut command, None)
}
