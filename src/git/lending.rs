//! The repository of a copy. It shows the same history, branch and index as the original, since
//! builds and agents ask git, and nothing that is done with it reaches the original.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Git;
use super::command::trimmed;
use super::repo_path::quoted;
use super::worktree::{GitFolders, RemoteAccess, SettingsSource};
use crate::files::{self, Copying};
use crate::parallel::both;
use crate::process::Environment;

/// Settings that let git trust the original's index. The copy's files have other inodes, and the
/// times of the originals.
const TRUSTING_THE_INDEX: &str = "[core]\ncheckStat = minimal\ntrustctime = false\n";

/// Gives the folder `copy` a repository like that of the folder `original`, if that has one.
pub(crate) fn lend_repository(
    original: &Path,
    copy: &Path,
    environment: &Environment,
) -> Result<()> {
    let git_dir = copy.join(".git");
    files::remove_all(&git_dir)?;
    if !original.join(".git").exists() {
        return Ok(());
    }
    fill(&git_dir, original, &Git::new(original, environment.clone()))
        .with_context(|| format!("cannot give {} a repository", copy.display()))
}

fn fill(git_dir: &Path, original: &Path, git: &Git) -> Result<()> {
    let (refs, facts) = both(|| git.packed_refs(), || Facts::of(git));
    let Facts { folders, is_sha256, head } = facts?;
    for folder in ["objects/info", "refs/heads", "refs/tags", "hooks"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    fs::write(
        git_dir.join("objects/info/alternates"),
        quoted(&folders.common.join("objects")) + "\n",
    )?;
    fs::write(git_dir.join("packed-refs"), refs?)?;
    fs::write(git_dir.join("HEAD"), head + "\n")?;

    let index_files = files::list(&folders.own, is_part_of_the_index);
    files::copy(&folders.own, git_dir, &index_files, Copying::WithTimes)?;
    files::copy(&folders.common, git_dir, &["shallow".into()], Copying::WithTimes)?;
    folders.copy_what_tools_keep(git_dir)?;

    let source = SettingsSource { git, top: original, folders: &folders, is_sha256 };
    source.write_settings(git_dir, RemoteAccess::ByNameOnly, TRUSTING_THE_INDEX)
}

fn is_part_of_the_index(path: &Path) -> bool {
    path == Path::new("index") || path.as_os_str().as_bytes().starts_with(b"sharedindex.")
}

/// What a copy's repository must know of the original's.
struct Facts {
    folders: GitFolders,
    is_sha256: bool,
    /// What the file `HEAD` is to hold.
    head: String,
}

impl Facts {
    fn of(git: &Git) -> Result<Self> {
        let query =
            "rev-parse --path-format=absolute --git-dir --git-common-dir --show-object-format";
        let output = git.run(&query.split(' ').collect::<Vec<_>>())?;
        let lines: Vec<_> = output.trim_ascii_end().split(|byte| *byte == b'\n').collect();
        let [own, common, format] = lines[..] else {
            anyhow::bail!("the repository's path has a line break in it; rename that folder");
        };
        let folders = GitFolders {
            own: OsStr::from_bytes(own).into(),
            common: OsStr::from_bytes(common).into(),
        };

        let (is_on_a_branch, branch) = git.answer(&["symbolic-ref", "--quiet", "HEAD"])?;
        let head = if is_on_a_branch {
            format!("ref: {}", trimmed(&branch))
        } else {
            git.line(&["rev-parse", "HEAD"])?
        };
        Ok(Self { folders, is_sha256: format == b"sha256", head })
    }
}
