//! The parts of a commit message that come from a ticket or an agent. Such text may explain a change,
//! and may not close an issue or steer a pipeline unless the ticket's writer meant it to.

use std::sync::LazyLock;

use regex::Regex;

use crate::core::{AgentReply, TITLE_LABEL};
use crate::text::{first_line, plain_line, top_paragraphs, without_code_blocks};

/// The longest line that commitlint's defaults accept.
pub(crate) const LONGEST_LINE: usize = 100;
const WIDTH: usize = 72;
const LONGEST_PARAGRAPH: usize = 400;
const REFERENCE: &str = r"(?:[\w./-]*#\d+|(?-i:[A-Z][A-Z0-9]+-\d+)|https?://[^\s,]*\d)";

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(&text.replace("REFERENCE", REFERENCE)).ok()
}

/// The paragraphs of Markdown that are prose, each on one line.
pub(crate) fn paragraphs(text: &str) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for paragraph in top_paragraphs(text) {
        // JSON and a runner's output are paragraphs to Markdown, and explain nothing.
        let is_prose =
            |line: &&str| !line.trim_start().starts_with(['|', '<', '{', '}', '"', '=', '-']);
        let lines: Vec<_> = paragraph
            .lines()
            .filter(is_prose)
            .filter(|line| title_in(line).is_none())
            .map(plain_line)
            .collect();
        paragraphs.push(harmless(&lines.join(" ")));
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

/// The last title that a builder has proposed, unless it is too long or a forge would act on it.
pub(crate) fn proposed_title(replies: &[AgentReply]) -> Option<String> {
    let of_builders = replies.iter().filter(|reply| reply.is_about_the_change());
    let title = of_builders.flat_map(|reply| reply.text.lines()).rev().find_map(title_in)?;
    let title = plain_line(title);
    let is_inert =
        harmless(&title) == title && !title.contains(['@', '#']) && !title.contains("://");
    (is_inert && (1..=LONGEST_LINE).contains(&title.len())).then_some(title)
}

/// What follows the label, in a line such as `**Title:** Fix the sum`.
fn title_in(line: &str) -> Option<&str> {
    let title = line.trim().trim_start_matches(['*', '`']).strip_prefix(TITLE_LABEL)?;
    let title = title.trim_matches(['*', ' ']);
    let is_quoted = |mark: char| {
        title.starts_with(mark) && title.ends_with(mark) && title.matches(mark).count() == 2
    };
    Some(if is_quoted('`') || is_quoted('"') || line.trim().starts_with('`') {
        title.trim_matches(['`', '"'])
    } else {
        title
    })
}

/// The first sentences of `paragraph`, less those that a forge or a pipeline would act on.
fn harmless(paragraph: &str) -> String {
    static ACTED_ON: LazyLock<Option<Regex>> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:clos|fix|resolv|ref|implement)\w*:?\s+REFERENCE|\[[^\]]*\b(?:ci|skip)\b[^\]]*\]|-by:|BREAKING.CHANGE|skip-checks|This reverts commit",
        )
    });
    let mut kept = String::new();
    for sentence in paragraph.split_inclusive(". ") {
        let is_fit = sentence.split_whitespace().all(|word| word.len() <= LONGEST_LINE);
        if is_fit && !ACTED_ON.iter().any(|it| it.is_match(sentence)) {
            if !kept.is_empty() && kept.len() + sentence.len() > LONGEST_PARAGRAPH {
                break;
            }
            kept += sentence;
        }
    }
    first_line(&kept, LONGEST_PARAGRAPH)
}

pub(crate) fn wrapped(paragraph: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false);
    textwrap::fill(paragraph, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// Each sentence of a ticket that only refers to issues, such as `Fixes SHOP-142`, as one line each.
pub(crate) fn references(text: &str) -> Vec<String> {
    static SENTENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        pattern(
            r"(?im)(?:^[-* \t]*|\. +)(fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references|see|part of|related to|issue|ticket)(:? +)(REFERENCE(?:(?:, *| and )REFERENCE)*)(?:\.(?:\s|$)| *$)",
        )
    });
    let prose = without_code_blocks(text).into_iter();
    let mut found = Vec::new();
    for (pattern, prose) in prose.filter_map(|prose| Some((SENTENCE.as_ref()?, prose))) {
        let mut from = 0;
        while let Some(sentence) = pattern.captures_at(prose, from) {
            found.extend(lines_for(&format!("{}{}", &sentence[1], &sentence[2]), &sentence[3]));
            // The full stop may also begin the next one.
            from = sentence.get(3).map_or(prose.len(), |it| it.end());
        }
    }
    found
}

/// A line for each reference in `text`, starting with `word`.
pub(crate) fn lines_for(word: &str, text: &str) -> Vec<String> {
    static ONE: LazyLock<Option<Regex>> = LazyLock::new(|| pattern("REFERENCE"));
    let (first, rest) = word.trim_end().split_at_checked(1).unwrap_or_default();
    let each = ONE.iter().flat_map(|it| it.find_iter(text));
    let lines = each.map(|it| format!("{}{rest} {}", first.to_uppercase(), it.as_str()));
    lines.filter(|line| line.len() <= LONGEST_LINE).collect()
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
            for line in paragraphs(&text).iter().flat_map(|it| wrapped(it).lines().map(str::to_owned).collect::<Vec<_>>()) {
                assert!(line.chars().count() <= LONGEST_LINE && !line.contains(char::is_control));
            }
        }
    }
}
