//! What a person is told about a snapshot.

use std::collections::BTreeSet;
use std::path::Path;

use super::capture::{COPY_LIMIT, FILE_LIMIT};
use super::manifest::{Content, Manifest};
use super::repo_path::RepoPath;
use super::repository::Head;

const BY_PRODUCTS_LISTED: usize = 200;
const EXAMPLES: usize = 3;

/// A folder that holds only by-products is listed in place of its files.
pub(super) fn by_products(manifest: &Manifest, prefix: &Path) -> Vec<String> {
    let entries = manifest.entries.iter();
    let mut made = entries
        .filter(|(name, entry)| entry.is_by_product() && !manifest.was_ignored(name))
        .peekable();
    if made.peek().is_none() {
        return Vec::new();
    }
    let folders = manifest.folders();
    let outermost = made.map(|(name, _)| {
        match name.folders().take_while(|folder| !folders.contains(folder)).last() {
            Some(folder) => (folder, "/"),
            None => (name.bytes(), ""),
        }
    });
    let listed = outermost.collect::<BTreeSet<_>>().into_iter().take(BY_PRODUCTS_LISTED);
    listed.map(|(name, slash)| RepoPath::new(name).seen_from(prefix) + slash).collect()
}

/// The ignored paths among `names` that are not a tool's cache.
pub(super) fn ignored_work<'a>(
    names: impl Iterator<Item = &'a RepoPath>,
    prefix: &Path,
) -> Vec<String> {
    let paths = names.map(|name| name.seen_from(prefix));
    paths.filter(|path| !path.split('/').any(is_cache)).take(BY_PRODUCTS_LISTED).collect()
}

pub(crate) fn is_a_cache(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_cache(&name.to_string_lossy()))
}

/// Whether a file or folder of this name is one that a tool keeps for itself.
pub(super) fn is_cache(name: &str) -> bool {
    ["node_modules", "target", ".gradle", ".venv", ".tox", ".coverage"].contains(&name)
        || name.starts_with('.') && name.ends_with("cache")
        || ["cache__", ".pyc", ".egg-info", ".tsbuildinfo"].iter().any(|it| name.ends_with(it))
}

/// What undo does not cover, with one line for each kind of file. From a worktree, nothing comes back that
/// it does not.
pub(super) fn uncovered(manifest: &Manifest, prefix: &Path, is_a_worktree: bool) -> Vec<String> {
    if is_a_worktree {
        return Vec::new();
    }
    let ignored = manifest.unseen.iter().collect();
    let (mut large, mut nested, mut unreadable) =
        <(BTreeSet<_>, BTreeSet<_>, BTreeSet<_>)>::default();
    for (name, entry) in &manifest.entries {
        match entry.content {
            Content::TooLarge => large.insert(name),
            Content::Repository { .. } => nested.insert(name),
            Content::Unreadable => unreadable.insert(name),
            Content::Blob(_) | Content::Copy(_) | Content::ByProduct => continue,
        };
    }
    let (each, all) = (FILE_LIMIT >> 20, COPY_LIMIT >> 30);
    let too_large = format!("Files over {each} MiB, or beyond {all} GiB in all");
    let kinds = [
        ("Ignored files", ignored),
        (&too_large, large),
        ("What is inside a nested repository", nested),
        ("Files that cannot be read", unreadable),
    ];
    let sentences =
        kinds.into_iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| {
            let shown: Vec<_> =
                names.iter().take(EXAMPLES).map(|name| name.seen_from(prefix)).collect();
            let more = match names.len() - shown.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("{kind}: {}{more}.", shown.join(", "))
        });
    sentences.collect()
}

pub(super) fn head_moved(before: &Head, now: &Head) -> Option<String> {
    let moved = match before.switch_to(now) {
        Some(switch) => switch,
        None if before.commit == now.commit => return None,
        None => format!("HEAD moved from {} to {}", before.short_commit(), now.short_commit()),
    };
    Some(format!("{moved}. Undo restores files, and leaves commits and branches as they are."))
}
