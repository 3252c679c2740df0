//! Test runners: asking one for the result of each test, and reading what it says.
//!
//! [`Asking`] changes a command so that it reports, [`without_caches`] so that it really runs, and
//! [`Finished`] reads what came of it.

mod ask;
mod caches;
mod ci_log;
mod console;
mod failures;
mod formats;
mod invocation;
mod reports;
mod selection;
#[cfg(test)]
mod tests;
mod workspaces;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

pub(crate) use ask::Asking;
pub(crate) use caches::{replay_in, without_caches};
pub(crate) use ci_log::failure_in_ci_log;
use regex::Regex;
pub(crate) use selection::Selection;
use serde::{Deserialize, Serialize};

use super::folder::file_name;
use super::scripts::script_run_by;
use super::source::commands_of;
use crate::protocol::{Check, Command, CommandReport, Exit, Failure};
use crate::text::first_line;

const RUNNERS: [&str; 10] = [
    "rspec", "phpunit", "pest", "ctest", "pytest", "py.test", "unittest", "jest", "vitest", "mocha",
];
/// These words run the tests of other packages, or of other environments.
const FORWARDERS: [&str; 8] =
    ["turbo", "nx", "lerna", "-r", "--recursive", "--filter", "--workspaces", "tox"];
const BUILD_TOOLS: [&str; 4] = ["mvn", "mvnw", "gradle", "gradlew"];
/// A check whose name or program is one of these runs no test.
const NOT_TESTS: &str = "lint format fmt typecheck types type build compile clippy vet doc docs audit \
    eslint biome prettier tsc ruff mypy pyright flake8 black shellcheck rubocop golangci";
const MESSAGE_LINES: usize = 6;
const MESSAGE_WIDTH: usize = 200;
const FAILURES_KEPT: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TestId {
    /// The file, class or package that holds it.
    pub(crate) suite: String,
    pub(crate) name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    Passed,
    Failed(String),
    Skipped,
}

/// One run of a test command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Results {
    pub(crate) green: bool,
    /// Absent if nothing reported on each test.
    #[serde(with = "pairs")]
    pub(crate) tests: Option<BTreeMap<TestId, State>>,
    /// Why some or all of the tests could not be imported or compiled.
    pub(crate) unbuilt: Option<String>,
    /// How many tests passed, by the runner's last words.
    pub(crate) passed: Option<usize>,
    /// The line that best says why it was red.
    pub(crate) complaint: String,
    /// The files and packages that a red run names. Those that could not be loaded are among them.
    pub(crate) mentions: BTreeSet<String>,
    /// The tests that passed only when the runner tried them again.
    pub(crate) retried: Vec<TestId>,
    /// Whether it recorded a snapshot that the tree lacked, as a runner in CI would refuse to.
    pub(crate) wrote_snapshots: bool,
    pub(crate) took_ms: u64,
}

impl Results {
    /// The tests that failed.
    pub(crate) fn failed(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().flatten().filter(|(_, state)| state.is_failed()).map(|(id, _)| id)
    }

    /// Takes `tests` out, as if they were not there.
    pub(crate) fn leave_out(&mut self, tests: &BTreeSet<TestId>) {
        let had_a_failure = self.failed().next().is_some();
        if let Some(states) = &mut self.tests {
            states.retain(|id, _| !tests.contains(id));
        }
        self.green |= had_a_failure && self.failed().next().is_none() && self.unbuilt.is_none();
    }

    /// How the test `id` did, if it was reported on.
    pub(crate) fn state_of(&self, id: &TestId) -> Option<&State> {
        self.tests.as_ref()?.get(id)
    }
}

/// JSON has no key for a struct.
mod pairs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{BTreeMap, State, TestId};

    type Tests = Option<BTreeMap<TestId, State>>;

    pub(super) fn serialize<S: Serializer>(tests: &Tests, to: S) -> Result<S::Ok, S::Error> {
        tests.as_ref().map(Vec::from_iter).serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Tests, D::Error> {
        Ok(Option::<Vec<(TestId, State)>>::deserialize(from)?.map(BTreeMap::from_iter))
    }
}

