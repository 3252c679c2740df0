//! Where a workflow starts from.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::git::Git;
use crate::git::repository::branch_name;
use crate::process::Environment;
use crate::protocol::StartPoint;
use crate::text::file::normalize;

const OLDEST_GIT: [u32; 2] = [2, 34];

/// The commit and branch that are checked out around `repo`.
pub(crate) fn start_point(repo: &Path, environment: &Environment) -> Result<StartPoint> {
    let git = Git::new(repo, environment.clone());
    let folder = repo.display();
    require_a_recent_git(&git)?;
    let prefix = match git.line(&["rev-parse", "--show-prefix"]) {
        Err(error) if error.is_outside_a_repository() => bail!(
            "{folder} is not in a git repository, and a workflow lands a commit; run `git init` and \
             commit your files, or use `dev-agent run`"
        ),
        prefix => prefix?,
    };
    let commit = git.resolve("HEAD")?.with_context(|| {
        format!("{folder} has no commit yet, and a workflow starts from one; commit your files")
    })?;
    ensure!(
        git.resolve(&format!("{commit}:{prefix}"))?.is_some(),
        "nothing in {folder} is committed, so a worktree would lack that folder; commit it first"
    );

    let head = git.line(&["rev-parse", "--symbolic-full-name", "HEAD"])?;
    Ok(StartPoint {
        commit,
        branch: branch_name(&head),
        dirty: !git.read(&["status", "--porcelain", "-unormal"], 1)?.bytes.is_empty(),
        prefix: Path::new(&prefix).components().collect(),
        has_our_name: git.resolve("refs/heads/dev-agent")?.is_some(),
    })
}

/// Fails if the installed git is too old for a workflow.
pub(crate) fn require_a_recent_git(git: &Git) -> Result<()> {
    let installed = git.line(&["--version"])?;
    let version = installed.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok()).take(2);
    let [major, minor] = OLDEST_GIT;
    ensure!(
        version.ge(OLDEST_GIT),
        "this is {installed}, and a workflow needs {major}.{minor} or later; install a newer git"
    );
    Ok(())
}

/// Fails unless a new branch can be called `name` in the repository around `repo`.
pub(crate) fn require_a_free_branch(
    repo: &Path,
    name: &str,
    environment: &Environment,
) -> Result<()> {
    Git::new(repo, environment.clone()).require_a_free_branch(name)
}

impl Git {
    /// Fails if git does not allow `name`, or if it clashes with a branch that exists.
    pub(super) fn require_a_free_branch(&self, name: &str) -> Result<()> {
        ensure!(
            self.line(&["check-ref-format", "--branch", name]).is_ok_and(|checked| checked == name),
            "git does not allow a branch called {name:?}; give --branch another name"
        );
        let branches =
            self.line(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
        for taken in branches.lines() {
            // Git cannot have both `fix` and `fix/login`.
            let clashes = Path::new(taken).starts_with(name) || Path::new(name).starts_with(taken);
            ensure!(!clashes, "the branch {taken} is there already; give --branch another name");
        }
        Ok(())
    }
}

/// Where to start now on the branch of `first`, whatever has been checked out since.
pub(crate) fn start_again(
    first: &StartPoint,
    repo: &Path,
    environment: &Environment,
) -> Result<StartPoint> {
    if let Ok(now) = start_point(repo, environment)
        && now.branch == first.branch
    {
        return Ok(now);
    }
    let Some(branch) = &first.branch else { return Ok(first.clone()) };
    let tip = Git::new(repo, environment.clone()).tip_of(branch)?;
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
    let git = Git::new(top, environment.clone());
    let inside = path.strip_prefix(top).ok()?.display();
    let file_in =
        |commit: &str| git.read(&["cat-file", "blob", &format!("{commit}:{inside}")], limit).ok();

    let file = file_in(&format!("refs/heads/{}", start.branch.as_ref()?))?;
    let text = String::from_utf8(file.bytes).ok()?;
    if file.truncated || file_in("HEAD").is_some() {
        return None;
    }
    Some(normalize(&text))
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
    let git = Git::new(repo, environment.clone());
    let mut stack: Option<String> = None;
    for branch in branches {
        let Some(tip) = git.tip_of(branch)? else { continue };
        if git.is_ancestor(&tip, start)? {
            continue;
        }
        stack = Some(match stack {
            None => tip,
            Some(so_far) if git.is_ancestor(&tip, &so_far)? => so_far,
            Some(so_far) if git.is_ancestor(&so_far, &tip)? => tip,
            Some(so_far) => {
                let Ok(tree) = git.line(&["merge-tree", "--write-tree", &so_far, &tip]) else {
                    bail!(
                        "the branches that this ticket needs ({}) conflict, or git is older than 2.38 and \
                         cannot merge them here; merge them yourself, and deliver again",
                        branches.join(", ")
                    );
                };
                let subject = format!("Merge branch '{branch}'");
                git.line(&["commit-tree", "-p", &so_far, "-p", &tip, "-m", &subject, &tree])?
            }
        });
    }
    Ok(stack)
}
