//! What a challenger is shown, and what is taken from its copy.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::diff::Diff;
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
    fn engine(&self) -> &str;

    /// Calls it in `dir`, with its instructions for a project with these `checks`, and then the `exhibits`.
    fn call(
        &self,
        checks: &[Check],
        exhibits: &str,
        dir: &Path,
        environment: &Environment,
    ) -> WorkerReport;
}

/// Has `challenger` write tests in a copy of the new tree. Its `environment` is not a check's, since an
/// agent confines its own commands.
pub(crate) fn ask(
    inputs: &Inputs<'_>,
    challenger: &dyn Challenger,
    environment: &Environment,
) -> Result<ChallengeAnswer> {
    let copier = Copier { environment, policy: inputs.copier.policy.clone(), ..inputs.copier };
    let copy = copier.copy(&inputs.span.to, &Without { secrets: true, ..Without::default() })?;
    let diff = copier.snapshots.diff(inputs.span, inputs.job.masker())?.without_secrets();
    let exhibits = [
        ("The change".to_owned(), head_and_tail(&diff.to_string(), DIFF_LIMIT)),
        ("Unchanged lines that resemble the changed ones".into(), resembling(&diff, &copy.root)),
        example(&diff, &copy.root).unwrap_or_default(),
    ];
    let mut shown = String::new();
    for (heading, text) in exhibits.iter().filter(|(_, text)| !text.is_empty()) {
        shown += &format!("\n## {heading}\n{}\n", fenced(&inputs.job.masker().mask(text)));
    }

    let report = challenger.call(&inputs.request.checks, &shown, &copy.root, &copy.environment);
    let is_new = |path: &String| inputs.root().join(path).symlink_metadata().is_err();
    let new_paths = paths_in(&copy.root).filter(|path| stands_alone(path)).filter(is_new);
    let files = new_paths.filter_map(|path| taken(&copy.root, path)).take(FILES_TAKEN).collect();
    Ok(ChallengeAnswer { report, files })
}

fn resembling(diff: &Diff, root: &Path) -> String {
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

/// The start of a file of tests, best of one that the change has touched, with a heading.
fn example(diff: &Diff, root: &Path) -> Option<(String, String)> {
    let changed = diff.files.iter().map(|file| file.change.path.clone());
    let candidates = changed.chain(paths_in(root));
    let mut tests = candidates.filter(|path| is_a_program(path) && stands_alone(path));
    let file = tests.find_map(|path| taken(root, path))?;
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

fn taken(root: &Path, path: String) -> Option<ChallengeFile> {
    let text = regular_text(&root.join(&path), FILE_LIMIT)?;
    (!text.trim().is_empty()).then_some(ChallengeFile { path, text })
}

/// A link could lead to any file of the person's.
fn regular_text(path: &Path, limit: u64) -> Option<String> {
    path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() <= limit)?;
    fs::read_to_string(path).ok()
}
