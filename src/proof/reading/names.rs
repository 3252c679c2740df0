//! Matching the name that a runner gives a test with the test's source.

use crate::checks::folder::file_name;
use crate::checks::runners::TestId;

/// Whether the suite of `id` is named after the file at `path`.
pub(super) fn is_in(path: &str, id: &TestId) -> bool {
    let name = file_name(path);
    // In a workspace, many packages have an `index.test.ts`.
    let suite = id.suite.split(" > ").next().unwrap_or_default();
    if suite.contains('/') && file_name(suite) == name {
        return path.ends_with(suite) || suite.ends_with(path);
    }
    id.suite.contains(name.split('.').next().unwrap_or(name))
}
