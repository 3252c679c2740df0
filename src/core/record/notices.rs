//! What a person should be told, though it failed no step.

use crate::protocol::{
    Authority, CommandReport, Decision, Effect, Outcome, Reply, Request, Section, Tone, UndoReport,
    Word, WorkerProfile,
};
use crate::text::safe_line;
use crate::view::format::list;

/// The warnings and refusals that a person has yet to see, and every warning so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Notices {
    /// For the next card. They stay after a `stop`, for a resumed run to say again.
    unread: Vec<String>,
    /// Every warning of the run, once each, for a report that no card came before.
    pub(crate) warnings: Vec<String>,
}

impl Notices {
    /// Returns what the next card says first.
    pub(crate) fn unread(&self) -> Section {
        Section::new("", Tone::Warning, self.unread.iter().flat_map(|notice| notice.lines()))
    }

    /// Counts the notices as read once a person has answered their card with anything but `stop`.
    pub(super) fn answered(&mut self, reply: &Reply) {
        if matches!(reply, Reply::Said(said) if said.word != Word::Stop) {
            self.unread.clear();
        }
    }

    /// Keeps the reason why a person's word could not be carried out, for the next card.
    pub(super) fn decided(&mut self, decision: &Decision) {
        if let Decision::Refused(reason) = decision {
            self.unread.push(reason.clone());
        }
    }

    /// Warns that the fallback of the profile `from` has taken over.
    pub(super) fn fell_back(&mut self, from: Option<&WorkerProfile>) {
        if let Some(from) = from
            && let Some(to) = &from.fallback
        {
            self.warn(format!(
                "{} was at its limit, so {} took over.",
                from.engine.name(),
                to.engine.name()
            ));
        }
    }

    /// Takes in whatever a person should know of an effect's outcome.
    pub(super) fn ended(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        is_in_a_workflows_worktree: bool,
    ) {
        match outcome {
            Outcome::Ran(report) => self.ran(request, report, is_in_a_workflows_worktree),
            Outcome::Failed(why) if matches!(request.effect, Effect::Probe(_)) => {
                self.warn(format!("`probe` could not run the tests: {why}"));
            }
            Outcome::Worked(report) => {
                for warning in &report.warnings {
                    self.warn(warning.clone());
                }
            }
            Outcome::Undone(report) => self.undone(request, report),
            // In a worktree, `HEAD` is the run's own.
            Outcome::Surveyed(survey) if !is_in_a_workflows_worktree => {
                if let Some(warning) = &survey.head_moved {
                    self.warn(warning.clone());
                }
            }
            _ => {}
        }
    }

    fn ran(&mut self, request: &Request, report: &CommandReport, is_in_a_workflows_worktree: bool) {
        if let Effect::Baseline { check, .. } = &request.effect {
            self.unread.push(format!("{}: {}", check.name, report.baseline_finding()));
        }
        // A workflow has a card for a refusal, and a check's is among its set-up faults.
        if matches!(request.effect, Effect::Install(_))
            && !is_in_a_workflows_worktree
            && let Some(refusal) = report.refusal()
        {
            self.unread.push(format!("The install failed. {}", refusal.message));
        }

        let label = &request.label;
        if !report.leftovers.is_empty() {
            let names = list(&report.leftovers);
            self.warn(format!("{label} left processes behind, which were ended: {names}"));
        }
        if !report.changed_meanwhile.is_empty() {
            let paths = list(&report.changed_meanwhile);
            self.warn(format!("While {label} ran, {paths} changed, so its result does not count."));
        }
    }

    fn undone(&mut self, request: &Request, report: &UndoReport) {
        if request.authority == Authority::Protect && !report.restored.is_empty() {
            let paths = list(&report.restored);
            self.warn(format!("The agent changed protected paths, which were put back: {paths}"));
        }
        for (path, reason) in &report.kept {
            self.warn(format!("Not put back: {}: {reason}", safe_line(path)));
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.unread.contains(&warning) {
            self.unread.push(warning.clone());
        }
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
