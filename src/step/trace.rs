//! Trace lines: a redacted, capped account of a run that is safe to pass around.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::RunState;
use crate::protocol::{Judged, PolicyChoice};
use crate::text::{REDACTED, names_a_secret, redact, truncate, utf16_len};

const DEPTH: usize = 6;
const ITEMS: usize = 32;
const STRING: usize = 1024;
const TEXT: usize = 6000;
const BYTES: usize = 8 * 1024;
const CUT: &str = "[TRUNCATED]";

/// The one line of a decision-only run.
pub(crate) fn decision_line(
    run_id: &str,
    at: Timestamp,
    state: &RunState,
    evaluation: &Judged,
    policy: &PolicyChoice,
) -> Value {
    line(1, run_id, at, json!({ "state": state, "evaluation": evaluation, "policy": policy }))
}

/// A line with each of `fields` redacted and capped on its own.
pub(super) fn line(version: u8, run_id: &str, at: Timestamp, fields: Value) -> Value {
    let mut line =
        json!({ "schemaVersion": version, "runId": run_id, "timestamp": format!("{at:.3}") });
    for (name, value) in fields.as_object().into_iter().flatten() {
        line[name] = capped(value);
    }
    line
}

pub(super) fn capped(value: &Value) -> Value {
    let value = walk(value, 0, &mut { TEXT });
    let json = value.to_string();
    if json.len() <= BYTES {
        return value;
    }
    json!({ "truncated": true, "preview": truncate(&json, STRING) })
}

fn walk(value: &Value, depth: usize, room: &mut usize) -> Value {
    match value {
        Value::String(_) if *room < CUT.len() => json!(CUT),
        Value::String(text) => {
            let kept = truncate(&redact(text), STRING.min(*room).max(2 * CUT.len()));
            *room = room.saturating_sub(utf16_len(&kept));
            Value::String(kept)
        }
        Value::Array(_) | Value::Object(_) if depth >= DEPTH => json!(CUT),
        Value::Array(items) => {
            let kept = items.iter().take(ITEMS).map(|item| walk(item, depth + 1, room));
            kept.chain((items.len() > ITEMS).then(|| json!(CUT))).collect()
        }
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (name, field) in fields.iter().take(ITEMS) {
                // A count of tokens is no token.
                let hidden = !field.is_number() && names_a_secret(name);
                let field = if hidden { json!(REDACTED) } else { walk(field, depth + 1, room) };
                kept.insert(redact(name), field);
            }
            if fields.len() > ITEMS {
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
        assert_eq!(utf16_len(traced["long"][0].as_str().unwrap()), STRING);
        assert_eq!(traced["long"][6], CUT);
        assert_eq!(capped(&json!(vec!["漢".repeat(1000); 4]))["truncated"], true);
    }
}
