//! One walk through the original, which gives all that a copy should hold. What vanishes or cannot
//! be read meanwhile is passed over.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ledger::{Key, Ledger, Version};
use super::left_out::{LeftOut, Reason};
use super::policy::{Policy, Treatment, is_for_variables};
use crate::git::{self, TreePaths};
use crate::job::Job;
use crate::text::redirect;

/// An ignored file or folder that holds more is linked. So are the ignored files of one folder that
/// hold more together. `node_modules` never is, since its links to a workspace's packages would
/// lead back.
const LARGEST_COPIED: u64 = 1 << 30;
/// A file this small is copied even among those.
const ALWAYS_COPIED: u64 = 64 << 10;
/// A larger file is not searched for the original's path, nor copied in place of a link to it.
const SETTINGS_LIMIT: u64 = 1 << 20;
/// What a file takes at least, which also bounds how many are looked at.
const BLOCK: u64 = 4096;

/// What a copy should have at one path.
pub(super) enum Item {
    Folder {
        mode: u32,
        entries: Vec<(OsString, Item)>,
    },
    File(File),
    Link {
        target: PathBuf,
        is_in_the_tree: bool,
    },
    /// A file whose text has been changed to lead into the copy.
    Text {
        text: String,
        mode: u32,
    },
    /// Whatever the copy has there.
    Kept,
}

/// A regular file of the original.
pub(super) struct File {
    pub(super) version: Version,
    pub(super) size: u64,
    pub(super) modified: SystemTime,
    pub(super) is_in_the_tree: bool,
}

/// What a walk has found besides its items. Paths are from the top.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) left_out: LeftOut,
    pub(super) virtualenvs: Vec<PathBuf>,
    /// The folders inside the tree that need a repository of their own.
    pub(super) repositories: Vec<PathBuf>,
    /// Each ignored file or folder that is copied, after its size.
    pub(super) sizes: Vec<(u64, PathBuf)>,
}

/// One walk through the original.
pub(super) struct Inventory<'a> {
    /// The top of the original.
    pub(super) from: &'a Path,
    /// The top of the copy.
    pub(super) to: &'a Path,
    pub(super) tree: &'a TreePaths,
    /// Whether the tree's files are copied too, or left as the copy has them.
    pub(super) copies_the_tree: bool,
    /// A folder stands for all that is in it.
    pub(super) ignored: &'a HashSet<PathBuf>,
    /// Our own files, which no copy gets.
    pub(super) is_ours: &'a dyn Fn(&Path) -> bool,
    pub(super) policy: &'a Policy,
    /// The original's own, if that is a copy too.
    pub(super) ledger: &'a Ledger,
    pub(super) job: &'a Job,
    pub(super) began: SystemTime,
    pub(super) findings: Findings,
}

/// Where a walk is, below an ignored path or a repository inside the tree.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Ignored,
    Package,
    Repository,
}

/// How much a walk below one path has found, and how much it may find before that path is linked.
struct Budget {
    used: u64,
    limit: u64,
}

impl Budget {
    fn is_exceeded(&self) -> bool {
        self.used > self.limit
    }
}

