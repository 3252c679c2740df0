//! The contracts that an agent's answer must meet.
//!
//! No CLI can be relied on to enforce a schema, so [`parse`] checks every reply: its object is found
//! (`find`), read loosely where the meaning is plain (`coerce`), and then held to its type (`forms`).
//! `schema` describes the same types to the agent.

mod coerce;
mod find;
mod forms;
mod schema;
#[cfg(test)]
mod tests;

pub(super) use forms::{
    Ballot, Direction, Gaps, Grouping, Move, Report, Requirements, Resolutions, Resolved, Review,
    Side, Verdict, Vote, WaivedFinding,
};
pub(super) use schema::{outline, schema_for};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::protocol::{Finding, WorkerReport};
use crate::text::truncate;

/// The shape of one kind of reply.
pub(super) trait Form: DeserializeOwned + JsonSchema {
    /// Checks what the types cannot express. The error is shown to the agent.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Reads a reply from the CLI's structured output, or else from the last object in its final text.
pub(super) fn parse<T: Form>(report: &WorkerReport) -> Result<T, String> {
    let schema = schema::loose::<T>();
    let json = match &report.structured {
        Some(structured) => structured.to_string(),
        None => find::own_object(&report.text, &schema)?,
    };
    let value = serde_json::from_str(&json)
        .and_then(|raw| coerce::coerce(raw, &schema))
        .map_err(|error| error.to_string())?;
    let form: T = serde_path_to_error::deserialize(value)
        .map_err(|error| truncate(&error.to_string(), 400))?;
    form.check()?;
    Ok(form)
}

/// Checks that `ids` holds the id of each of `findings` once, and nothing else.
pub(super) fn each_once<'a>(
    ids: impl Iterator<Item = &'a String>,
    findings: &[&Finding],
) -> Result<(), String> {
    let mut missing: Vec<_> = findings.iter().map(|finding| finding.id.as_str()).collect();
    for id in ids {
        let Some(position) = missing.iter().position(|expected| expected == id) else {
            let id = truncate(id, 60);
            return Err(format!("`{id}` is repeated, or is not an id that you were given"));
        };
        missing.remove(position);
    }
    if !missing.is_empty() {
        return Err(format!("these have no entry: {}", missing.join(", ")));
    }
    Ok(())
}
