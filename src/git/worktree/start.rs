//! Where a workflow starts from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::git::Git;
use crate::git::repo_path::joined;
use crate::git::tree::entries;
use crate::process::Environment;
use crate::protocol::StartPoint;
use crate::text::file::normalize;

const OLDEST_GIT: [u32; 2] = [2, 34];
/// The largest file that an outline holds.
const OUTLINE_FILE_LIMIT: u64 = 1 << 20;
/// How many parts the path of a manifest may have, below the project.
const OUTLINE_DEPTH: usize = 3;

/// The commit and branch that are checked out around `repo`.
pub(crate) fn start_point(repo: &Path, environment: &Environment) -> Result<StartPoint> {
    let (git, shown) = (Git::new(repo, environment.clone()), repo.display());
    require_a_recent_git(&git)?;
    let prefix = match git.line(&["rev-parse", "--show-prefix"]) {
        Err(error) if error.is_outside_a_repository() => bail!(
            "{shown} is not in a git repository, and a workflow lands a commit; run `git init` and \
             commit your files, or use `dev-agent run`"
        ),
        prefix => prefix?,
    };
    let commit = git.resolve("HEAD")?.with_context(|| {
        format!("{shown} has no commit yet, and a workflow starts from one; commit your files")
    })?;
    ensure!(
        git.resolve(&format!("{commit}:{prefix}"))?.is_some(),
        "nothing in {shown} is committed, so a worktree would lack that folder; commit it first"
    );
    let head = git.line(&["rev-parse", "--symbolic-full-name", "HEAD"])?;
    Ok(StartPoint {
        commit,
        branch: head.strip_prefix("refs/heads/").map(str::to_owned),
        dirty: !git.read(&["status", "--porcelain", "-unormal"], 1)?.bytes.is_empty(),
        prefix: Path::new(&prefix).components().collect(),
        has_our_name: git.resolve("refs/heads/dev-agent")?.is_some(),
    })
}

