//! A first look: the branch, the status, the top-level files and the files that the task names.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::read::resolve;
use crate::git::Git;
use crate::protocol::Layout;
use crate::text::file::is_git_top;
use crate::text::{named_paths, truncate};

const STATUS_BYTES: usize = 256 * 1024;
const STATUS_LINES: usize = 100;
const STATUS_LINE: usize = 500;
const ENTRIES_SCANNED: usize = 10_000;
const ENTRIES_LISTED: usize = 80;
const NAMED_FILES: usize = 8;

/// Describes the repository at `root` for a model that is about to work on `task`.
///
/// What cannot be found out stays empty, as the branch and the status do without `git`.
pub(crate) fn inspect(root: &Path, task: &str, git: Option<&Git>) -> Layout {
    let status = git.and_then(|git| status(root, git)).unwrap_or_default();
    let top_level_files = top_level(root);
    let files = top_level_files.iter().filter(|name| !name.ends_with('/'));
    let unreadable = files.filter(|name| resolve(root, name).is_err()).cloned().collect();
    Layout {
        git_branch: status.branch,
        git_status: status.lines,
        top_level_files,
        named_files: named_files(root, task),
        unreadable,
    }
}

/// What `git status` says.
#[derive(Default)]
struct Status {
    branch: Option<String>,
    lines: Vec<String>,
}

fn status(root: &Path, git: &Git) -> Option<Status> {
    if !is_git_top(root) {
        return None;
    }
    let args = [
        "status",
        "--porcelain=v1",
        "--branch",
        "--no-ahead-behind",
        "--untracked-files=all",
        "--no-renames",
        "--ignore-submodules=all",
    ];
    let output = git.read(&args, STATUS_BYTES).ok()?;
    let text = String::from_utf8_lossy(&output.bytes);
    let mut lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    let branch = lines.next().and_then(branch);
    let lines = lines.filter(|line| !is_our_trace(line)).take(STATUS_LINES);
    Some(Status { branch, lines: lines.map(|line| truncate(line, STATUS_LINE)).collect() })
}

fn branch(header: &str) -> Option<String> {
    let header = header.strip_prefix("## ")?;
    let header = header.strip_prefix("No commits yet on ").unwrap_or(header);
    let name = header.split_once("...").map_or(header, |(name, _)| name);
    (name != "HEAD (no branch)").then(|| name.to_owned())
}

/// Whether a status line is an untracked `traces/TIME-UUID.jsonl`.
fn is_our_trace(line: &str) -> bool {
    if line.starts_with("?? ")
        && let Some(path) = line.strip_suffix(".jsonl")
        && let Some((_, name)) = path.rsplit_once("traces/")
        && let Some((_time, uuid)) = name.split_once("Z-")
    {
        return uuid::Uuid::try_parse(uuid).is_ok();
    }
    false
}

/// Lists the first names in `root`, with a `/` after each folder.
fn top_level(root: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(root) else { return Vec::new() };
    let mut names = Vec::new();
    for entry in entries.flatten().take(ENTRIES_SCANNED) {
        let Ok(name) = entry.file_name().into_string() else { continue };
        let Ok(kind) = entry.file_type() else { continue };
        if name != ".git" && name != "node_modules" {
            names.push(if kind.is_dir() { name + "/" } else { name });
        }
    }
    names.sort();
    names.truncate(ENTRIES_LISTED);
    names
}

/// Lists the files that `task` names and that may be read.
fn named_files(root: &Path, task: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    named_paths(task)
        .filter_map(|path| match Path::new(path).strip_prefix(root) {
            Ok(relative) => relative.to_str(),
            Err(_) => Some(path),
        })
        .filter(|path| seen.insert(*path) && root.join(path).is_file())
        .filter(|path| resolve(root, path).is_ok())
        .take(NAMED_FILES)
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branch_is_read_from_every_form_of_header() {
        for header in ["## a/b", "## a/b...origin/a/b [different]", "## No commits yet on a/b"] {
            assert_eq!(branch(header).as_deref(), Some("a/b"));
        }
        assert_eq!(branch("## HEAD (no branch)"), None);
    }

    #[test]
    fn only_our_own_traces_are_left_out() {
        let ours = "traces/2027-01-05T09-30-00-123Z-67e55044-10b1-426f-9247-bb680e5fe0c8.jsonl";
        assert!(is_our_trace(&format!("?? {ours}")));
        assert!(!is_our_trace(&format!(" M {ours}")));
        assert!(!is_our_trace("?? traces/requests.jsonl"));
    }

    #[test]
    fn named_files_exist_and_are_safe() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a.js", "b.js", "tls.key"] {
            fs::write(root.path().join(name), "").unwrap();
        }
        let task = format!("Fix `a.js`, a.js, c.js, tls.key, {}/b.js:3", root.path().display());
        assert_eq!(named_files(root.path(), &task), ["a.js", "b.js"]);
    }
}
