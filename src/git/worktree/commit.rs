//! The one commit, made as the user would make it: with their identity, signature and hooks.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::clone::PrivateClone;
use super::hooks::hooks_of;
use super::settings::RemoteAccess;
use crate::files::{self, Copying};
use crate::git::repo_path::RepoPath;
use crate::git::{Git, Snapshots};
use crate::job::Job;
use crate::process::{self, Environment};
use crate::protocol::{Cause, Command, CommandReport, LandRequest, Span};
use crate::text::{count, head_and_tail};

/// The commit that the hooks accepted, so that they and the signature are asked for once.
const MADE: &str = "refs/worktree/dev-agent/made";
/// A file that holds the branch and the message which that commit was made for.
const MADE_FOR: &str = "dev-agent-made-for";
/// How much of a hook's output an error quotes.
const QUOTED_BYTES: usize = 4 << 10;
const PATHS_NAMED: usize = 5;
/// Where tools such as commitlint look for a commit's message.
const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";

/// Runs the hooks in the folder `$0` that see the message in the file `$1`. Only a git that can
/// list hooks also has those that its settings name.
const RUN_MESSAGE_HOOKS: &str = r#"run() {
                    if git hook list "$1" >/dev/null 2>&1; then hook=$1; shift; git -c core.hooksPath="$0" hook run --ignore-missing "$hook" -- "$@"
                    elif [ -x "$0/$1" ]; then hook=$1; shift; "$0/$hook" "$@"; fi
                }
                run prepare-commit-msg "$1" message && run commit-msg "$1""#;

/// Suspends the front end, so that the given function can use the terminal.
pub(crate) type Terminal<'a> = dyn Fn(&mut dyn FnMut()) + 'a;

/// Where hooks and signing programs run.
pub(crate) struct Console<'a> {
    pub(crate) job: &'a Job,
    pub(crate) log: &'a Path,
    pub(crate) environment: &'a Environment,
    /// Absent when stdin is not a terminal.
    pub(crate) terminal: Option<&'a Terminal<'a>>,
}

/// Makes commits in the worktree as the user would.
pub(crate) struct Committer<'a> {
    pub(super) clone: PrivateClone<'a>,
    pub(super) console: &'a Console<'a>,
}

