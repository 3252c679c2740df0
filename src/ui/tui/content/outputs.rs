//! The output of the agents and commands that are running, or ran last.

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

/// What one agent or command has printed.
#[derive(Default)]
pub(crate) struct Output {
    /// Absent while output has come and the view that names its source has not.
    pub(crate) label: Option<String>,
    pub(crate) pager: Pager,
    pub(crate) usage: Usage,
    /// The bytes of the last row, if its line has not ended.
    unfinished: Vec<u8>,
}

impl Output {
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

        let most = if is_flood { FLOOD_ROWS } else { KEPT_ROWS };
        let newest_first: Vec<_> =
            bytes.split_inclusive(|byte| *byte == b'\n').rev().take(most).collect();
        for line in newest_first.into_iter().rev() {
            let before = rows.len();
            let text = output_line(line.strip_suffix(b"\n").unwrap_or(line), masker);
            Row::prose(&text, theme::PLAIN).add_to(rows);
            let is_unfinished = !line.ends_with(b"\n") && rows.len() == before + 1;
            if is_unfinished {
                // A progress bar may redraw itself for ever, and only its end matters.
                self.unfinished = line[line.len().saturating_sub(2 * ROW_BYTES)..].to_vec();
            }
        }
        self.pager.keep_last(KEPT_ROWS);
    }
}

/// The output of everything that runs, and which of it the keys act on.
#[derive(Default)]
pub(crate) struct Outputs {
    all: BTreeMap<Id, Output>,
    focus: Option<Id>,
}

impl Outputs {
    /// Makes room for each new agent or command, in place of those that have ended. Says whether
    /// there was one.
    pub(crate) fn admit(&mut self, running: &[Running]) -> bool {
        let mut newest = None;
        for running in running.iter().filter(|running| running.timeout_ms.is_some()) {
            let output = self.all.entry(running.id).or_default();
            if output.label.replace(running.label.clone()).is_none() {
                newest = newest.max(Some(running.id));
            }
        }
        if let Some(newest) = newest {
            self.all
                .retain(|id, _| *id > newest || running.iter().any(|running| running.id == *id));
        }
        newest.is_some()
    }

    /// Adds what the effect `id` has printed since the last time.
    pub(crate) fn take_in(&mut self, id: Id, feed: Feed, masker: &Masker) {
        self.all.entry(id).or_default().take_in(feed, masker);
    }

    /// The outputs whose source is known, the oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id, &Output)> {
        self.all
            .iter()
            .filter(|(_, output)| output.label.is_some())
            .map(|(id, output)| (*id, output))
    }

    /// The position and id of the output that keys act on.
    pub(crate) fn focused(&self) -> Option<(usize, Id)> {
        let position = self.iter().position(|(id, _)| Some(id) == self.focus).unwrap_or(0);
        let (id, _) = self.iter().nth(position)?;
        Some((position, id))
    }

    /// The output that keys act on.
    pub(crate) fn focused_mut(&mut self) -> Option<&mut Output> {
        let (_, id) = self.focused()?;
        self.all.get_mut(&id)
    }

    /// Moves the focus by `step`, round the ends.
    pub(crate) fn move_focus(&mut self, step: isize) {
        let ids: Vec<_> = self.iter().map(|(id, _)| id).collect();
        self.focus = self.focused().map(|(position, _)| {
            let next = (position as isize + step).rem_euclid(ids.len() as isize);
            ids[next as usize]
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_shows_its_end_under_a_note() {
        let mut output = Output::default();
        let bytes = "y\n".repeat(KEPT_ROWS) + "end\n";
        output.take_in(Feed { bytes: bytes.into(), ..Feed::default() }, &Masker::default());
        let rows = &output.pager.rows;
        assert!(rows[0].text.contains("too fast"));
        assert_eq!((rows.len(), rows[FLOOD_ROWS].text.as_str()), (FLOOD_ROWS + 1, "end"));
    }

    #[test]
    fn output_cut_anywhere_gives_the_same_rows() {
        let bytes = "one\r\n\x1b[31m漢字\x1b[0m\n10%\r99%\nend".as_bytes();
        for size in 1..bytes.len() {
            let mut output = Output::default();
            for chunk in bytes.chunks(size) {
                output.take_in(Feed { bytes: chunk.into(), ..Feed::default() }, &Masker::default());
            }
            let rows: Vec<_> = output.pager.rows.iter().map(|row| row.text.as_str()).collect();
            assert_eq!(rows, ["one", "漢字", "99%", "end"]);
        }
    }
}
