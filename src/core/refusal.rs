//! What a workflow does when the sandbox has stopped a command. That says nothing about the code, so no
//! agent hears of it unless a person sends it.

use super::driver::Next;
use super::scope::{Go, Pending, Scope};
use super::words::{self, Occasion};
use crate::protocol::{
    Card, Choice, CommandReport, FlowDecision, Key, Section, SlotName, StepIndex, StepResult, Tone,
    Word,
};
use crate::text::truncate_start;

const OUTPUT_SHOWN: usize = 1200;

impl Scope<'_> {
    /// Goes no further if the sandbox stopped the command `label`, whose `report` is filed under `name`.
    pub(super) fn settle_a_refusal(
        self,
        name: &SlotName,
        label: &str,
        report: &CommandReport,
    ) -> Go<()> {
        let Some(refusal) = report.refusal().filter(|_| self.record.is_a_workflow()) else {
            return Ok(());
        };
        let reason = format!("`{label}` failed in the sandbox. {}", refusal.message);
        if !self.record.consent.is_attended() {
            return Err(self.pause(format!("{reason}\nThen resume."), name));
        }
        let owner = self.owner_to_fail(label);
        let card = || self.refusal_card(label, &reason, report, owner.is_some());
        let said = self.ask(&name.then(Key::Refusal), card)?;
        Err(match owner {
            Some(owner) if said.word == Word::Revise => {
                let output = truncate_start(report.output.trim_end(), OUTPUT_SHOWN);
                let reply = format!("{}\n\n{output}", said.text);
                let result = StepResult::new(false, "the sandbox stopped a check", reply);
                let result = StepResult { said: said.text.clone(), ..result };
                Pending::from(FlowDecision::Unproven(owner, Box::new(result)))
            }
            _ => Next::Record(self.act_on(said)?).into(),
        })
    }

    /// The step that fails if the check `name` does, once there is work to send back.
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
        let output = truncate_start(report.output.trim_end(), OUTPUT_SHOWN);
        Card {
            title: format!("SANDBOX stopped {label}"),
            headline: format!("The sandbox stopped {label}"),
            sections: vec![
                Section::new("", Tone::Warning, reason.lines()),
                Section::quote(format!("The end of {label}"), &output),
            ],
            choices,
            ..Card::default()
        }
    }
}
