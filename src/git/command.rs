//! The one way to run git: the same language, no pager, no hooks, and no inherited repository.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use super::Lock;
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

/// Far more than any honest call needs. It is for a filter or a mount that never answers.
const DEADLINE_MINUTES: u64 = 30;

/// Newer git also runs the hooks that its settings name. These are the events that our commands raise.
const NO_HOOKS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.post-merge.enabled=false",
    "hook.pre-commit.enabled=false",
    "hook.prepare-commit-msg.enabled=false",
    "hook.commit-msg.enabled=false",
    "hook.post-commit.enabled=false",
];

const SETTINGS: [&str; 5] = [
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.quotePath=false",
    "color.ui=false",
    "submodule.recurse=false",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error(
        "git could not be started in {} ({source}); install it and put it on PATH",
        .dir.display()
    )]
    Start { dir: PathBuf, source: io::Error },
    #[error(
        "git took over {DEADLINE_MINUTES} minutes in {}; see what holds up `git status` there",
        .0.display()
    )]
    TimedOut(PathBuf),
    #[error("git was ended before it had finished; if `git status` hangs in {}, look at its filters", .0.display())]
    Ended(PathBuf),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, code: Option<i32>, message: String },
}

impl GitError {
    pub(crate) fn is_outside_a_repository(&self) -> bool {
        matches!(self, Self::Failed { message, .. } if message.contains("not a git repository (or any"))
    }
}

/// What a command printed, up to a limit.
#[derive(Clone, Debug)]
pub(crate) struct CappedOutput {
    pub(crate) bytes: Vec<u8>,
    pub(crate) truncated: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Git {
    dir: PathBuf,
    environment: Environment,
    settings: Vec<&'static str>,
    held: Option<Lock>,
}

impl Git {
    /// Git's housekeeping would go on in the background, after we have gone.
    pub(super) const NO_UPKEEP: [&str; 2] = ["gc.auto=0", "maintenance.auto=false"];

    pub(crate) fn new(dir: &Path, environment: Environment) -> Self {
        let environment = Self::detached(environment)
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0");
        let settings = [&SETTINGS[..], &NO_HOOKS, &Self::NO_UPKEEP].concat();
        Self { dir: dir.to_owned(), environment, settings, held: None }
    }

    /// Without the variables that would point a git at the repository that we were started from.
    pub(crate) fn detached(environment: Environment) -> Environment {
        INHERITED.into_iter().fold(environment, Environment::without)
    }

    pub(super) fn environment(&self) -> Environment {
        self.environment.clone()
    }

    /// The same git in another repository.
    pub(super) fn elsewhere(&self, dir: &Path) -> Self {
        Self { held: self.held.clone(), ..Self::new(dir, self.environment.clone()) }
    }

    /// The same git with the same objects, in another folder.
    pub(super) fn in_folder(&self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..self.clone() }
    }

    /// Each command shares `lock`, so that nobody else gets it while one outlives us.
    pub(super) fn holding(&self, lock: &Lock) -> Self {
        Self { held: Some(lock.clone()), ..self.clone() }
    }

    /// Git that knows where the user's hooks are.
    pub(super) fn with_hooks(&self) -> Self {
        let mut git = self.clone();
        git.settings.retain(|setting| !NO_HOOKS.contains(setting));
        git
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
    ) -> Result<CappedOutput, GitError> {
        let tool = self.tool(args).limit((limit as u64).saturating_add(1));
        let mut bytes = self.finish(args, tool, limit)?;
        let truncated = bytes.len() > limit;
        bytes.truncate(limit);
        Ok(CappedOutput { bytes, truncated })
    }

    pub(super) fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, GitError> {
        self.finish(args, self.tool(args), usize::MAX)
    }

    /// Runs a command that prints one id or name.
    pub(super) fn line(&self, args: &[impl AsRef<OsStr>]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    /// Runs a command whose exit status 1 means no, and keeps what it prints either way.
    pub(super) fn answer(&self, args: &[&str]) -> Result<(bool, Vec<u8>), GitError> {
        let output = self.output(self.tool(args))?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(failure(args, &output)),
        }
    }

    /// Merges the change from the second file to the third into the first, and says whether that needed
    /// no conflict markers.
    pub(super) fn merge_file(&self, files: [&str; 3]) -> Result<bool, GitError> {
        let args = [&["merge-file", "--quiet"][..], &files].concat();
        let output = self.output(self.tool(&args))?;
        match output.status.code() {
            // It exits with the number of conflicts.
            Some(conflicts @ 0..=127) => Ok(conflicts == 0),
            _ => Err(failure(&args, &output)),
        }
    }

    /// The id that `name` stands for, if it stands for any.
    pub(super) fn resolve(&self, name: &str) -> Result<Option<String>, GitError> {
        let (exists, id) = self.answer(&["rev-parse", "--quiet", "--verify", name])?;
        Ok(exists.then(|| String::from_utf8_lossy(&id).trim_end().to_owned()))
    }

    pub(super) fn has_commit(&self, id: &str) -> Result<bool, GitError> {
        Ok(self.resolve(&format!("{id}^{{commit}}"))?.is_some())
    }

    pub(super) fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool, GitError> {
        Ok(self.answer(&["merge-base", "--is-ancestor", commit, of])?.0)
    }

    /// Asks `rev-parse` for one absolute path.
    pub(super) fn path(&self, which: &[&str]) -> Result<PathBuf, GitError> {
        let mut line = self.run(&[&["rev-parse", "--path-format=absolute"], which].concat())?;
        line.pop();
        Ok(OsString::from_vec(line).into())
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
            .sharing(self.held.as_ref().map(|lock| lock.file.clone()))
    }

    fn output(&self, tool: Tool) -> Result<Output, GitError> {
        let output = tool.deadline(Duration::from_mins(DEADLINE_MINUTES)).run();
        output.map_err(|source| match source.kind() {
            io::ErrorKind::TimedOut => GitError::TimedOut(self.dir.clone()),
            io::ErrorKind::Interrupted => GitError::Ended(self.dir.clone()),
            _ => GitError::Start { dir: self.dir.clone(), source },
        })
    }

    fn finish(
        &self,
        args: &[impl AsRef<OsStr>],
        tool: Tool,
        limit: usize,
    ) -> Result<Vec<u8>, GitError> {
        let output = self.output(tool)?;
        // Past the limit we close the pipe, and git dies of that.
        if output.status.success() || output.stdout.len() > limit {
            return Ok(output.stdout);
        }
        Err(failure(args, &output))
    }
}

fn failure(args: &[impl AsRef<OsStr>], output: &Output) -> GitError {
    let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    GitError::Failed {
        command: args.first().map(|arg| arg.as_ref().display().to_string()).unwrap_or_default(),
        code: output.status.code(),
        message: if said.is_empty() { output.status.to_string() } else { said },
    }
}
