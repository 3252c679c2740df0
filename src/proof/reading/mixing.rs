//! One file that holds both code and tests, with the code of one version and the tests of the
//! other.

use serde_json::{Map, Value};

use super::test_side::PACKAGE_KEYS;
use crate::checks::folder::{file_name, toml_table};
use crate::checks::syntax::with_tests_of;
use crate::text::file::normalize;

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

/// Returns the text `code` with the test side of the text `tests`, or `None` if that changes
/// nothing.
pub(super) fn mixed(path: &str, code: &str, tests: &str) -> Option<String> {
    let text = match file_name(path) {
        "package.json" => mixed_package(code, tests)?,
        "pyproject.toml" | "Cargo.toml" => mixed_toml(code, tests)?,
        _ => with_tests_of(path, code, tests),
    };
    (text != code).then_some(text)
}

fn mixed_package(code: &str, tests: &str) -> Option<String> {
    let own: Map<String, Value> = serde_json::from_str(&normalize(code)).ok()?;
    let other: Map<String, Value> = serde_json::from_str(&normalize(tests)).ok()?;
    let mut merged = own.clone();
    for key in PACKAGE_KEYS.into_iter().chain(["scripts"]) {
        match other.get(key) {
            Some(value) => merged.insert(key.to_owned(), value.clone()),
            None => merged.shift_remove(key),
        };
    }
    if merged == own {
        None
    } else if merged == other {
        Some(tests.to_owned())
    } else {
        serde_json::to_string_pretty(&merged).ok()
    }
}

fn mixed_toml(code: &str, tests: &str) -> Option<String> {
    let own = toml_table(&normalize(code)).ok()?;
    let other = toml_table(&normalize(tests)).ok()?;
    let mut merged = own.clone();
    for key in TEST_TABLES {
        replace_key(&mut merged, &other, key);
    }
    // The tests of either side must find their crates.
    if let Some(toml::Value::Table(crates)) = other.get("dev-dependencies") {
        table_at(&mut merged, "dev-dependencies")?.extend(crates.clone());
    }
    if merged == own {
        None
    } else if merged == other {
        Some(tests.to_owned())
    } else {
        Some(merged.to_string())
    }
}

/// Makes the dotted `key` of `into` what it is in `from`, even if that is absent.
fn replace_key(into: &mut toml::Table, from: &toml::Table, key: &str) {
    let Some((first, rest)) = key.split_once('.') else {
        into.remove(key);
        if let Some(value) = from.get(key) {
            into.insert(key.to_owned(), value.clone());
        }
        return;
    };
    let source = from.get(first).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    if !source.contains_key(rest) && !into.contains_key(first) {
        return;
    }
    if let Some(table) = table_at(into, first) {
        replace_key(table, &source, rest);
    }
}

/// The table at `key`, which is made if it is absent.
fn table_at<'a>(table: &'a mut toml::Table, key: &str) -> Option<&'a mut toml::Table> {
    table.entry(key).or_insert(toml::Table::new().into()).as_table_mut()
}
