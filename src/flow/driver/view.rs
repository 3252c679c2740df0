//! The run as a front end draws it.

use super::{FlowDriver, State};
use crate::protocol::{Effect, Finding, Section, StepIndex, StepResult, StepStatus, Tone};
use crate::text::{first_line, truncate_start};
use crate::view::{CheckRow, Mark, SeatRow, StepRow, View};

/// How one round of a step ended. The whole of a seat's reply is in the run's folder.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Round {
    number: u32,
    passed: bool,
    summary: String,
    reply: String,
}

impl Round {
    pub(super) fn of(number: u32, result: &StepResult) -> Self {
        let (summary, reply) =
            (first_line(&result.summary, 200), truncate_start(&result.reply, 2000));
        Self { number, passed: result.passed, summary, reply }
    }

    fn section(&self) -> Section {
        let mark = if self.passed { Mark::Passed } else { Mark::Failed }.symbol();
        let title = format!("{mark} Round {}: {}", self.number, self.summary);
        match self.reply.as_str() {
            "" => Section::new("", Tone::Plain, [title]),
            reply => Section::quote(title, reply),
        }
    }
}

impl FlowDriver {
    pub(super) fn draw(&self) -> View {
        let total = self.total();
        let steps = self.rows();
        let seat = |(name, spend): (&String, &super::Spend)| SeatRow {
            name: name.clone(),
            calls: spend.calls,
            usage: spend.usage,
        };
        let mut evidence = vec![
            Section::quote("Task", &self.setup.task),
            Section::quote("You said", &self.said.join("\n")),
        ];
        evidence.extend(
            self.record_with(self.findings.iter().flat_map(Finding::lines)).into_iter().skip(1),
        );
        evidence.push(self.spend_section());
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
            current_step: Some(current(&steps)),
            steps,
            seats: self.spend.iter().map(seat).collect(),
            checks: self.check_rows(),
            evidence: filled(evidence),
            attempt: self.tree.last_change.clone(),
            whole_run: self.tree.so_far.clone(),
            flags: self.tree.flags.clone(),
            ..View::default()
        }
    }
}

fn filled(sections: impl IntoIterator<Item = Section>) -> Vec<Section> {
    sections.into_iter().filter(|section| !section.lines.is_empty()).collect()
}

/// The row at work, or else the furthest that has ended.
fn current(rows: &[StepRow]) -> usize {
    let running = rows.iter().rposition(|row| row.mark == Mark::Running);
    running.or_else(|| rows.iter().rposition(|row| row.mark != Mark::Pending)).unwrap_or(0)
}

impl FlowDriver {
    fn rows(&self) -> Vec<StepRow> {
        let mut rows: Vec<_> =
            [self.opening_row()].into_iter().chain(self.supervisor_row()).collect();
        let is_shown = |step: &StepIndex| !self.step(*step).implicit || self.steps[*step].runs > 0;
        let (first, shown) = (rows.len(), self.indices().filter(is_shown).collect::<Vec<_>>());
        let row_of = |step| Some(first + shown.binary_search(step).ok()?);
        rows.extend(shown.iter().map(|step| {
            let targets = self.step(*step).send_back.iter().flat_map(|edge| &edge.to);
            StepRow { back_to: targets.filter_map(row_of).collect(), ..self.step_row(*step) }
        }));
        rows
    }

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
        StepRow { detail, body, ..StepRow::new(mark, "set-up") }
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
        let body = filled([
            Section::quote("Preparation", &supervision.preparation),
            Section::quote("Result", &supervision.result),
        ]);
        let detail = first_line(supervision.log.last().map_or("", String::as_str), 200);
        let history = filled([Section::new("Its moves", Tone::Plain, &supervision.log)]);
        Some(StepRow { detail, body, history, ..StepRow::new(mark, &seat.name) })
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
        let bracket = match (index.checked_sub(1).is_some_and(beside), beside(index + 1)) {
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
            true => {
                Section::quote(if progress.brief.is_some() { "Reply" } else { "" }, &result.reply)
            }
            false => Section::new(
                "",
                Tone::Plain,
                [step.about.clone(), self.outline(step)].into_iter().filter(|it| !it.is_empty()),
            ),
        });
        StepRow {
            detail: if has_ended { first_line(&result.summary, 200) } else { String::new() },
            body: filled(body),
            history: self.history(index, has_ended),
            diff: result.change.clone().filter(|_| has_ended),
            bracket,
            ..StepRow::new(mark, format!("{}{round}", step.id))
        }
    }

    /// What a step has found, what the judge made of that, and its earlier rounds, newest first.
    fn history(&self, index: StepIndex, has_ended: bool) -> Vec<Section> {
        let progress = &self.steps[index];
        let findings = self.findings.iter().filter(|it| it.step == index).flat_map(Finding::lines);
        let rulings = self.rulings.iter().filter(|(step, ..)| *step == index);
        let rulings = rulings.map(|(_, round, it)| format!("Round {round}: {}", it.line()));
        let is_earlier = |round: &&Round| !has_ended || round.number < progress.runs;
        let is_silent = has_ended && progress.result.reply.is_empty();
        let found = [
            Section::new("", Tone::Quiet, is_silent.then(|| self.outline(self.step(index)))),
            Section::new("Findings", Tone::Plain, findings),
            Section::new("The judge", Tone::Plain, rulings),
        ];
        filled(
            found
                .into_iter()
                .chain(progress.rounds.iter().rev().filter(is_earlier).map(Round::section)),
        )
    }

    pub(super) fn check_rows(&self) -> Vec<CheckRow> {
        let row = |check: &crate::protocol::Check| {
            let is_running = self.running().any(|it| match &it.effect {
                Effect::Check(running) => running.command == check.command,
                _ => false,
            });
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
