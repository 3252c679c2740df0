//! One line of the report.

use serde::Serialize;

use crate::config::Source;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Health {
    Ok,
    /// A run can start, but something that a person may expect of it will not work.
    Warning,
    Fault,
}

#[derive(Serialize)]
pub(super) struct Finding {
    name: String,
    pub(super) status: Health,
    /// The value, or else what is wrong and what to do.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// More about it, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Finding {
    pub(super) fn new(status: Health, name: &str, detail: impl std::fmt::Display) -> Self {
        // The alternate form gives an error with its causes.
        Self {
            name: name.to_owned(),
            status,
            detail: format!("{detail:#}"),
            source: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn ok(name: &str, detail: impl std::fmt::Display) -> Self {
        Self::new(Health::Ok, name, detail)
    }

    pub(super) fn set_by(self, source: Source) -> Self {
        Self { source: Some(source.to_string()), ..self }
    }

    pub(super) fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let mark = match self.status {
            Health::Ok => '✓',
            Health::Warning => '!',
            Health::Fault => '✗',
        };
        let source = self.source.as_ref().map(|source| format!("  ({source})"));
        let first =
            format!("{mark} {:<15} {}{}", self.name, self.detail, source.unwrap_or_default());
        [first].into_iter().chain(self.notes.iter().map(|note| format!("{:18}{note}", "")))
    }
}
