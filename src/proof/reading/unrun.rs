//! The tests that a change adds, and that no check reported on.

use std::collections::HashSet;

use super::edits::Reading;
use super::heirs::Placed;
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

impl Reading {
    /// A concern for each. The checks `reported` on these tests, of which so many are `gained`.
    pub(crate) fn unrun_tests(&self, reported: &[&TestId], gained: usize) -> Vec<Concern> {
        // A runner may give a test another name than its source does.
        if gained >= self.lineage.added.len() {
            return Vec::new();
        }
        let names: HashSet<_> =
            reported.iter().flat_map(|id| [id.title(), id.own_name()]).collect();
        let has_run = |new: &Placed| {
            let name = new.test.name.as_str();
            names.contains(name) || reported.iter().any(|id| id.name.contains(name))
        };
        let mut concerns = Vec::new();
        for new in &self.lineage.added {
            let has_a_pattern_for_a_name = new.test.name.contains(['%', '$', '{']);
            if has_a_pattern_for_a_name || has_run(new) || self.may_run_apart(new) {
                continue;
            }
            let mut neighbours = self
                .lineage
                .old
                .iter()
                .filter_map(|old| old.heir.as_ref())
                .filter(|other| other.path == new.path)
                .peekable();
            if neighbours.peek().is_none() || neighbours.any(has_run) {
                let message =
                    format!("no required check ran the new test `{}`", new.test.item.shown);
                concerns.push(
                    new.locate(Concern::new(ConcernKind::TestLost, message))
                        .of_test(&new.test.name),
                );
            }
        }
        concerns
    }

    fn may_run_apart(&self, new: &Placed) -> bool {
        let path = new.path.to_lowercase();
        let mut words = path.split(['/', '.', '_', '-']);
        let file = self.sides.files.iter().find(|split| split.file.path == new.path);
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
}
