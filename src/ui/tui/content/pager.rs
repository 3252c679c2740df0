//! Rows, and a place in them. Only the rows in sight are ever laid out, so a frame costs the same
//! for fifty lines as for fifty thousand.

use std::collections::VecDeque;

use ratatui::layout::Size;
use ratatui::text::Line;
use regex::Regex;

use super::row::{Landmark, Row};

/// A row, and one of the screen lines that it wraps to.
type Place = (usize, usize);

/// A move to the nearest landmark of at least this rank.
#[derive(Clone, Copy)]
pub(crate) enum Jump {
    Next(Landmark),
    Previous(Landmark),
}

/// A step of scrolling. A negative number goes up.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Move {
    Lines(isize),
    Pages(isize),
    Start,
    End,
}

/// The rows of a pane, and which of them are in sight. The default one follows its last row.
#[derive(Debug, Default)]
pub(crate) struct Pager {
    pub(super) rows: VecDeque<Row>,
    /// The first screen line in sight. With none, it follows the tail.
    top: Option<Place>,
    /// With one, the arrows move it, and the rows only as far as keeps it in sight.
    cursor: Option<usize>,
    /// Following the tail stops short of pushing this row out of sight.
    kept_in_sight: Option<usize>,
}

impl Pager {
    /// A pager that starts at the top of `rows`.
    pub(crate) fn new(rows: Vec<Row>) -> Self {
        Self { rows: rows.into(), top: Some((0, 0)), cursor: None, kept_in_sight: None }
    }

    /// Until the person scrolls, it shows the tail, or else the rows from `row` on.
    pub(super) fn keep_in_sight(&mut self, row: Option<usize>) {
        self.kept_in_sight = row;
    }

    /// The row that the cursor is on, or the first if there is no cursor.
    pub(super) fn cursor(&self) -> usize {
        self.cursor.unwrap_or_default()
    }

    /// Puts the cursor on `row`, with `above` rows in sight over it.
    pub(super) fn point_at(&mut self, row: usize, above: usize) {
        self.cursor = Some(row);
        self.top = Some((row.saturating_sub(above), 0));
    }

    /// How many rows are in sight over the cursor.
    pub(super) fn above_the_cursor(&self) -> usize {
        self.top.map_or(0, |(top, _)| self.cursor().saturating_sub(top))
    }

    /// The screen line that the cursor is on.
    pub(crate) fn cursor_line(&self, size: Size) -> Option<usize> {
        let mut lines = self.places_from(self.top(size), size.width).take(size.height.into());
        lines.position(|(row, _)| Some(row) == self.cursor)
    }

    /// Changes the rows, and keeps the place.
    pub(crate) fn refill(&mut self, rows: Vec<Row>) {
        if self.top.is_some_and(|(row, _)| row >= rows.len()) {
            self.top = Some((0, 0));
        }
        self.rows = rows.into();
    }

    /// Drops all but the last `count` rows, and keeps the place.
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

    fn places_from(&self, top: Place, width: u16) -> impl Iterator<Item = Place> {
        self.places(top.0, width).skip_while(move |place| *place < top)
    }

    /// The top at which the last screen line is at the bottom.
    fn last_top(&self, size: Size) -> Place {
        self.places(0, size.width).rev().take(size.height.into()).last().unwrap_or_default()
    }

    /// The first row in sight, and the first of its screen lines that is.
    pub(crate) fn top(&self, size: Size) -> Place {
        if let Some(top) = self.top {
            return top;
        }
        let tail = self.last_top(size);
        match self.kept_in_sight {
            Some(row) => tail.min((row, 0)),
            None => tail,
        }
    }

    /// How many screen lines it needs, up to `size`'s height. Rows above the one to keep in sight
    /// need none.
    pub(crate) fn height(&self, size: Size) -> u16 {
        let places = self.places(self.kept_in_sight.unwrap_or(0), size.width);
        places.take(size.height.into()).count() as u16
    }

    /// How many rows are wholly or partly out of sight below.
    pub(crate) fn below(&self, size: Size) -> usize {
        let hidden = self.places_from(self.top(size), size.width).nth(size.height.into());
        hidden.map_or(0, |(row, _)| self.len() - row)
    }

    /// The first row that is wholly or partly out of sight below.
    fn first_hidden(&self, size: Size) -> usize {
        self.len() - self.below(size)
    }

