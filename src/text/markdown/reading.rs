//! Finding the parts of Markdown that somebody else wrote.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, OffsetIter, Options, Parser, Tag};
use regex::Regex;

use crate::text::pattern;

/// Parses GitHub's dialect of Markdown, which agents and tickets use.
pub(super) fn parse(text: &str) -> OffsetIter<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter()
}

/// The target of an inline link, of a link's definition, or of an `img` tag, if it is an image. People
/// paste paths with spaces, which no Markdown parser takes for a link.
static IMAGE_LINK: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r#"\]\(\s*<?|^ {0,3}\[[^\]\n]+\]:[ \t]*<?|<img\s[^>]*?src=["']?"#;
    let target = r#"(?:[^\n<>"()]|\([^\n()]*\))+?\.(?:png|jpe?g|gif|webp)"#;
    pattern(&format!(r#"(?im)(?:{lead})({target})(?:[\s)>"'?#]|$)"#))
});

/// Returns the paths of the local images that `text` links to, outside its code.
pub(crate) fn linked_images(text: &str) -> Vec<String> {
    let prose = outside_code(text).collect::<Vec<_>>().join("\n");
    let mut paths = Vec::new();
    for link in IMAGE_LINK.captures_iter(&prose) {
        let (_, [target]) = link.extract();
        let is_remote = target.contains("://") || target.starts_with("//");
        if !is_remote {
            paths.push(percent_decode_str(target).decode_utf8_lossy().into_owned());
        }
    }
    paths
}

/// Returns the pieces of `text` that are in no code block or code span, each within one line.
pub(crate) fn outside_code(text: &str) -> impl Iterator<Item = &str> {
    let is_code =
        |event: &Event<'_>| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    split_at_elements(text, is_code).into_iter().flat_map(str::lines)
}

/// Returns the pieces of `text` between its code blocks.
pub(crate) fn without_code_blocks(text: &str) -> Vec<&str> {
    split_at_elements(text, |event| matches!(event, Event::Start(Tag::CodeBlock(_))))
}

/// Returns the pieces of `text` between the elements that `is_separator` picks.
fn split_at_elements(text: &str, is_separator: impl Fn(&Event<'_>) -> bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (event, range) in parse(text) {
        if is_separator(&event) && range.start >= start {
            pieces.push(&text[start..range.start]);
            start = range.end;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// Returns the paragraphs that are in no list, quotation or table, as they were written.
pub(crate) fn top_paragraphs(text: &str) -> Vec<&str> {
    let paragraphs = top_blocks(text).into_iter().filter(|(tag, _)| *tag == Tag::Paragraph);
    paragraphs.map(|(_, range)| &text[range]).collect()
}

/// Returns the byte range of each heading. A line in bold counts too, since templates use it as one.
pub(crate) fn headings(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (tag, range) in top_blocks(text) {
        let first_line = text[range.clone()].split_inclusive('\n').next().unwrap_or_default();
        match tag {
            Tag::Heading { .. } => found.push(range),
            Tag::Paragraph
                if first_line.starts_with("**") && first_line.trim_end().ends_with("**") =>
            {
                found.push(range.start..range.start + first_line.len());
            }
            _ => {}
        }
    }
    found
}

fn top_blocks(text: &str) -> Vec<(Tag<'_>, Range<usize>)> {
    let mut blocks = Vec::new();
    let mut depth = 0_usize;
    for (event, range) in parse(text) {
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    blocks.push((tag, range));
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    blocks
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
    fn code_is_known_in_every_form_that_markdown_has() {
        let text = "a ``b ` c`` d\n\n~~~\ne\n```\n~~~\n\n    f\n\ng ` h\n";
        let prose: String = outside_code(text).collect();
        assert_eq!(prose.split_whitespace().collect::<Vec<_>>(), ["a", "d", "g", "`", "h"]);
    }
}
