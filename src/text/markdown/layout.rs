//! Markdown as a flat list of blocks, which a screen and a page both draw. It remains outside text: a
//! link is its words and its address, and HTML is shown as it was typed.

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use serde::Serialize;

use super::reading::parse;

/// Deeper lists and quotations are indented no further.
const MAX_INDENT_DEPTH: usize = 8;

/// A stretch of a line that is drawn in one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Run {
    pub(crate) text: String,
    pub(crate) is_strong: bool,
    pub(crate) is_emphasised: bool,
    pub(crate) is_struck: bool,
    pub(crate) is_code: bool,
}

/// One piece of a laid-out document. Blocks are drawn one below the other.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum MarkdownBlock {
    /// One line of prose, behind its indent and any bullet or number.
    Line {
        lead: String,
        runs: Vec<Run>,
    },
    Code {
        lead: String,
        text: String,
    },
    /// The first row is the head.
    Table {
        rows: Vec<Vec<Vec<Run>>>,
    },
    /// The room between two blocks.
    Gap,
}

/// Turns Markdown into blocks to draw.
///
/// If rendering would hide any letter of `text`, such as a link's title, it is laid out as it was
/// typed.
pub(crate) fn lay_out(text: &str) -> Vec<MarkdownBlock> {
    let mut layout = Layout::default();
    for (event, _) in parse(text) {
        layout.handle(event);
    }
    layout.end_the_line();
    layout.blocks.pop_if(|block| *block == MarkdownBlock::Gap);

    let hides_letters = layout.letters < letters_in(text);
    if hides_letters { text.lines().map(verbatim_line).collect() } else { layout.blocks }
}

fn verbatim_line(line: &str) -> MarkdownBlock {
    let run = Run { text: line.into(), ..Run::default() };
    MarkdownBlock::Line { lead: String::new(), runs: vec![run] }
}

fn letters_in(text: &str) -> usize {
    text.chars().filter(|letter| letter.is_alphabetic()).count()
}

#[derive(Default)]
struct Layout {
    blocks: Vec<MarkdownBlock>,
    /// The line, the cell or the code that is being read.
    runs: Vec<Run>,
    /// How the next run is drawn.
    style: Run,
    /// What each open list item or quotation puts before the next line.
    leads: Vec<String>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    table: Vec<Vec<Vec<Run>>>,
    /// The address of each open link.
    links: Vec<String>,
    /// How many letters of the source are accounted for so far.
    letters: usize,
}

impl Layout {
    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::InlineHtml(text) => self.add(&text),
            Event::Code(text) => self.add_code(&text),
            Event::Html(line) => {
                self.add(line.trim_end());
                self.end_the_line();
            }
            Event::SoftBreak | Event::HardBreak => self.end_the_line(),
            Event::Rule => {
                self.add("───");
                self.end_the_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => self.style.is_strong = true,
            Tag::Emphasis => self.style.is_emphasised = true,
            Tag::Strikethrough => self.style.is_struck = true,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            Tag::BlockQuote(_) => {
                self.end_the_line();
                self.leads.push("> ".into());
            }
            Tag::CodeBlock(kind) => {
                self.end_the_line();
                // The name of its language says nothing to a reader.
                if let CodeBlockKind::Fenced(info) = kind {
                    self.letters += letters_in(info.split(' ').next().unwrap_or_default());
                }
            }
            Tag::List(first) => {
                self.end_the_line();
                self.lists.push(first);
            }
            Tag::Item => match self.lists.last_mut() {
                Some(Some(number)) => {
                    self.leads.push(format!("{number}. "));
                    *number += 1;
                }
                _ => self.leads.push("• ".into()),
            },
            Tag::Table(_) => {
                self.end_the_line();
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::TableHead => self.style.is_strong = false,
            TagEnd::Emphasis => self.style.is_emphasised = false,
            TagEnd::Strikethrough => self.style.is_struck = false,
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if self.runs.last().is_none_or(|words| words.text != address) {
                    self.add(&format!(" ({address})"));
                }
            }
            TagEnd::Heading(_) => {
                self.style.is_strong = false;
                self.end_the_block();
            }
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_the_block(),
            TagEnd::CodeBlock => {
                let text: String = self.runs.drain(..).map(|run| run.text).collect();
                let lead = self.take_the_lead();
                self.blocks.push(MarkdownBlock::Code {
                    lead,
                    text: text.trim_end_matches('\n').to_owned(),
                });
                self.end_the_block();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_the_line();
                self.leads.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() {
                    self.end_the_block();
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.runs));
                }
            }
            TagEnd::Table => {
                self.blocks.push(MarkdownBlock::Table { rows: std::mem::take(&mut self.table) });
                self.end_the_block();
            }
            _ => {}
        }
    }

    fn add(&mut self, text: &str) {
        self.push_run(Run { text: text.to_owned(), ..self.style.clone() });
    }

    fn add_code(&mut self, text: &str) {
        self.push_run(Run { text: text.to_owned(), is_code: true, ..self.style.clone() });
    }

    fn push_run(&mut self, run: Run) {
        self.letters += letters_in(&run.text);
        self.runs.push(run);
    }

    fn end_the_line(&mut self) {
        if !self.runs.is_empty() {
            let lead = self.take_the_lead();
            self.blocks.push(MarkdownBlock::Line { lead, runs: std::mem::take(&mut self.runs) });
        }
    }

    fn end_the_block(&mut self) {
        self.end_the_line();
        if self.blocks.last().is_some_and(|last| *last != MarkdownBlock::Gap) {
            self.blocks.push(MarkdownBlock::Gap);
        }
    }

    /// Returns what goes before the next line: its indent, and any bullet or number.
    fn take_the_lead(&mut self) -> String {
        let first_shown = self.leads.len().saturating_sub(MAX_INDENT_DEPTH);
        let leads = &mut self.leads[first_shown..];
        let lead = leads.concat();
        // A bullet or a number goes only before its item's first line.
        for marker in leads.iter_mut().filter(|lead| *lead != "> ") {
            *marker = " ".repeat(marker.chars().count());
        }
        lead
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn drawn(text: &str) -> String {
        let words = |runs: &[Run]| runs.iter().map(|run| run.text.as_str()).collect::<String>();
        let draw = |block: &MarkdownBlock| match block {
            MarkdownBlock::Line { lead, runs } => format!("{lead}{}", words(runs)),
            MarkdownBlock::Code { lead, text } => format!("{lead}<{text}>"),
            MarkdownBlock::Table { rows } => {
                rows.iter().flatten().map(|cell| words(cell) + ";").collect()
            }
            MarkdownBlock::Gap => String::new(),
        };
        lay_out(text).iter().map(draw).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn lists_tables_code_and_links_are_laid_out() {
        let text = "# Done\n1. **a** `b`\n   - c\n2. [d](e)\n\n```rust\nf\n```\n| g | h |\n|---|---|\n| i | <b>j |\n";
        assert_eq!(drawn(text), "Done\n\n1. a b\n   • c\n2. d (e)\n\n<f>\n\ng;h;i;<b>j;");
    }

    #[test]
    fn text_that_rendering_would_hide_is_shown_as_it_was_typed() {
        for text in
            ["**a**\n\n[hidden]: <secret words>", "[a](b \"hidden\")", "|a|\n|-|\n|b|hidden|"]
        {
            assert_eq!(drawn(text), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_letter_is_lost(text in r"(x|é|\*|_|`|\||-|#|>|<|\[|\]|\(|\)|1\.| |\n){0,40}") {
            prop_assume!(!text.contains("```"));
            prop_assert!(letters_in(&drawn(&text)) >= letters_in(&text));
        }
    }
}
