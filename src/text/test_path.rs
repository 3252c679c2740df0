//! Telling source code from other files, and tests from the code that they test, by the path alone.

const SOURCE_EXTENSIONS: &str = "c cc cjs clj cpp cr cs cts cxx dart erl ex exs fs go groovy h hh hpp hs java jl js \
    jsx kt lua m mjs ml mm mts nim php pl pm py pyx r rb rs scala svelte swift ts tsx vb vue zig";

/// Whether `path` is source code in a common language, tests included.
pub(crate) fn is_code(path: &str) -> bool {
    let Some((_, extension)) = path.rsplit_once('.') else { return false };
    SOURCE_EXTENSIONS.split(' ').any(|known| known == extension)
}

const TEST_FOLDERS: [&str; 7] = ["test", "tests", "__tests__", "spec", "specs", "e2e", "testdata"];

/// Whether `path` holds tests or what supports them, by the conventions of the common languages.
pub(crate) fn is_test_path(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    folders.split('/').any(|folder| TEST_FOLDERS.contains(&folder) || folder.ends_with("Tests"))
        || stem.split(['.', '_', '-']).any(|word| matches!(word, "test" | "tests" | "conftest"))
        || [".spec", "_spec", "Test", "Tests", "IT"].iter().any(|end| stem.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_code_with_a_similar_name() {
        for path in ["test/a.js", "a.spec.ts", "a_test.go", "test_a.py", "ATest.java", "test.js"] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/latest.js", "contest/a.py", "src/spec.rs", "attestation.go"] {
            assert!(!is_test_path(path), "{path}");
        }
    }
}
