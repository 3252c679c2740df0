//! Outside text on one line of a known width.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::safe_line;

/// Safe text of at most `width` columns, with `…` where its end was cut.
pub(super) fn fit(text: &str, width: usize) -> String {
    let text = safe_line(text);
    if text.width() <= width {
        return text;
    }
    within(text.graphemes(true), width).concat()
}

/// As [`fit`], but keeps the end, as suits a path.
pub(super) fn fit_end(text: &str, width: usize) -> String {
    let text = safe_line(text);
    if text.width() <= width {
        return text;
    }
    within(text.graphemes(true).rev(), width).into_iter().rev().collect()
}

/// `text`, with spaces after it up to `width` columns.
pub(super) fn pad(text: String, width: usize) -> String {
    let missing = width.saturating_sub(text.width());
    text + &" ".repeat(missing)
}

/// As many of `graphemes` as leave room for an ellipsis in `width`, and then that ellipsis.
fn within<'a>(graphemes: impl Iterator<Item = &'a str>, width: usize) -> Vec<&'a str> {
    if width == 0 {
        return Vec::new();
    }
    let mut kept = Vec::new();
    let mut used = 0;
    for grapheme in graphemes {
        used += grapheme.width();
        if used >= width {
            break;
        }
        kept.push(grapheme);
    }
    kept.push("…");
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_holds_across_wide_and_joined_characters() {
        let text = "a\u{202f}漢字👩‍👩‍👧‍👦e\u{301}\x1b".repeat(3);
        for width in 0..40 {
            assert!(fit(&text, width).width() <= width && fit_end(&text, width).width() <= width);
        }
        assert_eq!((fit("漢字漢", 5), fit_end("漢字漢", 4)), ("漢字…".into(), "…漢".into()));
    }
}
