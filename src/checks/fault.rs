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
use crate::text::first_line;

/// Programs that no project's own code or install provides.
const TOOLCHAINS: &str = "node npm npx pnpm yarn bun deno python python3 uv poetry tox cargo go \
    java mvn gradle make just cc gcc g++ clang docker pdm hatch nox ruby bundle php composer dotnet mix \
    swift dart flutter cmake ctest meson ninja";
/// A tool, and how a line of its own starts when it cannot get to work.
const TOOL_ERRORS: [(&str, &str); 23] = [
    ("pnpm", "ERROR Refusing to run pnpm"),
    ("yarn", "error This project's package.json defines \"packageManager"),
    ("yarn", "error The engine \"node\" is incompatible"),
    ("cargo", "error: no such command"),
    ("cargo", "error: 'cargo-"),
    ("cargo", "error: linker `"),
    ("cargo", "error: failed to download"),
    ("cargo", "error: rustup could not choose"),
    ("cargo", "error: rustc "),
    ("go", "go: go.mod requires go"),
    ("go", "go: download go"),
    ("poetry", "Poetry was unable to find a compatible version"),
    ("poetry", "Current Python version"),
    ("bundle", "Your Ruby version is"),
    ("dotnet", "A compatible .NET SDK was not found"),
    ("mix", "** (Mix) You're trying to run"),
    ("cmake", "  No CMAKE_"),
    ("dart", "The current Dart SDK version is"),
    ("pdm", "[NoPythonVersion]"),
    ("mvn", "The JAVA_HOME environment variable is not defined"),
    ("mvnw", "The JAVA_HOME environment variable is not defined"),
    ("gradle", "ERROR: JAVA_HOME is"),
    ("gradlew", "ERROR: JAVA_HOME is"),
];
/// A tool, and what it says of dependencies that have not been fetched.
const NOT_FETCHED: [(&str, &str); 4] = [
    ("bundle", "Bundler::GemNotFound"),
    ("bundle", "Run `bundle install`"),
    ("bundle", "Install missing gem executables"),
    ("mix", "run \"mix deps.get\""),
];
/// In a launcher's own error, these put the blame on a file that a worker can edit.
const EDITABLE: [&str; 9] = [
    "parse",
    "json",
    "yaml",
    "script",
    "lifecycle",
    "recursive",
    "failed to build",
    "lockfile",
    "workspace",
];

/// How a modern yarn refuses to run any script before an install.
const YARN_NOT_INSTALLED: [&str; 2] = [
    "Usage Error: Couldn't find the node_modules state file",
    "This package doesn't seem to be present in your lockfile",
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
    let failure = FailedCheck {
        commands: commands_of(check),
        output: &report.output,
        folder: Folder::new(root).join(&check.command.dir),
    };
    match &report.exit {
        exit if let Some(cause) = exit.our_own_fault() => Some(SetupFault::new(cause)),
        Exit::NotStarted(cause) => Some(failure.not_started(cause)),
        Exit::Code(code @ 1..) => failure
            .placeholder()
            .or_else(|| failure.missing_program(*code))
            .or_else(|| failure.missing_yarn_install())
            .or_else(|| failure.missing_node_package())
            .or_else(|| failure.missing_python_package())
            .or_else(|| failure.missing_submodule())
            .or_else(|| failure.missing_install())
            .or_else(|| failure.tool_error(*code)),
        _ => None,
    }
}

pub(super) fn is_a_toolchain(program: &str) -> bool {
    TOOLCHAINS.split(' ').any(|tool| tool == program)
}

struct FailedCheck<'a> {
    commands: Vec<Vec<&'a str>>,
    output: &'a str,
    folder: Folder,
}

fn fault(message: String) -> SetupFault {
    SetupFault::new(message)
}

fn needs_install(message: String) -> SetupFault {
    SetupFault { install_may_help: true, ..SetupFault::new(message) }
}

fn not_installed(package: &str) -> SetupFault {
    needs_install(format!("`{package}` is not installed; install the project's dependencies."))
}

