//! The notes that stand beside the lines of a run's diff.

use super::record::RunRecord;
use crate::protocol::{ConcernKind, Evidence, Finding, Flag, FlagKind, Part, Probe, Tone};
use crate::view::{Annotation, Side, WaitingComment};

impl RunRecord {
    /// Returns every note on a line of the run's change: flags, concerns, findings, hunks that no
    /// test needs, and the person's own comments.
    pub(crate) fn annotations(&self) -> Vec<Annotation> {
        let mut annotations: Vec<_> = self.tree.flags.iter().map(of_flag).collect();
        if let Some(evidence) = self.standing().evidence() {
            annotations.extend(of_concerns(evidence));
        }
        annotations.extend(self.findings.outstanding().into_iter().filter_map(of_finding));
        if let Some(probe) = self.probe() {
            annotations.extend(of_unneeded_hunks(probe));
        }
        for (comment, number) in self.review.comments.iter().zip(1..) {
            annotations.push(of_comment(comment, number));
        }
        annotations
    }
}

fn of_flag(flag: &Flag) -> Annotation {
    let mut annotation = beside(&flag.path, flag.line, Tone::Warning, vec![flag.message.clone()]);
    if matches!(flag.kind, FlagKind::TestDeleted | FlagKind::AssertionRemoved) {
        annotation.side = Side::Old;
    }
    annotation
}

fn of_concerns(evidence: &Evidence) -> Vec<Annotation> {
    let mut annotations = Vec::new();
    for concern in &evidence.concerns {
        // The other concerns are about tests, where the flags already stand.
        if concern.kind == ConcernKind::SpecialCase
            && let Some(path) = &concern.path
        {
            let lines = vec![concern.message.clone()];
            annotations.push(beside(path, concern.line, Tone::Warning, lines));
        }
    }
    annotations
}

fn of_finding(finding: &Finding) -> Option<Annotation> {
    let path = finding.remark.file.as_ref()?;
    let line = finding.remark.line.and_then(|line| line.try_into().ok());
    Some(beside(path, line, Tone::Warning, finding.in_full()))
}

fn of_unneeded_hunks(probe: &Probe) -> impl Iterator<Item = Annotation> {
    probe.hunks.iter().filter(|hunk| hunk.needed == Some(false)).map(|hunk| {
        beside(&hunk.path, Some(hunk.line), Tone::Plain, vec!["No test needs this hunk.".into()])
    })
}

fn of_comment(part: &Part, number: usize) -> Annotation {
    let lines = format!("You: {}", part.comment).lines().map(Into::into).collect();
    let comment = Some(WaitingComment { number, text: part.comment.clone() });
    Annotation { comment, ..beside(&part.path, part.line, Tone::Plain, lines) }
}

fn beside(path: &str, line: Option<u32>, tone: Tone, lines: Vec<String>) -> Annotation {
    Annotation { path: path.into(), line, side: Side::New, tone, lines, comment: None }
}
