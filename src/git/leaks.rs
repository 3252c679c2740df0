//! What a change would give away: secrets that its base lacks, and files that were ignored.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::Git;
use super::differ::Differ;
use super::manifest::Entry;
use super::manifest_store::ManifestStore;
use super::notices::is_cache;
use super::repo_path::{RepoPath, fields};
use super::repository::{BlobRequest, Repository, is_missing};
use super::tree::{Index, TreeEdits};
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
        // The values go in on standard input, where no list of processes shows them.
        let patterns: String = values.iter().flat_map(|value| [value, "\n"]).collect();
        let search = ["grep", "-a", "-F", "-o", "-h", "--no-color", "-f", "-", base, "--", ":/"];
        let git = self.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
        let matches = git.feed(&search, patterns.into_bytes()).unwrap_or_default();
        let matches = String::from_utf8_lossy(&matches);
        let matches: HashSet<_> = matches.lines().collect();
        values.into_iter().filter(|value| matches.iter().any(|line| line.contains(value))).collect()
    }
}

/// A regular file that a change added or modified.
struct WrittenFile {
    path: String,
    blob: String,
}

/// Something private, with the file or the commit message that holds it.
struct Finding {
    place: String,
    secret: Found,
}

/// Finds the secrets and the ignored files that a change would give away.
pub(crate) struct LeakFinder<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) differ: Differ<'a>,
}

