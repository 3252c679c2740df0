//! The cards: what a person is asked, with all that they need to answer.

use super::StepDriver;
use crate::protocol::{
    Action, Agent, Candidate, Card, Choice, Effect, EvaluationFailure, Intent, Section, Tone, Word,
};
use crate::text::count;

impl StepDriver {
    pub(super) fn review_card(&self) -> Card {
        let Some(candidate) = self.turn.candidate() else { return self.limit_card() };
        let action = candidate.action;
        let mut choices = vec![
            Choice::likely(Word::Approve, approval_help(action)),
            Choice::likely(Word::Reject, "do not; a reason is passed on"),
            stop_choice(),
        ];
        if action.agent().is_some() {
            let draft = self.briefing.instruction.clone();
            choices.push(Choice {
                draft,
                ..Choice::other(Word::Edit, "reword the task for the worker")
            });
        }
        choices.extend(self.ways_forward(action == Action::AskUser));

        let touches_tree = candidate.effects.iter().any(|effect| effect.changes_tree().is_some());
        let diff = match (&self.turn.intent, action) {
            (_, Action::Finish) => self.tree.so_far.clone().filter(|span| span.moved()),
            (Some(Intent::Undo), _) => self.tree.attempts.last().and_then(|attempt| attempt.span()),
            _ => self.tree.unseen(),
        };
        let mut sections = self.particulars(candidate);
        sections.extend(self.why());
        // Checks that have simply not run yet are in sight beside every card.
        let is_routine = self.checks.stale_by.is_none() && self.blockers() == [self.not_run()];
        if action != Action::Finish && (action == Action::AskUser || !is_routine) {
            sections.push(Section::new("Before it can finish", Tone::Quiet, self.blockers()));
        }
        Card {
            runs: candidate.effects.clone(),
            tree: self.tree.id().filter(|_| touches_tree || action == Action::Finish),
            diff,
            ..self.card(&self.heading(candidate), sections, choices)
        }
    }

    pub(super) fn information_card(&self) -> Card {
        let lines = [
            "Say what the model and the worker should know. \
             It is passed on as text, and approves nothing.",
            "For a word such as `finish` or `stop`, leave this empty and say it at the next card.",
        ];
        Card {
            title: "Your answer".into(),
            sections: vec![Section::new("", Tone::Plain, lines)],
            ..Card::default()
        }
    }

    pub(super) fn recovery_card(&self, failure: &EvaluationFailure) -> Card {
        let mut choices = vec![
            Choice::likely(Word::Continue, "ask the model again; this approves nothing"),
            stop_choice(),
        ];
        choices.extend(self.ways_forward(true));
        let sections = vec![
            Section::new("", Tone::Bad, [&failure.message]),
            Section::new("Before it can finish", Tone::Quiet, self.blockers()),
        ];
        self.card("The evaluation failed", sections, choices)
    }

    pub(super) fn limit_card(&self) -> Card {
        let mut choices = vec![
            Choice::likely(Word::Extend, "allow two more steps and one more worker call"),
            stop_choice(),
        ];
        if self.obstacle(Action::Finish).is_none() {
            choices.insert(
                0,
                Choice::likely(Word::Action(Action::Finish), "accept the work, which has passed"),
            );
        }
        let spent =
            format!("This run has used its {}.", count(self.budget.iterations as usize, "step"));
        let sections = vec![
            Section::new("", Tone::Warning, [spent]),
            Section::new("Before it can finish", Tone::Quiet, self.blockers()),
        ];
        self.card("The iteration limit is reached", sections, choices)
    }

    /// A card with the pending notices, warnings ahead of `sections` and the rest behind them.
    fn card(&self, title: &str, sections: Vec<Section>, choices: Vec<Choice>) -> Card {
        let is_urgent = |notice: &&Section| {
            matches!(notice.tone, Tone::Bad | Tone::Warning) || notice.heading.is_empty()
        };
        let (urgent, other): (Vec<_>, Vec<_>) = self.notices.iter().partition(is_urgent);
        let setup = Section::new("This run", Tone::Quiet, &self.setup.notes);
        let all = urgent
            .into_iter()
            .cloned()
            .chain(sections)
            .chain(other.into_iter().cloned())
            .chain([setup]);
        let sections = all.filter(|section| !section.lines.is_empty()).collect();
        Card {
            title: title.to_owned(),
            sections,
            choices,
            diff: self.tree.unseen(),
            ..Card::default()
        }
    }

    fn heading(&self, candidate: &Candidate) -> String {
        let name = match candidate.effects.first() {
            Some(Effect::Undo { .. }) => "UNDO",
            Some(Effect::Install(_)) => "INSTALL",
            Some(Effect::Baseline { .. }) => "BASELINE",
            _ => candidate.action.name(),
        };
        format!("{name} in {}", self.setup.repo.display())
    }

    pub(super) fn worker_name(&self, agent: Agent) -> &str {
        self.options.profiles[agent].engine.name()
    }
}

fn stop_choice() -> Choice {
    Choice::likely(Word::Stop, "end the run here; edits stay, and it can be resumed")
}

fn approval_help(action: Action) -> &'static str {
    match action {
        Action::AskUser => "type an answer",
        Action::Finish => "accept the work and end the run",
        _ => "run exactly this",
    }
}
