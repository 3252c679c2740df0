//! What must hold in every story. It is judged from the disk and from git, not from the journal.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::*;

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
    /// Those that the run may take back, provided that it keeps a copy. It cannot tell them from a
    /// step's, or it was told to.
    pub revocable: BTreeSet<usize>,
}

impl Lines {
    /// Makes `text` a line of the person's.
    pub fn sign(&mut self, text: &str) -> String {
        self.count += 1;
        format!("{text} {MARK}{}.", self.count)
    }

    /// Each is in the checkout, in a worktree, on a branch or in a stash.
    pub fn assert_none_is_lost(&self, sandbox: &Sandbox) {
        let mut missing: BTreeSet<_> = (1..=self.count).collect();
        missing = &missing - &lines_in(&sandbox.repo);
        missing = &missing - &lines_in(&sandbox.root.join("home/dev-agent-worktrees"));
        let worktrees = sandbox.runs().into_iter().map(|run| sandbox.worktree_of(&run));
        for repo in worktrees.chain([sandbox.repo.clone()]) {
            if !missing.is_empty() && repo.join(".git").exists() {
                missing = &missing - &numbers(&sandbox.shell(&repo, GREP_GIT).stdout);
            }
        }
        let lost = &missing - &self.revocable;
        assert!(lost.is_empty(), "the person's lines {lost:?} are gone");
        if !missing.is_empty() {
            let lost = &missing - &copies(sandbox);
            assert!(lost.is_empty(), "the person's lines {lost:?} were taken back with no copy");
        }
    }
}

/// The person's lines in the files under `folder`.
pub fn lines_in(folder: &Path) -> BTreeSet<usize> {
    let files = walk(folder).filter_map(|path| fs::read(path).ok());
    files.flat_map(|bytes| numbers(&String::from_utf8_lossy(&bytes))).collect()
}

/// The person's lines in the state folder, as plain bytes or as git objects. A diff in a journal
/// or a log is no copy.
fn copies(sandbox: &Sandbox) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    for path in walk(&sandbox.root.join("home/.local/state")) {
        if path.join("pack").is_dir() {
            let print = "git cat-file --batch-all-objects --batch";
            let script = format!("GIT_OBJECT_DIRECTORY='{}' {print}", path.display());
            found.extend(numbers(&sandbox.shell(&sandbox.repo, &script).stdout));
        } else if path.is_file() && path.extension().is_none_or(|it| it != "jsonl" && it != "log") {
            found.extend(lines_in(&path));
        }
    }
    found
}

fn walk(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false);
    // A scratch copy that a kill left behind keeps no line safe, and it links to the story's pipes.
    walk.filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        name != ".git" && name != "traces" && !name.contains("-copy-")
    });
    walk.build().flatten().map(ignore::DirEntry::into_path)
}

fn numbers(text: &str) -> BTreeSet<usize> {
    text.split(MARK).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

/// Commits the checkout as a person does after the step loop, but moves no branch.
pub fn commit_of_checkout(sandbox: &Sandbox, by_products: &[&str]) -> String {
    let left_out: String = by_products.iter().map(|path| format!(" ':!{path}'")).collect();
    let script = format!(
        r#"export GIT_INDEX_FILE="$SANDBOX/index"
        git add -A -- .{left_out} && git commit-tree -m Work $(git write-tree)"#
    );
    sandbox.shell(&sandbox.repo, &script).exits(0).stdout.trim().to_owned()
}

pub fn assert_check_passes_in_a_clone(sandbox: &Sandbox, commit: &str) {
    let clone = format!(
        "git clone -q --shared --no-checkout --template= repo clone && git -C clone checkout -q {commit}"
    );
    sandbox.shell(&sandbox.root, &clone).exits(0);
    let check = "SANDBOX= sh test.sh || { ls; cat add.sh; exit 1; }";
    let ran = sandbox.shell(&sandbox.root.join("clone"), check);
    assert!(ran.code == Some(0), "the run passed, but the check fails in a clone:\n{}", ran.stdout);
}
