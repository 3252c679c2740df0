//! Turning a worker's output, as it arrives, into activity and a summary of the call.

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::acp;
use super::adapter::{Fact, adapter};
use super::events::{Events, without_the_shell};
use crate::job::{Job, Live};
use crate::process::{Lines, OutputLog, Stream, plain_text};
use crate::protocol::{Engine, Exit, FaultKind, Usage};
use crate::text::{first_line, head_and_tail, redact_json};

/// An event may hold a whole file. One that is longer still is skipped, and stays in the log.
const MAX_EVENT_BYTES: usize = 8 * 1024 * 1024;
const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_STDERR_BYTES: usize = 16 * 1024;
const MAX_WARNINGS: usize = 16;
const MAX_LINE: usize = 300;

/// All that the output said.
#[derive(Default)]
pub(super) struct CallSummary {
    /// The stream's last word on how the call ended.
    pub(super) ending: Option<StreamEnd>,
    pub(super) used_tools: bool,
    pub(super) reply: String,
    pub(super) events: Events,
    pub(super) structured: Option<Value>,
    pub(super) session: Option<String>,
    pub(super) usage: Usage,
    pub(super) warnings: Vec<String>,
    pub(super) loopback_denied: bool,
    pub(super) resets: Option<Timestamp>,
    pub(super) stderr: String,
    /// What it printed outside its stream, on either pipe.
    pub(super) other_output: String,
    /// The last thing that the CLI said for itself in the stream.
    pub(super) status: String,
}

/// How a call ended, according to its stream.
pub(super) enum StreamEnd {
    Succeeded,
    Failed(Option<FaultKind>, String),
}

impl StreamEnd {
    /// The exit status that stands for this ending.
    pub(super) fn as_exit(&self) -> Exit {
        match self {
            Self::Succeeded => Exit::Code(0),
            Self::Failed(..) => Exit::Code(1),
        }
    }
}

/// Finds the facts in one event.
type Read<'a> = Box<dyn FnMut(&Value) -> Vec<Fact> + 'a>;

/// Takes in a CLI's output, reports its activity to the job, and sums it up at the end.
pub(super) struct Listener<'a> {
    lines: Lines,
    /// A custom engine's stdout.
    reply: OutputLog,
    stderr: Vec<u8>,
    recorder: Recorder<'a>,
}

/// Adds the facts in each line of a stream to the summary.
struct Recorder<'a> {
    /// Absent for a custom engine.
    read: Option<Read<'a>>,
    /// The folder and a slash, which activity leaves out of paths.
    prefix: String,
    job: &'a Job,
    other_output: OutputLog,
    summary: CallSummary,
}

impl<'a> Listener<'a> {
    /// A listener for a call of `engine` that works in `dir`.
    pub(super) fn new(engine: &Engine, dir: &Path, job: &'a Job) -> Self {
        let recorder = Recorder {
            read: adapter(engine)
                .and_then(|adapter| adapter.read)
                .map(|read| Box::new(read) as Read<'a>),
            prefix: dir.join("").display().to_string(),
            job,
            other_output: OutputLog::default(),
            summary: CallSummary::default(),
        };
        let lines = Lines::up_to(MAX_EVENT_BYTES);
        Self { lines, reply: OutputLog::default(), stderr: Vec::new(), recorder }
    }

    /// Hands the stream's messages to `client`, which also answers them.
    pub(super) fn converse_through(&mut self, mut client: acp::Client<'a>) {
        self.recorder.read = Some(Box::new(move |message| client.receive(message)));
    }

    /// Takes in the next piece of output, which may end anywhere.
    pub(super) fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if self.recorder.read.is_none() {
            self.recorder.job.emit(Live::Output(bytes));
        }
        match (stream, &self.recorder.read) {
            (Stream::Stdout, Some(_)) => self.lines.push(bytes, |line| self.recorder.line(line)),
            (Stream::Stdout, None) => self.reply.push(bytes),
            (Stream::Stderr, _) => {
                // Twice the limit, so that the cut falls after colour is gone and keys are masked.
                let room = 2 * MAX_STDERR_BYTES - self.stderr.len();
                self.stderr.extend_from_slice(&bytes[..bytes.len().min(room)]);
                self.recorder.other_output.push(bytes);
            }
        }
    }

