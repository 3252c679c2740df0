//! Every finding of a run, and what became of it.

use crate::protocol::{
    FileLine, Finding, FindingStatus, FlowDecision, MovedLine, Severity, StepIndex,
};

/// Every finding of a run in its latest state, in the order in which they were raised.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    /// Returns every finding, oldest first.
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.0.iter()
    }

    /// Returns the findings of `step` that are still open.
    pub(crate) fn open(&self, step: StepIndex) -> Vec<&Finding> {
        self.iter()
            .filter(|finding| finding.step == step && finding.status == FindingStatus::Open)
            .collect()
    }

    /// Returns the unsettled findings of `step`, marked as superseded now that it has looked again.
    pub(crate) fn superseded(&self, step: StepIndex) -> Vec<Finding> {
        // A blocker that was never filed reached no builder, so it still stands.
        self.iter()
            .filter(|finding| finding.step == step && finding.status.is_unsettled())
            .map(|finding| finding.now(FindingStatus::Superseded, &finding.note))
            .collect()
    }

    /// Returns the findings whose ids are in `text`, each as it was last raised.
    pub(crate) fn named_in(&self, text: &str) -> Vec<&Finding> {
        let words: Vec<_> =
            text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-').collect();
        let mut findings: Vec<&Finding> = Vec::new();
        for finding in self.iter().rev() {
            let is_named = words.iter().any(|word| finding.id.eq_ignore_ascii_case(word));
            if is_named && findings.iter().all(|later| later.id != finding.id) {
                findings.insert(0, finding);
            }
        }
        findings
    }

    /// Returns the findings that a person must see before saying yes, worst first.
    pub(crate) fn outstanding(&self) -> Vec<&Finding> {
        let mut outstanding: Vec<_> =
            self.iter().filter(|finding| finding.is_outstanding()).collect();
        outstanding.sort_by_key(|finding| finding.remark.severity);
        outstanding
    }

    /// Keeps each finding at the code that it is about.
    pub(super) fn follow(&mut self, moved: &[MovedLine]) {
        for finding in &mut self.0 {
            if let Some(old) = finding.place()
                && let Some(new) = MovedLine::find(moved, &old.path, old.line)
            {
                finding.remark.file = Some(new.path.clone());
                finding.remark.line = Some(new.line.into());
            }
        }
    }

    /// Takes in the findings that a decision raises or changes, and those that it sends to a
    /// builder.
    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        match decision {
            FlowDecision::Noted(_, findings) => self.update(findings),
            FlowDecision::Ended(_, result) => self.update(&result.findings),
            FlowDecision::Returned(work) => self.mark_as_sent(&work.from),
            FlowDecision::Visited(visit) => {
                self.update(&visit.waived);
                if visit.again {
                    self.mark_as_sent(visit.edge.as_slice());
                }
            }
            _ => {}
        }
    }

    /// Replaces the findings that are known by their id and round, and adds the others.
    fn update(&mut self, findings: &[Finding]) {
        for finding in findings {
            let known = self
                .0
                .iter_mut()
                .rfind(|known| known.id == finding.id && known.round == finding.round);
            match known {
                Some(known) => *known = finding.clone(),
                None => self.0.push(finding.clone()),
            }
        }
    }

    /// Notes that the open findings of `steps` have gone back to a builder.
    fn mark_as_sent(&mut self, steps: &[StepIndex]) {
        for finding in &mut self.0 {
            if steps.contains(&finding.step) && finding.status == FindingStatus::Open {
                finding.sent = true;
            }
        }
    }
}

impl FindingStatus {
    /// Whether nobody has fixed the finding or ruled that it may stay.
    pub(crate) fn is_unsettled(self) -> bool {
        matches!(self, Self::Open | Self::Rejected | Self::Deferred)
    }
}

impl Finding {
    /// Whether the change must not ship with it.
    pub(crate) fn is_blocker(&self) -> bool {
        self.remark.severity == Severity::Blocker
    }

    /// Returns the line that it is about, if it names one.
    pub(super) fn place(&self) -> Option<FileLine> {
        let path = self.remark.file.as_ref()?.trim_start_matches("./").to_owned();
        Some(FileLine { path, line: self.remark.line?.try_into().ok()? })
    }

    fn is_outstanding(&self) -> bool {
        let is_an_unfiled_blocker = self.status == FindingStatus::Unfiled && self.is_blocker();
        self.status.is_unsettled() || self.status == FindingStatus::Skipped || is_an_unfiled_blocker
    }

    /// Returns a copy with a new `status`, and a `note` on who or what gave it that.
    pub(crate) fn now(&self, status: FindingStatus, note: impl Into<String>) -> Self {
        Self { status, note: note.into(), ..self.clone() }
    }

    /// Returns how many reviewers raised or backed it.
    pub(crate) fn support(&self) -> usize {
        self.raised_by.len() + self.backed_by.len()
    }
}
