//! Filling in a repository's template for the description of a pull request.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{headings, pattern};

/// The words by which a heading asks for the summary.
const SUMMARY_WORDS: [&str; 7] =
    ["summary", "description", "overview", "what", "changes", "why", "motivation"];
const REFERENCE_WORDS: [&str; 3] = ["issue", "ticket", "related"];
const PROOF_WORDS: [&str; 4] = ["test", "verif", "proof", "validat"];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));
static CHECKBOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)]) +\[[ xX]\] +\S"));
/// An empty bullet, or a reference such as `Fixes #` with no number.
static BLANK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(?:(?:[-*+]|\d+[.)])(?: +\[ \])?\s*)?(?:(?:fix|clos|resolv|ref|relat|issue)[\w /]*:? *#(?:\D.*)?)?$",
    )
});

/// The parts of a description that are still to be placed.
pub(super) struct Parts {
    pub(super) summary: String,
    pub(super) references: String,
    pub(super) proof: String,
}

impl Parts {
    /// Removes and returns the part that `heading` asks for.
    fn take_for(&mut self, heading: &str) -> Option<String> {
        let heading = heading.to_lowercase();
        // "Type of changes" is a checklist, and no place for the summary.
        if heading.contains("type") {
            return None;
        }
        // The summary's words are the most general, so it is tried last.
        for (part, words) in [
            (&mut self.proof, &PROOF_WORDS[..]),
            (&mut self.references, &REFERENCE_WORDS),
            (&mut self.summary, &SUMMARY_WORDS),
        ] {
            if !part.is_empty() && words.iter().any(|word| heading.contains(word)) {
                return Some(std::mem::take(part));
            }
        }
        None
    }
}

/// Returns the blocks of `template`, with each of `parts` moved under the heading that asks for it.
/// A section that stays unfilled is left out, unless it has a checklist.
pub(super) fn fill(template: &str, parts: &mut Parts) -> Vec<String> {
    let template = COMMENT.replace_all(template, "");
    let template: String = template.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    let spans = headings(&template);
    let start_of = |index: usize| spans.get(index).map_or(template.len(), |span| span.start);

    let mut blocks = vec![without_blanks(&template[..start_of(0)])];
    for (index, span) in spans.iter().enumerate() {
        let heading = template[span.clone()].trim_end();
        let text = &template[span.end..start_of(index + 1)];
        let has_a_checklist = text.lines().any(|line| CHECKBOX.is_match(line));
        let checklist = if has_a_checklist { without_blanks(text) } else { String::new() };
        if let Some(part) = parts.take_for(heading) {
            blocks.extend([heading.to_owned(), part, checklist]);
        } else if has_a_checklist {
            blocks.push(format!("{heading}\n{checklist}"));
        }
    }
    blocks
}

/// Removes the lines that the template leaves for its reader to fill in.
fn without_blanks(text: &str) -> String {
    let lines: Vec<_> =
        text.lines().filter(|line| line.is_empty() || !BLANK.is_match(line)).collect();
    let text = lines.join("\n");
    let paragraphs = text.split("\n\n").map(|paragraph| paragraph.trim_matches('\n'));
    paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
