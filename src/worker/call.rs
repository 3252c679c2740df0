//! One call to a worker, from its start to its report.

use std::io;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::fault::FinishedCall;
use super::invocation::Invocation;
use super::listener::{CallSummary, Listener};
use super::probe::version;
use super::{acp, reset};
use crate::job::{Job, Live};
use crate::process::{Environment, Finished, Launch, OutputLog};
use crate::protocol::{Engine, Exit, FaultKind, Session, WorkerCall, WorkerReport};

const STARTED_AFRESH: &str =
    "The agent's session could not be resumed, so it started a new one with the whole prompt.";

/// Where a call takes place.
pub(crate) struct Site<'a> {
    /// For `Access::Scratch`, the caller's throw-away copy.
    pub(crate) dir: &'a Path,
    /// The person's own folder, which a workflow's `dir` is a copy of.
    pub(crate) checkout: &'a Path,
    pub(crate) environment: &'a Environment,
    /// The folder that holds the run's images.
    pub(crate) images: &'a Path,
}

/// Runs the agent to its end, with all its output written to `log`, and reports what it did. If its
/// session cannot be resumed, it is run once more in a new one.
pub(crate) fn call(call: &WorkerCall, site: &Site<'_>, log: &Path, job: &Job) -> WorkerReport {
    let mut log = OutputLog::logged_to(log);
    let (mut report, session_is_lost) = attempt(call, site, &mut log, job);
    if session_is_lost {
        job.emit(Live::Activity(STARTED_AFRESH));
        (report, _) = attempt(&call.afresh(), site, &mut log, job);
        report.warnings.push(STARTED_AFRESH.into());
    }
    WorkerReport { log: log.close(), ..report }
}

/// Runs the agent once. Returns the report, and whether it failed only because its session is lost.
fn attempt(
    call: &WorkerCall,
    site: &Site<'_>,
    log: &mut OutputLog,
    job: &Job,
) -> (WorkerReport, bool) {
    let profile = &call.profile;
    let mut listener = Listener::new(&profile.engine, site.dir, job);
    let (argv, mut finished) = match run_process(call, site, &mut listener, log, job) {
        Ok(outcome) => outcome,
        Err(error) => (Vec::new(), Finished::unstarted(Exit::NotStarted(error.to_string()))),
    };
    let summary = listener.finish();

    // In this protocol the reply is the outcome, however the program leaves afterwards.
    if profile.engine.speaks_acp()
        && finished.exit != Exit::Cancelled
        && let Some(ending) = &summary.ending
    {
        finished.exit = ending.as_exit();
    }

    let ended = FinishedCall { profile, argv: &argv, exit: &finished.exit, summary: &summary };
    let session_is_lost = matches!(call.session, Session::Resume(_)) && ended.lost_its_session();
    let find_version = || {
        version(&profile.engine, site.dir, site.environment, job)
            .unwrap_or_else(|_| "version unknown".into())
    };
    (report(call, &argv, finished, summary, find_version), session_is_lost)
}

/// Starts the CLI and feeds its output to `listener`. Returns its arguments, and how it ended.
fn run_process<'a>(
    call: &'a WorkerCall,
    site: &Site<'a>,
    listener: &mut Listener<'a>,
    log: &mut OutputLog,
    job: &Job,
) -> io::Result<(Vec<String>, Finished)> {
    let profile = &call.profile;
    let mut invocation = Invocation::new(call, site, job.masker())?;
    let mut requests = None;
    if profile.engine.speaks_acp() {
        let (client, outbox) = acp::Client::open(call, &mut invocation)?;
        listener.converse_through(client);
        requests = Some(outbox);
    }

    let launch = Launch {
        argv: &invocation.argv,
        dir: site.dir,
        environment: &invocation.environment,
        input: &invocation.input,
        merge_streams: false,
        timeout: Duration::from_millis(profile.timeout_ms),
    };
    let finished = launch.converse(requests, job, |stream, bytes| {
        log.push(bytes);
        listener.push(stream, bytes);
    });

    if let Some(tidy_up) = invocation.tidy_up {
        tidy_up();
    }
    Ok((invocation.argv, finished))
}

/// Builds the report of a call that has ended. `version` is called only if a flag was rejected.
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
        summary.warnings.push(format!(
            "The agent left processes behind, which were ended: {}",
            leftovers.join(", ")
        ));
    }
    if call.profile.engine == Engine::Codex && call.schema.is_some() {
        // Its structured output is its last message.
        summary.structured = serde_json::from_str(&summary.reply).ok();
    }

    let resets = match &fault {
        Some(fault) if fault.kind == FaultKind::UsageLimit => summary
            .resets
            .or_else(|| reset::parse_time(&fault.message, Timestamp::now(), TimeZone::system())),
        _ => None,
    };
    let session = if call.session == Session::Discard { None } else { summary.session };
    WorkerReport {
        resets,
        exit,
        fault,
        reached_model,
        text: summary.reply,
        events: summary.events.before_the_reply(),
        structured: summary.structured,
        session,
        usage: summary.usage,
        stderr: summary.stderr,
        log: None,
        warnings: summary.warnings,
        loopback_denied: summary.loopback_denied,
    }
}
