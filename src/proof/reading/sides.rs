//! The test side of a change and its code side, and what each file holds in each combination.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::mixing::mixed;
use super::test_side::is_test_side;
use crate::checks::dependencies::ManifestKind;
use crate::checks::language::Language;
use crate::checks::source::{CheckSource, Part, sources_of};
use crate::protocol::{Check, Combination};
use crate::text::file::normalize;

/// Both versions of a file that the change touches.
pub(crate) struct ChangedFile {
    /// Its path from the top of the repository.
    pub(crate) name: PathBuf,
    /// Its path as a person in the project's folder would write it.
    pub(crate) path: String,
    /// Its old text. This is absent where there is no such file, and empty for one that is not
    /// text.
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
}

/// What a changed file holds in one combination.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Version {
    Old,
    New,
    /// The code of one, and the tests of the other.
    Mixed(String),
}

impl Version {
    /// The version for `mixture`. If that is the same as `whole_text`, it is the `whole` version.
    fn of_mixture(mixture: String, whole_text: &str, whole: Self) -> Self {
        if has_the_same_lines(&mixture, whole_text) { whole } else { Self::Mixed(mixture) }
    }
}

/// A changed file, with its version in each of the two mixed combinations.
pub(crate) struct SplitFile {
    pub(crate) file: ChangedFile,
    new_code_old_tests: Version,
    old_code_new_tests: Version,
}

impl SplitFile {
    fn of_tests(file: ChangedFile) -> Self {
        Self { file, new_code_old_tests: Version::Old, old_code_new_tests: Version::New }
    }

    /// Splits a file of code, which may have tests inside it.
    fn of_code(file: ChangedFile) -> Self {
        let mut new_code_old_tests = Version::New;
        let mut old_code_new_tests = Version::Old;
        if let (Some(old), Some(new)) = (&file.old, &file.new) {
            if let Some(text) = mixed(&file.path, new, old) {
                new_code_old_tests = Version::of_mixture(text, old, Version::Old);
            }
            if let Some(text) = mixed(&file.path, old, new) {
                old_code_new_tests = Version::of_mixture(text, new, Version::New);
            }
        }
        Self { file, new_code_old_tests, old_code_new_tests }
    }

    /// Which version the file has in `combination`.
    pub(crate) fn version(&self, combination: Combination) -> &Version {
        match combination {
            Combination::NewCodeNewTests => &Version::New,
            Combination::OldCodeOldTests => &Version::Old,
            Combination::NewCodeOldTests => &self.new_code_old_tests,
            Combination::OldCodeNewTests => &self.old_code_new_tests,
        }
    }

    /// The file's text in `combination`, if it exists there.
    pub(crate) fn text(&self, combination: Combination) -> Option<&str> {
        match self.version(combination) {
            Version::Old => self.file.old.as_deref(),
            Version::New => self.file.new.as_deref(),
            Version::Mixed(text) => Some(text),
        }
    }

    /// Whether a part of this file's change is on the test side.
    pub(crate) fn changes_tests(&self) -> bool {
        self.new_code_old_tests != Version::New
    }

    /// Whether a part of this file's change is on the code side.
    pub(crate) fn changes_code(&self) -> bool {
        self.new_code_old_tests != Version::Old && self.old_code_new_tests != Version::New
    }
}

/// The changed files, each split into code and tests.
pub(crate) struct Sides {
    pub(crate) files: Vec<SplitFile>,
}

impl Sides {
    /// Splits `files` into code and tests. `read` gives the text of any file in the new tree, and
    /// `is_read_by_tests` holds for data and documents that are for tests though their names do not
    /// say so.
    pub(crate) fn of(
        files: Vec<ChangedFile>,
        checks: &[Check],
        read: &dyn Fn(&str) -> Option<String>,
        is_read_by_tests: &dyn Fn(&ChangedFile) -> bool,
    ) -> Self {
        let mut scripts: Vec<_> = checks.iter().flat_map(sources_of).collect();
        scripts.retain(|source| matches!(source.part, Part::WholeFile));
        let versions = |path: &str| texts_of(path, &files, read);

        let mut for_tests = Vec::new();
        for file in &files {
            for_tests.push(
                is_test_side(&file.path, &versions)
                    || is_a_checks_script(&file.path, &scripts)
                    || is_read_by_tests(file),
            );
        }

        let mut split = Vec::new();
        for (file, is_for_tests) in files.into_iter().zip(for_tests) {
            split.push(if is_for_tests {
                SplitFile::of_tests(file)
            } else {
                SplitFile::of_code(file)
            });
        }
        Self { files: split }
    }

