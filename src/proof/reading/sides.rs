//! The test side of a change and its code side, and what each file holds in each combination.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::checks::dependencies::ManifestKind;
use crate::checks::folder::{file_name, toml_table};
use crate::checks::language::Language;
use crate::checks::source::{CheckSource, Part, commands_of};
use crate::checks::syntax::{declares_a_test_module, with_tests_of};
use crate::proof::flags::{PACKAGE_KEYS, is_a_runners_settings};
use crate::protocol::{Check, Combination};
use crate::text::file::normalize;
use crate::text::is_test_path;

/// Words in a path, besides those of a test's own, that mark what tests rest on.
const SUPPORT: &str = "fixture fixtures mock mocks snapshots snap golden expected ambr cassettes testutil \
    testutils setuptests sitecustomize usercustomize";
/// The tables of a manifest that say which tests run.
const TEST_TABLES: [&str; 8] = [
    "tool.pytest",
    "tool.coverage",
    "tool.tox",
    "test",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "package.autotests",
];

pub(crate) struct ChangedFile {
    /// From the top of the repository, and as a person in the project's folder would write it.
    pub(crate) name: PathBuf,
    pub(crate) path: String,
    /// Absent where there is no such file, and empty for one that is not text.
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Version {
    Old,
    New,
    /// The code of one, and the tests of the other.
    Mixed(String),
}

pub(crate) struct SplitFile {
    pub(crate) file: ChangedFile,
    new_code_old_tests: Version,
    old_code_new_tests: Version,
}

impl SplitFile {
    pub(crate) fn version(&self, combination: Combination) -> &Version {
        match combination {
            Combination::NewCodeNewTests => &Version::New,
            Combination::OldCodeOldTests => &Version::Old,
            Combination::NewCodeOldTests => &self.new_code_old_tests,
            Combination::OldCodeNewTests => &self.old_code_new_tests,
        }
    }

    pub(crate) fn text(&self, combination: Combination) -> Option<&str> {
        match self.version(combination) {
            Version::Old => self.file.old.as_deref(),
            Version::New => self.file.new.as_deref(),
            Version::Mixed(text) => Some(text),
        }
    }

    pub(crate) fn changes_tests(&self) -> bool {
        self.new_code_old_tests != Version::New
    }

    pub(crate) fn changes_code(&self) -> bool {
        self.new_code_old_tests != Version::Old && self.old_code_new_tests != Version::New
    }
}

pub(crate) struct Sides(pub(crate) Vec<SplitFile>);

impl Sides {
    /// `read` gives the text of any file in the new tree.
    pub(crate) fn of(
        files: Vec<ChangedFile>,
        checks: &[Check],
        read: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let sources: Vec<_> = checks.iter().flat_map(sources_of).collect();
        let runs = |path: &str, is_part: fn(&Part) -> bool| {
            sources
                .iter()
                .any(|it| is_part(&it.part) && it.paths.iter().any(|it| it == Path::new(path)))
        };
        let either = |path: &str| {
            let old = files.iter().find(|it| it.path == path).and_then(|it| it.old.clone());
            read(path).into_iter().chain(old).collect::<Vec<_>>()
        };
        let is_tests = |path: &str| {
            is_test_side(path, &either)
                || Language::of(path).is_none() && runs(path, |it| matches!(it, Part::WholeFile))
        };
        let kinds: Vec<_> = files.iter().map(|file| is_tests(&file.path)).collect();
        Self(files.into_iter().zip(kinds).map(|(file, is_tests)| split(file, is_tests)).collect())
    }

    /// The combination that stands for `wanted`, since a side that did not change has one version.
    pub(crate) fn same_as(&self, wanted: Combination) -> Combination {
        let (code, tests) = (
            self.0.iter().any(SplitFile::changes_code),
            self.0.iter().any(SplitFile::changes_tests),
        );
        match (code, tests) {
            (true, true) => wanted,
            (true, false) => Combination::of(wanted.has_new_code(), wanted.has_new_code()),
            (false, true) => Combination::of(wanted.has_new_tests(), wanted.has_new_tests()),
            (false, false) => Combination::NewCodeNewTests,
        }
    }

    pub(crate) fn edits_existing_tests(&self) -> bool {
        self.0.iter().any(|it| it.changes_tests() && it.file.old.is_some())
    }

    /// Whether `check` runs a file or a script that the old tests lack, so that it had no tests then.
    pub(crate) fn introduces(&self, check: &Check) -> bool {
        let sources = sources_of(check);
        self.0.iter().map(|it| &it.file).any(|file| {
            let is_named = check.command.argv.iter().skip(1).any(|it| {
                check.command.dir.join(it.trim_start_matches("./")) == Path::new(&file.path)
            });
            let is_new_in = |source: &CheckSource| {
                let part = |text: &Option<String>| source.extract(text.as_deref()?);
                source.paths.iter().any(|it| it == Path::new(&file.path))
                    && part(&file.old).is_none()
                    && part(&file.new).is_some()
            };
            is_named && file.old.is_none() || sources.first().is_some_and(is_new_in)
        })
    }

