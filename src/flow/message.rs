//! The parts of a commit message that come from a ticket or an agent. Such text may explain a change,
//! and may not close an issue or steer a pipeline unless the ticket's writer meant it to.

use std::sync::LazyLock;

use regex::Regex;

use crate::core::{AgentReply, TITLE_LABEL};
use crate::text::{first_line, pattern, plain_line, top_paragraphs, without_code_blocks};

/// The longest line that commitlint's defaults accept.
pub(crate) const LONGEST_LINE: usize = 100;
const WIDTH: usize = 72;
const LONGEST_PARAGRAPH: usize = 400;
/// Matches an issue's name: `#12`, `owner/repo#12`, `SHOP-142` or an address that ends in a digit.
const REFERENCE: &str = r"(?:[\w./-]*#\d+|(?-i:[A-Z][A-Z0-9]+-\d+)|https?://[^\s,]*\d)";

/// Compiles `source`, in which the word `REFERENCE` stands for an issue's name.
fn pattern_with_references(source: &str) -> Regex {
    pattern(&source.replace("REFERENCE", REFERENCE))
}

/// Returns the paragraphs of the Markdown `text` that are prose, each on one line.
pub(crate) fn paragraphs(text: &str) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for paragraph in top_paragraphs(text) {
        let lines: Vec<_> =
            paragraph.lines().filter(|line| is_prose(line)).map(plain_line).collect();
        paragraphs.push(harmless_sentences(&lines.join(" ")));
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

fn is_prose(line: &str) -> bool {
    // JSON and a runner's output are paragraphs to Markdown, and explain nothing.
    let is_data = line.trim_start().starts_with(['|', '<', '{', '}', '"', '=', '-']);
    !is_data && title_in(line).is_none()
}

/// Whether `paragraph` is more than a word or two, such as "Done."
pub(super) fn is_informative(paragraph: &str) -> bool {
    paragraph.split_whitespace().count() > 2
}

/// Joins the `blocks` that are not empty, with a blank line between them.
pub(super) fn join_blocks(blocks: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut text = String::new();
    for block in blocks {
        let block = block.as_ref();
        if !text.is_empty() && !block.is_empty() {
            text += "\n\n";
        }
        text += block;
    }
    text
}

/// Returns the last title that a builder proposed, unless it is too long or a forge would act on it.
pub(crate) fn proposed_title(replies: &[AgentReply]) -> Option<String> {
    let builder_replies = replies.iter().filter(|reply| reply.is_about_the_change());
    let title = builder_replies.flat_map(|reply| reply.text.lines()).rev().find_map(title_in)?;
    let title = plain_line(title);

    let is_inert = harmless_sentences(&title) == title
        && !title.contains(['@', '#'])
        && !title.contains("://");
    let fits = (1..=LONGEST_LINE).contains(&title.len());
    (is_inert && fits).then_some(title)
}

/// What follows the label, in a line such as `**Title:** Fix the sum`.
fn title_in(line: &str) -> Option<&str> {
    let line = line.trim();
    let title = line.trim_start_matches(['*', '`']).strip_prefix(TITLE_LABEL)?;
    let title = title.trim_matches(['*', ' ']);
    if is_enclosed_in('`', title) || is_enclosed_in('"', title) || line.starts_with('`') {
        return Some(title.trim_matches(['`', '"']));
    }
    Some(title)
}

fn is_enclosed_in(quote: char, text: &str) -> bool {
    text.starts_with(quote) && text.ends_with(quote) && text.matches(quote).count() == 2
}

/// The first sentences of `paragraph`, less those that a forge or a pipeline would act on.
fn harmless_sentences(paragraph: &str) -> String {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern_with_references(
            r"(?i)\b(?:clos|fix|resolv|ref|implement)\w*:?\s+REFERENCE|\[[^\]]*\b(?:ci|skip)\b[^\]]*\]|-by:|BREAKING.CHANGE|skip-checks|This reverts commit",
        )
    });
    let mut text = String::new();
    for sentence in paragraph.split_inclusive(". ") {
        let can_be_wrapped = sentence.split_whitespace().all(|word| word.len() <= LONGEST_LINE);
        if !can_be_wrapped || DIRECTIVE.is_match(sentence) {
            continue;
        }
        if !text.is_empty() && text.len() + sentence.len() > LONGEST_PARAGRAPH {
            break;
        }
        text += sentence;
    }
    first_line(&text, LONGEST_PARAGRAPH)
}

/// Breaks `paragraph` into lines for a commit's message, without splitting a word.
pub(crate) fn wrapped(paragraph: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false);
    textwrap::fill(paragraph, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// Finds the sentences of `text` that only refer to issues, such as `Fixes SHOP-142`, and returns a
/// line for each issue.
pub(crate) fn references(text: &str) -> Vec<String> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern_with_references(
            r"(?im)(?:^[-* \t]*|\. +)(fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references|see|part of|related to|issue|ticket)(:? +)(REFERENCE(?:(?:, *| and )REFERENCE)*)(?:\.(?:\s|$)| *$)",
        )
    });
    let mut lines = Vec::new();
    for prose in without_code_blocks(text) {
        let mut position = 0;
        while let Some(sentence) = SENTENCE.captures_at(prose, position) {
            let keyword = format!("{}{}", &sentence[1], &sentence[2]);
            lines.extend(lines_for(&keyword, &sentence[3]));
            // The full stop may also begin the next sentence, so the search goes on before it.
            position = sentence.get(3).map_or(prose.len(), |issues| issues.end());
        }
    }
    lines
}

/// Returns a line such as `Fixes #12` for each issue that `text` names, starting with `keyword`.
pub(crate) fn lines_for(keyword: &str, text: &str) -> Vec<String> {
    static ISSUE: LazyLock<Regex> = LazyLock::new(|| pattern(REFERENCE));
    let (initial, rest) = keyword.trim_end().split_at_checked(1).unwrap_or_default();
    ISSUE
        .find_iter(text)
        .map(|issue| format!("{}{rest} {}", initial.to_uppercase(), issue.as_str()))
        .filter(|line| line.len() <= LONGEST_LINE)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sentence_that_is_a_reference_counts_as_one() {
        let text = "Fix UTF-8 names. It does not fix #3.\nFixes SHOP-142. closes #1, a/b#2\n\
                    ```\nFixes #9\n```\n- Refs: https://x.example/issues/4\n";
        assert_eq!(
            references(text),
            ["Fixes SHOP-142", "Closes #1", "Closes a/b#2", "Refs: https://x.example/issues/4"]
        );
    }

    #[test]
    fn prose_is_kept_and_what_a_forge_would_act_on_is_not() {
        let text = "# Title\n\nIt \x1b[1msubtracts\x1b[0m.\nThis closes #5. Soon [skip ci].\n\n\
                    ```\ncode\n```\n- item\n\nCo-authored-by: A\n\nLast.";
        assert_eq!(paragraphs(text), ["It subtracts.", "Last."]);
    }

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        })]
        #[test]
        fn no_line_is_too_long_or_holds_a_control(text in "([a-zé\u{1b}\u{0}]{1,130}[ .\n]{1,3}){0,20}") {
            for paragraph in paragraphs(&text) {
                for line in wrapped(&paragraph).lines() {
                    assert!(line.chars().count() <= LONGEST_LINE && !line.contains(char::is_control));
                }
            }
        }
    }
}
