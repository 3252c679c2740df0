//! Telling a reply's own object from the code, output and other replies that it quotes.
//!
//! It is the last object that has one of the form's required fields. Where that could itself be a
//! quotation, the reply is refused and asked for again. An earlier object never takes its place.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value};

use super::schema::strings_under;
use crate::text::pattern;

const FENCES: [&str; 2] = ["```", "~~~"];

/// An object in a reply that has at least one of the required fields.
struct Candidate {
    span: Range<usize>,
    object: Map<String, Value>,
}

impl Candidate {
    /// Whether it has every required field under our name for it. A linter's report can pass for a
    /// review only by way of a synonym, such as `status`.
    fn uses_our_names(&self, required: &[&str]) -> bool {
        required.iter().all(|name| self.object.contains_key(*name))
    }
}

/// The text on either side of an object.
struct Surroundings<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Surroundings<'a> {
    fn of(text: &'a str, span: &Range<usize>) -> Self {
        Self {
            before: text[..span.start].trim_end_matches([' ', '\t']),
            after: text[span.end..].trim(),
        }
    }

    fn is_fenced(&self) -> bool {
        FENCES.iter().any(|fence| self.after.starts_with(fence))
    }

    fn ends_the_reply(&self) -> bool {
        self.after.trim_matches(['`', '~', '.']).is_empty()
    }

    /// Whether the object has a code block to itself, starts its line, or follows a colon.
    fn stands_alone(&self) -> bool {
        if self.is_fenced() {
            let opening_line = last_line(self.before.trim_end());
            return FENCES.iter().any(|fence| opening_line.contains(fence));
        }
        let lead = last_line(self.before).trim_end_matches([' ', '`', '*']);
        lead.is_empty() || (lead.ends_with(':') && !lead.contains('{'))
    }

    /// Whether a required field is named again later, as in an answer that is cut off or is not JSON.
    fn is_followed_by_an_answer(&self, required: &[&str]) -> bool {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\w+)["'*]*\s*:"#));
        LABEL.captures_iter(self.after).any(|label| is_required(&label[1], required))
    }
}

/// Returns the JSON object with which `text` answers `schema`, or tells the agent why there is none.
pub(super) fn own_object(text: &str, schema: &Value) -> Result<String, String> {
    let unquoted_lines = text.lines().filter(|line| !line.trim_start().starts_with('>'));
    let text = unquoted_lines.collect::<Vec<_>>().join("\n");
    let required: Vec<_> = strings_under(schema, "required").collect();
    let (candidates, syntax_error) = find_candidates(&text, &required);

    let cause = syntax_error.map(|error| format!(" ({error})")).unwrap_or_default();
    let fields = required.join("` and `");
    let Some((last, earlier)) = candidates.split_last() else {
        return Err(format!("it holds no JSON object with `{fields}`{cause}"));
    };
    if !is_the_answer(&text, last, earlier, &required) {
        return Err(format!(
            "it does not end with a JSON object of your own that has `{fields}`{cause}"
        ));
    }
    Ok(text[last.span.clone()].to_owned())
}

/// The candidates in `text`, and the error in any malformed object that starts a line after them.
fn find_candidates(text: &str, required: &[&str]) -> (Vec<Candidate>, Option<serde_json::Error>) {
    let mut candidates = Vec::new();
    let mut syntax_error = None;
    let mut position = 0;
    while let Some(offset) = text[position..].find('{') {
        let start = position + offset;
        let mut reader = Deserializer::from_str(&text[start..]).into_iter::<Map<_, _>>();
        match reader.next() {
            Some(Ok(object)) => {
                position = start + reader.byte_offset();
                if object.keys().any(|key| is_required(key, required)) {
                    candidates.push(Candidate { span: start..position, object });
                    syntax_error = None;
                }
            }
            Some(Err(error)) => {
                position = start + 1;
                if start == 0 || text[..start].ends_with('\n') {
                    syntax_error = Some(error);
                }
            }
            None => break,
        }
    }
    (candidates, syntax_error)
}

/// Whether the `last` candidate is surely the agent's own answer, and no quotation.
fn is_the_answer(text: &str, last: &Candidate, earlier: &[Candidate], required: &[&str]) -> bool {
    let place = Surroundings::of(text, &last.span);
    if !place.stands_alone() || place.is_followed_by_an_answer(required) {
        return false;
    }
    let has_rival = earlier.iter().any(|candidate| candidate.uses_our_names(required));
    if last.uses_our_names(required) {
        return place.ends_the_reply() || (place.is_fenced() && !has_rival);
    }
    let is_introduced = place.is_fenced() && place.before.trim().contains('\n');
    let is_quoted_pass = is_introduced && last.object.values().any(|value| value == "pass");
    place.ends_the_reply() && !has_rival && !is_quoted_pass
}

fn is_required(key: &str, required: &[&str]) -> bool {
    required.iter().any(|name| key.eq_ignore_ascii_case(name))
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}