    /// The combination that has the same bytes as `combination`, since a side that did not change
    /// has only one version.
    pub(crate) fn same_as(&self, combination: Combination) -> Combination {
        let has_new_code = combination.has_new_code();
        let has_new_tests = combination.has_new_tests();
        match (self.changes_code(), self.changes_tests()) {
            (true, true) => combination,
            (true, false) => Combination::of(has_new_code, has_new_code),
            (false, true) => Combination::of(has_new_tests, has_new_tests),
            (false, false) => Combination::NewCodeNewTests,
        }
    }

    /// The files with a change on the code side.
    pub(crate) fn code_files(&self) -> impl Iterator<Item = &SplitFile> {
        self.files.iter().filter(|split| split.changes_code())
    }

    /// The files with a change on the test side.
    pub(crate) fn test_files(&self) -> impl Iterator<Item = &SplitFile> {
        self.files.iter().filter(|split| split.changes_tests())
    }

    /// Finds the changed file at `path`.
    pub(crate) fn file_at(&self, path: &str) -> Option<&SplitFile> {
        self.files.iter().find(|split| split.file.path == path)
    }

    /// Whether any file has a change on the code side.
    pub(crate) fn changes_code(&self) -> bool {
        self.files.iter().any(SplitFile::changes_code)
    }

    /// Whether any file has a change on the test side.
    pub(crate) fn changes_tests(&self) -> bool {
        self.files.iter().any(SplitFile::changes_tests)
    }

    /// Whether the file at `path` still has all of its old lines, in their order.
    pub(crate) fn only_adds_lines(&self, path: &str) -> bool {
        let file = self.file_at(path).map(|split| &split.file);
        let Some(ChangedFile { old: Some(old), new: Some(new), .. }) = file else { return false };
        let mut new_lines = new.lines();
        old.lines().all(|old_line| new_lines.any(|new_line| new_line == old_line))
    }

    /// Whether `check` runs a file or a script that the old tests lack, so that it had no tests
    /// then.
    pub(crate) fn introduces(&self, check: &Check) -> bool {
        let sources = sources_of(check);
        self.files.iter().any(|SplitFile { file, .. }| {
            let is_a_new_argument = file.old.is_none() && is_an_argument(check, &file.path);
            is_a_new_argument || sources.first().is_some_and(|source| is_new_in(file, source))
        })
    }

    /// Whether the old code needs other packages than those that are installed. Cargo, Go and Maven
    /// fetch their own, and the packages that only tests use go with the tests.
    pub(crate) fn changes_dependencies(&self) -> bool {
        self.code_files().any(|split| needed_other_packages(&split.file))
    }
}

/// The new text of the file at `path`, and its old text if it is among the `changed` files.
fn texts_of(
    path: &str,
    changed: &[ChangedFile],
    read: &dyn Fn(&str) -> Option<String>,
) -> Vec<String> {
    let old = changed.iter().find(|file| file.path == path).and_then(|file| file.old.clone());
    read(path).into_iter().chain(old).collect()
}

/// Whether the file at `path` is one of the `scripts` that checks run, and is not source code.
fn is_a_checks_script(path: &str, scripts: &[CheckSource]) -> bool {
    Language::of(path).is_none() && scripts.iter().any(|script| script.is_at(path))
}

/// Whether two texts differ only in blank lines, which come and go with an item.
fn has_the_same_lines(one: &str, other: &str) -> bool {
    let is_not_blank = |line: &&str| !line.trim().is_empty();
    one.lines().filter(is_not_blank).eq(other.lines().filter(is_not_blank))
}

fn is_an_argument(check: &Check, path: &str) -> bool {
    let mut arguments = check.command.argv.iter().skip(1);
    arguments.any(|word| check.command.dir.join(word.trim_start_matches("./")) == Path::new(path))
}

/// Whether `file` has gained the script or the recipe that `source` is.
fn is_new_in(file: &ChangedFile, source: &CheckSource) -> bool {
    let has_source =
        |text: &Option<String>| text.as_ref().and_then(|text| source.extract(text)).is_some();
    source.is_at(&file.path) && !has_source(&file.old) && has_source(&file.new)
}

fn needed_other_packages(file: &ChangedFile) -> bool {
    let Some(kind) = ManifestKind::at(&file.path) else { return false };
    let old = normalize(file.old.as_deref().unwrap_or_default());
    let new = normalize(file.new.as_deref().unwrap_or_default());
    match kind {
        ManifestKind::Node => node_dependencies(&old) != node_dependencies(&new),
        ManifestKind::Pyproject | ManifestKind::Requirements => {
            // A package that was only added cannot be what the old code lacks.
            let Some(old) = kind.dependencies(&old) else { return false };
            kind.dependencies(&new).is_some_and(|new| !old.is_subset(&new))
        }
        _ => false,
    }
}

fn node_dependencies(manifest: &str) -> Value {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    manifest["dependencies"].clone()
}
