//! What the sandbox lets a check do beyond its defaults, and what it has refused.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{RepoConfig, is_default};

/// A `[sandbox]` table. A path is absolute, or starts with `~/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxRules {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) off: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) write: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) read: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) env: Vec<String>,
}

/// One thing that the sandbox can be told to allow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    Write(String),
    Read(String),
    Variable(String),
}

/// How a run's checks are confined, and who said so.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SandboxTerms {
    /// From `dev-agent.toml` as it was before the change.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) repository: SandboxRules,
    /// From the same file: the variables and files that its tests are right to do without.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_needed: Vec<PathBuf>,
    /// From the same file: the ignored files that a worktree gets in any case.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) copy: Vec<String>,
    /// The person's own: from `config.toml`, the environment and `allow`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) own: SandboxRules,
    /// `--no-sandbox`, which holds for the rest of the task.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_declined: bool,
    /// Why files cannot be confined here, if they cannot.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lacking: Option<String>,
}

impl SandboxRules {
    /// Allows `grant` too, unless these rules do already.
    pub(crate) fn add(&mut self, grant: &Grant) {
        let (list, entry) = match grant {
            Grant::Write(path) => (&mut self.write, path),
            Grant::Read(path) => (&mut self.read, path),
            Grant::Variable(name) => (&mut self.env, name),
        };
        if !list.contains(entry) {
            list.push(entry.clone());
        }
    }

    /// Lists all that these rules allow.
    pub(crate) fn grants(&self) -> Vec<Grant> {
        let mut grants = Vec::new();
        grants.extend(self.write.iter().cloned().map(Grant::Write));
        grants.extend(self.read.iter().cloned().map(Grant::Read));
        grants.extend(self.env.iter().cloned().map(Grant::Variable));
        grants
    }
}

impl Grant {
    /// What a person is told who typed something that is no grant.
    pub(crate) const HOW_TO_WRITE_ONE: &str =
        "Give a path that starts with `/` or `~/`, or the name of a variable.";

    /// Reads what `allow TEXT` asks for.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_matches(['"', '\'', '`']);
        if is_a_path(text) {
            Ok(Self::Write(text.to_owned()))
        } else if is_a_variable(text) {
            Ok(Self::Variable(text.to_owned()))
        } else {
            Err(Self::HOW_TO_WRITE_ONE.into())
        }
    }

    /// Fails unless it names a path or a variable, whichever it is for.
    pub(crate) fn check(&self) -> Result<(), String> {
        match self {
            Self::Variable(name) if !is_a_variable(name) => {
                Err(format!("`env` has {name:?}; write the name of a variable"))
            }
            Self::Write(path) | Self::Read(path) if !is_a_path(path) => Err(format!(
                "`{}` has {path:?}; write a path that starts with `/` or `~/`",
                self.key()
            )),
            _ => Ok(()),
        }
    }

    /// Returns the path, or the variable's name.
    pub(crate) fn subject(&self) -> &str {
        match self {
            Self::Write(subject) | Self::Read(subject) | Self::Variable(subject) => subject,
        }
    }

    fn key(&self) -> &'static str {
        match self {
            Self::Write(_) => "write",
            Self::Read(_) => "read",
            Self::Variable(_) => "env",
        }
    }

    /// Returns the lines under `[sandbox]` that allow all of `grants`.
    pub(crate) fn as_settings(grants: &[Self]) -> Vec<String> {
        let mut lines = Vec::new();
        for key in ["write", "read", "env"] {
            let quoted: Vec<_> = grants
                .iter()
                .filter(|grant| grant.key() == key)
                .map(|grant| serde_json::json!(grant.subject()).to_string())
                .collect();
            if !quoted.is_empty() {
                lines.push(format!("{key} = [{}]", quoted.join(", ")));
            }
        }
        lines
    }
}

/// Such as `write ~/.cache/tool`.
impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(formatter, "write {path}"),
            Self::Read(path) => write!(formatter, "read {path}"),
            Self::Variable(name) => write!(formatter, "see {name}"),
        }
    }
}

fn is_a_path(text: &str) -> bool {
    let is_rooted = text.starts_with('/') || text.starts_with("~/") || text == "~";
    is_rooted && !text.contains(char::is_control)
}

fn is_a_variable(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

impl SandboxTerms {
    /// Makes the terms as they are before the person's own rules and this machine are known.
    pub(crate) fn new(config: &RepoConfig, is_declined: bool) -> Self {
        Self {
            repository: config.sandbox.clone(),
            not_needed: config.not_needed.clone(),
            copy: config.copy.clone(),
            is_declined,
            ..Self::default()
        }
    }

    /// Merges the repository's rules and the person's own.
    pub(crate) fn rules(&self) -> SandboxRules {
        let mut rules = self.repository.clone();
        rules.off |= self.own.off || self.is_declined;
        for grant in self.own.grants() {
            rules.add(&grant);
        }
        rules
    }

    /// Returns why checks can touch any of the person's files, if they can.
    pub(crate) fn why_not_confined(&self) -> Option<&str> {
        if self.is_declined {
            Some("--no-sandbox was given")
        } else if self.repository.off {
            Some("dev-agent.toml turns the sandbox off")
        } else if self.own.off {
            Some("config.toml turns the sandbox off")
        } else {
            self.lacking.as_deref()
        }
    }
}
