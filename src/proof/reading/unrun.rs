//! The tests that a change adds, and that no check reported on.

use std::collections::HashSet;

use super::successors::LocatedTest;
use super::whole_change::Reading;
use crate::checks::runners::TestId;
use crate::protocol::{Concern, ConcernKind};

/// A folder or a file with one of these words in its name is for a suite that runs apart.
const APART: &str = "e2e integration browser playwright cypress acceptance smoke manual live bench benches \
    benchmark benchmarks fuzz example examples fixture fixtures testdata template templates d";
/// With one of these in its file, a test may run only in another setting.
const CONDITIONS: [&str; 9] = [
    "playwright",
    "cypress",
    "cfg(feature",
    "cfg(all(",
    "cfg(any(",
    "cfg(not(",
    "cfg(target",
    "cfg(windows",
    "go:build",
];

/// Returns a concern for each new test that no check ran. The checks `reported` on these tests, of
/// which `gained` are not on the base.
pub(crate) fn unrun_tests(reading: &Reading, reported: &[&TestId], gained: usize) -> Vec<Concern> {
    let lineage = &reading.lineage;
    // A runner may give a test another name than its source does.
    if gained >= lineage.added.len() {
        return Vec::new();
    }
    let names: HashSet<_> = reported.iter().flat_map(|id| [id.title(), id.own_name()]).collect();
    let has_run = |new: &LocatedTest| {
        let name = new.test.name.as_str();
        names.contains(name) || reported.iter().any(|id| id.name.contains(name))
    };

    let mut concerns = Vec::new();
    for new in &lineage.added {
        let has_a_pattern_for_a_name = new.test.name.contains(['%', '$', '{']);
        if has_a_pattern_for_a_name || has_run(new) || may_run_apart(new, reading) {
            continue;
        }
        // If none of the older tests in its file ran either, no check is meant to run that file.
        let older_tests = lineage.old.iter().filter_map(|old| old.successor.as_ref());
        let mut neighbours = older_tests.filter(|other| other.path == new.path).peekable();
        if neighbours.peek().is_none() || neighbours.any(has_run) {
            let message = format!("no required check ran the new test `{}`", new.test.item.shown);
            let concern = Concern::new(ConcernKind::TestLost, message);
            concerns.push(new.locate(concern).of_test(&new.test.name));
        }
    }
    concerns
}

/// Whether the place of the `new` test, or a marker, says that it runs apart from the required
/// checks.
fn may_run_apart(new: &LocatedTest, reading: &Reading) -> bool {
    let path = new.path.to_lowercase();
    let mut words = path.split(['/', '.', '_', '-']);
    let file = reading.sides.file_at(&new.path);
    let text = file.and_then(|split| split.file.new.as_deref()).unwrap_or_default();
    // A setting such as `-m "not slow"` leaves a marked test out.
    let is_marked = new
        .test
        .lines
        .iter()
        .any(|line| line.key.starts_with("@pytest.mark.") || line.key.starts_with("@Tag"));
    words.any(|word| APART.split_whitespace().any(|known| known == word))
        || CONDITIONS.iter().any(|sign| text.contains(sign))
        || is_marked
}
