//! One turn of an agent's session, from the prompt to the stop.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::TIME_LIMIT;
use super::approval::{Approval, ProjectChecks, approved_project};
use super::reply::{OPENING, Reply, SessionMemory};
use crate::config::Settings;
use crate::files;
use crate::git::{Git, Snapshots};
use crate::job::{Job, scaled};
use crate::process::{self, Environment};
use crate::proof::{Before, Proved};
use crate::protocol::{Cause, Concessions, Snapshot, TreeId};
use crate::run::child_environment;
use crate::run::{Beside, RunFolder, Secrets, Store, forward_signals, top_level};
use crate::task::folders::{folder, project_around};
use crate::task::proving::ProofJob;
use crate::text::{file, truncate};
use crate::view::{Input, format};

const STATE: &str = "turn.json";
const STATE_LIMIT: usize = 16 << 20;
const TASK_LIMIT: usize = 4000;

/// What an agent sends to a hook.
#[derive(Deserialize)]
pub(crate) struct AgentCall {
    #[serde(default)]
    session_id: String,
    cwd: Option<PathBuf>,
    #[serde(default)]
    prompt: String,
}

/// What lasts from one call of a hook to the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    /// The tree when the prompt was sent.
    base: Option<Snapshot>,
    began: Timestamp,
    task: String,
    /// No stop has ended it. A prompt that comes meanwhile adds to it, so that no edit goes unproven.
    is_open: bool,
    /// The tree at the last stop since.
    judged: Option<TreeId>,
    #[serde(rename = "said")]
    memory: SessionMemory,
}

/// An agent's session in an approved project, which no other call of a hook has.
struct Session {
    root: PathBuf,
    folder: RunFolder,
    snapshots: Snapshots,
    turn: Turn,
    environment: Environment,
    /// The agent has ended this call, as it does when the person interrupts.
    was_interrupted: bool,
    _lock: File,
}

/// Notes the tree that a turn begins with.
pub(crate) fn note_the_tree(call: &AgentCall, settings: &Settings) -> Result<Reply> {
    let store = Store::of(settings)?;
    if call.prompt.contains(OPENING) {
        return Ok(Reply::default());
    }
    if let Some(here) = call.folder(&store)?
        && let Some(root) = approved_project(&here, &store)?
        && let Some(mut session) = Session::open(call, root, settings, &store)?
    {
        session.add_a_prompt(&call.prompt, settings)?;
    }
    Ok(Reply::default())
}

/// Proves what has changed since the prompt.
pub(crate) fn prove_the_turn(call: &AgentCall, settings: &Settings) -> Result<Reply> {
    let store = Store::of(settings)?;
    let Some(here) = call.folder(&store)? else { return Ok(Reply::default()) };
    let Some(root) = approved_project(&here, &store)? else {
        return say_how_to_approve(&ProjectChecks::of(&project_around(&here))?, &store);
    };
    let Some(mut session) = Session::open(call, root, settings, &store)? else {
        return Ok(Reply::default());
    };
    let Some(base) = session.turn.base.clone() else {
        session.begin_a_turn()?;
        session.save()?;
        return Ok(Reply::telling(
            "nothing was proven, since this turn began before the hook saw this repository; run `dev-agent prove`",
        ));
    };

    let reply = session.judge(&base, settings, &store);
    session.turn.is_open = session.was_interrupted || reply.as_ref().is_ok_and(Reply::sends_back);
    session.save()?;
    reply
}

fn say_how_to_approve(checks: &ProjectChecks, store: &Store) -> Result<Reply> {
    let cause = match checks.approval(store)? {
        Approval::None if checks.required.is_empty() => return Ok(Reply::default()),
        Approval::None => "this repository's checks are not approved",
        Approval::Outdated | Approval::Holds => "its checks have changed since you approved them",
    };
    if !checks.record_a_warning(store)? {
        return Ok(Reply::default());
    }
    Ok(Reply::telling(&format!(
        "nothing was proven, since {cause}. To have each turn proven, run `dev-agent hook install` in {}.",
        format::from_home(&checks.root)
    )))
}

impl AgentCall {
    /// Where the agent works, unless that is in no repository or the agent is one of our own workers.
    fn folder(&self, store: &Store) -> Result<Option<PathBuf>> {
        let here = folder(self.cwd.as_deref().unwrap_or(Path::new(".")))?;
        if top_level(&here).is_none() || process::is_kept(&store.mark()) {
            return Ok(None);
        }
        Ok(Some(here))
    }
}

