//! Regular expressions that are written in our own source.

use regex::Regex;

/// Compiles a constant regular expression, and panics if it is malformed.
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a tested constant")
}
