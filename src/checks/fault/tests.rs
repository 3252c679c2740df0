//! What real tools print when they lack something, beside failures that look alike.

use super::setup_fault;
use crate::checks::detect;
use crate::checks::folder::fixture;
use crate::protocol::{Check, CommandReport, Exit, RepoConfig};

/// Whether an install may help, or `None` for a failure of the code.
fn verdict(line: &str, exit: Exit, output: &str) -> Option<bool> {
    let root = fixture(&[
        (
            "package.json",
            r#"{"scripts": {"unit": "mocha",
                    "test": "echo \"Error: no test specified\" && exit 1"},
                    "dependencies": {"@a/absent": "1", "present": "1", "typescript": "5"}}"#,
        ),
        ("node_modules/present/index.js", ""),
        ("requirements.txt", "PyYAML==6\n"),
        (".gitmodules", "[submodule \"a\"]\n\tpath = tests/cases\n"),
        ("Makefile", "test:\n\tbats test\n"),
    ]);
    let config =
        RepoConfig { checks: vec![Check::from_line(line).unwrap()], ..RepoConfig::default() };
    let check = detect(root.path(), &config).checks.remove(0);
    let report = CommandReport::of(exit, output);
    setup_fault(&check, &report, root.path()).map(|fault| fault.install_may_help)
}

#[test]
fn what_the_machine_lacks_is_set_up() {
    assert_eq!(verdict("pnpm test", Exit::NotStarted("not found".into()), ""), Some(false));
    for (line, code, output, install_may_help) in [
        ("npm run unit", 127, "sh: 1: mocha: not found", true),
        ("pnpm run unit", 1, "sh: mocha: command not found\n ELIFECYCLE", true),
        ("yarn run unit", 127, "command not found: mocha", true),
        ("npm run unit", 127, "/usr/bin/env: 'node': No such file or directory", false),
        ("npm run unit", 1, "Error: Cannot find module '@a/absent/lib'", true),
        ("bun run unit", 1, "bun: command not found: tsc", true),
        ("yarn run unit", 1, "Usage Error: Couldn't find the node_modules state file - run", true),
        ("pnpm run unit", 1, "\u{2009}ERROR\u{2009} Refusing to run pnpm@10.28.0: its", false),
        ("npm test", 1, "Error: no test specified", false),
        ("make test", 2, "make: bats: No such file or directory", false),
        (
            "go test ./...",
            1,
            "a.go:8:2: module lookup disabled by GOPROXY=off\nFAIL\tx [setup failed]",
            false,
        ),
        ("sh test.sh", 127, "test.sh: 3: cargo: not found", false),
        ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", true),
        ("pytest", 2, "E   ModuleNotFoundError: No module named 'yaml'", true),
        ("pytest", 2, "No such file or directory: '/a/tests/cases/list'", false),
        (
            "pnpm run unit",
            1,
            "Error: ERR_PNPM_BAD_PM_VERSION\n\n  × This project is configured",
            false,
        ),
        ("pnpm run unit", 1, "\u{2009}ERR_PNPM_UNSUPPORTED_ENGINE\u{2009} Unsupported", false),
        ("npm run unit", 1, "npm error code EBADDEVENGINES\nnpm error EBADDEVENGINES The", false),
        (
            "poetry run pytest",
            1,
            "Trying to find\n\nPoetry was unable to find a compatible version.",
            false,
        ),
        ("pytest", 4, "ERROR: usage: pytest\npytest: error: unrecognized arguments: --cov", false),
        ("uv run pytest", 2, "error: Required uv version `>=9` does not match", false),
        ("uv run pytest", 2, "error: No interpreter found for Python 3.99", false),
        (
            "mvn -B test",
            1,
            "[ERROR] Plugin a:b:1 or one of its dependencies could not be resolved:",
            false,
        ),
        (
            "bundle exec rspec",
            1,
            "bundler: command not found: rspec\nInstall missing gem executables with",
            true,
        ),
        ("mix test", 1, "  the dependency is not available, run \"mix deps.get\"", true),
        ("cargo clippy", 101, "error: no such command: `clippy`", false),
    ] {
        assert_eq!(verdict(line, Exit::Code(code), output), Some(install_may_help), "{output}");
    }
}

#[test]
fn what_the_code_got_wrong_is_not() {
    assert_eq!(verdict("npm run unit", Exit::TimedOut, "sh: 1: mocha: not found"), None);
    for (line, code, output) in [
        ("npm run unit", 0, "sh: 1: mocha: not found"),
        ("npm run unit", 1, "AssertionError: user: not found"),
        ("npm run unit", 1, "Error: Cannot find module './cart'"),
        ("npm run unit", 1, "Error: Cannot find module 'undeclared'"),
        ("npm run unit", 1, "Error: Cannot find module 'present/typo'"),
        ("npm run unit", 1, "npm error code EJSONPARSE"),
        ("npm run unit", 1, "> unit\n> mocha\nnpm error code E404"),
        ("pnpm run unit", 1, "ERR_PNPM_NO_SCRIPT Missing script: unit"),
        ("pnpm run unit", 1, "ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL a test"),
        ("uv run pytest", 2, "error: Failed to parse: `pyproject.toml`"),
        ("uv run pytest", 2, "== test session starts ==\nerror: boom"),
        ("pytest", 4, "ImportError while loading conftest '/a/conftest.py'.\nE   SyntaxError"),
        (
            "mvn -B test",
            1,
            "[ERROR] Failed to execute goal a:maven-compiler-plugin: Compilation failure",
        ),
        ("sh test.sh", 127, "test.sh: 2: ad: not found"),
        ("pytest", 2, "ModuleNotFoundError: No module named 'typo'"),
        ("pytest", 2, "ModuleNotFoundError: No module named 'yaml.typo'"),
        ("pytest", 1, "SKIPPED tests/cases\nNo such file or directory: 'typo'"),
        ("cargo test", 101, "error: no such command: `a`\ntest result: FAILED"),
        ("cargo test", 101, "error[E0432]: unresolved import `a`"),
    ] {
        assert_eq!(verdict(line, Exit::Code(code), output), None, "{output}");
    }
}
