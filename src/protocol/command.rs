//! Commands that we run ourselves, and how they ended.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Failure, Grant, OldFailures, is_default};
use crate::text::split_unquoted;

/// How long a command, an agent's call or a card may take, unless a setting says otherwise.
pub(crate) const DEFAULT_TIMEOUT_MS: u64 = 15 * 60 * 1000;
const CONTAINER_TOOLS: [&str; 4] = ["docker", "docker-compose", "podman", "nerdctl"];

/// A program and its arguments. No shell reads them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Command {
    pub(crate) argv: Vec<String>,
    /// Relative to the folder that the run works in. Empty for that folder itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) dir: PathBuf,
    pub(crate) timeout_ms: u64,
}

impl Command {
    /// Whether both run the same words in the same folder, whatever their deadlines.
    pub(crate) fn runs_as(&self, other: &Self) -> bool {
        self.argv == other.argv && self.dir == other.dir
    }

    /// Whether it runs pip, as `python -m pip`.
    pub(crate) fn is_pip(&self) -> bool {
        self.argv.windows(2).any(|words| words == ["-m", "pip"])
    }

    pub(crate) fn new(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, dir: PathBuf::new(), timeout_ms: DEFAULT_TIMEOUT_MS }
    }

    /// Splits `line` into words as a shell would, and refuses what only a shell could run.
    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        let words = shlex::split(line)
            .ok_or_else(|| format!("`{line}` has a quote that is never closed"))?;
        let has_operator = split_unquoted(line, "|&><;`").len() > 1;
        if has_operator || words.first().is_some_and(|word| is_assignment(word)) {
            return Err(format!(
                "commands run without a shell, so write `{line}` as: {}",
                Self::new(["sh", "-c", line])
            ));
        }
        if words.is_empty() {
            return Err("the command is empty; give one such as `npm test`".into());
        }
        Ok(Self::new(words))
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    })
}

/// The words, quoted so that their bounds are plain.
impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.argv.iter().map(|word| quoted_if_needed(word)).collect();
        formatter.pad(&words.join(" "))
    }
}

fn quoted_if_needed(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-+=:,./@%".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A command whose exit status counts as proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) command: Command,
    /// What the command stands for: a script with its hooks, or a target's recipe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) body: Option<String>,
    /// A glob for the reports of its tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) junit: Option<String>,
}

impl Check {
    /// Makes a check of a command line that a person gave. The line is also its name.
    pub(crate) fn from_line(line: &str) -> Result<Self, String> {
        let command = Command::parse(line)?;
        Ok(Self::new(command.to_string(), command))
    }

    /// Whether it asks a container service to run something, which no sandbox of ours reaches.
    pub(crate) fn calls_docker(&self) -> bool {
        let text = format!("{} {}", self.command, self.body.as_deref().unwrap_or_default());
        let mut words =
            text.split(|letter: char| letter.is_whitespace() || "'\";&|(".contains(letter));
        words.any(|word| CONTAINER_TOOLS.contains(&word.rsplit('/').next().unwrap_or(word)))
    }

    pub(crate) fn new(name: impl Into<String>, command: Command) -> Self {
        Self { name: name.into(), command, body: None, junit: None }
    }
}

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
    /// The program could not be started, and why.
    NotStarted(String),
}

impl Exit {
    const OUR_OWN_FAULT: &str = "dev-agent cannot run commands here: ";

    /// Makes the exit of a command that dev-agent could not start, for a `cause` that has nothing
    /// to do with the command.
    pub(crate) fn for_our_own_fault(cause: &str) -> Self {
        Self::NotStarted(format!("{}{cause}", Self::OUR_OWN_FAULT))
    }

    /// Returns what went wrong, if this exit was made by [`Self::for_our_own_fault`].
    pub(crate) fn our_own_fault(&self) -> Option<&str> {
        match self {
            Self::NotStarted(why) if why.starts_with(Self::OUR_OWN_FAULT) => Some(why),
            _ => None,
        }
    }

    /// Whether the command exited with code 0.
    pub(crate) fn is_success(&self) -> bool {
        *self == Self::Code(0)
    }

    /// Returns the exit code, if the command exited by itself.
    pub(crate) fn code(&self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(*code),
            _ => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit {code}"),
            Self::Signal(signal) => write!(formatter, "killed by signal {signal}"),
            Self::TimedOut => formatter.write_str("timed out"),
            Self::Cancelled => formatter.write_str("cancelled"),
            Self::NotStarted(cause) => write!(formatter, "not started: {cause}"),
        }
    }
}

