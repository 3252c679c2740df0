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

/// Newer git also runs the hooks that its settings name. These are the events that our commands
/// raise.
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

/// Why a git command gave no result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error(
        "git could not be started in {} ({source}); install it and put it on PATH",
        .dir.display()
    )]
    Start { dir: PathBuf, source: io::Error },
    #[error(
        "git did not finish in {DEADLINE_MINUTES} minutes; run `git status` in {} to see what holds it up",
        .0.display()
    )]
    TimedOut(PathBuf),
    #[error(
        "git was stopped before it finished; if `git status` hangs in {}, check the filters in \
         .gitattributes",
        .0.display()
    )]
    Ended(PathBuf),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, code: Option<i32>, message: String },
}

impl GitError {
    /// Whether git failed because no repository is around the folder.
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

/// Runs git commands in one folder, with fixed variables and settings.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    dir: PathBuf,
    environment: Environment,
    settings: Vec<&'static str>,
    held: Option<Lock>,
}

impl Git {
    /// The settings that turn off git's housekeeping, which would go on after we have gone.
    pub(super) const NO_UPKEEP: [&str; 2] = ["gc.auto=0", "maintenance.auto=false"];

    /// Git in the folder `dir`, with the variables of `environment` that cannot lead it elsewhere.
    pub(crate) fn new(dir: &Path, environment: Environment) -> Self {
        let environment = Self::detached(environment)
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0");
        let settings = [&SETTINGS[..], &NO_HOOKS, &Self::NO_UPKEEP].concat();
        Self { dir: dir.to_owned(), environment, settings, held: None }
    }

    /// Removes the variables that would point a git at the repository that we were started from.
    pub(crate) fn detached(environment: Environment) -> Environment {
        INHERITED.into_iter().fold(environment, Environment::without)
    }

    /// The variables that its commands get.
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

    /// Git whose commands share `lock`, so that nobody else gets it while one outlives us.
    pub(super) fn holding(&self, lock: &Lock) -> Self {
        Self { held: Some(lock.clone()), ..self.clone() }
    }

    /// Git that knows where the user's hooks are.
    pub(super) fn with_hooks(&self) -> Self {
        let mut git = self.clone();
        git.settings.retain(|setting| !NO_HOOKS.contains(setting));
        git
    }

    /// Sets a variable for each command.
    pub(super) fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment = self.environment.with(name, value);
        self
    }

    /// Adds settings, written as `key=value`, to each command.
    pub(super) fn with_settings(mut self, settings: &[&'static str]) -> Self {
        self.settings.extend(settings);
        self
    }

    /// Git that uses the index `file` in place of the repository's, and sees all of a sparse
    /// checkout.
    pub(super) fn with_own_index(&self, file: &Path) -> Self {
        self.clone()
            .with_variable("GIT_INDEX_FILE", file)
            .with_settings(&["core.sparseCheckout=false"])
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

    /// Runs a command, and returns all that it prints.
    pub(super) fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, GitError> {
        self.finish(args, self.tool(args), usize::MAX)
    }

    /// Runs a command that prints one id or name.
    pub(super) fn line(&self, args: &[impl AsRef<OsStr>]) -> Result<String, GitError> {
        Ok(trimmed(&self.run(args)?))
    }

    /// Runs a command whose exit status 1 means no, and keeps what it prints either way.
    pub(super) fn answer(&self, args: &[&str]) -> Result<(bool, Vec<u8>), GitError> {
        let output = self.output(self.tool(args))?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(failure(args, &output)),
        }
    }

    /// Makes the change from the file `base` to the file `other` in the file `current`, and says
    /// whether that needed no conflict markers.
    pub(super) fn merge_file(
        &self,
        current: &str,
        base: &str,
        other: &str,
    ) -> Result<bool, GitError> {
        let args = ["merge-file", "--quiet", current, base, other];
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
        Ok(exists.then(|| trimmed(&id)))
    }

    /// Whether the repository has the commit `id`.
    pub(super) fn has_commit(&self, id: &str) -> Result<bool, GitError> {
        Ok(self.resolve(&format!("{id}^{{commit}}"))?.is_some())
    }

    /// The newest commit of `branch`, if there is such a branch.
    pub(super) fn tip_of(&self, branch: &str) -> Result<Option<String>, GitError> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// Whether `commit` is `descendant`, or comes before it.
    pub(super) fn is_ancestor(&self, commit: &str, descendant: &str) -> Result<bool, GitError> {
        let (is_ancestor, _) = self.answer(&["merge-base", "--is-ancestor", commit, descendant])?;
        Ok(is_ancestor)
    }

    /// The size of each of the objects `ids`, or `None` for one that git lacks.
    pub(super) fn object_sizes<'a>(
        &self,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<Option<u64>>, GitError> {
        let input = ids.flat_map(|id| id.bytes().chain([b'\n'])).collect();
        let output = self.feed(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], input)?;
        Ok(String::from_utf8_lossy(&output).lines().map(|size| size.parse().ok()).collect())
    }

    /// Copies objects to the repository of `receiver`. `revisions` has a line for each commit or
    /// tree to send, and one that starts with `^` for each that the receiver has already.
    pub(super) fn send_objects(&self, revisions: String, receiver: &Self) -> Result<(), GitError> {
        let args = ["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"];
        let pack = self.feed(&args, revisions.into_bytes())?;
        receiver.feed(&["unpack-objects", "-q"], pack)?;
        Ok(())
    }

    /// The branches, remote branches and tags, in the form of the file `packed-refs`.
    pub(super) fn packed_refs(&self) -> Result<Vec<u8>, GitError> {
        let format = "--format=%(objectname) %(refname)";
        self.run(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"])
    }

    /// Asks `rev-parse` for one absolute path.
    pub(super) fn path(&self, which: &[&str]) -> Result<PathBuf, GitError> {
        let mut line = self.run(&[&["rev-parse", "--path-format=absolute"], which].concat())?;
        line.pop();
        Ok(OsString::from_vec(line).into())
    }

    /// Runs a command with `input` on its standard input, and returns all that it prints.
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

/// What git printed, as text without the line break at its end.
pub(super) fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

fn failure(args: &[impl AsRef<OsStr>], output: &Output) -> GitError {
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    GitError::Failed {
        command: args.first().map(|arg| arg.as_ref().display().to_string()).unwrap_or_default(),
        code: output.status.code(),
        message: if stderr.is_empty() { output.status.to_string() } else { stderr },
    }
}
