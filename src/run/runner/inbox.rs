//! What reaches the runner while it waits: outcomes, answers, silence and signals.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{EditWatcher, Notifier, Runner};
use crate::process;
use crate::protocol::{Effect, Event, Id, Outcome, Reply, Said, Silence, TreeId, Word};
use crate::view::{FrontEnd, Input};

/// How much more time one request for it gives a running command.
const EXTENSION: Duration = Duration::from_secs(15 * 60);

/// How long a new view waits for more of an agent's events.
const EVENTS_GATHER: Duration = Duration::from_millis(40);

/// What wakes the runner.
pub(super) enum Message {
    /// An agent has said or done something.
    Events,
    /// A person, a front end or a signal wants something.
    Input(Input),
    /// An effect has ended.
    Ended(Id, Box<Outcome>),
}

impl From<Input> for Message {
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

impl Runner {
    /// Shows the run, and blocks until something happens that the driver or the view must know of.
    pub(super) fn wait(&mut self, screen: &dyn FrontEnd) -> Result<()> {
        self.show(screen);
        loop {
            let message = match self.open_card() {
                Some(card) => self.wait_at_a_card(card)?,
                None => Some(self.wait_for_a_job()?),
            };
            let Some(message) = message else { return Ok(()) };

            if matches!(message, Message::Events) {
                std::thread::sleep(EVENTS_GATHER);
            }
            let changes_nothing = matches!(message, Message::Input(Input::Present | Input::Queued));
            self.receive(message, screen)?;
            if !changes_nothing {
                return Ok(());
            }
        }
    }

    fn open_card(&self) -> Option<Id> {
        self.record.card.as_ref().map(|(id, _)| *id)
    }

    fn wait_for_a_job(&self) -> Result<Message> {
        ensure!(!self.jobs.is_empty(), "nothing is left to wait for; this is a bug in dev-agent");
        Ok(self.inbox.recv()?)
    }

    /// Waits for a message, and meanwhile announces the card and watches for edits. Returns `None` if
    /// the person has edited files, so that the view must be drawn again.
    fn wait_at_a_card(&mut self, card: Id) -> Result<Option<Message>> {
        let patience = Duration::from_millis(self.executor.setup.prompt_timeout_ms);
        loop {
            let until_timeout =
                patience.saturating_sub(process::clock().saturating_sub(self.heard_from));
            self.port.set_deadline(Instant::now() + until_timeout);
            let until_look = self.edit_watcher.as_ref().map(EditWatcher::due_in);
            let until_announcement = self.notifier.as_ref().and_then(Notifier::due_in);
            let soonest = [until_look, until_announcement]
                .into_iter()
                .flatten()
                .fold(until_timeout, Duration::min);

            if let Ok(message) = self.inbox.recv_timeout(soonest) {
                return Ok(Some(message));
            }
            if soonest == until_timeout {
                return Ok(Some(Input::Silent(card, Silence::Timeout).into()));
            }
            if until_announcement == Some(soonest) {
                if let Some(notifier) = &mut self.notifier {
                    notifier.announce_the_card();
                }
            } else if self.has_new_edits()? {
                return Ok(None);
            }
        }
    }

    fn has_new_edits(&mut self) -> Result<bool> {
        let Some((snapshots, _)) = self.executor.edited_tree(&self.record)? else {
            return Ok(false);
        };
        Ok(self.edit_watcher.as_mut().is_some_and(|watcher| watcher.look(snapshots)))
    }

    /// Acts on one message. An answer to a card that is no longer open is dropped.
    pub(super) fn receive(&mut self, message: Message, screen: &dyn FrontEnd) -> Result<()> {
        let open_card = self.open_card();
        match message {
            Message::Ended(id, outcome) => {
                self.jobs.remove(&id);
                self.record(Event::Ended(id, self.executor.masker.mask_all(*outcome)?))?;
            }
            Message::Input(Input::Answer(id, said)) if open_card == Some(id) => {
                self.answer(said)?;
            }
            Message::Input(Input::Silent(id, silence)) if open_card == Some(id) => {
                self.record(Event::Answered(id, Reply::Unanswered(silence)))?;
            }
            Message::Events | Message::Input(Input::Answer(..) | Input::Silent(..)) => {}
            Message::Input(Input::Queued) => self.heard_from = process::clock(),
            Message::Input(Input::Present) => {
                self.heard_from = process::clock();
                if let Some(notifier) = &mut self.notifier {
                    notifier.saw_the_person();
                }
            }
            Message::Input(Input::Note(text)) => {
                // A card that opened while the note was being typed knows nothing of it.
                self.withdraw_card()?;
                self.record(Event::Told(self.executor.masker.mask(&text)))?;
            }
            Message::Input(Input::Cancel(id)) => self.cancel(id),
            Message::Input(Input::Extend(id)) => {
                if let Some(job) = self.jobs.get(&id) {
                    job.extend(EXTENSION);
                }
            }
            Message::Input(Input::Signal(signal)) => {
                self.cancel_all();
                self.record(Event::Signalled(signal))?;
                self.withdraw_card()?;
            }
            Message::Input(Input::Suspend) => {
                screen.suspend();
                process::suspend();
                screen.resume();
            }
        }
        Ok(())
    }

    fn answer(&mut self, said: Said) -> Result<()> {
        let Some((id, card)) = &self.record.card else { return Ok(()) };
        if !card.offers(said.word) {
            return Ok(());
        }

        let is_for_always = said.word == Word::Always;
        let is_void = said.word.is_for_one_tree()
            && card.tree.as_ref().is_some_and(|tree| self.has_moved_on_from(tree));
        let reply = if is_void {
            Reply::Void
        } else {
            Reply::Said(Said { text: self.executor.masker.mask(&said.text), ..said })
        };
        if is_for_always
            && reply.is_yes()
            && let Some(allow) = card.allowed_by()
        {
            self.executor.folder.approvals(&self.executor.setup.repo).add(allow)?;
        }
        self.record(Event::Answered(*id, reply))
    }

    /// Whether the files are no longer the `tree` that a card showed. If we cannot tell, they are not.
    fn has_moved_on_from(&self, tree: &TreeId) -> bool {
        let Ok(Some((snapshots, seen))) = self.executor.edited_tree(&self.record) else {
            return true;
        };
        let is_unchanged = self.record.tree.id() == Some(tree)
            && snapshots.current_tree(seen).is_ok_and(|current| current == seen.tree);
        !is_unchanged
    }

    fn withdraw_card(&mut self) -> Result<()> {
        match self.open_card() {
            Some(id) => self.record(Event::Answered(id, Reply::Withdrawn)),
            None => Ok(()),
        }
    }

    fn cancel(&self, id: Id) {
        // A survey is never cancelled, since a run must know what it leaves behind.
        if let Some(job) = self.jobs.get(&id)
            && let Some(begun) = self.record.running.get(&id)
            && !matches!(begun.request.effect, Effect::Survey(_))
        {
            job.cancel();
        }
    }

    /// Tells every running effect but a survey to stop, without waiting for it.
    pub(super) fn cancel_all(&self) {
        for id in self.jobs.keys() {
            self.cancel(*id);
        }
    }
}
