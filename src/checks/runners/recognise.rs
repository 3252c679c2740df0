//! Telling from a check's text whether it runs tests, and what its runner can do.

use super::invocation::{Invocation, is_the_newer_dotnet};
use crate::checks::folder::file_name;
use crate::checks::scripts::script_run_by;
use crate::checks::source::commands_of;
use crate::protocol::{Check, Command};

/// Runners that report on each test, however they are started.
const RUNNERS: [&str; 10] = [
    "rspec", "phpunit", "pest", "ctest", "pytest", "py.test", "unittest", "jest", "vitest", "mocha",
];
/// These words run the tests of other packages, or of other environments.
const FORWARDERS: [&str; 8] =
    ["turbo", "nx", "lerna", "-r", "--recursive", "--filter", "--workspaces", "tox"];
/// Maven, Gradle and their wrappers.
pub(super) const BUILD_TOOLS: [&str; 4] = ["mvn", "mvnw", "gradle", "gradlew"];
/// A check whose name or program is one of these runs no test.
const NOT_TESTS: &str = "lint format fmt typecheck types type build compile clippy vet doc docs audit \
    eslint biome prettier tsc ruff mypy pyright flake8 black shellcheck rubocop golangci";

/// Whether `check` may run tests. A command that we do not know may.
pub(crate) fn is_a_test(check: &Check) -> bool {
    if expects_a_report(check) {
        return true;
    }

    let commands = commands_of(check);
    let name = words_of(&check.name);
    let mut all_words = words_of(&commands.concat().join(" ")).into_iter().chain(name.clone());
    let mentions_tests =
        all_words.any(|word| matches!(word.as_str(), "test" | "tests" | "nextest" | "spec"));
    if mentions_tests && !name.first().is_some_and(|word| is_another_task(word)) {
        return true;
    }

    // The first words of a command say what it does. A file's name among them does not.
    let first_words = commands.iter().flat_map(|words| words.iter().take(3));
    let programs = first_words.map(|word| file_name(word)).filter(|word| !word.contains('.'));
    !programs.flat_map(words_of).chain(name).any(|word| is_another_task(&word))
}

fn words_of(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase).collect()
}

fn is_another_task(word: &str) -> bool {
    NOT_TESTS.split(' ').any(|task| task == word)
}

/// Whether `check` is known to run something that reports on each test.
pub(crate) fn expects_a_report(check: &Check) -> bool {
    check.junit.is_some() || commands_of(check).iter().any(|words| reports_each_test(words))
}

fn reports_each_test(words: &[&str]) -> bool {
    let names: Vec<_> = words.iter().map(|word| file_name(word)).collect();
    match names.as_slice() {
        ["bun" | "swift" | "flutter", "test", ..] => true,
        ["dotnet", "test", rest @ ..] => !is_the_newer_dotnet(rest),
        ["cargo" | "go" | "mix" | "deno" | "dart" | "meson", rest @ ..]
            if rest.first() != Some(&"task") =>
        {
            rest.iter().take(2).any(|word| ["test", "nextest"].contains(word))
        }
        ["node", rest @ ..] if rest.contains(&"--test") => true,
        [tool, rest @ ..] if BUILD_TOOLS.contains(tool) => {
            rest.iter().any(|goal| ["test", "allTests", "verify", "check"].contains(goal))
        }
        _ => names.iter().any(|name| RUNNERS.contains(name)),
    }
}

/// Whether `check` starts a runner that says more when it is asked, as far as its text shows.
pub(crate) fn answers_when_asked(check: &Check) -> bool {
    let mut words = commands_of(check).concat().into_iter().map(file_name);
    Invocation::of(&check.command).is_some()
        || (check.junit.is_none() && expects_a_report(check))
        || (is_a_test(check) && words.any(|word| FORWARDERS.contains(&word)))
}

/// Whether `check` has a step after its first runner, or further packages, which do not run if a test fails.
pub(crate) fn stops_short_when_red(check: &Check) -> bool {
    let mut steps = commands_of(check);
    let has = |word: &str| steps.iter().flatten().any(|other| *other == word);
    let goes_through_packages = has("lerna") || (has("pnpm") && (has("-r") || has("--recursive")));
    if goes_through_packages && !has("--no-bail") {
        return true;
    }

    // These only lead to other steps, which are listed too.
    steps.retain(|words| script_run_by(words).is_none() && !words.contains(&"-c"));
    let first_runner = steps
        .iter()
        .position(|words| answers_when_asked(&Check::new("", Command::new(words.iter().copied()))));
    first_runner.is_some_and(|index| index + 1 < steps.len())
}
