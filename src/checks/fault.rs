//! Telling a machine that is not set up from code that is wrong.
//!
//! A set-up fault is never sent to a worker, so each rule wants evidence beyond a phrase in the
//! output, which a failing test could have printed.

use std::path::Path;

use super::ecosystem::node::{self, PLACEHOLDER};
use super::ecosystem::python::Python;
use super::folder::{Folder, file_name};
use super::scripts::MANAGERS;
use super::source::commands_of;
use crate::protocol::{Check, CommandReport, Exit, SetupFault};

/// Programs that no project's own code or install provides.
const TOOLCHAINS: &str = "node npm npx pnpm yarn bun deno python python3 uv poetry tox cargo go \
    java mvn gradle make just cc gcc g++ clang docker";
/// A tool, and how a line of its own starts when it cannot get to work.
const TOOL_ERRORS: [(&str, &str); 13] = [
    ("cargo", "error: no such command"),
    ("cargo", "error: 'cargo-"),
    ("cargo", "error: linker `"),
    ("cargo", "error: failed to download"),
    ("cargo", "error: rustup could not choose"),
    ("cargo", "error: rustc "),
    ("go", "go: go.mod requires go"),
    ("go", "go: download go"),
    ("uv", "error: No interpreter found"),
    ("mvn", "The JAVA_HOME environment variable is not defined"),
    ("mvnw", "The JAVA_HOME environment variable is not defined"),
    ("gradle", "ERROR: JAVA_HOME is"),
    ("gradlew", "ERROR: JAVA_HOME is"),
];
/// What stands before the quoted name of a package that JavaScript could not load.
const NODE_IMPORT_ERRORS: [&str; 4] = [
    "Cannot find module ",
    "Cannot find package ",
    "Failed to resolve import ",
    "Could not resolve ",
];

/// Why the failure in `report` says nothing about the code, if that is so.
pub(crate) fn setup_fault(
    check: &Check,
    report: &CommandReport,
    root: &Path,
) -> Option<SetupFault> {
    let failure = Failure {
        commands: commands_of(check),
        output: &report.output,
        folder: Folder::new(root).join(&check.command.dir),
    };
    match &report.exit {
        Exit::NotStarted(cause) => Some(failure.not_started(cause)),
        Exit::Code(code @ 1..) => failure
            .placeholder()
            .or_else(|| failure.missing_program(*code))
            .or_else(|| failure.missing_node_package())
            .or_else(|| failure.missing_python_package())
            .or_else(|| failure.tool_error()),
        _ => None,
    }
}

struct Failure<'a> {
    commands: Vec<Vec<&'a str>>,
    output: &'a str,
    folder: Folder,
}

fn fault(message: String, install_may_help: bool) -> SetupFault {
    SetupFault { message, install_may_help }
}

fn not_installed(package: &str) -> SetupFault {
    fault(format!("`{package}` is not installed; install the project's dependencies"), true)
}

