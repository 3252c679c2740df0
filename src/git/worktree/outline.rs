//! The few files of a commit that say how its project is built, for detecting its checks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::start::top_of;
use crate::git::Git;
use crate::git::repo_path::joined;
use crate::git::tree::{TreeEntry, entries};
use crate::process::Environment;

/// The largest file that an outline holds.
const FILE_LIMIT: u64 = 1 << 20;
/// How many parts the path of a manifest may have, below the project.
const MANIFEST_DEPTH: usize = 3;

/// Writes the files of `commit` that say how the project at `prefix` is built: those above it, its
/// pipelines, and those beside any manifest or one folder further down. Returns the copy of that
/// folder.
pub(crate) fn export_outline(
    repo: &Path,
    commit: &str,
    prefix: &Path,
    is_a_manifest: fn(&str) -> bool,
    environment: &Environment,
    destination: &Path,
) -> Result<PathBuf> {
    let root = destination.join(prefix);
    // Detection looks upwards as far as this.
    fs::create_dir_all(destination.join(".git"))?;
    fs::write(destination.join(".git/HEAD"), commit)?;
    fs::create_dir_all(&root)?;

    // With the attributes of the empty tree no filter runs. A git older than 2.41 ignores that.
    let git = Git::new(top_of(repo, prefix), environment.clone());
    let empty_tree = git.line(&["hash-object", "-t", "tree", "/dev/null"])?;
    let git = git
        .with_variable("GIT_ATTR_SOURCE", empty_tree)
        .with_own_index(&destination.join(".git/index"))
        .with_settings(&["core.autocrlf=false"]);

    let files = entries(&git, commit)?;
    let projects = project_folders(&files, prefix, is_a_manifest);
    let mut names = Vec::new();
    for file in &files {
        match treatment(file, prefix, &projects) {
            Treatment::Written => names.push(&file.name),
            Treatment::OnlyTheFolder(folder) => fs::create_dir_all(destination.join(folder))?,
            Treatment::LeftOut => {}
        }
    }

    git.run(&["read-tree", commit])?;
    let into = format!("--prefix={}/", destination.display());
    git.feed(&["checkout-index", &into, "-z", "--stdin"], joined(names))?;
    Ok(root)
}

/// What an outline has of one file.
enum Treatment {
    Written,
    /// The file lies too deep, so only this folder of its project is made.
    OnlyTheFolder(PathBuf),
    LeftOut,
}

fn treatment(file: &TreeEntry, prefix: &Path, projects: &BTreeSet<&Path>) -> Treatment {
    let Some(folder) = file.name.path().parent() else { return Treatment::LeftOut };
    let project = folder.ancestors().find(|folder| projects.contains(folder)).unwrap_or(prefix);
    if let Ok(below) = folder.strip_prefix(project) {
        let mut parts = below.iter();
        if let Some(first) = parts.next()
            && parts.next().is_some()
            && !folder.ends_with(".github/workflows")
        {
            return Treatment::OnlyTheFolder(project.join(first));
        }
    } else if !prefix.starts_with(folder) {
        // It is neither in the project nor above it.
        return Treatment::LeftOut;
    }
    let is_small = file.size.is_some_and(|size| size <= FILE_LIMIT);
    if is_small { Treatment::Written } else { Treatment::LeftOut }
}

/// The folder `prefix`, and each one near below it that has a manifest.
fn project_folders<'a>(
    files: &'a [TreeEntry],
    prefix: &'a Path,
    is_a_manifest: fn(&str) -> bool,
) -> BTreeSet<&'a Path> {
    let mut projects = BTreeSet::from([prefix]);
    for path in files.iter().map(|file| file.name.path()).filter(|path| path.starts_with(prefix)) {
        let is_near = path.iter().count() <= prefix.iter().count() + MANIFEST_DEPTH;
        if is_near && path.file_name().is_some_and(|name| is_a_manifest(&name.to_string_lossy())) {
            projects.extend(path.parent());
        }
    }
    projects
}
