//! The loop that owns a run. [`Runner::open`] starts or replays its journal, and [`Runner::run`] does
//! what the driver asks until it ends. Effects, the front end and signals all report to one inbox.

mod edit_watcher;
mod inbox;
mod live_events;
mod notifier;
mod view;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use self::edit_watcher::EditWatcher;
use self::inbox::Message;
use self::live_events::LiveEvents;
use self::notifier::Notifier;
use super::gate::Gate;
use super::journal::{Journal, Writer};
use super::past::Past;
use super::socket::Server;
use super::{Executor, TraceFile, forward_signals};
use crate::core::{Driver, Next, RunRecord, words};
use crate::job::{Job, Live};
use crate::process::{self, Environment};
use crate::protocol::{
    Authority, Card, Decision, Ending, Entry, Event, Header, Id, JOURNAL_VERSION, Outcome, Request,
    Resumption, Setup,
};
use crate::text::{first_line, redirect};
use crate::view::{FrontEnd, Port};

/// How a run comes to the runner.
pub(crate) enum Opening {
    New { started: Timestamp },
    Resume { writer: Writer, journal: Box<Journal>, resumption: Box<Resumption> },
}

/// Owns a live run: its driver, its journal, its gate, and the effects that are running.
pub(crate) struct Runner {
    driver: Box<dyn Driver>,
    executor: Arc<Executor>,
    journal: Writer,
    trace: Option<TraceFile>,
    gate: Gate,
    record: RunRecord,
    jobs: BTreeMap<Id, Job>,
    live_events: LiveEvents,
    inbox: Receiver<Message>,
    outbox: Sender<Message>,
    /// How long the run had been going when this process took it up.
    earlier_ms: u64,
    /// The process's clock at that moment.
    opened_at: Duration,
    /// When the open card was asked, or the person last touched a key.
    heard_from: Duration,
    /// Present while a card is open whose yes is for one tree.
    edit_watcher: Option<EditWatcher>,
    notifier: Option<Notifier>,
    port: Port,
    hears_signals: bool,
}

impl Runner {
    /// Starts the journal of a new run, or replays that of a resumed one. Nothing runs yet.
    pub(crate) fn open(
        driver: Box<dyn Driver>,
        executor: Executor,
        trace: Option<TraceFile>,
        opening: Opening,
    ) -> Result<Self> {
        let (journal, entries, resumption) = match opening {
            Opening::Resume { writer, journal, resumption } => {
                (writer, journal.entries, Some(resumption))
            }
            Opening::New { started } => {
                let header = new_header(&executor.setup, started);
                let event = Event::Started(Box::new(executor.setup.clone()));
                let entries = vec![Entry { at: started, ms: 0, event }];
                let writer = Writer::create(&executor.folder.journal(), &header, &entries)?;
                (writer, entries, None)
            }
        };

        let (outbox, inbox) = mpsc::channel();
        let executor = Arc::new(executor);
        let mut runner = Self {
            port: Port::new(outbox.clone(), executor.masker.clone(), executor.clone()),
            edit_watcher: None,
            notifier: Notifier::of(&executor),
            driver,
            journal,
            trace,
            gate: Gate::new(&executor.setup),
            record: RunRecord::new(&executor.setup),
            executor,
            jobs: BTreeMap::new(),
            live_events: LiveEvents::default(),
            inbox,
            outbox,
            earlier_ms: entries.last().map_or(0, |entry| entry.ms),
            opened_at: process::clock(),
            heard_from: process::clock(),
            hears_signals: true,
        };

        for entry in &entries {
            runner.apply(entry);
            // These were written when they happened.
            runner.driver.take_trace();
        }
        if let Some(resumption) = resumption {
            for event in runner.record.closing_events() {
                runner.record(event)?;
            }
            runner.record(Event::Resumed(*resumption))?;
        }
        Ok(runner)
    }

    /// Makes this one of several runs in a process. Its front end must then pass the signals on.
    pub(crate) fn without_signal_handling(self) -> Self {
        Self { hears_signals: false, ..self }
    }