impl FailedCheck<'_> {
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
        let is_installed_here =
            ["node_modules/", "venv/", "vendor/"].iter().any(|it| program.contains(it));
        let message = format!(
            "`{program}` could not be started ({cause}); install it, or give another check."
        );
        SetupFault { install_may_help: is_installed_here, ..SetupFault::new(message) }
    }

    fn placeholder(&self) -> Option<SetupFault> {
        let manifest = node::manifest(&self.folder);
        let is_placeholder = manifest["scripts"]["test"].as_str()?.contains(PLACEHOLDER);
        (is_placeholder && self.output.contains(PLACEHOLDER)).then(|| {
            fault(
                "The `test` script is npm's placeholder; write one, or give another check.".into(),
            )
        })
    }

    fn missing_program(&self, code: i32) -> Option<SetupFault> {
        let program = self.output.lines().rev().find_map(program_not_found)?;
        let by_manager = MANAGERS.iter().any(|manager| self.runs(manager));
        // These have an exit status of their own for a step that failed.
        let is_relayed =
            by_manager || ["make", "just", "uv", "poetry"].iter().any(|tool| self.runs(tool));
        if self.runs("bundle") && self.missing_install().is_some() {
            return None;
        }
        if is_a_toolchain(program) && (code == 127 || self.mentions(program)) {
            return Some(fault(format!("`{program}` is not on PATH; install it.")));
        }
        // Any other name may be a typo in the code under test.
        let is_ours = self.mentions(program) && !program.contains('/');
        let package = if program == "tsc" { "typescript" } else { program };
        let is_dependency =
            node::depends_on(&self.folder, package) || Python::of(&self.folder).depends_on(program);
        match (is_ours || is_dependency) && (code == 127 || is_relayed) {
            true if by_manager || is_dependency => Some(not_installed(program)),
            true => Some(fault(format!("`{program}` is not on PATH; install it."))),
            false => None,
        }
    }

    fn missing_yarn_install(&self) -> Option<SetupFault> {
        let is_refused = YARN_NOT_INSTALLED.iter().any(|sign| self.output.contains(sign));
        (self.runs("yarn") && is_refused)
            .then(|| needs_install("The project's dependencies are not installed.".into()))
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
        let python = Python::of(&self.folder);
        (is_package && (is_runner || python.depends_on(module))).then(|| {
            let mut fault = not_installed(module);
            if python.is_the_systems() {
                fault.message = format!(
                    "`{module}` is not installed, and the system's Python is left alone; run \
                     `python3 -m venv .venv` in the project, and try again."
                );
            }
            fault
        })
    }

    fn missing_submodule(&self) -> Option<SetupFault> {
        let top = self.folder.upwards().last()?;
        let modules = top.text(".gitmodules")?;
        let mut paths = modules.lines().filter_map(|line| line.trim().strip_prefix("path = "));
        let is_missed = |line: &str, path: &str| {
            line.contains(path) && line.to_lowercase().contains("no such file or directory")
        };
        let path = paths.find(|path| {
            top.join(path).names().is_empty()
                && self.output.lines().any(|line| is_missed(line, path))
        })?;
        Some(fault(format!("The submodule {path} is empty; run `git submodule update --init`.")))
    }

    fn missing_install(&self) -> Option<SetupFault> {
        let says = |(tool, sign): &(&str, &str)| self.runs(tool) && self.output.contains(sign);
        NOT_FETCHED
            .iter()
            .any(says)
            .then(|| needs_install("The project's dependencies are not installed.".into()))
    }

    /// A launcher's own error, from before it handed over to the project. npm and pnpm print a
    /// script's line before they run it, and uv has an exit status of its own.
    fn launcher_error(&self, code: i32) -> Option<String> {
        let program = file_name(self.commands.first()?.first()?);
        let lines: Vec<_> = self.output.lines().map(|it| it.replace('\u{2009}', "")).collect();
        let has_handed_over = lines.iter().any(|it| it.starts_with("> ") || it.starts_with("$ "));
        let is_its_own = |line: &&String| match program {
            "npm" => line.starts_with("npm error code E") || line.starts_with("npm ERR! code E"),
            "pnpm" => line
                .trim_start_matches("Error:")
                .trim_start_matches([' ', '['])
                .starts_with("ERR_PNPM_"),
            "uv" => code == 2 && line.starts_with("error: "),
            _ => false,
        };
        let line = lines.iter().find(is_its_own).filter(|_| !has_handed_over)?;
        (!EDITABLE.iter().any(|it| line.to_lowercase().contains(it))).then(|| line.clone())
    }

    /// The runner lacks a plugin that the project's settings count on.
    fn missing_plugin(&self, code: i32) -> Option<String> {
        let is_maven = self.runs("mvn") || self.runs("mvnw");
        let says_so = |line: &&str| match is_maven {
            true => {
                line.starts_with("[ERROR]")
                    && (line.contains("Plugin ") && line.contains("could not be resolved")
                        || line.contains("No plugin found for prefix"))
            }
            false => {
                code == 4 && line.contains(": error: unrecognized arguments: -")
                    || line.starts_with("ERROR: Missing required plugins")
            }
        };
        self.output.lines().find(says_so).map(|it| first_line(it, 300))
    }

    fn tool_error(&self, code: i32) -> Option<SetupFault> {
        let tests_ran = ["test result:", "--- FAIL", "Tests run:", "test session starts"];
        if tests_ran.iter().any(|sign| self.output.contains(sign)) {
            return None;
        }
        // pnpm pads its labels with thin spaces. An indented line is a test's, and stays indented.
        let unpadded = |line: &str| line.replace('\u{2009}', "");
        let listed =
            TOOL_ERRORS.iter().filter(|(tool, _)| self.runs(tool)).find_map(|(_, start)| {
                self.output.lines().map(unpadded).find(|line| line.starts_with(start))
            });
        let line = listed
            .or_else(|| self.unreachable_go_module())
            .or_else(|| self.launcher_error(code))
            .or_else(|| self.missing_plugin(code))?;
        Some(fault(format!("The tool could not start the tests (\"{line}\"); fix its set-up.")))
    }

    /// Go fetches modules as it builds, and says so at the import that it could not fetch.
    fn unreachable_go_module(&self) -> Option<String> {
        let cannot_fetch = |line: &&str| {
            line.ends_with("disabled by GOPROXY=off") || line.contains("\": dial tcp")
        };
        let has_tried = self.runs("go") && self.output.contains("[setup failed]");
        self.output.lines().find(cannot_fetch).filter(|_| has_tried).map(str::to_owned)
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
mod tests;