/// Where the work in `repo` parted from `revision`, or else from the default branch.
pub(crate) fn base_of_the_change(
    repo: &Path,
    revision: Option<&str>,
    environment: &Environment,
) -> Result<Base> {
    let git = Git::new(repo, environment.clone());
    let commit = |name: &str| {
        git.line(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
    };
    let head = commit("HEAD").ok().with_context(|| {
        format!("{} is not in a git repository that has a commit, so there is no change to prove; commit the old code first", repo.display())
    })?;
    let parted = |other: &str| git.line(&["merge-base", other, &head]).ok();
    if let Some(revision) = revision {
        let other = commit(revision).ok().with_context(|| {
            format!("git knows no commit `{revision}`; fetch it, or give --base another")
        })?;
        return Base::fetched(&git, parted(&other).unwrap_or(other), false);
    }
    let configured = git.line(&["config", "init.defaultBranch"]).unwrap_or_default();
    let names =
        ["origin/HEAD", "origin/main", "origin/master", "main", "master", &configured, "trunk"];
    let branches: Vec<_> = names.iter().filter_map(|name| commit(name).ok()).collect();
    let is_shallow = git.line(&["rev-parse", "--is-shallow-repository"])? == "true";
    if let Some(base) = branches.iter().find_map(|branch| parted(branch)) {
        let may_hide_the_change = is_shallow && base == head;
        return Base::fetched(&git, base, may_hide_the_change);
    }
    let is_detached = !git.answer(&["symbolic-ref", "--quiet", "HEAD"])?.0;
    ensure!(!is_shallow || (branches.is_empty() && !is_detached), Base::OUT_OF_SIGHT);
    Ok(Base { commit: head, is_a_guess: true })
}

/// What a change is made on.
pub(crate) struct Base {
    pub(crate) commit: String,
    /// It is `HEAD` only because nothing older is in sight.
    pub(crate) is_a_guess: bool,
}

impl Base {
    pub(crate) const OUT_OF_SIGHT: &str = "there is no base to compare with: this clone does not show \
        where HEAD left the default branch. Give --base REV, and fetch the history first if the clone \
        is shallow (in GitHub Actions, with `fetch-depth: 0`)";

    /// The messages of the last commits since, oldest first.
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

    /// Has a partial clone fetch the files of `commit` that it lacks, as any diff would.
    fn fetched(git: &Git, commit: String, is_a_guess: bool) -> Result<Self> {
        if git.answer(&["config", "--get-regexp", r"^remote\..*\.promisor$"])?.0 {
            git.run(&["diff", "--numstat", "--no-ext-diff", "--no-textconv", &commit, "HEAD", "--"])
                .context("this partial clone could not fetch the base's files; check that its remote answers")?;
        }
        Ok(Self { commit, is_a_guess })
    }
}

pub(crate) fn require_a_recent_git(git: &Git) -> Result<()> {
    let said = git.line(&["--version"])?;
    let version = said.split([' ', '.']).filter_map(|it| it.parse::<u32>().ok()).take(2);
    let [major, minor] = OLDEST_GIT;
    ensure!(
        version.ge(OLDEST_GIT),
        "this is {said}, and a workflow needs {major}.{minor} or later; install a newer git"
    );
    Ok(())
}

/// A branch that is yet to be made must have a name that git will take.
pub(crate) fn require_a_free_branch(
    repo: &Path,
    name: &str,
    environment: &Environment,
) -> Result<()> {
    Git::new(repo, environment.clone()).require_a_free_branch(name)
}

impl Git {
    pub(super) fn require_a_free_branch(&self, name: &str) -> Result<()> {
        ensure!(
            self.line(&["check-ref-format", "--branch", name]).is_ok_and(|it| it == name),
            "git does not allow a branch called {name:?}; give --branch another name"
        );
        let all = self.line(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
        let clashes =
            |it: &&str| Path::new(it).starts_with(name) || Path::new(name).starts_with(it);
        match all.lines().find(clashes) {
            Some(taken) => bail!("the branch {taken} is there already; give --branch another name"),
            None => Ok(()),
        }
    }
}

/// Where to start now on the branch of `first`, whatever has been checked out since.
pub(crate) fn start_again(
    first: &StartPoint,
    repo: &Path,
    environment: &Environment,
) -> Result<StartPoint> {
    let now = start_point(repo, environment).ok().filter(|now| now.branch == first.branch);
    let Some(branch) = first.branch.as_ref().filter(|_| now.is_none()) else {
        return Ok(now.unwrap_or_else(|| first.clone()));
    };
    let tip = Git::new(repo, environment.clone()).resolve(&format!("refs/heads/{branch}"))?;
    let commit = tip.with_context(|| format!("the branch {branch} is gone; put it back"))?;
    Ok(StartPoint { commit, ..first.clone() })
}

/// The text of a file that the branch of `start` has, and the commit that is checked out lacks.
pub(crate) fn text_on_the_branch(
    start: &StartPoint,
    repo: &Path,
    path: &Path,
    limit: usize,
    environment: &Environment,
) -> Option<String> {
    let top = top_of(repo, &start.prefix);
    let (git, inside) =
        (Git::new(top, environment.clone()), path.strip_prefix(top).ok()?.display());
    let read =
        |commit: &str| git.read(&["cat-file", "blob", &format!("{commit}:{inside}")], limit).ok();
    let file = read(&format!("refs/heads/{}", start.branch.as_ref()?))?;
    let text =
        String::from_utf8(file.bytes).ok().filter(|_| !file.truncated && read("HEAD").is_none())?;
    Some(normalize(&text))
}

/// Writes the files of `commit` that say how the project at `prefix` is built: those above it,
/// its pipelines, and those beside any manifest or one folder further down. Gives the copy of that folder.
pub(crate) fn export_outline(
    repo: &Path,
    (commit, prefix): (&str, &Path),
    is_a_manifest: fn(&str) -> bool,
    environment: &Environment,
    destination: &Path,
) -> Result<PathBuf> {
    let (top, root) = (top_of(repo, prefix), destination.join(prefix));
    // Detection looks upwards as far as this.
    fs::create_dir_all(destination.join(".git"))?;
    fs::write(destination.join(".git/HEAD"), commit)?;
    fs::create_dir_all(&root)?;
    // With the attributes of the empty tree no filter runs. A git older than 2.41 ignores that.
    let git = Git::new(top, environment.clone());
    let empty_tree = git.line(&["hash-object", "-t", "tree", "/dev/null"])?;
    let git = git
        .with_variable("GIT_ATTR_SOURCE", empty_tree)
        .with_variable("GIT_INDEX_FILE", destination.join(".git/index"))
        .with_settings(&["core.sparseCheckout=false", "core.autocrlf=false"]);
    let mut names = Vec::new();
    let (all, mut projects) = (entries(&git, commit)?, BTreeSet::from([prefix.to_owned()]));
    for path in all.iter().map(|entry| entry.name.path()).filter(|it| it.starts_with(prefix)) {
        let is_near = path.iter().count() <= prefix.iter().count() + OUTLINE_DEPTH;
        if is_near && path.file_name().is_some_and(|it| is_a_manifest(&it.to_string_lossy())) {
            projects.extend(path.parent().map(Path::to_owned));
        }
    }
    for entry in all {
        let Some(folder) = entry.name.path().parent() else { continue };
        let project = folder.ancestors().find(|it| projects.contains(*it)).unwrap_or(prefix);
        let below = folder.strip_prefix(project).map(|below| below.iter().collect::<Vec<_>>());
        match below.as_deref() {
            Ok([first, _, ..]) if !folder.ends_with(".github/workflows") => {
                fs::create_dir_all(destination.join(project).join(first))?;
            }
            Err(_) if !prefix.starts_with(folder) => {}
            _ if entry.size.is_some_and(|size| size <= OUTLINE_FILE_LIMIT) => {
                names.push(entry.name);
            }
            _ => {}
        }
    }
    git.run(&["read-tree", commit])?;
    let into = format!("--prefix={}/", destination.display());
    git.feed(&["checkout-index", &into, "-z", "--stdin"], joined(&names))?;
    Ok(root)
}

/// The top of the checkout in which `repo` is the folder `prefix`.
pub(crate) fn top_of<'a>(repo: &'a Path, prefix: &Path) -> &'a Path {
    repo.ancestors().nth(prefix.iter().count()).unwrap_or(repo)
}

