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
    /// What went wrong and what to do about it, unless the call succeeded. `version` is called only
    /// if a flag was rejected.
    pub(super) fn fault(&self, version: impl FnOnce() -> String) -> Option<WorkerFault> {
        let Self { profile, exit, summary, .. } = self;
        let name = profile.engine.name();
        let (kind, words) = match (exit, &summary.ending) {
            (Exit::NotStarted(cause), _) => return Some(not_started(&profile.engine, cause)),
            (Exit::Cancelled, _) => {
                let message = format!("{name} was cancelled.");
                return Some(WorkerFault { kind: FaultKind::Cancelled, message });
            }
            (Exit::TimedOut, _) => {
                let status = quote(&summary.status);
                let remedy = format!("Narrow the task, or raise `timeout` under [workers.{name}].");
                let message = format!("{name} timed out{status} {remedy}");
                return Some(WorkerFault { kind: FaultKind::TimedOut, message });
            }
            (_, Some(StreamEnd::Failed(kind, words))) => (kind_of(words).or(*kind), words.as_str()),
            _ if is_limit_notice(&summary.reply) => {
                (kind_of(&summary.reply).or(Some(FaultKind::UsageLimit)), &*summary.reply)
            }
            (Exit::Code(0), Some(StreamEnd::Succeeded)) => return None,
            _ => {
                if let Some(flag) = self.rejected_flag() {
                    let message = self.flag_message(flag, &version());
                    return Some(WorkerFault { kind: FaultKind::FlagRejected, message });
                }
                self.last_words()
            }
        };
        let kind = kind.unwrap_or(FaultKind::Failed);
        Some(WorkerFault { kind, message: self.failure_message(kind, words) })
    }

    /// Names the failure, quotes the CLI's own `words` for it, and says what to do.
    fn failure_message(&self, kind: FaultKind, words: &str) -> String {
        let Self { profile, exit, .. } = self;
        let name = profile.engine.name();
        let quotation = quote(words);
        match kind {
            FaultKind::NotLoggedIn => {
                let login =
                    adapter(&profile.engine).map_or("see its manual", |adapter| adapter.login);
                let key = match &profile.billed_to {
                    Some(place) => format!(" It used the key in {place}."),
                    None => String::new(),
                };
                format!("{name} is not logged in{quotation}{key} To log in, {login}.")
            }
            FaultKind::UsageLimit => {
                format!(
                    "{name} is at its usage limit{quotation} Wait for it, or use another agent."
                )
            }
            FaultKind::NoCredit => {
                format!("{name} has no credit left{quotation} Add credit, or use another agent.")
            }
            FaultKind::ModelRefused => format!(
                "{name} cannot use this model{quotation} Set another `model` under [workers.{name}] in \
                 config.toml, or use another agent."
            ),
            FaultKind::AtCapacity => {
                format!("{name}'s model is busy{quotation} Try again soon, or use another agent.")
            }
            _ if exit.is_success() => {
                format!("{name} exited 0 without finishing{quotation} Read its log, and try again.")
            }
            _ => format!("{name} failed ({exit}){quotation} Read its log, and try again."),
        }
    }

    /// Whether the call may have reached a model. It is false only where we know that it did not,
    /// since a CLI that dies in silence may well have edited first.
    pub(super) fn reached_model(&self, fault: Option<&WorkerFault>) -> bool {
        let refused = matches!(self.summary.ending, Some(StreamEnd::Failed(..)))
            || matches!(self.exit, Exit::NotStarted(_))
            || fault.is_some_and(|fault| fault.kind.is_a_refusal());
        !refused || self.saw_work()
    }

    /// Whether it failed before any work, with no session opened or with one that its service refuses.
    pub(super) fn lost_its_session(&self) -> bool {
        if !matches!(self.exit, Exit::Code(_)) || self.saw_work() {
            return false;
        }
        let Some(WorkerFault { kind: FaultKind::Failed, message }) = self.fault(String::new) else {
            return false;
        };
        // This is all that OpenCode says of a session whose folder has moved.
        let has_moved = message.contains("Unexpected server error");
        self.summary.session.is_none() || refuses_the_conversation(&message) || has_moved
    }

    fn saw_work(&self) -> bool {
        let CallSummary { used_tools, reply, .. } = self.summary;
        *used_tools || !(reply.is_empty() || is_limit_notice(reply))
    }

    /// The closing line outside the stream that names a known fault, or else all that there is.
    fn last_words(&self) -> (Option<FaultKind>, &str) {
        let CallSummary { other_output, status, reply, .. } = self.summary;
        let mut outputs = vec![status, other_output];
        // A stream's reply is the model's, but a custom engine has nowhere else to complain.
        if matches!(self.profile.engine, Engine::Custom { .. }) {
            outputs.push(reply);
        }
        for line in outputs.into_iter().flat_map(|output| closing_lines(output)) {
            if let Some(kind) = kind_of(line) {
                return (Some(kind), line);
            }
        }

        let output =
            [other_output, status, reply].into_iter().find(|output| !output.trim().is_empty());
        (None, output.map_or("", String::as_str))
    }

    fn rejected_flag(&self) -> Option<&str> {
        let other_output = &self.summary.other_output;
        if self.saw_work() || self.exit.is_success() {
            return None;
        }
        if let Some(flag) = REFUSED_FLAG.captures(other_output).and_then(|found| found.get(1)) {
            return Some(flag.as_str());
        }

        // OpenCode prints only its help, which then lacks the flag.
        let listed = |flag: &str| other_output.split([' ', ',', '\n']).any(|word| word == flag);
        if !listed("--help") || !listed("Options:") {
            return None;
        }
        let mut flags = self.argv.iter().filter_map(|argument| argument.split('=').next());
        flags.find(|flag| flag.starts_with("--") && !listed(flag))
    }

    fn flag_message(&self, flag: &str, version: &str) -> String {
        let engine = &self.profile.engine;
        let name = engine.name();
        let is_from_config = self.profile.args.iter().any(|argument| argument.starts_with(flag));
        let remedy = match adapter(engine) {
            Some(adapter) if !is_from_config => {
                format!(
                    "Install the version that works with `npm install -g {}`, or update dev-agent.",
                    adapter.package
                )
            }
            _ => format!("Correct it in config.toml, where {name}'s arguments are."),
        };
        format!("{name} ({version}) rejects the flag {flag}. {remedy}")
    }
}

