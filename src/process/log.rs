//! What the diagnostic log says of a child. It never gets a child's variables, input or output.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

use super::keeper::exit_of;

/// A child whose start has been logged. It holds nothing while the log is off.
pub(super) struct LoggedChild(Option<Start>);

struct Start {
    argv: String,
    dir: String,
    time: Instant,
}

impl LoggedChild {
    /// Logs that a child starts, so that one which hangs is in the log too.
    pub(super) fn starting(argv: impl IntoIterator<Item: AsRef<OsStr>>, dir: &Path) -> Self {
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return Self(None);
        }
        let argv = words_for_the_log(argv);
        let dir = dir.display().to_string();
        tracing::debug!(%dir, %argv, "child started");
        Self(Some(Start { argv, dir, time: Instant::now() }))
    }

    /// Logs how it ended, and how long it took.
    pub(super) fn ended(self, how: &dyn Display) {
        if let Some(Start { argv, dir, time }) = self.0 {
            let ms = time.elapsed().as_millis();
            tracing::debug!(ms, %dir, %argv, "child ended ({how})");
        }
    }

    /// Does what [`Self::ended`] does, for a child with no keeper to say how.
    pub(super) fn exited(self, status: Result<ExitStatus, &io::Error>) {
        match status {
            Ok(status) => self.ended(&exit_of(status)),
            Err(error) => self.ended(error),
        }
    }
}

/// Joins `words` into a command line for the log. Nothing is escaped, so that the log still
/// recognises a key.
pub(crate) fn words_for_the_log(words: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let mut shown = Vec::new();
    for word in words {
        let word = word.as_ref().to_string_lossy();
        if word.is_empty() || word.contains(char::is_whitespace) {
            shown.push(format!("\"{word}\""));
        } else {
            shown.push(word.into_owned());
        }
    }
    shown.join(" ")
}