impl std::fmt::Display for TestId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let between = if self.suite.is_empty() { "" } else { " > " };
        write!(formatter, "{}{between}{}", self.suite, self.name)
    }
}

impl TestId {
    /// Its name as the runner gave it. One that is used twice has a number here, such as `adds #2`.
    pub(crate) fn title(&self) -> &str {
        match self.name.rsplit_once(" #") {
            Some((title, number)) if number.parse::<u32>().is_ok() => title,
            _ => &self.name,
        }
    }

    /// Its name as its source has it. A runner adds modules before it, and a case after it.
    pub(crate) fn own_name(&self) -> &str {
        let title = self.title();
        let is_a_sentence = title.contains(' ') && !title.contains('[');
        if is_a_sentence {
            return title;
        }
        let without_its_case = title.split(['[', '(', '/']).next().unwrap_or(title);
        without_its_case.rsplit("::").next().unwrap_or(title)
    }
}

impl State {
    pub(crate) fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    pub(crate) fn ran(&self) -> bool {
        *self != Self::Skipped
    }
}

/// Whether `check` may run tests. A command that we do not know may.
pub(crate) fn is_a_test(check: &Check) -> bool {
    let commands = commands_of(check);
    let words = |text: &str| {
        text.split(|it: char| !it.is_alphanumeric()).map(str::to_lowercase).collect::<Vec<_>>()
    };
    let all = words(&format!("{} {}", check.name, commands.concat().join(" ")));
    let programs = commands.iter().flat_map(|it| it.iter().take(3).map(|word| file_name(word)));
    let mut telling = programs.filter(|it| !it.contains('.')).chain([&*check.name]).flat_map(words);
    expects_a_report(check)
        || all.iter().any(|word| ["test", "tests", "nextest", "spec"].contains(&&**word))
            && !NOT_TESTS
                .split(' ')
                .any(|it| words(&check.name).first().is_some_and(|name| name == it))
        || !telling.any(|word| NOT_TESTS.split(' ').any(|it| it == word))
}

/// Whether `check` is known to run something that reports on each test.
pub(crate) fn expects_a_report(check: &Check) -> bool {
    let has_results =
        |words: &Vec<&str>| match words.iter().map(|it| file_name(it)).collect::<Vec<_>>()[..] {
            ["bun" | "swift" | "flutter", "test", ..] => true,
            ["dotnet", "test", ref rest @ ..] => {
                !rest.contains(&"--solution") && !rest.contains(&"--project")
            }
            ["cargo" | "go" | "mix" | "deno" | "dart" | "meson", ref rest @ ..]
                if rest.first() != Some(&"task") =>
            {
                rest.iter().take(2).any(|it| ["test", "nextest"].contains(it))
            }
            ["node", ref rest @ ..] if rest.contains(&"--test") => true,
            [tool, ref rest @ ..] if BUILD_TOOLS.contains(&tool) => {
                rest.iter().any(|it| ["test", "allTests", "verify", "check"].contains(it))
            }
            ref words => words.iter().any(|word| RUNNERS.contains(word)),
        };
    check.junit.is_some() || commands_of(check).iter().any(has_results)
}

/// Whether `check` starts a runner that says more when it is asked, as far as its text shows.
pub(crate) fn answers_when_asked(check: &Check) -> bool {
    let mut words = commands_of(check).concat().into_iter().map(file_name);
    invocation::Invocation::of(&check.command).is_some()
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
    steps.retain(|words| script_run_by(words).is_none() && !words.contains(&"-c"));
    let is_a_runner = |words: &&Vec<&str>| {
        let step = Check::new("", Command::new(words.iter().copied()));
        answers_when_asked(&step)
    };
    steps.iter().skip_while(|words| !is_a_runner(words)).count() > 1
}

/// Where to look for what one run reported.
pub(crate) struct Finished<'a> {
    pub(crate) check: &'a Check,
    pub(crate) root: &'a Path,
    pub(crate) began: SystemTime,
    pub(crate) report: &'a CommandReport,
    /// All that it printed.
    pub(crate) output: &'a str,
    /// The folder of [`Asking`], if it was asked for a report.
    pub(crate) reports: Option<&'a Path>,
}

