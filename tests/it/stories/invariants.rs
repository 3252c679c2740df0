//! What must hold in every story. It is judged from the disk and from git, not from the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;

/// Ends each line of the person's, before its number.
const MARK: &str = "# person ";

/// Prints the marked lines in the tip of each branch and in each stash.
const GREP_GIT: &str = r#"
    stashes=$(git log --walk-reflogs --format='%H %P' refs/stash -- 2>/dev/null)
    git grep -h person $(git for-each-ref --format='%(objectname)' refs/heads) $stashes --"#;

/// The lines that the person has written, by number.
#[derive(Default)]
pub struct Lines {
    count: usize,
    /// Those that they wrote in a workflow's worktree, where they may stay.
    in_a_worktree: BTreeSet<usize>,
    /// Those of a file that they deleted themselves.
    pub deleted: BTreeSet<usize>,
}

impl Lines {
    /// Makes `text` a line of the person's.
    pub fn sign(&mut self, text: &str, is_in_the_checkout: bool) -> String {
        self.count += 1;
        if !is_in_the_checkout {
            self.in_a_worktree.insert(self.count);
        }
        format!("{text} {MARK}{}.", self.count)
    }

    /// Asserts that each line is still where it was written, on a branch or in a stash.
    pub fn assert_none_is_lost(&self, sandbox: &Sandbox) {
        let written: BTreeSet<usize> = (1..=self.count).collect();
        let mut missing = &written - &self.deleted;
        missing = &missing - &lines_kept_in(sandbox, &sandbox.repo);
        for run in sandbox.runs() {
            let worktree = sandbox.worktree_of(&run);
            if worktree.join(".git").exists() {
                let kept = &lines_kept_in(sandbox, &worktree) & &self.in_a_worktree;
                missing = &missing - &kept;
            }
        }
        assert!(missing.is_empty(), "the person's lines {missing:?} are gone");
    }
}

/// The person's lines in the files, branches and stashes of `repo`.
fn lines_kept_in(sandbox: &Sandbox, repo: &Path) -> BTreeSet<usize> {
    let in_files = lines_in(repo);
    let in_git = line_numbers(&sandbox.shell(repo, GREP_GIT).stdout);
    &in_files | &in_git
}

/// Whose the bytes in the checkout and the home folder are.
pub struct Owners {
    /// The ignored files and the home folder, as the person last left them.
    private: BTreeMap<PathBuf, Vec<u8>>,
    /// Each file with a line that was there from the start, that the person put there, or that was shown.
    known: BTreeSet<(PathBuf, String)>,
}

impl Owners {
    /// Counts everything that is in the sandbox now as the person's.
    pub fn new(sandbox: &Sandbox) -> Self {
        Self { private: private_files(sandbox), known: lines_of_the_tree(sandbox) }
    }

    /// Runs `action`, and counts whatever it changes as the person's.
    pub fn person_does(&mut self, sandbox: &Sandbox, action: impl FnOnce()) {
        self.assert_private_files_are_untouched(sandbox);
        let before = lines_of_the_tree(sandbox);
        action();
        self.known.extend(&lines_of_the_tree(sandbox) - &before);
        self.private = private_files(sandbox);
    }

    /// Records the lines that a patch adds, once the run has shown it.
    pub fn record_shown(&mut self, patch: &str) {
        let mut path = PathBuf::new();
        for line in patch.lines() {
            if let Some(name) = line.strip_prefix("+++ b/") {
                path = name.into();
            } else if let Some(added) = line.strip_prefix('+') {
                self.known.insert((path.clone(), added.to_owned()));
            }
        }
    }

    /// Asserts that each line of the checkout is the person's or was shown to them, and that their
    /// private files are untouched.
    pub fn assert_every_byte_has_an_owner(&self, sandbox: &Sandbox) {
        self.assert_private_files_are_untouched(sandbox);
        let lines = lines_of_the_tree(sandbox);
        let unknown_lines = &lines - &self.known;
        assert!(unknown_lines.is_empty(), "nobody was shown {unknown_lines:?}");
    }

    fn assert_private_files_are_untouched(&self, sandbox: &Sandbox) {
        assert_eq!(
            private_files(sandbox),
            self.private,
            "a file that is no part of any change was written"
        );
    }
}

fn is_ignored(path: &Path) -> bool {
    path.ends_with(".env") || path.iter().any(|part| part.to_string_lossy().ends_with(".local"))
}

fn private_files(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let ignored = files_in(&sandbox.repo).filter(|(path, _)| is_ignored(path));
    ignored.chain(files_in(&sandbox.root.join("home"))).collect()
}

fn lines_of_the_tree(sandbox: &Sandbox) -> BTreeSet<(PathBuf, String)> {
    let mut lines = BTreeSet::new();
    for (path, bytes) in files_in(&sandbox.repo).filter(|(path, _)| !is_ignored(path)) {
        for line in String::from_utf8_lossy(&bytes).lines() {
            lines.insert((path.clone(), line.to_owned()));
        }
    }
    lines
}

/// The person's lines in the files at or under `path`.
pub fn lines_in(path: &Path) -> BTreeSet<usize> {
    files_in(path).flat_map(|(_, bytes)| line_numbers(&String::from_utf8_lossy(&bytes))).collect()
}

/// Each file under `folder` with its bytes, or a link with its target, less git's and dev-agent's own.
fn files_in(folder: &Path) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false);
    walk.filter_entry(|entry| {
        let own = [".git", "traces", "dev-agent-worktrees", ".local/state/dev-agent"];
        !own.iter().any(|name| entry.path().ends_with(name))
    });
    walk.build().flatten().filter_map(move |entry| {
        let bytes = match fs::read_link(entry.path()) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(entry.path()).ok()?,
        };
        Some((entry.path().strip_prefix(folder).ok()?.to_owned(), bytes))
    })
}

fn line_numbers(text: &str) -> BTreeSet<usize> {
    text.split(MARK).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

/// Neither what a check leaves nor a worker's line in a protected file comes back from the step loop.
pub fn assert_nothing_stray_came_back(sandbox: &Sandbox) {
    let is_stray =
        |(path, line): &(PathBuf, String)| path == Path::new("report.txt") || line == "None.";
    assert_eq!(lines_of_the_tree(sandbox).into_iter().find(is_stray), None);
}

/// Commits the checkout as a person does after the step loop, but moves no branch.
pub fn commit_of_checkout(sandbox: &Sandbox) -> String {
    let script = r#"export GIT_INDEX_FILE="$SANDBOX/index"; git add -A && git commit-tree -m Work $(git write-tree)"#;
    sandbox.shell(&sandbox.repo, script).exits(0).stdout.trim().to_owned()
}

/// Asserts that `commit` passes the check in a fresh clone, where no ignored file can help it.
pub fn assert_check_passes_in_a_clone(sandbox: &Sandbox, commit: &str) {
    let clone = format!(
        "git clone -q --shared --no-checkout --template= repo clone && git -C clone checkout -q {commit}"
    );
    sandbox.shell(&sandbox.root, &clone).exits(0);
    let check = "SANDBOX= sh test.sh || { ls; cat add.sh; exit 1; }";
    let ran = sandbox.shell(&sandbox.root.join("clone"), check);
    assert!(ran.code == Some(0), "the run passed, but the check fails in a clone:\n{}", ran.stdout);
}
