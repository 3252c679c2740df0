//! Having a runner report on each test and go on after a failure, with no change to the project.
//! Variables reach it through any script, so they are set whatever the command is.

use std::path::Path;
use std::{env, fs, io};

use crate::checks::folder::file_name;
use crate::checks::source::commands_of;
use crate::process::Environment;
use crate::protocol::{Check, Command};

const NODE_SHIM: &str = include_str!("report.cjs");

/// The command and the variables that leave reports in the empty folder `reports`.
pub(crate) fn ask(
    check: &Check,
    reports: &Path,
    environment: Environment,
) -> io::Result<(Command, Environment)> {
    let file = |name: &str| reports.join(name).display().to_string();
    let quoted = |text: String| serde_json::Value::from(text).to_string();
    fs::write(file("report.cjs"), NODE_SHIM)?;
    let pytest = [
        format!("--junitxml={}", file("pytest.xml")),
        "--maxfail=0".into(),
        "--continue-on-collection-errors".into(),
    ];
    let mut node = format!("--require {}", quoted(file("report.cjs")));
    if let Some(words) = commands_of(check).iter().find(|words| words.contains(&"--test")) {
        let has = |option: &str| words.iter().any(|it| it.split('=').next() == Some(option));
        // Node.js wants as many destinations as reporters.
        node += " --test-reporter=tap";
        if has("--test-reporter") {
            node += &format!(" --test-reporter-destination={}", quoted(file("node.tap")));
            node += if has("--test-reporter-destination") {
                ""
            } else {
                " --test-reporter-destination=stdout"
            };
        }
    }
    let added = [
        ("PYTEST_ADDOPTS", Command::new(&pytest).to_string()),
        ("NODE_OPTIONS", node),
        ("GOFLAGS", "-v -count=1".into()),
        (
            "SPEC_OPTS",
            Command::new(["--no-fail-fast", "-fp", "-fj", "--out", &file("report.rspec")])
                .to_string(),
        ),
        ("TESTOPTS", "-v".into()),
    ];
    let environment = added.into_iter().fold(environment, |environment, (name, options)| {
        environment.with(name, format!("{} {options}", env::var(name).unwrap_or_default()).trim())
    });
    let environment =
        environment.with("DEV_AGENT_REPORTS", reports).with("NEXTEST_STATUS_LEVEL", "skip");
    Ok((with_options(check.command.clone(), &pytest, reports), environment))
}

/// A runner that the command names itself can be given options too.
fn with_options(mut command: Command, pytest: &[String], reports: &Path) -> Command {
    let file = |name: &str| reports.join(name).display().to_string();
    let (junit, dart, folder) =
        (file("junit.xml"), format!("json:{}", file("report.dart")), file(""));
    let argv = &mut command.argv;
    let is_there = |words: &[&str]| {
        argv.windows(words.len())
            .any(|it| it.iter().map(|word| file_name(word)).eq(words.iter().copied()))
    };
    let (more, less): (Vec<&str>, &[&str]) = match () {
        () if is_there(&["pytest"]) => (pytest.iter().map(String::as_str).collect(), &[]),
        () if is_there(&["-m", "unittest"]) => (vec!["-v"], &["-f", "--failfast", "-q"]),
        () if is_there(&["manage", "test"]) || is_there(&["manage.py", "test"]) => {
            (vec!["-v2"], &["--failfast"])
        }
        () if is_there(&["cargo", "test"]) || is_there(&["nextest", "run"]) => {
            (vec!["--no-fail-fast"], &["--no-fail-fast", "--fail-fast", "-q", "--quiet"])
        }
        () if is_there(&["go", "test"]) => (Vec::new(), &["-failfast"]),
        () if is_there(&["mvn"]) || is_there(&["mvnw"]) => (vec!["--fail-at-end"], &[]),
        () if is_there(&["gradle"]) || is_there(&["gradlew"]) => {
            (vec!["--continue"], &["--continue"])
        }
        () if ["phpunit", "simple-phpunit", "pest"].iter().any(|it| is_there(&[it])) => {
            (vec!["--log-junit", &junit], &["--stop-on-failure"])
        }
        () if is_there(&["deno", "test"]) => (vec!["--junit-path", &junit], &["--fail-fast"]),
        () if is_there(&["dart", "test"]) || is_there(&["flutter", "test"]) => {
            (vec!["--file-reporter", &dart], &["--fail-fast"])
        }
        // The newer runner, which takes its target behind a flag, refuses these.
        () if is_there(&["dotnet", "test"])
            && !is_there(&["--solution"])
            && !is_there(&["--project"]) =>
        {
            (vec!["--logger", "trx", "--results-directory", &folder], &[])
        }
        () if is_there(&["mix", "test"]) => (vec!["--trace"], &["--trace"]),
        () if is_there(&["rails", "test"]) => (vec!["-v"], &["-f", "--fail-fast"]),
        () => (Vec::new(), &[]),
    };
    argv.retain(|word| !less.contains(&&**word));
    let end = argv.iter().rposition(|word| word == "--").filter(|at| {
        // Before the runner's name, it only ends the options of a wrapper.
        argv[..*at].iter().any(|word| ["test", "run", "pytest"].contains(&file_name(word)))
            && !argv[*at..].iter().any(|it| it == "pytest")
    });
    let end = end.unwrap_or(argv.len());
    argv.splice(end..end, more.into_iter().map(str::to_owned));
    command
}
