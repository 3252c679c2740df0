//! Every finding of the run, and what became of it.

use super::FlowDriver;
use crate::protocol::{Contract, Finding, FindingStatus, Remark, Severity, StepIndex, StepKind};
use crate::text::first_line;

impl FindingStatus {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Unfiled => "not filed, for want of a repro",
            Self::Merged => "merged",
            Self::Dropped => "dropped by vote",
            Self::Skipped => "skipped",
            Self::Fixed => "fixed",
            Self::Rejected => "rejected by the fixer",
            Self::Deferred => "deferred",
            Self::Superseded => "reviewed again",
        }
    }

    /// Nobody has mended it or ruled that it may stay.
    pub(super) fn is_unsettled(self) -> bool {
        matches!(self, Self::Open | Self::Rejected | Self::Deferred)
    }
}

impl Finding {
    pub(super) fn is_blocker(&self) -> bool {
        self.remark.severity == Severity::Blocker
    }

    pub(super) fn now(&self, standing: FindingStatus, note: impl Into<String>) -> Self {
        Self { standing, note: note.into(), ..self.clone() }
    }

    fn title(&self) -> String {
        let place = match (&self.remark.file, self.remark.line) {
            (Some(file), Some(line)) => format!(" {file}:{line}"),
            (Some(file), None) => format!(" {file}"),
            _ => String::new(),
        };
        format!("{} [{}]{place}", self.id, self.remark.severity.name())
    }

    /// One line for a person, with the votes and the judge's word.
    pub(super) fn line(&self) -> String {
        format!("{} ({})", self.claim(), self.fate())
    }

    /// The same on two lines, which is easier to read in a narrow pane.
    pub(super) fn lines(&self) -> [String; 2] {
        [self.claim(), format!("  ↳ {}", self.fate())]
    }

    fn claim(&self) -> String {
        format!("{} {}", self.title(), first_line(&self.remark.summary, 300))
    }

    fn fate(&self) -> String {
        let mut facts = vec![format!("raised by {}", self.raised_by.join(" and "))];
        if !self.backed_by.is_empty() || !self.opposed_by.is_empty() {
            facts.push(format!("{} for, {} against", self.support(), self.opposed_by.len()));
        }
        if !self.opposed_by.is_empty() && self.standing != FindingStatus::Dropped {
            facts.push("disputed".into());
        }
        facts.extend(
            self.judged_act.map(|acts| format!("judge: {}", if acts { "act" } else { "skip" })),
        );
        facts.push(match first_line(&self.note, 300) {
            note if note.is_empty() => self.standing.name().into(),
            note if self.standing == FindingStatus::Merged => format!("merged {note}"),
            note => format!("{}: {note}", self.standing.name()),
        });
        facts.join("; ")
    }

    pub(super) fn support(&self) -> usize {
        self.raised_by.len() + self.backed_by.len()
    }

    /// The findings in full, as an agent reads them.
    pub(super) fn listed<'a>(findings: impl IntoIterator<Item = &'a Self>) -> String {
        let whole = |finding: &Self| {
            let remark = &finding.remark;
            let details = [("Repro", &remark.repro), ("Fix", &remark.fix), ("Spec", &remark.spec)];
            let details = details
                .into_iter()
                .filter_map(|(name, text)| Some(format!("\n  {name}: {}", text.as_ref()?)));
            format!("{} {}{}", finding.title(), remark.summary, details.collect::<String>())
        };
        findings.into_iter().map(whole).collect::<Vec<_>>().join("\n")
    }
}

impl FlowDriver {
    pub(super) fn update_findings(&mut self, changed: &[Finding]) {
        for finding in changed {
            match self.findings.iter_mut().rev().find(|known| known.id == finding.id) {
                Some(known) => *known = finding.clone(),
                None => self.findings.push(finding.clone()),
            }
        }
    }

    /// Gives ids to what seats have raised in a step's current round.
    pub(super) fn filed(
        &self,
        index: StepIndex,
        raised: impl Iterator<Item = (String, Remark)>,
    ) -> Vec<Finding> {
        let (step, round) = (self.step(index), self.steps[index].runs);
        let is_gap = step.contract() == Some(Contract::Gaps);
        let prefix = format!("{}{round}-", if is_gap { 'C' } else { 'R' });
        let taken = self.findings.iter().filter(|finding| finding.id.starts_with(&prefix)).count();
        let needs_repro = !is_gap
            && matches!(
                step.kind,
                StepKind::Agent { require_repro: true, .. }
                    | StepKind::Panel { require_repro: true, .. }
            );
        let file = |((seat, remark), number): ((String, Remark), usize)| {
            let lacks_repro = remark.repro.as_ref().is_none_or(|repro| repro.trim().is_empty());
            Finding {
                id: format!("{prefix}{number:02}"),
                step: index,
                round,
                standing: if needs_repro && lacks_repro {
                    FindingStatus::Unfiled
                } else {
                    FindingStatus::Open
                },
                remark,
                raised_by: vec![seat],
                backed_by: Vec::new(),
                opposed_by: Vec::new(),
                note: String::new(),
                judged_act: None,
                sent: false,
            }
        };
        raised.zip(taken + 1..).map(file).collect()
    }

    /// What a step found earlier, now that it has looked again.
    pub(super) fn superseded(&self, step: StepIndex) -> Vec<Finding> {
        let earlier =
            self.findings.iter().filter(|it| it.step == step && it.standing.is_unsettled());
        earlier.map(|finding| finding.now(FindingStatus::Superseded, &finding.note)).collect()
    }

    pub(super) fn open_findings(&self, step: StepIndex) -> Vec<&Finding> {
        self.findings
            .iter()
            .filter(|it| it.step == step && it.standing == FindingStatus::Open)
            .collect()
    }

    /// The open findings that a `resolutions` step must answer.
    pub(super) fn findings_for(&self, step: StepIndex) -> Vec<&Finding> {
        let was_sent_here = |it: &Finding| {
            it.sent
                && self.step(it.step).send_back.as_ref().is_some_and(|edge| edge.to.contains(&step))
        };
        let is_given =
            |it: &&Finding| self.step(step).consumes.contains(&it.step) || was_sent_here(it);
        self.findings
            .iter()
            .filter(|it| it.standing == FindingStatus::Open)
            .filter(is_given)
            .collect()
    }

    /// What a person must see before saying yes, worst first.
    pub(super) fn outstanding(&self) -> Vec<&Finding> {
        let stands = |it: &&Finding| {
            it.standing.is_unsettled()
                || it.standing == FindingStatus::Skipped
                || (it.standing == FindingStatus::Unfiled && it.is_blocker())
        };
        let mut outstanding: Vec<_> = self.findings.iter().filter(stands).collect();
        outstanding.sort_by_key(|finding| finding.remark.severity);
        outstanding
    }
}
