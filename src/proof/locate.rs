//! Finding where a failing test is written.

use std::path::Path;

use crate::checks::runners::TestId;
use crate::protocol::Failure;
use crate::text::{file, has_the_word, is_test_path};

const FILE_LIMIT: usize = 2 << 20;

/// The place where a test may be written.
#[derive(Clone)]
struct Candidate {
    path: String,
    line: u32,
    /// Whether the file is named like the test's suite.
    is_suite_file: bool,
}

/// Finds the path below `root` and the line of each of `failures`, where that can be told.
pub(crate) fn locate(failures: &[&Failure], root: &Path) -> Vec<Option<(String, u32)>> {
    if failures.is_empty() {
        return Vec::new();
    }
    let ids: Vec<_> = failures.iter().map(|failure| parse_test_id(&failure.test)).collect();
    let mut candidates: Vec<Option<Candidate>> = vec![None; ids.len()];

    let walk = ignore::WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build();
    for entry in walk.flatten() {
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy();
        let may_hold_tests = is_test_path(&path) || path.ends_with(".rs");
        if !may_hold_tests || !entry.file_type().is_some_and(|kind| kind.is_file()) {
            continue;
        }
        let Ok(text) = file::read(entry.path(), FILE_LIMIT) else { continue };
        let stem = entry.path().file_stem().unwrap_or_default().to_string_lossy();
        for (id, best) in ids.iter().zip(&mut candidates) {
            let is_suite_file = has_the_word(&id.to_string(), &stem);
            let is_better = best.as_ref().is_none_or(|best| is_suite_file && !best.is_suite_file);
            if is_better && let Some(line) = first_line_naming(id, &text) {
                *best = Some(Candidate { path: path.to_string(), line, is_suite_file });
            }
        }
    }
    candidates.into_iter().map(|best| best.map(|best| (best.path, best.line))).collect()
}

/// Returns the number of the first line of `text` that has the name of the test `id`.
fn first_line_naming(id: &TestId, text: &str) -> Option<u32> {
    let name = id.own_name();
    if name.is_empty() {
        return None;
    }
    let (number, _) = (1..).zip(text.lines()).find(|(_, line)| has_the_word(line, name))?;
    Some(number)
}

fn parse_test_id(full_name: &str) -> TestId {
    let (suite, name) = full_name.rsplit_once(" > ").unwrap_or(("", full_name));
    TestId { suite: suite.into(), name: name.into() }
}