impl Session {
    /// Locks the session and reads its state. It gives nothing if another call has the lock, as
    /// when the hook is registered twice.
    fn open(
        call: &AgentCall,
        root: PathBuf,
        settings: &Settings,
        store: &Store,
    ) -> Result<Option<Self>> {
        let name = Sha256::digest(format!("{}\0{}", call.session_id, root.display()));
        let folder = store.create_beside(Beside::Session, &hex::encode(&name[..16]))?;
        let lock = File::open(&folder.path)?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }

        let stored = file::read(&folder.path.join(STATE), STATE_LIMIT).unwrap_or_default();
        let environment = child_environment(settings);
        Ok(Some(Self {
            snapshots: folder.snapshots(&root, environment.clone())?.for_landing(),
            environment,
            was_interrupted: false,
            turn: serde_json::from_str(&stored).unwrap_or_default(),
            root,
            folder,
            _lock: lock,
        }))
    }

    /// Begins a turn with `prompt`, or adds it to the turn that is open.
    fn add_a_prompt(&mut self, prompt: &str, settings: &Settings) -> Result<()> {
        if !self.turn.is_open {
            self.begin_a_turn()?;
        }
        let prompt = Secrets::of(&self.root, settings).masker.mask(prompt);
        let turn = &mut self.turn;
        turn.task = truncate(format!("{}\n\n{prompt}", turn.task).trim(), TASK_LIMIT);
        turn.is_open = true;
        turn.judged = None;
        turn.memory.new_prompt();
        self.save()
    }

    fn begin_a_turn(&mut self) -> Result<()> {
        // If this fails, the next stop must not blame the agent for all since an earlier prompt.
        let earlier = self.turn.base.take();
        self.save()?;
        self.turn.base = Some(self.snapshots.take(earlier.as_ref(), Cause::Outside)?.snapshot);
        self.turn.began = Timestamp::now();
        self.turn.task.clear();
        Ok(())
    }

    /// Proves what has changed since `base`, unless there is nothing new to prove.
    fn judge(&mut self, base: &Snapshot, settings: &Settings, store: &Store) -> Result<Reply> {
        let now = self.snapshots.current_tree(base)?;
        if self.turn.judged.as_ref() == Some(&now) {
            return Ok(self.turn.memory.answer_again());
        }
        if now == base.tree {
            return Ok(Reply::default());
        }

        // What a switch of branch or a pull has brought is not the agent's work.
        let head = self.snapshots.head_at(base)?;
        let git = Git::new(&self.root, self.environment.clone());
        let checked_out = head.left_for_an_older_commit(&git, self.turn.began);
        if checked_out == Some(now.in_git()) {
            return Ok(Reply::default());
        }

        let checks = ProjectChecks::of(&self.root)?;
        if checks.approval(store)? != Approval::Holds {
            return say_how_to_approve(&checks, store);
        }
        let is_partial = !head.has(&base.tree);
        let proved =
            self.prove(checked_out.as_ref().unwrap_or(&base.tree), is_partial, settings)?;
        self.turn.judged = Some(now);
        Ok(self.turn.memory.answer(&proved))
    }

    fn save(&self) -> Result<()> {
        let path = self.folder.path.join(STATE);
        files::replace(&path, &serde_json::to_string(&self.turn)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Proves the change since the tree `before`, within the hook's time limit.
    fn prove(&mut self, before: &TreeId, is_partial: bool, settings: &Settings) -> Result<Proved> {
        let secrets = Secrets::of(&self.root, settings);
        let job = Job::quiet(secrets.masker.clone());
        let signalled_job = job.clone();
        let _signals = forward_signals(move |input| {
            if matches!(input, Input::Signal(_)) {
                signalled_job.cancel();
            }
        })?;
        // It ends in good time, since an agent that gives up on a hook tells nobody why.
        let patience = TIME_LIMIT - TIME_LIMIT / 15;
        let began = Instant::now();
        cancel_after(patience, job.clone());

        let proved = ProofJob {
            root: &self.root,
            settings,
            secrets: &secrets,
            before: Before::Tree(before),
            is_partial,
            task: &self.turn.task,
            checks: &[],
            concessions: &Concessions::default(),
            probes: false,
            no_sandbox: false,
            challenger: None,
            job: &job,
            tell: &|_| {},
        }
        .prove();

        self.was_interrupted = job.is_cancelled() && began.elapsed() < scaled(patience);
        ensure!(!self.was_interrupted, "the checks were stopped; the next stop runs them again");
        ensure!(
            !job.is_cancelled(),
            "the checks took over {}; run `dev-agent prove`",
            format::limit(patience.as_millis() as u64)
        );
        proved
    }
}

fn cancel_after(time: Duration, job: Job) {
    thread::spawn(move || {
        job.sleep_until(Timestamp::now() + time);
        job.cancel();
    });
}
