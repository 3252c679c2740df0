//! Trace lines: a redacted, capped account of a run that is safe to pass around.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::RunState;
use crate::protocol::{Judged, PolicyChoice};
use crate::text::{REDACTED, names_a_secret, redact, truncate, utf16_len};

const MAX_DEPTH: usize = 6;
/// The most items of a list, or fields of an object.
const MAX_ITEMS: usize = 32;
/// The longest string, in UTF-16 units.
const MAX_STRING: usize = 1024;
/// The most text in all the strings of one field together.
const MAX_TEXT: usize = 6000;
/// The largest field, as JSON.
const MAX_BYTES: usize = 8 * 1024;
const CUT: &str = "[TRUNCATED]";

/// Builds the one trace line of a run that only decides.
pub(crate) fn decision_line(
    run_id: &str,
    at: Timestamp,
    state: &RunState,
    evaluation: &Judged,
    policy: &PolicyChoice,
) -> Value {
    line(1, run_id, at, json!({ "state": state, "evaluation": evaluation, "policy": policy }))
}

/// Builds a trace line, with each of `fields` redacted and capped on its own.
pub(super) fn line(version: u8, run_id: &str, at: Timestamp, fields: Value) -> Value {
    let mut line =
        json!({ "schemaVersion": version, "runId": run_id, "timestamp": format!("{at:.3}") });
    for (name, value) in fields.as_object().into_iter().flatten() {
        line[name] = capped(value);
    }
    line
}

/// Returns `value` without its secrets, and within the limits of a trace's field.
pub(super) fn capped(value: &Value) -> Value {
    let mut room = MAX_TEXT;
    let value = cap_within(value, 0, &mut room);
    let json = value.to_string();
    if json.len() <= MAX_BYTES {
        return value;
    }
    json!({ "truncated": true, "preview": truncate(&json, MAX_STRING) })
}

/// Caps a `value` at `depth`, and takes the text that it keeps from `room`.
fn cap_within(value: &Value, depth: usize, room: &mut usize) -> Value {
    match value {
        Value::String(_) if *room < CUT.len() => json!(CUT),
        Value::String(text) => {
            let kept = truncate(&redact(text), MAX_STRING.min(*room).max(2 * CUT.len()));
            *room = room.saturating_sub(utf16_len(&kept));
            Value::String(kept)
        }
        Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => json!(CUT),
        Value::Array(items) => {
            let mut kept = Vec::new();
            for item in items.iter().take(MAX_ITEMS) {
                kept.push(cap_within(item, depth + 1, room));
            }
            if items.len() > MAX_ITEMS {
                kept.push(json!(CUT));
            }
            Value::Array(kept)
        }
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (name, field) in fields.iter().take(MAX_ITEMS) {
                // A number such as `inputTokens` is no secret, whatever its name suggests.
                let is_secret = !field.is_number() && names_a_secret(name);
                let field =
                    if is_secret { json!(REDACTED) } else { cap_within(field, depth + 1, room) };
                kept.insert(redact(name), field);
            }
            if fields.len() > MAX_ITEMS {
                kept.insert(CUT.into(), json!(true));
            }
            Value::Object(kept)
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_redacted_and_capped() {
        let traced = capped(&json!({
            "sessionCookie": { "a": "b" },
            "inputTokens": 7,
            "note": "secret: abc",
            "deep": [[[[[["x"]]]]]],
            "many": vec![0; 40],
            "long": vec!["x".repeat(2000); 7],
        }));
        assert_eq!(traced["sessionCookie"], REDACTED);
        assert_eq!(traced["inputTokens"], 7);
        assert_eq!(traced["note"], "secret: [REDACTED]");
        assert_eq!(traced["deep"], json!([[[[[CUT]]]]]));
        assert_eq!(traced["many"][32], CUT);
        assert_eq!(utf16_len(traced["long"][0].as_str().unwrap()), MAX_STRING);
        assert_eq!(traced["long"][6], CUT);
        assert_eq!(capped(&json!(vec!["漢".repeat(1000); 4]))["truncated"], true);
    }
}