    /// Runs to the end. On an error too, nothing is left running and the front end is closed.
    pub(crate) fn run(
        mut self,
        front_end: impl FnOnce(Port, Environment) -> Result<Arc<dyn FrontEnd>>,
    ) -> Result<Ending> {
        let _signals = if self.hears_signals {
            let port = self.port.clone();
            Some(forward_signals(move |input| port.send(input))?)
        } else {
            None
        };
        let screen = front_end(self.port.clone(), self.executor.environment.clone())?;
        let screen = self.add_the_socket(screen)?;

        let ending = self.drive(&screen);
        self.stop_all_jobs();
        self.show(&*screen);
        screen.close();

        let warning = self.notifier.take().and_then(|notifier| notifier.announce_the_end(&ending));
        let mut ending = ending?;
        if let Some(warning) = warning {
            ending.add(warning);
        }
        self.executor.tidy_up(&mut ending);
        self.executor.release_the_loops_worktree(&self.record);
        Ok(ending)
    }

    /// Wraps `screen` so that other processes can watch and answer the run too.
    fn add_the_socket(&self, screen: Arc<dyn FrontEnd>) -> Result<Arc<dyn FrontEnd>> {
        let folder = &self.executor.folder;
        match Server::beside(screen.clone(), folder, self.port.clone(), self.executor.clone()) {
            Ok(server) => Ok(Arc::new(server)),
            // Some file systems hold no sockets. A run that has its own terminal does without.
            Err(_) if !process::is_in_background() => Ok(screen),
            Err(error) => Err(error).context("cannot open the run's socket; leave out --detach"),
        }
    }

    /// Cancels the effects that are running, and waits for them without journalling their outcomes.
    fn stop_all_jobs(&mut self) {
        self.cancel_all();
        while !self.jobs.is_empty() {
            if let Ok(Message::Ended(id, _)) = self.inbox.recv() {
                self.jobs.remove(&id);
            }
        }
    }

    fn drive(&mut self, screen: &Arc<dyn FrontEnd>) -> Result<Ending> {
        loop {
            while let Ok(message) = self.inbox.try_recv() {
                self.receive(message, &**screen)?;
            }
            match self.driver.next() {
                Next::Record(decision) => self.decide(decision)?,
                Next::Do(request) => self.start(request, screen)?,
                Next::Ask(card) => self.ask(card)?,
                Next::Wait => self.wait(&**screen)?,
                Next::End(_) if !self.jobs.is_empty() => {
                    self.cancel_all();
                    self.wait(&**screen)?;
                }
                Next::End(ending) => {
                    ensure!(
                        Gate::admits_ending(&ending, &self.record),
                        "the work is not proven, so the run did not finish; this is a bug in dev-agent"
                    );
                    self.record(Event::Closed(ending.clone()))?;
                    self.journal.sync()?;
                    return Ok(ending);
                }
            }
        }
    }

    fn decide(&mut self, decision: Decision) -> Result<()> {
        if let Decision::Allowed(grant) = &decision {
            ensure!(
                Gate::admits_grant(grant, &self.record),
                "no person let the checks {grant}; this is a bug in dev-agent"
            );
            self.executor.folder.approvals(&self.executor.setup.repo).grant(grant)?;
        }
        self.record(Event::Decided(decision))
    }

    fn ask(&mut self, mut card: Card) -> Result<()> {
        ensure!(self.record.card.is_none(), "a second card was opened; this is a bug in dev-agent");
        words::arrange(&mut card);
        let adopts = self.executor.setup.work.flow().is_some_and(|flow| flow.adoption.is_some());
        card.has_no_builder |=
            adopts || self.record.roster.builders.as_ref().is_some_and(Vec::is_empty);

        self.executor.release_the_landing_lock();
        self.heard_from = process::clock();
        self.edit_watcher = None;
        if card.tree.is_some()
            && let Some((_, seen)) = self.executor.edited_tree(&self.record)?
        {
            self.edit_watcher = Some(EditWatcher::new(seen.clone()));
        }
        if let Some(notifier) = &mut self.notifier {
            notifier.card_was_opened(&card);
        }
        self.record(Event::Asked(self.record.next_id(), card))
    }

