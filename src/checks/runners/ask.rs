//! Having a runner report on each test and go on after a failure, with no change to the project.
//! Variables reach it through any script, so they are set whatever the command is.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::invocation::{Invocation, Runner};
use super::selection::Selection;
use crate::checks::source::commands_of;
use crate::process::Environment;
use crate::protocol::{Check, Command};

const NODE_SHIM: &str = include_str!("report.cjs");
/// The folder, among the reports, for what a runner is given to read.
const GIVEN: &str = "given";
/// With one of these set, Bun names no test that passes.
const QUIETENING: [&str; 3] = ["CLAUDECODE", "AGENT", "REPL_ID"];

/// What a runner is asked for.
pub(crate) struct Asking<'a> {
    /// The project's folder.
    pub(crate) root: &'a Path,
    /// An empty folder for the reports.
    pub(crate) reports: &'a Path,
    /// The tests that must run. Others may, since not every runner can be told.
    pub(crate) selection: Option<&'a Selection>,
}

impl Asking<'_> {
    /// The command and the variables with which `check` does as it is asked.
    pub(crate) fn of(
        &self,
        check: &Check,
        mut environment: Environment,
    ) -> io::Result<(Command, Environment)> {
        fs::create_dir_all(self.reports.join(GIVEN))?;
        let rspec = ["--no-fail-fast", "-fp", "-fj", "--out", &self.file("report.rspec")];
        environment = environment
            .with_one_more("PYTEST_ADDOPTS", &Command::new(self.for_pytest()).to_string())
            .with_one_more("NODE_OPTIONS", &self.for_node(check)?)
            .with_one_more("SPEC_OPTS", &Command::new(rspec).to_string())
            .with_one_more("TESTOPTS", "-v")
            .with("NEXTEST_STATUS_LEVEL", "skip")
            .with("DEV_AGENT_REPORTS", self.reports);
        if commands_of(check).concat().contains(&"bun") {
            environment = QUIETENING.into_iter().fold(environment, Environment::without);
        }
        Ok((self.with_options(&check.command), self.for_go(environment)?))
    }

    fn file(&self, name: &str) -> String {
        self.reports.join(name).display().to_string()
    }

    fn give(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.reports.join(GIVEN).join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn for_pytest(&self) -> Vec<String> {
        let mut options = vec![
            format!("--junitxml={}", self.file("pytest.xml")),
            "--maxfail=0".into(),
            "--continue-on-collection-errors".into(),
        ];
        options.extend(self.selection.map(Selection::for_pytest).unwrap_or_default());
        options
    }

    fn for_node(&self, check: &Check) -> io::Result<String> {
        let quoted = |text: String| serde_json::Value::from(text).to_string();
        if let Some(selection) = self.selection {
            self.give("selection.json", &selection.for_node(self.root).to_string())?;
        }
        let shim = self.give("report.cjs", NODE_SHIM)?;
        let mut options = format!("--require {}", quoted(shim.display().to_string()));
        let commands = commands_of(check);
        let Some(words) = commands.iter().find(|words| words.contains(&"--test")) else {
            return Ok(options);
        };
        let has = |option: &str| words.iter().any(|word| word.split('=').next() == Some(option));
        // Node.js wants as many destinations as reporters.
        options += " --test-reporter=tap";
        if has("--test-reporter") {
            options += &format!(" --test-reporter-destination={}", quoted(self.file("node.tap")));
            if !has("--test-reporter-destination") {
                options += " --test-reporter-destination=stdout";
            }
        }
        Ok(options)
    }

    /// The variable `GOFLAGS` would replace what `go env -w` saved and what a Makefile sets unless it is
    /// set. So, unless the person has it, Go gets a copy of their settings with our flags added.
    fn for_go(&self, environment: Environment) -> io::Result<Environment> {
        let mut flags = "-v".to_owned();
        if let Some(pattern) = self.selection.and_then(Selection::for_go) {
            flags += &format!(" -run={pattern}");
        }
        if environment.get("GOFLAGS").is_some_and(|own| !own.is_empty()) {
            return Ok(environment.with_one_more("GOFLAGS", &flags));
        }
        let saved = fs::read_to_string(saved_go_settings(&environment)).unwrap_or_default();
        let own = saved.lines().rev().find_map(|line| line.strip_prefix("GOFLAGS="));
        let settings = format!("{saved}\nGOFLAGS={} {flags}\n", own.unwrap_or_default());
        Ok(environment.with("GOENV", self.give("go.env", &settings)?))
    }

    /// A runner that the command names itself can be given options too.
    fn with_options(&self, command: &Command) -> Command {
        let Some(mut call) = Invocation::of(command) else { return command.clone() };
        let junit = self.file("junit.xml");
        match call.runner {
            Runner::Pytest => call.add(self.for_pytest()),
            Runner::Unittest => call.replace(&["-f", "--failfast", "-q"], &["-v"]),
            Runner::Django => call.replace(&["--failfast"], &["-v2"]),
            Runner::Cargo | Runner::Nextest => call
                .replace(&["--no-fail-fast", "--fail-fast", "-q", "--quiet"], &["--no-fail-fast"]),
            Runner::Go => call.replace(&["-failfast"], &[]),
            Runner::Maven => call.add(["--fail-at-end"]),
            Runner::Gradle => call.replace(&["--continue"], &["--continue"]),
            Runner::Phpunit => call.replace(&["--stop-on-failure"], &["--log-junit", &junit]),
            Runner::Deno => call.replace(&["--fail-fast"], &["--junit-path", &junit]),
            Runner::Dart => {
                let reporter = format!("json:{}", self.file("report.dart"));
                call.replace(&["--fail-fast"], &["--file-reporter", &reporter]);
            }
            Runner::Dotnet => call.add(["--logger", "trx", "--results-directory", &self.file("")]),
            Runner::Mix => call.replace(&["--trace"], &["--trace"]),
            Runner::Rails => call.replace(&["-f", "--fail-fast"], &["-v"]),
            Runner::Bazel | Runner::Rspec => {}
        }
        if let Some(selection) = self.selection {
            selection.narrow(&mut call);
        }
        call.command
    }
}

fn saved_go_settings(environment: &Environment) -> PathBuf {
    let variable =
        |name| environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = env::home_dir().unwrap_or_default();
    let folder = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))
    };
    variable("GOENV").unwrap_or_else(|| folder.join("go/env"))
}
