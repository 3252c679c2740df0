//! The output of the workers and commands that are running, or ran last.

use std::collections::BTreeMap;

use super::pager::Pager;
use super::row::{ROW_BYTES, Row};
use crate::protocol::{Id, Usage};
use crate::text::Masker;
use crate::ui::feed::{Feed, output_line};
use crate::ui::tui::theme;
use crate::view::Running;

/// How far back output can be scrolled. The whole of it is in the run's log.
const KEPT_ROWS: usize = 10_000;
/// How much is shown of more than that at once. Laying it all out would keep a key waiting.
const FLOOD_ROWS: usize = 500;

#[derive(Default)]
pub(crate) struct Seat {
    /// Absent while output has come and the view that names its source has not.
    pub(crate) label: Option<String>,
    pub(crate) pager: Pager,
    pub(crate) usage: Usage,
    /// The bytes of the last row, if its line has not ended.
    unfinished: Vec<u8>,
}

impl Seat {
    fn take_in(&mut self, feed: Feed, masker: &Masker) {
        self.usage = feed.usage.unwrap_or(self.usage);
        let rows = &mut self.pager.rows;
        let mut bytes = std::mem::take(&mut self.unfinished);
        if !bytes.is_empty() {
            rows.pop_back();
        }
        let is_flood = feed.gap || feed.bytes.split(|byte| *byte == b'\n').nth(KEPT_ROWS).is_some();
        if is_flood {
            bytes.clear();
            rows.push_back(Row::prose("… output came too fast to show it all", theme::QUIET));
        }
        bytes.extend(feed.bytes);
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').rev();
        let lines = lines.take(if is_flood { FLOOD_ROWS } else { KEPT_ROWS });
        let mut last: &[u8] = &[];
        for line in lines.collect::<Vec<_>>().into_iter().rev() {
            let before = rows.len();
            let text = output_line(line.strip_suffix(b"\n").unwrap_or(line), masker);
            Row::prose(&text, theme::PLAIN).add_to(rows);
            let is_open = !line.ends_with(b"\n") && rows.len() == before + 1;
            // A progress bar may redraw itself for ever, and only its end matters.
            last = if is_open { &line[line.len().saturating_sub(2 * ROW_BYTES)..] } else { &[] };
        }
        self.unfinished = last.to_vec();
        self.pager.keep_last(KEPT_ROWS);
    }
}

#[derive(Default)]
pub(crate) struct Seats {
    all: BTreeMap<Id, Seat>,
    focus: Option<Id>,
}

impl Seats {
    /// Gives each new worker or command a seat, in place of those that have ended. Says whether
    /// there was one.
    pub(crate) fn admit(&mut self, running: &[Running]) -> bool {
        let mut newest = None;
        for running in running.iter().filter(|running| running.timeout_ms.is_some()) {
            let seat = self.all.entry(running.id).or_default();
            if seat.label.replace(running.label.clone()).is_none() {
                newest = newest.max(Some(running.id));
            }
        }
        if let Some(newest) = newest {
            self.all
                .retain(|id, _| *id > newest || running.iter().any(|running| running.id == *id));
        }
        newest.is_some()
    }

    pub(crate) fn take_in(&mut self, id: Id, feed: Feed, masker: &Masker) {
        self.all.entry(id).or_default().take_in(feed, masker);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id, &Seat)> {
        self.all.iter().filter(|(_, seat)| seat.label.is_some()).map(|(id, seat)| (*id, seat))
    }

    /// The position and id of the seat that keys act on.
    pub(crate) fn focused(&self) -> Option<(usize, Id)> {
        let ids = || self.iter().map(|(id, _)| id).enumerate();
        ids().find(|(_, id)| Some(*id) == self.focus).or_else(|| ids().next())
    }

    pub(crate) fn focused_mut(&mut self) -> Option<&mut Seat> {
        self.all.get_mut(&self.focused()?.1)
    }

    pub(crate) fn move_focus(&mut self, step: isize) {
        let ids: Vec<_> = self.iter().map(|(id, _)| id).collect();
        let next = |(index, _)| (index as isize + step).rem_euclid(ids.len() as isize);
        self.focus = self.focused().map(|focused: (usize, Id)| ids[next(focused) as usize]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_shows_its_end_under_a_note() {
        let (mut seat, bytes) = (Seat::default(), "y\n".repeat(KEPT_ROWS) + "end\n");
        seat.take_in(Feed { bytes: bytes.into(), ..Feed::default() }, &Masker::default());
        let rows = &seat.pager.rows;
        assert!(rows[0].text.contains("too fast"));
        assert_eq!((rows.len(), rows[FLOOD_ROWS].text.as_str()), (FLOOD_ROWS + 1, "end"));
    }

    #[test]
    fn output_cut_anywhere_gives_the_same_rows() {
        let output = "one\r\n\x1b[31m漢字\x1b[0m\n10%\r99%\nend".as_bytes();
        for size in 1..output.len() {
            let mut seat = Seat::default();
            for chunk in output.chunks(size) {
                seat.take_in(Feed { bytes: chunk.into(), ..Feed::default() }, &Masker::default());
            }
            let rows: Vec<_> = seat.pager.rows.iter().map(|row| row.text.as_str()).collect();
            assert_eq!(rows, ["one", "漢字", "99%", "end"]);
        }
    }
}
