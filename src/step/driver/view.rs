//! The run as a front end draws it.

use super::next::label;
use super::{Awaiting, Phase, StepDriver, Stop};
use crate::protocol::{Action, Agent, Authority, Effect, Router, Section, Tone};
use crate::step::validation::CheckStatus;
use crate::text::first_line;
use crate::view::{CheckRow, Mark, ModelView, StepRow, View, describe};

impl StepDriver {
    pub(super) fn draw(&self) -> View {
        let mut usage = self.metrics.worker_usage;
        usage += self.metrics.model_usage;
        let dirty = if self.layout.git_status.is_empty() { "" } else { "*" };
        View {
            repo: self.setup.repo.clone(),
            branch: self.layout.git_branch.as_ref().map(|branch| format!("{branch}{dirty}")),
            task: self.setup.task.clone(),
            banner: self.setup.banner.clone(),
            progress: self.progress(),
            usage,
            steps: self.timeline.iter().cloned().chain(self.rows_in_progress()).collect(),
            model: self.model_view(),
            checks: self.check_rows(),
            evidence: self.evidence_sections(),
            attempt: self.tree.attempts.last().and_then(|attempt| attempt.span()),
            whole_run: self.tree.so_far.clone(),
            flags: self.tree.flags.clone(),
            ..View::default()
        }
    }
}

impl StepDriver {
    fn progress(&self) -> Vec<String> {
        let budget = &self.budget;
        let router = match &self.setup.router {
            Router::Rules => "rules",
            Router::Mock => "mock",
            Router::Model { model, .. } => model,
        };
        // A failed evaluation has been counted by the time that its card shows.
        let current = budget.spent + u32::from(!matches!(self.phase, Phase::Recover(_)));
        let step = format!("step {}/{}", current.min(budget.iterations), budget.iterations);
        let made = self.state.common.calls();
        let workers =
            Agent::ALL.into_iter().filter(|it| *it == self.current_worker() || made[*it] > 0);
        let calls = workers.map(|it| {
            format!("{} {}/{}", self.worker_name(it), made[it], budget.calls[it].max(made[it]))
        });
        [router.to_owned(), step].into_iter().chain(calls).collect()
    }

    /// The rules' figures are fixed, so only a model's are worth drawing.
    fn model_view(&self) -> Option<ModelView> {
        let Router::Model { .. } = self.setup.router else { return None };
        let assessment = &self.turn.evaluation.as_ref()?.assessment;
        let likelihoods = assessment.likelihoods().map(|(_, probability)| Some(probability));
        let values = [assessment.next_action.confidence].into_iter().chain(likelihoods);
        let gauges =
            ["confidence", "complete", "needs info", "testing", "stuck"].into_iter().zip(values);
        Some(ModelView {
            options: assessment
                .ranking()
                .into_iter()
                .map(|(action, it)| (action.to_string(), it))
                .collect(),
            gauges: gauges.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
        })
    }

    fn check_rows(&self) -> Vec<CheckRow> {
        let running = self.running_effect().and_then(|effect| match effect {
            Effect::Check(check) => Some(&check.name),
            _ => None,
        });
        let required = self.validation().required.into_iter().map(|(name, standing)| {
            let has_run = self.state.evidence.validations.iter().any(|it| it.script == name);
            let (mark, note) = match standing {
                _ if running == Some(&name) => (Mark::Running, "running".into()),
                CheckStatus::Passed => (Mark::Passed, self.pass_note(&name)),
                CheckStatus::Failed if self.checks.baselines.get(&name) == Some(&false) => {
                    (Mark::Failed, "red before this run".into())
                }
                CheckStatus::Failed => (Mark::Failed, "failed".into()),
                CheckStatus::Pending if self.checks.setup_faults.contains_key(&name) => {
                    (Mark::Pending, "not set up".into())
                }
                CheckStatus::Pending => {
                    (Mark::Pending, if has_run { "stale" } else { "not run" }.into())
                }
            };
            CheckRow { mark, name, note }
        });
        let waived = self.state.evidence.waivers.iter();
        let waived = waived.map(|it| CheckRow {
            mark: Mark::Skipped,
            name: it.check.clone(),
            note: "waived".into(),
        });
        required.chain(waived).collect()
    }

