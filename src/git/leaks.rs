//! What a change would give away: secrets that its base lacks, and files that were ignored.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::notices::is_cache;
use super::repo_path::{RepoPath, fields};
use super::{Git, Snapshots};
use crate::protocol::{Leak, LeakKind, Snapshot, Span};
use crate::text::{Found, PRIVATE_KEY, Scanner, is_env_file};

/// A larger file is not searched for secrets.
const SCAN_LIMIT: u64 = 64 << 20;
/// A card lists no more than this many leaks of each kind.
const LISTED: usize = 50;

impl Git {
    /// The `.env` files of this repository that it does not track, from git's folder.
    pub(crate) fn untracked_env_files(&self) -> Option<Vec<PathBuf>> {
        // With no rule applied, a file is found even after its rule has been removed.
        let listing = self.run(&["ls-files", "-z", "--others", "--directory", ":/"]).ok()?;
        let paths = fields(&listing).map(|name| RepoPath::new(name).path().to_owned());
        let has_such_a_name = |path: &PathBuf| {
            path.file_name().is_some_and(|name| is_env_file(&name.to_string_lossy()))
        };
        Some(paths.filter(has_such_a_name).collect())
    }

    /// Those of `values` that some file of the tree or commit `base` contains. If git cannot say,
    /// none is taken to be there.
    pub(crate) fn contained_in<'a>(&self, base: &str, values: &[&'a str]) -> HashSet<&'a str> {
        let is_one_line = |value: &&str| !value.is_empty() && !value.contains(['\n', '\0']);
        let values: HashSet<_> = values.iter().copied().filter(is_one_line).collect();
        if values.is_empty() {
            return values;
        }
        // They go in on standard input, where no list of processes shows them.
        let patterns: String = values.iter().flat_map(|value| [value, "\n"]).collect();
        let search = ["grep", "-a", "-F", "-o", "-h", "--no-color", "-f", "-", base, "--", ":/"];
        let git = self.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
        let matches = git.feed(&search, patterns.into_bytes()).unwrap_or_default();
        let matches = String::from_utf8_lossy(&matches);
        let matches: HashSet<_> = matches.lines().collect();
        values.into_iter().filter(|value| matches.iter().any(|line| line.contains(value))).collect()
    }
}

impl Snapshots {
    /// The secrets in the files that changed over `span`, less those that its first tree has anywhere.
    pub(crate) fn added_secrets(&self, span: &Span, scanner: &Scanner) -> Result<Vec<Leak>> {
        let files = self.written_files(span)?;
        let blobs: Vec<_> =
            files.iter().map(|(path, id, size)| (path, id.as_str(), *size)).collect();
        let mut found: Vec<(&String, Found)> = Vec::new();
        self.each_blob(&blobs, |path, bytes| {
            found.extend(scanner.scan(path, bytes).into_iter().map(|secret| (path, secret)));
            Ok(())
        })?;
        let texts: Vec<_> = found.iter().filter_map(|(_, secret)| secret.text.as_deref()).collect();
        let old = self.repository.plain.contained_in(&span.from.tree.to_string(), &texts);

        let mut leaks: Vec<Leak> = Vec::new();
        for (path, secret) in &found {
            let kind = LeakKind::Secret(secret.what.clone());
            let is_old = secret.text.as_deref().is_some_and(|text| old.contains(text));
            let is_told = leaks.last().is_some_and(|last| {
                let is_the_same_key = secret.what == PRIVATE_KEY && last.kind == kind;
                last.path == **path && (last.line == Some(secret.line) || is_the_same_key)
            });
            if !is_old && !is_told && leaks.len() < LISTED {
                leaks.push(Leak { path: (*path).clone(), line: Some(secret.line), kind });
            }
        }
        Ok(leaks)
    }

    /// The path, the blob and the size of each file that was added or changed over `span`.
    fn written_files(&self, span: &Span) -> Result<Vec<(String, String, u64)>> {
        if !span.moved_in_git() {
            return Ok(Vec::new());
        }
        let git = &self.repository.plain;
        let [from, to] = [&span.from.tree, &span.to.tree].map(ToString::to_string);
        let listing = git.run(&["diff-tree", "-r", "-z", "--diff-filter=d", &from, &to])?;
        let listing: Vec<_> = fields(&listing).collect();
        let mut files = Vec::new();
        for pair in listing.chunks_exact(2) {
            let facts = String::from_utf8_lossy(pair[0]);
            if let [_, mode, _, id, _] = facts.split(' ').collect::<Vec<_>>()[..]
                && mode.starts_with("100")
            {
                files.push((RepoPath::new(pair[1]).seen_from(self.prefix()), id.to_owned()));
            }
        }
        let ids: String = files.iter().flat_map(|(_, id)| [id, "\n"]).collect();
        let sizes =
            git.feed(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], ids.into())?;
        let mut sized = Vec::new();
        for ((path, id), size) in files.into_iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            if let Some(size) = size.parse().ok().filter(|size| *size <= SCAN_LIMIT) {
                sized.push((path, id, size));
            }
        }
        Ok(sized)
    }

    /// What was ignored when the run began, and `now` shows that git sees. `first` is its first tree.
    pub(crate) fn exposed(&self, first: &Snapshot, now: &Snapshot) -> Result<Vec<Leak>> {
        let manifest = self.manifest(now)?;
        let mut leaks = Vec::new();
        for ignored in manifest.ignored_at_first.iter().flatten() {
            let after = manifest.entries.range::<RepoPath, _>(ignored..);
            let alike = after.take_while(|(name, _)| name.bytes().starts_with(ignored.bytes()));
            let inside: Vec<_> =
                alike.filter(|(name, _)| name.path().starts_with(ignored.path())).collect();
            let in_the_tree: Vec<_> = inside
                .iter()
                .filter(|(_, entry)| !entry.is_by_product())
                .map(|(name, _)| *name)
                .collect();
            // What a sparse checkout left out was in the first tree all along.
            let at_first = self.repository.ids_in(&first.tree, &in_the_tree)?;
            let path = ignored.seen_from(self.prefix());
            if at_first.iter().any(|id| id.ends_with(" missing")) {
                leaks.push(Leak { path, line: None, kind: LeakKind::Added });
            } else if inside.len() > in_the_tree.len() && !path.split('/').any(is_cache) {
                leaks.push(Leak { path, line: None, kind: LeakKind::Exposed });
            }
        }
        leaks.sort_by_key(|leak| leak.kind != LeakKind::Added);
        leaks.truncate(LISTED);
        Ok(leaks)
    }
}
