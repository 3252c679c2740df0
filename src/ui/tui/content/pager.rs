//! Rows, and a place in them. Only the rows in sight are ever laid out, so a frame costs the same
//! for fifty lines as for fifty thousand.

use std::collections::VecDeque;

use ratatui::layout::Size;
use ratatui::text::Line;
use regex::Regex;

use super::row::{Landmark, Row};

/// A row, and one of the screen lines that it wraps to.
type Place = (usize, usize);

#[derive(Clone, Copy)]
pub(crate) enum Jump {
    Next(Landmark),
    Previous(Landmark),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Move {
    Lines(isize),
    Pages(isize),
    Start,
    End,
}

#[derive(Debug, Default)]
pub(crate) struct Pager {
    pub(super) rows: VecDeque<Row>,
    /// With none, it follows the tail.
    top: Option<Place>,
    /// With one, the arrows move it, and the rows only as far as keeps it in sight.
    cursor: Option<usize>,
    /// Following the tail stops short of pushing this row out of sight.
    kept_in_sight: Option<usize>,
}

impl Pager {
    pub(crate) fn new(rows: Vec<Row>) -> Self {
        Self { rows: rows.into(), top: Some((0, 0)), cursor: None, kept_in_sight: None }
    }

    /// Until the person scrolls, it shows the tail, or else the rows from `row` on.
    pub(super) fn keep_in_sight(&mut self, row: Option<usize>) {
        self.kept_in_sight = row;
    }

    pub(super) fn cursor(&self) -> usize {
        self.cursor.unwrap_or_default()
    }

    /// Puts the cursor on `row`, with `above` rows in sight over it.
    pub(super) fn point_at(&mut self, row: usize, above: usize) {
        (self.cursor, self.top) = (Some(row), Some((row.saturating_sub(above), 0)));
    }

    /// How many rows are in sight over the cursor.
    pub(super) fn above_the_cursor(&self) -> usize {
        self.top.map_or(0, |(top, _)| self.cursor().saturating_sub(top))
    }

    /// The screen line that the cursor is on.
    pub(crate) fn cursor_line(&self, size: Size) -> Option<usize> {
        let mut lines = self.from(self.top(size), size.width).take(size.height.into());
        lines.position(|(row, _)| Some(row) == self.cursor)
    }

    /// Changes the rows, and keeps the place.
    pub(crate) fn refill(&mut self, rows: Vec<Row>) {
        self.top = self.top.map(|top| if top.0 < rows.len() { top } else { (0, 0) });
        self.rows = rows.into();
    }

