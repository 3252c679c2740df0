//! Every finding of a run, and what became of it.

use crate::protocol::{
    FileLine, Finding, FindingStatus, FlowDecision, MovedLine, Severity, StepIndex,
};
use crate::text::first_line;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.0.iter()
    }

    pub(crate) fn open(&self, step: StepIndex) -> Vec<&Finding> {
        self.iter().filter(|it| it.step == step && it.status == FindingStatus::Open).collect()
    }

    /// What a step found earlier, now that it has looked again. A blocker that was never filed
    /// reached no builder, so it still stands.
    pub(crate) fn superseded(&self, step: StepIndex) -> Vec<Finding> {
        let earlier = self.iter().filter(|it| it.step == step && it.status.is_unsettled());
        earlier.map(|finding| finding.now(FindingStatus::Superseded, &finding.note)).collect()
    }

    /// The findings whose ids are in `text`, each as it was last raised.
    pub(crate) fn named_in(&self, text: &str) -> Vec<&Finding> {
        let words: Vec<_> =
            text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').collect();
        let mut named: Vec<&Finding> = Vec::new();
        for finding in
            self.iter().rev().filter(|it| words.iter().any(|word| it.id.eq_ignore_ascii_case(word)))
        {
            if named.iter().all(|later| later.id != finding.id) {
                named.insert(0, finding);
            }
        }
        named
    }

    /// What a person must see before saying yes, worst first.
    pub(crate) fn outstanding(&self) -> Vec<&Finding> {
        let stands = |it: &&Finding| {
            it.status.is_unsettled()
                || it.status == FindingStatus::Skipped
                || it.is_unfiled_blocker()
        };
        let mut outstanding: Vec<_> = self.iter().filter(stands).collect();
        outstanding.sort_by_key(|finding| finding.remark.severity);
        outstanding
    }

    /// Keeps each finding at the code that it is about.
    pub(super) fn follow(&mut self, moved: &[MovedLine]) {
        for finding in &mut self.0 {
            if let Some(now) =
                finding.place().and_then(|was| MovedLine::find(moved, &was.path, was.line))
            {
                finding.remark.file = Some(now.path.clone());
                finding.remark.line = Some(now.line.into());
            }
        }
    }

    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        let (changed, senders) = match decision {
            FlowDecision::Noted(_, findings) => (&findings[..], &[][..]),
            FlowDecision::Ended(_, result) => (&result.findings[..], &[][..]),
            FlowDecision::Returned(sent) => (&[][..], &sent.from[..]),
            FlowDecision::Visited(visit) if visit.again => {
                (&visit.waived[..], visit.edge.as_slice())
            }
            FlowDecision::Visited(visit) => (&visit.waived[..], &[][..]),
            _ => return,
        };
        for finding in changed {
            match self
                .0
                .iter_mut()
                .rfind(|known| (&known.id, known.round) == (&finding.id, finding.round))
            {
                Some(known) => *known = finding.clone(),
                None => self.0.push(finding.clone()),
            }
        }
        for finding in self.0.iter_mut().filter(|it| senders.contains(&it.step)) {
            finding.sent |= finding.status == FindingStatus::Open;
        }
    }
}

impl FindingStatus {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Unfiled => "not filed, because it has no steps to reproduce",
            Self::Merged => "merged",
            Self::Dropped => "dropped by vote",
            Self::Skipped => "skipped",
            Self::Fixed => "fixed",
            Self::Rejected => "rejected by the fixer",
            Self::Deferred => "deferred",
            Self::Superseded => "reviewed again",
        }
    }

    /// Nobody has fixed it or ruled that it may stay.
    pub(crate) fn is_unsettled(self) -> bool {
        matches!(self, Self::Open | Self::Rejected | Self::Deferred)
    }
}

impl Finding {
    pub(crate) fn is_blocker(&self) -> bool {
        self.remark.severity == Severity::Blocker
    }

    /// The line that it is about, if it names one.
    pub(super) fn place(&self) -> Option<FileLine> {
        let path = self.remark.file.as_ref()?.trim_start_matches("./").to_owned();
        Some(FileLine { path, line: self.remark.line?.try_into().ok()? })
    }

    fn is_unfiled_blocker(&self) -> bool {
        self.status == FindingStatus::Unfiled && self.is_blocker()
    }

    pub(crate) fn now(&self, status: FindingStatus, note: impl Into<String>) -> Self {
        Self { status, note: note.into(), ..self.clone() }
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
    pub(crate) fn line(&self) -> String {
        format!("{} ({})", self.claim(), self.fate())
    }

    /// All of it, for a person who decides.
    pub(crate) fn in_full(&self) -> Vec<String> {
        let whole = Self::listed([self]);
        // A reviewer's further lines must not pose as other findings.
        let lines = whole.lines().enumerate().map(|(at, line)| match at {
            0 => line.to_owned(),
            _ => format!("  {}", line.strip_prefix("  ").unwrap_or(line)),
        });
        lines.chain([format!("  ↳ {}", self.fate())]).collect()
    }

    /// [`Self::line`] on two lines, which is easier to read in a narrow pane.
    pub(crate) fn lines(&self) -> [String; 2] {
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
        if !self.opposed_by.is_empty() && self.status != FindingStatus::Dropped {
            facts.push("disputed".into());
        }
        facts.extend(
            self.judged_act.map(|acts| format!("judge: {}", if acts { "act" } else { "skip" })),
        );
        facts.push(match first_line(&self.note, 300) {
            note if note.is_empty() => self.status.name().into(),
            note if self.status == FindingStatus::Merged => format!("merged {note}"),
            note => format!("{}: {note}", self.status.name()),
        });
        facts.join("; ")
    }

    pub(crate) fn support(&self) -> usize {
        self.raised_by.len() + self.backed_by.len()
    }

    /// The findings in full, as an agent reads them.
    pub(crate) fn listed<'a>(findings: impl IntoIterator<Item = &'a Self>) -> String {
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
