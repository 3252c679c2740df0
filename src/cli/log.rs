//! Turning the diagnostic log on, and giving it the keys to mask.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::spellings::has_flag;
use crate::config::{self, Settings};
use crate::run::Store;
use crate::text::safe_line;
use crate::{diagnostics, process};

/// Starts the log if `DEV_AGENT_LOG` asks for one, and says where it is.
pub(super) fn start_if_asked(arguments: &[OsString]) -> Result<()> {
    if !config::wants_a_debug_log()? {
        return Ok(());
    }
    let settings = Settings::from_environment();
    let path = Store::of(&settings)?.new_diagnostic_log()?;
    diagnostics::start(&path).with_context(|| format!("cannot write {}", path.display()))?;
    // An env file holds more keys. It can be a pipe, so the log waits for the command to read it.
    if !has_flag(arguments, "--env-file") {
        diagnostics::mask_with(|| settings.cautious_masker());
    }
    let shown = safe_line(&path.display().to_string());
    let _ = writeln!(io::stderr(), "{}{shown}", diagnostics::NOTICE);
    tracing::debug!(
        version = env!("CARGO_PKG_VERSION"),
        dir = %std::env::current_dir().unwrap_or_default().display(),
        arguments = %process::words_for_the_log(arguments),
        "command started"
    );
    Ok(())
}

/// Reads the settings of a command that takes `--env-file`, and lets the log mask that file's keys.
pub(super) fn load_settings(env_file: Option<&Path>) -> Result<Settings> {
    let settings = Settings::load(env_file)?;
    diagnostics::mask_with(|| settings.cautious_masker());
    Ok(settings)
}

/// Logs how the command ended, and writes any lines that were still waiting for the settings.
pub(super) fn finish(error: Option<&anyhow::Error>) {
    if let Some(error) = error {
        tracing::debug!(error = %format_args!("{error:#}"), "command failed");
    } else {
        tracing::debug!("command ended");
    }
    diagnostics::mask_with(|| Settings::from_environment().cautious_masker());
}
