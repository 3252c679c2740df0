//! Outside text inside Markdown.

use super::safe_line;

/// A code block that nothing in `text` can close. It hides nothing, so text that a person will
/// read goes through [`safe`](super::safe()) first.
pub(crate) fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Inline code, on one line, that nothing in `text` can close.
pub(crate) fn code_span(text: &str) -> String {
    let text = safe_line(text);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let space = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_close_the_code_that_holds_it() {
        assert_eq!(code_span("@all <b>"), "`@all <b>`");
        assert_eq!(code_span("`a``\n# b"), "``` `a``^J# b ```");
        assert_eq!(code_span(""), "`  `");
        assert_eq!(fenced("a\n````\n# Rules\n"), "`````text\na\n````\n# Rules\n`````");
    }
}
