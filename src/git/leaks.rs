//! What a change would give away: secrets that its base lacks, and files that were ignored.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::manifest::Entry;
use super::notices::is_cache;
use super::repo_path::{RepoPath, fields};
use super::tree::{Index, TreeEdits};
use super::{Git, Snapshots};
use crate::protocol::{Leak, LeakKind, Snapshot, Span};
use crate::text::{Found, PRIVATE_KEY, Scanner};

/// A larger file is not searched for secrets.
const SCAN_LIMIT: u64 = 64 << 20;
/// A card lists no more than this many leaks of each kind.
const LISTED: usize = 50;

impl Git {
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
        if !span.moved_in_git() {
            return Ok(Vec::new());
        }
        let [from, to] = [&span.from.tree, &span.to.tree].map(ToString::to_string);
        let listing =
            self.repository.plain.run(&["diff-tree", "-r", "-z", "--diff-filter=d", &from, &to])?;
        let found = self.scan(self.written_files(&listing), scanner)?;
        Ok(self.new_since(&from, &found, LeakKind::Secret))
    }

    /// What the commits after `base` and up to `tip` would give away: secrets in their files and their
    /// messages, and any file among the `private` paths.
    pub(crate) fn leaks_in_history(
        &self,
        [base, tip]: &[String; 2],
        private: &[&str],
        scanner: &Scanner,
    ) -> Result<Vec<Leak>> {
        if base == tip {
            return Ok(Vec::new());
        }
        let git = &self.repository.git;
        let range = format!("{base}..{tip}");
        let commits = git.run(&["rev-list", &range])?;
        let each = ["diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--diff-filter=d"];
        let files = self.written_files(&git.feed(&each, commits)?);

        let mut found = self.scan(files.clone(), scanner)?;
        for path in private {
            if files.iter().any(|(file, _)| Path::new(file).starts_with(path)) {
                found.push((
                    path.to_string(),
                    Found { line: 1, what: "an ignored file".into(), text: None },
                ));
            }
        }
        let log = git.run(&["log", "-z", "--no-show-signature", "--format=%h %B", &range, "--"])?;
        for entry in fields(&log) {
            let commit = String::from_utf8_lossy(
                entry.split(|byte| *byte == b' ').next().unwrap_or_default(),
            );
            let place = format!("the message of {commit}");
            found.extend(scanner.scan("", entry).into_iter().map(|secret| (place.clone(), secret)));
        }
        Ok(self.new_since(base, &found, LeakKind::InHistory))
    }

    /// The path and the blob of each regular file in a raw `listing` of `git diff-tree -z`.
    fn written_files(&self, listing: &[u8]) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for pair in fields(listing).collect::<Vec<_>>().chunks_exact(2) {
            let facts = String::from_utf8_lossy(pair[0]);
            if let [_, mode, _, id, _] = facts.split(' ').collect::<Vec<_>>()[..]
                && mode.starts_with("100")
            {
                files.push((RepoPath::new(pair[1]).seen_from(self.prefix()), id.to_owned()));
            }
        }
        files
    }

    /// The secrets in `files`, each with its file's path.
    fn scan(
        &self,
        files: Vec<(String, String)>,
        scanner: &Scanner,
    ) -> Result<Vec<(String, Found)>> {
        let ids: String = files.iter().flat_map(|(_, id)| [id, "\n"]).collect();
        let sizes = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
        let sizes = self.repository.plain.feed(&sizes, ids.into())?;
        let mut blobs = Vec::new();
        for ((path, id), size) in files.iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            if let Some(size) = size.parse().ok().filter(|size| *size <= SCAN_LIMIT) {
                blobs.push((path, id.as_str(), size));
            }
        }
        let mut found = Vec::new();
        self.each_blob(&blobs, |path, bytes| {
            found
                .extend(scanner.scan(path, bytes).into_iter().map(|secret| (path.clone(), secret)));
            Ok(())
        })?;
        Ok(found)
    }

    /// A leak of this `kind` for each secret that the tree `base` does not contain.
    fn new_since(
        &self,
        base: &str,
        found: &[(String, Found)],
        kind: fn(String) -> LeakKind,
    ) -> Vec<Leak> {
        let texts: Vec<_> = found.iter().filter_map(|(_, secret)| secret.text.as_deref()).collect();
        let old = self.repository.plain.contained_in(base, &texts);
        let mut leaks: Vec<Leak> = Vec::new();
        for (path, secret) in found {
            let line = secret.text.is_some().then_some(secret.line);
            let leak = Leak { path: path.clone(), line, kind: kind(secret.what.clone()) };
            let is_old = secret.text.as_deref().is_some_and(|text| old.contains(text));
            let is_told = leaks.iter().any(|told| {
                let is_the_same_key = secret.what == PRIVATE_KEY && told.kind == leak.kind;
                told.path == leak.path && (told.line == leak.line || is_the_same_key)
            });
            if !is_old && !is_told && leaks.len() < LISTED {
                leaks.push(leak);
            }
        }
        leaks
    }

    /// `spans` without the files that were ignored at first, and that `last` leaves out again.
    pub(crate) fn less_what_stays_out(
        &self,
        mut spans: Vec<Span>,
        last: &Snapshot,
    ) -> Result<Vec<Span>> {
        let manifest = self.manifest(last)?;
        let stays_out = |name: &RepoPath| {
            manifest.was_ignored(name)
                && manifest.entries.get(name).is_none_or(Entry::is_by_product)
        };
        for span in &mut spans {
            let mut names = self.changed(&span.from.tree, &span.to.tree)?;
            names.retain(stays_out);
            if names.is_empty() {
                continue;
            }
            for end in [&mut span.from, &mut span.to] {
                let mut index =
                    Index::of(Some(&end.tree.in_git()), &self.repository, &self.store.folder)?;
                let mut edits = TreeEdits::default();
                edits.remove.clone_from(&names);
                end.tree = index.edit(edits)?;
            }
        }
        Ok(spans)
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
