//! Writing a text in the person's own editor.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};

use crate::job::Job;
use crate::process::{Environment, foreground};
use crate::protocol::Command;
use crate::text::file;
use crate::ui::ui_channel::ANSWER_BYTES;

/// Runs the editor on the real terminal, and returns what was saved.
pub(super) fn edit(
    text: &str,
    dir: &Path,
    environment: &Environment,
    job: &Job,
) -> anyhow::Result<String> {
    let mut settings = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = settings.find(|line| !line.trim().is_empty()).unwrap_or("vi".into());
    let mut command = Command::parse(&editor).map_err(|why| anyhow!("Check $EDITOR: {why}"))?;

    let mut draft = tempfile::Builder::new().prefix("dev-agent-").suffix(".md").tempfile()?;
    draft.write_all(text.as_bytes())?;
    command.argv.push(draft.path().to_string_lossy().into_owned());
    let status = foreground(&command.argv, dir, environment, job)
        .with_context(|| format!("`{editor}` did not start, so set $EDITOR to your editor"))?;
    ensure!(status.success(), "`{editor}` failed ({status}), so the text is as it was.");

    match file::read(draft.path(), ANSWER_BYTES) {
        Ok(text) => Ok(text.trim_end().to_owned()),
        Err(cause) => {
            let (_, path) = draft.keep()?;
            Err(anyhow!(
                "The text could not be used, as {cause}. It is kept in {}.",
                path.display()
            ))
        }
    }
}