impl Inventory<'_> {
    /// What a copy should have in the folder `path`, which is not ignored itself.
    pub(super) fn folder(&mut self, path: &Path, metadata: &Metadata) -> Item {
        let mut entries = Vec::new();
        let mut ignored = Vec::new();
        for entry in self.entries_of(path) {
            let inside = path.join(entry.file_name());
            if !self.copies_the_tree && self.tree.files.contains(&inside) {
                entries.push((entry.file_name(), Item::Kept));
            } else if let Ok(metadata) = entry.metadata()
                && let Some(item) = self.item(&inside, &metadata)
            {
                if self.ignored.contains(&inside) && self.may_be_linked(&inside) {
                    ignored.push((entries.len(), item.size()));
                }
                entries.push((entry.file_name(), item));
            }
        }

        let is_the_top = path.as_os_str().is_empty();
        if !is_the_top && ignored.iter().map(|(_, size)| size).sum::<u64>() > LARGEST_COPIED {
            for (position, _) in ignored.into_iter().filter(|(_, size)| *size > ALWAYS_COPIED) {
                let (name, item) = &mut entries[position];
                *item = self.linked(&path.join(name));
            }
        }
        Item::Folder { mode: metadata.permissions().mode(), entries }
    }

    /// What a copy should have at `path`, whose folder is not ignored.
    pub(super) fn item(&mut self, path: &Path, metadata: &Metadata) -> Option<Item> {
        if self.tree.files.contains(path) && !metadata.is_dir() {
            return self.tree_file(path, metadata);
        }
        if path.ends_with(".git") || (self.is_ours)(path) {
            return None;
        }
        if self.tree.repositories.contains(path) {
            if !self.copies_the_tree {
                return Some(Item::Kept);
            }
            return self.whole(path, metadata, Within::Repository);
        }
        if self.ignored.contains(path) {
            return self.whole(path, metadata, Within::Ignored);
        }
        let is_a_plain_folder = metadata.is_dir() && !self.from.join(path).join(".git").exists();
        is_a_plain_folder.then(|| self.folder(path, metadata))
    }

    fn tree_file(&mut self, path: &Path, metadata: &Metadata) -> Option<Item> {
        if metadata.is_symlink() {
            let target = fs::read_link(self.from.join(path)).ok()?;
            return Some(Item::Link { target, is_in_the_tree: true });
        }
        // No snapshot holds one of this size, so its link cannot be taken for a change.
        if metadata.len() > LARGEST_COPIED {
            return Some(self.linked(path));
        }
        metadata.is_file().then(|| self.file(path, metadata, true))
    }

    /// All that is at or below `path`, or links to it if that is too much.
    fn whole(&mut self, path: &Path, metadata: &Metadata, within: Within) -> Option<Item> {
        let limit = if self.may_be_linked(path) { LARGEST_COPIED } else { u64::MAX };
        let mut budget = Budget { used: 0, limit };
        let item = self.below(path, metadata, within, &mut budget)?;
        if budget.is_exceeded() {
            return Some(self.linked(path));
        }
        self.findings.sizes.push((budget.used, path.to_owned()));
        Some(item)
    }

    fn may_be_linked(&self, path: &Path) -> bool {
        !path.ends_with("node_modules") && !self.policy.asks_for(path)
    }

    /// What a copy should have at and below `path`. It gives up once the `budget` is exceeded.
    fn below(
        &mut self,
        path: &Path,
        metadata: &Metadata,
        within: Within,
        budget: &mut Budget,
    ) -> Option<Item> {
        match self.treatment(path, metadata, within) {
            Treatment::Copied => {}
            Treatment::Skipped => return None,
            Treatment::Twinned => {
                self.findings.virtualenvs.push(path.to_owned());
                return Some(Item::Kept);
            }
            Treatment::LeftOut(reason) => return self.leave_out(reason, path),
        }
        budget.used += metadata.len().max(BLOCK);
        if !metadata.is_dir() {
            return self.ignored_file(path, metadata);
        }

        let holds_packages = within == Within::Ignored && path.ends_with("node_modules");
        let within = if holds_packages { Within::Package } else { within };
        let mut entries = Vec::new();
        for entry in self.entries_of(path) {
            let name = entry.file_name();
            let inside = path.join(&name);
            let Ok(metadata) = entry.metadata() else { continue };
            if budget.is_exceeded() {
                break;
            }
            if name == ".git" && within == Within::Repository {
                self.findings.repositories.push(path.to_owned());
                continue;
            }
            // As a file, `.git` names a folder of the original's.
            let leads_back = name == ".git" && !metadata.is_dir();
            if leads_back || (within != Within::Package && (self.is_ours)(&inside)) {
                continue;
            }
            if let Some(item) = self.below(&inside, &metadata, within, budget) {
                entries.push((name, item));
            }
        }
        Some(Item::Folder { mode: metadata.permissions().mode(), entries })
    }

    fn treatment(&self, path: &Path, metadata: &Metadata, within: Within) -> Treatment {
        // A repository's files are its own, whatever they are called.
        if within == Within::Repository
            && !self.policy.is_not_needed(path)
            && !git::is_built(&self.from.join(path))
        {
            return Treatment::Copied;
        }
        if within == Within::Package {
            return self.policy.treatment_in_a_package(path, metadata.is_dir());
        }
        self.policy.treatment(self.from, path, metadata.is_dir())
    }

    fn ignored_file(&mut self, path: &Path, metadata: &Metadata) -> Option<Item> {
        if metadata.is_symlink() {
            return self.ignored_link(path);
        }
        if !metadata.is_file() {
            return self.leave_out(Reason::NotAFile, path);
        }
        // pnpm writes the project's path into each script in `.bin`.
        let is_a_launcher = path.parent().is_some_and(|folder| folder.ends_with(".bin"));
        if (is_a_launcher || is_for_variables(path))
            && metadata.len() <= SETTINGS_LIMIT
            && let Ok(text) = fs::read_to_string(self.from.join(path))
        {
            let redirected = redirect(&text, self.from, self.to);
            if redirected != text {
                return Some(Item::Text { text: redirected, mode: metadata.permissions().mode() });
            }
        }
        Some(self.file(path, metadata, false))
    }

    /// What a copy should have for an ignored link. One within the original stays within the copy.
    /// One that leaves it for a small file gives way to that file, so that a write cannot follow
    /// it.
    fn ignored_link(&mut self, path: &Path) -> Option<Item> {
        let link = |target| Some(Item::Link { target, is_in_the_tree: false });
        let full = self.from.join(path);
        let target = fs::read_link(&full).ok()?;
        let mut destination = git::plain(&full.with_file_name(&target));
        if destination.starts_with(self.from) && target.is_relative() {
            return link(target);
        }
        if !destination.starts_with(self.from) {
            destination = full.canonicalize().unwrap_or(destination);
        }
        if let Ok(inside) = destination.strip_prefix(self.from) {
            let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
            return link(Path::new(".").join(up).join(inside));
        }
        match destination.metadata() {
            Ok(file) if file.is_file() && file.len() <= SETTINGS_LIMIT && !is_a_program(&file) => {
                self.ignored_file(path, &file)
            }
            _ => link(destination),
        }
    }

    fn file(&self, path: &Path, metadata: &Metadata, is_in_the_tree: bool) -> Item {
        let version = self.ledger.origin_of(Key::of(path, is_in_the_tree), metadata, self.began);
        Item::File(File::new(version, metadata, is_in_the_tree))
    }

    /// Links to `path` in place of copying it. A folder is made, with a link to each thing in it.
    fn linked(&mut self, path: &Path) -> Item {
        self.findings.left_out.add(Reason::TooLarge, path);
        self.findings.sizes.retain(|(_, known)| known != path);
        self.findings.virtualenvs.retain(|inside| !inside.starts_with(path));
        self.findings.repositories.retain(|inside| !inside.starts_with(path));

        let original = self.from.join(path);
        if !original.is_dir() {
            return Item::Link { target: original, is_in_the_tree: false };
        }
        // A rule such as `data/` would not ignore a link to the folder, and `rm -r data/*` would
        // follow one.
        let mut entries = Vec::new();
        for entry in self.entries_of(path) {
            let name = entry.file_name();
            if name == ".git" {
                self.findings.repositories.push(path.to_owned());
            } else if !self.policy.withholds(&path.join(&name)) {
                entries.push((name, Item::Link { target: entry.path(), is_in_the_tree: false }));
            }
        }
        Item::Folder { mode: 0o755, entries }
    }

    fn leave_out(&mut self, reason: Reason, path: &Path) -> Option<Item> {
        self.findings.left_out.add(reason, path);
        None
    }

    fn entries_of(&mut self, folder: &Path) -> Vec<DirEntry> {
        match fs::read_dir(self.from.join(folder)) {
            Ok(entries) if !self.job.is_cancelled() => entries.flatten().collect(),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.findings.left_out.add(Reason::Unreadable, folder);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

impl Item {
    /// The bytes that its files hold.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Folder { entries, .. } => entries.iter().map(|(_, item)| item.size()).sum(),
            Self::File(file) => file.size,
            Self::Link { .. } | Self::Text { .. } | Self::Kept => 0,
        }
    }
}

impl File {
    pub(super) fn new(version: Version, metadata: &Metadata, is_in_the_tree: bool) -> Self {
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { version, size: metadata.len(), modified, is_in_the_tree }
    }
}

/// Whether the file can be run. A program may look for its parts beside itself, so it stays where
/// it is.
fn is_a_program(file: &Metadata) -> bool {
    file.permissions().mode() & 0o111 != 0
}
