//! Telling a machine that is not set up from code that is wrong.
//!
//! A set-up fault is never sent to an agent, so each rule wants evidence beyond a phrase in the
//! output, which a failing test could have printed.

use std::path::Path;

use super::ecosystem::node::{self, PLACEHOLDER};
use super::ecosystem::python::{self, Python};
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
/// In a launcher's own error, these put the blame on a file that an agent can edit.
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

/// A shell's exit status when it cannot find a program.
const COMMAND_NOT_FOUND: i32 = 127;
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

/// Explains why the failure in `report` says nothing about the code, if that is so.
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
    if let Some(cause) = report.exit.our_own_fault() {
        return Some(SetupFault::new(cause));
    }
    match &report.exit {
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

/// Whether `program` is one that no project's own code or install provides.
pub(super) fn is_a_toolchain(program: &str) -> bool {
    TOOLCHAINS.split(' ').any(|tool| tool == program)
}

/// A check that failed, with the evidence that the rules look at.
struct FailedCheck<'a> {
    commands: Vec<Vec<&'a str>>,
    output: &'a str,
    folder: Folder,
}

fn not_on_path(program: &str) -> SetupFault {
    SetupFault::new(format!("`{program}` is not on PATH; install it."))
}

fn dependencies_not_installed() -> SetupFault {
    needs_install("The project's dependencies are not installed.".into())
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
            ["node_modules/", "venv/", "vendor/"].iter().any(|folder| program.contains(folder));
        let message = format!(
            "`{program}` could not be started ({cause}); install folder, or give another check."
        );
        SetupFault { install_may_help: is_installed_here, ..SetupFault::new(message) }
    }

    fn placeholder(&self) -> Option<SetupFault> {
        let manifest = node::manifest(&self.folder);
        let script = manifest["scripts"]["test"].as_str()?;
        if !script.contains(PLACEHOLDER) || !self.output.contains(PLACEHOLDER) {
            return None;
        }
        Some(SetupFault::new(
            "The `test` script is npm's placeholder; write one, or give another check.",
        ))
    }

    fn missing_program(&self, code: i32) -> Option<SetupFault> {
        let program = self.output.lines().rev().find_map(program_not_found)?;
        if self.runs("bundle") && self.missing_install().is_some() {
            return None;
        }
        if is_a_toolchain(program) && (code == COMMAND_NOT_FOUND || self.mentions(program)) {
            return Some(not_on_path(program));
        }

        let runs_a_manager = MANAGERS.iter().any(|manager| self.runs(manager));
        // These have an exit status of their own for a step that failed.
        let is_relayed =
            runs_a_manager || ["make", "just", "uv", "poetry"].iter().any(|tool| self.runs(tool));
        if code != COMMAND_NOT_FOUND && !is_relayed {
            return None;
        }

        let package = if program == "tsc" { "typescript" } else { program };
        if node::depends_on(&self.folder, package) || Python::of(&self.folder).depends_on(program) {
            return Some(not_installed(program));
        }
        // A name that the check does not have may be a typo in the code under test.
        if !self.mentions(program) || program.contains('/') {
            return None;
        }
        Some(if runs_a_manager { not_installed(program) } else { not_on_path(program) })
    }

    fn missing_yarn_install(&self) -> Option<SetupFault> {
        let has_refused =
            self.runs("yarn") && YARN_NOT_INSTALLED.iter().any(|sign| self.output.contains(sign));
        has_refused.then(dependencies_not_installed)
    }

    /// Finds a package that the manifest lists and the disk lacks. Any other is the code's mistake.
    fn missing_node_package(&self) -> Option<SetupFault> {
        let imports = NODE_IMPORT_ERRORS.iter().flat_map(|lead| quoted_after(self.output, lead));
        let package = imports.map(package_of_import).find(|package| {
            !self.has_node_package(package) && node::depends_on(&self.folder, package)
        })?;
        Some(not_installed(&package))
    }

    fn has_node_package(&self, package: &str) -> bool {
        let mut folders = self.folder.upwards();
        folders.any(|folder| folder.join("node_modules").has(package) || folder.has(".pnp.cjs"))
    }

    fn missing_python_package(&self) -> Option<SetupFault> {
        let (_, rest) = self.output.rsplit_once("No module named ")?;
        let module = rest.split_whitespace().next()?.trim_matches('\'');
        // With a dot, the package was found and the code asked it for something that it lacks.
        if module.contains('.') || python::has_module(&self.folder, module) {
            return None;
        }

        let python = Python::of(&self.folder);
        let is_the_runner =
            self.commands.iter().any(|words| words.windows(2).any(|pair| pair == ["-m", module]));
        if !is_the_runner && !python.depends_on(module) {
            return None;
        }
        if python.uses_system_python() {
            return Some(needs_install(format!(
                "`{module}` is not installed, and the system's Python is left alone; run \
                 `python3 -m venv .venv` in the project, and try again."
            )));
        }
        Some(not_installed(module))
    }

    fn missing_submodule(&self) -> Option<SetupFault> {
        let top = self.folder.upwards().last()?;
        let modules = top.text(".gitmodules")?;
        let mut paths = modules.lines().filter_map(|line| line.trim().strip_prefix("path = "));
        let cannot_find = |line: &str, path: &str| {
            line.contains(path) && line.to_lowercase().contains("no such file or directory")
        };
        let path = paths.find(|path| {
            top.join(path).names().is_empty()
                && self.output.lines().any(|line| cannot_find(line, path))
        })?;
        Some(SetupFault::new(format!(
            "The submodule {path} is empty; run `git submodule update --init`."
        )))
    }

    fn missing_install(&self) -> Option<SetupFault> {
        let says_so =
            NOT_FETCHED.iter().any(|(tool, sign)| self.runs(tool) && self.output.contains(sign));
        says_so.then(dependencies_not_installed)
    }

    /// Finds a launcher's own error, from before it handed over to the project.
    fn launcher_error(&self, code: i32) -> Option<String> {
        let program = file_name(self.commands.first()?.first()?);
        let lines: Vec<_> = self.unpadded_lines().collect();
        // npm and pnpm print a script's line before they run it.
        if lines.iter().any(|line| line.starts_with("> ") || line.starts_with("$ ")) {
            return None;
        }

        let error = lines.into_iter().find(|line| is_launcher_error(line, program, code))?;
        let lower_case = error.to_lowercase();
        let blames_a_file = EDITABLE.iter().any(|word| lower_case.contains(word));
        if blames_a_file { None } else { Some(error) }
    }

    /// Returns the output's lines without the thin spaces that pnpm pads its labels with. An indented
    /// line is a test's, and stays indented.
    fn unpadded_lines(&self) -> impl Iterator<Item = String> {
        self.output.lines().map(|line| line.replace('\u{2009}', ""))
    }

    /// Finds the line that says that the runner lacks a plugin which the project's settings count on.
    fn missing_plugin(&self, code: i32) -> Option<String> {
        let mut lines = self.output.lines();
        let line = if self.runs("mvn") || self.runs("mvnw") {
            lines.find(|line| maven_lacks_a_plugin(line))
        } else {
            lines.find(|line| pytest_lacks_a_plugin(line, code))
        };
        line.map(|line| first_line(line, 300))
    }

    fn tool_error(&self, code: i32) -> Option<SetupFault> {
        let tests_ran = ["test result:", "--- FAIL", "Tests run:", "test session starts"];
        if tests_ran.iter().any(|sign| self.output.contains(sign)) {
            return None;
        }
        let line = self
            .known_tool_error()
            .or_else(|| self.unreachable_go_module())
            .or_else(|| self.launcher_error(code))
            .or_else(|| self.missing_plugin(code))?;
        Some(SetupFault::new(format!(
            "The tool could not start the tests (\"{line}\"); fix its set-up."
        )))
    }

    fn known_tool_error(&self) -> Option<String> {
        let mut errors = TOOL_ERRORS.iter().filter(|(tool, _)| self.runs(tool));
        errors.find_map(|(_, start)| self.unpadded_lines().find(|line| line.starts_with(start)))
    }

    /// Finds the import whose module Go could not fetch. It fetches them as it builds.
    fn unreachable_go_module(&self) -> Option<String> {
        if !self.runs("go") || !self.output.contains("[setup failed]") {
            return None;
        }
        let line = self.output.lines().find(|line| {
            line.ends_with("disabled by GOPROXY=off") || line.contains("\": dial tcp")
        })?;
        Some(line.to_owned())
    }
}

