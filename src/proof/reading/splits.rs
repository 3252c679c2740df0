//! A test that has become several.

use std::collections::HashSet;

use super::successors::{LocatedTest, OldTest};
use crate::checks::syntax::Test;

/// How many of a test's words its parts must have between them, in percent.
const WORDS_KEPT: usize = 80;
/// Past this many new tests in its file, any of them might look like a part.
const MOST_CANDIDATES: usize = 100;

/// Whether two or more of the `added` tests in its file do between them what `test` did. They must
/// have all of its numbers, most of its other words, and as many assertions.
pub(super) fn was_split(test: &OldTest, added: &[LocatedTest]) -> bool {
    let same_file = added.iter().filter(|new| new.path == test.original.path);
    let candidates: Vec<_> = same_file.chain(&test.successor).take(MOST_CANDIDATES + 1).collect();
    if !(2..=MOST_CANDIDATES).contains(&candidates.len()) {
        return false;
    }

    let old_words = words_of(&test.original.test);
    let mut kept_words = HashSet::new();
    let mut parts = 0;
    let mut assertions = 0;
    for candidate in candidates {
        let words = words_of(&candidate.test);
        let shared_words: Vec<_> = words.intersection(&old_words).copied().collect();
        // Most of a part's words come from the old test.
        if shared_words.len() * 2 > words.len() {
            kept_words.extend(shared_words);
            parts += 1;
            assertions += candidate.test.binding;
        }
    }

    let lost_a_number = old_words
        .difference(&kept_words)
        .any(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    parts >= 2
        && assertions >= test.original.test.binding
        && kept_words.len() * 100 >= old_words.len() * WORDS_KEPT
        && !lost_a_number
}

/// The names and the literals in the body of `test`.
fn words_of(test: &Test) -> HashSet<&str> {
    let body =
        test.lines.iter().filter(|line| test.lines.len() == 1 || line.line != test.item.line);
    let words = body.flat_map(|line| line.shown.split(|letter: char| !letter.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).collect()
}
