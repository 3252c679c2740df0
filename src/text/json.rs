//! JSON read one level at a time. `Value` would keep the last of two fields with one name, and a
//! fault could not be pinned on the part of a reply that holds it.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The unparsed fields of a JSON object in which no name appears twice.
pub(crate) struct Fields<'a>(pub(crate) BTreeMap<String, &'a RawValue>);

/// Parses `raw` as a `T`, or returns `None` if it is anything else.
pub(crate) fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

impl<'a> Fields<'a> {
    /// Returns the unparsed field `name`, unless it is absent or null.
    pub(crate) fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied().filter(|raw| raw.get() != "null")
    }

    /// Parses the field `name`, or returns `None` if it is absent, null or not a `T`.
    pub(crate) fn get<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        read(self.raw(name)?)
    }

    /// Reads a list of objects as if it were one object, which is how OpenAI writes a map. Each
    /// item is named by its `key` field, and stands for its `value` field or else for itself.
    pub(crate) fn from_list(list: &'a RawValue, key: &str, value: Option<&str>) -> Option<Self> {
        let mut fields = BTreeMap::new();
        for raw in read::<Vec<&RawValue>>(list)? {
            let item: Self = read(raw)?;
            let value = match value {
                Some(field) => item.raw(field)?,
                None => raw,
            };
            if fields.insert(item.get(key)?, value).is_some() {
                return None;
            }
        }
        Some(Self(fields))
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(BTreeMap::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry()? {
            if self.0.insert(name, value).is_some() {
                return Err(de::Error::custom("a name stands twice"));
            }
        }
        Ok(self)
    }
}
