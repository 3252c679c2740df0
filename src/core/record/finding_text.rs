//! How a finding is written out, for a person and for an agent.

use crate::protocol::{Finding, FindingStatus};
use crate::text::first_line;

/// The most of a summary or a note that one line shows.
const LINE_LIMIT: usize = 300;

impl FindingStatus {
    /// Returns the status in the words that a person is shown.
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
}

impl Finding {
    /// Writes one line for a person, with the votes and the judge's word.
    pub(crate) fn line(&self) -> String {
        format!("{} ({})", self.headline(), self.history())
    }

    /// Writes [`Self::line`] on two lines, which is easier to read in a narrow pane.
    pub(crate) fn lines(&self) -> [String; 2] {
        [self.headline(), self.history_line()]
    }

    /// Writes all of it, for a person who decides.
    pub(crate) fn in_full(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for line in self.with_details().lines() {
            if lines.is_empty() {
                lines.push(line.to_owned());
            } else {
                // A reviewer's further lines must not pose as other findings.
                lines.push(format!("  {}", line.strip_prefix("  ").unwrap_or(line)));
            }
        }
        lines.push(self.history_line());
        lines
    }

    /// Writes `findings` in full, as an agent reads them.
    pub(crate) fn listed<'a>(findings: impl IntoIterator<Item = &'a Self>) -> String {
        let texts: Vec<_> = findings.into_iter().map(Self::with_details).collect();
        texts.join("\n")
    }

    /// Its id, severity and place, such as `F1 [major] src/cart.rs:12`.
    fn title(&self) -> String {
        let place = match (&self.remark.file, self.remark.line) {
            (Some(file), Some(line)) => format!(" {file}:{line}"),
            (Some(file), None) => format!(" {file}"),
            _ => String::new(),
        };
        format!("{} [{}]{place}", self.id, self.remark.severity.name())
    }

    fn headline(&self) -> String {
        format!("{} {}", self.title(), first_line(&self.remark.summary, LINE_LIMIT))
    }

    /// Its title and all that the reviewer wrote.
    fn with_details(&self) -> String {
        let remark = &self.remark;
        let mut text = format!("{} {}", self.title(), remark.summary);
        let details = [("Repro", &remark.repro), ("Fix", &remark.fix), ("Spec", &remark.spec)];
        for (name, detail) in details {
            if let Some(detail) = detail {
                text += &format!("\n  {name}: {detail}");
            }
        }
        text
    }

    fn history_line(&self) -> String {
        format!("  ↳ {}", self.history())
    }

    /// Who raised it, how the vote and the judge went, and where it stands.
    fn history(&self) -> String {
        let mut facts = vec![format!("raised by {}", self.raised_by.join(" and "))];
        if !self.backed_by.is_empty() || !self.opposed_by.is_empty() {
            facts.push(format!("{} for, {} against", self.support(), self.opposed_by.len()));
        }
        if !self.opposed_by.is_empty() && self.status != FindingStatus::Dropped {
            facts.push("disputed".into());
        }
        match self.judged_act {
            Some(true) => facts.push("judge: act".into()),
            Some(false) => facts.push("judge: skip".into()),
            None => {}
        }
        facts.push(self.status_with_note());
        facts.join("; ")
    }

    fn status_with_note(&self) -> String {
        let note = first_line(&self.note, LINE_LIMIT);
        if note.is_empty() {
            self.status.name().into()
        } else if self.status == FindingStatus::Merged {
            format!("merged {note}")
        } else {
            format!("{}: {note}", self.status.name())
        }
    }
}
