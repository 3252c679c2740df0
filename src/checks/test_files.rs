//! The command that runs given test files and no others.

use std::collections::BTreeSet;
use std::path::Path;

use super::ecosystem::command;
use super::ecosystem::node::{self, Manager};
use super::ecosystem::python::Python;
use super::folder::Folder;
use super::language::Language;
use crate::protocol::Command;

/// Each JavaScript runner: what a file imports to use it, its package, and its command.
const RUNNERS: [(&str, &str, &str); 5] = [
    ("vitest", "vitest", "vitest run"),
    ("@jest/globals", "jest", "jest --runTestsByPath"),
    ("@playwright/test", "@playwright/test", "playwright test"),
    ("ava", "ava", "ava"),
    ("mocha", "mocha", "mocha"),
];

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
        Language::Python => (Python::of(&folder).pytest(), files.iter().map(operand).collect()),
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
    command(&match (runner, Manager::of(folder).name) {
        _ if imports("node:test") => "node --test".into(),
        _ if imports("bun:test") => "bun test".into(),
        (Some((.., run)), "npm") => format!("npm exec --no -- {run}"),
        (Some((.., run)), "pnpm") => format!("pnpm exec {run}"),
        (Some((.., run)), manager) => format!("{manager} run {run}"),
        (None, "bun") => "bun test".into(),
        (None, _) => "node --test".into(),
    })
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