    /// Whether the old code needs other packages than those that are installed. Cargo, Go and Maven
    /// fetch their own, and the packages that only tests use go with the tests.
    pub(crate) fn changes_dependencies(&self) -> bool {
        self.0.iter().filter(|it| it.changes_code()).any(|SplitFile { file, .. }| {
            let [old, new] =
                [&file.old, &file.new].map(|it| normalize(it.as_deref().unwrap_or_default()));
            match ManifestKind::at(&file.path) {
                Some(ManifestKind::Node) => {
                    let of = |text: &str| {
                        serde_json::from_str::<Value>(text).unwrap_or_default()["dependencies"]
                            .clone()
                    };
                    of(&old) != of(&new)
                }
                Some(kind @ (ManifestKind::Pyproject | ManifestKind::Requirements)) => {
                    // One that was only added cannot be what the old code lacks.
                    kind.dependencies(&old)
                        .zip(kind.dependencies(&new))
                        .is_some_and(|(old, new)| !old.is_subset(&new))
                }
                _ => false,
            }
        })
    }
}

fn sources_of(check: &Check) -> Vec<CheckSource> {
    commands_of(check)
        .iter()
        .filter_map(|words| CheckSource::of(words, &check.command.dir))
        .collect()
}

/// Whether all of the file is for tests. `read` gives a file's text before and after the change.
fn is_test_side(path: &str, read: &dyn Fn(&str) -> Vec<String>) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_under = |folder: &str| folders.split('/').any(|it| it == folder);
    let has_a_word = |text: &str| {
        text.to_lowercase()
            .split(['/', '.', '_', '-'])
            .any(|word| SUPPORT.split(' ').any(|it| it == word))
    };
    match Language::of(path) {
        Some(Language::Go) => {
            name.ends_with("_test.go") || is_under("testdata") || is_under("testutil")
        }
        Some(Language::Java) if folders.contains("src/main/") || folders.ends_with("src/main") => {
            false
        }
        Some(Language::Rust)
            if is_under("src")
                && !is_test_path(&format!(
                    "{}/_",
                    folders.split("src").next().unwrap_or_default()
                )) =>
        {
            is_a_test_module(Path::new(path), read)
        }
        // A source file may well be called `mock` or `fixtures` in a product of its own.
        Some(_) => {
            is_test_path(path)
                || is_a_runners_settings(name)
                || has_a_word(folders)
                || name.contains("ustomize.")
                || name.to_lowercase().contains("setuptests")
        }
        None => is_test_path(path) || is_a_runners_settings(name) || has_a_word(path),
    }
}

/// Whether a Rust module, or one that holds it, is declared only for tests.
fn is_a_test_module(file: &Path, read: &dyn Fn(&str) -> Vec<String>) -> bool {
    let module = file.with_extension("");
    module.ancestors().take_while(|it| !it.ends_with("src")).any(|module| {
        let (Some(parent), Some(name)) = (module.parent(), module.file_name()) else {
            return false;
        };
        let homes = ["mod.rs", "lib.rs", "main.rs"]
            .map(|it| parent.join(it))
            .into_iter()
            .chain([parent.with_extension("rs")]);
        let mut texts = homes.flat_map(|home| read(&home.to_string_lossy()));
        texts.any(|text| declares_a_test_module(&text, &name.to_string_lossy()))
    })
}

fn split(file: ChangedFile, is_tests: bool) -> SplitFile {
    let (new_code_old_tests, old_code_new_tests) = match (&file.old, &file.new) {
        _ if is_tests => (Version::Old, Version::New),
        (Some(old), Some(new)) => {
            let version =
                |code: &str, tests: &str, own: Version| match mixed(&file.path, code, tests) {
                    None => own,
                    Some(text) if text == code => own,
                    Some(text) if squeezed(&text) == squeezed(tests) => {
                        if own == Version::New {
                            Version::Old
                        } else {
                            Version::New
                        }
                    }
                    Some(text) => Version::Mixed(text),
                };
            (version(new, old, Version::New), version(old, new, Version::Old))
        }
        _ => (Version::New, Version::Old),
    };
    SplitFile { file, new_code_old_tests, old_code_new_tests }
}

/// Blank lines come and go with an item.
fn squeezed(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim().is_empty()).collect()
}

/// The file `code` with the test side of `tests`, if it has one that differs.
fn mixed(path: &str, code: &str, tests: &str) -> Option<String> {
    match file_name(path) {
        "package.json" => {
            let parse = |text| serde_json::from_str::<serde_json::Map<_, _>>(&normalize(text)).ok();
            let (own, other) = parse(code).zip(parse(tests))?;
            let mut merged = own.clone();
            for key in PACKAGE_KEYS.into_iter().chain(["scripts"]) {
                match other.get(key) {
                    Some(value) => merged.insert(key.to_owned(), value.clone()),
                    None => merged.shift_remove(key),
                };
            }
            let text = || {
                if merged == other {
                    Some(tests.to_owned())
                } else {
                    serde_json::to_string_pretty(&merged).ok()
                }
            };
            (merged != own).then(text)?
        }
        "pyproject.toml" | "Cargo.toml" => {
            let parse = |text| toml_table(&normalize(text)).ok();
            let (own, other) = parse(code).zip(parse(tests))?;
            let mut merged = own.clone();
            TEST_TABLES.iter().for_each(|key| transplant(&mut merged, &other, key));
            // The tests of either side must find their crates.
            if let Some(toml::Value::Table(theirs)) = other.get("dev-dependencies") {
                merged
                    .entry("dev-dependencies")
                    .or_insert(toml::Table::new().into())
                    .as_table_mut()?
                    .extend(theirs.clone());
            }
            (merged != own)
                .then(|| if merged == other { tests.to_owned() } else { merged.to_string() })
        }
        _ => Some(with_tests_of(path, code, tests)),
    }
}

fn transplant(into: &mut toml::Table, from: &toml::Table, key: &str) {
    let Some((first, rest)) = key.split_once('.') else {
        into.remove(key);
        return into.extend(from.get(key).map(|value| (key.to_owned(), value.clone())));
    };
    let theirs = from.get(first).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    if (theirs.contains_key(rest) || into.contains_key(first))
        && let Some(table) = into.entry(first).or_insert(toml::Table::new().into()).as_table_mut()
    {
        transplant(table, &theirs, rest);
    }
}
