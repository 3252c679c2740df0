//! Changes to the settings that decide which tests run, and what counts as a pass.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::folder::{file_name, toml_at, toml_table};
use crate::checks::language::Language;
use crate::checks::source::commands_of;
use crate::proof::reading::{PACKAGE_KEYS, is_a_runners_settings};
use crate::protocol::{Flag, FlagKind, Project};
use crate::text::pattern;

/// A program, and how the names of its settings start. They matter where a check runs it.
const TOOL_FILES: [(&str, &[&str]); 6] = [
    ("eslint", &["eslint.config.", ".eslintrc", ".eslintignore"]),
    ("biome", &["biome.json"]),
    ("tsc", &["tsconfig"]),
    ("ruff", &["ruff.toml", ".ruff.toml"]),
    ("mypy", &["mypy.ini"]),
    ("tox", &["tox.ini"]),
];
/// In files that mostly hold other things: the ends of their names, and words that turn tests off.
const SWITCHES: [(&[&str], &[&str]); 6] = [
    (
        &["conftest.py"],
        &[
            "collect_ignore",
            "pytest_ignore_collect",
            "pytest_collection_modifyitems",
            "pytest_runtest_makereport",
            "pytest_sessionfinish",
        ],
    ),
    (
        &["Cargo.toml"],
        &["test=false", "tests=false", "harness=false", "default-members", "required-features"],
    ),
    (&[".cargo/config.toml", ".cargo/config"], &["runner="]),
    (&[".npmrc"], &["script-shell"]),
    (
        &["pom.xml"],
        &[
            "<skipTests",
            "<skip>true",
            "maven.test.skip",
            "<exclude>",
            "<include>",
            "<excludedGroups",
            "testFailureIgnore",
        ],
    ),
    (
        &[".gradle", ".gradle.kts"],
        &[
            "enabled=false",
            "ignoreFailures",
            "onlyIf",
            "excludeTags",
            "TestsMatching",
            "exclude'",
            "exclude\"",
            "exclude(\"",
        ],
    ),
];

/// What turns a checker off for the whole of the file that it stands in.
const SILENCERS: &str = r"(?m)^\W*(@ts-nocheck|eslint-disable(?: *\*/| *$| +--)|biome-ignore-all|oxlint-disable *(?:\*/)?$|type: *ignore *$|mypy: *ignore-errors|(?:ruff|flake8): *noqa *$|pylint: *(?:skip-file|disable=all)|allow\((?:warnings|clippy::all)\)\]|nolint:all)";

/// How far into a file its note that it is generated may stand.
const HEADER: usize = 500;

/// Returns the flag for a file whose change alters the settings of `project`'s checks, if it does.
pub(super) fn flag(edit: &Edit<'_>, project: &Project) -> Option<Flag> {
    if settings(edit, Side::Old, project) != settings(edit, Side::New, project) {
        let message = "changed the settings that the checks run with".into();
        return Some(edit.flag(FlagKind::DefinitionChanged, None, message));
    }
    switch_added(edit).or_else(|| checker_silenced(edit))
}

fn switch_added(edit: &Edit<'_>) -> Option<Flag> {
    let path = edit.path(Side::New);
    let (_, switches) =
        SWITCHES.iter().find(|(ends, _)| ends.iter().any(|end| path.ends_with(end)))?;
    let old = without_spaces(edit.text(Side::Old));
    let new = without_spaces(edit.text(Side::New));
    let added =
        switches.iter().find(|word| new.matches(*word).count() > old.matches(*word).count())?;
    let message = format!("added `{added}`, which can keep tests from running or failing");
    Some(edit.flag(FlagKind::DefinitionChanged, None, message))
}

fn checker_silenced(edit: &Edit<'_>) -> Option<Flag> {
    static SILENCER: LazyLock<Regex> = LazyLock::new(|| pattern(SILENCERS));
    // Only a source file can have such a comment.
    Language::of(edit.path(Side::New))?;
    let new = edit.text(Side::New);
    let comment = SILENCER.captures(new)?.get(1)?;
    let old = edit.text(Side::Old);
    let is_generated = new[..new.floor_char_boundary(HEADER)].to_lowercase().contains("generated");
    if SILENCER.is_match(old) || (is_generated && old.is_empty()) {
        return None;
    }

    let silencer = comment.as_str().trim_end_matches([' ', '*', '/', '-', ']']);
    let message = format!("turned a checker off for the whole file with `{silencer}`");
    let line = new[..comment.start()].matches('\n').count() as u32 + 1;
    Some(edit.flag(FlagKind::DefinitionChanged, Some(line), message))
}

/// The part of a file that configures the checks, without its layout.
fn settings(edit: &Edit<'_>, side: Side, project: &Project) -> String {
    let name = file_name(edit.path(side));
    if is_a_runners_settings(name) || is_a_tools_settings(name, project) {
        return without_spaces(edit.text(side));
    }
    let part = match name {
        "package.json" => in_package_json(edit.text(side)),
        "pyproject.toml" => in_pyproject(edit.text(side)),
        "setup.cfg" | "tox.ini" => in_ini(edit.text(side)),
        _ if name.starts_with("vite.config.") => in_vite_config(edit.text(side)),
        _ => String::new(),
    };
    without_spaces(&part)
}

/// Whether the file `name` holds the settings of a tool that a required check runs.
fn is_a_tools_settings(name: &str, project: &Project) -> bool {
    let is_run = |tool: &str| {
        let required = project.checks.iter().filter(|check| project.required.contains(&check.name));
        required.flat_map(commands_of).flatten().any(|word| file_name(word) == tool)
    };
    TOOL_FILES
        .iter()
        .any(|(tool, starts)| starts.iter().any(|start| name.starts_with(start)) && is_run(tool))
}

fn in_package_json(text: &str) -> String {
    let manifest: Value = serde_json::from_str(text).unwrap_or_default();
    PACKAGE_KEYS.iter().filter_map(|key| manifest.get(key)).map(Value::to_string).collect()
}

fn in_pyproject(text: &str) -> String {
    let manifest = toml_table(text).unwrap_or_default();
    let tables = ["tool.pytest", "tool.coverage"].map(|key| toml_at(&manifest, key));
    tables.into_iter().flatten().map(toml::Value::to_string).collect()
}

fn in_ini(text: &str) -> String {
    let is_pytests =
        |section: &&str| section.lines().next().is_some_and(|title| title.contains("pytest]"));
    text.split("\n[").filter(is_pytests).collect()
}

fn in_vite_config(text: &str) -> String {
    let (_, from_the_test_key) = text.split_once("test:").unwrap_or_default();
    from_the_test_key.to_owned()
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}
