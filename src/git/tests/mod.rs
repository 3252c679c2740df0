//! Snapshots of real repositories, through real git.

mod by_products;
mod diffs;
mod trees;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::take::Captured;
use super::{OwnFiles, Snapshots, disk};
use crate::process::{Environment, Tool};
use crate::protocol::{Cause, Snapshot, Span, UndoReport};

/// A first commit with enough in it that snapshots borrow from git instead of copying.
const LARGE: &str = "head -c 600000 /dev/zero >ballast";
const COMMIT: &str = "git add -A; git commit -qm change";

/// A repository, its snapshots, and the last one that was taken.
struct Scene {
    folder: TempDir,
    root: PathBuf,
    snapshots: Snapshots,
    last: Captured,
}

impl Scene {
    /// Runs `setup` in a new repository, and takes the first snapshot.
    fn new(setup: &str) -> Self {
        Self::at("repo", &format!("git init -q; {setup}"))
    }

    /// Runs `setup` in the empty folder `repo`, and takes the first snapshot of `root`.
    fn at(root: &str, setup: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = "[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(folder.path().join("gitconfig"), config).unwrap();
        shell(folder.path(), folder.path(), &format!("mkdir repo; cd repo; {setup}"));
        // A file that has only just been written is always copied, which would hide the other way.
        std::thread::sleep(Duration::from_millis(30));
        let root = folder.path().join(root);
        let snapshots = open(folder.path(), &root);
        let last = snapshots.take(None, Cause::Outside).unwrap();
        Self { folder, root, snapshots, last }
    }

    fn sh(&self, script: &str) -> String {
        shell(self.folder.path(), &self.root, script)
    }

    fn now(&self) -> Snapshot {
        self.last.snapshot.clone()
    }

    /// Runs `script`, and takes a snapshot that puts its changes down to `cause`.
    fn step(&mut self, cause: Cause, script: &str) -> Span {
        self.sh(script);
        let from = self.now();
        self.last = self.snapshots.take(Some(&from), cause).unwrap();
        Span { from, to: self.now() }
    }

    fn work(&mut self, script: &str) -> Span {
        self.step(Cause::Worker, script)
    }

    fn reopen(&mut self) {
        self.snapshots = open(self.folder.path(), &self.root);
    }

    fn undo(&self, span: &Span) -> UndoReport {
        self.snapshots.undoer().undo(std::slice::from_ref(span), &[]).unwrap()
    }

    fn changed(&self, span: &Span) -> Vec<String> {
        self.snapshots.differ().changes(span).unwrap().paths().map(str::to_owned).collect()
    }

    /// What git itself would commit, worked out on a copy of the index and in other objects.
    fn tree_by_git(&self) -> String {
        self.sh("t=$(mktemp -d \"$HOME/oracle.XXXXXX\"); i=$(git rev-parse --git-path index)
             [ ! -f \"$i\" ] || cp -p \"$i\" \"$t/index\"
             export GIT_ALTERNATE_OBJECT_DIRECTORIES=$(cd \"$(git rev-parse --git-path objects)\"; pwd)
             export GIT_INDEX_FILE=$t/index GIT_OBJECT_DIRECTORY=$t
             git -c core.splitIndex=false add -A; git write-tree")
    }

    fn files(&self) -> Files {
        files(&self.root, &[".git"])
    }
}

/// Each path's mode and bytes. A folder has no bytes.
type Files = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn files(root: &Path, except: &'static [&str]) -> Files {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false)
        .filter_entry(|entry| !except.iter().any(|name| entry.file_name() == *name));
    let entries = walk.build().skip(1).map(|entry| {
        let path = entry.unwrap().into_path();
        let metadata = path.symlink_metadata().unwrap();
        let bytes = disk::read(&path, &disk::stamp(&path).unwrap().unwrap()).unwrap_or_default();
        (path.strip_prefix(root).unwrap().to_owned(), (metadata.mode(), bytes))
    });
    entries.collect()
}

fn environment(home: &Path) -> Environment {
    Environment::hiding(["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"].map(String::from))
        .with("HOME", home)
        .with("XDG_CONFIG_HOME", home)
        .with("GIT_CONFIG_GLOBAL", home.join("gitconfig"))
        .with("GIT_CONFIG_NOSYSTEM", "1")
        .with("GIT_CEILING_DIRECTORIES", home)
}

fn open(home: &Path, root: &Path) -> Snapshots {
    let own = OwnFiles { folder: home, is_trace: |path| path.ends_with("ours.jsonl") };
    Snapshots::open(root, &home.join("store"), environment(home), own).unwrap()
}

fn shell(home: &Path, dir: &Path, script: &str) -> String {
    let output = Tool::new("sh", dir, &environment(home)).args(["-ec", script]).run().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// The paths that an undo left alone.
fn kept(report: &UndoReport) -> Vec<&str> {
    report.kept.iter().map(|(path, _)| path.as_str()).collect()
}