/// Whether `line` is an error of the launcher `program` itself, which exited with `code`.
fn is_launcher_error(line: &str, program: &str, code: i32) -> bool {
    match program {
        "npm" => line.starts_with("npm error code E") || line.starts_with("npm ERR! code E"),
        "pnpm" => {
            let message = line.trim_start_matches("Error:").trim_start_matches([' ', '[']);
            message.starts_with("ERR_PNPM_")
        }
        // uv has an exit status of its own.
        "uv" => code == 2 && line.starts_with("error: "),
        _ => false,
    }
}

fn maven_lacks_a_plugin(line: &str) -> bool {
    let is_unresolved = line.contains("Plugin ") && line.contains("could not be resolved");
    line.starts_with("[ERROR]") && (is_unresolved || line.contains("No plugin found for prefix"))
}

fn pytest_lacks_a_plugin(line: &str, code: i32) -> bool {
    let has_an_unknown_option = code == 4 && line.contains(": error: unrecognized arguments: -");
    has_an_unknown_option || line.starts_with("ERROR: Missing required plugins")
}

/// Returns the package that a JavaScript `import` loads from, such as `@a/b` for `@a/b/lib`.
fn package_of_import(import: &str) -> String {
    let import = import.rsplit_once("node_modules/").map_or(import, |(_, inside)| inside);
    let parts = if import.starts_with('@') { 2 } else { 1 };
    import.split('/').take(parts).collect::<Vec<_>>().join("/")
}

/// Returns the program that a shell, `env`, make or a package manager says it could not find.
fn program_not_found(line: &str) -> Option<&str> {
    let line = line.trim_end();
    let name = name_before_the_error(line).or_else(|| name_after_the_error(line))?;
    Some(name.trim_matches(['\'', '`', '‘', '’']))
}

/// Returns `mocha` for `sh: 1: mocha: not found`.
fn name_before_the_error(line: &str) -> Option<&str> {
    let is_launcher = ["make", "env:", "/usr/bin/env:"].iter().any(|start| line.starts_with(start));
    let before = match line.rsplit_once(": ")? {
        (before, "not found" | "command not found") => before,
        (before, "No such file or directory") if is_launcher => before,
        _ => return None,
    };
    before.rsplit(": ").next()
}

/// Returns `mocha` for `command not found: mocha`.
fn name_after_the_error(line: &str) -> Option<&str> {
    let errors = ["ommand not found: ", "Failed to spawn: "];
    let (_, name) = errors.iter().find_map(|error| line.split_once(error))?;
    Some(name)
}

/// Returns the quoted text that follows each `lead` in `output`.
fn quoted_after<'a>(output: &'a str, lead: &'a str) -> impl Iterator<Item = &'a str> {
    output
        .split(lead)
        .skip(1)
        .filter_map(|rest| rest.strip_prefix(['\'', '"'])?.split(['\'', '"']).next())
}

#[cfg(test)]
mod tests;
