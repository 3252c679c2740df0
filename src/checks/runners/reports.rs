//! Reports in files: JUnit's XML, the JSON of Jest and Vitest, and TAP.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;
use roxmltree::Node;
use serde::Deserialize;

use super::found::{Found, message};
use super::recognise::BUILD_TOOLS;
use super::{Finished, State, console, formats};
use crate::checks::folder::file_name;
use crate::checks::source::commands_of;
use crate::files;
use crate::text::{file, pattern};

const LIMIT: usize = 64 << 20;
/// Where Maven and Gradle write theirs unasked.
const OWN_FOLDERS: &str = "**/{surefire-reports,failsafe-reports,test-results}/**/TEST-*.xml";

/// Adds to `found` the tests in the report files that `run` wrote. An error says which is malformed.
pub(super) fn read(run: &Finished<'_>, found: &mut Found) -> Result<(), String> {
    let mut paths = written_in_the_tree(run);
    if paths.is_empty()
        && let Some(folder) = run.reports
        && let Ok(entries) = fs::read_dir(folder)
    {
        paths.extend(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()));
    }
    paths.sort();

    for path in paths {
        if let Err(cause) = read_file(&path, run.root, found) {
            let file_name = Path::new(path.file_name().unwrap_or_default());
            let name = path.strip_prefix(run.root).unwrap_or(file_name);
            return Err(format!("its report {} cannot be read: {cause}", name.display()));
        }
    }
    Ok(())
}

/// Reads one report, in the format that its extension says.
fn read_file(path: &Path, root: &Path, found: &mut Found) -> anyhow::Result<()> {
    let text = file::read(path, LIMIT)?.replace(&format!("{}/", root.display()), "");
    // A runner that could not load the tests leaves the file that we asked for empty.
    if text.is_empty() && !path.starts_with(root) {
        return Ok(());
    }
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => jest(&text, found)?,
        Some("rspec") => formats::rspec(&text, found)?,
        Some("dart") => formats::dart(&text, found),
        Some("trx") => formats::trx(&text, found)?,
        Some("tap") => console::read(&text, found),
        _ => junit(&text, found)?,
    }
    Ok(())
}

/// Lists the reports that this very run wrote among the project's own files.
fn written_in_the_tree(run: &Finished<'_>) -> Vec<PathBuf> {
    let Finished { check, root, began, .. } = *run;
    let words = commands_of(check).concat();
    let glob = match &check.junit {
        Some(glob) => glob,
        None if words.iter().any(|word| BUILD_TOOLS.contains(&file_name(word))) => OWN_FOLDERS,
        None => return Vec::new(),
    };
    let Ok(glob) = globset::Glob::new(glob) else { return Vec::new() };
    let glob = glob.compile_matcher();

    let is_a_report = |path: &PathBuf| {
        glob.is_match(path)
            || path.strip_prefix(&check.command.dir).is_ok_and(|inside| glob.is_match(inside))
    };
    files::list(root, |folder| !folder.ends_with("node_modules") && !folder.ends_with(".git"))
        .into_iter()
        .filter(is_a_report)
        .map(|path| root.join(path))
        .filter(|path| is_a_file_written_since(path, began))
        .collect()
}

fn is_a_file_written_since(path: &Path, start: SystemTime) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    metadata.is_file() && metadata.modified().is_ok_and(|time| time >= start)
}

fn junit(text: &str, found: &mut Found) -> anyhow::Result<()> {
    let document = roxmltree::Document::parse(text.trim_start())?;
    if !document.root_element().tag_name().name().starts_with("testsuite") {
        anyhow::bail!("it is not JUnit's XML");
    }
    found.tests.get_or_insert_default();

    let is_from_pytest = document
        .descendants()
        .any(|node| node.has_tag_name("testsuite") && node.attribute("name") == Some("pytest"));
    let cases: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("testcase")).collect();
    // Pytest uses no name twice, except for each try of one test. The last try counts.
    for tries in
        cases.chunk_by(|one, next| is_from_pytest && suite_and_name(*one) == suite_and_name(*next))
    {
        let Some(&case) = tries.last() else { continue };
        let state = match child_named(case, &["failure", "error"]) {
            Some(error) if error.attribute("message") == Some("collection failure") => {
                found.unbuilt = true;
                continue;
            }
            Some(failure) => {
                let text = failure.attribute("message").or(failure.text()).unwrap_or_default();
                State::Failed(message(without_colours(text).lines()))
            }
            None if child_named(case, &["skipped"]).is_some() => State::Skipped,
            None => State::Passed,
        };

        let was_retried =
            tries.len() > 1 || child_named(case, &["flakyFailure", "flakyError"]).is_some();
        let passed_on_a_retry = was_retried && state == State::Passed;
        let (suite, name) = suite_and_name(case);
        let id = found.add(suite, name, state);
        if passed_on_a_retry {
            found.retried.push(id);
        }
    }
    Ok(())
}

fn suite_and_name<'a>(case: Node<'a, '_>) -> (&'a str, &'a str) {
    (case.attribute("classname").unwrap_or_default(), case.attribute("name").unwrap_or_default())
}

fn child_named<'a, 'input>(parent: Node<'a, 'input>, tags: &[&str]) -> Option<Node<'a, 'input>> {
    parent.children().find(|child| tags.contains(&child.tag_name().name()))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

fn jest(text: &str, found: &mut Found) -> serde_json::Result<()> {
    found.tests.get_or_insert_default();
    for file in serde_json::from_str::<JestReport>(text)?.test_results {
        found.unbuilt |= file.status == "failed" && file.assertion_results.is_empty();
        for test in file.assertion_results {
            let mut suite = file.name.clone();
            for group in test.ancestor_titles.iter().filter(|title| !title.is_empty()) {
                suite = format!("{suite} > {group}");
            }
            found.add(&suite, &test.title, test.state());
        }
    }
    Ok(())
}

impl JestTest {
    fn state(&self) -> State {
        match self.status.as_str() {
            "passed" => State::Passed,
            "failed" => {
                let text = self.failure_messages.as_deref().unwrap_or_default().join("\n");
                let lines: Vec<_> = text
                    .lines()
                    .map(|line| anstream::adapter::strip_str(line).to_string())
                    .collect();
                State::Failed(message(lines.iter().map(String::as_str)))
            }
            _ => State::Skipped,
        }
    }
}

/// Removes the colour codes that pytest spells out, since XML cannot hold an escape character.
fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"#x1B\[[\d;]*m"));
    COLOUR.replace_all(text, "")
}
