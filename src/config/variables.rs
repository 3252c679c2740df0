//! Every variable that the program reads, and the two places that one can be set in.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::bail;

use crate::text::SHORTEST_KEY;

const LOG: &str = "DEV_AGENT_LOG";
/// The variable that lists more paths for checks to write to, separated by colons.
pub(super) const SANDBOX_WRITE: &str = "DEV_AGENT_SANDBOX_WRITE";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Read here, from the environment or `--env-file`.
    Setting,
    /// A setting whose value is masked wherever it turns up.
    Key,
    /// An agent's own key, which it inherits. It is masked, but never sent by us.
    AgentKey,
    /// Read from the environment alone, by the module or library that it concerns.
    Ambient,
}

/// A test keeps this equal to `.env.schema`, and to the names in the source.
const VARIABLES: &[(&str, Kind)] = &[
    ("ROUTER_PROVIDER", Kind::Setting),
    ("JEV_PROVIDER", Kind::Setting),
    ("ROUTER_MODEL", Kind::Setting),
    ("OPENROUTE_MODEL", Kind::Setting),
    ("ROUTER_BASE_URL", Kind::Setting),
    ("ROUTER_ACCEPT_ROUNDING", Kind::Setting),
    ("TYPESAFE_API_KEY", Kind::Key),
    ("TYPESAFE_AI_API_KEY", Kind::Key),
    ("OPENROUTER_API_KEY", Kind::Key),
    ("OPENROUTE_API_KEY", Kind::Key),
    ("CLOUDFLARE_AUTH_TOKEN", Kind::Key),
    ("CLOUDFLARE_API_TOKEN", Kind::Key),
    ("CLOUDFLARE_ACCOUNT_ID", Kind::Setting),
    ("AI_GATEWAY_API_KEY", Kind::Key),
    ("OPENAI_API_KEY", Kind::Key),
    ("GH_TOKEN", Kind::Key),
    ("GITHUB_TOKEN", Kind::Key),
    ("GH_ENTERPRISE_TOKEN", Kind::Key),
    ("GITHUB_ENTERPRISE_TOKEN", Kind::Key),
    ("GITEA_TOKEN", Kind::Key),
    ("FORGEJO_TOKEN", Kind::Key),
    ("GITHUB_API_URL", Kind::Setting),
    ("CODEX_API_KEY", Kind::AgentKey),
    ("CODEX_ACCESS_TOKEN", Kind::AgentKey),
    ("ANTHROPIC_API_KEY", Kind::AgentKey),
    ("ANTHROPIC_AUTH_TOKEN", Kind::AgentKey),
    ("CLAUDE_CODE_OAUTH_TOKEN", Kind::AgentKey),
    ("GEMINI_API_KEY", Kind::AgentKey),
    ("GOOGLE_API_KEY", Kind::AgentKey),
    ("CLAUDE_CONFIG_DIR", Kind::Ambient),
    ("CODEX_HOME", Kind::Ambient),
    ("GEMINI_CLI_HOME", Kind::Ambient),
    ("OPENCODE_CONFIG_CONTENT", Kind::Ambient),
    ("HTTPS_PROXY", Kind::Ambient),
    ("ALL_PROXY", Kind::Ambient),
    ("NO_PROXY", Kind::Ambient),
    ("SSL_CERT_FILE", Kind::Ambient),
    ("XDG_CONFIG_HOME", Kind::Ambient),
    ("XDG_STATE_HOME", Kind::Ambient),
    ("VIRTUAL_ENV", Kind::Ambient),
    ("PATH", Kind::Ambient),
    ("PYTHONPATH", Kind::Ambient),
    ("PYTHONPYCACHEPREFIX", Kind::Ambient),
    ("CARGO_HOME", Kind::Ambient),
    ("PYTEST_ADDOPTS", Kind::Ambient),
    ("NODE_OPTIONS", Kind::Ambient),
    ("GOFLAGS", Kind::Ambient),
    ("SPEC_OPTS", Kind::Ambient),
    ("TESTOPTS", Kind::Ambient),
    ("JAVA_TOOL_OPTIONS", Kind::Ambient),
    ("GRADLE_OPTS", Kind::Ambient),
    ("MISE_TRUSTED_CONFIG_PATHS", Kind::Ambient),
    ("CARGO_TARGET_DIR", Kind::Ambient),
    ("CARGO_BUILD_TARGET_DIR", Kind::Ambient),
    ("CARGO_BUILD_BUILD_DIR", Kind::Ambient),
    ("UV_PROJECT_ENVIRONMENT", Kind::Ambient),
    ("GITHUB_STEP_SUMMARY", Kind::Ambient),
    ("GITHUB_EVENT_PATH", Kind::Ambient),
    ("GITHUB_SERVER_URL", Kind::Ambient),
    ("GITHUB_REPOSITORY", Kind::Ambient),
    ("NO_COLOR", Kind::Ambient),
    ("CI", Kind::Ambient),
    ("TERM", Kind::Ambient),
    ("VISUAL", Kind::Ambient),
    ("EDITOR", Kind::Ambient),
    (LOG, Kind::Ambient),
    (SANDBOX_WRITE, Kind::Ambient),
];

