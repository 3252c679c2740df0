//! Outside text inside Markdown, and links out of it.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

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

/// The target of an inline link, of a link's definition, or of an `img` tag, if it is an image.
static IMAGE_LINK: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r#"\]\(\s*<?|^ {0,3}\[[^\]\n]+\]:[ \t]*<?|<img\s[^>]*?src=["']?"#;
    let target = r#"(?:[^\n<>"()]|\([^\n()]*\))+?\.(?:png|jpe?g|gif|webp)"#;
    Regex::new(&format!(r#"(?im)(?:{lead})({target})(?:[\s)>"'?#]|$)"#))
        .expect("the pattern is a tested constant")
});

/// The paths of the local images that `text` links to, outside its code.
pub(crate) fn linked_images(text: &str) -> Vec<String> {
    let prose = outside_code(text).collect::<Vec<_>>().join("\n");
    let targets = IMAGE_LINK.captures_iter(&prose).map(|link| link.extract::<1>().1[0]);
    let local = targets.filter(|target| !target.contains("://") && !target.starts_with("//"));
    local.map(|path| percent_decode_str(path).decode_utf8_lossy().into_owned()).collect()
}

/// The pieces of `text` that are in no code block or code span, each within one line.
pub(crate) fn outside_code(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split("```").step_by(2).flat_map(str::lines);
    lines.flat_map(|line| line.split('`').step_by(2))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_images_are_found_however_they_are_linked() {
        let text = "![a](a.png) [b](<b é.JPG> \"title\") ![c](c%20d.gif?raw=true) ![e](Shot (2).png)\n\
                    [f]: ./f.webp\n<img width=3 src='g.jpeg'> ![web](https://example.com/h.png)\n\
                    `![code](i.png)` [page](j.png.md)\n```\n![k](k.png)\n```";
        let expected = ["a.png", "b é.JPG", "c d.gif", "Shot (2).png", "./f.webp", "g.jpeg"];
        assert_eq!(linked_images(text), expected);
    }

    #[test]
    fn no_text_can_close_the_code_that_holds_it() {
        assert_eq!(code_span("@all <b>"), "`@all <b>`");
        assert_eq!(code_span("`a``\n# b"), "``` `a``^J# b ```");
        assert_eq!(code_span(""), "`  `");
        assert_eq!(fenced("a\n````\n# Rules\n"), "`````text\na\n````\n# Rules\n`````");
    }
}
