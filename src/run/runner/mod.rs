//! The loop that owns a run. Effects, the front end and signals all report to its one inbox.

mod inbox;
mod live_events;
mod notifier;
mod sentry;
mod view;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use self::inbox::Message;
use self::live_events::LiveEvents;
use self::notifier::Notifier;
use self::sentry::Sentry;
use super::gate::Gate;
use super::journal::{Journal, Writer};
use super::socket::Server;
use super::{Executor, TraceFile, forward_signals};
use crate::core::{Driver, Next, RunRecord, words};
use crate::job::{Job, Live};
use crate::process::{self, Environment};
use crate::protocol::{
    Authority, Card, Decision, Ending, Entry, Event, Header, Id, JOURNAL_VERSION, Outcome, Request,
    Resumption,
};
use crate::run::executor::Past;
use crate::text::{first_line, redirect};
use crate::view::{FrontEnd, Port};

/// How a run comes to the runner.
pub(crate) enum Opening {
    New { started: Timestamp },
    Resume { writer: Writer, journal: Box<Journal>, resumption: Box<Resumption> },
}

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
    /// The run's clock and the process's, at one moment.
    epoch: (u64, Duration),
    /// When the open card was asked, or the person last touched a key.
    heard_from: Duration,
    /// Present while a card is open whose yes is for one tree.
    sentry: Option<Sentry>,
    notifier: Option<Notifier>,
    port: Port,
    hears_signals: bool,
}

impl Runner {
    pub(crate) fn open(
        driver: Box<dyn Driver>,
        executor: Executor,
        trace: Option<TraceFile>,
        opening: Opening,
    ) -> Result<Self> {
        let (journal, past, resumption) = match opening {
            Opening::Resume { writer, journal, resumption } => {
                (writer, journal.entries, Some(resumption))
            }
            Opening::New { started } => {
                let setup = &executor.setup;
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
                let first =
                    Entry { at: started, ms: 0, event: Event::Started(Box::new(setup.clone())) };
                (
                    Writer::create(
                        &executor.folder.journal(),
                        &header,
                        std::slice::from_ref(&first),
                    )?,
                    vec![first],
                    None,
                )
            }
        };
        let ((outbox, inbox), executor) = (mpsc::channel(), Arc::new(executor));
        let mut runner = Self {
            port: Port::new(outbox.clone(), executor.masker.clone(), executor.clone()),
            sentry: None,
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
            epoch: (past.last().map_or(0, |entry| entry.ms), process::clock()),
            heard_from: process::clock(),
            hears_signals: true,
        };
        for entry in &past {
            runner.apply(entry);
            // These were written when they happened.
            runner.driver.take_trace();
        }
        if let Some(resumption) = resumption {
            for event in runner.record.loose_ends() {
                runner.record(event)?;
            }
            runner.record(Event::Resumed(*resumption))?;
        }
        Ok(runner)
    }

    /// For one of several runs in a process. Its front end must pass the signals on.
    pub(crate) fn among_others(self) -> Self {
        Self { hears_signals: false, ..self }
    }

    /// Runs to the end. On an error too, nothing is left running and the front end is closed.
    pub(crate) fn run(
        mut self,
        front_end: impl FnOnce(Port, Environment) -> Result<Arc<dyn FrontEnd>>,
    ) -> Result<Ending> {
        let (port, own) = (self.port.clone(), self.port.clone());
        let forward = || forward_signals(move |input| own.send(input));
        let _signals = self.hears_signals.then(forward).transpose()?;
        let screen = front_end(port.clone(), self.executor.environment.clone())?;
        let screen = match Server::beside(
            screen.clone(),
            &self.executor.folder,
            port,
            self.executor.clone(),
        ) {
            Ok(server) => Arc::new(server),
            // Some file systems hold no sockets. A run that has its own terminal does without.
            Err(_) if !process::is_in_background() => screen,
            Err(error) => {
                return Err(error).context("cannot open the run's socket; leave out --detach");
            }
        };
        let ending = self.drive(&screen);
        self.cancel_all();
        while !self.jobs.is_empty() {
            if let Ok(Message::Ended(id, _)) = self.inbox.recv() {
                self.jobs.remove(&id);
            }
        }
        self.show(&*screen);
        screen.close();
        let warning = self.notifier.take().and_then(|notifier| notifier.ended(&ending));
        let mut ending = ending?;
        warning.into_iter().for_each(|it| ending.add(it));
        self.executor.tidy_up(&mut ending);
        self.executor.release_the_loops_worktree(&self.record);
        Ok(ending)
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
        self.executor.let_others_land();
        self.heard_from = process::clock();
        self.sentry = None;
        if card.tree.is_some()
            && let Some((_, seen)) = self.executor.edited_tree(&self.record)?
        {
            self.sentry = Some(Sentry::over(seen.clone()));
        }
        self.notifier.iter_mut().for_each(|notifier| notifier.asked(&card));
        self.record(Event::Asked(self.record.next_id(), card))
    }

