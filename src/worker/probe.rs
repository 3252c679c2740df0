//! Whether a CLI would work, found out without reaching a model.

use std::path::Path;
use std::time::Duration;

use super::adapter::{adapter, program};
use super::call::Site;
use super::fault::not_started;
use crate::job::Job;
use crate::process::{Environment, Launch, OutputLog, Stream};
use crate::protocol::{Access, Engine, Exit, FaultKind, WorkerCall, WorkerFault, WorkerProfile};
use crate::text::first_line;

const TIMEOUT_MS: u64 = 60_000;
const MAX_VERSION: usize = 100;

/// The CLI's version, if it takes our flags and the user's. A custom engine is only looked for.
pub(crate) fn probe(
    profile: &WorkerProfile,
    environment: &Environment,
    job: &Job,
) -> Result<String, WorkerFault> {
    let engine = &profile.engine;
    if adapter(engine).is_none() {
        let found = which::which(program(engine)).map(|path| path.display().to_string());
        return found.map_err(|error| not_started(engine, &error.to_string()));
    }

    let folder = tempfile::tempdir().map_err(|error| not_started(engine, &error.to_string()))?;
    let version = version(engine, folder.path(), environment, job)?;
    // Each CLI parses its flags, and then refuses an empty prompt. An ACP agent is only greeted.
    // The user's own hooks and servers must not start for this.
    let profile = WorkerProfile { timeout_ms: TIMEOUT_MS, own_setup: false, ..profile.clone() };
    let empty = WorkerCall::new(profile, Access::Write, String::new());
    let dir = folder.path();
    let site = Site { dir, checkout: dir, environment, images: dir };
    let report = super::call(&empty, &site, &dir.join("log"), job);
    let unstarted = matches!(report.exit, Exit::NotStarted(_));
    match report.fault {
        Some(fault) if unstarted || fault.kind == FaultKind::FlagRejected => Err(fault),
        _ => Ok(version),
    }
}

/// The first line that the CLI prints for `--version`.
pub(super) fn version(
    engine: &Engine,
    dir: &Path,
    environment: &Environment,
    job: &Job,
) -> Result<String, WorkerFault> {
    if adapter(engine).is_none() {
        // Nobody approved running it with other arguments.
        return Ok("an agent from config.toml".into());
    }
    let launch = Launch {
        argv: &[engine.name(), "--version"].map(String::from),
        dir,
        environment,
        input: "",
        merge_streams: false,
        timeout: Duration::from_millis(TIMEOUT_MS),
    };
    let mut stdout = OutputLog::default();
    let mut stderr = OutputLog::default();
    let finished = launch.run(job, |stream, bytes| match stream {
        Stream::Stdout => stdout.push(bytes),
        Stream::Stderr => stderr.push(bytes),
    });
    let line = |mut output: OutputLog| first_line(&output.excerpt(4096, job.masker()), MAX_VERSION);
    match finished.exit {
        Exit::Code(0) => Ok(line(stdout)),
        Exit::NotStarted(cause) => Err(not_started(engine, &cause)),
        exit => {
            let cause =
                format!("`--version` failed ({exit}), so install it again. {}", line(stderr));
            Err(not_started(engine, cause.trim_end()))
        }
    }
}
