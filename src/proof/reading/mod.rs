//! What the text of a change shows, with nothing run: which files are tests and which are code,
//! and what became of each test.

mod edits;
mod functions;
mod heirs;
mod isolation;
mod lineage;
mod lookalikes;
mod mixing;
mod names;
mod sides;
mod special_case;
mod splits;
mod test_side;
mod unmatched;
mod unrun;
mod weakened;

pub(super) use edits::Reading;
pub(super) use functions::CodeSide;
pub(super) use lineage::{Lineage, OldTest, TestFile};
pub(super) use lookalikes::lookalikes;
pub(super) use sides::{ChangedFile, Sides, SplitFile, Version};
pub(super) use special_case::special_cases;
pub(super) use test_side::{PACKAGE_KEYS, is_a_runners_settings, is_data_for_tests, stands_alone};
