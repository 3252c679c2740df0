//! The one place that prints an error and picks its exit code.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde_json::json;

use super::spellings::has_flag;
use crate::config::Settings;
use crate::protocol::EvaluationFailure;
use crate::task::Usage;
use crate::text::safe;
use crate::ui::wrapped_text;

/// The decision model gave no usable answer. With `--json`, the error has its diagnostic.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(super) struct NotEvaluated(pub(super) EvaluationFailure);

/// Prints `error`, and gives the exit code. `command` is the whole command line, for its usage line.
pub(super) fn report(
    error: &anyhow::Error,
    arguments: &[OsString],
    mut command: clap::Command,
) -> ExitCode {
    let usage = error.downcast_ref::<Usage>();
    let kind = if usage.is_some() { "usage" } else { "operational" };
    let code = if usage.is_some() { 2 } else { 1 };
    let mut message = format!("{error:#}");
    if usage.is_some_and(|usage| usage.needs_the_usage_line) {
        message += &format!("\n\n{}", command.render_usage());
    }
    // A message can quote an argument, and a key can be pasted into the wrong place.
    let masker = Settings::from_environment().cautious_masker();
    let message = safe(&masker.mask(&message));
    let text = if has_flag(arguments, "--json") {
        let mut details = json!({ "kind": kind, "message": message });
        if let Some(NotEvaluated(failure)) = error.downcast_ref() {
            details["failure"] = json!(failure.diagnostic);
        }
        json!({ "schemaVersion": 1, "status": "error", "error": details, "exitCode": code })
            .to_string()
    } else if io::stderr().is_terminal() {
        wrapped_text(&format!("dev-agent: {message}"))
    } else {
        format!("dev-agent: {message}")
    };
    // With stderr closed too, the exit code is all that is left to say.
    let _ = writeln!(io::stderr(), "{text}");
    ExitCode::from(code)
}
