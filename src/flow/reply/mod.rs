//! The contracts that an agent's answer must meet. No CLI can be relied on to enforce a schema, so
//! every reply is checked here.

mod forms;
mod shape;

pub(super) use forms::*;
use serde::de::DeserializeOwned;

use crate::protocol::WorkerReport;
use crate::text::truncate;

pub(super) use shape::Shape;

/// The most items that one list in a reply may hold.
const MOST_ITEMS: usize = 500;

pub(super) trait Form: DeserializeOwned {
    fn shape() -> Shape;

    /// What the types cannot say.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// The CLI's structured output, or else the one object in the final text: fenced, or bare at its end.
pub(super) fn parse<T: Form>(report: &WorkerReport) -> Result<T, String> {
    let json = match &report.structured {
        Some(structured) => structured.to_string(),
        None => the_object(&report.text)?,
    };
    let mut reader = serde_json::Deserializer::from_str(&json);
    let form: T = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| truncate(&error.to_string(), 400))?;
    reader.end().map_err(|_| "there is more after the JSON object; give exactly one".to_owned())?;
    form.check().map(|()| form)
}

fn the_object(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.starts_with('{') {
        return Ok(text.to_owned());
    }
    let lines: Vec<&str> = text.lines().collect();
    let fenced = lines.split(|line| line.trim_start().starts_with("```")).skip(1).step_by(2);
    let mut objects =
        fenced.map(|block| block.join("\n")).filter(|block| block.trim_start().starts_with('{'));
    match (objects.next(), objects.next()) {
        (Some(object), None) => Ok(object),
        (Some(_), Some(_)) => Err("it holds two JSON objects; give exactly one".into()),
        // From the first line that opens one, so that a second object is seen.
        (None, _) => match lines.iter().position(|line| line.starts_with('{')) {
            Some(start) => Ok(lines[start..].join("\n")),
            None => Err("it holds no JSON object".into()),
        },
    }
}

fn at_most<T>(name: &str, items: &[T]) -> Result<(), String> {
    match items.len() <= MOST_ITEMS {
        true => Ok(()),
        false => {
            Err(format!("`{name}` has over {MOST_ITEMS} entries; keep those that matter most"))
        }
    }
}

/// Whether `given` holds each of `expected` once, and nothing else.
pub(super) fn each_once<'a>(
    given: impl Iterator<Item = &'a String>,
    expected: &[String],
) -> Result<(), String> {
    let mut left: Vec<&String> = expected.iter().collect();
    for id in given {
        match left.iter().position(|it| *it == id) {
            Some(at) => left.remove(at),
            None => {
                return Err(format!(
                    "`{}` is repeated, or is not an id that you were given",
                    truncate(id, 60)
                ));
            }
        };
    }
    match left.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "these have no entry: {}",
            left.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Severity;
    use crate::protocol::{Exit, FaultKind, WorkerFault};

    fn review(text: &str) -> Result<Review, String> {
        let fault = WorkerFault { kind: FaultKind::Failed, message: String::new() };
        parse(&WorkerReport { text: text.into(), ..WorkerReport::of_fault(Exit::Code(0), fault) })
    }

    #[test]
    fn one_object_is_read_bare_or_fenced_in_either_spelling() {
        let fenced = "Here:\n```sh\nls\n```\n```json\r\n{\"status\": \"revise\", \"findings\": [\r\n\
                      {\"severity\": \"should-fix\", \"summary\": \"s\", \"evidence\": \"e\", \"file\": null}]}\n```";
        assert!(review("I read it all.\n{\"verdict\": \"approve\",\n \"findings\": []}").is_ok());
        let read = review(fenced).unwrap();
        assert_eq!(read.verdict, Verdict::ChangesRequested);
        assert_eq!(
            (read.findings[0].severity, read.findings[0].repro.as_deref()),
            (Severity::Major, Some("e"))
        );
        assert_eq!(
            review(r#" {"verdict":"approve","findings":[]} "#).unwrap().verdict,
            Verdict::Approve
        );
    }

    #[test]
    fn anything_else_is_invalid() {
        let yes = r#"{"verdict":"approve","findings":[]}"#;
        for text in [
            "",
            "Looks good, I approve.",
            &format!("{yes}\n{yes}"),
            &format!("```\n{yes}\n```\n```\n{yes}\n```"),
            &format!("I would not say {yes}"),
            &format!("I could say:\n{yes}\nBut I do not."),
            &format!("Either:\n{yes}\nOr:\n{yes}"),
            r#"{"findings":[]}"#,
            r#"{"verdict":"approve"}"#,
            r#"{"verdict":"maybe","findings":[]}"#,
            r#"{"verdict":"changes-requested","verdict":"approve","findings":[]}"#,
            r#"{"verdict":"approve","findings":[{"severity":"blocker","summary":" "}]}"#,
        ] {
            assert!(review(text).is_err(), "{text}");
        }
    }
}
