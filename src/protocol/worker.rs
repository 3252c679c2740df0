//! A call to a coding agent, and what came back.

use std::ops::AddAssign;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Agent, ChallengeFile, Check, DEFAULT_TIMEOUT_MS, Exit, Image, is_default};

/// Each maker, and how the names of its models start.
const FAMILIES: [(&str, &[&str]); 3] = [
    ("Anthropic", &["anthropic", "claude", "opus", "sonnet", "haiku"]),
    ("OpenAI", &["openai", "gpt", "codex"]),
    ("Google", &["gemini", "gemma"]),
];

/// Returns the maker that the name of a model or an engine points to.
fn maker_of(name: &str) -> Option<&'static str> {
    for (maker, prefixes) in FAMILIES {
        let mut parts = name.split(['/', '.']);
        if parts.any(|part| prefixes.iter().any(|prefix| part.starts_with(prefix))) {
            return Some(maker);
        }
    }
    None
}

/// The CLI of a coding agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Engine {
    Codex,
    Claude,
    #[serde(rename = "opencode")]
    OpenCode,
    Gemini,
    /// A program of the user's that speaks the Agent Client Protocol.
    Acp {
        name: String,
        command: Vec<String>,
    },
    /// A program that takes the prompt on stdin and replies on stdout.
    Custom {
        name: String,
        command: Vec<String>,
    },
}

impl Engine {
    /// Returns the name by which settings and flags refer to it.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
            Self::Acp { name, .. } | Self::Custom { name, .. } => name,
        }
    }

    /// Returns the command of an engine that the user defined.
    pub(crate) fn command(&self) -> Option<&[String]> {
        match self {
            Self::Acp { command, .. } | Self::Custom { command, .. } => Some(command),
            _ => None,
        }
    }

    /// Whether we talk to it in the Agent Client Protocol.
    pub(crate) fn speaks_acp(&self) -> bool {
        matches!(self, Self::Gemini | Self::Acp { .. })
    }

    /// Returns which of the step loop's two seats it fills.
    pub(crate) fn slot(&self) -> Agent {
        if *self == Self::Claude { Agent::Claude } else { Agent::Codex }
    }
}

impl From<Agent> for Engine {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Codex => Self::Codex,
            Agent::Claude => Self::Claude,
        }
    }
}

/// An engine with the user's settings for it, resolved when the run starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerProfile {
    pub(crate) engine: Engine,
    /// Absent when the CLI chooses.
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) timeout_ms: u64,
    pub(crate) installed: bool,
    /// Whether Codex's commands may use the network.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) network: bool,
    /// The commands that it may run without a sandbox.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) commands: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) args: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pass_env: Vec<String>,
    /// The variable whose API key the call will be billed to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) billed_to: Option<String>,
    /// Whether Claude runs commands in its sandbox, which needs programs that may be missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sandboxed: bool,
    /// Whether it gets the user's own model, MCP servers, subagents and hooks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) own_setup: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) context: Context,
    /// Who takes over at a usage limit. It has no fallback of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fallback: Option<Box<WorkerProfile>>,
}

/// What an agent is given besides the prompt, and what its bare CLI would load as well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Context {
    pub(crate) loaded: Vec<String>,
    pub(crate) left_out: Vec<String>,
}

impl WorkerProfile {
    /// Makes the profile of an installed engine with no settings.
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine,
            model: None,
            effort: None,
            timeout_ms: DEFAULT_TIMEOUT_MS,
            installed: true,
            network: false,
            commands: Vec::new(),
            args: Vec::new(),
            pass_env: Vec::new(),
            billed_to: None,
            sandboxed: false,
            own_setup: false,
            context: Context::default(),
            fallback: None,
        }
    }

    /// Returns the maker of its model, or else a name that only the same model has.
    pub(crate) fn family(&self) -> String {
        let model = self.model.as_deref().unwrap_or_default().to_lowercase();
        if let Some(maker) = maker_of(&model) {
            return maker.to_owned();
        }
        match &self.engine {
            Engine::Codex | Engine::Claude | Engine::Gemini => {
                maker_of(self.engine.name()).unwrap_or(&model).to_owned()
            }
            _ if model.is_empty() => self.engine.name().to_owned(),
            _ => model,
        }
    }

    /// Whether it may run any command, because its CLI confines them.
    pub(crate) fn has_a_sandbox(&self) -> bool {
        self.engine == Engine::Codex || self.sandboxed
    }
}

/// Exactly what one call sends to an agent, and what the agent may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerCall {
    pub(crate) profile: WorkerProfile,
    pub(crate) access: Access,
    pub(crate) prompt: String,
    /// The JSON Schema that the reply should meet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) schema: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) session: Session,
    /// What the session has been told already. It follows the prompt if that cannot be opened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) recap: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) images: Vec<Image>,
    /// How many of `images` the session has been sent already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) images_seen: usize,
    /// The checks whose tests may run on a copy of the base while the call lasts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) meanwhile: Vec<Check>,
    /// A challenger's files, which are put into the tree first, and back if the agent edits them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) given: Vec<ChallengeFile>,
}