    fn evidence_sections(&self) -> Vec<Section> {
        let briefing = &self.briefing;
        let issue = briefing.issue.as_ref().map(ToString::to_string).unwrap_or_default();
        let hits = briefing
            .hits
            .iter()
            .map(|hit| format!("{}:{}", hit.path, hit.line.as_deref().unwrap_or_default()));
        let failures = self.state.evidence.failures.iter();
        let failures = failures
            .map(|it| format!("{} {}: {}", it.iteration, it.action, first_line(&it.summary, 200)));
        let mut sections = vec![
            Section::quote("Task", &briefing.instruction),
            Section::quote("Issue", &issue),
            Section::quote("You said", &briefing.said.join("\n")),
            Section::new("Search hits", Tone::Quoted, hits),
            Section::new("Files read", Tone::Plain, &self.state.common.files_read),
            Section::new("Failures", Tone::Plain, failures),
            Section::new("Left by checks", Tone::Quiet, &self.tree.by_products),
        ];
        sections.retain(|section| !section.lines.is_empty());
        sections
    }

    fn running_effect(&self) -> Option<&Effect> {
        match &self.awaiting {
            Some(Awaiting::Effect { request, .. }) => Some(&request.effect),
            _ => None,
        }
    }

    /// The current iteration's rows. Once one is marked as ended, it stays as it is.
    fn rows_in_progress(&self) -> Vec<StepRow> {
        let Some(candidate) = self.turn.candidate() else { return Vec::new() };
        let mut rows = if self.turn.results.is_empty() { Vec::new() } else { self.rows_of_turn() };
        if self.tree.survey_due.is_some() || self.tree.trespass.is_some() {
            // What it changed is not known yet.
            rows.last_mut().into_iter().for_each(|row| row.mark = Mark::Running);
        }
        let (mark, name) = match (&self.phase, candidate.effects.get(self.turn.results.len())) {
            _ if self.stop == Some(Stop::Finished) => (Mark::Passed, "finish".into()),
            (Phase::Execute(_), Some(effect)) => (Mark::Running, label(effect)),
            (Phase::Review | Phase::Inform, effect) => {
                (Mark::Pending, effect.map_or_else(|| candidate.action.short_name().into(), label))
            }
            _ => return rows,
        };
        rows.push(self.row(mark, &name, ""));
        rows
    }

    pub(super) fn rows_of_turn(&self) -> Vec<StepRow> {
        let turn = &self.turn;
        if let Some((word, detail)) = &turn.amendment {
            return vec![self.row(Mark::Passed, word, detail)];
        }
        let effects = turn.candidate().map_or(&[][..], |candidate| &candidate.effects);
        let action = turn.action().unwrap_or(Action::AskUser);
        if let Some(reason) = &turn.rejection {
            let name = effects.first().map_or_else(|| action.short_name().into(), label);
            return vec![self.row(Mark::Skipped, &name, format!("rejected {reason}").trim_end())];
        }
        if effects.is_empty() {
            let body = vec![Section::quote("You said", &turn.answer)];
            return vec![StepRow {
                body,
                ..self.row(Mark::Passed, action.short_name(), &turn.answer)
            }];
        }
        let standing = matches!(turn.began_on, Some(Authority::Standing(_)));
        let rows = effects.iter().zip(&turn.results).map(|(effect, result)| {
            let mark = match (result.ok, result.cancelled) {
                (true, _) => Mark::Passed,
                (_, true) => Mark::Skipped,
                _ => Mark::Failed,
            };
            let heading = if standing { "Ran on a standing approval" } else { "Ran" };
            let ran = Section::new(heading, Tone::Plain, describe(effect));
            let body = [ran].into_iter().chain(result.body.iter().cloned()).collect();
            let diff = turn.change.clone().filter(|span| span.moved());
            StepRow { body, diff, ..self.row(mark, &label(effect), &result.detail) }
        });
        rows.collect()
    }

    fn row(&self, mark: Mark, name: &str, detail: &str) -> StepRow {
        let label = format!("{} {name}", self.state.common.iteration);
        StepRow { detail: first_line(detail, 200), ..StepRow::new(mark, label) }
    }
}
