//! The contracts that an agent's answer must meet. No CLI can be relied on to enforce a schema, so
//! every reply is checked here: its object is found (`find`), read loosely where the meaning is
//! plain (`coerce`), and then held to its type (`forms`).

mod coerce;
mod find;
mod forms;
mod schema;
#[cfg(test)]
mod tests;

pub(super) use forms::*;
pub(super) use schema::{outline, schema_for};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::protocol::WorkerReport;
use crate::text::truncate;

pub(super) trait Form: DeserializeOwned + JsonSchema {
    /// What the types cannot say.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// The CLI's structured output, or else the last object in the final text.
pub(super) fn parse<T: Form>(report: &WorkerReport) -> Result<T, String> {
    let schema = schema::loose::<T>();
    let json = match &report.structured {
        Some(structured) => structured.to_string(),
        None => find::own_object(&report.text, &schema)?,
    };
    let value = serde_json::from_str(&json).and_then(|raw| coerce::coerce(raw, &schema));
    let form: T = serde_path_to_error::deserialize(value.map_err(|error| error.to_string())?)
        .map_err(|error| truncate(&error.to_string(), 400))?;
    form.check().map(|()| form)
}

/// Whether `given` holds each of `expected` once, and nothing else.
pub(super) fn each_once<'a>(
    given: impl Iterator<Item = &'a String>,
    expected: &[String],
) -> Result<(), String> {
    let mut left = expected.to_vec();
    for id in given {
        left.remove(left.iter().position(|it| it == id).ok_or_else(|| {
            format!("`{}` is repeated, or is not an id that you were given", truncate(id, 60))
        })?);
    }
    if left.is_empty() { Ok(()) } else { Err(format!("these have no entry: {}", left.join(", "))) }
}
