//! The command that runs given test files and no others.

use std::collections::BTreeSet;
use std::path::Path;

use super::ecosystem::command;
use super::ecosystem::node::{self, Manager};
use super::ecosystem::python::Python;
use super::folder::{Folder, file_name};
use super::language::Language;
use crate::protocol::Command;
use crate::text::split_unquoted;

/// Each JavaScript runner: what a file imports to use it, its package, and its command.
const RUNNERS: [(&str, &str, &str); 5] = [
    ("vitest", "vitest", "vitest run"),
    ("@jest/globals", "jest", "jest --runTestsByPath"),
    ("@playwright/test", "@playwright/test", "playwright test"),
    ("ava", "ava", "ava"),
    ("mocha", "mocha", "mocha"),
];
/// A runner's options that say how tests are loaded. Each takes a value.
const LOADING_OPTIONS: [&str; 7] =
    ["--require", "-r", "--import", "--loader", "--config", "--ui", "--timeout"];

/// `None` if no one runner fits all of `files`, which are relative to `root`.
pub(crate) fn test_files_command(root: &Path, files: &[String]) -> Option<Command> {
    let language = Language::of(files.first()?)?;
    if files.iter().any(|file| Language::of(file) != Some(language)) {
        return None;
    }
    let folder = Folder::new(root);
    // A name must never be taken for an option.
    let operand =
        |file: &String| if file.starts_with('-') { format!("./{file}") } else { file.clone() };
    let (mut command, args): (_, Vec<_>) = match language {
        Language::JavaScript => (javascript(&folder, files), files.iter().map(operand).collect()),
        Language::Python => {
            return Some(Python::of(&folder).test_files(files.iter().map(operand).collect()));
        }
        Language::Go => (command("go test"), go_packages(files)),
        Language::Rust => (command("cargo test"), cargo_targets(files)?),
        Language::Java => return None,
    };
    command.argv.extend(args);
    Some(command)
}

/// What the files import decides, and then what the project depends on.
fn javascript(folder: &Folder, files: &[String]) -> Command {
    let texts: String = files.iter().filter_map(|file| folder.text(file)).collect();
    let imports = |name: &str| {
        ['"', '\''].iter().any(|quote| texts.contains(&format!("{quote}{name}{quote}")))
    };
    let imported = RUNNERS.iter().find(|(import, ..)| imports(import));
    let runner = imported
        .or_else(|| RUNNERS.iter().find(|(_, package, _)| node::depends_on(folder, package)));
    let mut command = command(&match (runner, Manager::of(folder).name) {
        _ if imports("node:test") => "node --test".into(),
        _ if imports("bun:test") => "bun test".into(),
        (Some((.., run)), "npm") => format!("npm exec --no -- {run}"),
        (Some((.., run)), "pnpm") => format!("pnpm exec {run}"),
        (Some((.., run)), manager) => format!("{manager} run {run}"),
        (None, "bun") => "bun test".into(),
        (None, _) => "node --test".into(),
    });
    let program = match runner {
        Some((.., run)) if command.argv[0] != "node" => run.split(' ').next().unwrap_or(run),
        _ => "--test",
    };
    let manifest = node::manifest(folder);
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    let mut steps = split_unquoted(script, "&|;").into_iter().filter_map(shlex::split);
    if let Some(words) = steps.find(|words| words.iter().any(|word| file_name(word) == program)) {
        load_as(&words, &mut command.argv);
    }
    command
}

/// Takes over the variables and the loading options of `words`, a step of the `test` script, and
/// nothing that chooses files or sets a coverage bar.
fn load_as(words: &[String], argv: &mut Vec<String>) {
    for (index, word) in words.iter().enumerate() {
        let option = word.split('=').next().unwrap_or(word);
        if LOADING_OPTIONS.contains(&word.as_str()) {
            argv.extend(words.iter().skip(index).take(2).cloned());
        } else if LOADING_OPTIONS.contains(&option) || word == "--exit" {
            argv.push(word.clone());
        }
    }
    let lead = words.iter().skip_while(|word| ["cross-env", "env"].contains(&word.as_str()));
    let variables = lead.take_while(|word| word.contains('=')).filter(|word| !word.contains('$'));
    let variables: Vec<_> = variables.cloned().collect();
    if !variables.is_empty() {
        argv.splice(..0, ["env".to_owned()].into_iter().chain(variables));
    }
}

/// A Go test file is built with the rest of its package.
fn go_packages(files: &[String]) -> Vec<String> {
    let package = |file: &String| {
        file.rsplit_once('/').map_or(".".into(), |(folder, _)| format!("./{folder}"))
    };
    files.iter().map(package).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Only a file directly in a crate's `tests/` is a target of its own.
fn cargo_targets(files: &[String]) -> Option<Vec<String>> {
    let mut args = Vec::new();
    let mut crates = BTreeSet::new();
    for file in files {
        let file = Path::new(file);
        let tests = file.parent().filter(|folder| folder.ends_with("tests"))?;
        crates.insert(tests.parent().filter(|home| !home.iter().any(|part| part == "src"))?);
        args.extend(["--test".to_owned(), file.file_stem()?.to_str()?.to_owned()]);
    }
    let home = crates.pop_first().filter(|_| crates.is_empty())?;
    if home != Path::new("") {
        args.push(format!("--manifest-path={}/Cargo.toml", home.display()));
    }
    Some(args)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::folder::fixture;

    #[test]
    fn the_runner_fits_the_files_and_the_project() {
        let jest = ("package.json", r#"{"devDependencies": {"jest": "1"}}"#);
        let scripted = |script: &str| {
            format!(r#"{{"scripts": {{"test": "{script}"}}, "devDependencies": {{"mocha": "1"}}}}"#)
        };
        let mocha = scripted("tsc -r x && TZ=UTC nyc mocha --require env --exit -R dot test/");
        let node = scripted("node --import=tsx --test test/*.ts");
        let unittest = ("test_a.py", "class A(TestCase):\n  def test_a(self): pass");
        type Files<'a> = &'a [(&'a str, &'a str)];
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
