//! What a person can say to the workers and about them, at any driver's card.

use super::{Checklist, RunRecord};
use crate::protocol::*;

impl Checklist<'_> {
    /// Those of `builders` that cannot run some required check, as they would be if they could.
    fn let_to_test(&self, builders: &[String]) -> Seating {
        let seats = self.record.roster.seats.iter().filter(|(name, _)| builders.contains(name));
        let widened = seats.filter(|(_, it)| !it.has_a_sandbox()).filter_map(|(name, old)| {
            let mut new = old.clone();
            for command in self.checks().map(|check| check.command.to_string()) {
                new.commands.extend((!new.commands.contains(&command)).then_some(command));
            }
            (new != *old).then(|| (name.clone(), new))
        });
        widened.collect()
    }

    /// What `let-test` comes to.
    pub(crate) fn let_test(&self, builders: &[String]) -> Decision {
        Decision::Recast(self.let_to_test(builders))
    }

    /// `let-test`, if it would change anything.
    pub(crate) fn let_test_choice(&self, builders: &[String]) -> Option<Choice> {
        let help = "let the worker run the checks itself, with your rights and no sandbox";
        (!self.let_to_test(builders).is_empty()).then(|| Choice::likely(Word::LetTest, help))
    }
}

impl RunRecord {
    /// What `worker NAME` comes to. `seats_for` says which seats that engine would take.
    pub(crate) fn switch_worker(
        &self,
        name: &str,
        seats_for: impl FnOnce(&Engine) -> Vec<String>,
    ) -> Decision {
        let profile = match self.roster.engine(name) {
            Ok(profile) => profile,
            Err(reason) => return Decision::Refused(reason),
        };
        // A seat that has this engine already keeps its model, and what it was allowed.
        let seated = |seat: String| {
            let own = self.roster.seats.get(&seat).filter(|it| it.engine == profile.engine);
            let profile = own.filter(|it| it.installed).unwrap_or(profile).clone();
            (seat, profile)
        };
        Decision::Recast(seats_for(&profile.engine).into_iter().map(seated).collect())
    }

    pub(crate) fn worker_choice(&self) -> Option<Choice> {
        let names: Vec<_> = self.roster.engines.iter().map(|it| it.engine.name()).collect();
        let help = format!("change who works from now on: {}", names.join(", "));
        (!names.is_empty()).then(|| Choice::other(Word::Worker, help))
    }

    /// The card at which a person types the answer to a builder's question, if one is due.
    pub(crate) fn question_card(&self) -> Option<Card> {
        let is_due = self.conversations.has_an_open_question() && self.consent.can_type();
        let reply = self.conversations.replies.last().filter(|_| is_due)?;
        let (name, how) = (
            reply.engine.name(),
            "Type your answer, which is passed on as text and approves nothing. To go on without \
             one, press Enter.",
        );
        Some(Card {
            title: format!("ASK_USER: {name} has a question"),
            headline: format!("{name} has a question"),
            sections: vec![
                Section::quote(format!("{name} changed nothing, and says"), &reply.text),
                Section::new("", Tone::Plain, [how]),
            ],
            choices: vec![Choice::other(Word::Stop, "leave it for later")],
            ..Card::default()
        })
    }
}
