//! What a person should be told, though it failed no step.

use std::path::PathBuf;

use crate::protocol::{
    Authority, Decision, Effect, Outcome, Reply, Request, Section, Tone, Word, WorkerProfile,
};
use crate::view::format::list;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Notices {
    /// For the next card. They stay after a `stop`, for a resumed run to say again.
    unread: Vec<String>,
    /// Every warning of the run, once each, for a report that no card came before.
    pub(crate) warnings: Vec<String>,
}

impl Notices {
    pub(crate) fn unread(&self) -> Section {
        Section::new("", Tone::Warning, self.unread.iter().flat_map(|it| it.lines()))
    }

    pub(super) fn answered(&mut self, reply: &Reply) {
        if matches!(reply, Reply::Said(said) if said.word != Word::Stop) {
            self.unread.clear();
        }
    }

    pub(super) fn decided(&mut self, decision: &Decision) {
        if let Decision::Refused(reason) = decision {
            self.unread.push(reason.clone());
        }
    }

    pub(super) fn fell_back(&mut self, from: Option<&WorkerProfile>) {
        if let Some((from, to)) =
            from.and_then(|it| Some((&it.engine, &it.fallback.as_ref()?.engine)))
        {
            self.warn(format!("{} was at its limit, so {} took over.", from.name(), to.name()));
        }
    }

    pub(super) fn ended(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        worktree: Option<&PathBuf>,
    ) {
        let label = &request.label;
        match outcome {
            Outcome::Ran(report) => {
                if let Effect::Baseline { check, .. } = &request.effect {
                    self.unread.push(format!("{}: {}", check.name, report.baseline_finding()));
                }
                // A workflow has a card for it, and a check's is among its set-up faults.
                if let (Effect::Install(_), Some(refusal), None) =
                    (&request.effect, report.refusal(), worktree)
                {
                    self.unread.push(format!("The install failed. {}", refusal.message));
                }
                self.warn_of(&report.leftovers, |names| {
                    format!("{label} left processes behind, which were ended: {names}")
                });
                self.warn_of(&report.changed_meanwhile, |paths| {
                    format!("While {label} ran, {paths} changed, so its result does not count.")
                });
            }
            Outcome::Failed(why) if matches!(request.effect, Effect::Probe(_)) => {
                self.warn(format!("The runs on copies could not be made: {why}"));
            }
            Outcome::Worked(report) => report.warnings.iter().for_each(|it| self.warn(it.clone())),
            Outcome::Undone(report) => {
                if request.authority == Authority::Protect {
                    self.warn_of(&report.restored, |paths| {
                        format!("The worker changed protected paths, which were put back: {paths}")
                    });
                }
                for (path, reason) in &report.kept {
                    self.warn(format!("Not put back: {}: {reason}", crate::text::safe_line(path)));
                }
            }
            // In a worktree, `HEAD` is the run's own.
            Outcome::Surveyed(survey) if worktree.is_none() => {
                survey.head_moved.iter().for_each(|it| self.warn(it.clone()))
            }
            _ => {}
        }
    }

    fn warn_of(&mut self, names: &[String], warning: impl FnOnce(String) -> String) {
        if !names.is_empty() {
            self.warn(warning(list(names)));
        }
    }

    fn warn(&mut self, warning: String) {
        for list in [&mut self.unread, &mut self.warnings] {
            if !list.contains(&warning) {
                list.push(warning.clone());
            }
        }
    }
}
