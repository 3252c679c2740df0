//! A workflow's inputs, and the values that they are given.

use std::collections::BTreeMap;

use super::field::{self, Field, LARGEST_COUNT};
use super::mistake::{MistakeLog, Mistakes, is_name, unknown};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InputType {
    Text,
    Path,
    Ticket,
    Count,
    Flag,
    List,
}

const TYPES: [(&str, InputType); 6] = [
    ("text", InputType::Text),
    ("path", InputType::Path),
    ("ticket", InputType::Ticket),
    ("count", InputType::Count),
    ("flag", InputType::Flag),
    ("list", InputType::List),
];

/// A path is text, and so is a ticket: first its address, and once it is read, what it says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Text(String),
    Count(u32),
    Flag(bool),
    List(Vec<String>),
}

pub(crate) type Values = BTreeMap<String, Value>;

#[derive(Debug, PartialEq)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) kind: InputType,
    about: String,
    default: Option<Value>,
}

/// In the file's order. The first is the positional argument.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Inputs(pub(crate) Vec<Input>);

impl Input {
    /// One that is declared wrongly still has its name, so that its uses draw no second mistake.
    fn read(entry: Field<'_>) -> Self {
        if !is_name(entry.name, "_") || entry.name.starts_with(char::is_numeric) {
            entry.refuse_key::<()>("name an input with a letter, then letters, digits or `_`");
        }
        let table = entry.table(&["type", "default", "about"]);
        let get = |key| table.as_ref()?.get(key);
        let kind = table.as_ref().and_then(|it| it.need("type", "\"text\"")?.word("type", &TYPES));
        let default = match (kind, get("default")) {
            (Some(kind), Some(default)) => kind.read(default),
            (Some(InputType::Flag), None) => Some(Value::Flag(false)),
            (Some(InputType::List), None) => Some(Value::List(Vec::new())),
            _ => None,
        };
        Self {
            name: entry.name.to_owned(),
            kind: kind.unwrap_or(InputType::Text),
            about: get("about").and_then(Field::text).unwrap_or_default().to_owned(),
            default,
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

    fn parse(&self, text: &str) -> Result<Value, String> {
        let wrong = |what: &str| format!("`{}` takes {what}, and `{text}` is not that", self.name);
        match self.kind {
            InputType::Count => {
                let count = text.trim().parse().ok().filter(|n| (1..=LARGEST_COUNT).contains(n));
                let range = format!("a whole number from 1 to {LARGEST_COUNT}");
                count.map(Value::Count).ok_or_else(|| wrong(&range))
            }
            InputType::Flag => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "1" => Ok(Value::Flag(true)),
                "false" | "no" | "0" => Ok(Value::Flag(false)),
                _ => Err(wrong("true or false")),
            },
            InputType::List if text.trim().is_empty() => Ok(Value::List(Vec::new())),
            InputType::List => {
                let array = text.parse::<toml::Value>().ok().and_then(|it| it.try_into().ok());
                Ok(Value::List(array.unwrap_or_else(|| vec![text.to_owned()])))
            }
            _ => Ok(Value::Text(text.to_owned())),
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
    pub(super) fn read(table: Option<Field<'_>>) -> Self {
        Self(table.and_then(Field::entries).into_iter().flatten().map(Input::read).collect())
    }

    pub(super) fn find(&self, name: &str) -> Result<&Input, String> {
        let found = self.0.iter().find(|input| input.name == name);
        found.ok_or_else(|| unknown("input", name, &self.names()))
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|input| input.name.as_str()).collect()
    }

    /// A value for each, with which a file can be checked before any is given.
    pub(super) fn placeholders(&self) -> Values {
        let stand_in = |input: &Input| match (&input.default, input.kind) {
            (Some(default), _) => default.clone(),
            (None, InputType::Count) => Value::Count(1),
            (None, _) => Value::Text(input.name.clone()),
        };
        self.0.iter().map(|input| (input.name.clone(), stand_in(input))).collect()
    }

    /// The values in a `--values` file.
    pub(crate) fn values_in(&self, text: &str) -> Result<Values, Mistakes> {
        let log = MistakeLog::new(text);
        let document = field::document(&log)?;
        let entries = Field::root(&document, &log).entries().into_iter().flatten();
        let values = entries.filter_map(|entry| match self.find(entry.name) {
            Ok(input) => Some((input.name.clone(), input.kind.read(entry)?)),
            Err(message) => entry.refuse_key(message),
        });
        log.finish(values.collect())
    }

    /// Every input's value: from `settings`, or else from `file`, or else its default.
    pub(crate) fn fill(
        &self,
        mut file: Values,
        settings: &[(String, String)],
    ) -> Result<Values, String> {
        let mut values = Values::new();
        for (name, text) in settings {
            match (values.get_mut(name), self.find(name)?.parse(text)?) {
                (Some(Value::List(items)), Value::List(more)) => items.extend(more),
                (Some(_), _) => return Err(format!("the input `{name}` is given twice; drop one")),
                (None, value) => drop(values.insert(name.clone(), value)),
            }
        }
        for (position, input) in self.0.iter().enumerate() {
            let value = values.remove(&input.name).or_else(|| file.remove(&input.name));
            let is_blank = |value: &Value| matches!(value, Value::Text(it) if it.trim().is_empty());
            let value = value.filter(|value| input.default.is_some() || !is_blank(value));
            let value = value.or_else(|| input.default.clone());
            values
                .insert(input.name.clone(), value.ok_or_else(|| input.missing_message(position))?);
        }
        Ok(values)
    }

    /// The first input's text, which says what the run is for.
    pub(crate) fn brief(&self, values: &Values) -> Option<String> {
        match values.get(&self.0.first()?.name)? {
            Value::Text(text) => Some(text.trim().to_owned()),
            Value::List(items) => Some(items.join("\n")),
            Value::Count(_) | Value::Flag(_) => None,
        }
        .filter(|brief| !brief.is_empty())
    }
}
