//! Outside text inside Markdown of ours, where it must do nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{pattern, safe_line};

/// Wraps `text` in a code block that nothing in it can close. Control characters stay as they are,
/// so text that a person will read goes through [`safe`](crate::text::safe()) first.
pub(crate) fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Wraps `text` in inline code, on one line, that nothing in it can close.
pub(crate) fn code_span(text: &str) -> String {
    let text = safe_line(text);
    let ticks = "`".repeat(longest_backtick_run(&text) + 1);
    let space = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// Turns outside text into one paragraph of Markdown that has no effect. Each word that is more than
/// letters and punctuation becomes code, so none is a mention, a link, a reference, a tag or a command.
pub(crate) fn prose(text: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:`[^`]*`|\S)+"));
    WORD.find_iter(text).map(|word| inert_word(word.as_str())).collect::<Vec<_>>().join(" ")
}

/// Puts `word` in a code span, without the punctuation around it, unless it is a plain word or number.
fn inert_word(word: &str) -> String {
    let rest = word.trim_start_matches(['(', '"']);
    let mut core = rest.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"']);
    // A call such as `f()` keeps its closing bracket.
    if core.ends_with('(') {
        core = rest.get(..=core.len()).unwrap_or(core);
    }

    let is_a_word = core.chars().all(|letter| letter.is_alphabetic() || "-'’—–".contains(letter));
    let is_a_number = core.chars().all(|digit| digit.is_ascii_digit() || ".,%".contains(digit));
    if is_a_word || is_a_number {
        return word.to_owned();
    }

    let opening = &word[..word.len() - rest.len()];
    let closing = &rest[core.len()..];
    format!("{opening}{}{closing}", code_span(&core.replace('`', "")))
}

fn longest_backtick_run(text: &str) -> usize {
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
