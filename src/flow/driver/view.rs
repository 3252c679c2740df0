//! The run as a front end draws it.

use super::{FlowDriver, State};
use crate::protocol::{Effect, Section, StepIndex, StepStatus, Tone};
use crate::text::first_line;
use crate::view::{CheckRow, Mark, StepRow, View, Viewable};

impl Viewable for FlowDriver {
    fn view(&self) -> View {
        let total = self.total();
        let shown =
            self.indices().filter(|step| !self.step(*step).implicit || self.steps[*step].runs > 0);
        let mut evidence = vec![
            Section::quote("Task", &self.setup.task),
            Section::quote("You said", &self.said.join("\n")),
        ];
        evidence.extend(self.record_sections().into_iter().skip(1));
        evidence.push(self.spend_section());
        evidence.retain(|section| !section.lines.is_empty());
        View {
            repo: self.setup.repo.clone(),
            branch: self.flow.start.branch.clone(),
            task: self.flow.title.clone(),
            banner: self.setup.banner.clone(),
            progress: vec![
                self.flow.name.clone(),
                format!("calls {}/{}", total.calls, self.flow.ceilings.calls),
            ],
            usage: total.usage,
            steps: [self.opening_row()]
                .into_iter()
                .chain(self.supervisor_row())
                .chain(shown.map(|step| self.step_row(step)))
                .collect(),
            checks: self.check_rows(),
            evidence,
            attempt: self.tree.last_change.clone(),
            whole_run: self.tree.so_far.clone(),
            flags: self.tree.flags.clone(),
            ..View::default()
        }
    }
}

impl FlowDriver {
    pub(super) fn mark_of(&self, step: StepIndex, is_live: bool) -> Mark {
        match self.steps[step].state {
            State::Running if is_live => Mark::Running,
            State::Pending | State::Running => Mark::Pending,
            State::Settled(StepStatus::Skipped) => Mark::Skipped,
            _ if self.steps[step].result.passed => Mark::Passed,
            _ => Mark::Failed,
        }
    }

    fn opening_row(&self) -> StepRow {
        let (mark, detail) = match (self.opened, &self.checks.red_before[..]) {
            (false, _) => (
                if self.running().next().is_some() { Mark::Running } else { Mark::Pending },
                String::new(),
            ),
            (true, []) => (Mark::Passed, "ready".into()),
            (true, red) => (Mark::Passed, format!("red before this run: {}", red.join(", "))),
        };
        let body = vec![Section::new(
            "Worktree",
            Tone::Quiet,
            self.worktree.iter().map(|it| it.display().to_string()),
        )];
        StepRow { mark, label: "set-up".into(), detail, body, diff: None }
    }

    fn supervisor_row(&self) -> Option<StepRow> {
        let (seat, supervision) =
            (&self.flow.workflow.supervisor.as_ref()?.seat, &self.supervision);
        let mark = match supervision.visits {
            _ if self.running().any(|it| {
                it.slot.as_ref().is_some_and(|slot| slot.place == crate::protocol::Place::Visit)
            }) =>
            {
                Mark::Running
            }
            0 => Mark::Pending,
            _ => Mark::Passed,
        };
        let mut body = vec![
            Section::quote("Preparation", &supervision.preparation),
            Section::quote("Result", &supervision.result),
        ];
        body.retain(|section| !section.lines.is_empty());
        let detail = first_line(supervision.log.last().map_or("", String::as_str), 200);
        Some(StepRow { mark, label: seat.name.clone(), detail, body, diff: None })
    }

    /// A step that has sent work back stays marked as failed until it runs again.
    fn step_row(&self, index: StepIndex) -> StepRow {
        let (step, progress) = (self.step(index), &self.steps[index]);
        let result = &progress.result;
        let sent_back =
            progress.state == State::Pending && progress.sent.used > 0 && !result.passed;
        let mark = if sent_back { Mark::Failed } else { self.mark_of(index, true) };
        let beside = |other: StepIndex| {
            self.flow.workflow.steps.get(other).is_some_and(|it| it.needs == step.needs)
        };
        let branch = match (index.checked_sub(1).is_some_and(beside), beside(index + 1)) {
            (false, false) => "",
            (false, true) => "┌ ",
            (true, true) => "├ ",
            (true, false) => "└ ",
        };
        let round =
            if progress.runs > 1 { format!(" ↺{}", progress.runs) } else { String::new() };
        let has_ended = !matches!(mark, Mark::Pending | Mark::Running);
        let mut body = vec![Section::quote("Brief", progress.brief.as_deref().unwrap_or_default())];
        body.push(match has_ended {
            true => Section::quote("", &result.reply),
            false => Section::new(
                "",
                Tone::Plain,
                [step.about.clone(), self.outline(step)].into_iter().filter(|it| !it.is_empty()),
            ),
        });
        body.retain(|section| !section.lines.is_empty());
        StepRow {
            mark,
            label: format!("{branch}{}{round}", step.id),
            detail: if has_ended { first_line(&result.summary, 200) } else { String::new() },
            body,
            diff: result.change.clone().filter(|_| has_ended),
        }
    }

    pub(super) fn check_rows(&self) -> Vec<CheckRow> {
        let row = |check: &crate::protocol::Check| {
            let is_running = self.running().any(|it| matches!(&it.effect, Effect::Check(running) if running.command == check.command));
            let waiver = self.checks.waivers.iter().find(|waiver| waiver.check == check.name);
            let (mark, note) = match (self.result_of(check), waiver) {
                (_, Some(waiver)) => {
                    (Mark::Skipped, format!("waived ({})", first_line(&waiver.reason, 200)))
                }
                _ if is_running => (Mark::Running, "running".into()),
                (Some(result), _) if result.exit.is_success() => (Mark::Passed, "passed".into()),
                (Some(_), _) if self.checks.red_before.contains(&check.name) => {
                    (Mark::Failed, "failed, as before this run".into())
                }
                (Some(_), _) => (Mark::Failed, "failed".into()),
                (None, _) => (Mark::Pending, "not run on this tree".into()),
            };
            CheckRow { mark, name: check.name.clone(), note }
        };
        self.required_checks().into_iter().map(|(_, check)| row(check)).collect()
    }
}
