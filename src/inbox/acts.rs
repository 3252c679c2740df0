//! What a person can do from the inbox. Each is what a command would do, and most run that command.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Inbox;
use crate::process::{Environment, Tool};
use crate::run::journal;
use crate::view::Act;

impl Inbox {
    pub(super) fn carry_out(&self, act: Act, id: &str, text: &str) -> Result<String> {
        self.store.refuse_an_agent("inbox")?;
        ensure!(
            !text.is_empty() || !matches!(act, Act::Start | Act::FollowUp),
            "say what should be done"
        );
        let short = |id: &str| id.chars().take(8).collect::<String>();
        Ok(match act {
            Act::Start => {
                let here = self
                    .here
                    .as_deref()
                    .context("a new task needs a repository; open the inbox in one")?;
                // A checkout has room for one run.
                let apart = self.store.is_busy(here).then_some("--worktree");
                let words: Vec<_> =
                    ["run", "--detach"].into_iter().chain(apart).chain(["--", text]).collect();
                let id = self.own_command(&words, Some(here))?;
                let place =
                    apart.map_or("", |_| ", in a worktree, since another run has the checkout");
                format!("Started run {}{place}.", short(&id))
            }
            Act::Resume => format!(
                "Resumed run {}.",
                short(&self.own_command(&["resume", "--detach", "--", id], None)?)
            ),
            Act::FollowUp => {
                let words = ["resume", "--detach", &format!("--note={text}"), "--", id];
                format!("Run {} has your note.", short(&self.own_command(&words, None)?))
            }
            Act::Stop => {
                self.remote(id)?.stop()?;
                format!("Stopped run {}. Its edits are kept.", short(id))
            }
            Act::Discard => {
                let folder = self.remote(id)?.0;
                ensure!(
                    !journal::is_live(&folder.journal()),
                    "the run is still going; stop it first"
                );
                folder.discard().context("cannot write to the run's folder")?;
                format!(
                    "Run {0} has left the inbox. Its edits are kept, and `dev-agent show {0}` still shows it.",
                    short(id)
                )
            }
        })
    }

    /// What `dev-agent` prints for these words.
    pub(super) fn own_command(&self, words: &[&str], dir: Option<&Path>) -> Result<String> {
        let run = || {
            let tool = Tool::new(
                std::env::current_exe()?,
                dir.unwrap_or(Path::new("/")),
                &Environment::default(),
            );
            tool.args(words).run()
        };
        let output =
            run().context("cannot run dev-agent; if it was upgraded, open the inbox again")?;
        if !output.status.success() {
            bail!(
                "{}",
                String::from_utf8_lossy(&output.stderr)
                    .trim_start_matches("dev-agent: ")
                    .trim_end()
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
