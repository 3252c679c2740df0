//! The repository of a copy. It shows the same history, branch and index as the original, since builds
//! and agents ask git, and nothing that is done with it reaches the original.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Git;
use super::repo_path::quoted;
use super::worktree::{Original, copy_what_tools_keep};
use crate::files::{self, Copying};
use crate::parallel::both;
use crate::process::Environment;

/// The copy's files have other inodes, and the times of the originals.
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
    let kinds = ["refs/heads", "refs/remotes", "refs/tags"];
    let list_refs = [&["for-each-ref", "--format=%(objectname) %(refname)"][..], &kinds].concat();
    let (refs, facts) = both(|| git.run(&list_refs), || Facts::of(git));
    let Facts { folders, is_sha256, head } = facts?;
    let [own, common] = &folders;
    for folder in ["objects/info", "refs/heads", "refs/tags", "hooks"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    fs::write(git_dir.join("objects/info/alternates"), quoted(&common.join("objects")) + "\n")?;
    fs::write(git_dir.join("packed-refs"), refs?)?;
    fs::write(git_dir.join("HEAD"), head + "\n")?;

    let is_of_the_index = |path: &Path| {
        path == Path::new("index") || path.as_os_str().as_bytes().starts_with(b"sharedindex.")
    };
    files::copy(own, git_dir, &files::list(own, is_of_the_index), Copying::WithTimes)?;
    files::copy(common, git_dir, &["shallow".into()], Copying::WithTimes)?;
    copy_what_tools_keep(&folders, git_dir)?;
    let original = Original { git, top: original, folders: &folders, is_sha256 };
    original.write_settings_for_a_copy(git_dir, TRUSTING_THE_INDEX)
}

struct Facts {
    /// Git's folder for this checkout, and the one that all checkouts share.
    folders: [PathBuf; 2],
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
        let head = match git.answer(&["symbolic-ref", "--quiet", "HEAD"])? {
            (true, branch) => format!("ref: {}", String::from_utf8_lossy(&branch).trim_end()),
            (false, _) => git.line(&["rev-parse", "HEAD"])?,
        };
        let folders = [own, common].map(|path| PathBuf::from(OsStr::from_bytes(path)));
        Ok(Self { folders, is_sha256: format == b"sha256", head })
    }
}