/// The commit that has all of `branches`, unless `start` has them already. It is made by a merge if
/// none of them holds the others.
pub(crate) fn stacked_on(
    repo: &Path,
    start: &str,
    branches: &[String],
    environment: &Environment,
) -> Result<Option<String>> {
    let (git, mut stack) = (Git::new(repo, environment.clone()), None::<String>);
    for branch in branches {
        let Some(tip) = git.resolve(&format!("refs/heads/{branch}"))? else { continue };
        stack = match stack {
            _ if git.is_ancestor(&tip, start)? => continue,
            Some(so_far) if git.is_ancestor(&tip, &so_far)? => Some(so_far),
            Some(so_far) if !git.is_ancestor(&so_far, &tip)? => {
                let tree = git.line(&["merge-tree", "--write-tree", &so_far, &tip]).ok();
                let tree = tree.with_context(|| {
                    format!(
                        "the branches that it needs ({}) conflict, or git is older than 2.38 and \
                         cannot merge them here; merge them yourself, and deliver again",
                        branches.join(", ")
                    )
                })?;
                let subject = format!("Merge branch '{branch}'");
                Some(git.line(&[
                    "commit-tree",
                    "-p",
                    &so_far,
                    "-p",
                    &tip,
                    "-m",
                    &subject,
                    &tree,
                ])?)
            }
            _ => Some(tip),
        };
    }
    Ok(stack)
}
