//! Telling a reply's own object from the code, output and other replies that it quotes.
//!
//! It is the last object that has one of the form's required fields. Where that could itself be a
//! quotation, the reply is refused and asked for again. An earlier object never takes its place.

use regex::Regex;
use serde_json::{Deserializer, Map, Value};

use super::schema::listed;

pub(super) fn own_object(text: &str, schema: &Value) -> Result<String, String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('>'));
    let text = lines.collect::<Vec<_>>().join("\n");
    let required: Vec<_> = listed(schema, "required").collect();
    let is_required = |key: &String| required.iter().any(|name| key.eq_ignore_ascii_case(name));
    // A linter's report can pass for a review only by way of a synonym, such as `status`.
    let in_our_words = |object: &Map<_, _>| required.iter().all(|name| object.contains_key(*name));

    let (mut found, mut broken, mut at) = (Vec::new(), None, 0);
    while let Some(start) = text[at..].find('{').map(|offset| at + offset) {
        let mut reader = Deserializer::from_str(&text[start..]).into_iter::<Map<_, _>>();
        let object = reader.next().transpose();
        at = start + if object.is_ok() { reader.byte_offset() } else { 1 };
        match object {
            Ok(Some(object)) if object.keys().any(is_required) => {
                found.push((start..at, object));
                broken = None;
            }
            Err(error) if text[..start].ends_with('\n') || start == 0 => broken = Some(error),
            _ => {}
        }
    }
    let cause = broken.map(|error| format!(" ({error})")).unwrap_or_default();
    let fields = required.join("` and `");
    let (span, object) =
        found.pop().ok_or_else(|| format!("it holds no JSON object with `{fields}`{cause}"))?;

    let (before, after) =
        (text[..span.start].trim_end_matches([' ', '\t']), text[span.end..].trim());
    let lead = before.rsplit('\n').next().unwrap_or_default().trim_end_matches([' ', '`', '*']);
    let opener = before.trim_end().rsplit('\n').next().unwrap_or_default().trim();
    let is_fenced = after.starts_with("```") || after.starts_with("~~~");
    let stands_alone = match is_fenced {
        true => ["```", "~~~"].iter().any(|fence| opener.contains(fence)),
        false => lead.is_empty() || (lead.ends_with(':') && !lead.contains('{')),
    };
    let ends_the_reply = after.trim_matches(['`', '~', '.']).is_empty();
    let has_rival = found.iter().any(|(_, earlier)| in_our_words(earlier));
    let is_introduced = is_fenced && before.trim().contains('\n');
    let is_quoted_pass = is_introduced && object.values().any(|value| value == "pass");
    let is_sure = match in_our_words(&object) {
        true => ends_the_reply || (is_fenced && !has_rival),
        false => ends_the_reply && !has_rival && !is_quoted_pass,
    };
    // An answer that is cut off, or is not JSON at all, must not hand the verdict to a quotation.
    let label = Regex::new(r#"(\w+)["'*]*\s*:"#).expect("the pattern is a tested constant");
    let answers_again = label.captures_iter(after).any(|it| is_required(&it[1].to_owned()));
    if stands_alone && is_sure && !answers_again {
        Ok(text[span].to_owned())
    } else {
        Err(format!("it does not end with a JSON object of your own that has `{fields}`{cause}"))
    }
}