impl Committer<'_> {
    /// Checks that a commit for `target` could be made and signed. Nothing refers to the trial.
    pub(super) fn try_a_commit(&self, target: &str) -> Result<()> {
        let PrivateClone { git, start, .. } = self.clone;
        self.as_if_on(target, &start.commit, || {
            for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
                ensure!(
                    git.run(&["var", role]).is_ok(),
                    "git does not know who you are, so the work could not be committed; run `git \
                     config --global user.name NAME` and `git config --global user.email ADDRESS`, \
                     and resume"
                );
            }
            if !signs(git) {
                return Ok(());
            }
            let tree = format!("{}^{{tree}}", start.commit);
            let trial = ["commit-tree", "--gpg-sign", "-m", "Try a signature", &tree];
            self.as_the_user(&trial).map_err(|error| {
                anyhow!(
                    "git cannot sign a commit; fix that or unset commit.gpgSign, and resume.\n{error}"
                )
            })
        })
    }

    /// Runs the hooks that see a commit's message, as `git commit` would, and commits nothing.
    pub(crate) fn try_message(
        &self,
        message: &str,
        signoff: bool,
        target: &str,
    ) -> Result<CommandReport> {
        let Console { job, log, environment, .. } = *self.console;
        let hooks = hooks_of(&self.clone.user.git)?;
        let head = self.clone.git.resolve("HEAD")?;
        self.as_if_on(target, head.as_ref().unwrap_or(&self.clone.start.commit), || {
            self.write_message(message, signoff)?;
            let command = Command::new([
                "sh",
                "-c",
                RUN_MESSAGE_HOOKS,
                &hooks.to_string_lossy(),
                MESSAGE_FILE,
            ]);
            let environment = Git::detached(environment.clone()).with("GIT_EDITOR", ":");
            Ok(process::run_command(&command, self.clone.top, &environment, log, job))
        })
    }

    /// The commit for `request`, if an earlier try made it.
    pub(super) fn made_earlier(&self, request: &LandRequest) -> Result<Option<String>> {
        match self.clone.git.resolve(MADE)? {
            Some(commit) if self.is_exactly(&commit, request)? => Ok(Some(commit)),
            _ => Ok(None),
        }
    }

    /// Commits the index, which holds the tree of `request`, unless the `earlier` commit has the
    /// same message and is for the same `target`. The files end as they began.
    pub(super) fn commit(
        &self,
        request: &LandRequest,
        target: &str,
        signoff: bool,
        earlier: Option<&str>,
        snapshots: &Snapshots,
    ) -> Result<String> {
        let note = self.clone.git_dir().join(MADE_FOR);
        let purpose = format!("{target}\n{}", request.message);
        if let Some(earlier) = earlier
            && fs::read_to_string(&note).is_ok_and(|noted| noted == purpose)
        {
            self.clone.set_own_branch(earlier)?;
            return Ok(earlier.to_owned());
        }

        files::remove_all(&note)?;
        let hooks = format!("core.hooksPath={}", hooks_of(&self.clone.user.git)?.display());
        let args =
            ["-c", &hooks, "commit", "--quiet", "--cleanup=whitespace", "--file", MESSAGE_FILE];
        let outcome = self.as_if_on(target, &request.base, || {
            self.write_message(&request.message, signoff)?;
            Ok(self.as_the_user(&args))
        })?;

        let commit = self.clone.git.line(&["rev-parse", "HEAD"])?;
        let is_good = outcome.is_ok() && self.is_exactly(&commit, request)?;
        let mut rewritten = undo_what_hooks_wrote(request, snapshots)?;
        if is_good {
            self.clone.git.run(&["update-ref", MADE, &commit])?;
            fs::write(note, purpose)?;
            return Ok(commit);
        }

        self.clone.stage(&request.base, &request.snapshot.tree)?;
        if let Err(error) = outcome {
            bail!(
                "git refused the commit, so nothing landed. Fix the hook or the signature and resume. \
                 `resume --message TEXT` changes the message, `--branch NAME` the branch, and \
                 `--note TEXT` tells the agent.\n{error}"
            );
        }
        if rewritten.is_empty() {
            // The hook changed only the index.
            rewritten = snapshots
                .differ()
                .changed(&request.snapshot.tree, &self.clone.tree_of(&commit)?)?;
        }
        let paths: Vec<_> =
            rewritten.iter().map(|name| name.seen_from(&self.clone.start.prefix)).collect();
        bail!(
            "a commit hook rewrote the change ({}), so it is not what was checked, and nothing \
             landed. Run the hook's formatter in {}, and resume",
            listed(&paths),
            self.clone.root().display()
        )
    }

    /// Whether `commit` has the parent and the tree that `request` asks for.
    fn is_exactly(&self, commit: &str, request: &LandRequest) -> Result<bool> {
        let parents = self.clone.git.line(&["rev-parse", &format!("{commit}^@")])?;
        Ok(parents == request.base && self.clone.tree_of(commit)? == request.snapshot.tree.in_git())
    }

    /// Runs `work` with `target` checked out at `base`, since settings and hooks go by the branch.
    /// The run's own branch then takes its place again. No file is touched.
    fn as_if_on<T>(&self, target: &str, base: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let hooks = self.clone.git_dir().join("hooks");
        self.clone.write_settings(RemoteAccess::With)?;
        self.copy_the_users_hooks(&hooks)?;
        self.clone.set_branch(target, base)?;
        self.clone.git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{target}")])?;

        let result = work();

        self.clone.return_to_own_branch()?;
        // The user's hooks are for their commit, and not for those that an agent or a check makes.
        files::remove_all(&hooks)?;
        fs::create_dir(hooks)?;
        self.clone.write_settings(RemoteAccess::Without)?;
        result
    }

    fn copy_the_users_hooks(&self, to: &Path) -> Result<()> {
        // A hook may look for its parts in git's folder, where it must find the user's.
        let from = self.clone.user.common_dir()?.join("hooks");
        files::remove_all(to)?;
        Ok(files::copy(&from, to, &files::list(&from, |_| true), Copying::Fresh)?)
    }

    /// Writes `message` to [`MESSAGE_FILE`].
    fn write_message(&self, message: &str, signoff: bool) -> Result<()> {
        fs::write(self.clone.top.join(MESSAGE_FILE), message)?;
        if signoff {
            let committer = self.clone.git.line(&["var", "GIT_COMMITTER_IDENT"])?;
            let (name_and_address, _time) = committer.rsplit_once('>').unwrap_or_default();
            self.clone.git.run(&[
                "interpret-trailers",
                "--trailer",
                &format!("Signed-off-by: {name_and_address}>"),
                "--no-divider",
                "--if-exists=addIfDifferent",
                "--in-place",
                MESSAGE_FILE,
            ])?;
        }
        Ok(())
    }

    /// Runs git with none of our settings that its hooks would inherit. An error quotes its output.
    fn as_the_user(&self, args: &[&str]) -> Result<()> {
        let Console { job, log, environment, terminal } = *self.console;
        let top = self.clone.top;
        let environment = Git::detached(environment.clone());
        let mut argv = vec!["git"];
        for setting in Git::NO_UPKEEP {
            argv.extend(["-c", setting]);
        }
        argv.extend(args);

        // A passphrase or a touch of a key is asked for on the terminal.
        if let Some(terminal) = terminal
            && signs(self.clone.git)
        {
            let argv = [&["sh", "-c", r#"exec "$@" >/dev/null"#, "sh"], &argv[..]].concat();
            let mut status = None;
            terminal(&mut || status = Some(process::foreground(&argv, top, &environment, job)));
            let status = status.context("the terminal was not free")??;
            ensure!(status.success(), "git ended with {status}, and said why on the terminal");
            return Ok(());
        }

        let report = process::run_command(&Command::new(argv), top, &environment, log, job);
        let output = head_and_tail(report.output.trim(), QUOTED_BYTES);
        ensure!(
            report.exit.is_success(),
            "{}",
            format!("git: {}\n{output}", report.exit).trim_end()
        );
        Ok(())
    }
}

/// Puts the worktree's files back as `request` has them, and returns those that differed.
fn undo_what_hooks_wrote(request: &LandRequest, snapshots: &Snapshots) -> Result<Vec<RepoPath>> {
    let from = request.snapshot.clone();
    let to = snapshots.take(Some(&from), Cause::Outside)?.snapshot;
    let span = Span { from, to };
    let rewritten = snapshots.differ().changed_on_disk(&span)?;
    if !rewritten.is_empty() {
        snapshots.undoer().undo(&[span], &[])?;
    }
    Ok(rewritten.into_iter().collect())
}

/// Whether the user's settings ask for each commit to be signed.
pub(super) fn signs(git: &Git) -> bool {
    git.line(&["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|setting| setting == "true")
}

/// Names the first few of `paths`, and counts the rest.
pub(super) fn listed(paths: &[String]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(PATHS_NAMED));
    match rest.len() {
        0 => named.join(", "),
        more => format!("{} and {}", named.join(", "), count(more, "other file")),
    }
}
