//! A run's last words: text that says what to type next, and for `--json` one object.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::unistd::dup2_stdout;
use serde_json::{Value, json};

use super::args::{RunFlags, ScreenArgs};
use super::output;
use crate::config::Settings;
use crate::launch::OpenRun;
use crate::process;
use crate::protocol::{Ending, RunKind, Section, Setup};
use crate::run::{RunFolder, Store};
use crate::ui::{self, next_commands};

pub(super) fn start_and_report(
    setup: Setup,
    settings: &Settings,
    flags: &RunFlags,
    screen: &ScreenArgs,
) -> Result<ExitCode> {
    let store = Store::of(settings)?;
    drive_and_report(OpenRun::start(setup, settings, &store)?, flags, screen)
}

pub(super) fn drive_and_report(
    run: OpenRun,
    flags: &RunFlags,
    screen: &ScreenArgs,
) -> Result<ExitCode> {
    let (folder, kind) = (run.folder.clone(), run.kind);
    let started = json!({ "run": folder.id });
    go_to_the_background(flags, started, &folder.id, &folder.output())?;
    let json = JsonOutput::reserve(flags)?;
    let ending = run.drive(flags.front_ends(screen))?;
    print_ending(&ending, next_steps(&folder, kind, Some(&ending)), screen.plain);
    json.print(&object(&folder, &ending))?;
    Ok(ExitCode::from(ending.exit_code))
}

/// With `--detach`, prints what has `started`, as JSON or as `text`, and then writes only to the log.
pub(super) fn go_to_the_background(
    flags: &RunFlags,
    mut started: Value,
    text: &str,
    log: &Path,
) -> Result<()> {
    if !process::is_in_background() {
        return Ok(());
    }
    (started["schemaVersion"], started["status"], started["log"]) =
        (json!(1), json!("running"), json!(log));
    if flags.json {
        output::json(&started)?
    } else {
        output::line(text)?
    };
    if !flags.json && io::stderr().is_terminal() {
        let _ = writeln!(
            io::stderr(),
            "The run is in the background. Run `dev-agent` to follow it and answer its questions."
        );
    }
    process::leave_the_terminal(log).with_context(|| format!("cannot write {}", log.display()))
}

/// After the full screen, a person gets it in brief, and wrapped between words.
pub(super) fn print_ending(ending: &Ending, next: Section, plain: bool) {
    let is_for_a_person = !plain && ui::suits_the_screen();
    let told =
        if is_for_a_person && !ending.brief.is_empty() { &ending.brief } else { &ending.report };
    let told = if is_for_a_person { ui::wrapped(told) } else { told.clone() };
    print(&[told, vec![next]].concat());
}

pub(super) fn print(report: &[Section]) {
    // After a hang-up there is no terminal to print on, and the exit code still holds.
    let _ = output::line("").and_then(|()| output::sections(report));
}

/// With `--json`, the real standard output. All else is printed on standard error meanwhile.
pub(super) struct JsonOutput(Option<OwnedFd>);

impl JsonOutput {
    pub(super) fn reserve(flags: &RunFlags) -> Result<Self> {
        let divert = || {
            let real = io::stdout().as_fd().try_clone_to_owned()?;
            dup2_stdout(io::stderr())?;
            io::Result::Ok(real)
        };
        let real = flags.json.then(divert).transpose();
        Ok(Self(real.context("cannot keep standard output for --json")?))
    }

    pub(super) fn print(self, object: &Value) -> Result<()> {
        let Some(real) = self.0 else { return Ok(()) };
        // Whatever could not be written was for a standard error that has gone.
        let _ = io::stdout().flush();
        dup2_stdout(real).context("cannot write to standard output")?;
        output::json(object)
    }
}

fn object(folder: &RunFolder, ending: &Ending) -> Value {
    let mut object = json!({ "schemaVersion": 1, "run": folder.id, "status": ending.status });
    if let Some(answer) = &ending.answer {
        object["answer"] = json!(answer);
    }
    if let Some(flow) = &ending.flow {
        (object["summary"], object["commit"], object["steps"]) =
            (json!(flow.summary), json!(flow.commit), json!(flow.steps));
        if let Some(pull) = &flow.pull {
            object["pullRequest"] = json!(pull);
        }
    }
    object
}

pub(super) fn next_steps(folder: &RunFolder, kind: RunKind, ending: Option<&Ending>) -> Section {
    next_commands(crate::view::next_steps(folder.short_id(), kind, ending))
}
