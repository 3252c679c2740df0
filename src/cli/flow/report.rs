//! A workflow's last words: text that says what to type next, or one JSON object.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::unistd::dup2_stdout;
use serde_json::{Value, json};

use crate::cli::orchestrate::report;
use crate::cli::output;
use crate::protocol::{Ending, Section, Status};
use crate::run::RunFolder;
use crate::ui::next_commands;

/// Make it before the run starts. With `json`, all that is printed until it finishes goes to
/// standard error.
pub(in crate::cli) struct Reporter {
    real_stdout: Option<OwnedFd>,
}

impl Reporter {
    pub(in crate::cli) fn new(json: bool) -> Result<Self> {
        let divert = || {
            let real = io::stdout().as_fd().try_clone_to_owned()?;
            dup2_stdout(io::stderr())?;
            io::Result::Ok(real)
        };
        let real_stdout = json.then(divert).transpose();
        Ok(Self { real_stdout: real_stdout.context("cannot keep standard output for --json")? })
    }

    pub(in crate::cli) fn finish(self, folder: &RunFolder, ending: &Ending) -> Result<ExitCode> {
        let code = report(ending, next_steps(folder, Some(ending.status)));
        self.print(&object(folder, ending))?;
        Ok(code)
    }

    /// Prints nothing without `json`.
    pub(super) fn print(self, object: &Value) -> Result<()> {
        let Some(real) = self.real_stdout else { return Ok(()) };
        // Whatever could not be written was for a standard error that has gone.
        let _ = io::stdout().flush();
        dup2_stdout(real).context("cannot write to standard output")?;
        output::json(object)
    }
}

fn object(folder: &RunFolder, ending: &Ending) -> Value {
    let flow = ending.flow.clone().unwrap_or_default();
    json!({
        "schemaVersion": 1,
        "run": folder.id,
        "status": ending.status,
        "summary": flow.summary,
        "commit": flow.commit,
        "steps": flow.steps,
    })
}

/// A run that was killed has no status.
pub(in crate::cli) fn next_steps(folder: &RunFolder, status: Option<Status>) -> Section {
    let id = folder.short_id();
    let first = match status {
        Some(Status::Pass) => {
            (format!("verify {id}"), "prove that this is still the tree that passed")
        }
        Some(Status::Fail) => {
            (format!("resume {id} --note TEXT"), "try again, with a word to the builder")
        }
        _ => (format!("resume {id}"), "go on from here"),
    };
    next_commands([
        first,
        (format!("show {id}"), "see each step, finding and cost"),
        (format!("show {id} --diff"), "see what changed"),
    ])
}
