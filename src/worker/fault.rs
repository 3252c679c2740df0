//! Telling apart the ways in which a call fails, and what to do about each.

use std::sync::LazyLock;

use regex::Regex;

use super::adapter::{adapter, program};
use super::listener::{CallSummary, StreamEnd};
use crate::protocol::{Engine, Exit, FaultKind, WorkerFault, WorkerProfile};
use crate::text::{truncate, truncate_start};

const MAX_QUOTE: usize = 500;

const LIMIT_WORDS: [&str; 6] =
    ["usage limit", "hit your", "rate limit", "too many requests", "quota", "credit balance"];
const LOGIN_WORDS: [&str; 6] =
    ["not logged in", "unauthorized", "invalid api key", "/login", "log in again", "sign in again"];

/// How clap and commander refuse an argument.
static REFUSED_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let lead = "unexpected argument|unknown option|unrecognized subcommand|the argument|option|for";
    Regex::new(&format!("(?m)^error: (?:[^\n]* )??(?:{lead}) '([^' ]+)"))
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
            (_, Some(StreamEnd::Failed(kind, words))) => (kind.or(kind_of(words)), words.as_str()),
            _ if is_limit_notice(&summary.reply) => (Some(FaultKind::UsageLimit), &*summary.reply),
            (Exit::Code(0), Some(StreamEnd::Succeeded)) => return None,
            _ => {
                if let Some(flag) = self.rejected_flag() {
                    return fault(FaultKind::FlagRejected, self.flag_message(flag, &version()));
                }
                let words = self.last_words();
                (kind_of(words), words)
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
            || fault.is_some_and(|fault| {
                use FaultKind::{FlagRejected, NotLoggedIn, UsageLimit};
                matches!(fault.kind, FlagRejected | NotLoggedIn | UsageLimit)
            });
        !refused || self.saw_work()
    }

    fn saw_work(&self) -> bool {
        let CallSummary { used_tools, reply, .. } = self.summary;
        *used_tools || !(reply.is_empty() || is_limit_notice(reply))
    }

    /// The line outside the stream that names a known fault, or else all that there is.
    fn last_words(&self) -> &str {
        let CallSummary { other_output, status, reply, .. } = self.summary;
        let telling = other_output.lines().chain([&**status]).rfind(|line| kind_of(line).is_some());
        let any = [other_output, status, reply].into_iter().find(|words| !words.trim().is_empty());
        telling.or(any.map(String::as_str)).unwrap_or_default()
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
                format!("Update it with `npm install -g {}`, or update dev-agent.", known.package)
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

fn kind_of(words: &str) -> Option<FaultKind> {
    let words = words.to_lowercase();
    [(FaultKind::UsageLimit, LIMIT_WORDS), (FaultKind::NotLoggedIn, LOGIN_WORDS)]
        .into_iter()
        .find_map(|(kind, signs)| signs.iter().any(|sign| words.contains(sign)).then_some(kind))
}

/// Whether a reply is nothing but a CLI's notice, as against a model's words about such limits.
fn is_limit_notice(reply: &str) -> bool {
    if reply.len() > MAX_QUOTE {
        return false;
    }
    let reply = reply.to_lowercase().replace('’', "'");
    let opening = reply.split(['.', '·', '∙', '|', '\n']).next().unwrap_or_default().trim();
    let is_addressed = ["you've hit your", "you've reached your"]
        .iter()
        .any(|start| opening.strip_prefix(start).is_some_and(|rest| rest.ends_with(" limit")));
    let subject = opening.strip_suffix(" limit reached").unwrap_or_default();
    is_addressed
        || ["usage", "claude usage", "claude ai usage", "5-hour", "weekly"].contains(&subject)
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
