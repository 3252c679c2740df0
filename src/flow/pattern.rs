//! Compiling the regular expressions that are written in this folder's source.

use regex::Regex;

/// Compiles `source`, which must be a constant.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a tested constant")
}
