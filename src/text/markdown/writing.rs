//! Outside text inside Markdown of ours, where it must do nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::safe_line;

/// A code block that nothing in `text` can close. It hides nothing, so text that a person will
/// read goes through [`safe`](crate::text::safe()) first.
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

/// Outside text as one paragraph of Markdown that does nothing. Each word that is more than letters
/// and punctuation becomes code, so none is a mention, a link, a reference, a tag or a command.
pub(crate) fn prose(text: &str) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:`[^`]*`|\S)+").expect("the pattern is a tested constant"));
    let inert = |word: &str| {
        let rest = word.trim_start_matches(['(', '"']);
        let core = rest.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"']);
        let core = if core.ends_with('(') { rest.get(..=core.len()).unwrap_or(core) } else { core };
        let is_a_word = core.chars().all(|it| it.is_alphabetic() || "-'’—–".contains(it));
        let is_a_number = core.chars().all(|it| it.is_ascii_digit() || ".,%".contains(it));
        match is_a_word || is_a_number {
            true => word.to_owned(),
            false => {
                let (before, after) = (&word[..word.len() - rest.len()], &rest[core.len()..]);
                format!("{before}{}{after}", code_span(&core.replace('`', "")))
            }
        }
    };
    WORD.find_iter(text).map(|word| inert(word.as_str())).collect::<Vec<_>>().join(" ")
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
