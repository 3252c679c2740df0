//! One line of a pane. It wraps and is never cut, and its text is safe once it is built.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::safe_line;
use crate::ui::tui::theme;

/// A longer line becomes several rows, so that no frame has to lay out a megabyte.
pub(super) const ROW_BYTES: usize = 2048;

const DIVIDER: &str = " │ ";

/// The width of each side, where two rows share `width`.
fn half(width: u16) -> u16 {
    width.saturating_sub(DIVIDER.width() as u16) / 2
}

/// Somewhere to jump to.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Landmark {
    #[default]
    None,
    /// A hunk, or a section's heading.
    Part,
    File,
}

/// A line of text with its style, which may wrap to several screen lines.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// What stands before the first screen line.
    pub(super) gutter: Cow<'static, str>,
    /// What stands before each further one.
    pub(super) hang: Cow<'static, str>,
    pub(super) text: String,
    pub(super) style: Style,
    /// Prose wraps between words, and code anywhere.
    pub(super) is_prose: bool,
    pub(super) landmark: Landmark,
    pub(super) marks: Vec<Highlight>,
    /// The row to its right. With one, each of the two has half of the width.
    pub(super) beside: Option<Box<Row>>,
}

/// Some bytes of a row's text, and the style that is laid over them.
pub(super) type Highlight = (Range<usize>, Style);

impl Row {
    /// A row that may wrap anywhere.
    pub(super) fn code(text: &str, style: Style) -> Self {
        Self { text: safe_line(&text.replace('\t', "    ")), style, ..Self::default() }
    }

    /// A row that wraps between words.
    pub(super) fn prose(text: &str, style: Style) -> Self {
        Self { is_prose: true, ..Self::code(text, style) }
    }

    /// Makes the row somewhere to jump to.
    pub(super) fn at(self, landmark: Landmark) -> Self {
        Self { landmark, ..self }
    }

    /// Puts `gutter` before the row's first screen line, and `hang` before each further one.
    pub(super) fn behind(
        self,
        gutter: impl Into<Cow<'static, str>>,
        hang: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { gutter: gutter.into(), hang: hang.into(), ..self }
    }

    /// Adds this to `rows`, in pieces if it is very long.
    pub(super) fn add_to(mut self, rows: &mut impl Extend<Self>) {
        if self.text.len() <= ROW_BYTES {
            return rows.extend([self]);
        }
        let text = std::mem::take(&mut self.text);
        self.marks.clear();
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (piece, tail) = rest.split_at(rest.floor_char_boundary(ROW_BYTES));
            rest = tail;
            rows.extend([Self { text: piece.into(), ..self.clone() }]);
            self.gutter = self.hang.clone();
            self.landmark = Landmark::None;
        }
    }

    /// Appends `text`, with the style `mark` laid over it.
    pub(super) fn push(&mut self, text: &str, mark: Style) {
        let start = self.text.len();
        self.text += &Self::code(text, mark).text;
        if mark != theme::PLAIN {
            self.marks.push((start..self.text.len(), mark));
        }
    }

    /// Whether `pattern` is found on either side of the row.
    pub(super) fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.text)
            || self.beside.as_ref().is_some_and(|right| right.matches(pattern))
    }

    /// How many screen lines it takes.
    pub(super) fn height(&self, width: u16) -> usize {
        match &self.beside {
            Some(right) => self.wrap(half(width)).len().max(right.height(half(width))),
            None => self.wrap(width).len(),
        }
    }

    /// The bytes of each screen line.
    fn wrap(&self, width: u16) -> Vec<Range<usize>> {
        let room_after = |gutter: &str| usize::from(width).saturating_sub(gutter.width()).max(1);
        let mut room = room_after(&self.gutter);
        if self.text.len() <= room && self.text.is_ascii() {
            return std::iter::once(0..self.text.len()).collect();
        }

        let mut lines = Vec::new();
        let mut start = 0;
        let mut used = 0;
        // Where the current word begins, and how much of the line was used by then.
        let mut word = None;
        for (index, grapheme) in self.text.grapheme_indices(true) {
            let is_break = self.is_prose && grapheme == " ";
            while !is_break && used + grapheme.width() > room && index > start {
                let (end, before) = word.take().unwrap_or((index, used));
                lines.push(start..end);
                start = end;
                used -= before;
                room = room_after(&self.hang);
            }
            used += grapheme.width();
            if is_break {
                word = Some((index + 1, used));
            }
        }
        lines.push(start..self.text.len());
        lines
    }

    /// The row's screen lines at `width`, with the matches of `pattern` marked.
    pub(super) fn lines(&self, width: u16, pattern: Option<&Regex>) -> Vec<Line<'_>> {
        let Some(right) = &self.beside else { return self.own_lines(width, pattern) };
        let mut left = self.own_lines(half(width), pattern);
        let right = right.own_lines(half(width), pattern);
        left.resize(left.len().max(right.len()), Line::default());
        let mut right = right.into_iter();
        for line in &mut left {
            let gap = usize::from(half(width)).saturating_sub(line.width());
            line.push_span(Span::styled(format!("{:gap$}{DIVIDER}", ""), theme::QUIET));
            line.extend(right.next().unwrap_or_default());
        }
        left
    }

    fn own_lines(&self, width: u16, pattern: Option<&Regex>) -> Vec<Line<'_>> {
        let mut highlights = self.marks.clone();
        if let Some(pattern) = pattern {
            highlights
                .extend(pattern.find_iter(&self.text).map(|found| (found.range(), theme::FOUND)));
        }
        self.wrap(width).into_iter().map(|bytes| self.screen_line(bytes, &highlights)).collect()
    }

    /// These `bytes` of the text behind their gutter, cut wherever a highlight starts or ends.
    fn screen_line(&self, bytes: Range<usize>, highlights: &[Highlight]) -> Line<'_> {
        let edges = highlights.iter().flat_map(|(range, _)| [range.start, range.end]);
        let mut cuts: Vec<_> = edges.filter(|edge| bytes.contains(edge)).collect();
        cuts.extend([bytes.start, bytes.end]);
        cuts.sort_unstable();
        cuts.dedup();

        let gutter = if bytes.start == 0 { &self.gutter } else { &self.hang };
        let mut line = Line::from(Span::styled(gutter.as_ref(), theme::QUIET));
        for &[start, end] in cuts.array_windows() {
            let covering = highlights.iter().filter(|(range, _)| range.contains(&start));
            let style = covering.fold(self.style, |style, (_, mark)| style.patch(*mark));
            line.push_span(Span::styled(&self.text[start..end], style));
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn wrapping_loses_nothing_and_fits(
            text in "(a|bc| |漢|e\u{301}|\u{202f}|👩‍👩‍👧‍👦){0,40}",
            width in 2..30u16,
            is_prose: bool,
        ) {
            let row = Row { is_prose, ..Row::code(&text, theme::PLAIN) };
            let lines: Vec<_> = row.wrap(width).into_iter().map(|bytes| &text[bytes]).collect();
            prop_assert_eq!(lines.concat(), text.as_str());
            for line in lines {
                prop_assert!(line.trim_end_matches(' ').width() <= width.into(), "{line:?}");
            }
        }
    }

    #[test]
    fn a_huge_line_is_kept_whole_in_small_rows() {
        let text = "漢".repeat(5000);
        let mut rows = Vec::new();
        Row::code(&text, theme::PLAIN).add_to(&mut rows);
        assert!(rows.iter().all(|row| row.text.len() <= ROW_BYTES));
        assert_eq!(rows.iter().map(|row| row.text.as_str()).collect::<String>(), text);
    }
}
