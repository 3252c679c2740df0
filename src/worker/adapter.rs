//! What sets one agent CLI apart from the others.

use std::io;
use std::path::Path;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{claude, codex, opencode};
use crate::process::Environment;
use crate::protocol::{Engine, FaultKind, Usage, WorkerCall};

pub(super) struct Adapter {
    /// The npm package that installs it.
    pub(super) package: &'static str,
    /// Completes "To log in, …".
    pub(super) login: &'static str,
    pub(super) model: Option<&'static str>,
    pub(super) effort: Option<&'static str>,
    /// The variables that log it in. It gets them even where they hold the same key as ours.
    pub(super) keys: &'static [&'static str],
    /// Where the API key is that a call would be billed to.
    pub(super) billed_to: fn() -> Option<String>,
    /// Adds everything after the program's name.
    pub(super) prepare: fn(&mut Invocation, &WorkerCall, &Path) -> io::Result<()>,
    pub(super) read: fn(&Value) -> Vec<Fact>,
}

/// A custom engine has none.
pub(super) fn adapter(engine: &Engine) -> Option<&'static Adapter> {
    match engine {
        Engine::Codex => Some(&codex::ADAPTER),
        Engine::Claude => Some(&claude::ADAPTER),
        Engine::OpenCode => Some(&opencode::ADAPTER),
        Engine::Custom { .. } => None,
    }
}

pub(super) fn program(engine: &Engine) -> &str {
    match engine {
        Engine::Custom { command, .. } => command.first().map_or("", String::as_str),
        built_in => built_in.name(),
    }
}

/// One start of a CLI.
pub(super) struct Invocation {
    pub(super) argv: Vec<String>,
    pub(super) environment: Environment,
    /// A file that an argument names, which must outlive the call.
    pub(super) file: Option<NamedTempFile>,
}

impl Invocation {
    pub(super) fn new(
        call: &WorkerCall,
        dir: &Path,
        environment: &Environment,
    ) -> io::Result<Self> {
        let profile = &call.profile;
        let own_keys = adapter(&profile.engine).into_iter().flat_map(|known| known.keys);
        let own_keys: Vec<_> = own_keys.map(ToString::to_string).collect();
        let environment = environment.clone().passing(&profile.pass_env).passing(&own_keys);
        let mut invocation = Self { argv: Vec::new(), environment, file: None };
        if let Some(adapter) = adapter(&profile.engine) {
            invocation.args([profile.engine.name()]);
            (adapter.prepare)(&mut invocation, call, dir)?;
        } else if let Engine::Custom { command, .. } = &profile.engine {
            invocation.args(command.iter().chain(&profile.args));
            invocation.set("DEV_AGENT_MODEL", profile.model.as_deref().unwrap_or_default());
            invocation.set("DEV_AGENT_EFFORT", profile.effort.as_deref().unwrap_or_default());
        }
        Ok(invocation)
    }

    pub(super) fn args(&mut self, args: impl IntoIterator<Item: Into<String>>) {
        self.argv.extend(args.into_iter().map(Into::into));
    }

    pub(super) fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.args([flag, &value.to_string()]);
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.environment = std::mem::take(&mut self.environment).with(name, value);
    }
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
    /// The model's words. The last of them are its reply.
    Said(String),
    /// The CLI's own words, such as that it is retrying.
    Status(String),
    Warning(String),
    Structured(Value),
    Used(Usage),
    /// Replaces what was added up along the way.
    UsedInAll(Usage),
    Succeeded,
    /// The kind is absent where only the words tell it.
    Failed(Option<FaultKind>, String),
}

impl Fact {
    pub(super) fn did(verb: &str, object: impl Into<String>) -> Self {
        Self::Did { verb: verb.to_lowercase(), object: object.into() }
    }

    pub(super) fn used_tool(name: &str, input: &Value) -> Self {
        Self::did(name, object_of(input))
    }

    pub(super) fn refused(tool: &str, input: &Value) -> Self {
        Self::Warning(format!("It was refused: {tool} {}", object_of(input)))
    }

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
    let keys = ["command", "pattern", "file_path", "filePath", "source", "path"];
    keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default()
}

/// Streams change between versions, so a field that is missing or of another type reads as empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn sum<const N: usize>(counts: [&Value; N]) -> u64 {
    counts.into_iter().filter_map(Value::as_u64).fold(0, u64::saturating_add)
}

/// Whether the variable has a value in our own environment, which a worker inherits.
pub(super) fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}