impl Finished<'_> {
    /// An error is why the run says nothing about the code.
    pub(crate) fn results(&self) -> Result<Results, String> {
        static PORT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)EADDRINUSE|address (already )?in use|port .{0,20}already in use")
        });
        let CommandReport { exit, setup_fault, .. } = self.report;
        match exit {
            Exit::Code(1..) if PORT.is_match(self.output) => {
                return Err("a port that it needs is in use".into());
            }
            Exit::Code(_) => {
                if let Some(fault) = setup_fault {
                    return Err(first_line(&fault.message.replace('\n', " "), 400));
                }
            }
            Exit::TimedOut => return Err("it timed out".into()),
            Exit::Cancelled => return Err("it was cancelled".into()),
            exit => return Err(exit.to_string()),
        }
        let output = self.own_output();
        let mut found = Found::default();
        reports::read(self, &mut found)?;
        if found.tests.is_none() {
            console::read(&output, &mut found);
        }
        let is_red = !exit.is_success() || found.unbuilt;
        let complaint = if is_red { failures::complaint(&output) } else { String::new() };
        let is_silent =
            found.tests.as_ref().map_or(expects_a_report(self.check), BTreeMap::is_empty);
        // Most runners also fail when they find no test.
        let says_none =
            found.tests.is_some() && exit.code() == Some(5) || failures::found_no_tests(&output);
        if says_none {
            found.tests.get_or_insert_default();
        }
        let unbuilt = found.unbuilt || !exit.is_success() && is_silent && !says_none;
        let unbuilt = unbuilt.then(|| complaint.clone());
        Ok(Results {
            passed: failures::passed(self.output),
            green: exit.is_success(),
            tests: found.tests,
            unbuilt,
            complaint,
            mentions: if is_red { failures::mentions(&output) } else { BTreeSet::new() },
            retried: found.retried,
            wrote_snapshots: failures::wrote_snapshots(&output),
            took_ms: self.began.elapsed().unwrap_or_default().as_millis() as u64,
        })
    }

    /// What the runners themselves printed, with paths from the project's folder.
    fn own_output(&self) -> String {
        workspaces::unlabelled(self.output).replace(&format!("{}/", self.root.display()), "")
    }

    /// The failing tests, for a person or an agent to read first.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let mut found = Found::default();
        let _the_output_may_still_say = reports::read(self, &mut found);
        let reported = found.tests.into_iter().flatten().filter_map(|(test, state)| match state {
            State::Failed(message) => Some(Failure { test: test.to_string(), message }),
            _ => None,
        });
        let mut failures: Vec<_> = reported.take(FAILURES_KEPT).collect();
        if failures.is_empty() {
            failures = failures::in_output(&workspaces::unlabelled(self.output));
            failures.truncate(FAILURES_KEPT);
        }
        failures
    }
}

#[derive(Default)]
struct Found {
    tests: Option<BTreeMap<TestId, State>>,
    unbuilt: bool,
    repeats: BTreeMap<TestId, usize>,
    retried: Vec<TestId>,
}

impl Found {
    /// A name that is used again gets a number.
    fn add(&mut self, suite: &str, name: &str, state: State) -> TestId {
        let mut id = TestId { suite: suite.trim().to_owned(), name: name.trim().to_owned() };
        let number = self.repeats.entry(id.clone()).and_modify(|it| *it += 1).or_insert(1);
        if *number > 1 {
            id.name += &format!(" #{number}");
        }
        self.tests.get_or_insert_default().insert(id.clone(), state);
        id
    }
}

/// The first lines of a failure that say something, without its stack.
fn message<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(at |❯ |note: run with|thread .* panicked at .*:$|stack backtrace|>? ?\d+ ?[|:] |\d+\||Traceback|File .*, line \d|\W*$|━+ )",
        )
    });
    let lines = lines.into_iter().map(str::trim).filter(|line| !NOISE.is_match(line));
    lines
        .take(MESSAGE_LINES)
        .map(|line| first_line(line, MESSAGE_WIDTH))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a tested constant")
}
