//! The end of a run that passed: one commit, of the very tree that was checked and approved.

use super::FlowDriver;
use super::scope::{Go, Held, Scope};
use crate::protocol::{
    Attendance, Authority, Effect, FlowDecision, Halt, LandRequest, Landing, Outcome, Place,
    Request, Span, Status, StepKind,
};

impl Scope<'_> {
    pub(super) fn land(self) -> Go<FlowDecision> {
        let run = self.run;
        let Some(change) = run.tree.so_far.clone() else { return Err(self.mismatch("")) };
        if !self.has("ready") {
            self.prove()?;
            self.hold_to_the_approval(&change)?;
            // From here a resume finishes this very landing before it looks at anything else.
            return Ok(FlowDecision::Noted(self.slot("ready"), Vec::new()));
        }
        if !change.moved() {
            return Ok(FlowDecision::Halted(Halt::new(
                Status::Pass,
                "The run passed, and changed nothing.",
            )));
        }
        let request = || {
            let request = LandRequest {
                snapshot: change.to,
                base: run.tree.base.clone(),
                message: run.commit_message(),
                to: run.flow.land,
            };
            Ok(Request::new("land", Effect::Land(request), Authority::Plan))
        };
        match self.outcome("land", request)? {
            Outcome::Landed(Landing::Landed { commit, branch }) => {
                let reason = format!("Landed {} on {branch}.", commit.get(..12).unwrap_or(commit));
                Ok(FlowDecision::Halted(Halt {
                    commit: Some(commit.clone()),
                    ..Halt::new(Status::Pass, reason)
                }))
            }
            Outcome::Landed(Landing::Merged { base, tree }) => {
                Ok(FlowDecision::Rebased { commit: base.clone(), tree: tree.clone() })
            }
            Outcome::Failed(message) | Outcome::Landed(Landing::Conflicted(message)) => {
                Err(self.pause(message, ""))
            }
            _ => Err(self.pause("The landing was cancelled.", "")),
        }
    }

    fn hold_to_the_approval(self, change: &Span) -> Go<()> {
        let run = self.run;
        let is_ask = |step: &usize| {
            matches!(run.step(*step).kind, StepKind::Ask(_)) && run.step(*step).when.is_none()
        };
        let ask_again = || {
            run.indices().rfind(is_ask).map_or_else(
                || self.mismatch(""),
                |ask| FlowDecision::Reopened(Place::Step(ask)).into(),
            )
        };
        let Some(approval) = &run.approval else {
            return match run.flow.attendance {
                Attendance::Unattended => self.stop_for_what_nobody_saw(),
                _ => Err(ask_again()),
            };
        };
        if approval.tree == change.to.tree {
            return Ok(());
        }
        if approval.base == run.tree.base {
            if run.paused_since_approval && run.flow.attendance == Attendance::Person {
                return Err(ask_again());
            }
            let reason = "The files changed after the yes, so it is void and nothing landed.";
            return Err(FlowDecision::Voided(Halt {
                needs_person: true,
                ..self.halt(Status::Paused, reason, "")
            })
            .into());
        }
        // On a newer base the yes holds only if the change is still the same files and bytes.
        if self.fingerprints("files", change)? == approval.files {
            Ok(())
        } else {
            Err(ask_again())
        }
    }
}

impl FlowDriver {
    pub(super) fn has_conflicted(&self) -> bool {
        let held = self.at(Place::Landing).memo("land").map(|memo| &memo.held);
        let Some(Held::Outcome(outcome)) = held else { return false };
        matches!(**outcome, Outcome::Landed(Landing::Conflicted(_)))
    }

    fn commit_message(&self) -> String {
        let checks = self.passes().into_iter().map(|pass| format!("\nPassed: {}", pass.command));
        let waivers = self
            .checks
            .waivers
            .iter()
            .map(|it| format!("\nWaived: {} ({})", it.check, it.reason.replace('\n', " ")));
        let ticket = self
            .flow
            .ticket
            .iter()
            .filter(|ticket| ticket.starts_with("https://"))
            .map(|url| format!("\nIssue: {url}"));
        let facts: String = checks.chain(waivers).chain(ticket).collect();
        format!(
            "{}\n\nWorkflow: {}{facts}\n{}\n",
            self.flow.title,
            self.flow.name,
            run_line(&self.setup.id)
        )
    }
}

/// The line by which a run's commit is known.
pub(crate) fn run_line(id: &str) -> String {
    format!("Run: {id}")
}
