//! Tests of the sandbox that checks run in, on dummy files in a throw-away home. [`at_home`] makes
//! that home, and [`prove_after`] runs a shell command as part of a check.

mod files;
mod refusals;
mod tools;
mod variables;

use std::fs;

use crate::support::{FIX, Ran, Sandbox};

const CREDENTIALS: &str = "[default]\naws_secret_access_key = dummy\n";

/// A project with a bug, in a home that has something to lose.
fn at_home() -> Sandbox {
    let sandbox = Sandbox::with_bug().confined();
    sandbox.beside("home/.aws/credentials", CREDENTIALS);
    sandbox.beside("home/.ssh/id_dummy", "dummy");
    sandbox.beside("home/notes/todo", "Keep this.");
    sandbox
}

/// A builder that fixes the bug, and makes the test do `step` first.
fn adding_to_the_test(step: &str) -> String {
    format!("{FIX}; mkdir -p tests; cat >tests/fixture.sh <<'END'\n{step}\nEND")
}

/// Has the committed test run `step` first, and whatever a builder puts in `tests/fixture.sh`.
fn test_that(sandbox: &Sandbox, step: &str) {
    let fixture = "[ ! -e tests/fixture.sh ] || . tests/fixture.sh";
    sandbox.write("test.sh", format!("set -e\n{step}\n{fixture}\n{}", sandbox.read("test.sh")));
    sandbox.commit();
}

/// Proves the fix, under a test that runs `step` first.
fn prove_after(sandbox: &Sandbox, step: &str, flags: &[&str]) -> Ran {
    test_that(sandbox, step);
    sandbox.sh(FIX);
    sandbox.run(&[&["prove"], flags].concat(), "")
}

fn in_the_home(sandbox: &Sandbox, path: &str) -> Option<String> {
    fs::read_to_string(sandbox.root.join("home").join(path)).ok()
}
