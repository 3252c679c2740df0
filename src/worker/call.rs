//! One call to a worker, from its start to its report.

use std::path::Path;
use std::time::Duration;

use super::adapter::Invocation;
use super::fault::FinishedCall;
use super::listener::{CallSummary, Listener};
use super::probe::version;
use crate::job::Job;
use crate::process::{Environment, Finished, Launch, OutputLog};
use crate::protocol::{Engine, Exit, Session, WorkerCall, WorkerReport};

/// Runs the worker in `dir`, which for `Access::Scratch` is the caller's throw-away copy.
pub(crate) fn call(
    call: &WorkerCall,
    dir: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> WorkerReport {
    let profile = &call.profile;
    let mut output_log = OutputLog::logged_to(log);
    let mut listener = Listener::new(&profile.engine, dir, job);
    let (argv, finished) = match Invocation::new(call, dir, environment) {
        Ok(start) => {
            let launch = Launch {
                argv: &start.argv,
                dir,
                environment: &start.environment,
                // It can name a command, which is stored as it was typed.
                input: &job.masker().mask(&call.prompt),
                merge_streams: false,
                timeout: Duration::from_millis(profile.timeout_ms),
            };
            let finished = launch.run(job, |stream, bytes| {
                output_log.push(bytes);
                listener.push(stream, bytes);
            });
            (start.argv, finished)
        }
        Err(error) => (Vec::new(), Finished::unstarted(Exit::NotStarted(error.to_string()))),
    };
    let version = || version(&profile.engine, dir, environment, job);
    let version = || version().unwrap_or_else(|_| "version unknown".into());
    let report = report(call, &argv, finished, listener.finish(), version);
    WorkerReport { log: output_log.close(), ..report }
}

pub(super) fn report(
    call: &WorkerCall,
    argv: &[String],
    Finished { exit, leftovers }: Finished,
    mut summary: CallSummary,
    version: impl FnOnce() -> String,
) -> WorkerReport {
    let finished = FinishedCall { profile: &call.profile, argv, exit: &exit, summary: &summary };
    let fault = finished.fault(version);
    let reached_model = finished.reached_model(fault.as_ref());
    if !leftovers.is_empty() {
        summary.warnings.push(format!("It left running, and we ended: {}", leftovers.join(", ")));
    }
    if call.profile.engine == Engine::Codex && call.schema.is_some() {
        // Its structured output is its last message.
        summary.structured = serde_json::from_str(&summary.reply).ok();
    }
    WorkerReport {
        exit,
        fault,
        reached_model,
        text: summary.reply,
        structured: summary.structured,
        session: summary.session.filter(|_| call.session != Session::Discard),
        usage: summary.usage,
        stderr: summary.stderr,
        log: None,
        warnings: summary.warnings,
        loopback_denied: summary.loopback_denied,
    }
}
