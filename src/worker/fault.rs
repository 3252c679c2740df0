//! Telling apart the ways in which a call fails, and what to do about each.

use std::sync::LazyLock;

use regex::Regex;

use super::adapter::{adapter, program};
use super::listener::{CallSummary, StreamEnd};
use super::signs::{is_limit_notice, kind_of, refuses_the_conversation};
use crate::protocol::{Engine, Exit, FaultKind, WorkerFault, WorkerProfile};
use crate::text::{truncate, truncate_start};

const MAX_QUOTE: usize = 500;

/// How many of a program's last lines can say why it ended.
const LAST_LINES: usize = 3;

/// How clap, commander and OpenCode 2 refuse an argument.
static REFUSED_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let lead = "unexpected argument|unknown option|unrecognized subcommand|the argument|option|for";
    Regex::new(&format!("(?m)(?:^error: (?:[^\n]* )??(?:{lead}) '|Unrecognized flag: )([^' ]+)"))
        .expect("the pattern is a tested constant")
});

/// A call that has ended.
pub(super) struct FinishedCall<'a> {
    pub(super) profile: &'a WorkerProfile,
    pub(super) argv: &'a [String],
    pub(super) exit: &'a Exit,
    pub(super) summary: &'a CallSummary,
}

impl FinishedCall<'_> {
    /// `version` is asked for only when a flag was rejected.
    pub(super) fn fault(&self, version: impl FnOnce() -> String) -> Option<WorkerFault> {
        let Self { profile, exit, summary, .. } = self;
        let name = profile.engine.name();
        let fault = |kind, message| Some(WorkerFault { kind, message });
        let (kind, words) = match (exit, &summary.ending) {
            (Exit::NotStarted(cause), _) => return Some(not_started(&profile.engine, cause)),
            (Exit::Cancelled, _) => {
                return fault(FaultKind::Cancelled, format!("{name} was cancelled."));
            }
            (Exit::TimedOut, _) => {
                let status = quote(&summary.status);
                let remedy = format!("Narrow the task, or raise `timeout` under [workers.{name}].");
                return fault(FaultKind::TimedOut, format!("{name} timed out{status} {remedy}"));
            }
            (_, Some(StreamEnd::Failed(kind, words))) => (kind_of(words).or(*kind), words.as_str()),
            _ if is_limit_notice(&summary.reply) => {
                (kind_of(&summary.reply).or(Some(FaultKind::UsageLimit)), &*summary.reply)
            }
            (Exit::Code(0), Some(StreamEnd::Succeeded)) => return None,
            _ => {
                if let Some(flag) = self.rejected_flag() {
                    return fault(FaultKind::FlagRejected, self.flag_message(flag, &version()));
                }
                self.last_words()
            }
        };
        let said = quote(words);
        let message = match kind {
            Some(FaultKind::NotLoggedIn) => {
                let login = adapter(&profile.engine).map_or("see its manual", |known| known.login);
                let key = profile.billed_to.as_ref();
                let key = key.map(|place| format!(" It used the key in {place}."));
                format!(
                    "{name} is not logged in{said}{} To log in, {login}.",
                    key.unwrap_or_default()
                )
            }
            Some(FaultKind::UsageLimit) => {
                format!("{name} is at its usage limit{said} Wait for it, or use another worker.")
            }
            Some(FaultKind::NoCredit) => {
                format!("{name} has no credit left{said} Add credit, or use another worker.")
            }
            Some(FaultKind::ModelRefused) => format!(
                "{name} cannot use this model{said} Set another `model` under [workers.{name}] in \
                 config.toml, or use another worker."
            ),
            Some(FaultKind::AtCapacity) => {
                format!("{name}'s model is busy{said} Try again soon, or use another worker.")
            }
            _ if exit.is_success() => {
                format!("{name} exited 0 without finishing{said} Read its log, and try again.")
            }
            _ => format!("{name} failed ({exit}){said} Read its log, and try again."),
        };
        fault(kind.unwrap_or(FaultKind::Failed), message)
    }

    /// False only where we know: a CLI that dies in silence may well have edited first.
    pub(super) fn reached_model(&self, fault: Option<&WorkerFault>) -> bool {
        let refused = matches!(self.summary.ending, Some(StreamEnd::Failed(..)))
            || matches!(self.exit, Exit::NotStarted(_))
            || fault.is_some_and(|fault| fault.kind.is_a_refusal());
        !refused || self.saw_work()
    }

    /// Whether it failed before any work, with no session opened or with one that its service refuses.
    pub(super) fn lost_its_session(&self) -> bool {
        let fault = self.fault(String::new).filter(|fault| fault.kind == FaultKind::Failed);
        let is_lost = |it: WorkerFault| {
            // This is all that OpenCode says of a session whose folder has moved.
            let has_moved = it.message.contains("Unexpected server error");
            self.summary.session.is_none() || refuses_the_conversation(&it.message) || has_moved
        };
        matches!(self.exit, Exit::Code(_)) && !self.saw_work() && fault.is_some_and(is_lost)
    }

    fn saw_work(&self) -> bool {
        let CallSummary { used_tools, reply, .. } = self.summary;
        *used_tools || !(reply.is_empty() || is_limit_notice(reply))
    }

    /// The closing line outside the stream that names a known fault, or else all that there is.
    fn last_words(&self) -> (Option<FaultKind>, &str) {
        let CallSummary { other_output, status, reply, .. } = self.summary;
        // A stream's reply is the model's, but a custom engine has nowhere else to complain.
        let is_custom = matches!(self.profile.engine, Engine::Custom { .. });
        let texts = [status, other_output].into_iter().chain(is_custom.then_some(reply));
        let mut closing = texts.flat_map(|text| {
            // A stack trace is indented.
            let lines = text.lines().rev().filter(|line| line.starts_with(|it| it != ' '));
            lines.take(LAST_LINES)
        });
        let telling = closing.find_map(|line| Some((Some(kind_of(line)?), line)));
        let any = [other_output, status, reply].into_iter().find(|words| !words.trim().is_empty());
        telling.unwrap_or((None, any.map_or("", String::as_str)))
    }

    fn rejected_flag(&self) -> Option<&str> {
        let other_output = &self.summary.other_output;
        if self.saw_work() || self.exit.is_success() {
            return None;
        }
        let named = REFUSED_FLAG.captures(other_output).and_then(|found| found.get(1));
        named.map(|flag| flag.as_str()).or_else(|| {
            // OpenCode prints only its help, which then lacks the flag.
            let listed = |flag: &str| other_output.split([' ', ',', '\n']).any(|word| word == flag);
            let flags = self.argv.iter().filter_map(|argument| argument.split('=').next());
            let mut unlisted = flags.filter(|flag| flag.starts_with("--") && !listed(flag));
            unlisted.next().filter(|_| listed("--help") && listed("Options:"))
        })
    }

    fn flag_message(&self, flag: &str, version: &str) -> String {
        let (engine, name) = (&self.profile.engine, self.profile.engine.name());
        let is_theirs = self.profile.args.iter().any(|argument| argument.starts_with(flag));
        let remedy = match adapter(engine) {
            Some(known) if !is_theirs => {
                format!(
                    "Install the version that works with `npm install -g {}`, or update dev-agent.",
                    known.package
                )
            }
            _ => format!("Correct it in config.toml, where {name}'s arguments are."),
        };
        format!("{name} ({version}) rejects the flag {flag}. {remedy}")
    }
}

pub(super) fn not_started(engine: &Engine, cause: &str) -> WorkerFault {
    let name = engine.name();
    if which::which(program(engine)).is_ok() {
        let message = format!("{name} could not be started: {cause}");
        return WorkerFault { kind: FaultKind::Failed, message };
    }
    let remedy = match adapter(engine) {
        Some(known) => format!("Install it with `npm install -g {}`", known.package),
        None => format!("Install `{}`, or correct [engines.{name}]", program(engine)),
    };
    let message = format!("{name} is not installed, or not on PATH. {remedy}.");
    WorkerFault { kind: FaultKind::NotInstalled, message }
}

/// Ends a sentence with the CLI's own words, which is also where a limit's reset time is.
fn quote(words: &str) -> String {
    let words = words.trim().trim_end_matches('.');
    match words {
        "" => ".".into(),
        _ if words.contains('\n') => format!(": {}.", truncate_start(words, MAX_QUOTE)),
        _ => format!(": {}.", truncate(words, MAX_QUOTE)),
    }
}
