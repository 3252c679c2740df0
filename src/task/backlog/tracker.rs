//! `--next` and `--finish`: the person's own commands, which are the only children that keep the
//! GitHub token.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::job::Job;
use crate::process::{Environment, Launch, Stream};
use crate::protocol::Command;
use crate::text::truncate_start;

const OUTPUT_LIMIT: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_mins(5);

/// The commands that list and close tickets somewhere other than a folder.
pub(super) struct Tracker {
    pub(super) next: Option<Command>,
    pub(super) finish: Option<Command>,
    pub(super) dir: PathBuf,
    pub(super) environment: Environment,
    /// Cancelled by a signal.
    pub(super) job: Job,
}

impl Tracker {
    /// The tickets that are open, the next one first.
    pub(super) fn list(&self) -> Result<Vec<String>> {
        let Some(next) = &self.next else { return Ok(Vec::new()) };
        let output = self.run("--next", next)?;
        let lines = output.trim_start_matches('\u{feff}').lines().map(str::trim);
        Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
    }

    /// Tells the tracker that `ticket` has landed.
    pub(super) fn finish(&self, ticket: &str) -> Result<()> {
        let Some(finish) = &self.finish else { return Ok(()) };
        let argv = finish.argv.iter().map(String::as_str).chain([ticket]);
        self.run("--finish", &Command::new(argv)).map(drop)
    }

    /// Runs the `command` that was given with `flag`, and returns what it printed.
    fn run(&self, flag: &str, command: &Command) -> Result<String> {
        let launch = Launch {
            argv: &command.argv,
            dir: &self.dir,
            environment: &self.environment,
            input: "",
            merge_streams: false,
            timeout: TIMEOUT,
        };
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let outcome = launch.run(&self.job, |stream, bytes| {
            let buffer = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
            buffer.extend_from_slice(bytes);
            if buffer.len() > OUTPUT_LIMIT {
                buffer.truncate(OUTPUT_LIMIT + 1);
                self.job.cancel();
            }
        });

        ensure!(
            stdout.len().max(stderr.len()) <= OUTPUT_LIMIT,
            "{flag} `{command}` printed over 1 MiB; have it print less"
        );
        let exit = outcome.exit;
        if !exit.is_success() {
            let stderr = truncate_start(String::from_utf8_lossy(&stderr).trim(), 600);
            let message =
                format!("{flag} `{command}` failed ({exit}); fix it, and deliver again. {stderr}");
            bail!("{}", message.trim_end());
        }
        Ok(String::from_utf8_lossy(&stdout).into_owned())
    }
}
