//! The one place that prints an error and picks its exit code.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use serde_json::json;

use super::args::Cli;
use super::spellings::before_separator;
use crate::config::Settings;
use crate::protocol::EvaluationFailure;
use crate::text::safe;

/// The command was written wrongly, or names an invalid file. It exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Usage(String);

impl Usage {
    /// For what the usage line would not explain, such as a mistake in a file.
    pub(super) fn bare(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Adds the usage line.
    pub(super) fn new(message: impl std::fmt::Display) -> Self {
        Self(format!("{message}\n\n{}", Cli::command().render_usage()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(super) struct NotEvaluated(pub(super) EvaluationFailure);

pub(super) fn report(error: &anyhow::Error, arguments: &[OsString]) -> ExitCode {
    let (kind, code) = if error.is::<Usage>() { ("usage", 2) } else { ("operational", 1) };
    // A message can quote an argument, and a key can be pasted into the wrong place.
    let masker = Settings::load(None).map(|settings| settings.masker()).unwrap_or_default();
    let message = safe(&masker.mask(&format!("{error:#}")));
    let text = if before_separator(arguments).any(|argument| argument == "--json") {
        let mut details = json!({ "kind": kind, "message": message });
        if let Some(NotEvaluated(failure)) = error.downcast_ref() {
            details["failure"] = json!(failure.diagnostic);
        }
        json!({ "schemaVersion": 1, "status": "error", "error": details, "exitCode": code })
            .to_string()
    } else {
        format!("dev-agent: {message}")
    };
    // With stderr closed too, the exit code is all that is left to say.
    let _ = writeln!(io::stderr(), "{text}");
    ExitCode::from(code)
}
