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

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// Before the first screen line, and before each further one.
    pub(super) gutter: Cow<'static, str>,
    pub(super) hang: Cow<'static, str>,
    pub(super) text: String,
    pub(super) style: Style,
    /// Prose wraps between words, and code anywhere.
    pub(super) is_prose: bool,
    pub(super) landmark: Landmark,
    pub(super) marks: Vec<Highlight>,
    /// With one, each of the two has half of the width.
    pub(super) beside: Option<Box<Row>>,
}

pub(super) type Highlight = (Range<usize>, Style);

impl Row {
    pub(super) fn code(text: &str, style: Style) -> Self {
        Self { text: safe_line(&text.replace('\t', "    ")), style, ..Self::default() }
    }

    pub(super) fn prose(text: &str, style: Style) -> Self {
        Self { is_prose: true, ..Self::code(text, style) }
    }

    pub(super) fn at(self, landmark: Landmark) -> Self {
        Self { landmark, ..self }
    }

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
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(ROW_BYTES));
            rows.extend([Self { text: piece.into(), ..self.clone() }]);
            (self.gutter, self.landmark) = (self.hang.clone(), Landmark::None);
        }
    }

    pub(super) fn push(&mut self, text: &str, mark: Style) {
        let start = self.text.len();
        self.text += &Self::code(text, mark).text;
        self.marks.extend((mark != theme::PLAIN).then_some((start..self.text.len(), mark)));
    }

    pub(super) fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.text) || self.beside.as_ref().is_some_and(|it| it.matches(pattern))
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
        let beside = |gutter: &str| usize::from(width).saturating_sub(gutter.width()).max(1);
        let mut room = beside(&self.gutter);
        if self.text.len() <= room && self.text.is_ascii() {
            return std::iter::once(0..self.text.len()).collect();
        }
        let (mut lines, mut start, mut used) = (Vec::new(), 0, 0);
        // Where the current word begins, and how much of the line was used by then.
        let mut word = None;
        for (index, grapheme) in self.text.grapheme_indices(true) {
            let is_break = self.is_prose && grapheme == " ";
            while !is_break && used + grapheme.width() > room && index > start {
                let (end, before) = word.take().unwrap_or((index, used));
                lines.push(start..end);
                (start, used, room) = (end, used - before, beside(&self.hang));
            }
            used += grapheme.width();
            if is_break {
                word = Some((index + 1, used));
            }
        }
        lines.push(start..self.text.len());
        lines
    }

    pub(super) fn lines(&self, width: u16, pattern: Option<&Regex>) -> Vec<Line<'_>> {
        let Some(right) = &self.beside else { return self.own_lines(width, pattern) };
        let [mut left, right] = [self, right].map(|side| side.own_lines(half(width), pattern));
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
        let found = pattern.iter().flat_map(|pattern| pattern.find_iter(&self.text));
        let found = found.map(|found| (found.range(), theme::FOUND));
        let highlights: Vec<_> = self.marks.iter().cloned().chain(found).collect();
        let line = |bytes: Range<usize>| {
            let gutter = if bytes.start == 0 { &self.gutter } else { &self.hang };
            let edges = highlights.iter().flat_map(|(range, _)| [range.start, range.end]);
            let mut cuts: Vec<_> = edges.filter(|edge| bytes.contains(edge)).collect();
            cuts.extend([bytes.start, bytes.end]);
            cuts.sort_unstable();
            cuts.dedup();
            let spans = cuts.windows(2).map(|cut| {
                let over = highlights.iter().filter(|(range, _)| range.contains(&cut[0]));
                let style = over.fold(self.style, |style, (_, more)| style.patch(*more));
                Span::styled(&self.text[cut[0]..cut[1]], style)
            });
            [Span::styled(gutter.as_ref(), theme::QUIET)].into_iter().chain(spans).collect()
        };
        self.wrap(width).into_iter().map(line).collect()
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
        let (text, mut rows) = ("漢".repeat(5000), Vec::new());
        Row::code(&text, theme::PLAIN).add_to(&mut rows);
        assert!(rows.iter().all(|row| row.text.len() <= ROW_BYTES));
        assert_eq!(rows.iter().map(|row| row.text.as_str()).collect::<String>(), text);
    }
}
