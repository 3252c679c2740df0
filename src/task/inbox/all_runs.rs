//! The inbox as a front end sees it. Each act is what a command would do, and most run that command.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::rows;
use super::scan::Scanner;
use crate::config::Settings;
use crate::diagnostics;
use crate::process::{Environment, Tool};
use crate::run::{Remote, Store, journal};
use crate::view::{Act, FrontEnd, Listing, Port, Runs};

/// The list of all runs, and what a person can do to them.
pub(crate) struct Inbox {
    store: Store,
    settings: Settings,
    /// The repository that a new task is for.
    here: Option<PathBuf>,
    scanner: Mutex<Scanner>,
}

impl Runs for Inbox {
    fn list(&self) -> Listing {
        let listing = match self.scanner().scan(&self.store) {
            Ok(entries) => rows::listing(entries),
            Err(error) => Listing { totals: vec![format!("{error:#}")], ..Listing::default() },
        };
        Listing { title: "Inbox".into(), here: self.here.clone(), ..listing }
    }

    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()> {
        self.remote(id)?.attach(self.settings.masker(), open)
    }

    fn describe(&self, id: &str) -> Result<String> {
        own_command(&["show", "--", id], None)
    }

    fn act(&self, act: Act, id: &str, text: &str) -> Result<String> {
        let done = self.carry_out(act, id, text.trim());
        self.scanner().look_again_at(id);
        done
    }
}

impl Inbox {
    /// The inbox of the user's own runs. It can start a task only `here`.
    pub(crate) fn new(settings: &Settings, here: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            store: Store::of(settings)?,
            settings: settings.clone(),
            here,
            scanner: Mutex::default(),
        })
    }

    fn scanner(&self) -> MutexGuard<'_, Scanner> {
        self.scanner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remote(&self, id: &str) -> Result<Remote> {
        self.store.find(Some(id), &self.settings).map(Remote)
    }

    /// Does `act`, and gives the line that tells the person of it.
    fn carry_out(&self, act: Act, id: &str, text: &str) -> Result<String> {
        self.store.refuse_an_agent("inbox")?;
        if matches!(act, Act::Start | Act::FollowUp) {
            ensure!(!text.is_empty(), "say what should be done");
        }
        match act {
            Act::Start => self.start(text),
            Act::Resume => {
                let resumed = own_command(&["resume", "--detach", "--", id], None)?;
                Ok(format!("Resumed run {}.", short(&resumed)))
            }
            Act::FollowUp => {
                let note = format!("--note={text}");
                let told = own_command(&["resume", "--detach", &note, "--", id], None)?;
                Ok(format!("Run {} has your note.", short(&told)))
            }
            Act::Stop => {
                self.remote(id)?.stop()?;
                Ok(format!("Stopped run {}. Its edits are kept.", short(id)))
            }
            Act::Discard => self.discard(id),
        }
    }

    fn start(&self, task: &str) -> Result<String> {
        let here =
            self.here.as_deref().context("a new task needs a repository; open the inbox in one")?;
        // A checkout has room for one run.
        if self.store.is_busy(here) {
            let id = own_command(&["run", "--detach", "--worktree", "--", task], Some(here))?;
            return Ok(format!(
                "Started run {}, in a worktree, since another run has the checkout.",
                short(&id)
            ));
        }
        let id = own_command(&["run", "--detach", "--", task], Some(here))?;
        Ok(format!("Started run {}.", short(&id)))
    }

    fn discard(&self, id: &str) -> Result<String> {
        let folder = self.store.find(Some(id), &self.settings)?;
        ensure!(!journal::is_live(&folder.journal()), "the run is still going; stop it first");
        folder.discard().context("cannot write to the run's folder")?;
        let id = short(id);
        Ok(format!(
            "Run {id} has left the inbox. Its edits are kept, and `dev-agent show {id}` still shows it."
        ))
    }
}

fn short(id: &str) -> String {
    id.chars().take(8).collect()
}

/// What `dev-agent` prints for these words.
fn own_command(words: &[&str], dir: Option<&Path>) -> Result<String> {
    let dir = dir.unwrap_or(Path::new("/"));
    let output = crate::process::installed_program()
        .and_then(|program| Tool::new(program, dir, &Environment::default()).args(words).run())
        .context("cannot run dev-agent; if it was moved, open the inbox again")?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let lines = stderr.lines().filter(|line| !line.starts_with(diagnostics::NOTICE));
        let error = lines.collect::<Vec<_>>().join("\n");
        bail!("{}", error.trim_start_matches("dev-agent: ").trim_end());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