impl Failure<'_> {
    fn runs(&self, program: &str) -> bool {
        self.commands
            .iter()
            .any(|words| words.first().is_some_and(|word| file_name(word) == program))
    }

    fn mentions(&self, word: &str) -> bool {
        self.commands.iter().flatten().any(|found| *found == word)
    }

    fn not_started(&self, cause: &str) -> SetupFault {
        let program = self.commands.iter().flatten().next().unwrap_or(&"");
        let is_installed_here = program.contains("node_modules/") || program.contains("venv/");
        let message = format!(
            "`{program}` could not be started ({cause}); install it, or give another check"
        );
        fault(message, is_installed_here)
    }

    fn placeholder(&self) -> Option<SetupFault> {
        let manifest = node::manifest(&self.folder);
        let is_placeholder = manifest["scripts"]["test"].as_str()?.contains(PLACEHOLDER);
        (is_placeholder && self.output.contains(PLACEHOLDER)).then(|| {
            fault(
                "the `test` script is npm's placeholder; write one, or give another check".into(),
                false,
            )
        })
    }

    fn missing_program(&self, code: i32) -> Option<SetupFault> {
        let program = self.output.lines().rev().find_map(program_not_found)?;
        let by_manager = MANAGERS.iter().any(|manager| self.runs(manager));
        // These have an exit status of their own for a step that failed.
        let is_relayed =
            by_manager || ["make", "just", "uv", "poetry"].iter().any(|tool| self.runs(tool));
        if TOOLCHAINS.split(' ').any(|tool| tool == program)
            && (code == 127 || self.mentions(program))
        {
            return Some(fault(format!("`{program}` is not on PATH; install it"), false));
        }
        // Any other name may be a typing slip in the code under test.
        let is_ours = self.mentions(program) && !program.contains('/');
        let is_dependency =
            node::depends_on(&self.folder, program) || Python::of(&self.folder).depends_on(program);
        match (is_ours || is_dependency) && (code == 127 || is_relayed) {
            true if by_manager || is_dependency => Some(not_installed(program)),
            true => Some(fault(format!("`{program}` is not on PATH; install it"), false)),
            false => None,
        }
    }

    /// Only a package that the manifest lists and the disk lacks: any other is the code's mistake.
    fn missing_node_package(&self) -> Option<SetupFault> {
        let named = NODE_IMPORT_ERRORS.iter().flat_map(|lead| quoted_after(self.output, lead));
        let mut packages = named.map(|import| {
            let import = import.rsplit_once("node_modules/").map_or(import, |(_, inside)| inside);
            let parts = if import.starts_with('@') { 2 } else { 1 };
            import.split('/').take(parts).collect::<Vec<_>>().join("/")
        });
        let is_present = |package: &str| {
            self.folder
                .upwards()
                .any(|above| above.join("node_modules").has(package) || above.has(".pnp.cjs"))
        };
        let missing = packages
            .find(|package| !is_present(package) && node::depends_on(&self.folder, package));
        missing.map(|package| not_installed(&package))
    }

    fn missing_python_package(&self) -> Option<SetupFault> {
        let rest = self.output.rsplit_once("No module named ")?.1;
        let module = rest.split_whitespace().next()?.trim_matches('\'');
        let is_runner =
            self.commands.iter().any(|words| words.windows(2).any(|pair| pair == ["-m", module]));
        let is_local = ["", "src/"].iter().any(|home| {
            self.folder.has(&format!("{home}{module}"))
                || self.folder.has(&format!("{home}{module}.py"))
        });
        // With a dot, the package was found and the code asked it for something that it lacks.
        let is_package = !is_local && !module.contains('.');
        (is_package && (is_runner || Python::of(&self.folder).depends_on(module)))
            .then(|| not_installed(module))
    }

    fn tool_error(&self) -> Option<SetupFault> {
        let tests_ran = ["test result:", "--- FAIL", "Tests run:", "test session starts"];
        if tests_ran.iter().any(|sign| self.output.contains(sign)) {
            return None;
        }
        let line = TOOL_ERRORS
            .iter()
            .filter(|(tool, _)| self.runs(tool))
            .find_map(|(_, start)| self.output.lines().find(|line| line.starts_with(start)))?;
        Some(fault(format!("the tool could not get to work (\"{line}\"); mend its set-up"), false))
    }
}

/// The program that a shell, `env`, make or a package manager says it could not find.
fn program_not_found(line: &str) -> Option<&str> {
    let line = line.trim_end();
    let is_launcher = ["make", "env:", "/usr/bin/env:"].iter().any(|start| line.starts_with(start));
    let before = line.strip_suffix(": not found").or(line.strip_suffix(": command not found"));
    let before =
        before.or(line.strip_suffix(": No such file or directory").filter(|_| is_launcher));
    let name = match before {
        Some(before) => before.rsplit(": ").next()?,
        None => {
            ["ommand not found: ", "Failed to spawn: "]
                .iter()
                .find_map(|lead| line.split_once(lead))?
                .1
        }
    };
    Some(name.trim_matches(['\'', '`', '‘', '’']))
}

fn quoted_after<'a>(output: &'a str, lead: &'a str) -> impl Iterator<Item = &'a str> {
    output
        .split(lead)
        .skip(1)
        .filter_map(|rest| rest.strip_prefix(['\'', '"'])?.split(['\'', '"']).next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::detect;
    use crate::checks::folder::fixture;
    use crate::protocol::RepoConfig;

    /// Whether an install may help, or `None` for a failure of the code.
    fn verdict(line: &str, exit: Exit, output: &str) -> Option<bool> {
        let root = fixture(&[
            (
                "package.json",
                r#"{"scripts": {"unit": "mocha",
                    "test": "echo \"Error: no test specified\" && exit 1"},
                    "dependencies": {"@a/absent": "1", "present": "1"}}"#,
            ),
            ("node_modules/present/index.js", ""),
            ("requirements.txt", "PyYAML==6\n"),
            ("Makefile", "test:\n\tbats test\n"),
        ]);
        let config =
            RepoConfig { checks: vec![Check::from_line(line).unwrap()], ..RepoConfig::default() };
        let check = detect(root.path(), &config).checks.remove(0);
        let report = CommandReport {
            exit,
            output: output.into(),
            log: None,
            leftovers: Vec::new(),
            setup_fault: None,
        };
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
            ("npm test", 1, "Error: no test specified", false),
            ("make test", 2, "make: bats: No such file or directory", false),
            ("sh test.sh", 127, "test.sh: 3: cargo: not found", false),
            ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", true),
            ("pytest", 2, "E   ModuleNotFoundError: No module named 'yaml'", true),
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
            ("sh test.sh", 127, "test.sh: 2: ad: not found"),
            ("pytest", 2, "ModuleNotFoundError: No module named 'typo'"),
            ("pytest", 2, "ModuleNotFoundError: No module named 'yaml.typo'"),
            ("cargo test", 101, "error: no such command: `a`\ntest result: FAILED"),
            ("cargo test", 101, "error[E0432]: unresolved import `a`"),
        ] {
            assert_eq!(verdict(line, Exit::Code(code), output), None, "{output}");
        }
    }
}
