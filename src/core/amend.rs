//! The words by which a person changes a run's terms, or takes work back, at any driver's card.

use super::{Checklist, Go, RunRecord, Scope, sections};
use crate::protocol::*;
use crate::view::format::list;
use crate::view::{after_name, format};

impl Checklist<'_> {
    /// What `waive TEXT` comes to. `others` are more names that may be waived.
    pub(crate) fn waive(&self, text: &str, others: &[String]) -> Decision {
        let mut names = self.unproven();
        for other in others {
            if !names.contains(other) {
                names.push(other.clone());
            }
        }
        Decision::Refused(match after_name(text, &names) {
            None => format!("Name a check that has not passed: {}.", list(&names)),
            Some((check, "")) => format!("A waiver needs a reason: waive {check} REASON"),
            Some((check, _)) if self.required.iter().all(|(name, _)| name == check) => {
                "At least one check must still pass. Add another with `check COMMAND` first.".into()
            }
            Some((check, reason)) => {
                return Decision::Waived(Waiver { check: check.into(), reason: reason.into() });
            }
        })
    }

    /// What `check TEXT` comes to.
    pub(crate) fn add(&self, text: &str) -> Decision {
        let check = match self.record.checks.meant_by(text) {
            Ok(check) => check,
            Err(reason) => return Decision::Refused(reason),
        };
        let same = self.required.iter().find(|(name, required)| {
            *name == check.name || required.is_some_and(|it| it.command.runs_as(&check.command))
        });
        match same {
            Some((name, _)) => Decision::Refused(format!("{name} is already required.")),
            None => Decision::Added(check),
        }
    }
}

pub(crate) fn undo_choice(record: &RunRecord) -> Option<Choice> {
    let help = match record.tree.attempts.last()?.is_a_drop {
        true => "bring back what you last dropped",
        false => "take back the last attempt",
    };
    Some(Choice::likely(Word::Undo, help))
}

/// The card that asks before the last attempt is taken back, without its title and choices.
pub(crate) fn undo_card(record: &RunRecord) -> Option<Card> {
    let attempt = record.tree.attempts.last()?;
    let doubt = attempt.unwatched.then_some(
        "The run died during this attempt, so any edits that you made before it was resumed are \
         part of it. Look at the diff before you say yes.",
    );
    let heading = if attempt.is_a_drop { "Your last drop" } else { "The last attempt" };
    Some(Card {
        runs: vec![Effect::Undo { spans: attempt.spans.clone(), only: Vec::new() }],
        tree: record.tree.id().cloned(),
        diff: attempt.span(),
        sections: vec![
            Section::new("", Tone::Warning, doubt),
            Section::new(heading, Tone::Plain, [format::changes_in(&attempt.changes)]),
            sections::uncovered(record),
        ],
        ..Card::default()
    })
}

impl Scope<'_> {
    /// Asks whether to take back the last attempt, and does so on a yes.
    pub(crate) fn offer_undo(self) -> Go<()> {
        self.survey(&Key::Undo.then(Key::Before), Cause::Outside)?;
        let card = || Card {
            title: "UNDO the last attempt".into(),
            headline: "Undo the last attempt".into(),
            choices: vec![
                Choice::likely(Word::Approve, "take it back"),
                Choice::likely(Word::Reject, "keep it"),
                Choice::likely(Word::Stop, "pause the run"),
            ],
            ..undo_card(self.record).unwrap_or_default()
        };
        let said = self.ask(&Key::Undo.then(Key::Answer), card)?;
        let Some((card, _)) = self.record.answered.as_ref().filter(|_| said.word == Word::Approve)
        else {
            return Ok(());
        };
        let spans = self.record.tree.attempts.last().map_or(&[][..], |attempt| &attempt.spans);
        Scope { authority: Authority::Card(*card), ..self }.put_back(Key::Undo, spans, &[])
    }
}
