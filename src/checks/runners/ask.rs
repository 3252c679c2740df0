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
const INPUTS: &str = "given";
/// With one of these set, Bun names no test that passes.
const BUN_QUIET_VARIABLES: [&str; 3] = ["CLAUDECODE", "AGENT", "REPL_ID"];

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
    /// Returns the command and the variables with which `check` does as it is asked.
    pub(crate) fn of(
        &self,
        check: &Check,
        mut environment: Environment,
    ) -> io::Result<(Command, Environment)> {
        fs::create_dir_all(self.reports.join(INPUTS))?;
        let rspec = ["--no-fail-fast", "-fp", "-fj", "--out", &self.report_path("report.rspec")];
        environment = environment
            .with_one_more("PYTEST_ADDOPTS", &Command::new(self.for_pytest()).to_string())
            .with_one_more("NODE_OPTIONS", &self.for_node(check)?)
            .with_one_more("SPEC_OPTS", &Command::new(rspec).to_string())
            .with_one_more("TESTOPTS", "-v")
            .with("NEXTEST_STATUS_LEVEL", "skip")
            .with("DEV_AGENT_REPORTS", self.reports);
        if commands_of(check).concat().contains(&"bun") {
            for name in BUN_QUIET_VARIABLES {
                environment = environment.without(name);
            }
        }
        Ok((self.with_options(&check.command), self.for_go(environment)?))
    }

    fn report_path(&self, name: &str) -> String {
        self.reports.join(name).display().to_string()
    }

    /// Writes a file for a runner to read, and returns its path.
    fn write_input(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.reports.join(INPUTS).join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn for_pytest(&self) -> Vec<String> {
        let mut options = vec![
            format!("--junitxml={}", self.report_path("pytest.xml")),
            "--maxfail=0".into(),
            "--continue-on-collection-errors".into(),
        ];
        if let Some(selection) = self.selection {
            options.extend(selection.for_pytest());
        }
        options
    }

    /// Returns the `NODE_OPTIONS` that load our shim, and that have Node's own runner print TAP.
    fn for_node(&self, check: &Check) -> io::Result<String> {
        let quoted = |text: String| serde_json::Value::from(text).to_string();
        if let Some(selection) = self.selection {
            self.write_input("selection.json", &selection.for_node(self.root).to_string())?;
        }
        let shim = self.write_input("report.cjs", NODE_SHIM)?;
        let mut options = format!("--require {}", quoted(shim.display().to_string()));

        let commands = commands_of(check);
        let Some(words) = commands.iter().find(|words| words.contains(&"--test")) else {
            return Ok(options);
        };
        let has = |option: &str| words.iter().any(|word| word.split('=').next() == Some(option));
        // Node.js wants as many destinations as reporters.
        options += " --test-reporter=tap";
        if has("--test-reporter") {
            options +=
                &format!(" --test-reporter-destination={}", quoted(self.report_path("node.tap")));
            if !has("--test-reporter-destination") {
                options += " --test-reporter-destination=stdout";
            }
        }
        Ok(options)
    }

    /// Adds to `environment` the flags that have Go name each test, and run only the selected ones.
    fn for_go(&self, environment: Environment) -> io::Result<Environment> {
        let mut flags = "-v".to_owned();
        if let Some(pattern) = self.selection.and_then(Selection::for_go) {
            flags += &format!(" -run={pattern}");
        }
        if environment.get("GOFLAGS").is_some_and(|own| !own.is_empty()) {
            return Ok(environment.with_one_more("GOFLAGS", &flags));
        }

        // Setting `GOFLAGS` would replace what `go env -w` saved, and a Makefile's default for it. So Go
        // gets a copy of the person's settings with our flags added.
        let saved = fs::read_to_string(saved_go_settings(&environment)).unwrap_or_default();
        let own = saved.lines().rev().find_map(|line| line.strip_prefix("GOFLAGS="));
        let settings = format!("{saved}\nGOFLAGS={} {flags}\n", own.unwrap_or_default());
        Ok(environment.with("GOENV", self.write_input("go.env", &settings)?))
    }

    /// Adds to `command` the options that make it report, if it names its runner itself.
    fn with_options(&self, command: &Command) -> Command {
        let Some(mut call) = Invocation::of(command) else { return command.clone() };
        let junit = self.report_path("junit.xml");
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
                let reporter = format!("json:{}", self.report_path("report.dart"));
                call.replace(&["--fail-fast"], &["--file-reporter", &reporter]);
            }
            Runner::Dotnet => {
                call.add(["--logger", "trx", "--results-directory", &self.report_path("")]);
            }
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

/// Returns the path of the file that `go env -w` writes.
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
