//! The one commit, made as the user would make it: with their identity, signature and hooks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Worktree;
use super::settings::Remotes;
use crate::files;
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

impl Worktree {
    /// Makes a commit for `target` that nothing refers to.
    pub(super) fn try_a_commit(&self, target: &str, console: &Console<'_>) -> Result<()> {
        self.as_if_on(target, &self.start.commit, || {
            for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
                ensure!(
                    self.git.run(&["var", role]).is_ok(),
                    "git does not know who you are, so the work could not be committed; run `git \
                     config --global user.name NAME` and `git config --global user.email ADDRESS`, \
                     and resume"
                );
            }
            if !signs(&self.git) {
                return Ok(());
            }
            let tree = format!("{}^{{tree}}", self.start.commit);
            let trial = ["commit-tree", "--gpg-sign", "-m", "Try a signature", &tree];
            self.as_the_user(&trial, console).map_err(|said| {
                anyhow!("git cannot sign a commit; fix that or unset commit.gpgSign, and resume.\n{said}")
            })
        })
    }

    /// Runs the hooks that see a commit's message, as `git commit` would, and commits nothing.
    pub(crate) fn try_message(
        &self,
        (message, signoff): (&str, bool),
        target: &str,
        console: &Console<'_>,
    ) -> Result<CommandReport> {
        let (hooks, head) = (hooks_of(&self.in_checkout)?, self.git.resolve("HEAD")?);
        self.as_if_on(target, head.as_ref().unwrap_or(&self.start.commit), || {
            let file = self.write_message(message, signoff)?;
            // Only a git that can list hooks also has those that its settings name.
            let script = r#"run() {
                    if git hook list "$1" >/dev/null 2>&1; then hook=$1; shift; git -c core.hooksPath="$0" hook run --ignore-missing "$hook" -- "$@"
                    elif [ -x "$0/$1" ]; then hook=$1; shift; "$0/$hook" "$@"; fi
                }
                run prepare-commit-msg "$1" message && run commit-msg "$1""#;
            let command = Command::new(["sh", "-c", script, &hooks.to_string_lossy(), file]);
            let environment = Git::detached(console.environment.clone()).with("GIT_EDITOR", ":");
            Ok(process::run_command(&command, &self.top, &environment, console.log, console.job))
        })
    }

    /// Runs `work` with `target` checked out at `base`, since settings and hooks go by the branch. The
    /// run's own branch then takes its place again. No file is touched.
    fn as_if_on<T>(&self, target: &str, base: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let name = format!("refs/heads/{target}");
        self.write_settings(&self.git_dir(), Remotes::With)?;
        self.restore_hooks()?;
        self.git.run(&["update-ref", &name, base])?;
        self.git.run(&["symbolic-ref", "HEAD", &name])?;
        let result = work();
        self.return_to_own_branch()?;
        // The user's hooks are for their commit, and not for those that an agent or a check makes.
        files::remove_all(&self.git_dir().join("hooks"))?;
        fs::create_dir(self.git_dir().join("hooks"))?;
        self.write_settings(&self.git_dir(), Remotes::Without)?;
        result
    }

    /// Gives the file, which is where tools such as commitlint look for it.
    fn write_message(&self, message: &str, signoff: bool) -> Result<&'static str> {
        let file = ".git/COMMIT_EDITMSG";
        fs::write(self.top.join(file), message)?;
        if signoff {
            let who = self.git.line(&["var", "GIT_COMMITTER_IDENT"])?;
            let trailer = format!("Signed-off-by: {}>", who.rsplit_once('>').unwrap_or_default().0);
            let once = ["--no-divider", "--if-exists=addIfDifferent", "--in-place"];
            self.git.run(
                &[&["interpret-trailers", "--trailer", &trailer][..], &once, &[file]].concat(),
            )?;
        }
        Ok(file)
    }

    /// The commit for `request`, if an earlier try made it.
    pub(super) fn made_earlier(&self, request: &LandRequest) -> Result<Option<String>> {
        let Some(commit) = self.git.resolve(MADE)? else { return Ok(None) };
        Ok(self.is_exactly(&commit, request)?.then_some(commit))
    }

    /// Commits the index, which holds the tree of `request`, unless the commit that was `made` earlier
    /// has the same message and is for the same branch. The files end as they began.
    pub(super) fn commit(
        &self,
        request: &LandRequest,
        signoff: bool,
        made: Option<&str>,
        snapshots: &Snapshots,
        console: &Console<'_>,
    ) -> Result<String> {
        let target = self.target(request.to, request.branch.as_deref());
        let (note, purpose) =
            (self.git_dir().join(MADE_FOR), format!("{target}\n{}", request.message));
        if let Some(made) = made.filter(|_| fs::read_to_string(&note).is_ok_and(|it| it == purpose))
        {
            self.git.run(&["update-ref", &self.own_ref(), made])?;
            return Ok(made.to_owned());
        }
        files::remove_all(&note)?;
        let hooks = format!("core.hooksPath={}", hooks_of(&self.in_checkout)?.display());
        let committed = self.as_if_on(target, &request.base, || {
            let file = self.write_message(&request.message, signoff)?;
            let args = ["-c", &hooks, "commit", "--quiet", "--cleanup=whitespace", "--file", file];
            Ok(self.as_the_user(&args, console))
        })?;

        let commit = self.git.line(&["rev-parse", "HEAD"])?;
        let is_good = committed.is_ok() && self.is_exactly(&commit, request)?;
        let (from, meant) = (request.snapshot.clone(), &request.snapshot.tree);
        let to = snapshots.take(Some(&from), Cause::Outside)?.snapshot;
        let span = Span { from, to };
        let mut rewritten = Vec::from_iter(snapshots.changed_on_disk(&span)?);
        if !rewritten.is_empty() {
            snapshots.undo(&[span], &[])?;
        }
        if is_good {
            self.git.run(&["update-ref", MADE, &commit])?;
            fs::write(note, purpose)?;
            return Ok(commit);
        }
        self.stage(&request.base, meant)?;
        if let Err(said) = committed {
            bail!(
                "git refused the commit, so nothing landed. Fix the hook or the signature and resume. \
                 `resume --message TEXT` changes the message, `--branch NAME` the branch, and \
                 `--note TEXT` tells the builder.\n{said}"
            );
        }
        if rewritten.is_empty() {
            rewritten = snapshots.changed(meant, &self.tree_of(&commit)?)?;
        }
        let paths: Vec<_> = rewritten.iter().map(|it| it.seen_from(&self.start.prefix)).collect();
        bail!(
            "a commit hook rewrote the change ({}), so it is not what was checked, and nothing \
             landed. Run the hook's formatter in {}, and resume",
            listed(&paths),
            self.root().display()
        )
    }

    fn is_exactly(&self, commit: &str, request: &LandRequest) -> Result<bool> {
        let parents = self.git.line(&["rev-parse", &format!("{commit}^@")])?;
        Ok(parents == request.base && self.tree_of(commit)? == request.snapshot.tree.in_git())
    }

    /// Runs git with none of our settings that its hooks would inherit. An error quotes its output.
    fn as_the_user(&self, args: &[&str], console: &Console<'_>) -> Result<()> {
        let (dir, environment) = (&self.top, Git::detached(console.environment.clone()));
        let settings = Git::NO_UPKEEP.iter().flat_map(|setting| ["-c", setting]);
        let argv: Vec<_> =
            ["git"].into_iter().chain(settings).chain(args.iter().copied()).collect();
        // A passphrase or a touch of a key is asked for on the terminal.
        if let Some(terminal) = console.terminal.filter(|_| signs(&self.git)) {
            let argv = [&["sh", "-c", r#"exec "$@" >/dev/null"#, "sh"], &argv[..]].concat();
            let mut status = None;
            terminal(&mut || {
                status = Some(process::foreground(&argv, dir, &environment, console.job))
            });
            let status = status.context("the terminal was not free")??;
            ensure!(status.success(), "git ended with {status}, and said why on the terminal");
            return Ok(());
        }
        let ran =
            process::run_command(&Command::new(argv), dir, &environment, console.log, console.job);
        let said = head_and_tail(ran.output.trim(), QUOTED_BYTES);
        ensure!(ran.exit.is_success(), "{}", format!("git: {}\n{said}", ran.exit).trim_end());
        Ok(())
    }
}

pub(super) fn signs(git: &Git) -> bool {
    git.line(&["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|setting| setting == "true")
}

/// A relative `core.hooksPath` means the checkout's hooks, which no agent can have edited.
fn hooks_of(checkout: &Git) -> Result<PathBuf> {
    Ok(checkout.with_hooks().path(&["--git-path", "hooks"])?)
}

pub(crate) fn has_a_message_hook(repo: &Path, environment: &Environment) -> bool {
    has_a_hook(repo, &["commit-msg"], environment)
}

pub(crate) fn has_a_hook(repo: &Path, names: &[&str], environment: &Environment) -> bool {
    let git = Git::new(repo, environment.clone());
    let has_a_file =
        hooks_of(&git).is_ok_and(|hooks| names.iter().any(|name| hooks.join(name).exists()));
    has_a_file || names.iter().any(|name| git.with_hooks().run(&["hook", "list", name]).is_ok())
}

/// The first few of `paths`.
pub(super) fn listed(paths: &[String]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(PATHS_NAMED));
    match rest.len() {
        0 => named.join(", "),
        more => format!("{} and {}", named.join(", "), count(more, "other file")),
    }
}
