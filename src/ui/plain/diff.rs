//! A card's diff as static text.

use crate::protocol::{Card, Span};
use crate::text::{count, safe, safe_line};
use crate::ui::wording::{DIFF_CUT, NO_DIFF, SINCE, annotation_lines, counts, file_title};
use crate::view::{Entry, Port, Until, View};

const THE_WHOLE: &str = "`dev-agent show --diff` prints the whole change.";

pub(super) fn diff_text(view: &View, card: &Card, span: &Span, port: &Port) -> String {
    let review = match port.review(span, Until::EndOfSpan) {
        Ok(review) => review,
        Err(cause) => return format!("! {NO_DIFF}: {}\n\n", safe_line(&cause)),
    };
    let mut lines =
        Vec::from_iter(card.since.iter().map(|_| format!("What changed {SINCE}. {THE_WHOLE}\n")));
    if review.files.len() > 1 {
        lines.push(count(review.files.len(), "file"));
        lines.extend(review.files.iter().map(|it| &it.diff).map(|file| {
            format!("  {}  {}", file_title(file), counts(file.change.added, file.change.removed))
        }));
        lines.push(String::new());
    }
    let annotations = view.annotations_for(span);
    for file in &review.files {
        let (change, is_open) = (&file.diff.change, !file.starts_folded());
        lines.push(format!(
            "Diff of {}  +{} −{}",
            file_title(&file.diff),
            change.added,
            change.removed
        ));
        if is_open {
            file.mark_words();
        } else {
            lines.push(format!("  Its lines are left out. {THE_WHOLE}"));
        }
        let mut is_under_a_line = false;
        for entry in file.entries(&annotations, is_open) {
            match entry {
                Entry::Hunk(hunk) => lines.push(format!("  {}", safe_line(&hunk.header))),
                Entry::Line(it) => {
                    let text: String = it.pieces.into_iter().map(|piece| piece.text).collect();
                    lines.push(format!("  {}{}", it.line.sign(), safe(&text)));
                    is_under_a_line = true;
                }
                // No line of a diff starts with this bar, so neither can pose as the other.
                Entry::Annotation(it) => lines
                    .extend(annotation_lines(it, is_under_a_line).map(|it| format!("  │ {it}"))),
            }
        }
        lines.push(String::new());
    }
    lines.extend(review.truncated.then(|| format!("! {DIFF_CUT}\n")));
    lines.into_iter().map(|line| line + "\n").collect()
}