impl LeakFinder<'_> {
    /// The secrets in the files that changed over `span`, less those that its first tree has
    /// anywhere.
    pub(crate) fn added_secrets(&self, span: &Span, scanner: &Scanner) -> Result<Vec<Leak>> {
        if !span.moved_in_git() {
            return Ok(Vec::new());
        }
        let from = span.from.tree.to_string();
        let to = span.to.tree.to_string();
        let listing =
            self.repository.plain.run(&["diff-tree", "-r", "-z", "--diff-filter=d", &from, &to])?;
        let findings = self.scan(&self.written_files(&listing), scanner)?;
        Ok(self.new_since(&from, &findings, LeakKind::Secret))
    }

    /// What the commits after `base` and up to `tip` would give away: secrets in their files and
    /// their messages, and any file among the `private` paths.
    pub(crate) fn leaks_in_history(
        &self,
        commits: &[String; 2],
        private: &[&str],
        scanner: &Scanner,
    ) -> Result<Vec<Leak>> {
        let [base, tip] = commits;
        if base == tip {
            return Ok(Vec::new());
        }
        let git = &self.repository.git;
        let range = format!("{base}..{tip}");
        let ids = git.run(&["rev-list", &range])?;
        let diff_each = ["diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--diff-filter=d"];
        let files = self.written_files(&git.feed(&diff_each, ids)?);

        let mut findings = self.scan(&files, scanner)?;
        for path in private {
            if files.iter().any(|file| Path::new(&file.path).starts_with(path)) {
                let secret = Found { line: 1, what: "an ignored file".into(), text: None };
                findings.push(Finding { place: path.to_string(), secret });
            }
        }
        findings.extend(self.scan_messages(&range, scanner)?);
        Ok(self.new_since(base, &findings, LeakKind::InHistory))
    }

    /// `spans` without the files that were ignored at first, and that `last` leaves out again.
    pub(crate) fn without_ignored_files(
        &self,
        mut spans: Vec<Span>,
        last: &Snapshot,
    ) -> Result<Vec<Span>> {
        let manifest = self.store.cached(last)?;
        for span in &mut spans {
            let mut names = self.differ.changed_in(span)?;
            names.retain(|name| {
                manifest.was_ignored(name)
                    && manifest.entries.get(name).is_none_or(Entry::is_by_product)
            });
            if names.is_empty() {
                continue;
            }
            for end in [&mut span.from, &mut span.to] {
                let mut index =
                    Index::of(Some(&end.tree.in_git()), self.repository, &self.store.folder)?;
                let mut edits = TreeEdits::default();
                edits.remove.clone_from(&names);
                end.tree = index.edit(edits)?;
            }
        }
        Ok(spans)
    }

    /// What was ignored when the run began, and `now` shows that git sees. `first` is its first
    /// tree.
    pub(crate) fn exposed(&self, first: &Snapshot, now: &Snapshot) -> Result<Vec<Leak>> {
        let manifest = self.store.cached(now)?;
        let mut leaks = Vec::new();
        for ignored in manifest.ignored_at_first.iter().flatten() {
            let mut in_the_tree = Vec::new();
            let mut has_by_products = false;
            for (name, entry) in manifest.entries_starting_with(ignored) {
                if !name.path().starts_with(ignored.path()) {
                    continue;
                }
                if entry.is_by_product() {
                    has_by_products = true;
                } else {
                    in_the_tree.push(name);
                }
            }

            // What a sparse checkout left out was in the first tree all along.
            let ids_at_first = self.repository.ids_in(&first.tree, &in_the_tree)?;
            let path = self.repository.shown(ignored);
            if ids_at_first.iter().any(|id| is_missing(id)) {
                leaks.push(Leak { path, line: None, kind: LeakKind::Added });
            } else if has_by_products && !path.split('/').any(is_cache) {
                leaks.push(Leak { path, line: None, kind: LeakKind::Exposed });
            }
        }
        leaks.sort_by_key(|leak| leak.kind != LeakKind::Added);
        leaks.truncate(LISTED);
        Ok(leaks)
    }

    /// The regular files in a raw `listing` of `git diff-tree -z`.
    fn written_files(&self, listing: &[u8]) -> Vec<WrittenFile> {
        let fields: Vec<_> = fields(listing).collect();
        let mut files = Vec::new();
        for [status, name] in fields.as_chunks().0 {
            let status = String::from_utf8_lossy(status);
            if let [_, mode, _, id, _] = status.split(' ').collect::<Vec<_>>()[..]
                && mode.starts_with("100")
            {
                let path = self.repository.shown(&RepoPath::new(name));
                files.push(WrittenFile { path, blob: id.to_owned() });
            }
        }
        files
    }

    /// Finds the secrets in `files`.
    fn scan(&self, files: &[WrittenFile], scanner: &Scanner) -> Result<Vec<Finding>> {
        let sizes = self.repository.plain.object_sizes(files.iter().map(|file| &file.blob))?;
        let mut requests = Vec::new();
        for (file, size) in files.iter().zip(sizes) {
            if let Some(size) = size
                && size <= SCAN_LIMIT
            {
                requests.push(BlobRequest { file, id: &file.blob, size });
            }
        }

        let mut findings = Vec::new();
        self.repository.each_blob(&requests, |file, bytes| {
            for secret in scanner.scan(&file.path, bytes) {
                findings.push(Finding { place: file.path.clone(), secret });
            }
            Ok(())
        })?;
        Ok(findings)
    }

    /// Finds the secrets in the messages of the commits in `range`.
    fn scan_messages(&self, range: &str, scanner: &Scanner) -> Result<Vec<Finding>> {
        let args = ["log", "-z", "--no-show-signature", "--format=%h %B", range, "--"];
        let log = self.repository.git.run(&args)?;
        let mut findings = Vec::new();
        for entry in fields(&log) {
            let commit = entry.split(|byte| *byte == b' ').next().unwrap_or_default();
            let place = format!("the message of {}", String::from_utf8_lossy(commit));
            for secret in scanner.scan("", entry) {
                findings.push(Finding { place: place.clone(), secret });
            }
        }
        Ok(findings)
    }

    /// A leak of this `kind` for each secret that the tree `base` does not contain.
    fn new_since(
        &self,
        base: &str,
        findings: &[Finding],
        kind: fn(String) -> LeakKind,
    ) -> Vec<Leak> {
        let texts: Vec<_> =
            findings.iter().filter_map(|finding| finding.secret.text.as_deref()).collect();
        let in_the_base = self.repository.plain.contained_in(base, &texts);

        let mut leaks: Vec<Leak> = Vec::new();
        for Finding { place, secret } in findings {
            let line = secret.text.is_some().then_some(secret.line);
            let leak = Leak { path: place.clone(), line, kind: kind(secret.what.clone()) };
            let is_old = secret.text.as_deref().is_some_and(|text| in_the_base.contains(text));
            let is_listed = leaks.iter().any(|earlier| {
                let is_the_same_key = secret.what == PRIVATE_KEY && earlier.kind == leak.kind;
                earlier.path == leak.path && (earlier.line == leak.line || is_the_same_key)
            });
            if !is_old && !is_listed && leaks.len() < LISTED {
                leaks.push(leak);
            }
        }
        leaks
    }
}
