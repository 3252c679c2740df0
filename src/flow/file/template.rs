//! Templates. They see the inputs and nothing else, and what an input holds stays text.

use std::cell::Cell;
use std::io::{self, Write};

use minijinja::{Environment, ErrorKind, UndefinedBehavior};

use super::field::Field;
use super::input::{Value, Values};
use super::mistake::unknown;

/// The most instructions that a template may run, which ends a loop that is too long.
const FUEL: u64 = 200_000;
const LONGEST_RESULT: usize = 8 * 1024 * 1024;
/// What a workflow's templates may give together, since the journal keeps it all.
const ALL_RESULTS: usize = 64 * 1024 * 1024;

/// Renders a workflow's templates with the values of its inputs.
pub(super) struct Templates<'a> {
    environment: Environment<'a>,
    names: Vec<&'a str>,
    /// How many bytes of [`ALL_RESULTS`] are left.
    room: Cell<usize>,
}

impl<'a> Templates<'a> {
    pub(super) fn new(values: &'a Values) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        for (name, value) in values {
            let value: minijinja::Value = match value {
                Value::Text(text) => text.into(),
                Value::Count(count) => (*count).into(),
                Value::Flag(flag) => (*flag).into(),
                Value::List(items) => items.iter().collect(),
            };
            environment.add_global(name.as_str(), value);
        }
        let names = values.keys().map(String::as_str).collect();
        Self { environment, names, room: Cell::new(ALL_RESULTS) }
    }

    /// Renders the template in `field`, or notes why it cannot be rendered.
    pub(super) fn render(&self, field: Field<'a>) -> Option<String> {
        let source = field.text()?;
        let note_error = |error| self.note_error(field, &error);
        let template = self.environment.template_from_str(source).map_err(note_error).ok()?;

        // These are found without running it, so that a branch which is not taken is checked too.
        let mut unknown_names = template.undeclared_variables(false);
        unknown_names.retain(|name| self.environment.globals().all(|(known, _)| known != name));
        for name in &unknown_names {
            field.note_within(first_use(source, name), unknown("input", name, &self.names));
        }
        if !unknown_names.is_empty() {
            return None;
        }

        let mut result =
            CappedWriter { bytes: Vec::new(), limit: self.room.get().min(LONGEST_RESULT) };
        template.render_captured_to((), &mut result).map_err(note_error).ok()?;
        self.room.update(|room| room - result.bytes.len());
        Some(String::from_utf8_lossy(&result.bytes).trim().to_owned())
    }

    fn note_error(&self, field: Field<'_>, error: &minijinja::Error) {
        let cause = match error.kind() {
            ErrorKind::OutOfFuel => "it loops for too long".into(),
            ErrorKind::WriteFailure if self.room.get() < LONGEST_RESULT => {
                format!("the templates together produce over {} MiB", ALL_RESULTS >> 20)
            }
            ErrorKind::WriteFailure => format!("it produces over {} MiB", LONGEST_RESULT >> 20),
            kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
        };
        let offset = error.range().map_or(0, |range| range.start);
        field.note_within(offset, format!("this template fails: {cause}"));
    }
}

/// Where `name` first stands inside a tag.
fn first_use(source: &str, name: &str) -> usize {
    for (start, _) in source.match_indices('{') {
        if let Some((tag, _)) = source[start..].split_once('}')
            && (tag.starts_with("{{") || tag.starts_with("{%"))
            && let Some(offset) = tag.find(name)
        {
            return start + offset;
        }
    }
    0
}

/// Collects bytes, and fails once they would exceed `limit`.
struct CappedWriter {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for CappedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
