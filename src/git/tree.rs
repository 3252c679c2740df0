//! Making git trees, through an index of our own.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Git;
use super::listing::{ListedPath, OnDisk};
use super::objects::WRITING;
use super::repo_path::{RepoPath, fields, joined};
use super::repository::Repository;
use crate::protocol::TreeId;

const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

/// How a tree differs from the one before it.
#[derive(Default)]
pub(super) struct TreeEdits {
    /// Entries whose blobs git has already, in the form that `--index-info` reads.
    seed: Vec<u8>,
    pub(super) remove: Vec<RepoPath>,
    pub(super) hash: Vec<RepoPath>,
}

impl TreeEdits {
    pub(super) fn seed(&mut self, path: &ListedPath) {
        let Some(staged) = &path.staged else { return };
        if path.on_disk != OnDisk::Gone
            && (path.on_disk != OnDisk::Folder || staged.mode == SUBMODULE)
        {
            self.set(&path.name, &staged.mode, &staged.id);
        }
    }

    pub(super) fn set(&mut self, name: &RepoPath, mode: &str, id: &str) {
        self.seed.extend([format!("{mode} {id}\t").as_bytes(), name.bytes(), b"\0"].concat());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seed.is_empty() && self.remove.is_empty() && self.hash.is_empty()
    }
}

/// Each has a new folder, so a lock that a killed git left behind is never in the way.
pub(super) struct Index {
    git: Git,
    pub(super) tree: Option<TreeId>,
    _folder: TempDir,
}

impl Index {
    pub(super) fn of(tree: Option<&TreeId>, repository: &Repository, store: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("index-").tempdir_in(store)?;
        let git = (repository.git.clone())
            .with_variable("GIT_INDEX_FILE", folder.path().join("index"))
            .with_settings(&["core.sparseCheckout=false", "index.skipHash=true"])
            .with_settings(&WRITING);
        if let Some(tree) = tree {
            git.run(&["read-tree", &tree.0])?;
        }
        Ok(Self { git, tree: tree.cloned(), _folder: folder })
    }

    pub(super) fn edit(&mut self, edits: TreeEdits) -> Result<TreeId> {
        let steps: [(&[&str], _); 3] = [
            (&["--index-info"], edits.seed),
            (&["--force-remove", "--stdin"], joined(&edits.remove)),
            (&["--add", "--remove", "--replace", "--stdin"], joined(&edits.hash)),
        ];
        for (args, input) in steps.into_iter().filter(|(_, input)| !input.is_empty()) {
            self.git.feed(&[&["update-index", "-z"], args].concat(), input)?;
        }
        let tree = TreeId(self.git.line(&["write-tree", "--missing-ok"])?);
        Ok(self.tree.insert(tree).clone())
    }
}

/// Git writes no object that the user's repository has, even one that their next `gc` will drop.
/// So all that `tree` has beyond `base` is copied to our store, and kept there for this run.
pub(super) fn secure(repository: &Repository, tree: &TreeId, base: Option<&TreeId>) -> Result<()> {
    let Repository { git, objects, .. } = repository;
    let ids = objects_beyond(repository, tree, base)?;
    let lacking: String =
        ids.iter().filter(|id| !objects.has(id)).flat_map(|id| [id, "\n"]).collect();
    if !lacking.is_empty() {
        let pack = ["pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0"];
        let pack = git.feed(&pack, lacking.into())?;
        objects.git.clone().with_settings(&WRITING).feed(&["unpack-objects", "-q"], pack)?;
    }
    Ok(objects.keep(&ids)?)
}

fn objects_beyond(
    repository: &Repository,
    tree: &TreeId,
    base: Option<&TreeId>,
) -> Result<Vec<String>> {
    let Some(base) = base else {
        let ids = repository.git.line(&[
            "rev-list",
            "--objects",
            "--no-object-names",
            &tree.to_string(),
        ])?;
        return Ok(ids.lines().map(str::to_owned).collect());
    };
    // Unlike `rev-list`, this reads only the folders that differ.
    let ends = [base, tree].map(TreeId::to_string);
    let lines = repository.plain.line(&[
        "diff-tree",
        "-r",
        "-t",
        "--ignore-submodules=none",
        &ends[0],
        &ends[1],
    ])?;
    let (mut old, mut new) = (BTreeSet::new(), BTreeSet::from([&*ends[1]]));
    for line in lines.lines() {
        if let [_, mode, was, is, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            old.insert(was);
            new.extend((mode != ABSENT && mode != SUBMODULE).then_some(is));
        }
    }
    Ok(new.difference(&old).map(|id| id.to_string()).collect())
}

/// A file, link or submodule in a tree.
pub(super) struct TreeEntry {
    pub(super) name: RepoPath,
    pub(super) mode: String,
    pub(super) id: String,
    /// Absent for a submodule, and for a file that a partial clone has not fetched.
    pub(super) size: Option<u64>,
}

impl TreeEntry {
    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }
}

/// All that `tree` holds, at any depth.
pub(super) fn entries(git: &Git, tree: impl ToString) -> Result<Vec<TreeEntry>> {
    let git = git.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
    let listing = git.run(&["ls-tree", "-r", "-z", "--long", "--full-tree", &tree.to_string()])?;
    let entry = |line: &[u8]| {
        let mut halves = line.splitn(2, |&byte| byte == b'\t');
        let words: Vec<_> = str::from_utf8(halves.next()?).ok()?.split_whitespace().collect();
        let [mode, _, id, size] = words[..] else { return None };
        let name = RepoPath::new(halves.next()?);
        Some(TreeEntry { name, mode: mode.into(), id: id.into(), size: size.parse().ok() })
    };
    let entries: Option<_> = fields(&listing).map(entry).collect();
    entries.context("git listed a tree in a form that dev-agent does not know")
}
