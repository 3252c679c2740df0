//! The command that runs given test files and no others.

use std::collections::BTreeSet;
use std::path::Path;

use super::ecosystem::node::{self, Manager};
use super::ecosystem::python::Python;
use super::ecosystem::{command, prepend_variables};
use super::folder::{Folder, file_name};
use super::language::Language;
use crate::protocol::Command;
use crate::text::split_unquoted;

/// A JavaScript test runner that is installed as a package.
struct Runner {
    /// What a test file imports to use it.
    import: &'static str,
    package: &'static str,
    command: &'static str,
}

static RUNNERS: [Runner; 5] = [
    Runner { import: "vitest", package: "vitest", command: "vitest run" },
    Runner { import: "@jest/globals", package: "jest", command: "jest --runTestsByPath" },
    Runner { import: "@playwright/test", package: "@playwright/test", command: "playwright test" },
    Runner { import: "ava", package: "ava", command: "ava" },
    Runner { import: "mocha", package: "mocha", command: "mocha" },
];
/// A runner's options that say how tests are loaded. Each takes a value.
const LOADING_OPTIONS: [&str; 7] =
    ["--require", "-r", "--import", "--loader", "--config", "--ui", "--timeout"];

/// Returns the command that runs just the tests in `files`, which are relative to `root`, or `None` if
/// no one runner fits them all.
pub(crate) fn test_files_command(root: &Path, files: &[String]) -> Option<Command> {
    let language = Language::of(files.first()?)?;
    if files.iter().any(|file| Language::of(file) != Some(language)) {
        return None;
    }
    let folder = Folder::new(root);
    match language {
        Language::JavaScript => Some(with_args(javascript(&folder, files), as_operands(files))),
        Language::Python => Some(Python::of(&folder).test_files(as_operands(files))),
        Language::Go => Some(with_args(command("go test"), go_packages(files))),
        Language::Rust => Some(with_args(command("cargo test"), cargo_targets(files)?)),
        Language::Java => None,
    }
}

fn with_args(mut command: Command, args: Vec<String>) -> Command {
    command.argv.extend(args);
    command
}

/// Writes `files` so that no name can be taken for an option.
fn as_operands(files: &[String]) -> Vec<String> {
    let operand =
        |file: &String| if file.starts_with('-') { format!("./{file}") } else { file.clone() };
    files.iter().map(operand).collect()
}

/// Picks the runner for `files`. What they import decides, and then what the project depends on.
fn javascript(folder: &Folder, files: &[String]) -> Command {
    let source: String = files.iter().filter_map(|file| folder.text(file)).collect();
    let runner = RUNNERS
        .iter()
        .find(|runner| imports(&source, runner.import))
        .or_else(|| RUNNERS.iter().find(|runner| node::depends_on(folder, runner.package)));

    let line = if imports(&source, "node:test") {
        "node --test".into()
    } else if imports(&source, "bun:test") {
        "bun test".into()
    } else {
        command_line(runner, Manager::of(folder).name)
    };
    let mut command = command(&line);

    let runner_word = match runner {
        Some(runner) if command.argv[0] != "node" => {
            runner.command.split(' ').next().unwrap_or(runner.command)
        }
        _ => "--test",
    };
    if let Some(step) = test_step_with(runner_word, folder) {
        copy_loading_options(&step, &mut command);
    }
    command
}

fn imports(source: &str, module: &str) -> bool {
    source.contains(&format!("\"{module}\"")) || source.contains(&format!("'{module}'"))
}

/// Returns the line with which `manager` starts `runner`, or else the runtime's own runner.
fn command_line(runner: Option<&Runner>, manager: &str) -> String {
    match (runner, manager) {
        (Some(runner), "npm") => format!("npm exec --no -- {}", runner.command),
        (Some(runner), "pnpm") => format!("pnpm exec {}", runner.command),
        (Some(runner), _) => format!("{manager} run {}", runner.command),
        (None, "bun") => "bun test".into(),
        (None, _) => "node --test".into(),
    }
}

/// Finds the words of the step in the `test` script that has `runner_word`.
fn test_step_with(runner_word: &str, folder: &Folder) -> Option<Vec<String>> {
    let manifest = node::manifest(folder);
    let script = manifest["scripts"]["test"].as_str()?;
    let mut steps = split_unquoted(script, "&|;").into_iter().filter_map(shlex::split);
    steps.find(|words| words.iter().any(|word| file_name(word) == runner_word))
}

