//! Finding the commit that a change was made on, for a proof with no run.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::git::Git;
use crate::process::Environment;

/// Where the work in `repo` parted from `revision`, or else from the default branch.
pub(crate) fn base_of_the_change(
    repo: &Path,
    revision: Option<&str>,
    environment: &Environment,
) -> Result<Base> {
    let git = Git::new(repo, environment.clone());
    let head = commit_of(&git, "HEAD").with_context(|| {
        format!(
            "{} is not in a git repository that has a commit, so there is no change to prove; \
             commit the old code first",
            repo.display()
        )
    })?;
    let Some(revision) = revision else { return base_on_the_default_branch(&git, head) };

    let other = commit_of(&git, revision).with_context(|| {
        format!("git knows no commit `{revision}`; fetch it, or give --base another commit")
    })?;
    let commit = merge_base(&git, &other, &head).unwrap_or(other);
    Base { commit, is_a_guess: false }.fetched(&git)
}

fn base_on_the_default_branch(git: &Git, head: String) -> Result<Base> {
    let configured = git.line(&["config", "init.defaultBranch"]).unwrap_or_default();
    let names =
        ["origin/HEAD", "origin/main", "origin/master", "main", "master", &configured, "trunk"];
    let tips: Vec<_> = names.iter().filter_map(|name| commit_of(git, name)).collect();
    let is_shallow = git.line(&["rev-parse", "--is-shallow-repository"])? == "true";
    if let Some(commit) = tips.iter().find_map(|tip| merge_base(git, tip, &head)) {
        let may_hide_the_change = is_shallow && commit == head;
        return Base { commit, is_a_guess: may_hide_the_change }.fetched(git);
    }

    let (is_on_a_branch, _) = git.answer(&["symbolic-ref", "--quiet", "HEAD"])?;
    ensure!(!is_shallow || (tips.is_empty() && is_on_a_branch), Base::OUT_OF_SIGHT);
    Ok(Base { commit: head, is_a_guess: true })
}

fn commit_of(git: &Git, revision: &str) -> Option<String> {
    let commit = format!("{revision}^{{commit}}");
    git.line(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit]).ok()
}

fn merge_base(git: &Git, one: &str, other: &str) -> Option<String> {
    git.line(&["merge-base", one, other]).ok()
}

/// What a change is made on.
pub(crate) struct Base {
    pub(crate) commit: String,
    /// It is `HEAD` only because nothing older is in sight.
    pub(crate) is_a_guess: bool,
}

impl Base {
    /// The error for a clone whose history does not reach back to the base.
    pub(crate) const OUT_OF_SIGHT: &str = "there is no base to compare with: this clone does not show \
        where HEAD left the default branch. Give --base REV, and fetch the history first if the clone \
        is shallow (in GitHub Actions, with `fetch-depth: 0`)";

    /// The messages of the last commits since the base, oldest first.
    pub(crate) fn messages_since(&self, repo: &Path, environment: &Environment) -> Result<String> {
        let range = format!("{}..HEAD", self.commit);
        let log = [
            "log",
            "--reverse",
            "--no-merges",
            "--no-show-signature",
            "-50",
            "--format=%B",
            &range,
        ];
        Ok(Git::new(repo, environment.clone()).line(&log)?)
    }

    /// Has a partial clone fetch the base's files that it lacks, as any diff would.
    fn fetched(self, git: &Git) -> Result<Self> {
        let (is_partial, _) = git.answer(&["config", "--get-regexp", r"^remote\..*\.promisor$"])?;
        if is_partial {
            let diff =
                ["diff", "--numstat", "--no-ext-diff", "--no-textconv", &self.commit, "HEAD", "--"];
            git.run(&diff).context(
                "this partial clone could not fetch the base's files; check that its remote answers",
            )?;
        }
        Ok(self)
    }
}
