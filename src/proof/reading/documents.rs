//! Documents whose examples may be run as tests, such as a README with doctests.

use std::collections::HashSet;

use super::sides::ChangedFile;
use crate::checks::folder::file_name;
use crate::checks::syntax::{code_blocks, doctests};
use crate::text::file::normalize;

const EXTENSIONS: [&str; 5] = [".md", ".markdown", ".rst", ".rest", ".txt"];

/// Whether `file` is a document with a change to the examples that a runner may check.
/// `code_texts` gives the text of each source file, and is called only for a code block.
pub(crate) fn rewrites_an_example<Texts: Iterator<Item = String>>(
    file: &ChangedFile,
    code_texts: impl FnOnce() -> Texts,
) -> bool {
    let Some(old) = &file.old else { return false };
    if !EXTENSIONS.iter().any(|extension| file.path.to_lowercase().ends_with(extension)) {
        return false;
    }
    let old = normalize(old);
    let new = normalize(file.new.as_deref().unwrap_or_default());

    // There are too many ways to have doctests run for us to know whether these are.
    // They share their variables, so one that is only added can bend the rest.
    if trimmed(doctests(&old)) != trimmed(doctests(&new)) {
        return true;
    }
    let new_blocks = trimmed(code_blocks(&new));
    trimmed(code_blocks(&old)).iter().any(|block| !new_blocks.contains(block))
        && code_texts().any(|text| includes_as_docs(&text, file_name(&file.path)))
}

fn trimmed(examples: Vec<&str>) -> HashSet<&str> {
    examples.into_iter().map(str::trim).collect()
}

/// Whether `source` has a line such as Rust's `#![doc = include_str!("../README.md")]`.
fn includes_as_docs(source: &str, name: &str) -> bool {
    let ending = format!("{name}\")");
    source.lines().any(|line| line.contains(&ending) && line.contains("doc") && line.contains('!'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrites(path: &str, old: &str, new: &str, source: &str) -> bool {
        let file = ChangedFile {
            name: path.into(),
            path: path.into(),
            old: Some(old.into()),
            new: Some(new.into()),
        };
        rewrites_an_example(&file, || [source.to_owned()].into_iter())
    }

    #[test]
    fn only_a_change_to_an_example_that_may_run_counts() {
        let doctest = "Adds.\n\n>>> add(2, 3)\n5\n";
        assert!(rewrites("README.rst", doctest, &doctest.replace('5', "6"), ""));
        assert!(!rewrites("README.rst", doctest, &doctest.replace("Adds", "Sums"), ""));
        assert!(!rewrites("README.rst", doctest, &doctest.replace('\n', "\r\n"), ""));
        assert!(rewrites("README.rst", doctest, &format!(">>> add = max\n\n{doctest}"), ""));

        let block = "```\nassert_eq!(add(2, 3), 5);\n```\n";
        let bent = block.replace('5', "6");
        assert!(rewrites("README.md", block, &bent, r#"#![doc = include_str!("../README.md")]"#));
        assert!(!rewrites("README.md", block, &bent, "// See README.md."));
    }
}
