//! What reaches the runner while it waits: outcomes, answers, silence and signals.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Notifier, Runner};
use crate::process::{self};
use crate::protocol::{Effect, Event, Id, Outcome, Reply, Said, Silence, TreeId, Word};
use crate::view::{FrontEnd, Input};

/// How much more time one request for it gives a running command.
const EXTENSION: Duration = Duration::from_secs(15 * 60);

/// How long a new view waits for more of an agent's events.
const EVENTS_GATHER: Duration = Duration::from_millis(40);

pub(super) enum Message {
    /// An agent has said or done something.
    Events,
    Input(Input),
    Ended(Id, Box<Outcome>),
}

impl From<Input> for Message {
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

impl Runner {
    pub(super) fn wait(&mut self, screen: &dyn FrontEnd) -> Result<()> {
        self.show(screen);
        loop {
            let message = match &self.record.card {
                Some((id, _)) => {
                    let patience = Duration::from_millis(self.executor.setup.prompt_timeout_ms);
                    let left =
                        patience.saturating_sub(process::clock().saturating_sub(self.heard_from));
                    self.port.set_deadline(Instant::now() + left);
                    let look = self
                        .sentry
                        .as_ref()
                        .map(|it| it.due.saturating_duration_since(Instant::now()));
                    let (id, announce) = (*id, self.notifier.as_ref().and_then(Notifier::due_in));
                    let soonest = look.into_iter().chain(announce).fold(left, Duration::min);
                    match self.inbox.recv_timeout(soonest) {
                        Ok(message) => message,
                        Err(_) if soonest == left => Input::Silent(id, Silence::Timeout).into(),
                        Err(_) if announce == Some(soonest) => {
                            self.notifier.iter_mut().for_each(Notifier::announce_the_card);
                            continue;
                        }
                        Err(_) if self.has_news_of_the_tree()? => return Ok(()),
                        Err(_) => continue,
                    }
                }
                None => {
                    ensure!(
                        !self.jobs.is_empty(),
                        "nothing is left to wait for; this is a bug in dev-agent"
                    );
                    self.inbox.recv()?
                }
            };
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

    fn has_news_of_the_tree(&mut self) -> Result<bool> {
        let Some((snapshots, _)) = self.executor.edited_tree(&self.record)? else {
            return Ok(false);
        };
        Ok(self.sentry.as_mut().is_some_and(|sentry| sentry.look(snapshots)))
    }

    pub(super) fn receive(&mut self, message: Message, screen: &dyn FrontEnd) -> Result<()> {
        let open_card = self.record.card.as_ref().map(|(id, _)| *id);
        match message {
            Message::Ended(id, outcome) => {
                self.jobs.remove(&id);
                self.record(Event::Ended(id, self.executor.masker.mask_all(*outcome)?))?;
            }
            Message::Input(Input::Answer(id, said)) if open_card == Some(id) => {
                self.answer(said)?
            }
            Message::Input(Input::Silent(id, silence)) if open_card == Some(id) => {
                self.record(Event::Answered(id, Reply::Unanswered(silence)))?;
            }
            Message::Events | Message::Input(Input::Answer(..) | Input::Silent(..)) => {}
            Message::Input(Input::Queued) => self.heard_from = process::clock(),
            Message::Input(Input::Present) => {
                self.heard_from = process::clock();
                self.notifier.iter_mut().for_each(Notifier::saw_the_person);
            }
            Message::Input(Input::Note(text)) => {
                // A card that opened while the note was being typed knows nothing of it.
                self.withdraw_card()?;
                self.record(Event::Told(self.executor.masker.mask(&text)))?;
            }
            Message::Input(Input::Cancel(id)) => self.cancel(id),
            Message::Input(Input::Extend(id)) => {
                self.jobs.get(&id).into_iter().for_each(|job| job.extend(EXTENSION))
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
        let Some((id, card)) = self.record.card.as_ref().filter(|(_, card)| card.offers(said.word))
        else {
            return Ok(());
        };
        let has_moved = |shown: &TreeId| {
            let Ok(Some((snapshots, seen))) = self.executor.edited_tree(&self.record) else {
                return true;
            };
            self.record.tree.id() != Some(shown)
                || snapshots.current_tree(seen).ok().as_ref() != Some(&seen.tree)
        };
        let is_for_always = said.word == Word::Always;
        let reply = match said.word.is_for_one_tree() && card.tree.as_ref().is_some_and(has_moved) {
            true => Reply::Void,
            false => Reply::Said(Said { text: self.executor.masker.mask(&said.text), ..said }),
        };
        if let Some(allow) = card.allowed_by().filter(|_| is_for_always && reply.is_yes()) {
            self.executor.folder.approvals(&self.executor.setup.repo).add(allow)?;
        }
        self.record(Event::Answered(*id, reply))
    }

    pub(super) fn withdraw_card(&mut self) -> Result<()> {
        match &self.record.card {
            Some((id, _)) => self.record(Event::Answered(*id, Reply::Withdrawn)),
            None => Ok(()),
        }
    }

    fn cancel(&self, id: Id) {
        // A survey is never cancelled, since a run must know what it leaves behind.
        if let Some((job, begun)) = self.jobs.get(&id).zip(self.record.running.get(&id))
            && !matches!(begun.request.effect, Effect::Survey(_))
        {
            job.cancel();
        }
    }

    pub(super) fn cancel_all(&self) {
        self.jobs.keys().for_each(|id| self.cancel(*id));
    }
}