    /// Reads what is left once the output has ended, and returns the summary.
    pub(super) fn finish(self) -> CallSummary {
        let Self { lines, mut reply, stderr, mut recorder } = self;
        let skipped_lines = lines.finish(|line| recorder.line(line));
        if skipped_lines > 0 {
            let mebibytes = MAX_EVENT_BYTES >> 20;
            recorder.note(Fact::Warning(format!(
                "A line of over {mebibytes} MiB was not read from the agent's output."
            )));
        }

        let masker = recorder.job.masker();
        let mut summary = recorder.summary;
        if recorder.read.is_none() {
            summary.reply = reply.excerpt(MAX_REPLY_BYTES, masker).trim().to_owned();
            summary.ending = Some(StreamEnd::Succeeded);
        }
        summary.stderr = plain_text(&stderr, masker);
        summary.stderr.truncate(summary.stderr.floor_char_boundary(MAX_STDERR_BYTES));
        summary.other_output = recorder.other_output.excerpt(MAX_STDERR_BYTES, masker);
        summary
    }
}

impl Recorder<'_> {
    fn line(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        self.summary.loopback_denied |=
            text.contains("listen EPERM") || text.contains("listen EACCES");
        if let Some(read) = &mut self.read
            && let Ok(mut event @ Value::Object(_)) = serde_json::from_str(&text)
        {
            // A JSON escape inside a key hid it from the first masking.
            redact_json(&mut event, &|text| self.job.masker().mask(text));
            for fact in read(&event) {
                self.note(fact);
            }
        } else {
            self.other_output.push(line);
            self.other_output.push(b"\n");
        }
    }

    fn note(&mut self, fact: Fact) {
        let is_an_event = matches!(
            fact,
            Fact::Did { .. } | Fact::Started { .. } | Fact::Finished { .. } | Fact::Said(_)
        );
        match fact {
            // It will be an argument, so it must not pass for a flag.
            Fact::Session(id) if id.starts_with(char::is_alphanumeric) && id.len() <= MAX_LINE => {
                self.summary.session = Some(id);
            }
            Fact::Session(_) => {}
            Fact::Did { verb, object } => {
                self.summary.used_tools = true;
                let action = self.one_line(&format!("{verb} {object}"));
                self.show(&action);
                self.summary.events.did(action);
            }
            Fact::Started { id, command } => {
                self.summary.used_tools = true;
                let command = self.one_line(&without_the_shell(&command));
                self.show(&format!("run {command}"));
                self.summary.events.started(id, command);
            }
            Fact::Finished { id, succeeded } => self.summary.events.finished(&id, succeeded),
            Fact::Said(words) => self.note_reply(&words),
            Fact::Status(words) => {
                self.show(&words);
                self.summary.status = self.one_line(&words);
            }
            Fact::Warning(words) => self.note_warning(&words),
            Fact::Structured(value) => self.summary.structured = Some(value),
            Fact::UsageAdded(usage) => {
                self.summary.usage += usage;
                self.job.emit(Live::Usage(self.summary.usage));
            }
            Fact::UsageTotal(usage) => {
                self.summary.usage = usage;
                self.job.emit(Live::Usage(usage));
            }
            Fact::Resets(second) => self.summary.resets = Timestamp::from_second(second).ok(),
            Fact::Succeeded => self.summary.ending = Some(StreamEnd::Succeeded),
            Fact::Failed(kind, words) => self.summary.ending = Some(StreamEnd::Failed(kind, words)),
        }
        if is_an_event {
            self.job.emit(Live::Events(self.summary.events.so_far()));
        }
    }

    fn note_reply(&mut self, words: &str) {
        if words.trim().is_empty() || words == self.summary.reply {
            return;
        }
        self.summary.reply = head_and_tail(words, MAX_REPLY_BYTES);
        let reply = self.summary.reply.replace(&self.prefix, "");
        self.job.emit(Live::Activity(reply.trim()));
        self.summary.events.said(reply.trim());
    }

    fn note_warning(&mut self, words: &str) {
        let warning = self.one_line(words);
        let warnings = &mut self.summary.warnings;
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn show(&self, activity: &str) {
        self.job.emit(Live::Activity(&self.one_line(activity)));
    }

    /// The first line of `text`, with its paths made relative.
    fn one_line(&self, text: &str) -> String {
        first_line(&text.replace(&self.prefix, ""), MAX_LINE)
    }
}