/// Gives `command` the variables and the loading options of `step`, a step of the `test` script, and
/// nothing that chooses files or sets a coverage bar.
fn copy_loading_options(step: &[String], command: &mut Command) {
    for (index, word) in step.iter().enumerate() {
        let option = word.split('=').next().unwrap_or(word);
        if LOADING_OPTIONS.contains(&word.as_str()) {
            command.argv.extend(step.iter().skip(index).take(2).cloned());
        } else if LOADING_OPTIONS.contains(&option) || word == "--exit" {
            command.argv.push(word.clone());
        }
    }

    let variables = step
        .iter()
        .skip_while(|word| ["cross-env", "env"].contains(&word.as_str()))
        .take_while(|word| word.contains('='))
        .filter(|word| !word.contains('$'));
    prepend_variables(command, variables.cloned().collect());
}

/// Lists the packages of `files`, since a Go test file is built with the rest of its package.
fn go_packages(files: &[String]) -> Vec<String> {
    let mut packages = BTreeSet::new();
    for file in files {
        packages.insert(match file.rsplit_once('/') {
            Some((folder, _)) => format!("./{folder}"),
            None => ".".into(),
        });
    }
    packages.into_iter().collect()
}

/// Returns the arguments that pick `files` as Cargo's targets. Only a file directly in a crate's
/// `tests/` is a target of its own, and all must be in one crate.
fn cargo_targets(files: &[String]) -> Option<Vec<String>> {
    let mut args = Vec::new();
    let mut crates = BTreeSet::new();
    for file in files {
        let file = Path::new(file);
        let tests = file.parent().filter(|folder| folder.ends_with("tests"))?;
        crates.insert(tests.parent().filter(|home| !home.iter().any(|part| part == "src"))?);
        args.extend(["--test".to_owned(), file.file_stem()?.to_str()?.to_owned()]);
    }
    if crates.len() > 1 {
        return None;
    }
    let home = crates.pop_first()?;
    if home != Path::new("") {
        args.push(format!("--manifest-path={}/Cargo.toml", home.display()));
    }
    Some(args)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::folder::fixture;

    type Files<'a> = &'a [(&'a str, &'a str)];

    #[test]
    fn the_runner_fits_the_files_and_the_project() {
        let jest = ("package.json", r#"{"devDependencies": {"jest": "1"}}"#);
        let scripted = |script: &str| {
            format!(r#"{{"scripts": {{"test": "{script}"}}, "devDependencies": {{"mocha": "1"}}}}"#)
        };
        let mocha = scripted("tsc -r x && TZ=UTC nyc mocha --require env --exit -R dot test/");
        let node = scripted("node --import=tsx --test test/*.ts");
        let unittest = ("test_a.py", "class A(TestCase):\n  def test_a(self): pass");
        let cases: &[(Files, &str, &str)] = &[
            (&[], "a.test.js -b.js", "node --test a.test.js ./-b.js"),
            (&[jest], "a.test.js", "npm exec --no -- jest --runTestsByPath a.test.js"),
            (&[jest, ("a.mjs", "import test from 'node:test'")], "a.mjs", "node --test a.mjs"),
            (
                &[("pnpm-lock.yaml", ""), ("a.ts", "from \"vitest\"")],
                "a.ts",
                "pnpm exec vitest run a.ts",
            ),
            (&[("uv.lock", "")], "test_a.py", "uv run --frozen python -m pytest test_a.py"),
            (
                &[("package.json", &mocha)],
                "a.js",
                "env TZ=UTC npm exec --no -- mocha --require env --exit a.js",
            ),
            (
                &[("package.json", &node), ("a.ts", "from 'node:test'")],
                "a.ts",
                "node --test --import=tsx a.ts",
            ),
            (&[unittest], "test_a.py", "python3 -m unittest test_a.py"),
            (&[("manage.py", "")], "shop/tests.py", "python3 -m manage test shop.tests"),
            (&[], "a_test.go b/c_test.go b/d_test.go", "go test . ./b"),
            (&[], "tests/a.rs", "cargo test --test a"),
            (&[], "b/tests/a.rs", "cargo test --test a --manifest-path=b/Cargo.toml"),
            (&[], "src/a.rs", ""),
            (&[], "a.test.js test_a.py", ""),
            (&[], "", ""),
        ];
        for (project, files, expected) in cases {
            let files: Vec<_> = files.split_whitespace().map(str::to_owned).collect();
            let command = test_files_command(fixture(project).path(), &files);
            assert_eq!(command.map(|command| command.to_string()).unwrap_or_default(), *expected);
        }
    }
}
