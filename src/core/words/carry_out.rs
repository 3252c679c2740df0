//! The operation that carries out a shared word.

use super::context::Errand;
use super::table::{Act, act_of};
use crate::core::scope::{Resumable, Scope};
use crate::protocol::{
    Authority, Card, Cause, Choice, Decision, Effect, Key, Outcome, Pointer, Request, Said, Word,
};

impl Scope<'_> {
    /// Carries out a word after which its card is shown again, and returns what came of it.
    pub(crate) fn act_on(self, said: &Said) -> Resumable<Decision> {
        match act_of(said.word) {
            Act::Decide(decide) => Ok(decide(self.record, &said.text)),
            Act::Run(errand) => self.run_errand(said, || errand(self.record, &said.text)),
            Act::Point => self.act_on_a_part(said),
            Act::Answer => Err(self.mismatch(Key::All)),
        }
    }

    /// Runs what a word calls for, after a card of its own if no plan covers that.
    fn run_errand(
        self,
        said: &Said,
        errand: impl Fn() -> Result<Errand, String>,
    ) -> Resumable<Decision> {
        // What the person did while the card was open is theirs, and may change the errand.
        self.survey(&Key::Word.then(Key::Before), Cause::Outside)?;

        // Running an errand changes the record that it was made from, so its effects are
        // journalled before the first of them starts.
        let Some(effects) = &self.record.errand else {
            return Ok(match errand() {
                Ok(errand) => Decision::Planned(errand.effects),
                Err(reason) => Decision::Refused(reason),
            });
        };

        let mut scope = self;
        if effects.iter().any(needs_a_card) {
            let answer = self.ask(Key::Confirm, || {
                confirming_card(effects, errand().unwrap_or_default(), self)
            })?;
            match &self.record.answered {
                Some((card, _)) if answer.word.is_yes() => scope.authority = Authority::Card(*card),
                _ => return Ok(Decision::CarriedOut(said.word)),
            }
        }

        Ok(match scope.run_effects(said.word, effects)? {
            Some(failure) => Decision::Refused(failure),
            None => Decision::CarriedOut(said.word),
        })
    }

    /// Runs `effects` until one cannot be carried out, and returns why it could not.
    fn run_effects(self, word: Word, effects: &[Effect]) -> Resumable<Option<String>> {
        let mut failure = None;
        for (position, effect) in effects.iter().enumerate() {
            let outcome = self.outcome(&Key::Word.then(Key::Nth(position)), || {
                Ok(Request::new(effect.label(), effect.clone(), self.authority))
            })?;
            failure = failure_of(word, outcome);
            if failure.is_some() {
                break;
            }
        }
        if let Some(cause) = effects.iter().find_map(Effect::changes_tree) {
            self.survey(&Key::Word.then(Key::Look), cause)?;
        }
        Ok(failure)
    }

    /// Carries out the `drop` or the `comment` that answered the last card.
    fn act_on_a_part(self, said: &Said) -> Resumable<Decision> {
        let (Some(change), Some((card, _))) = (&self.record.review.shown, &self.record.answered)
        else {
            return Err(self.mismatch(Key::Part));
        };
        let is_a_drop = said.word == Word::Drop;
        let label = said.word.spelling();
        let request = if is_a_drop {
            let effect = self.record.drop_of(&said.text, change.clone());
            Request::new(label, effect, Authority::Card(*card))
        } else {
            let pointer = Pointer { typed: said.text.clone(), change: change.clone() };
            Request::new(label, Effect::Quote(pointer), Authority::Observe)
        };
        let outcome = self.outcome(Key::Part, || Ok(request))?;
        if is_a_drop {
            self.survey(&Key::Part.then(Key::Look), Cause::Undo)?;
        }
        Ok(match outcome {
            Outcome::Located(part) => Decision::ActedOn(part.clone()),
            Outcome::Failed(why) => Decision::Refused(format!("{why}.")),
            _ => Decision::Refused("That was interrupted. Try again.".into()),
        })
    }
}

/// Whether no plan covers `effect`, since it takes work back or costs a call.
fn needs_a_card(effect: &Effect) -> bool {
    effect.takes_work_back() || matches!(effect, Effect::Challenge(_))
}

/// Returns why an effect of `word` was not carried out, if it was not.
fn failure_of(word: Word, outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Failed(reason) => Some(reason.clone()),
        _ if outcome.was_cut_short() => Some(format!("`{}` was cancelled.", word.spelling())),
        _ => None,
    }
}

fn confirming_card(effects: &[Effect], errand: Errand, scope: Scope<'_>) -> Card {
    let (object, yes, no) = if effects.iter().any(Effect::takes_work_back) {
        ("the last attempt", "take it back", "keep it")
    } else {
        ("the change", "run exactly this", "do not run it")
    };
    Card {
        title: format!("{} {object}", errand.title),
        headline: errand.headline.into(),
        runs: effects.to_vec(),
        tree: scope.record.tree.id().cloned(),
        sections: errand.sections,
        diff: errand.diff,
        choices: vec![
            Choice::likely(Word::Approve, yes),
            Choice::likely(Word::Reject, no),
            Choice::likely(Word::Stop, "pause the run"),
        ],
        ..Card::default()
    }
}