    fn start(&mut self, request: Request, screen: &Arc<dyn FrontEnd>) -> Result<()> {
        ensure!(
            self.gate.admits(&request, &self.record),
            "`{}` was not approved, so it did not run; this is a bug in dev-agent",
            request.label
        );
        let (id, effect) = (self.record.next_id(), request.effect.clone());
        let only_looks = request.authority == Authority::Observe;
        self.record(Event::Began(id, request))?;
        if !only_looks {
            self.journal.sync()?;
        }
        let (executor, outbox, screen) =
            (Arc::clone(&self.executor), self.outbox.clone(), Arc::clone(screen));
        let watcher = Arc::clone(&screen);
        let stand_in = executor
            .stand_in()
            .map(|(worktree, checkout)| (worktree.to_owned(), checkout.to_owned()));
        let live_events = self.live_events.clone();
        let alarm = self.outbox.clone();
        let job = Job::new(executor.masker.clone(), move |live| match (live, &stand_in) {
            (Live::Events(events), _) => {
                if live_events.replace(id, events.to_vec()) {
                    let _ = alarm.send(Message::Events);
                }
            }
            (Live::Activity(text), Some((worktree, checkout))) => {
                watcher.live(id, Live::Activity(&redirect(text, worktree, checkout)));
            }
            (Live::Output(bytes), Some((worktree, checkout)))
                if let Ok(text) = str::from_utf8(bytes) =>
            {
                watcher.live(id, Live::Output(redirect(text, worktree, checkout).as_bytes()));
            }
            _ => watcher.live(id, live),
        });
        let (handle, past) = (job.clone(), Past::of(&self.record));
        let perform = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                executor.perform(id, &effect, &past, &job, &*screen)
            }));
            let outcome = match outcome {
                Ok(outcome) => {
                    outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")))
                }
                Err(_) => Outcome::Failed("The step crashed; this is a bug in dev-agent.".into()),
            };
            let _ = outbox.send(Message::Ended(id, Box::new(outcome)));
        };
        std::thread::Builder::new().spawn(perform).context("cannot start a thread")?;
        self.jobs.insert(id, handle);
        Ok(())
    }

    /// Nothing has happened until it is in the journal.
    fn record(&mut self, event: Event) -> Result<()> {
        let entry = Entry { at: Timestamp::now(), ms: self.elapsed_ms(), event };
        self.journal.append(&entry)?;
        self.sentry.take_if(|_| matches!(entry.event, Event::Answered(..)));
        self.apply(&entry);
        let lines = self.driver.take_trace();
        self.trace
            .iter_mut()
            .try_for_each(|trace| lines.iter().try_for_each(|line| trace.append(line)))
    }

    fn apply(&mut self, entry: &Entry) {
        self.gate.apply(&entry.event, &self.record);
        self.record.apply(entry);
        self.executor.follow(&self.record);
        self.driver.apply(entry);
    }

    fn elapsed_ms(&self) -> u64 {
        self.epoch.0 + process::clock().saturating_sub(self.epoch.1).as_millis() as u64
    }
}
