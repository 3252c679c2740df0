//! A reply's JSON Schema, derived from its type, and the same in words for the prompt.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::protocol::Engine;

/// The keywords that every CLI takes. OpenAI refuses others, such as `default`.
const KEYWORDS: [&str; 6] = ["type", "enum", "items", "properties", "required", "description"];

/// Returns the schema of `T`, in the form that the agent's CLI accepts.
pub(in crate::flow) fn schema_for<T: JsonSchema>(engine: &Engine) -> Value {
    if *engine == Engine::Codex { derive::<T>(require_all) } else { loose::<T>() }
}

/// Returns a schema of `T` that allows further fields, and optional ones that are absent or null.
pub(super) fn loose<T: JsonSchema>() -> Value {
    derive::<T>(|_| {})
}

fn derive<T: JsonSchema>(tighten: fn(&mut Schema)) -> Value {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify))
        .with_transform(RecursiveTransform(tighten))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Keeps only the [`KEYWORDS`], and lets a field that has a default be null.
fn simplify(schema: &mut Schema) {
    let keywords = schema.ensure_object();
    if keywords.contains_key("default") && keywords["type"].is_string() {
        keywords["type"] = json!([keywords["type"], "null"]);
    }
    // A type's comment is for us, and only a field's is for the agent.
    let is_object = keywords.contains_key("properties");
    keywords.retain(|key, _| KEYWORDS.contains(&&**key) && !(is_object && key == "description"));
}

/// OpenAI's `strict` form lists every field as required, and allows no other.
fn require_all(schema: &mut Schema) {
    if let Some(Value::Object(fields)) = schema.get("properties") {
        schema.insert("required".into(), fields.keys().cloned().collect());
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Describes the fields of `T` as a nested list, for a prompt.
pub(in crate::flow) fn outline<T: JsonSchema>() -> String {
    outline_of(&loose::<T>())
}

fn outline_of(schema: &Value) -> String {
    let mut outline = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let null = if field["type"].is_array() { ", or null" } else { "" };
        let meaning = field["description"].as_str().unwrap_or_default();
        let inner = textwrap::indent(&outline_of(&field["items"]), "  ");
        outline += &format!("- `{name}` ({}{null}): {meaning}\n{inner}", type_in_words(field));
    }
    outline
}

fn type_in_words(schema: &Value) -> String {
    match (type_of(schema), schema["enum"].as_array()) {
        (_, Some(words)) => words.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "),
        ("array", _) => format!("array of {}s", type_in_words(&schema["items"])),
        ("boolean", _) => "true or false".into(),
        (name, _) => name.into(),
    }
}

/// Returns the type of a value of `schema` that is not null.
pub(super) fn type_of(schema: &Value) -> &str {
    schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default()
}

/// Returns the strings that `schema` lists under `keyword`, such as `required`.
pub(super) fn strings_under<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a str> {
    schema[keyword].as_array().into_iter().flatten().filter_map(Value::as_str)
}