/// The last few lines of `output`, the last first, without the indented lines of a stack trace.
fn closing_lines(output: &str) -> impl Iterator<Item = &str> {
    let lines = output.lines().rev().filter(|line| !line.is_empty() && !line.starts_with(' '));
    lines.take(LAST_LINES)
}

/// The fault of a CLI that could not be started. If it is missing, this says how to install it.
pub(super) fn not_started(engine: &Engine, cause: &str) -> WorkerFault {
    let name = engine.name();
    if which::which(program(engine)).is_ok() {
        let message = format!("{name} could not be started: {cause}");
        return WorkerFault { kind: FaultKind::Failed, message };
    }
    let remedy = match adapter(engine) {
        Some(adapter) => format!("Install it with `npm install -g {}`", adapter.package),
        None => format!("Install `{}`, or correct [engines.{name}]", program(engine)),
    };
    let message = format!("{name} is not installed, or not on PATH. {remedy}.");
    WorkerFault { kind: FaultKind::NotInstalled, message }
}

/// Ends a sentence with the CLI's own words, which is also where a limit's reset time is.
fn quote(words: &str) -> String {
    let words = words.trim().trim_end_matches('.');
    if words.is_empty() {
        ".".into()
    } else if words.contains('\n') {
        format!(": {}.", truncate_start(words, MAX_QUOTE))
    } else {
        format!(": {}.", truncate(words, MAX_QUOTE))
    }
}
