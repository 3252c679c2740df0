//! One description of a reply, which gives both its JSON Schema and the words in the prompt.

use serde_json::{Map, Value, json};

pub(in crate::flow) enum Shape {
    Text,
    Number,
    Flag,
    OneOf(&'static [&'static str]),
    List(Box<Shape>),
    Object(Vec<Field>),
}

pub(in crate::flow) struct Field {
    name: &'static str,
    shape: Shape,
    meaning: &'static str,
    required: bool,
}

pub(super) fn required(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, shape, meaning, required: true }
}

pub(super) fn optional(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, shape, meaning, required: false }
}

impl Shape {
    pub(super) fn list_of(fields: Vec<Field>) -> Self {
        Self::List(Box::new(Self::Object(fields)))
    }

    /// OpenAI's `strict` form lists every field as required, and allows no other.
    pub(in crate::flow) fn schema(&self, strict: bool) -> Value {
        let fields = match self {
            Self::Text => return json!({ "type": "string" }),
            Self::Number => return json!({ "type": "integer" }),
            Self::Flag => return json!({ "type": "boolean" }),
            Self::OneOf(names) => return json!({ "type": "string", "enum": names }),
            Self::List(item) => return json!({ "type": "array", "items": item.schema(strict) }),
            Self::Object(fields) => fields,
        };
        let mut properties = Map::new();
        for field in fields {
            let mut schema = field.shape.schema(strict);
            if !field.required {
                schema["type"] = json!([schema["type"], "null"]);
            }
            schema["description"] = json!(field.meaning);
            properties.insert(field.name.into(), schema);
        }
        let listed: Vec<_> =
            fields.iter().filter(|it| strict || it.required).map(|it| it.name).collect();
        json!({
            "type": "object",
            "properties": properties,
            "required": listed,
            "additionalProperties": !strict,
        })
    }

    /// The fields as a nested list.
    pub(in crate::flow) fn outline(&self) -> String {
        match self {
            Self::List(item) => item.outline(),
            Self::Object(fields) => fields.iter().map(Field::outline).collect(),
            _ => String::new(),
        }
    }

    fn kind(&self) -> String {
        match self {
            Self::Text => "string".into(),
            Self::Number => "integer".into(),
            Self::Flag => "true or false".into(),
            Self::OneOf(names) => format!("\"{}\"", names.join("\" | \"")),
            Self::List(item) => format!("array of {}s", item.kind()),
            Self::Object(_) => "object".into(),
        }
    }
}

impl Field {
    fn outline(&self) -> String {
        let null = if self.required { "" } else { ", or null" };
        let inner = textwrap::indent(&self.shape.outline(), "  ");
        format!("- `{}` ({}{null}): {}\n{inner}", self.name, self.shape.kind(), self.meaning)
    }
}
