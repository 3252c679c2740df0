//! Driving a run, and its last words: text that says what to type next, and for `--json` one object.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::unistd::dup2_stdout;
use serde_json::{Value, json};

use super::output;
use crate::protocol::{Ending, RunKind, Section};
use crate::run::RunFolder;
use crate::task::OpenRun;
use crate::ui::{self, FrontEnds, next_commands};
use crate::{process, view};

/// How a run or a backlog is shown.
#[derive(Clone, Copy)]
pub(super) struct Reporting {
    pub(super) front_ends: FrontEnds,
    /// Standard output gets one JSON object, and nothing else.
    pub(super) json: bool,
}

/// Drives `run` to its end, prints how it ended, and gives its exit code.
pub(super) fn drive(run: OpenRun, reporting: Reporting) -> Result<ExitCode> {
    let folder = run.folder.clone();
    let kind = run.kind;
    if process::is_in_background() {
        go_to_the_background(reporting, json!({ "run": folder.id }), &folder.id, &folder.output())?;
    }
    let json = JsonOutput::reserve(reporting)?;
    let ending = run.drive(reporting.front_ends)?;
    print_ending(&ending, next_steps(&folder, kind, Some(&ending)), reporting.front_ends.plain);
    json.print(&ending_as_json(&folder, &ending))?;
    Ok(ExitCode::from(ending.exit_code))
}

/// For `--detach`: prints what has `started`, as JSON or as `text`, and then writes only to `log`.
pub(super) fn go_to_the_background(
    reporting: Reporting,
    mut started: Value,
    text: &str,
    log: &Path,
) -> Result<()> {
    if reporting.json {
        started["schemaVersion"] = json!(1);
        started["status"] = json!("running");
        started["log"] = json!(log);
        output::json(&started)?;
    } else {
        output::line(text)?;
        if io::stderr().is_terminal() {
            let _ = writeln!(
                io::stderr(),
                "The run is in the background. Run `dev-agent` to follow it and answer its questions."
            );
        }
    }
    process::leave_the_terminal(log).with_context(|| format!("cannot write {}", log.display()))
}

/// Prints how a run ended. After the full screen, a person gets it in brief, wrapped between words.
pub(super) fn print_ending(ending: &Ending, next: Section, plain: bool) {
    let mut sections = if plain || !ui::can_use_full_screen() {
        ending.report.clone()
    } else if ending.brief.is_empty() {
        ui::wrapped(&ending.report)
    } else {
        ui::wrapped(&ending.brief)
    };
    sections.push(next);
    print(&sections);
}

/// Prints a closing report, after a blank line.
pub(super) fn print(report: &[Section]) {
    // After a hang-up there is no terminal to print on, and the exit code still holds.
    let _ = output::line("").and_then(|()| output::sections(report));
}

/// With `--json`, the real standard output. All else is printed on standard error meanwhile.
pub(super) struct JsonOutput(Option<OwnedFd>);

impl JsonOutput {
    /// Sets standard output aside, if JSON is asked for.
    pub(super) fn reserve(reporting: Reporting) -> Result<Self> {
        if !reporting.json {
            return Ok(Self(None));
        }
        let real = divert_stdout().context("cannot keep standard output for --json")?;
        Ok(Self(Some(real)))
    }

    /// Prints `object` on the real standard output, if that was set aside.
    pub(super) fn print(self, object: &Value) -> Result<()> {
        let Some(real) = self.0 else { return Ok(()) };
        // Whatever could not be written was for a standard error that has gone.
        let _ = io::stdout().flush();
        dup2_stdout(real).context("cannot write to standard output")?;
        output::json(object)
    }
}

fn divert_stdout() -> io::Result<OwnedFd> {
    let real = io::stdout().as_fd().try_clone_to_owned()?;
    dup2_stdout(io::stderr())?;
    Ok(real)
}

fn ending_as_json(folder: &RunFolder, ending: &Ending) -> Value {
    let mut object = json!({ "schemaVersion": 1, "run": folder.id, "status": ending.status });
    if let Some(answer) = &ending.answer {
        object["answer"] = json!(answer);
    }
    if let Some(flow) = &ending.flow {
        object["summary"] = json!(flow.summary);
        object["commit"] = json!(flow.commit);
        object["steps"] = json!(flow.steps);
        if let Some(pull) = &flow.pull {
            object["pullRequest"] = json!(pull);
        }
    }
    object
}

/// The commands that a person may want next.
pub(super) fn next_steps(folder: &RunFolder, kind: RunKind, ending: Option<&Ending>) -> Section {
    next_commands(view::next_steps(folder.short_id(), kind, ending))
}
