//! A pass must be a real run, so no tool may replay a result from its cache.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::invocation::{Invocation, Runner};
use crate::checks::folder::file_name;
use crate::checks::source::commands_of;
use crate::files;
use crate::process::Environment;
use crate::protocol::{Check, Command, SetupFault};
use crate::text::pattern;

const SETTINGS: [(&str, &str); 5] = [
    ("TURBO_FORCE", "true"),
    ("NX_SKIP_NX_CACHE", "true"),
    // It would outlive the check, and answer for another copy.
    ("NX_DAEMON", "false"),
    ("WIREIT_CACHE", "none"),
    ("MOON_CACHE", "off"),
];

/// Returns the `command` of `check` and its variables, with every cache of results out of the way.
pub(crate) fn without_caches(
    check: &Check,
    command: &Command,
    root: &Path,
    mut environment: Environment,
) -> (Command, Environment) {
    for (name, value) in SETTINGS {
        environment = environment.with(name, value);
    }
    // Go files a result under `GODEBUG`, and ignores a setting there that it does not know.
    let mut debugging = environment.get("GODEBUG").unwrap_or_default();
    if !debugging.is_empty() {
        debugging.push(",");
    }
    debugging.push(format!("devagentrun={}", uuid::Uuid::new_v4().simple()));
    environment = environment.with("GODEBUG", debugging);

    let mut words = commands_of(check).concat().into_iter().map(file_name);
    if words.any(|word| ["gradle", "gradlew"].contains(&word)) {
        forget_gradles_results(root);
    }
    environment = environment.with_one_more("GRADLE_OPTS", "-Dorg.gradle.caching=false");

    let Some(mut call) = Invocation::of(command) else { return (command.clone(), environment) };
    match call.runner {
        Runner::Bazel => call.add(["--nocache_test_results"]),
        Runner::Gradle => call.replace(&["--build-cache"], &[]),
        _ => {}
    }
    (call.command, environment)
}

/// Removes Gradle's test reports below `root`, so that it counts its test tasks as out of date.
fn forget_gradles_results(root: &Path) {
    let should_enter = |path: &Path| {
        let is_in_a_build = path.parent().is_some_and(|folder| folder.ends_with("build"));
        let is_skipped = ["src", ".git", "node_modules"].iter().any(|name| path.ends_with(name));
        !is_skipped && (!is_in_a_build || path.ends_with("test-results"))
    };
    for path in files::list(root, should_enter) {
        if path.ends_with("build/test-results") {
            let _a_replay_is_still_noticed = files::remove_all(&root.join(path));
        }
    }
}

/// Returns a fault if a tool says in `output` that it replayed a result all the same.
pub(crate) fn replay_in(output: &str) -> Option<SetupFault> {
    static REPLAY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(\S+:test\S*: cache hit, \w+ logs|> nx run \S+:test\S* +\[\w+ cache\]|//\S+ +\(cached\) PASSED|> Task \S*:test (FROM-CACHE|UP-TO-DATE))",
        )
    });
    if !["cache", "FROM-CACHE", "UP-TO-DATE"].iter().any(|sign| output.contains(sign)) {
        return None;
    }
    let line = REPLAY.find(output)?.as_str();
    Some(SetupFault::new(format!(
        "It replayed a cached result (`{line}`), which says nothing of these files. Give a check that \
         turns that cache off, as with `--force`, `--skip-nx-cache`, `--rerun-tasks` or \
         `--nocache_test_results`."
    )))
}