impl WorkerCall {
    /// Makes a call whose session is not kept.
    pub(crate) fn new(profile: WorkerProfile, access: Access, prompt: String) -> Self {
        Self {
            profile,
            access,
            prompt,
            schema: None,
            session: Session::Discard,
            recap: String::new(),
            images: Vec::new(),
            images_seen: 0,
            meanwhile: Vec::new(),
            given: Vec::new(),
        }
    }

    /// Returns the images that the session has not been sent yet.
    pub(crate) fn new_images(&self) -> &[Image] {
        self.images.get(self.images_seen..).unwrap_or_default()
    }

    /// Returns the same call for the engine's fallback, if it has one.
    pub(crate) fn handed_over(&self) -> Option<Self> {
        let fallback = self.profile.fallback.as_deref()?;
        Some(Self { profile: fallback.clone(), ..self.afresh() })
    }

    /// Returns the call without its prompt: only what it may do, and in which session.
    pub(crate) fn terms(&self) -> Self {
        Self { prompt: String::new(), recap: String::new(), ..self.clone() }
    }

    /// Returns the same call in a new session, with the recap added to its prompt.
    pub(crate) fn afresh(&self) -> Self {
        let prompt = format!("{}{}", self.prompt, self.recap);
        Self {
            prompt,
            recap: String::new(),
            session: Session::Keep,
            images_seen: 0,
            ..self.clone()
        }
    }
}

/// What an agent may do to the tree during a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    #[default]
    Write,
    Read,
    /// It may run commands, in a throw-away copy of the tree.
    Scratch,
}

/// Whether a call's conversation is thrown away, kept for later, or continues an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Session {
    #[default]
    Discard,
    Keep,
    Resume(String),
}

/// How a call to an agent ended, what the agent said, and what it cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerReport {
    pub(crate) exit: Exit,
    /// Absent only if the CLI exited 0 and its stream also said that it succeeded.
    pub(crate) fault: Option<WorkerFault>,
    /// False if no model can have done any work, so that the call costs no budget.
    pub(crate) reached_model: bool,
    /// Its final words.
    pub(crate) text: String,
    /// The last things that it said and did before those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) events: Vec<AgentEvent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) structured: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) session: Option<String>,
    /// As the CLI reports it, which after a resumed session includes the earlier calls.
    pub(crate) usage: Usage,
    /// The first 16 KiB.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stderr: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) log: Option<PathBuf>,
    /// What went wrong without failing the call: a refused tool, a dead sandbox, an ended daemon.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) warnings: Vec<String>,
    /// Whether its sandbox kept a command from listening on loopback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) loopback_denied: bool,
    /// When the usage limit that it met resets, if the CLI said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) resets: Option<jiff::Timestamp>,
}

impl WorkerReport {
    /// Whether the account is at its usage limit, or has no credit left.
    pub(crate) fn met_a_limit(&self) -> bool {
        let kind = self.fault.as_ref().map(|fault| fault.kind);
        matches!(kind, Some(FaultKind::UsageLimit | FaultKind::NoCredit))
    }

    /// Makes the report of a call about which nothing else is known.
    pub(crate) fn of_fault(exit: Exit, fault: WorkerFault) -> Self {
        Self {
            reached_model: !matches!(exit, Exit::NotStarted(_)),
            exit,
            fault: Some(fault),
            text: String::new(),
            events: Vec::new(),
            structured: None,
            session: None,
            usage: Usage::default(),
            stderr: String::new(),
            log: None,
            warnings: Vec::new(),
            loopback_denied: false,
            resets: None,
        }
    }
}

/// One thing that an agent said or did during a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentEvent {
    /// In Markdown.
    Said(String),
    /// Such as `edit src/cart.rs`.
    Did(String),
    /// A command of its own. Its result is the agent's word, and counts as no proof.
    Ran { command: String, succeeded: Option<bool> },
}

/// Why a call to an agent did not succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerFault {
    pub(crate) kind: FaultKind,
    /// The cause, and what to do.
    pub(crate) message: String,
}

/// The cause of a [`WorkerFault`], which decides whether to retry, wait or ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FaultKind {
    NotInstalled,
    NotLoggedIn,
    UsageLimit,
    NoCredit,
    /// The account cannot use the model.
    ModelRefused,
    AtCapacity,
    FlagRejected,
    TimedOut,
    Cancelled,
    Failed,
}

impl FaultKind {
    /// Whether the agent itself failed, and was not kept from working.
    pub(crate) fn is_its_own(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }

    /// Whether the CLI or its service turned the call down, so that the same call may work later.
    pub(crate) fn is_a_refusal(self) -> bool {
        !self.is_its_own() && self != Self::Cancelled
    }
}

/// The tokens that one or more calls used, and their price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Usage {
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    /// Absent where no price was reported.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cost_usd: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = match (self.cost_usd, other.cost_usd) {
            (Some(own), Some(more)) => Some(own + more),
            (own, more) => own.or(more),
        };
    }
}
