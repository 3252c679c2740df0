//! Reports in files: JUnit's XML, the JSON of Jest and Vitest, and TAP.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{BUILD_TOOLS, Finished, Found, State, console, formats, message, pattern};
use crate::checks::folder::file_name;
use crate::checks::source::commands_of;
use crate::files;
use crate::text::file;

const LIMIT: usize = 64 << 20;
/// Where Maven and Gradle write theirs unasked.
const OWN_FOLDERS: &str = "**/{surefire-reports,failsafe-reports,test-results}/**/TEST-*.xml";

pub(super) fn read(run: &Finished<'_>, found: &mut Found) -> Result<(), String> {
    let asked = run.reports.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut paths = written_in_the_tree(run);
    if paths.is_empty() {
        paths.extend(asked.map(|entry| entry.path()).filter(|path| path.is_file()));
    }
    paths.sort();
    for path in paths {
        let name =
            path.strip_prefix(run.root).unwrap_or(Path::new(path.file_name().unwrap_or_default()));
        let malformed =
            |cause: String| format!("its report {} cannot be read: {cause}", name.display());
        let text = file::read(&path, LIMIT).map_err(|error| malformed(error.to_string()))?;
        let text = text.replace(&format!("{}/", run.root.display()), "");
        match path.extension().and_then(|it| it.to_str()) {
            // A runner that could not load the tests leaves its file empty.
            _ if text.is_empty() && !path.starts_with(run.root) => {}
            Some("json") => jest(&text, found).map_err(|error| malformed(error.to_string()))?,
            Some("rspec") => {
                formats::rspec(&text, found).map_err(|error| malformed(error.to_string()))?
            }
            Some("dart") => formats::dart(&text, found),
            Some("trx") => {
                formats::trx(&text, found).map_err(|error| malformed(error.to_string()))?
            }
            Some("tap") => console::read(&text, found),
            _ => junit(&text, found).map_err(malformed)?,
        }
    }
    Ok(())
}

/// Only what this very run wrote counts.
fn written_in_the_tree(Finished { check, root, began, .. }: &Finished<'_>) -> Vec<PathBuf> {
    let is_java = commands_of(check).concat().iter().any(|it| BUILD_TOOLS.contains(&file_name(it)));
    let Some(glob) = check.junit.as_deref().or(is_java.then_some(OWN_FOLDERS)) else {
        return Vec::new();
    };
    let Ok(glob) = globset::Glob::new(glob).map(|it| it.compile_matcher()) else {
        return Vec::new();
    };
    let paths = files::list(root, |it| !it.ends_with("node_modules") && !it.ends_with(".git"));
    let is_named = |path: &PathBuf| {
        glob.is_match(path)
            || path.strip_prefix(&check.command.dir).is_ok_and(|it| glob.is_match(it))
    };
    let is_fresh = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|it| it.is_file() && it.modified().is_ok_and(|time| time >= *began))
    };
    paths.into_iter().filter(is_named).map(|path| root.join(path)).filter(is_fresh).collect()
}

pub(super) fn junit(text: &str, found: &mut Found) -> Result<(), String> {
    let document =
        roxmltree::Document::parse(text.trim_start()).map_err(|error| error.to_string())?;
    if !document.root_element().tag_name().name().starts_with("testsuite") {
        return Err("it is not JUnit's XML".into());
    }
    found.tests.get_or_insert_default();
    let name_of = |case: &roxmltree::Node<'_, '_>| {
        ["classname", "name"].map(|key| case.attribute(key).unwrap_or_default().to_owned())
    };
    let is_pytests = document
        .descendants()
        .any(|node| node.has_tag_name("testsuite") && node.attribute("name") == Some("pytest"));
    let cases: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("testcase")).collect();
    // Pytest uses no name twice, except for each try of one test. The last try counts.
    for tries in cases.chunk_by(|one, next| is_pytests && name_of(one) == name_of(next)) {
        let Some(case) = tries.last() else { continue };
        let child =
            |names: &[&str]| case.children().find(|it| names.contains(&it.tag_name().name()));
        let state = match (child(&["failure", "error"]), child(&["skipped"])) {
            (Some(error), _) if error.attribute("message") == Some("collection failure") => {
                found.unbuilt = true;
                continue;
            }
            (Some(failure), _) => {
                let said = failure.attribute("message").or(failure.text()).unwrap_or_default();
                State::Failed(message(without_colours(said).lines()))
            }
            (None, Some(_)) => State::Skipped,
            (None, None) => State::Passed,
        };
        let was_retried = tries.len() > 1 || child(&["flakyFailure", "flakyError"]).is_some();
        let passed_on_a_retry = was_retried && state == State::Passed;
        let [suite, name] = name_of(case);
        let id = found.add(&suite, &name, state);
        if passed_on_a_retry {
            found.retried.push(id);
        }
    }
    Ok(())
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

pub(super) fn jest(text: &str, found: &mut Found) -> serde_json::Result<()> {
    found.tests.get_or_insert_default();
    for file in serde_json::from_str::<JestReport>(text)?.test_results {
        found.unbuilt |= file.status == "failed" && file.assertion_results.is_empty();
        for test in file.assertion_results {
            let said = test.failure_messages.unwrap_or_default().join("\n");
            let said: Vec<_> =
                said.lines().map(|it| anstream::adapter::strip_str(it).to_string()).collect();
            let state = match &*test.status {
                "passed" => State::Passed,
                "failed" => State::Failed(message(said.iter().map(String::as_str))),
                _ => State::Skipped,
            };
            let titles = test.ancestor_titles.into_iter().filter(|title| !title.is_empty());
            found.add(
                &titles.fold(file.name.clone(), |all, it| format!("{all} > {it}")),
                &test.title,
                state,
            );
        }
    }
    Ok(())
}

/// XML cannot hold an escape character, so pytest spells it out.
fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"#x1B\[[\d;]*m"));
    COLOUR.replace_all(text, "")
}