/// Where a value was set, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Flag(&'static str),
    Environment(&'static str),
    EnvFile(&'static str),
    UserConfig,
    /// A program that was asked, such as `gh auth token`.
    Program(&'static str),
    Default,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) | Self::Environment(name) | Self::Program(name) => {
                formatter.write_str(name)
            }
            Self::EnvFile(name) => write!(formatter, "{name} in --env-file"),
            Self::UserConfig => formatter.write_str("config.toml"),
            Self::Default => formatter.write_str("default"),
        }
    }
}

/// A value, with the place where it was set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sourced<T> {
    pub(crate) value: T,
    pub(crate) source: Source,
}

impl Source {
    /// Marks `value` as set in this place.
    pub(crate) fn gives<T>(self, value: T) -> Sourced<T> {
        Sourced { value, source: self }
    }
}

/// The variables of the environment and of `--env-file`. It holds keys, so it has no `Debug`.
#[derive(Clone)]
pub(super) struct Variables {
    environment: Layer,
    env_file: Layer,
}

/// The variables of one of those two places.
#[derive(Clone)]
pub(super) struct Layer {
    values: BTreeMap<String, String>,
    source: fn(&'static str) -> Source,
}

impl Layer {
    /// Looks up a variable. Its value is trimmed, and may be empty.
    pub(super) fn get(&self, name: &'static str) -> Option<Sourced<&str>> {
        self.values.get(name).map(|value| (self.source)(name).gives(value.trim()))
    }

    /// Finds the first of `names` that is set and not blank.
    pub(super) fn first(&self, names: &[&'static str]) -> Option<Sourced<&str>> {
        names.iter().filter_map(|name| self.get(name)).find(|found| !found.value.is_empty())
    }
}

impl Variables {
    pub(super) fn new(
        environment: BTreeMap<String, String>,
        env_file: BTreeMap<String, String>,
    ) -> Self {
        Self {
            environment: Layer { values: environment, source: Source::Environment },
            env_file: Layer { values: env_file, source: Source::EnvFile },
        }
    }

    /// Lists the places where a variable can be set, the strongest first.
    pub(super) fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.environment, &self.env_file].into_iter()
    }

    /// Finds the first of `names` that is set and not blank. An alias in the environment wins over
    /// the usual name in the file.
    pub(super) fn first(&self, names: &[&'static str]) -> Option<Sourced<&str>> {
        self.layers().find_map(|layer| layer.first(names))
    }

    /// Lists the name and value of every key, even one that another overrides.
    pub(super) fn keys(&self) -> Vec<(String, String)> {
        let mut keys = Vec::new();
        for name in names_of(&[Kind::Key, Kind::AgentKey]) {
            keys.extend(self.values(name).map(|value| (name.to_owned(), value.to_owned())));
        }
        keys
    }

    /// The variables that a child would inherit.
    pub(super) fn environment(&self) -> &BTreeMap<String, String> {
        &self.environment.values
    }

    /// Names the variables in the environment that contain the value of one of `keys`, as Varlock's
    /// `__VARLOCK_ENV` contains them all in JSON.
    pub(super) fn carrying(&self, keys: &[&'static str]) -> Vec<String> {
        let mut spellings = Vec::new();
        for key in keys.iter().flat_map(|name| self.values(name)) {
            if key.len() >= SHORTEST_KEY {
                spellings.push(key.to_owned());
                spellings.push(key.escape_default().to_string());
            }
        }

        let mut carriers = Vec::new();
        for (name, value) in self.environment() {
            // A placeholder key such as `ollama` can be a folder's name too.
            let is_essential = name == "PATH" || name == "HOME";
            if !is_essential && spellings.iter().any(|spelling| value.contains(spelling)) {
                carriers.push(name.clone());
            }
        }
        carriers
    }

    fn values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.layers().filter_map(move |layer| Some(layer.get(name)?.value))
    }

    /// Names the variables that `--env-file` sets in vain, since they count only in the environment.
    pub(super) fn ignored_in_file(&self) -> impl Iterator<Item = &'static str> {
        names_of(&[Kind::AgentKey, Kind::Ambient]).filter(|name| {
            self.env_file.first(&[name]).is_some() && self.environment.get(name).is_none()
        })
    }
}

