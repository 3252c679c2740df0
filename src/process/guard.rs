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
    groups: Vec<(Pid, u8)>,
}

static GUARD: Mutex<Guard> = Mutex::new(Guard { shell: None, groups: Vec::new() });

/// A group that the guard knows of until this is dropped.
pub(super) struct Guarded(Pid);

impl Guarded {
    /// After our death, `group` has `seconds` to finish by itself.
    pub(super) fn new(group: Pid, seconds: u8) -> Self {
        tell(|groups| groups.push((group, seconds)));
        Self(group)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        tell(|groups| groups.retain(|(group, _)| *group != self.0));
    }
}

fn tell(change: impl FnOnce(&mut Vec<(Pid, u8)>)) {
    let Guard { shell, groups } = &mut *GUARD.lock().unwrap_or_else(PoisonError::into_inner);
    change(groups);
    // A tool works just as well without a guard, so a failure only means that we try again.
    *shell = shell.take().or_else(|| start().ok());
    let line: String =
        groups.iter().map(|(group, seconds)| format!("{group}:{seconds} ")).collect();
    let pipe = shell.as_mut().and_then(|shell| shell.child.stdin.as_mut());
    if pipe.is_some_and(|pipe| pipe.write_all(format!("{line}\n").as_bytes()).is_err()) {
        *shell = None;
    }
}

fn start() -> io::Result<TrackedChild> {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", SCRIPT])
        .current_dir("/")
        .env_clear()
        .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
    detach_cheaply(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()));
    TrackedChild::spawn(&mut command, None)
}
