//! How the run ends, and the record of it that agents, the screen and `show` all get.

use std::collections::BTreeMap;

use super::{FlowDriver, State};
use crate::protocol::{
    Ending, Finding, FlowEnding, Halt, Proof, Section, Status, StepIndex, StepStatus, StepSummary,
    Tone,
};
use crate::text::{count, first_line, truncate_start};
use crate::view::format;

impl FlowDriver {
    pub(super) fn ending(&self) -> Ending {
        let signalled = Halt::new(Status::Paused, "Stopped by a signal.");
        let halt = self.halt.as_ref().unwrap_or(&signalled);
        let (code, tone) = (halt.status.flow_exit_code(), halt.status.flow_tone());
        let passed = halt.status == Status::Pass;
        let mut failing = self.in_state(State::Failing);
        failing.retain(|step| !halt.reason.contains(&self.steps[*step].result.reply));
        let evidence = failing.iter().map(|step| {
            Section::quote(
                format!("The last evidence from {}", self.step(*step).id),
                &truncate_start(&self.steps[*step].result.reply, 4000),
            )
        });
        let worktree = self
            .worktree
            .iter()
            .filter(|_| !passed)
            .map(|folder| format!("The work is in {}", folder.display()));
        let mut report = self.full_record();
        report.extend(evidence);
        report.push(Section::new(
            format!("Run status: {}", halt.status.name()),
            tone,
            halt.reason.lines().map(str::to_owned).chain(worktree),
        ));
        report.retain(|section| !section.lines.is_empty());

        let proof = self.tree.current().filter(|_| passed).map(|snapshot| Proof {
            snapshot: snapshot.clone(),
            passed: self.passes(),
            waivers: self.checks.waivers.clone(),
            flags: self.tree.flags.clone(),
        });
        let last_evidence = failing
            .first()
            .filter(|_| halt.status == Status::Fail)
            .map(|step| format!("\n{}", truncate_start(&self.steps[*step].result.reply, 2000)));
        let summary = halt.reason.clone() + last_evidence.as_deref().unwrap_or_default();
        Ending {
            status: halt.status,
            exit_code: self.signal.filter(|_| !passed).map_or(code, |signal| signal.exit_code()),
            report,
            proof,
            flow: Some(FlowEnding {
                summary,
                commit: halt.commit.clone(),
                steps: self.step_summaries(),
                conflicted: self.has_conflicted(),
            }),
        }
    }

    pub(super) fn full_record(&self) -> Vec<Section> {
        let mut report = self.record_sections();
        report.extend([
            Section::new("The supervisor's moves", Tone::Quiet, &self.supervision.log),
            Section::quote("The supervisor's result", &self.supervision.result),
            self.ignored_section(),
            self.spend_section(),
        ]);
        report
    }

    fn status_of(&self, step: StepIndex) -> StepStatus {
        match self.steps[step].state {
            State::Settled(status) => status,
            State::Undecided if self.steps[step].result.passed => StepStatus::Pass,
            State::Failing | State::Undecided => StepStatus::Fail,
            State::Pending | State::Running => StepStatus::Pending,
        }
    }

    /// The file's steps, and then each cancelled round's as `ID#ROUND`.
    pub(super) fn step_summaries(&self) -> Vec<StepSummary> {
        let steps =
            self.indices().filter(|step| !self.step(*step).implicit).map(|step| StepSummary {
                id: self.step(step).id.clone(),
                status: self.status_of(step),
                runs: self.steps[step].runs,
            });
        let cancelled = self.supervision.cancelled.iter().flat_map(|it| {
            it.rounds
                .clone()
                .flat_map(move |round| self.loop_of(it.edge).map(move |id| format!("{id}#{round}")))
        });
        steps
            .chain(cancelled.map(|id| StepSummary { id, status: StepStatus::Cancelled, runs: 0 }))
            .collect()
    }

    /// The ids of the steps that one round at this edge runs.
    fn loop_of(&self, edge: StepIndex) -> impl Iterator<Item = &str> {
        let to = self.step(edge).send_back.as_ref().map_or(&[][..], |edge| &edge.to);
        self.indices()
            .filter(move |step| self.graph.is_in_loop(to, edge, *step))
            .map(|step| self.step(step).id.as_str())
    }

    /// What the engine itself counted and measured.
    pub(super) fn record_sections(&self) -> Vec<Section> {
        self.record_with(self.findings.iter().map(Finding::line))
    }

    pub(super) fn record_with(&self, findings: impl Iterator<Item = String>) -> Vec<Section> {
        let steps = self
            .indices()
            .filter(|step| !self.step(*step).implicit || self.steps[*step].runs > 0)
            .map(|step| {
                let progress = &self.steps[step];
                let runs = if progress.runs > 1 {
                    format!(" ({} runs)", progress.runs)
                } else {
                    String::new()
                };
                let summary = if self.status_of(step) == StepStatus::Pending {
                    "pending"
                } else {
                    &progress.result.summary
                };
                format!(
                    "{} {}{runs}: {}",
                    self.mark_of(step, false).symbol(),
                    self.step(step).id,
                    first_line(summary, 200)
                )
            });
        let cancelled = self.supervision.cancelled.iter().flat_map(|it| {
            let steps = self.loop_of(it.edge).collect::<Vec<_>>().join(", ");
            it.rounds.clone().map(move |round| {
                format!("Round {round} of {steps}: {}", first_line(&it.reason, 300))
            })
        });
        let checks = self
            .check_rows()
            .into_iter()
            .map(|row| format!("{} {}: {}", row.mark.symbol(), row.name, row.note));
        let mut by_standing: BTreeMap<&str, usize> = BTreeMap::new();
        self.findings
            .iter()
            .for_each(|finding| *by_standing.entry(finding.standing.name()).or_default() += 1);
        let totals: Vec<_> =
            by_standing.iter().map(|(standing, number)| format!("{number} {standing}")).collect();
        vec![
            Section::new("Steps", Tone::Plain, steps),
            Section::new("Cancelled rounds", Tone::Plain, cancelled),
            Section::new("Checks", Tone::Plain, checks),
            Section::new(format!("Findings: {}", totals.join(", ")), Tone::Plain, findings),
            Section::new("The judge", Tone::Plain, self.ruling_lines()),
        ]
    }

    pub(super) fn record(&self) -> String {
        let sections =
            self.record_sections().into_iter().filter(|section| !section.lines.is_empty());
        sections
            .map(|it| format!("{}\n- {}\n", it.heading, it.lines.join("\n- ")))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(super) fn ruling_lines(&self) -> Vec<String> {
        self.rulings
            .iter()
            .map(|(step, round, ruling)| {
                format!("{}, round {round}: {}", self.step(*step).id, ruling.line())
            })
            .collect()
    }

    pub(super) fn spend_section(&self) -> Section {
        let line = |name: &str, spend: &super::Spend| match spend.calls {
            0 => format!("{name}: {}", format::usage(spend.usage)),
            // Not every engine reports what it used.
            calls if spend.usage == Default::default() => {
                format!("{name}: {}", count(calls as usize, "call"))
            }
            calls => {
                format!("{name}: {}, {}", count(calls as usize, "call"), format::usage(spend.usage))
            }
        };
        let total = (self.spend.len() > 1).then(|| line("in all", &self.total()));
        Section::new(
            "Usage by seat",
            Tone::Quiet,
            self.spend.iter().map(|(seat, spend)| line(seat, spend)).chain(total),
        )
    }
}
