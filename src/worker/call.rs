//! One call to a worker, from its start to its report.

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
use crate::protocol::{Engine, Exit, FaultKind, Session, WorkerCall, WorkerFault, WorkerReport};

const STARTED_AFRESH: &str =
    "The worker's session could not be resumed, so it started a new one with the whole prompt.";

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

/// The report, and whether the call failed only because its session could not go on.
fn attempt(
    call: &WorkerCall,
    site: &Site<'_>,
    log: &mut OutputLog,
    job: &Job,
) -> (WorkerReport, bool) {
    let profile = &call.profile;
    let mut listener = Listener::new(&profile.engine, site.dir, job);
    let mut run = || {
        let mut start = Invocation::new(call, site, job.masker())?;
        let mut requests = None;
        if profile.engine.speaks_acp() {
            let (client, outbox) = acp::Client::open(call, &mut start)?;
            listener.converse_through(client);
            requests = Some(outbox);
        }
        let launch = Launch {
            argv: &start.argv,
            dir: site.dir,
            environment: &start.environment,
            input: &start.input,
            merge_streams: false,
            timeout: Duration::from_millis(profile.timeout_ms),
        };
        let finished = launch.converse(requests, job, |stream, bytes| {
            log.push(bytes);
            listener.push(stream, bytes);
        });
        start.tidy_up.into_iter().for_each(|tidy_up| tidy_up());
        std::io::Result::Ok((start.argv, finished))
    };
    let (argv, mut finished) = run().unwrap_or_else(|error| {
        (Vec::new(), Finished::unstarted(Exit::NotStarted(error.to_string())))
    });
    let summary = listener.finish();
    // In this protocol the reply is the outcome, however the program leaves afterwards.
    if profile.engine.speaks_acp() && finished.exit != Exit::Cancelled {
        finished.exit = summary.ending.as_ref().map_or(finished.exit, |ending| ending.as_exit());
    }
    let ended = FinishedCall { profile, argv: &argv, exit: &finished.exit, summary: &summary };
    let session_is_lost = matches!(call.session, Session::Resume(_)) && ended.lost_its_session();
    let version = || version(&profile.engine, site.dir, site.environment, job);
    let version = || version().unwrap_or_else(|_| "version unknown".into());
    (report(call, &argv, finished, summary, version), session_is_lost)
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
    let limit = fault.as_ref().filter(|fault| fault.kind == FaultKind::UsageLimit);
    let in_words =
        |it: &WorkerFault| reset::in_words(&it.message, Timestamp::now(), TimeZone::system());
    WorkerReport {
        resets: limit.and_then(|fault| summary.resets.or_else(|| in_words(fault))),
        exit,
        fault,
        reached_model,
        text: summary.reply,
        events: summary.events.before_the_reply(),
        structured: summary.structured,
        session: summary.session.filter(|_| call.session != Session::Discard),
        usage: summary.usage,
        stderr: summary.stderr,
        log: None,
        warnings: summary.warnings,
        loopback_denied: summary.loopback_denied,
    }
}
