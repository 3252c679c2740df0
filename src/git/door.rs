//! The one way to run git: the same language, no pager, no hooks, and no inherited repository.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use crate::process::{Environment, Tool};

/// A hook exports the first of these, and they would point git at another repository or index.
/// The rest change what a path or a diff means.
const INHERITED: [&str; 18] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
    "GIT_ATTR_SOURCE",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.quotePath=false",
    "color.ui=false",
    "submodule.recurse=false",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("git could not be started in {} ({source}); install it and put it on PATH", .dir.display())]
    Start { dir: PathBuf, source: io::Error },
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, code: Option<i32>, message: String },
}

impl GitError {
    pub(crate) fn is_outside_a_repository(&self) -> bool {
        matches!(self, Self::Failed { message, .. } if message.contains("not a git repository (or any"))
    }
}

/// The start of what a command printed.
#[derive(Clone, Debug)]
pub(crate) struct Bounded {
    pub(crate) bytes: Vec<u8>,
    pub(crate) truncated: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Git {
    dir: PathBuf,
    environment: Environment,
    settings: Vec<&'static str>,
}

impl Git {
    pub(crate) fn new(dir: &Path, environment: Environment) -> Self {
        let environment = INHERITED
            .into_iter()
            .fold(environment, Environment::without)
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0");
        Self { dir: dir.to_owned(), environment, settings: SETTINGS.into() }
    }

    /// The same git in another repository.
    pub(super) fn elsewhere(&self, dir: &Path) -> Self {
        Self::new(dir, self.environment.clone())
    }

    pub(super) fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment = self.environment.with(name, value);
        self
    }

    pub(super) fn with_settings(mut self, settings: &[&'static str]) -> Self {
        self.settings.extend(settings);
        self
    }

    /// Runs a command that only looks, and keeps at most `limit` bytes of what it prints.
    pub(crate) fn read(
        &self,
        args: &[impl AsRef<OsStr>],
        limit: usize,
    ) -> Result<Bounded, GitError> {
        let tool = self.tool(args).limit((limit as u64).saturating_add(1));
        let mut bytes = self.finish(args, tool, limit)?;
        let truncated = bytes.len() > limit;
        bytes.truncate(limit);
        Ok(Bounded { bytes, truncated })
    }

    pub(super) fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, GitError> {
        self.finish(args, self.tool(args), usize::MAX)
    }

    /// Runs a command that prints one id or name.
    pub(super) fn line(&self, args: &[impl AsRef<OsStr>]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    pub(super) fn feed(
        &self,
        args: &[impl AsRef<OsStr>],
        input: Vec<u8>,
    ) -> Result<Vec<u8>, GitError> {
        self.finish(args, self.tool(args).input(input), usize::MAX)
    }

    fn tool(&self, args: &[impl AsRef<OsStr>]) -> Tool {
        Tool::new("git", &self.dir, &self.environment)
            .args(["--no-pager"])
            .args(self.settings.iter().flat_map(|setting| ["-c", setting]))
            .args(args)
    }

    fn finish(
        &self,
        args: &[impl AsRef<OsStr>],
        tool: Tool,
        limit: usize,
    ) -> Result<Vec<u8>, GitError> {
        let output =
            tool.run().map_err(|source| GitError::Start { dir: self.dir.clone(), source })?;
        // Past the limit we close the pipe, and git dies of that.
        if output.status.success() || output.stdout.len() > limit {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        Err(GitError::Failed {
            command: args.first().map(|arg| arg.as_ref().display().to_string()).unwrap_or_default(),
            code: output.status.code(),
            message: if said.is_empty() { output.status.to_string() } else { said },
        })
    }
}
