//! Taking in surveys: what each change to the tree means, given who made it.

use super::tree_log::Attempt;
use super::{Phase, StepDriver, Stop};
use crate::protocol::{Cause, Intent, Outcome, Span, Survey, Tone};
use crate::step::state::KEPT;
use crate::view::format;

impl StepDriver {
    pub(super) fn survey_ended(&mut self, cause: Cause, outcome: &Outcome) {
        match outcome {
            Outcome::Surveyed(survey) => self.surveyed(cause, survey),
            Outcome::Failed(message) => {
                (self.tree.survey_due, self.tree.owed) = (None, Some(cause));
                if self.tree.so_far.is_none() {
                    self.stop = Some(Stop::Blind);
                }
                self.state.evidence.repo_refresh_required = true;
                self.notify(Tone::Bad, message);
                self.reconsider();
            }
            // It is still due.
            _ => {}
        }
    }

    fn surveyed(&mut self, cause: Cause, survey: &Survey) {
        let known_by_products = self.tree.by_products.len();
        let span = self.tree.surveyed(survey);
        let paths = format::some_of(survey.latest.paths(), survey.latest.total_files);
        self.state.evidence.repo_refresh_required = false;
        if let Some(inspection) = &survey.inspection {
            self.layout = inspection.layout.clone();
            self.checks.detected(&inspection.project);
            self.publish_inspection();
        }
        if let Some(moved) = &survey.head_moved {
            self.notify(Tone::Warning, moved);
        }
        // After a crash, a new file may be the person's and not the check's.
        let is_unsure = std::mem::take(&mut self.tree.resumed_mid_check)
            && self.tree.by_products.len() > known_by_products;
        if span.moved() && !self.state.evidence.validations.is_empty() {
            self.checks.stale_by = Some(paths.clone());
        }
        // A worker's generation began with its call.
        if (span.moved() && cause != Cause::Worker) || is_unsure {
            self.new_generation();
        }
        if span.moved() {
            let status = self.layout.git_status.iter().filter_map(|line| line.get(3..));
            let listed: Vec<_> = status.map(str::to_owned).collect();
            let changed = || self.tree.whole_run.paths().map(str::to_owned).collect();
            self.state.common.files_modified = if listed.is_empty() { changed() } else { listed };
        }
        match cause {
            Cause::Worker => self.attempted(span, survey),
            Cause::Outside if span.moved() => {
                self.notify(Tone::Warning, format!("Changed outside this run: {paths}"));
                self.observe(format!("Somebody else changed {paths}."));
                self.reconsider();
            }
            Cause::Outside => {}
            Cause::Check if span.moved() => {
                self.checks.rewrites += 1;
                self.notify(
                    Tone::Warning,
                    format!("While the checks ran, {paths} changed, so they must run again."),
                );
                self.observe(format!("The checks rewrote {paths}."));
                self.tree.join_attempt(&span);
            }
            Cause::Check => self.checks.rewrites = 0,
            Cause::Install => self.tree.join_attempt(&span),
            // Putting protected paths back is part of the attempt; a person's undo has ended it.
            Cause::Undo if self.turn.intent == Some(Intent::Undo) => self.turn.change = Some(span),
            Cause::Undo => self.tree.join_attempt(&span),
        }
    }

    fn attempted(&mut self, span: Span, survey: &Survey) {
        if self.turn.misfired && !span.moved() {
            return;
        }
        let files: Vec<_> = survey.latest.paths().map(str::to_owned).collect();
        if let Some(worker) = self.state.evidence.worker.as_mut().filter(|_| !files.is_empty()) {
            worker.result.modified_files = files.iter().take(KEPT).cloned().collect();
        }
        if let Some(result) = self.turn.results.last_mut() {
            if result.ok {
                result.detail = if files.is_empty() {
                    "changed nothing".into()
                } else {
                    format::changes(&survey.latest)
                };
            }
            result.files = files;
        }
        if !survey.protected.is_empty() {
            self.tree.trespass = Some(span.clone());
        }
        self.tree.installs_due = survey.installs.clone();
        self.turn.change = Some(span.clone());
        self.tree.attempts.push(Attempt { spans: vec![span], changes: survey.latest.clone() });
    }

    pub(super) fn protection_ended(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Undone(report) => {
                let paths = format::list(&report.restored);
                self.notify(
                    Tone::Warning,
                    format!("The worker changed protected paths, which were put back: {paths}"),
                );
                self.observe(format!("The worker's change to protected paths was undone: {paths}"));
                self.notify_kept(report);
            }
            Outcome::Failed(message) => {
                self.notify(
                    Tone::Bad,
                    format!(
                        "The worker changed protected paths, \
                         and they could not be put back. {message}"
                    ),
                );
            }
            // It is still due.
            _ => return,
        }
        (self.tree.trespass, self.tree.survey_due) = (None, Some(Cause::Undo));
    }

    /// Drops a suggestion that was made for a tree which is no longer there.
    fn reconsider(&mut self) {
        self.phase = match (&self.phase, &self.turn.intent) {
            (Phase::Assess(_) | Phase::Propose(Intent::Policy(_)), _) => Phase::Evaluate,
            (Phase::Review, Some(Intent::Policy(_))) => Phase::Evaluate,
            (phase, _) => phase.clone(),
        };
    }
}
