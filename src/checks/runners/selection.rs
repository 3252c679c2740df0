//! Having a runner run only some of the tests that it has reported on.
//!
//! Each runner is told in its own terms, which may take in more tests. Whoever selects must look
//! whether all that were wanted did run.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::TestId;
use super::invocation::{Invocation, Runner};

/// More names would make a command too long.
const MOST_NAMES: usize = 200;
/// With one of these, a command of Cargo's has chosen its targets already.
const CARGO_TARGETS: [&str; 9] = [
    "--lib",
    "--bin",
    "--bins",
    "--test",
    "--tests",
    "--doc",
    "--all-targets",
    "--examples",
    "--benches",
];

/// Some of a check's tests.
#[derive(Clone)]
pub(crate) struct Selection {
    pub(crate) tests: BTreeSet<TestId>,
    /// Whether the other tests in their files are to be left out too.
    pub(crate) by_name: bool,
}

impl Selection {
    /// Returns the tests' own names, unless there are too many.
    fn names(&self) -> Option<BTreeSet<&str>> {
        let names: BTreeSet<_> = self.tests.iter().map(TestId::own_name).collect();
        (names.len() <= MOST_NAMES).then_some(names)
    }

    /// Returns the tests' own names, if each is an identifier and so needs no quoting.
    fn identifiers(&self) -> Option<Vec<&str>> {
        let names = self.names()?;
        if !names.iter().all(|name| is_an_identifier(name)) {
            return None;
        }
        Some(names.into_iter().collect())
    }

    /// Returns the files, classes or packages that hold the tests, without the groups inside a file.
    fn suites(&self) -> BTreeSet<&str> {
        self.tests.iter().filter_map(|id| id.suite.split(" > ").next()).collect()
    }

    /// Returns the options that narrow pytest, which are none if a test's file cannot be told.
    pub(super) fn for_pytest(&self) -> Vec<String> {
        let mut files = BTreeSet::new();
        for suite in self.suites() {
            // The packages, the module, and then any classes.
            match suite.split('.').rfind(|part| !part.starts_with(char::is_uppercase)) {
                Some(module) if is_an_identifier(module) => files.insert(format!("{module}.py")),
                _ => return Vec::new(),
            };
        }
        let mut options =
            vec!["-o".into(), format!("python_files={}", Vec::from_iter(files).join(" "))];
        if self.by_name
            && let Some(names) = self.identifiers()
        {
            options.extend(["-k".into(), names.join(" or ")]);
        }
        options
    }

    /// Returns the selection in the form that `report.cjs` reads.
    pub(super) fn for_node(&self, root: &Path) -> Value {
        let mut files: Vec<_> = self.suites().into_iter().map(|suite| root.join(suite)).collect();
        if !files.iter().all(|file| file.is_file()) {
            files.clear();
        }
        let titles: BTreeSet<_> = self.tests.iter().map(TestId::title).collect();
        let patterns: Vec<_> = titles.into_iter().map(regex::escape).collect();
        let names = (patterns.len() <= MOST_NAMES).then(|| patterns.join("|"));
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        json!({ "files": files, "names": names, "byName": self.by_name })
    }

    /// Returns the pattern for Go's `-run`, if every test can be named in one.
    pub(super) fn for_go(&self) -> Option<String> {
        Some(format!("^({})$", self.identifiers()?.join("|")))
    }

    /// Adds to `call` the part of the selection that its runner takes only on its command line.
    pub(super) fn narrow(&self, call: &mut Invocation) {
        let suites = Vec::from_iter(self.suites());
        match (call.runner, self.identifiers()) {
            (Runner::Go, _) if call.has("./...") => call.replace(&["./..."], &suites),
            (Runner::Cargo, Some(names)) => narrow_cargo(call, &suites, &names),
            (Runner::Nextest, Some(names)) => call.add(names),
            (Runner::Unittest | Runner::Django, Some(names)) => {
                call.add(names.into_iter().flat_map(|name| ["-k", name]));
            }
            (Runner::Phpunit, Some(names)) => call.add(["--filter", &names.join("|")]),
            (Runner::Maven, _)
                if call.has("test") && suites.iter().all(|suite| !suite.contains(' ')) =>
            {
                let classes = format!("-Dtest={}", suites.join(","));
                call.add([&classes, "-Dsurefire.failIfNoSpecifiedTests=false"]);
            }
            (Runner::Rspec, _) if call.arguments().is_empty() => call.add(suites),
            _ => {}
        }
    }
}

fn narrow_cargo(call: &mut Invocation, suites: &[&str], names: &[&str]) {
    // Any other word may be a filter of its own, which more names would widen.
    if !call.arguments().iter().all(|word| word.starts_with("--")) {
        return;
    }
    if !CARGO_TARGETS.iter().any(|target| call.has(target)) {
        call.add(cargo_targets(suites));
    }
    if !call.has("--") {
        call.command.argv.push("--".into());
    }
    call.command.argv.extend(names.iter().map(ToString::to_string));
}

/// Returns the options that build only the targets of these `suites`. None of them holds a doc example.
fn cargo_targets(suites: &[&str]) -> Vec<String> {
    let mut options = Vec::new();
    for suite in suites {
        let target = suite.strip_prefix("tests/").and_then(|name| name.strip_suffix(".rs"));
        match target.filter(|name| !name.contains('/')) {
            Some(name) => options.push(format!("--test={name}")),
            None => return vec!["--tests".into()],
        }
    }
    options
}

fn is_an_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}
