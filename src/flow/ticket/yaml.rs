//! Reading YAML in which `yes`, `1.10` and `010` stay the words that were typed.
//!
//! They may be the arguments of a command. The parser gives a scalar's text only to a reader that asks
//! for a string, so a first pass learns where the scalars are, and a second asks for each as a string.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Parses `yaml` to a value that has no numbers or booleans.
pub(super) fn parse_with_scalars_as_text(yaml: &str) -> Result<Value, serde_saphyr::Error> {
    let shape: Value = serde_saphyr::from_str(yaml)?;
    if !shape.is_object() {
        return Ok(shape);
    }
    serde_saphyr::with_deserializer_from_str(yaml, |parser| ShapedLike(&shape).deserialize(parser))
}

/// Reads a value again, knowing what the first pass made of it.
struct ShapedLike<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for ShapedLike<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Bool(_) | Value::Number(_) => String::deserialize(parser).map(Value::String),
            Value::Array(_) => parser.deserialize_seq(self),
            Value::Object(_) => parser.deserialize_map(self),
            Value::Null | Value::String(_) => Value::deserialize(parser),
        }
    }
}

impl<'de> Visitor<'de> for ShapedLike<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(ShapedLike(&self.0[items.len()]))? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = map.next_value_seed(ShapedLike(&self.0[&key]))?;
            fields.insert(key, value);
        }
        Ok(Value::Object(fields))
    }
}
