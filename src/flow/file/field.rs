//! TOML values that know their place. A wrong one is noted and read as absent, so that one pass
//! finds every mistake.

use std::collections::BTreeSet;
use std::str::FromStr;

use strum::VariantNames;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::mistake::{MistakeLog, Mistakes, unknown};
use crate::text::parse_timeout;

/// The largest number that a count, such as `rounds`, may have.
pub(super) const LARGEST_COUNT: u32 = 10_000;

/// The most inputs, seats or steps that a file may have.
const MOST_ENTRIES: usize = 200;

/// Parses the text of `log` as TOML.
pub(super) fn document<'a>(log: &MistakeLog<'a>) -> Result<Spanned<DeValue<'a>>, Mistakes> {
    let (table, errors) = DeTable::parse_recoverable(log.text);
    // After a syntax error the rest is guesswork, so only the first of each line is reported.
    let mut lines_with_errors = BTreeSet::new();
    for error in errors {
        let offset = log.text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line = log.text[..offset].rfind('\n');
        if lines_with_errors.insert(line) {
            log.note(offset, error.message());
        }
    }
    log.finish(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

/// A value in the file, with its key. The `as_` methods only look at it, and the other
/// readers note a mistake where they return `None`.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    name_offset: usize,
    value: &'a Spanned<DeValue<'a>>,
    pub(super) log: &'a MistakeLog<'a>,
}

impl<'a> Field<'a> {
    /// Wraps a whole document.
    pub(super) fn root(value: &'a Spanned<DeValue<'a>>, log: &'a MistakeLog<'a>) -> Self {
        Self { name: "", name_offset: 0, value, log }
    }

    /// Notes a mistake at the value.
    pub(super) fn note(self, message: impl Into<String>) {
        self.log.note(self.value.span().start, message);
    }

    /// Notes a mistake at the value, and reads it as absent.
    pub(super) fn refuse<T>(self, message: impl Into<String>) -> Option<T> {
        self.note(message);
        None
    }

    /// Notes a mistake at the key.
    pub(super) fn note_at_key(self, message: impl Into<String>) {
        self.log.note(self.name_offset, message);
    }

    /// Notes a mistake `offset` bytes into a string, or at its start where escapes hide the place.
    pub(super) fn note_within(self, offset: usize, message: String) {
        let span = self.value.span();
        let text_start =
            self.as_text().and_then(|text| self.log.text.get(span.clone())?.find(text));
        match text_start {
            Some(text_start) => self.log.note(span.start + text_start + offset, message),
            None => self.note(message),
        }
    }

    /// Notes `message` and returns `None` unless `holds`.
    pub(super) fn require(self, holds: bool, message: impl Into<String>) -> Option<()> {
        if holds { Some(()) } else { self.refuse(message) }
    }

    /// Returns the value in `result`, or notes its error as a mistake here.
    pub(super) fn accept<T>(self, result: Result<T, String>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(message) => self.refuse(message),
        }
    }

    /// Notes that the key takes `what`, and reads the value as absent.
    pub(super) fn expected<T>(self, what: &str) -> Option<T> {
        self.refuse(format!("`{}` takes {what}", self.name))
    }

    pub(super) fn as_text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub(super) fn as_flag(self) -> Option<bool> {
        self.value.get_ref().as_bool()
    }

    pub(super) fn as_integer(self) -> Option<i64> {
        let integer = self.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    /// Reads a string.
    pub(super) fn text(self) -> Option<&'a str> {
        self.as_text().or_else(|| self.expected("text in quotes"))
    }

    /// Reads `true` or `false`.
    pub(super) fn flag(self) -> Option<bool> {
        self.as_flag().or_else(|| self.expected("true or false"))
    }

    /// Reads a whole number from 1 to [`LARGEST_COUNT`].
    pub(super) fn count(self) -> Option<u32> {
        match self.as_integer().map(u32::try_from) {
            Some(Ok(count @ 1..=LARGEST_COUNT)) => Some(count),
            _ => self.expected(&format!("a whole number from 1 to {LARGEST_COUNT}")),
        }
    }

    /// Reads a time such as `"15m"`, as milliseconds.
    pub(super) fn timeout(self) -> Option<u64> {
        let Some(text) = self.as_text() else {
            return self.expected("a time with its unit, such as \"15m\"");
        };
        self.accept(parse_timeout(text))
    }

    /// Reads one of `words`, in either case, and returns its meaning. A mistake calls it a `noun`.
    pub(super) fn word<T: Copy>(self, noun: &str, words: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        if let Some((_, meaning)) = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)) {
            return Some(*meaning);
        }
        let names: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        self.refuse(unknown(noun, text, &names))
    }

    /// Reads the name of a variant of `T`. A mistake calls it a `noun`.
    pub(super) fn variant<T: FromStr + VariantNames>(self, noun: &str) -> Option<T> {
        let text = self.text()?;
        self.accept(text.parse().map_err(|_| unknown(noun, text, T::VARIANTS)))
    }

    /// Returns an array's items. Anything else is a list of one.
    pub(super) fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(array) => array.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    /// Reads a list of strings.
    pub(super) fn texts(self) -> Option<Vec<String>> {
        all(self.items().into_iter().map(|item| item.text().map(str::to_owned)))
    }

    /// Reads a table's entries, in the file's order.
    pub(super) fn entries(self) -> Option<Vec<Self>> {
        let table = self.value.get_ref().as_table().or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(key, value)| Self {
            name: key.get_ref(),
            name_offset: key.span().start,
            value,
            log: self.log,
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.name_offset);
        self.within_limit(entries)
    }

    /// Returns `entries`, unless there are too many.
    pub(super) fn within_limit(self, entries: Vec<Self>) -> Option<Vec<Self>> {
        match entries.get(MOST_ENTRIES) {
            Some(extra) => {
                extra.refuse(format!("this is past the limit of {MOST_ENTRIES} entries"))
            }
            None => Some(entries),
        }
    }

    /// Reads a table that may hold only `keys`.
    pub(super) fn table(self, keys: &[&str]) -> Option<Table<'a>> {
        let entries = self.entries()?;
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.name)) {
            entry.note_at_key(unknown("key", entry.name, keys));
        }
        Some(Table { whole: self, entries })
    }
}

/// A table whose keys have been checked.
pub(super) struct Table<'a> {
    pub(super) whole: Field<'a>,
    entries: Vec<Field<'a>>,
}

impl<'a> Table<'a> {
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        self.entries.iter().find(|entry| entry.name == key).copied()
    }

    /// Returns the value of a required `key`, or notes that it is missing and shows an `example`.
    pub(super) fn need(&self, key: &str, example: &str) -> Option<Field<'a>> {
        self.get(key).or_else(|| self.whole.refuse(format!("this needs `{key} = {example}`")))
    }
}

/// Returns the items if none is absent.
pub(super) fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    // Every item is read first, so that each notes its own mistakes.
    let items: Vec<_> = items.collect();
    items.into_iter().collect()
}
