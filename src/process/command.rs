//! Running a check, an install or a set-up command.

use std::path::Path;
use std::time::Duration;

use super::sandbox::Purpose;
use super::{Environment, Finished, Launch, OutputLog};
use crate::job::{Job, Live};
use crate::protocol::{Command, CommandReport, Exit};

const EXCERPT_BYTES: usize = 32 * 1024;

/// Runs `command` in its folder under `root`, and keeps its output in the file `log`. If
/// `environment` has a sandbox, the command runs in it.
pub(crate) fn run_command(
    command: &Command,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    run_for(Purpose::Check, command, root, environment, log, job)
}

/// Does what [`run_command`] does, for a command that fetches dependencies.
pub(crate) fn run_install(
    command: &Command,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    run_for(Purpose::Install, command, root, environment, log, job)
}

/// The one place where the sandbox is applied.
fn run_for(
    purpose: Purpose,
    command: &Command,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    // This becomes `PWD`, where a `..` would mislead the programs that look upwards from it.
    let dir = root.join(&command.dir);
    let dir = dir.canonicalize().unwrap_or(dir);
    // Without this, pnpm would install, and run install scripts, with no card having said so.
    let environment = environment.clone().with("pnpm_config_verify_deps_before_run", "false");

    let Some(sandbox) = &environment.sandbox else {
        return launch(command, &dir, &environment, log, job);
    };
    match sandbox.confine(command, &dir, &environment, purpose) {
        Ok(confined) => {
            let mut report = launch(command, &dir, &confined.environment, log, job);
            confined.explain(&mut report);
            report
        }
        Err(error) => {
            let cause = format!("its temporary folder could not be made: {error}; check TMPDIR");
            CommandReport::of(Exit::for_our_own_fault(&cause), "")
        }
    }
}

fn launch(
    command: &Command,
    dir: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    let launch = Launch {
        argv: &command.argv,
        dir,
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
