//! What a challenger is shown, and what is taken from its copy.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::diff::Diff;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::reading::{lookalikes, stands_alone};
use crate::proof::running::inputs::Inputs;
use crate::protocol::{ChallengeAnswer, ChallengeFile, Check, WorkerReport};
use crate::text::{fenced, head_and_tail, is_code, is_test_path, truncate};
use crate::worktree::{Copier, Without};

const FILES_TAKEN: usize = 10;
const FILE_LIMIT: u64 = 64 * 1024;
const DIFF_LIMIT: usize = 128 * 1024;
const EXAMPLE_LIMIT: usize = 3000;
const FILES_COMPARED: usize = 20;
const LOOKALIKES_SHOWN: usize = 40;

/// The agent of a challenge.
pub(crate) trait Challenger {
    /// The agent's name.
    fn engine(&self) -> &str;

    /// Calls the agent in `dir`, with its instructions for a project with these `checks`, and then
    /// the `exhibits`.
    fn call(
        &self,
        checks: &[Check],
        exhibits: &str,
        dir: &Path,
        environment: &Environment,
    ) -> WorkerReport;
}

/// Has `challenger` write tests in a copy of the new tree. Its `environment` is not a check's,
/// since an agent confines its own commands.
pub(crate) fn ask(
    inputs: &Inputs<'_>,
    challenger: &dyn Challenger,
    environment: &Environment,
) -> Result<ChallengeAnswer> {
    let copier = Copier { environment, policy: inputs.copier.policy.clone(), ..inputs.copier };
    let copy = copier.copy(&inputs.span.to, &Without { secrets: true, ..Without::default() })?;
    let diff = copier.snapshots.differ().diff(inputs.span, inputs.job.masker())?.without_secrets();
    let exhibits = exhibits(&diff, &copy.root, inputs.job);

    let report = challenger.call(&inputs.request.checks, &exhibits, &copy.root, &copy.environment);
    let is_new = |path: &str| inputs.root().join(path).symlink_metadata().is_err();
    let files = paths_in(&copy.root)
        .filter(|path| stands_alone(path) && is_new(path))
        .filter_map(|path| read_test_file(&copy.root, path))
        .take(FILES_TAKEN)
        .collect();
    Ok(ChallengeAnswer { report, files })
}

/// Puts together what the challenger is shown of the change, and of the project at `root`.
fn exhibits(diff: &Diff, root: &Path, job: &Job) -> String {
    let mut sections = vec![
        ("The change".to_owned(), head_and_tail(&diff.to_string(), DIFF_LIMIT)),
        ("Unchanged lines that resemble the changed ones".into(), resembling_lines(diff, root)),
    ];
    sections.extend(example(diff, root));

    let mut exhibits = String::new();
    for (heading, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        exhibits += &format!("\n## {heading}\n{}\n", fenced(&job.masker().mask(text)));
    }
    exhibits
}

/// Lists the unchanged lines that resemble the changed ones, each with its place.
fn resembling_lines(diff: &Diff, root: &Path) -> String {
    let mut lines = Vec::new();
    let is_source = |path: &str| !is_test_path(path) && is_a_program(path);
    for file in diff.files.iter().filter(|file| is_source(&file.change.path)).take(FILES_COMPARED) {
        let path = &file.change.path;
        let text = regular_text(&root.join(path), 2 << 20).unwrap_or_default();
        for (number, line) in lookalikes(file, &text) {
            lines.push(format!("{path}:{number}: {line}"));
        }
    }
    lines.truncate(LOOKALIKES_SHOWN);
    lines.join("\n")
}

/// Returns a heading and the start of a file of tests. A file that the change touches is preferred.
fn example(diff: &Diff, root: &Path) -> Option<(String, String)> {
    let changed = diff.files.iter().map(|file| file.change.path.clone());
    let candidates = changed.chain(paths_in(root));
    let mut tests = candidates.filter(|path| is_a_program(path) && stands_alone(path));
    let file = tests.find_map(|path| read_test_file(root, path))?;
    let heading = format!("How this project writes tests: {}", file.path.replace('\n', " "));
    Some((heading, truncate(&file.text, EXAMPLE_LIMIT)))
}

/// Whether the file at `path` is code or a script, and not data.
pub(super) fn is_a_program(path: &str) -> bool {
    is_code(path) || [".sh", ".bats", ".t"].iter().any(|ending| path.ends_with(ending))
}

/// The paths below `root` that are neither hidden nor ignored, in order.
fn paths_in(root: &Path) -> impl Iterator<Item = String> {
    let walk = ignore::WalkBuilder::new(root)
        .require_git(false)
        .parents(false)
        .filter_entry(|entry| entry.file_name() != "node_modules")
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.into()))
}

fn read_test_file(root: &Path, path: String) -> Option<ChallengeFile> {
    let text = regular_text(&root.join(&path), FILE_LIMIT)?;
    if text.trim().is_empty() { None } else { Some(ChallengeFile { path, text }) }
}

/// Reads a regular file of at most `limit` bytes.
fn regular_text(path: &Path, limit: u64) -> Option<String> {
    // A link could lead to any file of the person's.
    let metadata = path.symlink_metadata().ok()?;
    if !metadata.is_file() || metadata.len() > limit {
        return None;
    }
    fs::read_to_string(path).ok()
}
