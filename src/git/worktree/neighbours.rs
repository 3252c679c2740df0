//! What a project needs from beside it, such as `../library`. The worktree gets copies, so that
//! nothing which runs there can change the user's own.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::Worktree;
use crate::files::{self, Copying};
use crate::git::notices::is_cache;

/// The most that one neighbour may hold.
const LIMIT_GIB: u64 = 2;
/// A file whose time is when the copies last held nothing that an agent wrote.
const ACCEPTED: &str = "dev-agent-neighbours";
const UPWARDS: &str = r"(\.\./)+[A-Za-z0-9_.@-]+";

/// `path` with each `..` and `.` worked out, and no link followed.
pub(crate) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            part => plain.push(part),
        }
    }
    plain
}

/// The last parts of the path `checkout`, as many as a copy of it needs for all of `others` to be in
/// the same places around it.
pub(crate) fn nest<'a>(checkout: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> PathBuf {
    let others: Vec<_> = others.into_iter().collect();
    let shared = checkout.ancestors().find(|it| others.iter().all(|other| other.starts_with(it)));
    shared.and_then(|it| checkout.strip_prefix(it).ok()).unwrap_or(Path::new("")).to_owned()
}

/// Copies the user's `path` to the same place around `top`, which stands for their `checkout`.
fn copy_beside(path: &Path, checkout: &Path, top: &Path) -> Result<()> {
    let shown = path.display();
    let from = path.canonicalize().with_context(|| format!("{shown} is missing"))?;
    ensure!(!checkout.starts_with(&from), "{shown} holds the repository itself");
    let to = beside(path, checkout, top);
    if !from.is_dir() {
        return Ok(files::copy_all(&from, &to, Copying::Fresh)?);
    }
    let size = files::size_within(&from, is_copied, LIMIT_GIB << 30);
    ensure!(size.is_some(), "{shown} holds over {LIMIT_GIB} GiB");
    let paths = files::list(&from, |it| is_copied(&from.join(it)));
    Ok(files::copy(&from, &to, &paths, Copying::Fresh)?)
}

fn is_copied(path: &Path) -> bool {
    !path.ends_with(".git") && !is_built(path)
}

fn beside(path: &Path, checkout: &Path, top: &Path) -> PathBuf {
    let pairs = checkout.ancestors().zip(top.ancestors());
    let mut places =
        pairs.filter_map(|(theirs, ours)| Some(ours.join(path.strip_prefix(theirs).ok()?)));
    places.next().unwrap_or_else(|| top.to_owned())
}

/// Whether a build tool has marked the folder as its output.
pub(crate) fn is_built(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() && !is_a_virtualenv(folder)
}

pub(crate) fn is_a_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

impl Worktree {
    /// Where the user has what `dev-agent.toml` calls `neighbour`.
    pub(crate) fn original(&self, neighbour: &Path) -> PathBuf {
        plain(&self.checkout.join(&self.start.prefix).join(neighbour))
    }

    pub(super) fn copy_neighbours(&self, neighbours: &[PathBuf]) -> Result<()> {
        neighbours.iter().try_for_each(|neighbour| {
            copy_beside(&self.original(neighbour), &self.checkout, &self.top).with_context(|| {
                format!("`neighbours` has {}, which cannot be copied", neighbour.display())
            })
        })
    }

    /// What our own commands have written in the copies so far is no edit.
    pub(crate) fn accept_neighbours(&self) {
        // Without the mark, every file is compared.
        let _ = fs::write(self.git_dir().join(ACCEPTED), "\n");
    }

    /// The files in the copies of `neighbours` that are not as the user has them. They cannot land,
    /// so no result may rest on them.
    pub(crate) fn edited_neighbours(&self, neighbours: &[PathBuf]) -> Vec<PathBuf> {
        let written = |path: &Path| path.symlink_metadata().and_then(|it| it.modified()).ok();
        let copied = written(&self.git_dir().join(ACCEPTED));
        let differs = |neighbour: &PathBuf| {
            let theirs = self.original(neighbour);
            let ours = beside(&theirs, &self.checkout, &self.top);
            let walk = ignore::WalkBuilder::new(&ours).hidden(false).require_git(false).build();
            let is_edited = move |path: &PathBuf| {
                let inside = path.strip_prefix(&ours).unwrap_or(path);
                let original: PathBuf = theirs.iter().chain(inside).collect();
                path.is_file()
                    && written(path) > copied
                    && !inside.iter().any(|part| is_cache(&part.to_string_lossy()))
                    && fs::read(path).ok() != fs::read(original).ok()
            };
            walk.flatten().map(|entry| entry.into_path()).filter(is_edited)
        };
        neighbours.iter().flat_map(differs).collect()
    }

    /// What the user has outside their checkout that the worktree lacks, and that `text` names.
    pub(crate) fn lacking_neighbours(&self, text: &str) -> BTreeSet<PathBuf> {
        static UP: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(UPWARDS).ok());
        let root = self.checkout.join(&self.start.prefix);
        let mut named = BTreeSet::new();
        let around = self.top.parent().unwrap_or(&self.top).display();
        let text =
            text.replace(&*self.top.to_string_lossy(), "").replace(&format!("{around}/"), "../");
        for mention in UP.iter().flat_map(|it| it.find_iter(&text)) {
            named.extend([&root, &self.checkout].map(|it| plain(&it.join(mention.as_str()))));
        }
        named.retain(|path| {
            let is_copied = || {
                let copy = beside(path, &self.checkout, &self.top);
                copy.starts_with(&self.home) && copy.exists()
            };
            !path.starts_with(&self.checkout)
                && !self.checkout.starts_with(path)
                && !self.home.starts_with(path)
                && path.exists()
                && !is_copied()
        });
        named
    }
}