    pub(super) fn keep_last(&mut self, count: usize) {
        let excess = self.rows.len().saturating_sub(count);
        self.rows.drain(..excess);
        self.top = self.top.map(|(row, line)| (row.saturating_sub(excess), line));
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The screen lines of the rows from `first` on.
    fn places(&self, first: usize, width: u16) -> impl DoubleEndedIterator<Item = Place> {
        (first..self.len()).flat_map(move |row| self.places_of(row, width))
    }

    fn places_of(&self, row: usize, width: u16) -> impl DoubleEndedIterator<Item = Place> {
        (0..self.rows[row].height(width)).map(move |line| (row, line))
    }

    fn from(&self, top: Place, width: u16) -> impl Iterator<Item = Place> {
        self.places(top.0, width).skip_while(move |place| *place < top)
    }

    fn last_top(&self, size: Size) -> Place {
        self.places(0, size.width).rev().take(size.height.into()).last().unwrap_or_default()
    }

    pub(crate) fn top(&self, size: Size) -> Place {
        let tail = || self.last_top(size).min((self.kept_in_sight.unwrap_or(usize::MAX), 0));
        self.top.unwrap_or_else(tail)
    }

    /// How many screen lines it needs, up to `size`'s height. Rows above the one to keep in sight need none.
    pub(crate) fn height(&self, size: Size) -> u16 {
        self.places(self.kept_in_sight.unwrap_or(0), size.width).take(size.height.into()).count()
            as u16
    }

    /// How many rows are wholly or partly out of sight below.
    pub(crate) fn below(&self, size: Size) -> usize {
        let hidden = self.from(self.top(size), size.width).nth(size.height.into());
        hidden.map_or(0, |(row, _)| self.len() - row)
    }

    pub(crate) fn scroll(&mut self, step: Move, size: Size) {
        let (Some(cursor), Some(last)) = (self.cursor, self.len().checked_sub(1)) else {
            return self.move_rows(step, size);
        };
        let top = self.top(size);
        let first_hidden = |pager: &Self| pager.len() - pager.below(size);
        match step {
            // A row that wraps past an edge is read to its end first.
            Move::Lines(1) if first_hidden(self) == cursor => self.move_rows(step, size),
            Move::Lines(-1) if top > (cursor, 0) => self.move_rows(step, size),
            Move::Lines(lines) => {
                let cursor = cursor.saturating_add_signed(lines).min(last);
                (self.cursor, self.top) = (Some(cursor), Some(top.min((cursor, 0))));
                while first_hidden(self) <= cursor
                    && self.top(size) < (cursor, 0)
                    && size.height > 0
                {
                    self.move_rows(Move::Lines(1), size);
                }
            }
            _ => {
                self.move_rows(step, size);
                let now = self.top(size);
                let is_at_the_end =
                    matches!(step, Move::End) || matches!(step, Move::Pages(1..)) && now == top;
                (self.cursor, self.top) =
                    (Some(if is_at_the_end { last } else { now.0 }), Some(now));
            }
        }
    }

    fn move_rows(&mut self, step: Move, size: Size) {
        let (top, last) = (self.top(size), self.last_top(size));
        let end = self.kept_in_sight.map(|_| last);
        let lines = match step {
            Move::Start => return self.top = Some((0, 0)),
            Move::End => return self.top = end,
            Move::Lines(lines) => lines,
            Move::Pages(pages) => pages * (size.height as isize - 1).max(1),
        };
        if lines < 0 {
            let rows = (0..self.len().min(top.0 + 1)).rev();
            let above = rows.flat_map(|row| self.places_of(row, size.width).rev());
            let above = above.filter(|place| *place < top).take(lines.unsigned_abs());
            self.top = above.last().or(self.top);
        } else if top <= last {
            let next = self.from(top, size.width).nth(lines.unsigned_abs());
            self.top = next.filter(|place| *place < last).or(end);
        }
    }

    /// Brings to the top the nearest row above or below that is `wanted`, and says if there was one.
    fn seek(
        &mut self,
        mut rows: impl Iterator<Item = usize>,
        wanted: impl Fn(&Row) -> bool,
    ) -> bool {
        let found = rows.find(|row| self.rows.get(*row).is_some_and(&wanted));
        self.top = found.map(|row| (row, 0)).or(self.top);
        self.cursor = self.cursor.map(|cursor| found.unwrap_or(cursor));
        found.is_some()
    }

    pub(crate) fn jump(&mut self, to: Jump, size: Size) {
        let top = self.cursor.unwrap_or_else(|| self.top(size).0);
        match to {
            Jump::Next(to) => self.seek(top + 1..self.len(), |row| row.landmark >= to),
            Jump::Previous(to) => self.seek((0..top).rev(), |row| row.landmark >= to),
        };
        self.frame_the_cursor(size);
    }

    /// Goes to the match that is `step` (-1, 0 or 1) from the top row, round the ends if need be.
    pub(crate) fn find(&mut self, pattern: &Regex, step: isize, size: Size) -> bool {
        let (top, all) = (self.cursor.unwrap_or_else(|| self.top(size).0), self.len());
        let start = top + usize::from(step > 0);
        let (rows, wanted) = ((start..all).chain(0..start), |row: &Row| row.matches(pattern));
        let found = if step < 0 { self.seek(rows.rev(), wanted) } else { self.seek(rows, wanted) };
        self.frame_the_cursor(size);
        found
    }

    /// After a jump, shows what leads up to the cursor, and leaves no lines empty below.
    fn frame_the_cursor(&mut self, size: Size) {
        let Some(cursor) = self.cursor else { return };
        self.top = Some(self.last_top(size).min((cursor.saturating_sub(2), 0)));
        if self.cursor_line(size).is_none() {
            self.top = Some((cursor, 0));
        }
    }

    pub(crate) fn lines(&self, size: Size, pattern: Option<&Regex>) -> Vec<Line<'_>> {
        let (first, skipped) = self.top(size);
        let rows = self.rows.iter().skip(first).enumerate().flat_map(|(index, row)| {
            row.lines(size.width, pattern).into_iter().skip(if index == 0 { skipped } else { 0 })
        });
        rows.take(size.height.into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::tui::theme;

    const SIZE: Size = Size::new(4, 2);

    fn pager() -> Pager {
        Pager::new(["a", "bbbbccccdd", "e", "f"].map(|text| Row::code(text, theme::PLAIN)).into())
    }

    fn seen(pager: &Pager) -> String {
        pager.lines(SIZE, None).iter().map(ToString::to_string).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn scrolling_reaches_every_wrapped_line_and_stops_at_the_ends() {
        let mut pager = pager();
        let down = ["a|bbbb", "bbbb|cccc", "cccc|dd", "dd|e", "e|f", "e|f"];
        let up = ["e|f", "dd|e", "cccc|dd", "bbbb|cccc", "a|bbbb", "a|bbbb"];
        for (step, screens) in [(1, down), (-1, up)] {
            for screen in screens {
                assert_eq!(seen(&pager), screen);
                assert_eq!(pager.below(SIZE) == 0, screen == "e|f");
                pager.scroll(Move::Lines(step), SIZE);
            }
        }
    }

    #[test]
    fn a_search_goes_round_the_end() {
        let mut pager = pager();
        pager.scroll(Move::End, SIZE);
        assert!(pager.find(&Regex::new("a").unwrap(), 1, SIZE));
        assert!(!pager.find(&Regex::new("z").unwrap(), 1, SIZE));
        assert_eq!(seen(&pager), "a|bbbb");
    }
}
