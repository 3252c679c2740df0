//! What a project needs from beside it, such as `../library`. The worktree gets copies, so that
//! nothing which runs there can change the user's own.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::files::{self, Copying};
use crate::git::notices::is_cache;

/// The most that one neighbour may hold.
const LIMIT_GIB: u64 = 2;
/// A file whose time is when the copies last held nothing that an agent wrote.
const ACCEPTED: &str = "dev-agent-neighbours";

/// Matches a path that leads upwards, as far as its first name.
static UPWARDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\.\./)+[A-Za-z0-9_.@-]+").expect("the pattern is a tested constant")
});

/// `path` with each `..` and `.` worked out, and no link followed.
pub(crate) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            Component::CurDir => {}
            part => plain.push(part),
        }
    }
    plain
}

/// The last parts of the path `checkout`, as many as a copy of it needs for all of `others` to be
/// in the same places around it.
pub(crate) fn nest<'a>(checkout: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> PathBuf {
    let others: Vec<_> = others.into_iter().collect();
    for folder in checkout.ancestors() {
        if others.iter().all(|other| other.starts_with(folder)) {
            return checkout.strip_prefix(folder).map(Path::to_owned).unwrap_or_default();
        }
    }
    PathBuf::new()
}

/// Whether a build tool has marked the folder as its output.
pub(crate) fn is_built(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() && !is_a_virtualenv(folder)
}

/// Whether `folder` is a Python virtualenv.
pub(crate) fn is_a_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

/// The worktree's copies of what lies beside the user's checkout.
pub(crate) struct Neighbours<'a> {
    pub(super) checkout: &'a Path,
    /// The project's folder, from which `dev-agent.toml` names its neighbours.
    pub(super) prefix: &'a Path,
    /// The top of the worktree, which stands for `checkout`.
    pub(super) top: &'a Path,
    /// The folder that holds the worktree and the copies.
    pub(super) home: &'a Path,
}

impl Neighbours<'_> {
    /// Where the user has what `dev-agent.toml` calls `neighbour`.
    pub(crate) fn original(&self, neighbour: &Path) -> PathBuf {
        plain(&self.checkout.join(self.prefix).join(neighbour))
    }

    /// Copies each of `neighbours` to its place around the worktree.
    pub(super) fn copy(&self, neighbours: &[PathBuf]) -> Result<()> {
        for neighbour in neighbours {
            self.copy_one(&self.original(neighbour)).with_context(|| {
                format!("`neighbours` has {}, which cannot be copied", neighbour.display())
            })?;
        }
        Ok(())
    }

    /// Records that what our own commands have written in the copies so far is no edit.
    pub(crate) fn accept(&self) {
        // Without the mark, every file is compared.
        let _ = fs::write(self.mark(), "\n");
    }

    /// The files in the copies of `neighbours` that are not as the user has them. They cannot land,
    /// so no result may rest on them.
    pub(crate) fn edited(&self, neighbours: &[PathBuf]) -> Vec<PathBuf> {
        let accepted_at = modified(&self.mark());
        let mut edited = Vec::new();
        for neighbour in neighbours {
            let theirs = self.original(neighbour);
            let ours = self.place_of(&theirs);
            let walk = ignore::WalkBuilder::new(&ours).hidden(false).require_git(false).build();
            for path in walk.flatten().map(ignore::DirEntry::into_path) {
                let inside = path.strip_prefix(&ours).unwrap_or(&path);
                let original: PathBuf = theirs.iter().chain(inside).collect();
                let is_edited = path.is_file()
                    && modified(&path) > accepted_at
                    && !inside.iter().any(|part| is_cache(&part.to_string_lossy()))
                    && fs::read(&path).ok() != fs::read(original).ok();
                if is_edited {
                    edited.push(path);
                }
            }
        }
        edited
    }

    /// What the user has outside their checkout that the worktree lacks, and that `text` names.
    pub(crate) fn lacking(&self, text: &str) -> BTreeSet<PathBuf> {
        // A full path beside the worktree is read as if it began with `../`.
        let around = self.top.parent().unwrap_or(self.top).display();
        let text =
            text.replace(&*self.top.to_string_lossy(), "").replace(&format!("{around}/"), "../");

        let root = self.checkout.join(self.prefix);
        let mut paths = BTreeSet::new();
        for mention in UPWARDS.find_iter(&text) {
            paths.insert(plain(&root.join(mention.as_str())));
            paths.insert(plain(&self.checkout.join(mention.as_str())));
        }
        paths.retain(|path| {
            !path.starts_with(self.checkout)
                && !self.checkout.starts_with(path)
                && !self.home.starts_with(path)
                && path.exists()
                && !self.has_a_copy_of(path)
        });
        paths
    }

    fn copy_one(&self, original: &Path) -> Result<()> {
        let name = original.display();
        let from = original.canonicalize().with_context(|| format!("{name} is missing"))?;
        ensure!(!self.checkout.starts_with(&from), "{name} holds the repository itself");
        let to = self.place_of(original);
        if !from.is_dir() {
            return Ok(files::copy_all(&from, &to, Copying::Fresh)?);
        }

        let size = files::size_within(&from, is_copied, LIMIT_GIB << 30);
        ensure!(size.is_some(), "{name} holds over {LIMIT_GIB} GiB");
        let paths = files::list(&from, |path| is_copied(&from.join(path)));
        Ok(files::copy(&from, &to, &paths, Copying::Fresh)?)
    }

    fn has_a_copy_of(&self, original: &Path) -> bool {
        let copy = self.place_of(original);
        copy.starts_with(self.home) && copy.exists()
    }

    /// The place that is to the worktree what `original` is to the checkout.
    fn place_of(&self, original: &Path) -> PathBuf {
        for (theirs, ours) in self.checkout.ancestors().zip(self.top.ancestors()) {
            if let Ok(rest) = original.strip_prefix(theirs) {
                return ours.join(rest);
            }
        }
        self.top.to_owned()
    }

    fn mark(&self) -> PathBuf {
        self.top.join(".git").join(ACCEPTED)
    }
}

fn is_copied(path: &Path) -> bool {
    !path.ends_with(".git") && !is_built(path)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
