//! The one commit, made as the user would make it: with their identity, signature and hooks.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Worktree;
use crate::git::{Git, Snapshots};
use crate::job::Job;
use crate::process::{self, Environment};
use crate::protocol::{Cause, Command, LandRequest, Span};
use crate::text::{count, head_and_tail};

/// The commit that the hooks accepted, so that they and the signature are asked for once.
const MADE: &str = "refs/worktree/dev-agent/made";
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
    /// Makes a commit that nothing refers to.
    pub(super) fn try_a_commit(&self, console: &Console<'_>) -> Result<()> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            ensure!(
                self.in_checkout.run(&["var", role]).is_ok(),
                "git does not know who you are, so the work could not be committed; run `git config \
                 --global user.name NAME` and `git config --global user.email ADDRESS`, and resume"
            );
        }
        if !self.signs() {
            return Ok(());
        }
        let tree = format!("{}^{{tree}}", self.start.commit);
        let trial = ["commit-tree", "--gpg-sign", "-m", "Try a signature", &tree];
        self.as_the_user(&trial, &self.checkout, console).map_err(|said| {
            anyhow!(
                "git cannot sign a commit; mend that or unset commit.gpgSign, and resume.\n{said}"
            )
        })
    }

    /// The commit for `request`, if an earlier try made it.
    pub(super) fn made_earlier(&self, request: &LandRequest) -> Result<Option<String>> {
        let Some(commit) = self.git.resolve(MADE)? else { return Ok(None) };
        Ok(self.is_exactly(&commit, request)?.then_some(commit))
    }

    /// Commits the index, which holds the tree of `request`. The files end as they began.
    pub(super) fn commit(
        &self,
        request: &LandRequest,
        snapshots: &Snapshots,
        console: &Console<'_>,
    ) -> Result<String> {
        let mut message = tempfile::NamedTempFile::new_in(&snapshots.store.folder)?;
        message.write_all(request.message.as_bytes())?;
        let file = format!("--file={}", message.path().display());
        // A relative `core.hooksPath` means the checkout's hooks, which no agent can have edited.
        let hooks = self.in_checkout.with_hooks().path(&["--git-path", "hooks"])?;
        let hooks = format!("core.hooksPath={}", hooks.display());
        let args = ["-c", &hooks, "commit", "--quiet", "--cleanup=whitespace", &file];
        let committed = self.as_the_user(&args, &self.top, console);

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
            return Ok(commit);
        }
        self.stage(&request.base, meant)?;
        if let Err(said) = committed {
            bail!(
                "git refused the commit, so nothing landed. Mend the hook or the signature and \
                 resume, or resume with --note to tell the builder.\n{said}"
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

    pub(super) fn signs(&self) -> bool {
        let setting = self.in_checkout.line(&["config", "--type=bool", "commit.gpgSign"]);
        setting.is_ok_and(|setting| setting == "true")
    }

    /// Runs git with none of our settings that its hooks would inherit. An error quotes its output.
    fn as_the_user(&self, args: &[&str], dir: &Path, console: &Console<'_>) -> Result<()> {
        let environment = Git::detached(console.environment.clone());
        let settings = Git::NO_UPKEEP.iter().flat_map(|setting| ["-c", setting]);
        let argv: Vec<_> =
            ["git"].into_iter().chain(settings).chain(args.iter().copied()).collect();
        // A passphrase or a touch of a key is asked for on the terminal.
        if let Some(terminal) = console.terminal.filter(|_| self.signs()) {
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

/// The first few of `paths`.
pub(super) fn listed(paths: &[String]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(PATHS_NAMED));
    match rest.len() {
        0 => named.join(", "),
        more => format!("{} and {}", named.join(", "), count(more, "other file")),
    }
}
