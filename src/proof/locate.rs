//! Finding where a failing test is written.

use std::path::Path;

use crate::checks::runners::TestId;
use crate::protocol::Failure;
use crate::text::{file, has_the_word, is_test_path};

const FILE_LIMIT: usize = 2 << 20;

/// The path below `root` and the line of each of `failures`, where that can be told.
pub(crate) fn locate(failures: &[&Failure], root: &Path) -> Vec<Option<(String, u32)>> {
    let ids: Vec<_> = failures.iter().map(|failure| id_of(&failure.test)).collect();
    // For each, whether the file is named like its suite, and then the place.
    let mut best: Vec<Option<(bool, String, u32)>> = vec![None; ids.len()];
    let walk = ignore::WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build();
    for entry in walk.flatten().take_while(|_| !ids.is_empty()) {
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy();
        let may_hold_tests = is_test_path(&path) || path.ends_with(".rs");
        if !may_hold_tests || !entry.file_type().is_some_and(|kind| kind.is_file()) {
            continue;
        }
        let Ok(text) = file::read(entry.path(), FILE_LIMIT) else { continue };
        let stem = entry.path().file_stem().unwrap_or_default().to_string_lossy();
        for (id, best) in ids.iter().zip(&mut best) {
            let is_its_file = has_the_word(&id.to_string(), &stem);
            let is_better =
                best.as_ref().is_none_or(|(was_its_file, ..)| is_its_file && !was_its_file);
            let found = (1..).zip(text.lines()).find(|(_, line)| has_the_word(line, id.own_name()));
            if let Some((number, _)) = found.filter(|_| is_better && !id.own_name().is_empty()) {
                *best = Some((is_its_file, path.to_string(), number));
            }
        }
    }
    best.into_iter().map(|found| found.map(|(_, path, line)| (path, line))).collect()
}

fn id_of(shown: &str) -> TestId {
    let (suite, name) = shown.rsplit_once(" > ").unwrap_or(("", shown));
    TestId { suite: suite.into(), name: name.into() }
}