fn names_of(kinds: &[Kind]) -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().filter(|(_, kind)| kinds.contains(kind)).map(|(name, _)| *name)
}

/// The variables that hold a provider's key or a forge's token.
pub(super) fn key_names() -> impl Iterator<Item = &'static str> {
    names_of(&[Kind::Key])
}

/// Whether the environment asks for a diagnostic log.
pub(crate) fn wants_a_debug_log() -> anyhow::Result<bool> {
    let value = std::env::var_os(LOG).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "debug" => Ok(true),
        "" | "off" => Ok(false),
        // The value is not quoted, since a lost line break can join a key onto it.
        _ => bail!("{LOG} must be `debug` or `off`; correct it, or unset it"),
    }
}

/// Reads this process's variables. Bytes that are not UTF-8 are replaced.
pub(super) fn read_environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use regex::Regex;

    use super::*;

    const ROOT: &str = env!("CARGO_MANIFEST_DIR");
    const ALL: [Kind; 4] = [Kind::Setting, Kind::Key, Kind::AgentKey, Kind::Ambient];
    const READ_BY_LIBRARIES: [&str; 5] =
        ["HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];
    const NO_VARIABLES: [&str; 3] = ["ACP", "ERROR", "XDG_"];
    const ONLY_SET_FOR_CHILDREN: [&str; 8] = [
        "PWD",
        "OLDPWD",
        "HOME",
        "COMPOSE_",
        "NEXTEST_",
        "DISABLE_",
        "OPENCODE_DISABLE_",
        "DEV_AGENT_",
    ];

    fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    }

    fn listed(kinds: &[Kind]) -> BTreeSet<String> {
        names_of(kinds).map(str::to_owned).collect()
    }

    #[test]
    fn the_schema_lists_the_table_and_marks_its_keys() {
        let schema = include_str!("../../.env.schema");
        assert_eq!(captures(r"(?m)^(\w+)=", schema), listed(&ALL));
        assert_eq!(captures(r"@sensitive\n(\w+)=", schema), listed(&[Kind::Key, Kind::AgentKey]));
        let example = captures(r"(?m)^(?:# )?(\w+)=", include_str!("../../.env.example"));
        assert!(example.is_subset(&listed(&[Kind::Setting, Kind::Key])));
    }

    #[test]
    fn the_table_lists_what_the_source_reads() {
        let mut read: BTreeSet<String> = READ_BY_LIBRARIES.map(str::to_owned).into();
        read.extend(listed(&[Kind::AgentKey]));
        for entry in ignore::Walk::new(Path::new(ROOT).join("src")) {
            let path = entry.unwrap().into_path();
            if path.extension().is_none_or(|extension| extension != "rs")
                || path.ends_with("tests.rs")
                || path.ends_with("config/variables.rs")
            {
                continue;
            }
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            read.extend(captures(r#"with_one_more\("(\w+)""#, code));
            // A name can reach its lookup through a list or a constant, so each in the file counts.
            let looks_up = ["var_os(", "env::var(", "is_set(", "user_folder("]
                .iter()
                .any(|call| code.contains(call));
            if looks_up || path.starts_with(Path::new(ROOT).join("src/config")) {
                read.extend(captures(r#""([A-Z][A-Z0-9_]+)""#, &code.replace("env!(\"", "")));
            }
        }
        read.retain(|name| !NO_VARIABLES.contains(&name.as_str()));
        read.retain(|name| !ONLY_SET_FOR_CHILDREN.iter().any(|start| name.starts_with(start)));
        // This file names them, and is not searched.
        read.extend([LOG.into(), SANDBOX_WRITE.into()]);
        assert_eq!(read, listed(&ALL), "left: the source; right: VARIABLES and .env.schema");
    }
}
