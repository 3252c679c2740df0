//! Hiding what only looks like a secret. This is for the provider and for traces: on a card or in
//! an agent's prompt it would mangle code such as `token = lexer.next()`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Masker, REDACTED, pattern, truncate_start};

const WORDS: &str = "api[-_ ]?key|authorization|token|secret|password|credential|cookie|session";

static SECRET_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i-u:{WORDS})")));
static LABELLED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let assigned = format!(r#"(?:{WORDS})["']?[ \t]*[:=][ \t]*(?:bearer[ \t]+|basic[ \t]+)?"#);
    let value = r#""[^"\n]*"|'[^'\n]*'|[^ \t\r\n,;]+"#;
    pattern(&format!(r"((?i-u:{assigned}|\bbearer[ \t]+))(?:{value})"))
});

/// Replaces an address's credentials, and the value after `Bearer` or a label such as `password:`.
pub(crate) fn redact(text: &str) -> String {
    let text = Masker::default().mask(text);
    LABELLED_VALUE.replace_all(&text, format!("${{1}}{REDACTED}")).into_owned()
}

/// Redacts `text` and then keeps its end. The other order could part a value from its label.
pub(crate) fn redacted_tail(text: &str, limit: usize) -> String {
    truncate_start(&redact(text), limit)
}

/// Whether a JSON key's whole value should be withheld.
pub(crate) fn names_a_secret(key: &str) -> bool {
    SECRET_WORD.is_match(key)
}

/// Applies `clean` to every string value.
pub(crate) fn redact_json(value: &mut Value, clean: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = clean(text),
        Value::Array(items) => {
            for item in items {
                redact_json(item, clean);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                redact_json(field, clean);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labelled_values_are_hidden_and_prose_is_not() {
        for (text, expected) in [
            ("Authorization: Bearer abc.def", "Authorization: Bearer [REDACTED]"),
            ("curl -H 'bearer abc' x", "curl -H 'bearer [REDACTED] x"),
            ("MY_API_KEY=abc, next", "MY_API_KEY=[REDACTED], next"),
            (r#"{"password": "two words"}"#, r#"{"password": [REDACTED]}"#),
            ("api key = é漢", "api key = [REDACTED]"),
            ("the token is refreshed", "the token is refreshed"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }
}
