//! Running a check, an install or a set-up command.

use std::path::Path;
use std::time::Duration;

use super::{Environment, Finished, Launch, OutputLog};
use crate::job::{Job, Live};
use crate::protocol::{Command, CommandReport};

const EXCERPT_BYTES: usize = 32 * 1024;

/// Runs `command` in its folder under `root`, and keeps its output in the file `log`.
pub(crate) fn run_command(
    command: &Command,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    // It becomes `PWD`, where a `..` would mislead the programs that look upwards from it.
    let dir = root.join(&command.dir);
    // Or else pnpm would install, and run install scripts, with no card having said so.
    let environment = &environment.clone().with("pnpm_config_verify_deps_before_run", "false");
    let launch = Launch {
        argv: &command.argv,
        dir: &dir.canonicalize().unwrap_or(dir),
        environment,
        input: "",
        merge_streams: true,
        timeout: Duration::from_millis(command.timeout_ms),
    };
    let mut output_log = OutputLog::logged_to(log);
    let Finished { exit, leftovers } = launch.run(job, |_, bytes| {
        output_log.push(bytes);
        job.emit(Live::Output(bytes));
    });
    let output = output_log.excerpt(EXCERPT_BYTES, job.masker());
    CommandReport { log: output_log.close(), leftovers, ..CommandReport::of(exit, output) }
}
