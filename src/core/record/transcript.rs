//! The run as a conversation: what the person and the agents said and did, and what we ran.

use std::collections::VecDeque;

use crate::protocol::{AgentEvent, Effect, Outcome, Request, Said, Setup, Tone, Verdict, Word};
use crate::text::{count, first_line};
use crate::view::{TranscriptItem, format};

/// Older items are left out. `show` has every reply and every step.
const KEPT: usize = 500;
const LINE_LIMIT: usize = 200;

/// The latest items of a run's conversation, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Transcript(VecDeque<TranscriptItem>);

impl Transcript {
    pub(super) fn new(setup: &Setup) -> Self {
        Self([TranscriptItem::Person(setup.task.clone())].into())
    }

    /// Returns all of it, and then what each of the `running` calls has done so far.
    pub(crate) fn with<'a>(
        &self,
        running: impl IntoIterator<Item = (&'a Request, &'a [AgentEvent])>,
    ) -> Vec<TranscriptItem> {
        let mut items: Vec<_> = self.0.iter().cloned().collect();
        for (request, events) in running {
            items.push(TranscriptItem::Agent(request.label.clone()));
            items.extend(events.iter().cloned().map(TranscriptItem::Event));
        }
        items
    }

    /// Adds what the person said, unless it is empty.
    pub(super) fn told(&mut self, text: &str) {
        if !text.is_empty() {
            self.push(TranscriptItem::Person(text.to_owned()));
        }
    }

    /// Adds the text of an answer, if it is one that the agent is sent.
    pub(super) fn answered(&mut self, said: &Said) {
        if matches!(said.word, Word::Text | Word::Revise | Word::Reject | Word::Edit) {
            self.told(&said.text);
        }
    }

    /// Adds an agent's call, or a line for an effect of ours.
    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome) {
        if matches!(request.effect, Effect::Work(_) | Effect::Challenge(_)) {
            self.called(request, outcome);
        } else if let Some((tone, text)) = our_step(&request.effect, outcome) {
            self.push(TranscriptItem::Ours(tone, first_line(&text, LINE_LIMIT)));
        }
    }

    fn called(&mut self, request: &Request, outcome: &Outcome) {
        let report = outcome.worker_report();
        self.push(TranscriptItem::Agent(request.label.clone()));
        for event in report.events {
            self.push(TranscriptItem::Event(event));
        }
        // A form is for us to read, and the cards say what it came to.
        let is_a_form = matches!(&request.effect, Effect::Work(call) if call.schema.is_some());
        if is_a_form && report.fault.is_none() {
            self.push(TranscriptItem::Event(AgentEvent::Did("gave its answer".into())));
        } else if !report.text.is_empty() && report.reached_model {
            self.push(TranscriptItem::Event(AgentEvent::Said(report.text)));
        }
        if let Some(fault) = report.fault {
            self.push(TranscriptItem::Ours(Tone::Bad, first_line(&fault.message, LINE_LIMIT)));
        }
    }

    fn push(&mut self, item: TranscriptItem) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }
}

/// Writes one line for an effect of ours, if a person would want to know of it.
fn our_step(effect: &Effect, outcome: &Outcome) -> Option<(Tone, String)> {
    Some(match (effect, outcome) {
        (_, Outcome::Found(hits) | Outcome::FoundSoFar(hits)) => {
            (Tone::Quiet, format!("Searched the code, and found {}", count(hits.len(), "file")))
        }
        (Effect::Read { path }, Outcome::Read(_)) => (Tone::Quiet, format!("Read {path}")),
        (_, Outcome::Issue(issue)) => (Tone::Quiet, format!("Read the issue: {}", issue.title)),
        (Effect::Check(check), Outcome::Ran(report)) => {
            let (tone, result) = match report.verdict() {
                Some(true) => (Tone::Good, "it passed"),
                Some(false) => (Tone::Bad, "it failed"),
                None => (Tone::Warning, "it gave no result"),
            };
            let command = format::short_command(&check.command.to_string());
            (tone, format!("dev-agent ran {command}, and {result}"))
        }
        (Effect::Install(install), Outcome::Ran(report)) => {
            let tone = if report.exit.is_success() { Tone::Quiet } else { Tone::Bad };
            let command = format::short_command(&install.command.to_string());
            (tone, format!("dev-agent ran {command} ({})", report.exit))
        }
        (_, Outcome::Proved(evidence)) if !evidence.cancelled => {
            let tone = match evidence.verdict {
                Verdict::Proven | Verdict::Passed => Tone::Good,
                Verdict::Doubtful => Tone::Warning,
                Verdict::Failed => Tone::Bad,
            };
            (tone, format!("dev-agent tried the old and the new code: {}", evidence.verdict.name()))
        }
        (Effect::Drop { .. }, Outcome::Located(part)) => (Tone::Quiet, format!("Dropped {part}")),
        (_, Outcome::Undone(report)) => {
            (Tone::Quiet, format!("Put back {}", count(report.restored.len(), "file")))
        }
        _ => return None,
    })
}
