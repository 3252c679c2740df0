//! How the run ends: its status, its proof, and the summary.

use serde_json::{Value, json};

use super::{Phase, StepDriver, Stop};
use crate::protocol::{Ending, Pass, Proof, Section, Silence, Status, Tone, Usage};
use crate::step::validation::{CheckStatus, current_results};
use crate::view::format;

impl StepDriver {
    pub(super) fn ending(&self) -> Ending {
        let (status, exit_code, cause) = self.status();
        let finished = status == Status::Finished;
        let tone = if finished { Tone::Good } else { Tone::Warning };
        let facts = [
            format!("Iterations: {}", self.metrics.iterations),
            format!("Trace: {}", self.setup.repo.join(&self.options.trace).display()),
        ];
        let blockers =
            if finished || self.tree.so_far.is_none() { Vec::new() } else { self.blockers() };
        let report = vec![
            Section::new("", tone, [format!("Loop status: {}", status.name())]),
            Section::new("", Tone::Plain, facts),
            Section::new("", Tone::Warning, cause),
            Section::new("Not complete", Tone::Plain, blockers),
            Section::new(
                "Run summary",
                Tone::Quiet,
                summary_lines(&self.summary(), self.metrics.worker_usage),
            ),
        ];
        let proof = self.tree.current().filter(|_| finished).map(|snapshot| Proof {
            snapshot: snapshot.clone(),
            passed: self.passes(),
            waivers: self.state.evidence.waivers.clone(),
            flags: self.tree.flags.clone(),
        });
        Ending {
            status,
            exit_code,
            report: report.into_iter().filter(|it| !it.lines.is_empty()).collect(),
            proof,
            flow: None,
        }
    }

    /// With the exit code, and what went wrong.
    fn status(&self) -> (Status, u8, Vec<String>) {
        let failure = match &self.phase {
            Phase::Recover(failure) => Some(failure.message.clone()),
            _ => None,
        };
        let bad_news = self.notices.iter().filter(|notice| notice.tone == Tone::Bad);
        let mut cause: Vec<String> =
            failure.iter().chain(bad_news.flat_map(|it| &it.lines)).cloned().collect();
        let (status, exit_code, note) = match &self.stop {
            Some(Stop::Finished) => return (Status::Finished, 0, Vec::new()),
            Some(Stop::Typed) if failure.is_some() => (Status::EvaluationFailed, 1, None),
            Some(Stop::Typed) if self.phase != Phase::Evaluate => (Status::Stopped, 0, None),
            Some(Stop::Signalled(signal, _)) => {
                (Status::Stopped, signal.exit_code(), Some("Stopped by a signal. Edits are kept."))
            }
            Some(Stop::Unanswered(silence, _)) => (
                Status::Stopped,
                1,
                Some(match silence {
                    Silence::Closed => "The input ended before the card was answered.",
                    Silence::Timeout => "Nobody answered the card in time.",
                    Silence::Cancelled => "The prompt was cancelled.",
                }),
            ),
            Some(Stop::Blind) => (Status::Stopped, 1, None),
            Some(Stop::Typed) | None => (
                Status::IterationLimit,
                1,
                Some(
                    "The iteration limit was reached, and the task is not complete. Edits are kept.",
                ),
            ),
        };
        cause.extend(note.map(str::to_owned));
        if status == Status::IterationLimit {
            let (spent, more) = (self.budget.spent, self.budget.spent + 4);
            cause.push(format!(
                "Steps that count towards the limit: {spent}. --max-iterations {more} gives 4 more."
            ));
        }
        (status, exit_code, cause)
    }

    /// The required checks that have passed, each with the command that proved it.
    pub(super) fn passes(&self) -> Vec<Pass> {
        let pass = |check: String| {
            let command = self.checks.find(self.prover_of(&check)?)?.command.to_string();
            Some(Pass { tries: self.tries(&check), check, command })
        };
        self.validation()
            .names(|it| it == CheckStatus::Passed)
            .into_iter()
            .filter_map(pass)
            .collect()
    }

    fn prover_of(&self, check: &str) -> Option<&str> {
        let covers =
            |script: &&str| self.state.common.repo.covered_by(script).any(|name| name == check);
        current_results(&self.state)
            .filter(|it| it.is_pass())
            .map(|it| &*it.script)
            .filter(covers)
            .last()
    }

    fn tries(&self, check: &str) -> u32 {
        self.checks.tries(check, self.tree.id())
    }

    pub(super) fn pass_note(&self, check: &str) -> String {
        match self.tries(check) {
            1 => "passed".into(),
            tries => format!("passed on try {tries}"),
        }
    }

    /// A trace's `summary`.
    pub(super) fn summary(&self) -> Value {
        let (validation, evidence) = (self.validation(), &self.state.evidence);
        let checks =
            validation.required.iter().map(|(name, it)| json!({ "script": name, "status": it }));
        let mut summary = self.metrics.to_json();
        summary["validation"] = json!({
            "generation": evidence.validation_generation,
            "passed": validation.passed,
            "checks": checks.collect::<Vec<_>>(),
            "requirementsOmitted": validation.omitted,
            "repoRefreshRequired": evidence.repo_refresh_required,
            "waivers": evidence.waivers,
        });
        summary["workerUsage"] = json!(self.metrics.worker_usage);
        summary
    }
}

fn summary_lines(summary: &Value, usage: Usage) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let group = |name: &str| {
        let fields = summary[name].as_object().into_iter().flatten();
        let fields = fields.filter(|(_, value)| !value.is_array()).map(|(key, value)| {
            match key.strip_suffix("Ms") {
                Some(key) => {
                    format!("{key} {}", format::seconds(value.as_u64().unwrap_or_default()))
                }
                None => format!("{key} {value}"),
            }
        });
        format!("{name}: {}", fields.collect::<Vec<_>>().join(", "))
    };
    let items = |name: &str| summary["validation"][name].as_array().into_iter().flatten();
    let checks = items("checks")
        .map(|check| format!("{} {}", text(&check["script"]), text(&check["status"])));
    let waivers = items("waivers")
        .map(|it| format!("{} waived ({})", text(&it["check"]), text(&it["reason"])));
    let checks: Vec<_> = checks.chain(waivers).collect();
    let checks = if checks.is_empty() { "none".into() } else { checks.join(", ") };
    let workers = format!("workers: {}", format::usage(usage));
    vec![
        format!("checks: {checks}"),
        workers,
        group("validation"),
        group("timings"),
        group("counts"),
    ]
}
