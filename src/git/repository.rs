//! Finding the repository around a folder, and git set up to write only to a private place.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Git, GitError};
use crate::process::Environment;
use crate::protocol::TreeId;

/// Settings of the user's that would hide an edit from us, or refuse one, or change git's output.
const SETTINGS: [&str; 7] = [
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "core.untrackedCache=false",
    "index.sparse=false",
    "diff.suppressBlankEmpty=false",
];

pub(super) struct Repository {
    pub(super) top: PathBuf,
    /// The folder that the run works in, from the top.
    pub(super) prefix: PathBuf,
    /// Reads the user's index and objects and ours, and writes objects only to `objects`.
    pub(super) git: Git,
    pub(super) objects: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    /// Absent when detached.
    pub(super) branch: Option<String>,
    /// Absent before the first commit.
    pub(super) commit: Option<String>,
    pub(super) tree: Option<TreeId>,
}

impl Repository {
    pub(super) fn open(root: &Path, store: &Path, environment: Environment) -> Result<Self> {
        let (stand_in, objects) = (store.join("stand-in.git"), store.join("objects"));
        fs::create_dir_all(objects.join("pack"))?;
        fs::create_dir_all(objects.join("info"))?;
        let in_root = Git::new(root, environment.clone());
        // A run that began outside a repository stays so, even if a worker runs `git init`.
        let found = if stand_in.exists() { None } else { locate(&in_root)? };
        let (top, prefix, git) = match found {
            Some([top, prefix, theirs]) => {
                let (alternates, line) = (objects.join("info/alternates"), root.join(theirs));
                let line = line.as_os_str().as_bytes();
                if fs::read(&alternates).ok().as_deref() != Some(line) {
                    fs::write(alternates, line)?;
                }
                let git = Git::new(&top, environment);
                (top, prefix, git)
            }
            None => {
                if !stand_in.exists() {
                    let unfinished = tempfile::tempdir_in(store)?;
                    let bare = Git::new(unfinished.path(), environment);
                    bare.run(&["init", "--quiet", "--bare", "--template="])?;
                    fs::rename(unfinished.keep(), &stand_in)?;
                }
                let git = in_root.with_variable("GIT_DIR", stand_in);
                (root.to_owned(), PathBuf::new(), git.with_variable("GIT_WORK_TREE", root))
            }
        };
        let git = git.with_settings(&SETTINGS).with_variable("GIT_OBJECT_DIRECTORY", &objects);
        Ok(Self { top, prefix, git, objects })
    }

    pub(super) fn head(&self) -> Result<Head> {
        let short = |name: &str| name.strip_prefix("refs/heads/").map(str::to_owned);
        match self.git.line(&[
            "rev-parse",
            "HEAD",
            "HEAD^{tree}",
            "--symbolic-full-name",
            "HEAD",
            "--",
        ]) {
            Ok(lines) => {
                let mut lines = lines.lines();
                let commit = lines.next().map(str::to_owned);
                let tree = lines.next().map(|id| TreeId(id.to_owned()));
                Ok(Head { commit, tree, branch: lines.next().and_then(short) })
            }
            Err(GitError::Failed { .. }) => {
                let branch = self.git.line(&["symbolic-ref", "HEAD"])?;
                Ok(Head { branch: short(&branch), ..Head::default() })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The bytes of those of `ids` that git has.
    pub(super) fn blobs(&self, ids: &BTreeSet<&str>) -> Result<HashMap<String, Vec<u8>>> {
        let mut blobs = HashMap::new();
        if ids.is_empty() {
            return Ok(blobs);
        }
        let input = ids.iter().flat_map(|id| id.bytes().chain([b'\n'])).collect();
        let output = self.git.feed(&["cat-file", "--buffer", "--batch=%(objectsize)"], input)?;
        let mut output = output.as_slice();
        for id in ids {
            let mut heading = String::new();
            output.read_line(&mut heading)?;
            if let Ok(size) = heading.trim_end().parse() {
                let mut bytes = vec![0; size];
                output.read_exact(&mut bytes)?;
                output.skip_until(b'\n')?;
                blobs.insert((*id).to_owned(), bytes);
            }
        }
        Ok(blobs)
    }

    /// Whether the repository nested at `folder` has a commit, which git needs to record it.
    pub(super) fn has_a_commit(&self, folder: &Path) -> bool {
        let nested = self.git.elsewhere(&self.top.join(folder));
        nested.run(&["rev-parse", "--quiet", "--verify", "HEAD"]).is_ok()
    }

    /// Git that knows no attribute, so it converts nothing and calls no text file binary. A git
    /// older than 2.41 ignores this.
    pub(super) fn without_attributes(git: &Git, any_id: &str) -> Git {
        let empty_tree = match any_id.len() {
            40 => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            _ => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
        };
        git.clone()
            .with_variable("GIT_ATTR_SOURCE", empty_tree)
            .with_settings(&["core.autocrlf=false"])
    }
}

/// The top, the prefix and the object folder, unless git would not see the folder's files.
fn locate(git: &Git) -> Result<Option<[PathBuf; 3]>> {
    let output = match git.run(&[
        "rev-parse",
        "--show-toplevel",
        "--show-prefix",
        "--git-path",
        "objects",
    ]) {
        Err(error) if error.is_outside_a_repository() => return Ok(None),
        other => other.context("the repository could not be opened")?,
    };
    let lines = output.trim_ascii_end().split(|&byte| byte == b'\n');
    let paths: Vec<PathBuf> = lines.map(|line| OsStr::from_bytes(line).into()).collect();
    let Ok([top, prefix, objects]) = <[PathBuf; 3]>::try_from(paths) else {
        bail!("the repository's path has a line break in it; rename that folder");
    };
    let is_below_the_top = !prefix.as_os_str().is_empty();
    if is_below_the_top && git.run(&["check-ignore", "--quiet", "."]).is_ok() {
        return Ok(None);
    }
    Ok(Some([top, prefix, objects]))
}
