//! What sets one agent CLI apart from the others.

use std::io;

use serde_json::Value;

use super::context::Inventory;
use super::invocation::Invocation;
use super::{claude, codex, gemini, opencode};
use crate::protocol::{Command, Engine, FaultKind, KeptSession, Usage, WorkerCall};

/// How to install, start and read one built-in agent's CLI.
pub(super) struct Adapter {
    /// The npm package that installs it.
    pub(super) package: &'static str,
    /// Completes "To log in, …".
    pub(super) login: &'static str,
    /// The default model. It is an alias, since a model's full name goes out of date.
    pub(super) model: Option<&'static str>,
    /// The default reasoning effort.
    pub(super) effort: Option<&'static str>,
    /// The variables that log it in. It gets them even where they hold the same key as ours.
    pub(super) keys: &'static [&'static str],
    /// What stands between the program and a session's id, to open that session by hand.
    pub(super) resume: &'static str,
    /// Names the variable or setting whose API key a call would be billed to, if there is one.
    pub(super) billed_to: fn() -> Option<String>,
    /// Lists what a call would load, and what it would leave out.
    pub(super) list_context: fn(&mut Inventory<'_>),
    /// Adds everything after the program's name.
    pub(super) prepare: fn(&mut Invocation<'_>, &WorkerCall) -> io::Result<()>,
    /// Finds the facts in one event of its stream. Absent if it speaks the Agent Client Protocol.
    pub(super) read: Option<fn(&Value) -> Vec<Fact>>,
}

/// The adapter of a built-in engine. An engine that the user defined has none.
pub(super) fn adapter(engine: &Engine) -> Option<&'static Adapter> {
    match engine {
        Engine::Codex => Some(&codex::ADAPTER),
        Engine::Claude => Some(&claude::ADAPTER),
        Engine::OpenCode => Some(&opencode::ADAPTER),
        Engine::Gemini => Some(&gemini::ADAPTER),
        Engine::Acp { .. } | Engine::Custom { .. } => None,
    }
}

/// The name or path of the program that an engine runs.
pub(super) fn program(engine: &Engine) -> &str {
    match engine.command() {
        Some([program, ..]) => program,
        _ => engine.name(),
    }
}

/// The command that opens a session in the bare CLI, where we know it.
pub(crate) fn session_command(KeptSession { engine, id, .. }: &KeptSession) -> Option<Command> {
    Some(Command::new([engine.name(), adapter(engine)?.resume, id]))
}

/// One thing that a stream tells us, whatever the CLI.
#[derive(Debug)]
pub(super) enum Fact {
    Session(String),
    /// The model used a tool.
    Did {
        verb: String,
        object: String,
    },
    /// The model started a command, which the stream knows by `id`.
    Started {
        id: String,
        command: String,
    },
    /// The tool call with this `id` is over.
    Finished {
        id: String,
        succeeded: bool,
    },
    /// The model's words. The last of them are its reply.
    Said(String),
    /// The CLI's own words, such as that it is retrying.
    Status(String),
    Warning(String),
    Structured(Value),
    /// Usage to add to the call's total.
    UsageAdded(Usage),
    /// The usage of the whole call, which replaces what was added up along the way.
    UsageTotal(Usage),
    /// A usage limit resets at this Unix time.
    Resets(i64),
    Succeeded,
    /// The call failed with this message. The kind is absent where only the message tells it.
    Failed(Option<FaultKind>, String),
}

impl Fact {
    /// The model did something other than run a command, such as `read` a file.
    pub(super) fn did(verb: &str, object: impl Into<String>) -> Self {
        Self::Did { verb: verb.to_lowercase(), object: object.into() }
    }

    /// The model started `command`, as the tool call `id`.
    pub(super) fn started(id: &Value, command: impl Into<String>) -> Self {
        Self::Started { id: text(id).to_owned(), command: command.into() }
    }

    /// The tool call `id` is over.
    pub(super) fn finished(id: &Value, succeeded: bool) -> Self {
        Self::Finished { id: text(id).to_owned(), succeeded }
    }

    /// The model called the tool `name`, which may be the shell.
    pub(super) fn used_tool(id: &Value, name: &str, input: &Value) -> Self {
        if name.eq_ignore_ascii_case("bash") {
            Self::started(id, object_of(input))
        } else {
            Self::did(name, object_of(input))
        }
    }

    /// A warning that the model was not allowed to call `tool`.
    pub(super) fn refused(tool: &str, input: &Value) -> Self {
        Self::Warning(format!("The agent was denied permission: {tool} {}", object_of(input)))
    }

    /// A failure whose kind is read from the HTTP `status`, where that tells it.
    pub(super) fn failed_with(status: &Value, message: &str) -> Self {
        let kind = match status.as_u64() {
            Some(401) => Some(FaultKind::NotLoggedIn),
            Some(429) => Some(FaultKind::UsageLimit),
            _ => None,
        };
        Self::Failed(kind, message.to_owned())
    }
}

/// What a tool call acts on.
fn object_of(input: &Value) -> &str {
    let keys = ["command", "pattern", "file_path", "filePath", "source", "path", "skill"];
    keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default()
}

/// Reads a field as a string.
///
/// Streams change between versions, so a field that is missing or of another type reads as empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Reads a field as an array, which is empty if the field is anything else.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Adds up token counts, skipping those that are missing.
pub(super) fn sum<const N: usize>(counts: [&Value; N]) -> u64 {
    counts.into_iter().filter_map(Value::as_u64).fold(0, u64::saturating_add)
}

/// Whether the variable has a value in our own environment, which a worker inherits.
pub(super) fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}
