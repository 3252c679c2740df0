//! What the text of a change shows, with nothing run: which files are tests and which are code,
//! and what became of each test.
//!
//! [`Sides::of`] splits the changed files into code and tests, and [`Reading::of`] traces each test
//! through them. The other entries, such as [`special_cases`], each ask one question of those two.

mod changed_lines;
mod documents;
mod functions;
mod isolation;
mod lineage;
mod lookalikes;
mod mixing;
mod names;
mod sides;
mod special_case;
mod splits;
mod successors;
mod test_edit;
mod test_side;
mod unmatched;
mod unrun;
mod weakened;
mod whole_change;

use std::time::Duration;

use similar::TextDiff;

pub(super) use documents::rewrites_an_example;
pub(super) use functions::CodeSide;
pub(super) use isolation::Isolated;
pub(super) use lineage::{Lineage, OldTest, TestFile};
pub(super) use lookalikes::lookalikes;
pub(super) use sides::{ChangedFile, Sides, SplitFile, Version};
pub(super) use special_case::special_cases;
pub(super) use test_side::{
    PACKAGE_KEYS, is_a_runners_settings, is_data_for_tests, names_a_part, stands_alone,
};
pub(super) use unrun::unrun_tests;
pub(super) use weakened::{deleted_tests, weakened_tests};
pub(super) use whole_change::Reading;

/// Compares two texts line by line. After a second it settles for a coarser diff.
pub(super) fn diff_lines<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new)
}
