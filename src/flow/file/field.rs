//! TOML values that know their place. A wrong one is noted and read as absent, so that one pass
//! finds every mistake.

use std::collections::BTreeSet;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::mistake::{MistakeLog, Mistakes, unknown};

pub(super) const LARGEST_COUNT: u32 = 10_000;

/// The most inputs, seats or steps that a file may have.
const MOST_ENTRIES: usize = 200;

/// After a syntax error the rest is guesswork, so only the first of each line is reported.
pub(super) fn document<'a>(log: &MistakeLog<'a>) -> Result<Spanned<DeValue<'a>>, Mistakes> {
    let (table, errors) = DeTable::parse_recoverable(log.text);
    let mut lines = BTreeSet::new();
    for error in errors {
        let offset = log.text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        if lines.insert(log.text[..offset].rfind('\n')) {
            log.note(offset, error.message());
        }
    }
    log.finish(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    name_offset: usize,
    value: &'a Spanned<DeValue<'a>>,
    pub(super) log: &'a MistakeLog<'a>,
}

impl<'a> Field<'a> {
    pub(super) fn root(value: &'a Spanned<DeValue<'a>>, log: &'a MistakeLog<'a>) -> Self {
        Self { name: "", name_offset: 0, value, log }
    }

    pub(super) fn refuse<T>(self, message: impl Into<String>) -> Option<T> {
        self.log.note(self.value.span().start, message);
        None
    }

    pub(super) fn refuse_key<T>(self, message: impl Into<String>) -> Option<T> {
        self.log.note(self.name_offset, message);
        None
    }

    /// Points `offset` bytes into a string, or at its start where escapes hide the place.
    pub(super) fn refuse_within<T>(self, offset: usize, message: String) -> Option<T> {
        let span = self.value.span();
        let start = self.as_text().and_then(|text| self.log.text.get(span.clone())?.find(text));
        self.log.note(span.start + start.map_or(0, |start| start + offset), message);
        None
    }

    /// Notes `message` unless `holds`.
    pub(super) fn require(self, holds: bool, message: impl Into<String>) -> Option<()> {
        if holds { Some(()) } else { self.refuse(message) }
    }

    pub(super) fn accept<T>(self, result: Result<T, String>) -> Option<T> {
        result.map_or_else(|message| self.refuse(message), Some)
    }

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

    pub(super) fn text(self) -> Option<&'a str> {
        self.as_text().or_else(|| self.expected("text in quotes"))
    }

    pub(super) fn flag(self) -> Option<bool> {
        self.as_flag().or_else(|| self.expected("true or false"))
    }

    pub(super) fn count(self) -> Option<u32> {
        let count = self.as_integer().and_then(|count| u32::try_from(count).ok());
        count
            .filter(|count| (1..=LARGEST_COUNT).contains(count))
            .or_else(|| self.expected(&format!("a whole number from 1 to {LARGEST_COUNT}")))
    }

    /// One of a few words, in either case.
    pub(super) fn word<T: Copy>(self, noun: &str, words: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        found.map(|(_, meaning)| *meaning).or_else(|| {
            let names: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            self.refuse(unknown(noun, text, &names))
        })
    }

    /// An array's items. Anything else is a list of one.
    pub(super) fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(array) => array.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    pub(super) fn texts(self) -> Option<Vec<String>> {
        all(self.items().into_iter().map(|item| item.text().map(str::to_owned)))
    }

    /// A table's entries, in the file's order.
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

    pub(super) fn within_limit(self, entries: Vec<Self>) -> Option<Vec<Self>> {
        match entries.get(MOST_ENTRIES) {
            Some(extra) => {
                extra.refuse(format!("this is past the limit of {MOST_ENTRIES} entries"))
            }
            None => Some(entries),
        }
    }

    /// A table that may hold only `keys`.
    pub(super) fn table(self, keys: &[&str]) -> Option<Table<'a>> {
        let entries = self.entries()?;
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.name)) {
            entry.refuse_key::<()>(unknown("key here", entry.name, keys));
        }
        Some(Table { whole: self, entries })
    }
}

pub(super) struct Table<'a> {
    pub(super) whole: Field<'a>,
    entries: Vec<Field<'a>>,
}

impl<'a> Table<'a> {
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        self.entries.iter().find(|entry| entry.name == key).copied()
    }

    pub(super) fn need(&self, key: &str, example: &str) -> Option<Field<'a>> {
        self.get(key).or_else(|| self.whole.refuse(format!("this needs `{key} = {example}`")))
    }
}

/// Unlike `collect`, it reads on after the first absent item.
pub(super) fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    items.collect::<Vec<_>>().into_iter().collect()
}
