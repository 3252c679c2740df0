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
    /// The files that git must read from disk.
    pub(super) hash: Vec<RepoPath>,
}

impl TreeEdits {
    /// Starts `path` off with what the user's index has for it, unless it is no longer on disk.
    pub(super) fn seed(&mut self, path: &ListedPath) {
        let Some(staged) = &path.staged else { return };
        let is_there = match path.on_disk {
            OnDisk::Gone => false,
            OnDisk::Folder => staged.mode == SUBMODULE,
            OnDisk::File(_) | OnDisk::Repository(_) | OnDisk::Hidden => true,
        };
        if is_there {
            self.set(&path.name, &staged.mode, &staged.id);
        }
    }

    /// Gives `name` a blob that git has already.
    pub(super) fn set(&mut self, name: &RepoPath, mode: &str, id: &str) {
        self.seed.extend([format!("{mode} {id}\t").as_bytes(), name.bytes(), b"\0"].concat());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seed.is_empty() && self.remove.is_empty() && self.hash.is_empty()
    }
}

/// An index of our own, from which trees are written.
pub(super) struct Index {
    git: Git,
    pub(super) tree: Option<TreeId>,
    _folder: TempDir,
}

impl Index {
    /// Makes an index below `store` that holds `tree`, or nothing.
    pub(super) fn of(tree: Option<&TreeId>, repository: &Repository, store: &Path) -> Result<Self> {
        // Each has a new folder, so a lock that a killed git left behind is never in the way.
        let folder = tempfile::Builder::new().prefix("index-").tempdir_in(store)?;
        let git = repository
            .git
            .with_own_index(&folder.path().join("index"))
            .with_settings(&["index.skipHash=true"])
            .with_settings(&WRITING);
        if let Some(tree) = tree {
            git.run(&["read-tree", &tree.0])?;
        }
        Ok(Self { git, tree: tree.cloned(), _folder: folder })
    }

    /// Makes the `edits`, and writes the tree that results.
    pub(super) fn edit(&mut self, edits: TreeEdits) -> Result<TreeId> {
        self.update(&["--index-info"], edits.seed)?;
        self.update(&["--force-remove", "--stdin"], joined(&edits.remove))?;
        self.update(&["--add", "--remove", "--replace", "--stdin"], joined(&edits.hash))?;

        let tree = TreeId(self.git.line(&["write-tree", "--missing-ok"])?);
        self.tree = Some(tree.clone());
        Ok(tree)
    }

    fn update(&self, options: &[&str], input: Vec<u8>) -> Result<()> {
        if !input.is_empty() {
            self.git.feed(&[&["update-index", "-z"], options].concat(), input)?;
        }
        Ok(())
    }
}

/// Copies all that `tree` has beyond `base` to our store, and keeps it there for this run.
pub(super) fn secure(repository: &Repository, tree: &TreeId, base: Option<&TreeId>) -> Result<()> {
    // Git writes no object that the user's repository has, even one that their next `gc` will drop.
    let Repository { git, objects, .. } = repository;
    let ids = objects_beyond(repository, tree, base)?;
    let lacking: String =
        ids.iter().filter(|id| !objects.has(id)).flat_map(|id| [id, "\n"]).collect();
    if !lacking.is_empty() {
        let args = ["pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0"];
        let pack = git.feed(&args, lacking.into())?;
        objects.git.clone().with_settings(&WRITING).feed(&["unpack-objects", "-q"], pack)?;
    }
    Ok(objects.keep(&ids)?)
}

fn objects_beyond(
    repository: &Repository,
    tree: &TreeId,
    base: Option<&TreeId>,
) -> Result<Vec<String>> {
    let tree = tree.to_string();
    let Some(base) = base else {
        let ids = repository.git.line(&["rev-list", "--objects", "--no-object-names", &tree])?;
        return Ok(ids.lines().map(str::to_owned).collect());
    };

    // Unlike `rev-list`, this reads only the folders that differ.
    let args = ["diff-tree", "-r", "-t", "--ignore-submodules=none", &base.to_string(), &tree];
    let listing = repository.plain.line(&args)?;
    let mut old = BTreeSet::new();
    let mut new = BTreeSet::from([tree.as_str()]);
    for line in listing.lines() {
        if let [_, new_mode, old_id, new_id, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            old.insert(old_id);
            if new_mode != ABSENT && new_mode != SUBMODULE {
                new.insert(new_id);
            }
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
    /// Reads one line of `git ls-tree --long`.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut halves = line.splitn(2, |&byte| byte == b'\t');
        let words: Vec<_> = str::from_utf8(halves.next()?).ok()?.split_whitespace().collect();
        let [mode, _, id, size] = words[..] else { return None };
        let name = RepoPath::new(halves.next()?);
        Some(Self { name, mode: mode.into(), id: id.into(), size: size.parse().ok() })
    }

    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }
}

/// All that `tree` holds, at any depth.
pub(super) fn entries(git: &Git, tree: impl ToString) -> Result<Vec<TreeEntry>> {
    let git = git.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
    let listing = git.run(&["ls-tree", "-r", "-z", "--long", "--full-tree", &tree.to_string()])?;
    let entries: Option<_> = fields(&listing).map(TreeEntry::parse).collect();
    entries.context("git listed a tree in a form that dev-agent does not know")
}
