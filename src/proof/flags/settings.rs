//! Changes to the settings that decide which tests run, and what counts as a pass.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::folder::{file_name, toml_at, toml_table};
use crate::checks::language::Language;
use crate::checks::runners::pattern;
use crate::checks::source::commands_of;
use crate::protocol::{Flag, FlagKind, Project};

/// How the names of files start that are a test runner's settings from top to bottom.
const RUNNER_FILES: &str = "jest.config. jest.setup. vitest.setup. vitest.config. vitest.workspace. .mocharc ava.config. \
    playwright.config. karma.conf. .nycrc .c8rc bunfig.toml pytest.ini pytest.toml .coveragerc \
    nextest.toml junit-platform.properties maven.config dev-agent.toml";
/// A program, and how the names of its settings start. They matter where a check runs it.
const TOOL_FILES: [(&str, &[&str]); 6] = [
    ("eslint", &["eslint.config.", ".eslintrc", ".eslintignore"]),
    ("biome", &["biome.json"]),
    ("tsc", &["tsconfig"]),
    ("ruff", &["ruff.toml", ".ruff.toml"]),
    ("mypy", &["mypy.ini"]),
    ("tox", &["tox.ini"]),
];
pub(crate) const PACKAGE_KEYS: [&str; 6] = ["jest", "mocha", "ava", "tap", "nyc", "c8"];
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

pub(crate) fn is_a_runners_settings(name: &str) -> bool {
    RUNNER_FILES.split_whitespace().any(|start| name.starts_with(start))
}

pub(super) fn silenced(edit: &Edit<'_>) -> Option<Flag> {
    static SILENCER: LazyLock<Regex> = LazyLock::new(|| pattern(SILENCERS));
    Language::of(edit.path(Side::New))?;
    let text = edit.text(Side::New);
    let found = SILENCER
        .captures(text)
        .and_then(|it| it.get(1))
        .filter(|_| !SILENCER.is_match(edit.text(Side::Old)))?;
    let message = format!(
        "turned a checker off for the whole file with `{}`",
        found.as_str().trim_end_matches([' ', '*', '/', '-', ']'])
    );
    let is_generated = text[..text.floor_char_boundary(500)].to_lowercase().contains("generated");
    let line = text[..found.start()].matches('\n').count() as u32 + 1;
    (!is_generated || !edit.text(Side::Old).is_empty())
        .then(|| edit.flag(FlagKind::DefinitionChanged, Some(line), message))
}

pub(super) fn flag(edit: &Edit<'_>, project: &Project) -> Option<Flag> {
    let differs = [Side::Old, Side::New].map(|side| settings(edit, side, project));
    if differs[0] != differs[1] {
        let message = "changed the settings that the checks run with".into();
        return Some(edit.flag(FlagKind::DefinitionChanged, None, message));
    }
    let path = edit.path(Side::New);
    let (_, switches) =
        SWITCHES.iter().find(|(ends, _)| ends.iter().any(|end| path.ends_with(end)))?;
    let [old, new] = [Side::Old, Side::New].map(|side| squeeze(edit.text(side)));
    let added =
        switches.iter().find(|word| new.matches(*word).count() > old.matches(*word).count())?;
    let message = format!("added `{added}`, which can keep tests from running or failing");
    Some(edit.flag(FlagKind::DefinitionChanged, None, message))
}

/// The part of a file that configures the checks, without its layout.
fn settings(edit: &Edit<'_>, side: Side, project: &Project) -> String {
    let name = file_name(edit.path(side));
    let runs = |tool: &str| {
        let required = project.checks.iter().filter(|check| project.required.contains(&check.name));
        required.flat_map(commands_of).flatten().any(|word| file_name(word) == tool)
    };
    let is_tool_file = |(tool, starts): &(&str, &[&str])| {
        starts.iter().any(|start| name.starts_with(start)) && runs(tool)
    };
    let text = || edit.text(side);
    squeeze(&match name {
        _ if is_a_runners_settings(name) => text().into(),
        _ if TOOL_FILES.iter().any(is_tool_file) => text().into(),
        "package.json" => {
            let manifest: Value = serde_json::from_str(text()).unwrap_or_default();
            PACKAGE_KEYS.iter().filter_map(|key| manifest.get(key)).map(Value::to_string).collect()
        }
        "pyproject.toml" => {
            let manifest = toml_table(text()).unwrap_or_default();
            let tables = ["tool.pytest", "tool.coverage"].map(|key| toml_at(&manifest, key));
            tables.into_iter().flatten().map(toml::Value::to_string).collect()
        }
        "setup.cfg" | "tox.ini" => {
            let is_pytest = |section: &&str| {
                section.lines().next().is_some_and(|title| title.contains("pytest]"))
            };
            text().split("\n[").filter(is_pytest).collect()
        }
        _ if name.starts_with("vite.config.") => {
            text().split_once("test:").unwrap_or_default().1.into()
        }
        _ => String::new(),
    })
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
