//! Mistakes in a file, each with its place.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::text::first_line;

const MOST_SHOWN: usize = 100;
const LONGEST_NAME: usize = 64;

#[derive(Debug, PartialEq)]
struct Mistake {
    line: usize,
    column: usize,
    message: String,
}

/// The mistakes in a file: at least one, in the file's order.
#[derive(Debug, PartialEq)]
pub(crate) struct Mistakes {
    shown: Vec<Mistake>,
    omitted: usize,
}

impl Mistakes {
    /// Returns a line for each mistake in `file`, in the form that editors jump to.
    pub(crate) fn lines(&self, file: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for Mistake { line, column, message } in &self.shown {
            lines.push(format!("{file}:{line}:{column}: {message}"));
        }
        if self.omitted > 0 {
            lines.push(format!("and {} more", self.omitted));
        }
        lines
    }

    /// Counts the mistakes, including those that are too many to show.
    pub(crate) fn count(&self) -> usize {
        self.shown.len() + self.omitted
    }
}

/// Collects mistakes while the reading goes on.
pub(super) struct MistakeLog<'a> {
    pub(super) text: &'a str,
    notes: RefCell<BTreeSet<(usize, String)>>,
}

impl<'a> MistakeLog<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, notes: RefCell::default() }
    }

    /// Records a mistake at the byte `offset`. The same one is recorded only once.
    pub(super) fn note(&self, offset: usize, message: impl Into<String>) {
        self.notes.borrow_mut().insert((offset, message.into()));
    }

    /// Returns what has been noted so far.
    pub(super) fn mistakes(&self) -> Mistakes {
        let notes = self.notes.borrow();
        let shown: Vec<_> = notes
            .iter()
            .take(MOST_SHOWN)
            .map(|(offset, message)| self.locate(*offset, message))
            .collect();
        Mistakes { omitted: notes.len() - shown.len(), shown }
    }

    fn locate(&self, offset: usize, message: &str) -> Mistake {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Mistake {
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
            message: message.to_owned(),
        }
    }

    /// Returns `value` if nothing was noted, and otherwise the mistakes.
    pub(super) fn finish<T>(&self, value: T) -> Result<T, Mistakes> {
        if self.notes.borrow().is_empty() { Ok(value) } else { Err(self.mistakes()) }
    }
}

/// Returns the known name that `name` is most likely a typo of.
pub(crate) fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = first_line(name, LONGEST_NAME).to_lowercase();
    known
        .iter()
        .map(|candidate| (strsim::osa_distance(&name, candidate), *candidate))
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Says that `name` is not a known `noun`, and suggests one.
pub(crate) fn unknown(noun: &str, name: &str, known: &[&str]) -> String {
    let advice = match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there is none".into(),
        None => format!("choose from {}", known.join(", ")),
    };
    format!("`{}` is not a known {noun}; {advice}", first_line(name, LONGEST_NAME))
}

/// Whether `name` is short, and only of letters, digits and `marks`.
pub(super) fn is_name(name: &str, marks: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.chars().all(|letter| letter.is_alphanumeric() || marks.contains(letter))
}