/// How one run of a command ended, and what it printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommandReport {
    pub(crate) exit: Exit,
    /// Both streams, without colour: at most 32 KiB, a little head and mostly tail.
    pub(crate) output: String,
    /// The full output, up to the limit on logs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) log: Option<PathBuf>,
    /// Descendants that outlived the command, and that we ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) leftovers: Vec<String>,
    /// Set when the failure says nothing about the code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) setup_fault: Option<SetupFault>,
    /// It failed in the sandbox and spoke of a denied permission, but not of any path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) was_denied: bool,
    /// Files that had other bytes for a part of a check. If there are any, its exit proves nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) changed_meanwhile: Vec<String>,
    /// The first tests that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) old_failures: OldFailures,
}

impl CommandReport {
    /// Makes a report that holds only an exit and its output.
    pub(crate) fn of(exit: Exit, output: impl Into<String>) -> Self {
        Self {
            exit,
            output: output.into(),
            log: None,
            leftovers: Vec::new(),
            setup_fault: None,
            was_denied: false,
            changed_meanwhile: Vec::new(),
            failures: Vec::new(),
            old_failures: OldFailures::default(),
        }
    }

    /// Whether it succeeded, or failed only in tests that do not count.
    pub(crate) fn passed(&self) -> bool {
        self.exit.is_success() || self.old_failures.are_excused
    }

    /// Returns the set-up fault, if the sandbox caused it.
    pub(crate) fn refusal(&self) -> Option<&SetupFault> {
        self.setup_fault.as_ref().filter(|fault| fault.refused.is_some())
    }

    /// Describes the result of a check that ran on the tree that the run began with.
    pub(crate) fn baseline_finding(&self) -> String {
        match (self.verdict(), &self.setup_fault) {
            (Some(true), _) => "green before this run".into(),
            (Some(false), _) => "red before this run".into(),
            (None, Some(fault)) => {
                format!("could not be run on the starting tree. {}", fault.message)
            }
            (None, None) => "cancelled".into(),
        }
    }

    /// Returns whether the check passed, or `None` if this run of it says nothing about the code.
    pub(crate) fn verdict(&self) -> Option<bool> {
        let is_void = self.exit == Exit::Cancelled
            || self.setup_fault.is_some()
            || !self.changed_meanwhile.is_empty();
        if is_void { None } else { Some(self.passed()) }
    }
}

/// A failure whose cause is the machine or the sandbox, and not the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SetupFault {
    /// The cause, and what to do.
    pub(crate) message: String,
    /// Whether the project's install could fix it.
    pub(crate) install_may_help: bool,
    /// If the sandbox is the cause, what would have to be allowed, as far as that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) refused: Option<Vec<Grant>>,
    /// It seems to work only at the checkout's own path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_tied_to_the_checkout: bool,
}

impl SetupFault {
    /// Makes a fault that no install can fix.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            install_may_help: false,
            refused: None,
            is_tied_to_the_checkout: false,
        }
    }

    /// Makes the fault of a command that the sandbox stopped. `grants` is what it needed, or empty
    /// if it did not say.
    pub(crate) fn refusal(grants: Vec<Grant>) -> Self {
        let needs: Vec<_> = grants.iter().map(Grant::to_string).collect();
        let message = if grants.is_empty() {
            "It was denied a permission on the unchanged code too, so the sandbox is the likely cause.\n\
             Put the folder that it needs in dev-agent.toml, or give --no-sandbox:\n\
             [sandbox]\nwrite = [\"PATH\"]"
                .to_owned()
        } else {
            format!(
                "The sandbox did not let it {}. If it should, put this in dev-agent.toml:\n[sandbox]\n{}",
                needs.join(", or "),
                Grant::as_settings(&grants).join("\n")
            )
        };
        Self { refused: Some(grants), ..Self::new(message) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_as_a_shell_would_and_prints_back() {
        let command = Command::parse(r#"pytest -k "a or b" 'x|y' it\'s"#).unwrap();
        assert_eq!(command.argv, ["pytest", "-k", "a or b", "x|y", "it's"]);
        assert_eq!(Command::parse(&command.to_string()).unwrap(), command);
    }

    #[test]
    fn shell_syntax_is_refused_with_the_form_that_works() {
        for line in ["a | b", "a&&b", "a >log", "a; b", "CI=1 npm test"] {
            let message = Command::parse(line).unwrap_err();
            assert!(message.ends_with(&format!("sh -c '{line}'")), "{message}");
        }
        assert!(Command::parse("a 'b").unwrap_err().contains("never closed"));
        assert!(Command::parse(" ").unwrap_err().contains("empty"));
    }
}
