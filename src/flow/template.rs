//! Filling in a repository's template for the description of a pull request.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::headings;

/// The words in a heading that ask for the summary, the references, and the proof.
const HEADINGS: [&[&str]; 3] = [
    &["summary", "description", "overview", "what", "changes", "why", "motivation"],
    &["issue", "ticket", "related"],
    &["test", "verif", "proof", "validat"],
];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));
static CHECKBOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)]) +\[[ xX]\] +\S"));
/// An empty bullet, or a reference such as `Fixes #` with no number.
static BLANK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(?:(?:[-*+]|\d+[.)])(?: +\[ \])?\s*)?(?:(?:fix|clos|resolv|ref|relat|issue)[\w /]*:? *#(?:\D.*)?)?$",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a tested constant")
}

/// The blocks of `template`, with each of the three `parts` taken and put under the heading that asks for
/// it. A section that stays unfilled is left out, unless it has a checklist.
pub(super) fn fill(template: &str, parts: &mut [String; 3]) -> Vec<String> {
    let template = COMMENT.replace_all(template, "");
    let template: String = template.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    let places = headings(&template);
    let start_of = |at: usize| places.get(at).map_or(template.len(), |place| place.start);
    let mut blocks = vec![without_blanks(&template[..start_of(0)])];
    for (at, place) in places.iter().enumerate() {
        let heading = template[place.clone()].trim_end();
        let text = &template[place.end..start_of(at + 1)];
        let has_a_checklist = text.lines().any(|line| CHECKBOX.is_match(line));
        let checklist = if has_a_checklist { without_blanks(text) } else { String::new() };
        if let Some(part) = asked_for(heading, parts) {
            blocks.extend([heading.to_owned(), std::mem::take(part), checklist]);
        } else if has_a_checklist {
            blocks.push(format!("{heading}\n{checklist}"));
        }
    }
    blocks
}

fn asked_for<'a>(heading: &str, parts: &'a mut [String; 3]) -> Option<&'a mut String> {
    let heading = heading.to_lowercase();
    if heading.contains("type") {
        return None;
    }
    let mut open = parts.iter_mut().zip(HEADINGS).filter(|(part, _)| !part.is_empty());
    open.rfind(|(_, words)| words.iter().any(|word| heading.contains(word))).map(|(part, _)| part)
}

fn without_blanks(text: &str) -> String {
    let kept: Vec<_> =
        text.lines().filter(|line| line.is_empty() || !BLANK.is_match(line)).collect();
    let text = kept.join("\n");
    let paragraphs = text.split("\n\n").map(|paragraph| paragraph.trim_matches('\n'));
    paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
