//! A card's diff as static text.

use crate::protocol::{Card, Span};
use crate::text::{count, safe, safe_line};
use crate::ui::wording::{DIFF_CUT, NO_DIFF, SINCE, annotation_lines, counts, file_title};
use crate::view::{Annotation, Entry, Port, ReviewFile, Until, View};

const WHOLE_CHANGE_HINT: &str = "`dev-agent show --diff` prints the whole change.";

/// The diff of `span` as lines of text, with a list of its files first if there are several.
pub(super) fn diff_text(view: &View, card: &Card, span: &Span, port: &Port) -> String {
    let review = match port.review(span, Until::EndOfSpan) {
        Ok(review) => review,
        Err(cause) => return format!("! {NO_DIFF}: {}\n\n", safe_line(&cause)),
    };

    let mut lines = Vec::new();
    if card.since.is_some() {
        lines.push(format!("What changed {SINCE}. {WHOLE_CHANGE_HINT}\n"));
    }
    if review.files.len() > 1 {
        lines.push(count(review.files.len(), "file"));
        for file in &review.files {
            let change = &file.diff.change;
            lines.push(format!(
                "  {}  {}",
                file_title(&file.diff),
                counts(change.added, change.removed)
            ));
        }
        lines.push(String::new());
    }
    let annotations = view.annotations_for(span);
    for file in &review.files {
        add_file(file, &annotations, &mut lines);
        lines.push(String::new());
    }
    if review.truncated {
        lines.push(format!("! {DIFF_CUT}\n"));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn add_file(file: &ReviewFile, annotations: &[Annotation], lines: &mut Vec<String>) {
    let change = &file.diff.change;
    let title = file_title(&file.diff);
    lines.push(format!("Diff of {title}  +{} −{}", change.added, change.removed));
    let is_open = !file.starts_folded();
    if is_open {
        file.mark_words();
    } else {
        lines.push(format!("  Its lines are left out. {WHOLE_CHANGE_HINT}"));
    }

    let mut is_under_a_line = false;
    for entry in file.entries(annotations, is_open) {
        match entry {
            Entry::Hunk(hunk) => lines.push(format!("  {}", safe_line(&hunk.header))),
            Entry::Line(line) => {
                let text: String = line.pieces.into_iter().map(|piece| piece.text).collect();
                lines.push(format!("  {}{}", line.line.sign(), safe(&text)));
                is_under_a_line = true;
            }
            Entry::Annotation(annotation) => {
                // No line of a diff starts with this bar, so neither can pose as the other.
                for line in annotation_lines(annotation, is_under_a_line) {
                    lines.push(format!("  │ {line}"));
                }
            }
        }
    }
}