    fn start(&mut self, request: Request, screen: &Arc<dyn FrontEnd>) -> Result<()> {
        ensure!(
            self.gate.admits(&request, &self.record),
            "`{}` was not approved, so it did not run; this is a bug in dev-agent",
            request.label
        );
        let id = self.record.next_id();
        let effect = request.effect.clone();
        let only_looks = request.authority == Authority::Observe;
        self.record(Event::Began(id, request))?;
        if !only_looks {
            self.journal.sync()?;
        }

        let job = self.new_job(id, Arc::clone(screen));
        let handle = job.clone();
        let past = Past::of(&self.record);
        let executor = Arc::clone(&self.executor);
        let outbox = self.outbox.clone();
        let screen = Arc::clone(screen);
        let perform = move || {
            let outcome = outcome_of(|| executor.perform(id, &effect, &past, &job, &*screen));
            let _ = outbox.send(Message::Ended(id, Box::new(outcome)));
        };
        std::thread::Builder::new().spawn(perform).context("cannot start a thread")?;
        self.jobs.insert(id, handle);
        Ok(())
    }

    /// Makes the job of the effect `id`. Its live output goes to `screen`, with the paths of the step
    /// loop's worktree replaced by the checkout's.
    fn new_job(&self, id: Id, screen: Arc<dyn FrontEnd>) -> Job {
        let folders = self
            .executor
            .worktree_and_checkout()
            .map(|(worktree, checkout)| (worktree.to_owned(), checkout.to_owned()));
        let live_events = self.live_events.clone();
        let outbox = self.outbox.clone();
        Job::new(self.executor.masker.clone(), move |live| match (live, &folders) {
            (Live::Events(events), _) => {
                if live_events.replace(id, events.to_vec()) {
                    let _ = outbox.send(Message::Events);
                }
            }
            (Live::Activity(text), Some((worktree, checkout))) => {
                screen.live(id, Live::Activity(&redirect(text, worktree, checkout)));
            }
            (Live::Output(bytes), Some((worktree, checkout)))
                if let Ok(text) = str::from_utf8(bytes) =>
            {
                screen.live(id, Live::Output(redirect(text, worktree, checkout).as_bytes()));
            }
            _ => screen.live(id, live),
        })
    }

    /// Journals `event`, and only then lets the rest of the run know of it.
    fn record(&mut self, event: Event) -> Result<()> {
        let entry = Entry { at: Timestamp::now(), ms: self.elapsed_ms(), event };
        self.journal.append(&entry)?;
        if matches!(entry.event, Event::Answered(..)) {
            self.edit_watcher = None;
        }
        self.apply(&entry);

        let lines = self.driver.take_trace();
        if let Some(trace) = &mut self.trace {
            for line in &lines {
                trace.append(line)?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, entry: &Entry) {
        self.gate.apply(&entry.event, &self.record);
        self.record.apply(entry);
        self.executor.follow_the_workplace(&self.record);
        self.driver.apply(entry);
    }

    fn elapsed_ms(&self) -> u64 {
        self.earlier_ms + process::clock().saturating_sub(self.opened_at).as_millis() as u64
    }
}

fn new_header(setup: &Setup, started: Timestamp) -> Header {
    let mut header = Header {
        version: JOURNAL_VERSION,
        id: setup.id.clone(),
        kind: setup.work.kind(),
        repo: setup.repo.clone(),
        task: first_line(&setup.task, 200),
        started,
        follows: None,
        ticket: None,
    };
    header.link(setup);
    header
}

/// Calls `perform`, and turns an error or a panic into a failed outcome.
fn outcome_of(perform: impl FnOnce() -> Result<Outcome>) -> Outcome {
    match catch_unwind(AssertUnwindSafe(perform)) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Outcome::Failed(format!("{error:#}")),
        Err(_) => Outcome::Failed("The step crashed; this is a bug in dev-agent.".into()),
    }
}
