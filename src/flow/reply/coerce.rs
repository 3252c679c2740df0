//! Bringing a value into its schema's form where its meaning is plain, such as `"12"` for `12`.
//! Anything else is left as it is, for the reply's type to refuse.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::schema::{strings_under, type_of};
use crate::text::json::Fields;

/// A field or a word of ours, and another name for it.
const SYNONYMS: [(&str, &str); 10] = [
    ("verdict", "status"),
    ("repro", "evidence"),
    ("fix", "recommendation"),
    ("approve", "pass"),
    ("approve", "approved"),
    ("changes-requested", "revise"),
    ("changes-requested", "request-changes"),
    ("blocker", "block"),
    ("major", "should-fix"),
    ("minor", "nice-to-have"),
];

/// Whether the agent's `word` means `ours`, whatever its case and however its parts are joined.
fn means(word: &str, ours: &str) -> bool {
    let word = normalise(word);
    word == normalise(ours)
        || SYNONYMS.iter().any(|(name, synonym)| *name == ours && normalise(synonym) == word)
}

fn normalise(name: &str) -> String {
    name.to_lowercase().replace([' ', '-', '_'], "")
}

/// Brings `raw` as close to `schema` as its plain meaning allows. Null stands for an absent field.
pub(super) fn coerce(raw: &RawValue, schema: &Value) -> serde_json::Result<Value> {
    let value: Value = serde_json::from_str(raw.get())?;
    let text = as_text(&value);
    Ok(match (type_of(schema), &value) {
        ("object", Value::Object(_)) => coerce_object(&serde_json::from_str(raw.get())?, schema)?,
        ("array", _) => coerce_array(raw, &schema["items"])?,
        (_, Value::Null) => value,
        ("string", _) => {
            let word = strings_under(schema, "enum").find(|word| means(&text, word));
            word.unwrap_or(&text).into()
        }
        // The only integer in any form is a line, and no verdict rests on it.
        ("integer", _) => line_number(&text).into(),
        ("boolean", _) if means(&text, "true") || means(&text, "yes") => true.into(),
        ("boolean", _) if means(&text, "false") || means(&text, "no") => false.into(),
        _ => value,
    })
}

/// Reads a line that may be written as `L12` or `12-15`.
fn line_number(text: &str) -> Option<u64> {
    let text = text.trim_start_matches([' ', 'L']);
    let digits = text.split(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse().ok()
}

/// Null is an empty list, and anything else that is no array is a list of one.
fn coerce_array(raw: &RawValue, item_schema: &Value) -> serde_json::Result<Value> {
    let items = match serde_json::from_str::<Option<Vec<&RawValue>>>(raw.get()) {
        Ok(items) => items.unwrap_or_default(),
        Err(_) => vec![raw],
    };
    items.into_iter().map(|item| coerce(item, item_schema)).collect()
}

fn coerce_object(object: &Fields<'_>, schema: &Value) -> serde_json::Result<Value> {
    let mut fields = Map::new();
    for (name, field_schema) in schema["properties"].as_object().into_iter().flatten() {
        let mut values = Vec::new();
        for (_, raw) in object.0.iter().filter(|(key, _)| means(key, name)) {
            values.push(coerce(raw, field_schema)?);
        }
        values.retain(|value| !value.is_null());
        values.dedup();

        // A text under two names keeps both. So two verdicts that disagree make no valid word.
        if values.len() > 1 {
            fields.insert(name.clone(), as_text(&values.into()).into());
        } else if let Some(value) = values.pop() {
            fields.insert(name.clone(), value);
        }
    }
    Ok(fields.into())
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            items.iter().map(as_text).collect::<Vec<_>>().join("\n").trim().into()
        }
        other => other.to_string(),
    }
}
