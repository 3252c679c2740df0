//! A test that has become several.

use std::collections::HashSet;

use super::heirs::OldTest;
use super::lineage::Lineage;
use crate::checks::syntax::Test;

/// How many of a test's words its parts must have between them, in percent.
const WORDS_KEPT: usize = 80;
/// Past this many new tests in its file, any of them might look like a part.
const MOST_CANDIDATES: usize = 100;

impl Lineage {
    /// Whether two or more new tests in its file do between them what `test` did. They must have all of
    /// its numbers, most of its other words, and as many assertions.
    pub(super) fn was_split(&self, test: &OldTest) -> bool {
        let added = self.added.iter().filter(|new| new.path == test.was.path);
        let candidates: Vec<_> = added.chain(&test.heir).take(MOST_CANDIDATES + 1).collect();
        if !(2..=MOST_CANDIDATES).contains(&candidates.len()) {
            return false;
        }
        let own = words_of(&test.was.test);
        let mut kept = HashSet::new();
        let mut parts = 0;
        let mut assertions = 0;
        for candidate in candidates {
            let words = words_of(&candidate.test);
            let shared: Vec<_> = words.intersection(&own).copied().collect();
            // A part is mostly made of the whole.
            if shared.len() * 2 > words.len() {
                kept.extend(shared);
                parts += 1;
                assertions += candidate.test.binding;
            }
        }
        let mut lost = own.difference(&kept);
        parts >= 2
            && assertions >= test.was.test.binding
            && kept.len() * 100 >= own.len() * WORDS_KEPT
            && !lost.any(|word| word.starts_with(|letter: char| letter.is_ascii_digit()))
    }
}

/// The names and the literals in the body of `test`.
fn words_of(test: &Test) -> HashSet<&str> {
    let body =
        test.lines.iter().filter(|line| test.lines.len() == 1 || line.line != test.item.line);
    let words = body.flat_map(|line| line.shown.split(|letter: char| !letter.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).collect()
}
