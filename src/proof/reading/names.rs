//! Matching the name that a runner gives a test with the test's source.

use crate::checks::folder::file_name;
use crate::checks::runners::TestId;
use crate::checks::syntax::Test;

/// A test's name as its source has it. A runner adds modules before it, and a case after it.
pub(crate) fn own_name(id: &TestId) -> &str {
    let name = without_its_number(&id.name);
    let is_a_sentence = name.contains(' ') && !name.contains('[');
    if is_a_sentence {
        return name;
    }
    let without_its_case = name.split(['[', '(', '/']).next().unwrap_or(name);
    without_its_case.rsplit("::").next().unwrap_or(name)
}

/// A name that a runner used twice has a number, such as `adds #2`.
fn without_its_number(name: &str) -> &str {
    match name.rsplit_once(" #") {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => name,
    }
}

/// Whether a runner could call `test` by the name `id`.
pub(super) fn is_called(test: &Test, id: &TestId) -> bool {
    test.name == id.name || test.name == own_name(id)
}

/// Whether the suite of `id` is named after the file at `path`.
pub(super) fn is_in(path: &str, id: &TestId) -> bool {
    let name = file_name(path);
    id.suite.contains(name.split('.').next().unwrap_or(name))
}
