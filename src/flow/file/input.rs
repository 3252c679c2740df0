//! A workflow's inputs, and the values that they are given.

use std::collections::BTreeMap;

use strum::{EnumString, VariantNames};

use super::field::{self, Field, LARGEST_COUNT};
use super::mistake::{MistakeLog, Mistakes, is_name, unknown};

/// The `type` of an input.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum InputType {
    Text,
    Path,
    Ticket,
    Count,
    Flag,
    List,
}

/// An input's value. A path is text, and so is a ticket: first its address, and once it is
/// read, what it says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Text(String),
    Count(u32),
    Flag(bool),
    List(Vec<String>),
}

impl Value {
    fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

/// The values of inputs, by name.
pub(crate) type Values = BTreeMap<String, Value>;

/// One entry under `[inputs]`.
#[derive(Debug, PartialEq)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) kind: InputType,
    about: String,
    default: Option<Value>,
}

/// A workflow's inputs, in the file's order. The first is the positional argument.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Inputs(pub(crate) Vec<Input>);

impl Input {
    /// One that is declared wrongly still has its name, so that its uses cause no second mistake.
    fn read(entry: Field<'_>) -> Self {
        let name = entry.name.to_owned();
        if !is_name(&name, "_") || name.starts_with(char::is_numeric) {
            entry.note_at_key("name an input with a letter, then letters, digits or `_`");
        }
        let Some(table) = entry.table(&["type", "default", "about"]) else {
            return Self { name, kind: InputType::Text, about: String::new(), default: None };
        };

        let kind: Option<InputType> =
            table.need("type", "\"text\"").and_then(|field| field.variant("type"));
        let default = match (kind, table.get("default")) {
            (Some(kind), Some(default)) => kind.read(default),
            (Some(InputType::Flag), None) => Some(Value::Flag(false)),
            (Some(InputType::List), None) => Some(Value::List(Vec::new())),
            _ => None,
        };
        let about = table.get("about").and_then(Field::text).unwrap_or_default().to_owned();
        Self { name, kind: kind.unwrap_or(InputType::Text), about, default }
    }

    fn placeholder(&self) -> Value {
        match (&self.default, self.kind) {
            (Some(default), _) => default.clone(),
            (None, InputType::Count) => Value::Count(1),
            (None, _) => Value::Text(self.name.clone()),
        }
    }

    fn missing_message(&self, position: usize) -> String {
        let Self { name, about, .. } = self;
        let what = match self.kind {
            InputType::Ticket => "a Markdown file or a GitHub issue's address",
            InputType::Path => "a path",
            InputType::Count => "a number",
            _ => "text",
        };
        let about = if about.is_empty() { String::new() } else { format!(" ({about})") };
        let how = if position == 0 {
            "as the last argument".into()
        } else {
            format!("with --set {name}=…")
        };
        format!("the input `{name}`{about} has no value; give {what} {how}")
    }

    /// Reads a value from the command line.
    fn parse(&self, text: &str) -> Result<Value, String> {
        let expected = |what: &str| format!("`{}` takes {what}, not `{text}`", self.name);
        match self.kind {
            InputType::Count => match text.trim().parse() {
                Ok(count @ 1..=LARGEST_COUNT) => Ok(Value::Count(count)),
                _ => Err(expected(&format!("a whole number from 1 to {LARGEST_COUNT}"))),
            },
            InputType::Flag => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "1" => Ok(Value::Flag(true)),
                "false" | "no" | "0" => Ok(Value::Flag(false)),
                _ => Err(expected("true or false")),
            },
            InputType::List => Ok(Value::List(parse_list(text))),
            InputType::Text | InputType::Path | InputType::Ticket => {
                Ok(Value::Text(text.to_owned()))
            }
        }
    }
}

impl InputType {
    fn read(self, field: Field<'_>) -> Option<Value> {
        match self {
            Self::Count => field.count().map(Value::Count),
            Self::Flag => field.flag().map(Value::Flag),
            Self::List => field.texts().map(Value::List),
            _ => field.text().map(|text| Value::Text(text.to_owned())),
        }
    }
}

impl Inputs {
    /// Reads the table `[inputs]`, if the file has one.
    pub(super) fn read(table: Option<Field<'_>>) -> Self {
        Self(table.and_then(Field::entries).into_iter().flatten().map(Input::read).collect())
    }

    /// Returns the input `name`, or a message that suggests another.
    pub(super) fn find(&self, name: &str) -> Result<&Input, String> {
        let input = self.0.iter().find(|input| input.name == name);
        input.ok_or_else(|| unknown("input", name, &self.names()))
    }

    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|input| input.name.as_str()).collect()
    }

    /// Makes up a value for each input, with which a file can be checked before any is given.
    pub(super) fn placeholders(&self) -> Values {
        self.0.iter().map(|input| (input.name.clone(), input.placeholder())).collect()
    }

    /// Reads the text of a `--values` file.
    pub(crate) fn values_in(&self, text: &str) -> Result<Values, Mistakes> {
        let log = MistakeLog::new(text);
        let document = field::document(&log)?;
        let mut values = Values::new();
        for entry in Field::root(&document, &log).entries().unwrap_or_default() {
            match self.find(entry.name) {
                Ok(input) => {
                    if let Some(value) = input.kind.read(entry) {
                        values.insert(input.name.clone(), value);
                    }
                }
                Err(message) => entry.note_at_key(message),
            }
        }
        log.finish(values)
    }

    /// Returns every input's value: from `settings`, or else from `file`, or else its default.
    pub(crate) fn fill(
        &self,
        mut file: Values,
        settings: &[(String, String)],
    ) -> Result<Values, String> {
        let mut settings = self.parse_settings(settings)?;
        let mut values = Values::new();
        for (position, input) in self.0.iter().enumerate() {
            let value = settings.remove(&input.name).or_else(|| file.remove(&input.name));
            let value = match (value, &input.default) {
                (Some(value), Some(_)) => value,
                (Some(value), None) if !value.is_blank() => value,
                (None, Some(default)) => default.clone(),
                (_, None) => return Err(input.missing_message(position)),
            };
            values.insert(input.name.clone(), value);
        }
        Ok(values)
    }

    /// Reads the names and values from the command line, where only a list may be given twice.
    fn parse_settings(&self, settings: &[(String, String)]) -> Result<Values, String> {
        let mut values = Values::new();
        for (name, text) in settings {
            let value = self.find(name)?.parse(text)?;
            match (values.get_mut(name), value) {
                (Some(Value::List(items)), Value::List(more)) => items.extend(more),
                (Some(_), _) => return Err(format!("the input `{name}` is given twice; drop one")),
                (None, value) => {
                    values.insert(name.clone(), value);
                }
            }
        }
        Ok(values)
    }

    /// Returns the first input's text, which says what the run is for.
    pub(crate) fn brief(&self, values: &Values) -> Option<String> {
        let brief = match values.get(&self.0.first()?.name)? {
            Value::Text(text) => text.trim().to_owned(),
            Value::List(items) => items.join("\n"),
            Value::Count(_) | Value::Flag(_) => return None,
        };
        if brief.is_empty() { None } else { Some(brief) }
    }
}

/// Reads a TOML array of strings. Any other text is a list of one.
fn parse_list(text: &str) -> Vec<String> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    let array = text.parse::<toml::Value>().ok().and_then(|value| value.try_into().ok());
    array.unwrap_or_else(|| vec![text.to_owned()])
}
