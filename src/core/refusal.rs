//! What a workflow does when the sandbox has stopped a command. That says nothing about the code,
//! so no agent hears of it unless a person sends it.

use super::driver::Next;
use super::scope::{Resumable, Scope};
use super::words::{self, Occasion};
use crate::protocol::{
    Card, Choice, CommandReport, FlowDecision, Key, Section, SlotName, StepIndex, StepResult, Tone,
    Word,
};
use crate::text::truncate_start;

const OUTPUT_SHOWN: usize = 1200;

fn end_of_output(report: &CommandReport) -> String {
    truncate_start(report.output.trim_end(), OUTPUT_SHOWN)
}

/// Makes the failure with which a stopped check goes back to the builder, with the person's `note`.
fn sent_back(note: &str, report: &CommandReport) -> StepResult {
    let reply = format!("{note}\n\n{}", end_of_output(report));
    let result = StepResult::new(false, "the sandbox stopped a check", reply);
    StepResult { said: note.to_owned(), ..result }
}

impl Scope<'_> {
    /// Asks the person, or pauses, if the sandbox stopped a workflow's command. The command is
    /// called `label`, and its `report` is filed under `name`.
    pub(super) fn settle_a_refusal(
        self,
        name: &SlotName,
        label: &str,
        report: &CommandReport,
    ) -> Resumable<()> {
        if !self.record.is_a_workflow() {
            return Ok(());
        }
        let Some(refusal) = report.refusal() else { return Ok(()) };
        let reason = format!("`{label}` failed in the sandbox. {}", refusal.message);
        if !self.record.consent.is_attended() {
            return Err(self.pause(format!("{reason}\nThen resume."), name));
        }

        let owner = self.owner_to_fail(label);
        let answer = self.ask(&name.then(Key::Refusal), || {
            self.refusal_card(label, &reason, report, owner.is_some())
        })?;
        if let Some(owner) = owner
            && answer.word == Word::Revise
        {
            let result = sent_back(&answer.text, report);
            return Err(FlowDecision::Unproven(owner, Box::new(result)).into());
        }
        Err(Next::Record(self.act_on(answer)?).into())
    }

    /// Returns the step that fails if the check `name` does, once there is work to send back.
    fn owner_to_fail(self, name: &str) -> Option<StepIndex> {
        if self.record.tree.attempts.is_empty() {
            return None;
        }
        self.record.checklist().required.iter().find(|required| required.name == name)?.owner
    }

    fn refusal_card(
        self,
        label: &str,
        reason: &str,
        report: &CommandReport,
        can_revise: bool,
    ) -> Card {
        let mut choices = Vec::new();
        words::offer(self.record, Occasion::Refusal, &mut choices);
        if can_revise {
            choices.push(Choice::likely(
                Word::Revise,
                "send it back, if the check should not need this",
            ));
        }
        choices.push(Choice::likely(Word::Stop, "pause the run"));

        Card {
            title: format!("SANDBOX stopped {label}"),
            headline: format!("The sandbox stopped {label}"),
            sections: vec![
                Section::new("", Tone::Warning, reason.lines()),
                Section::quote(format!("The end of {label}"), &end_of_output(report)),
            ],
            choices,
            ..Card::default()
        }
    }
}
