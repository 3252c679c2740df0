//! Bringing a value into its schema's form where its meaning is plain, such as `"12"` for `12`.
//! Anything else is left as it is, for the reply's type to refuse.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::schema::{listed, type_of};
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

/// Whether `given` means `ours`, whatever its case and however its words are joined.
fn means(given: &str, ours: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
    let synonyms = SYNONYMS.iter().filter(|(name, _)| *name == ours).map(|(_, other)| *other);
    synonyms.chain([ours]).any(|name| bare(name) == bare(given))
}

/// Null stands for an absent field.
pub(super) fn coerce(raw: &RawValue, schema: &Value) -> serde_json::Result<Value> {
    let value: Value = serde_json::from_str(raw.get())?;
    let text = as_text(&value);
    Ok(match (type_of(schema), &value) {
        ("object", Value::Object(_)) => object(&serde_json::from_str(raw.get())?, schema)?,
        ("array", _) => {
            let items: Option<Vec<_>> = serde_json::from_str(raw.get()).unwrap_or(Some(vec![raw]));
            let items = items.into_iter().flatten().map(|item| coerce(item, &schema["items"]));
            items.collect::<Result<_, _>>()?
        }
        (_, Value::Null) => value,
        ("string", _) => listed(schema, "enum").find(|it| means(&text, it)).unwrap_or(&text).into(),
        // A line, perhaps written as `L12` or `12-15`. No verdict rests on it.
        ("integer", _) => {
            let digits = text.trim_start_matches([' ', 'L']).split(|c: char| !c.is_ascii_digit());
            digits.take(1).find_map(|digits| digits.parse::<u64>().ok()).into()
        }
        ("boolean", _) if means(&text, "true") || means(&text, "yes") => true.into(),
        ("boolean", _) if means(&text, "false") || means(&text, "no") => false.into(),
        _ => value,
    })
}

/// A text under two names keeps both. So two verdicts that disagree make no valid word.
fn object(given: &Fields<'_>, schema: &Value) -> serde_json::Result<Value> {
    let mut fields = Map::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let mut values = Vec::new();
        for (_, raw) in given.0.iter().filter(|(given, _)| means(given, name)) {
            values.push(coerce(raw, field)?);
        }
        values.retain(|value| !value.is_null());
        values.dedup();
        let value =
            if values.len() > 1 { Some(as_text(&values.into()).into()) } else { values.pop() };
        fields.extend(value.map(|value| (name.clone(), value)));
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
