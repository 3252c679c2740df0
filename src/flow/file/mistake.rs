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

/// At least one, in the file's order.
#[derive(Debug, PartialEq)]
pub(crate) struct Mistakes {
    shown: Vec<Mistake>,
    omitted: usize,
}

impl Mistakes {
    /// A line each, in the form that editors jump to.
    pub(crate) fn lines(&self, file: &str) -> Vec<String> {
        let located = self
            .shown
            .iter()
            .map(|Mistake { line, column, message }| format!("{file}:{line}:{column}: {message}"));
        located.chain((self.omitted > 0).then(|| format!("and {} more", self.omitted))).collect()
    }

    pub(crate) fn count(&self) -> usize {
        self.shown.len() + self.omitted
    }
}

/// Collects mistakes while the reading goes on.
pub(super) struct MistakeLog<'a> {
    pub(super) text: &'a str,
    found: RefCell<BTreeSet<(usize, String)>>,
}

impl<'a> MistakeLog<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, found: RefCell::default() }
    }

    pub(super) fn note(&self, offset: usize, message: impl Into<String>) {
        self.found.borrow_mut().insert((offset, message.into()));
    }

    pub(super) fn count(&self) -> usize {
        self.found.borrow().len()
    }

    pub(super) fn mistakes(&self) -> Mistakes {
        let locate = |(offset, message): &(usize, String)| {
            let before = &self.text[..self.text.floor_char_boundary(*offset)];
            let last_line = before.rsplit('\n').next().unwrap_or_default();
            let (line, column) = (before.matches('\n').count() + 1, last_line.chars().count() + 1);
            Mistake { line, column, message: message.clone() }
        };
        let shown: Vec<_> = self.found.borrow().iter().take(MOST_SHOWN).map(locate).collect();
        Mistakes { omitted: self.count() - shown.len(), shown }
    }

    /// Gives `value` only if nothing was noted.
    pub(super) fn finish<T>(&self, value: T) -> Result<T, Mistakes> {
        if self.count() == 0 { Ok(value) } else { Err(self.mistakes()) }
    }
}

/// The known name that `name` is most likely a typo of.
pub(crate) fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = first_line(name, LONGEST_NAME).to_lowercase();
    let scored = known.iter().map(|known| (strsim::osa_distance(&name, known), *known));
    let close = scored.filter(|(distance, known)| *distance <= (known.len() / 3).max(1));
    close.min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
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
