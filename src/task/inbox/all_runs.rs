//! The inbox as a front end sees it. Each act is what a command would do, and most run that command.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::scan::Scanner;
use super::tasks::tasks;
use super::{rows, tickets};
use crate::config::Settings;
use crate::diagnostics;
use crate::process::{Environment, Tool, installed_program};
use crate::protocol::Span;
use crate::run::{Remote, RunFolder, SavedTrees, Store, journal};
use crate::task::backlog_record::BacklogRecord;
use crate::task::saved::SavedRun;
use crate::text::short_id;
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
            Ok(entries) => rows::listing(&entries, BacklogRecord::all(&self.store)),
            Err(error) => Listing { totals: vec![format!("{error:#}")], ..Listing::default() },
        };
        Listing { title: "Inbox".into(), here: self.here.clone(), ..listing }
    }

    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()> {
        self.remote(id)?.attach(self.settings.masker(), open)
    }

    fn describe(&self, id: &str) -> Result<String> {
        run_dev_agent(&["show", "--", id], None)
    }

    fn change(&self, id: &str) -> Result<Option<(Port, Span)>> {
        let saved = SavedRun::named(Some(id), self.settings.clone())?;
        let Some((span, _)) = saved.whole_change()? else { return Ok(None) };
        let trees = SavedTrees { snapshots: saved.snapshots()?, masker: saved.masker() };
        if !span.moved() {
            return Ok(None);
        }
        let port = Port::for_reading(trees.masker.clone(), Arc::new(trees));
        Ok(Some((port, span)))
    }

    fn act(&self, act: Act, id: &str, text: &str) -> Result<String> {
        let message = self.carry_out(act, id, text.trim());
        self.scanner().look_again_at(id);
        message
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
        if let Some(name) = tickets::backlog_of(id) {
            return self.act_on_a_backlog(act, name);
        }
        match act {
            Act::Start => self.start(text),
            Act::StartAgain => {
                let new_id = run_dev_agent(&["resume", "--detach", "--afresh", "--", id], None)?;
                Ok(format!("Started the task again, as run {}.", short_id(&new_id)))
            }
            Act::Resume => {
                let resumed_id = run_dev_agent(&["resume", "--detach", "--", id], None)?;
                Ok(format!("Resumed run {}.", short_id(&resumed_id)))
            }
            Act::FollowUp => {
                let note = format!("--note={text}");
                let noted_id = run_dev_agent(&["resume", "--detach", &note, "--", id], None)?;
                Ok(format!("Run {} has your note.", short_id(&noted_id)))
            }
            Act::Stop => self.remote(id)?.stop(),
            Act::Discard => self.discard(id),
            Act::BringBack => {
                for run in self.runs_of_the_task(id)? {
                    run.bring_back().context("cannot write to the run's folder")?;
                }
                Ok(format!("Run {} is back in the inbox.", short_id(id)))
            }
        }
    }

    /// Starts a task in the background. It lands a commit of its own, so that any number can run at
    /// once.
    fn start(&self, task: &str) -> Result<String> {
        let here =
            self.here.as_deref().context("a new task needs a repository; open the inbox in one")?;
        let id = run_dev_agent(&["run", "--detach", "--worktree", "--", task], Some(here))?;
        Ok(format!("Started run {}. It will land as a commit.", short_id(&id)))
    }

    fn discard(&self, id: &str) -> Result<String> {
        let runs = self.runs_of_the_task(id)?;
        let is_going = runs.iter().any(|run| journal::is_live(&run.journal()));
        ensure!(!is_going, "the run is still going; stop it first");
        for run in runs {
            run.discard().context("cannot write to the run's folder")?;
        }
        let id = short_id(id);
        Ok(format!(
            "Run {id} has left the inbox. Its edits are kept, and `dev-agent show {id}` still shows it."
        ))
    }

    /// Every run of the task that has the run `id`. The next list reads them again.
    fn runs_of_the_task(&self, id: &str) -> Result<Vec<RunFolder>> {
        let mut scanner = self.scanner();
        scanner.look_again_at(id);
        let tasks = tasks(&scanner.scan(&self.store)?);
        let task = tasks.iter().find(|task| task.runs.iter().any(|run| run.folder.id == id));
        let task = task.context("that run is gone; `dev-agent runs` lists the others")?;
        let runs: Vec<_> = task.runs.iter().map(|run| run.folder.clone()).collect();
        for run in &runs {
            scanner.look_again_at(&run.id);
        }
        Ok(runs)
    }

    /// Does `act` to all the tickets that wait in a backlog, for a row of one that has no run.
    fn act_on_a_backlog(&self, act: Act, name: &str) -> Result<String> {
        let backlog = BacklogRecord::named(&self.store, name)?;
        ensure!(!backlog.is_running(), "its backlog is running, and will come to it");
        let message = match act {
            Act::Resume => {
                run_dev_agent(&["resume", "--detach", "--backlog", name], None)?;
                "The backlog goes on. It resumes its paused tickets, and tries the failed ones again."
            }
            Act::Discard => {
                backlog.set_discarded(true)?;
                "The tickets that wait in that backlog have left the inbox. They stay in their folder."
            }
            Act::BringBack => {
                backlog.set_discarded(false)?;
                "The backlog's tickets are back in the inbox."
            }
            _ => bail!("that ticket has not started"),
        };
        Ok(message.into())
    }
}

/// Runs `dev-agent` with these arguments, and returns what it printed.
fn run_dev_agent(arguments: &[&str], dir: Option<&Path>) -> Result<String> {
    let dir = dir.unwrap_or(Path::new("/"));
    let output = installed_program()
        .and_then(|program| Tool::new(program, dir, &Environment::default()).args(arguments).run())
        .context("cannot run dev-agent; if it was moved, open the inbox again")?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let lines = stderr.lines().filter(|line| !line.starts_with(diagnostics::NOTICE));
        let error = lines.collect::<Vec<_>>().join("\n");
        bail!("{}", error.trim_start_matches("dev-agent: ").trim_end());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