    /// Moves the cursor by `step` if there is one, and else the rows.
    pub(crate) fn scroll(&mut self, step: Move, size: Size) {
        let cursor = match self.cursor {
            Some(cursor) if !self.rows.is_empty() => cursor,
            _ => return self.move_rows(step, size),
        };
        match step {
            // A row that wraps past an edge is read to its end first.
            Move::Lines(1) if self.first_hidden(size) == cursor => self.move_rows(step, size),
            Move::Lines(-1) if self.top(size) > (cursor, 0) => self.move_rows(step, size),
            Move::Lines(lines) => self.move_cursor_to(cursor.saturating_add_signed(lines), size),
            Move::Pages(_) | Move::Start | Move::End => self.move_rows_and_cursor(step, size),
        }
    }

    /// Puts the cursor on `row`, and moves the rows only as far as brings it into sight.
    fn move_cursor_to(&mut self, row: usize, size: Size) {
        let row = row.min(self.len() - 1);
        self.top = Some(self.top(size).min((row, 0)));
        self.cursor = Some(row);
        while self.first_hidden(size) <= row && self.top(size) < (row, 0) && size.height > 0 {
            self.move_rows(Move::Lines(1), size);
        }
    }

    /// Moves the rows, and puts the cursor at their top, or on the last row once they are at the end.
    fn move_rows_and_cursor(&mut self, step: Move, size: Size) {
        let old_top = self.top(size);
        self.move_rows(step, size);
        let top = self.top(size);
        let is_at_the_end = match step {
            Move::End => true,
            Move::Pages(1..) => top == old_top,
            _ => false,
        };
        self.cursor = Some(if is_at_the_end { self.len() - 1 } else { top.0 });
        self.top = Some(top);
    }

    fn move_rows(&mut self, step: Move, size: Size) {
        let page = (size.height as isize - 1).max(1);
        match step {
            Move::Start => self.top = Some((0, 0)),
            Move::End => self.move_to_end(size),
            Move::Lines(lines @ ..0) => self.move_up(lines.unsigned_abs(), size),
            Move::Lines(lines) => self.move_down(lines.unsigned_abs(), size),
            Move::Pages(pages) => self.move_rows(Move::Lines(pages * page), size),
        }
    }

    fn move_up(&mut self, lines: usize, size: Size) {
        let top = self.top(size);
        let rows = (0..self.len().min(top.0 + 1)).rev();
        let above = rows.flat_map(|row| self.places_of(row, size.width).rev());
        if let Some(place) = above.filter(|place| *place < top).take(lines).last() {
            self.top = Some(place);
        }
    }

    fn move_down(&mut self, lines: usize, size: Size) {
        let top = self.top(size);
        let last_top = self.last_top(size);
        if top > last_top {
            return;
        }
        let next = self.places_from(top, size.width).nth(lines);
        match next {
            Some(place) if place < last_top => self.top = Some(place),
            _ => self.move_to_end(size),
        }
    }

    fn move_to_end(&mut self, size: Size) {
        // Following the tail would stop short of the end while a row is kept in sight.
        self.top = if self.kept_in_sight.is_some() { Some(self.last_top(size)) } else { None };
    }

    /// Brings the first of `rows` that `is_target` to the top, and says whether there was one.
    fn seek(
        &mut self,
        mut rows: impl Iterator<Item = usize>,
        is_target: impl Fn(&Row) -> bool,
    ) -> bool {
        let Some(row) = rows.find(|row| self.rows.get(*row).is_some_and(&is_target)) else {
            return false;
        };
        self.top = Some((row, 0));
        if self.cursor.is_some() {
            self.cursor = Some(row);
        }
        true
    }

    /// The row that a jump or a search starts from: the cursor's, or else the top one.
    fn current_row(&self, size: Size) -> usize {
        self.cursor.unwrap_or_else(|| self.top(size).0)
    }

    /// Goes to the next or the previous landmark, if there is one.
    pub(crate) fn jump(&mut self, to: Jump, size: Size) {
        let current = self.current_row(size);
        match to {
            Jump::Next(to) => self.seek(current + 1..self.len(), |row| row.landmark >= to),
            Jump::Previous(to) => self.seek((0..current).rev(), |row| row.landmark >= to),
        };
        self.frame_the_cursor(size);
    }

    /// Goes to the match that is `step` (-1, 0 or 1) from the current row, round the ends if need
    /// be. Says whether there is a match.
    pub(crate) fn find(&mut self, pattern: &Regex, step: isize, size: Size) -> bool {
        let start = self.current_row(size) + usize::from(step > 0);
        let rows = (start..self.len()).chain(0..start);
        let is_match = |row: &Row| row.matches(pattern);
        let found =
            if step < 0 { self.seek(rows.rev(), is_match) } else { self.seek(rows, is_match) };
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

    /// The screen lines in sight, with the matches of `pattern` marked.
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
