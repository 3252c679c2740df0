//! What a person is told about a snapshot.

use std::collections::BTreeSet;
use std::path::Path;

use super::capture::{COPY_LIMIT, FILE_LIMIT};
use super::head::Head;
use super::manifest::{Content, Manifest};
use super::repo_path::RepoPath;

const BY_PRODUCTS_LISTED: usize = 200;
const EXAMPLES: usize = 3;

const CACHE_NAMES: [&str; 6] = ["node_modules", "target", ".gradle", ".venv", ".tox", ".coverage"];
const CACHE_ENDINGS: [&str; 4] = ["cache__", ".pyc", ".egg-info", ".tsbuildinfo"];

/// Lists the by-products. A folder that holds nothing else is listed in place of its files.
pub(super) fn by_products(manifest: &Manifest, prefix: &Path) -> Vec<String> {
    let mut by_products = manifest
        .entries
        .iter()
        .filter(|(name, entry)| entry.is_by_product() && !manifest.was_ignored(name))
        .peekable();
    if by_products.peek().is_none() {
        return Vec::new();
    }

    let folders = manifest.folders();
    let mut outermost = BTreeSet::new();
    for (name, _) in by_products {
        match name.outermost_folder_not_in(&folders) {
            Some(folder) => outermost.insert((folder, "/")),
            None => outermost.insert((name.bytes(), "")),
        };
    }
    let listed = outermost.into_iter().take(BY_PRODUCTS_LISTED);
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

/// Whether `path` is a file or folder that a tool keeps for itself.
pub(crate) fn is_a_cache(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_cache(&name.to_string_lossy()))
}

/// Whether a file or folder of this name is one that a tool keeps for itself.
pub(super) fn is_cache(name: &str) -> bool {
    CACHE_NAMES.contains(&name)
        || (name.starts_with('.') && name.ends_with("cache"))
        || CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// What undo does not cover, with one line for each kind of file.
pub(super) fn uncovered(manifest: &Manifest, prefix: &Path) -> Vec<String> {
    let mut large = Vec::new();
    let mut nested = Vec::new();
    let mut unreadable = Vec::new();
    for (name, entry) in &manifest.entries {
        match entry.content {
            Content::TooLarge => large.push(name),
            Content::Repository { .. } => nested.push(name),
            Content::Unreadable => unreadable.push(name),
            Content::Blob(_) | Content::Copy(_) | Content::ByProduct => {}
        }
    }

    let too_large =
        format!("Files over {} MiB, or beyond {} GiB in all", FILE_LIMIT >> 20, COPY_LIMIT >> 30);
    let kinds = [
        ("Ignored files", manifest.unseen.iter().collect()),
        (&too_large, large),
        ("What is inside a nested repository", nested),
        ("Files that cannot be read", unreadable),
    ];
    kinds
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| format!("{kind}: {}.", examples(names, prefix)))
        .collect()
}

/// The first few of `names`, and how many more there are.
fn examples(names: &[&RepoPath], prefix: &Path) -> String {
    let first: Vec<_> = names.iter().take(EXAMPLES).map(|name| name.seen_from(prefix)).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A warning, if somebody has committed or switched branch between `before` and `now`.
pub(super) fn head_moved(before: &Head, now: &Head) -> Option<String> {
    let moved = match before.switch_to(now) {
        Some(switch) => switch,
        None if before.commit == now.commit => return None,
        None => format!("HEAD moved from {} to {}", before.short_commit(), now.short_commit()),
    };
    Some(format!("{moved}. Undo restores files, and leaves commits and branches as they are."))
}
